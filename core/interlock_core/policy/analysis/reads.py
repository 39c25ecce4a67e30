"""The parts of `input` that a policy can read. OPA is sent no others, since its parse is slow.

A missed part could silence a `deny`, so this reads OPA's own parse trees and infers nothing. Each
mention of `input`, or of a name under which a part of it is imported, keeps all that lies below
its constant steps. A variable that hides such a name only makes it keep more.
"""

from collections.abc import Iterator
from itertools import takewhile
from typing import Any

from interlock_core.policy.analysis.program import Program, is_test
from interlock_core.policy.analysis.reach import reached_rules
from interlock_core.policy.analysis.syntax import Name, Node, imports_of

Reads = dict[str, "Reads"] | None
"""The members of an object that may be read. None means all of the value."""


def input_reads(program: Program) -> Reads:
    used = reached_rules(program, (rule for rule in program.rules if not is_test(rule)))
    names = {(rule.file, rule.name[0]) for rule in used}
    reads: Reads = {"action": None}  # for the bundle's own references
    for file, tree in program.trees.items():
        imports = imports_of(tree)
        if "object" in imports or (file, "object") in names:
            return None  # `object.get` may not be the builtin
        starts = [(name, path[1:]) for name, path in imports.items() if path[0] == "input"]
        rules = [r for r in tree.get("rules", ()) if (file, r["head"]["ref"][0]["value"]) in names]
        for path in _paths(rules, [("input", ()), *starts]):
            reads = _including(reads, path)
    return reads


def pruned(value: Any, reads: Reads) -> Any:
    if reads is None or type(value) is not dict:
        return value
    return {name: pruned(value[name], reads[name]) for name in reads.keys() & value.keys()}


def _including(reads: Reads, path: Name) -> Reads:
    if reads is None or not path:
        return None
    reads[path[0]] = _including(reads.get(path[0], {}), path[1:])
    return reads


def _paths(tree: Any, starts: list[tuple[str, Name]]) -> Iterator[Name]:
    pending = [tree]
    for node in pending:
        if isinstance(node, list):
            pending += node
        elif not isinstance(node, dict):
            continue
        elif "with" in node:  # it can replace any function or any part of the input
            yield ()
        elif reference := _reference(node):
            first, steps, others = reference
            constant = [step["value"] for step in takewhile(_is_string, steps)]
            yield from ((*start, *constant) for name, start in starts if name == first)
            pending += [*steps, *others]
        else:
            pending += (inner for key, inner in node.items() if key != "annotations")


def _reference(node: Node) -> tuple[str, list[Node], list[Node]] | None:
    """Its variable, its steps and any other terms. `object.get(a.b, "c", d)` reads `a.b.c`."""
    kind = node.get("type")
    value: Any = node.get("value", node.get("terms"))
    if kind == "var":
        return value, [], []
    if kind == "ref" and value[0]["type"] == "var":
        return value[0]["value"], value[1:], []
    if kind in ("call", None) and isinstance(value, list) and _is_object_get(value[0]):
        _, holder, key, *others = value
        if inner := _reference(holder) if holder["type"] != "call" else None:
            keys = key["value"] or [] if key["type"] == "array" else [key]
            return inner[0], [*inner[1], *keys], others
    return None


def _is_object_get(operator: Node) -> bool:
    return [step["value"] for step in operator["value"]] == ["object", "get"]


def _is_string(term: Node) -> bool:
    return bool(term["type"] == "string")
