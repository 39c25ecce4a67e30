"""Checks a policy and builds its bundle. The gateway and every policy command start here."""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from interlock_core.config import Config
from interlock_core.models.catalogue import Catalogue
from interlock_core.policy import opa
from interlock_core.policy.analysis.absence import check_absence
from interlock_core.policy.analysis.actions import Actions
from interlock_core.policy.analysis.comparisons import check_comparisons
from interlock_core.policy.analysis.frames import Frame
from interlock_core.policy.analysis.premises import Inference
from interlock_core.policy.analysis.program import Program, data_path
from interlock_core.policy.analysis.reach import contexts, replaced_input
from interlock_core.policy.analysis.references import check_references
from interlock_core.policy.analysis.requirements import check_requirements
from interlock_core.policy.analysis.safeguards import Safeguards
from interlock_core.policy.analysis.structure import RESERVED, bracketed_names, check_structure
from interlock_core.policy.analysis.truths import check_truths
from interlock_core.policy.bundle import Bundle, bundled_name, source_name
from interlock_core.policy.data import DataFiles, Unreadable, lookalikes
from interlock_core.policy.findings import Finding, Refused
from interlock_core.policy.replies import undefined_value
from interlock_core.policy.rewriting import safeguarded
from interlock_core.policy.source import PolicySource, is_rego
from interlock_core.processes import binaries
from interlock_core.text.lookalikes import suspected


class Checked(Struct):
    opa: Path
    program: Program
    bundle: Bundle
    warnings: list[Finding]
    folder: str  # what to call the policy folder in messages


def check(
    source: PolicySource,
    config: Config,
    catalogue: Catalogue,
    *,
    complete: bool = True,
    folder: str | None = None,
) -> Checked:
    """Raises Refused. Unless the catalogue is `complete`, Python actions may be missing from it."""
    folder = folder or str(config.gateway.policies)
    built, inference, safeguards, files = _build(source, config, folder)
    program, actions = built.program, Actions(config, catalogue, complete)
    reached = list(contexts(program, inference))
    rego = {bundled_name(name): text for name, text in built.bundle.rego.items()}
    schema = actions.union().schema()
    findings: set[Finding] = set()
    for found in (
        [
            one
            for name, text in source.files.items()
            if not is_rego(name)
            for one in lookalikes(name, text)
        ],
        [*check_structure(program), *check_references(program, inference, actions, files.data)],
        check_requirements(program, inference, actions),
        check_comparisons(reached, actions, files),
        check_absence(reached, safeguards, actions),
        check_truths(reached, actions),
        # OPA would hold a rule to the schema even where `with` gives it another input.
        () if replaced_input(program) else compile_errors(built.opa, rego, schema),
    ):
        # One mistake can trip several checks, and the first of them says it best.
        faulted = {(one.file, one.line) for one in findings if one.level == "error"}
        findings |= {one for one in found if (one.file, one.line) not in faulted}
    built.warnings = _refuse_errors(findings, folder)
    return built


def rebuild(source: PolicySource, config: Config, folder: str) -> Checked:
    """The bundle of a revision that passed the checks of its day, which today's may not."""
    return _build(source, config, folder)[0]


def _build(
    source: PolicySource, config: Config, folder: str
) -> tuple[Checked, Inference, Safeguards, DataFiles]:
    binary = binaries.find("opa", config.opa.binary)
    rego = {name: text for name, text in source.files.items() if is_rego(name)}
    # The analysis takes it for granted that the Rego compiles.
    _refuse_errors(compile_errors(binary, {bundled_name(n): t for n, t in rego.items()}), folder)
    program, inference, bundle = Program(binary, rego), Inference(), Bundle(source.revision, rego)
    files = DataFiles()
    _refuse_errors([*bracketed_names(program), *_load_data(source, program, files)], folder)
    bundle.data = files.data
    for rule in program.deciding:
        bundle.refer_to(rule, inference.of(Frame(program, rule)))
    safeguards = Safeguards(program, inference)
    for number, safeguard in enumerate(safeguards.placed.values()):
        file = safeguard.frame.rule.file
        bundle.edits[file] += safeguarded(safeguard, rego[file], number)
    return Checked(binary, program, bundle, [], folder), inference, safeguards, files


