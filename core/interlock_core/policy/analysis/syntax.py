"""OPA's parse trees, reduced to a few kinds of term with every name resolved."""

import base64
import itertools
from collections.abc import Iterator
from typing import Any, Literal

from msgspec import Struct

Node = dict[str, Any]
Name = tuple[str, ...]
Kind = Literal[
    "scalar",  # value
    "ref",  # value is `input`, `data` or a local variable; parts are the steps from it
    "index",  # parts[0] is any other term, and the rest are the steps from it
    "call",  # value is the function's name; parts are the arguments
    "array",  # or a set, if value is "set"
    "object",  # parts alternate between key and value
    "closure",  # a comprehension: parts are its head
    "some",  # parts are the key if there is one, the value and the collection
    "opaque",  # says nothing of whether its parts are defined: not, every, with, a template
]


class Term(Struct, eq=False):
    kind: Kind
    value: Any = None
    parts: list["Term"] = []
    body: list["Term"] = []
    place: Node = {}
    replaced: list["Term"] = []  # what its `with` clauses give other values

    @property
    def line(self) -> int:
        return int(self.place.get("row", 1))

    @property
    def text(self) -> str:
        return base64.b64decode(self.place.get("text", "")).decode(errors="replace")

    @property
    def local(self) -> str | None:
        """The local variable that it starts from."""
        return self.value if self.kind == "ref" and self.value not in ("input", "data") else None

    def walk(self) -> Iterator["Term"]:
        yield self
        for inner in (*self.parts, *self.body):
            yield from inner.walk()

    def needed(self) -> Iterator["Term"]:
        """The term and all in it that must be defined. A comprehension always is."""
        if self.kind not in ("closure", "opaque"):
            yield self
            for part in self.parts:
                yield from part.needed()

    def members(self) -> Iterator[tuple["Term", "Term"]]:
        """The keys and values of an object."""
        return zip(self.parts[::2], self.parts[1::2], strict=True)

    @property
    def steps(self) -> list["Term"]:
        return {"ref": self.parts, "index": self.parts[1:]}.get(self.kind, [])

    @property
    def operator(self) -> str:
        """The name of the function that it calls, if it is a call."""
        return ".".join(self.value) if self.kind == "call" else ""

    def locals(self) -> set[str]:
        return {term.local for term in self.walk() if term.local}


class Rule(Struct, eq=False):
    """One definition. Each `else` is a rule of its own."""

    file: str
    package: Name
    name: Name  # the constant part of its head
    head: Term  # where the head is written; its parts are the variable steps after `name`
    result: Term  # a set's member, or else its value
    body: list[Term]
    arguments: list[Term] | None = None
    is_set: bool = False
    is_default: bool = False
    is_else: bool = False

    @property
    def path(self) -> Name:
        return self.package + self.name

    @property
    def is_collection(self) -> bool:
        return self.is_set or bool(self.head.parts)

    def walk(self) -> Iterator[Term]:
        for term in (*self.head.parts, self.result, *self.body):
            yield from term.walk()


def constant_steps(steps: list[Term]) -> Name:
    constant = itertools.takewhile(
        lambda step: isinstance(step.value, str) and step.kind == "scalar", steps
    )
    return tuple(step.value for step in constant)


def package_of(tree: Node) -> Name:
    return tuple(step["value"] for step in tree["package"]["path"][1:])


def rule_names(tree: Node) -> set[str]:
    return {rule["head"]["ref"][0]["value"] for rule in tree.get("rules", ())}


def imports_of(tree: Node) -> dict[str, Name]:
    found = {}
    for imported in tree.get("imports", ()):
        path = tuple(step["value"] for step in imported["path"]["value"])
        if path[0] in ("data", "input"):
            found[imported.get("alias") or path[-1]] = path
    return found


def read_rules(file: str, tree: Node, siblings: set[str]) -> Iterator[Rule]:
    """`siblings` are the names of the package's rules, in this file and in others."""
    package = package_of(tree)
    names: dict[str, Name] = {name: ("data", *package, name) for name in siblings}
    names |= imports_of(tree)
    for first in tree.get("rules", ()):
        node = first
        while node:
            yield _rule(file, package, node, _Reader(names, itertools.count()), node is not first)
            node = node.get("else")


def _rule(file: str, package: Name, node: Node, outer: "_Reader", is_else: bool) -> Rule:
    head = node["head"]
    reader = outer.within(node["body"], head.get("args", []))
    steps = reader.terms(head["ref"][1:])
    constant = constant_steps(steps)
    return Rule(
        file=file,
        package=package,
        name=(head["ref"][0]["value"], *constant),
        head=Term("array", None, steps[len(constant) :], place=head.get("location", {})),
        result=reader.term(head.get("value") or head["key"]),
        body=reader.body(node["body"]),
        arguments=reader.terms(head["args"]) if "args" in head else None,
        is_set="value" not in head,
        is_default=node.get("default", False),
        is_else=is_else,
    )


