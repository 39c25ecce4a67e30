"""All the rules of a policy, and which of them a reference leads to."""

from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from interlock_core.policy import opa
from interlock_core.policy.analysis.syntax import (
    Name,
    Node,
    Rule,
    Term,
    constant_steps,
    package_of,
    read_rules,
    rule_names,
)
from interlock_core.policy.answers import KINDS


class Program:
    def __init__(self, binary: Path, files: dict[str, str]) -> None:
        """`files` is Rego that OPA has already found to parse."""
        self.trees = trees = _parse_all(binary, files)
        self.packages = {file: package_of(tree) for file, tree in trees.items()}
        self.package_lines: dict[str, int] = {
            file: tree["package"]["location"]["row"] for file, tree in trees.items()
        }
        siblings: dict[Name, set[str]] = defaultdict(set)
        for file, tree in trees.items():
            siblings[self.packages[file]] |= rule_names(tree)
        self.rules = [
            rule
            for file, tree in trees.items()
            for rule in read_rules(file, tree, siblings[self.packages[file]])
        ]
        self.deciding = [rule for rule in self.rules if decides(rule)]
        self._at: dict[Name, list[Rule]] = defaultdict(list)
        self._below: dict[Name, list[Rule]] = defaultdict(list)
        for rule in self.rules:
            self._at[rule.path].append(rule)
            for length in range(len(rule.path)):
                self._below[rule.path[:length]].append(rule)
        self.builtins: dict[str, Node] = {
            builtin["name"]: builtin["decl"]
            for builtin in opa.capabilities(binary)["builtins"]
            if "variadic" not in builtin["decl"]
        }

    def overlapping(self, path: Name) -> list[Rule]:
        """The rules that give `data.<path>` any part of its value."""
        above = (self._at.get(path[: length + 1], ()) for length in range(len(path)))
        return [*(rule for rules in above for rule in rules), *self._below.get(path, ())]

    def read_by(self, term: Term) -> list[Rule]:
        """`data.checks[_].problems` reads only the rules of that name."""
        path = data_path(term)
        return [
            rule
            for rule in (() if path is None else self.overlapping(path))
            if all(
                s.kind != "scalar" or s.value == n
                for s, n in zip(term.steps, rule.path, strict=False)
            )
        ]

    def definitions(self, term: Term) -> list[Rule]:
        """Every definition of the one rule or function that the term names, if it names one."""
        path = data_path(term)
        rules = [] if path is None or path in self._below else self.overlapping(path)
        return rules if len({rule.path for rule in rules}) == 1 else []

    def arity(self, call: Term) -> int | None:
        if functions := self.definitions(call):
            return len(functions[0].arguments or ())
        builtin = self.builtins.get(call.operator)
        return None if builtin is None else len(builtin.get("args", ()))

    def result_type(self, call: Term) -> str | None:
        """The type of a builtin's result, as OPA declares it."""
        kind: str | None = self.builtins.get(call.operator, {}).get("result", {}).get("type")
        return kind


def data_path(term: Term) -> Name | None:
    if term.kind == "call" and term.value[0] == "data":
        return tuple(term.value[1:])
    return constant_steps(term.parts) if term.kind == "ref" and term.value == "data" else None


def is_test_package(package: Name) -> bool:
    return package[-1].endswith("_test")


def is_test(rule: Rule) -> bool:
    return is_test_package(rule.package) or rule.name[0].startswith(("test_", "todo_test_"))


def decides(rule: Rule) -> bool:
    in_policy = rule.package[0] == "policies" and not is_test_package(rule.package)
    return in_policy and bool(rule.name) and rule.name[0] in KINDS


_last_parsed: dict[str, Node] = {}


def _parse_all(binary: Path, files: dict[str, str]) -> dict[str, Node]:
    """OPA parses one file a run, so a reload parses only those that changed."""
    global _last_parsed
    known = _last_parsed
    with ThreadPoolExecutor(8) as threads:
        trees = list(
            threads.map(lambda text: known.get(text) or _parse(binary, text), files.values())
        )
    _last_parsed = dict(zip(files.values(), trees, strict=True))
    return dict(zip(files, trees, strict=True))


def _parse(binary: Path, text: str) -> Node:
    options = ("--format", "json", "--json-include", "locations,-comments")
    with opa.scratch({"policy.rego": text}) as folder:
        tree: Node = opa.run(binary, "parse", *options, "policy.rego", cwd=folder)[0]
    return tree
