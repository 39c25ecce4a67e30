"""The files that OPA loads: a policy, the combiner, and the references that join them."""

import json
from collections.abc import Iterable

from interlock.policy.answers import KINDS
from interlock.policy.shipped import SHIPPED

ENTRY_PACKAGE, ENTRY_RULE = "interlock.verdict", "answers"
_POLICY = "policy/"


def bundled_name(name: str) -> str:
    """Keeps the author's files apart from ours. OPA knows `.rego` in lower case only."""
    return _POLICY + name + ("" if name.endswith(".rego") else ".rego")


def source_name(bundled: str) -> str | None:
    _, found, name = bundled.partition(_POLICY)
    if not found:
        return None
    original = name.removesuffix(".rego")
    return original if original.lower().endswith(".rego") else name


def own_files(revision: str, deciding: Iterable[tuple[tuple[str, ...], str]]) -> dict[str, str]:
    """`deciding` is each (package, kind) that has rules.

    Each is named outright. Iterating over `data.policies` would miss nested packages, run tests
    and helpers, and take a data file's `allow` key for a rule.
    """
    members: dict[str, list[str]] = {kind: [] for kind in KINDS}
    for package, kind in sorted(set(deciding)):
        reference = "data" + "".join(f"[{json.dumps(step)}]" for step in (*package, kind))
        members[kind].append(f"{kind}[{json.dumps('.'.join(package))}] := {reference}")
    lines = ["package interlock.rules", f"revision := {json.dumps(revision)}"]
    for kind in KINDS:
        lines += members[kind] or [f"{kind} := {{}}"]
    return {
        "interlock/rules.rego": "\n".join(lines) + "\n",
        "interlock/verdict.rego": (SHIPPED / "interlock/verdict/verdict.rego").read_text(),
        "interlock/authz.rego": (SHIPPED / "system/authz/authz.rego").read_text(),
    }