class _Reader:
    def __init__(self, names: dict[str, Name], serial: Iterator[int]) -> None:
        self._names = names
        self._serial = serial

    def within(self, body: list[Node], declared: list[Node]) -> "_Reader":
        """Each declared variable gets a name of its own, so that shadowing confuses nothing."""
        declared = list(declared)
        for terms in (expression["terms"] for expression in body):
            if isinstance(terms, list) and terms[0]["value"][0]["value"] == "assign":
                declared.append(terms[1])
            for symbol in terms.get("symbols", ()) if isinstance(terms, dict) else ():
                declared += symbol["value"][1:-1] if symbol["type"] == "call" else [symbol]
        fresh = {name: (f"{name}#{next(self._serial)}",) for name in _variables(declared)}
        return _Reader({**self._names, **fresh} if fresh else self._names, self._serial)

    def body(self, expressions: list[Node]) -> list[Term]:
        read = map(self._expression, expressions)
        return [term for term in read if not (term.kind == "scalar" and term.value is True)]

    def _expression(self, node: Node) -> Term:
        terms, place = node["terms"], node.get("location", {})
        if isinstance(terms, list):
            term = self.term({"type": "call", "value": terms, "location": place})
        elif "symbols" in terms:
            symbol = terms["symbols"][0]
            if symbol["type"] != "call":
                return Term("scalar", True)
            term = Term("some", None, self.terms(symbol["value"][1:]), place=place)
        elif "body" in terms:  # `every`, or `not { ... }`
            declared = [terms[name] for name in ("key", "value") if terms.get(name)]
            inner = self.within(terms["body"], declared)
            body = inner.body(terms["body"])
            if "domain" in terms:
                each = [*inner.terms(declared), self.term(terms["domain"])]
                body.insert(0, Term("some", None, each, place=place))
            term = Term("opaque", "every" if "domain" in terms else "not {}", [], body, place)
        else:
            term = self.term(terms)
        if node.get("negated") or node.get("with"):
            values, targets = (
                self.terms([modifier[side] for modifier in node.get("with", ())])
                for side in ("value", "target")
            )
            word = "not" if node.get("negated") else "with"
            return Term("opaque", word, [term, *values], place=place, replaced=targets)
        return term

    def terms(self, nodes: list[Node]) -> list[Term]:
        return [self.term(node) for node in nodes]

    def term(self, node: Node) -> Term:
        kind, value, place = node.get("type", ""), node.get("value"), node.get("location", {})
        if kind in ("null", "boolean", "number", "string"):
            return Term("scalar", None if kind == "null" else value, place=place)
        if kind == "var":
            return self._ref(node["value"], [], place)
        if kind == "ref" and node["value"][0]["type"] == "var":
            return self._ref(node["value"][0]["value"], self.terms(node["value"][1:]), place)
        if kind in ("ref", "array", "set"):
            parts = self.terms(value or [])
            return Term("index" if kind == "ref" else "array", kind, parts, place=place)
        if kind == "object":
            return Term("object", None, self.terms([*itertools.chain(*value or [])]), place=place)
        if kind == "call":
            operator, *arguments = node["value"]
            first, *rest = (step["value"] for step in operator["value"])
            # An infix operator is a builtin, even beside a rule or a variable that has its name.
            written = Term("scalar", place=operator.get("location", {})).text
            known = self._names.get(first, ()) if written.startswith(first) else ()
            name = (*known, *rest) if known[:1] == ("data",) else (first, *rest)
            return Term("call", name, self.terms(arguments), place=place)
        if kind.endswith("comprehension"):
            inner = self.within(node["value"]["body"], [])
            head = [node["value"][k] for k in ("key", "term", "value") if k in node["value"]]
            body = inner.body(node["value"]["body"])
            return Term(
                "closure", kind.removesuffix("comprehension"), inner.terms(head), body, place
            )
        expressions = node["value"].get("parts") or [] if kind == "templatestring" else []
        return Term(
            "opaque", kind, self.body([e for e in expressions if "terms" in e]), place=place
        )

    def _ref(self, first: str, steps: list[Term], place: Node) -> Term:
        if first == "_" or first.startswith("$"):  # each wildcard is a variable of its own
            return Term("ref", f"${next(self._serial)}", steps, place=place)
        root, *leading = self._names.get(first, (first,))
        return Term("ref", root, [*(Term("scalar", step) for step in leading), *steps], place=place)


def _variables(patterns: list[Node]) -> Iterator[str]:
    for pattern in patterns:
        if pattern["type"] == "var":
            yield pattern["value"]
        elif pattern["type"] == "array":
            yield from _variables(pattern["value"])
        elif pattern["type"] == "object":
            yield from _variables([value for _, value in pattern["value"]])