def _refuse_errors(findings: Iterable[Finding], folder: str) -> list[Finding]:
    ordered = sorted(set(findings))
    if any(finding.level == "error" for finding in ordered):
        raise Refused(ordered, folder)
    return ordered


def compile_errors(binary: Path, files: dict[str, str], schema: Any = None) -> Iterator[Finding]:
    """OPA's strict check, without the builtins that would make a verdict impossible to replay."""
    capabilities = opa.capabilities(binary)
    barred = {one["name"] for one in capabilities["builtins"] if one.get("nondeterministic")}
    builtins = [one for one in capabilities["builtins"] if one["name"] not in barred]
    settings = {
        "capabilities.json": json.dumps(capabilities | {"builtins": builtins, "allow_net": []}),
        "schema.json": json.dumps(schema),
    }
    options = ["--strict", "--format=json", "--max-errors=100", "--capabilities=capabilities.json"]
    if schema is not None:
        options.append("--schema=schema.json")
    with opa.scratch(files | settings) as scratch:
        report, _ = opa.run(binary, "check", *options, ".", cwd=scratch)
    for error in report.get("errors", ()):
        # A `schemas` annotation is for plain `opa` and editors. Here the schema is generated.
        annotated = error["message"].startswith("undefined schema: ")
        if schema is None or not (annotated or _is_fair_comparison(error)):
            found = finding_of(error, barred)
            if error.get("code") == "rego_parse_error":
                cause = suspected(files.get(bundled_name(found.file), ""), found.line)
                found = replace(found, message=found.message + cause)
            yield found


def _is_fair_comparison(error: dict[str, Any]) -> bool:
    """OPA faults comparing with null, or with an object that leaves out an optional member."""
    kinds = [(error.get("details") or {}).get(side, {}).get("type") for side in "ab"]
    return "null" in kinds or kinds == ["object", "object"]


def finding_of(error: dict[str, Any], barred: Iterable[str] = ()) -> Finding:
    place, message = error.get("location") or {}, " ".join(error["message"].split())
    name = message.removeprefix("undefined function ")
    if undefined := undefined_value(error):
        return undefined
    if name in barred:
        instead = "time.parse_rfc3339_ns(input.now)" if name == "time.now_ns" else "a fact"
        message = f"`{name}` is nondeterministic, so no verdict could be replayed; use {instead}"
    elif message == "match error":
        message = "these two values never have the same type, so they are never equal"
    elif message.startswith("conflicting rules"):
        message += "; in one package a name is either a set (`contains`) or a single value"
    elif re.search("`(if|contains)` keyword is required", message):
        message += "; `opa fmt --v0-v1 -w FILE` updates older Rego"
    file = source_name(place.get("file", "")) or ""
    return Finding("error", file, max(place.get("row", 1), 1), message.replace("policy/", ""))


def _load_data(source: PolicySource, program: Program, files: DataFiles) -> Iterator[Finding]:
    read = {path for rule in program.rules for term in rule.walk() if (path := data_path(term))}
    for file, text in source.files.items():
        if is_rego(file):
            continue
        try:
            files.add(file, text, read)
        except Unreadable as error:
            yield error.finding
        taken = [(name,) for name in RESERVED] + [rule.path for rule in program.rules]
        if clash := next((path for path in taken if _collides(files.data, path)), None):
            yield Finding("error", file, 1, f"`data.{'.'.join(clash)}` is already taken by rules")
            return


def _collides(data: Any, path: tuple[str, ...]) -> bool:
    if not path or not isinstance(data, dict):
        return True
    return path[0] in data and _collides(data[path[0]], path[1:])
