"""Finds rules that look as if they decide, but would be ignored or could not be read."""

import re
from collections.abc import Iterator
from typing import Any

from interlock_core.models.verdict import Requirement
from interlock_core.policy.analysis.frames import Frame, is_string
from interlock_core.policy.analysis.program import Program, decides, is_test, is_test_package
from interlock_core.policy.analysis.reach import reached_rules
from interlock_core.policy.analysis.syntax import Rule, Term
from interlock_core.policy.answers import KINDS, REQUIREMENT_KEYS, Malformed, read_entry
from interlock_core.policy.findings import Finding, is_slip_for

RESERVED = ("interlock", "system")

_COMPUTED = object()
_BRACKETED_NAME = re.compile(r"[(\s]*\w*\s*\)[)\s]*[.\w]*\(")  # it may start at the `)`


def check_structure(program: Program) -> Iterator[Finding]:
    used = reached_rules(program, program.deciding)
    ignored = set()
    for file, package in program.packages.items():
        rules = [rule for rule in program.rules if rule.file == file]
        for finding in _check_package(program, file, package, rules, used):
            ignored.add(file)
            yield finding
    for rule in program.rules:
        if decides(rule):
            if problem := _malformed(Frame(program, rule)):
                yield _at(rule, f"`{rule.name[0]}` is malformed: {problem}")
            elif _is_futile_veto(rule, program):
                yield _at(rule, "`allow := false` overrules no other `allow`; write `deny if`")
        elif not (rule in used or rule.file in ignored or is_test(rule) or rule.is_else):
            yield from _check_unreached(rule, program, used)


def bracketed_names(program: Program) -> Iterator[Finding]:
    """OPA puts a call such as `(f)(x)` in the wrong place, so it could not be safeguarded."""
    for rule in program.rules:
        for term in rule.walk():
            if term.kind == "call" and _BRACKETED_NAME.match(term.text):
                problem = f"write `{term.operator}(...)`, with no brackets around its name"
                yield Finding("error", rule.file, term.line, problem)


def _is_futile_veto(rule: Rule, program: Program) -> bool:
    """`false` means something only if it keeps an `else` or a `default` from allowing."""
    if rule.name != ("allow",) or rule.result.value is not False or rule.is_else or not rule.body:
        return False
    others = program.overlapping(rule.path)
    return not any(
        (one.is_else or one.is_default) and one.result.value is not False for one in others
    )


def _check_package(
    program: Program, file: str, package: tuple[str, ...], rules: list[Rule], used: set[Rule]
) -> Iterator[Finding]:
    name, line = ".".join(package), program.package_lines[file]
    idle = {rule.name[0] for rule in rules if rule not in used}
    if package[0] in RESERVED:
        yield Finding("error", file, line, f"package `{package[0]}` belongs to the gateway")
    elif is_test_package(package):
        has_tests = any(rule.startswith("test_") for rule in idle)
        if idle & {"deny", "require_approval"} and not has_tests:
            problem = f"`{name}` is named like a test, so its rules would be ignored; rename it"
            yield Finding("error", file, line, problem)
    elif package[0] != "policies" and idle & set(KINDS) - _named_elsewhere(program, rules):
        problem = f"`{name}` is outside `policies.`, so its rules would be ignored"
        yield Finding("error", file, line, f"{problem}; write `package policies.{package[-1]}`")


def _named_elsewhere(program: Program, rules: list[Rule]) -> set[str]:
    """An `allow` in a library is only a name, if another rule refers to it."""
    read = {one for rule in program.rules for term in rule.walk() for one in program.read_by(term)}
    return {"allow"} if any(rule in read for rule in rules if rule.name == ("allow",)) else set()


def _check_unreached(rule: Rule, program: Program, used: set[Rule]) -> Iterator[Finding]:
    name, last = ".".join(rule.name), rule.name[-1]
    meant = next((kind for kind in KINDS if is_slip_for(last, kind)), None)
    problem = f"`{name}` takes no part in a verdict"
    if meant and (meant != "allow" or (rule.package[0] == "policies" and rule.body)):
        yield _at(rule, f"{problem}; did you mean `{meant}`?")
    elif rule.arguments is None and _reads_input(rule, program):
        fix = "name it `deny` or `require_approval`, use it in such a rule, or remove it"
        if rule.package[0] == "policies":
            yield _at(rule, f"{problem}; {fix}")
        elif not any(one.package == rule.package for one in used):
            package = ".".join(rule.package)
            unused = f"`{package}` is outside `policies.`, and nothing uses it"
            yield Finding("warning", rule.file, program.package_lines[rule.file], unused)


def _reads_input(rule: Rule, program: Program) -> bool:
    chain = [one for one in program.overlapping(rule.path) if one.is_else]
    terms = (term for one in reached_rules(program, [rule, *chain]) for term in one.walk())
    return any(term.kind == "ref" and term.value == "input" for term in terms)


def _malformed(frame: Frame) -> str | None:
    rule, kind = frame.rule, frame.rule.name[0]
    if rule.arguments is not None or len(rule.name) > 1 or rule.head.parts:
        return f"write `{kind} contains ... if` for a set, or `{kind} if` for a boolean"
    try:
        written_entries(frame)
    except Malformed as error:
        return str(error)
    return None


def written_entries(frame: Frame) -> list[Requirement]:
    """A deciding rule's members, as far as they are written out. Raises Malformed."""
    rule, kind = frame.rule, frame.rule.name[0]
    result, frame = frame.meaning(rule.result)
    if rule.is_set:
        members = [result]
    elif result.kind == "object" or (result.kind == "scalar" and type(result.value) is not bool):
        raise Malformed(f"it must be a set or a boolean; write `{kind} contains ...`")
    else:
        members = result.parts if result.kind == "array" else []
    literals = (_literal(member, frame, kind) for member in members)
    return [read_entry(kind, literal) for literal in literals if literal is not _COMPUTED]


def _literal(term: Term, frame: Frame, kind: str | None = None) -> Any:
    """From a member of a rule of some `kind`, computed values are left out and the rest judged."""
    term, frame = frame.meaning(term)
    if term.kind == "scalar":
        return term.value
    if term.kind == "array":
        items = [_literal(item, frame) for item in term.parts]
        return [] if kind else _COMPUTED if _COMPUTED in items else items
    if term.kind != "object" or not all(map(is_string, term.parts[::2])):
        return _COMPUTED
    found = {key.value: _literal(value, frame) for key, value in term.members()}
    if not kind:
        return _COMPUTED if _COMPUTED in found.values() else found
    known = (*REQUIREMENT_KEYS, "msg") if kind == "deny" else REQUIREMENT_KEYS
    return {k: v for k, v in found.items() if v is not _COMPUTED or k not in known}


def _at(rule: Rule, problem: str) -> Finding:
    return Finding("error", rule.file, rule.head.line, problem)
