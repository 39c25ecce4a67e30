"""The parts of `input` that a policy can read. OPA is sent no others, since its parse is slow.

A missed part could silence a `deny`, so this reads OPA's own parse trees and infers nothing. Each
mention of `input`, or of a name under which a part of it is imported, keeps all that lies below
its constant steps. A variable that hides such a name only makes it keep more. So does a mention in
a test, which any rule could call.
"""

from collections.abc import Iterator
from itertools import takewhile
from typing import Any

from interlock_core.policy.analysis.program import Program
from interlock_core.policy.analysis.syntax import Name, Node, imports_of, rule_names

Reads = dict[str, "Reads"] | None
"""The members of an object that may be read. None means all of the value."""


def input_reads(program: Program) -> Reads:
    reads: Reads = {"action": None}  # for the bundle's own references
    for tree in program.trees.values():
        imports = imports_of(tree)
        if "object" in imports or "object" in rule_names(tree):
            return None  # `object.get` may not be the builtin
        starts = [(name, path[1:]) for name, path in imports.items() if path[0] == "input"]
        for path in _paths(tree.get("rules"), [("input", ()), *starts]):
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
        elif "with" in node:  # what it replaces is not read, and what replaces it is
            if any(_is_object_get(one["target"]) for one in node["with"]):
                yield ()
            pending.append({key: inner for key, inner in node.items() if key != "with"})
            pending += (one["value"] for one in node["with"])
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
    steps = operator["value"] if operator["type"] == "ref" else ()
    return [step["value"] for step in steps] == ["object", "get"]


def _is_string(term: Node) -> bool:
    return bool(term["type"] == "string")
