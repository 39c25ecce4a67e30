"""Finds names that lead nowhere. Rego reads one as undefined, and the rule never fires."""

from collections.abc import Iterator
from typing import Any

from interlock_core.policy.analysis.actions import Actions
from interlock_core.policy.analysis.frames import Frame, spelt
from interlock_core.policy.analysis.premises import (
    ANY_REST,
    Inference,
    Premises,
    actions_named,
    matches,
)
from interlock_core.policy.analysis.program import Program, data_path, decides, is_test
from interlock_core.policy.analysis.reach import replaced_input
from interlock_core.policy.analysis.syntax import Name, Rule, Term
from interlock_core.policy.findings import Finding, Level, did_you_mean, is_slip_for
from interlock_core.policy.shapes import InputPath

_NOUNS = {"params": "parameter", "usage": "budget", "facts": "fact"}


def check_references(
    program: Program, inference: Inference, actions: Actions, data: dict[str, Any]
) -> Iterator[Finding]:
    mentioned: set[str] = set()
    replaced = replaced_input(program)
    for rule in program.rules:
        if is_test(rule):
            continue
        frame = Frame(program, rule)
        premises = inference.of(frame)
        mentioned |= premises.actions or set()
        if decides(rule) and rule.name != ("allow",) and _means_all_others(premises):
            mentioned.add(ANY_REST)
        for term in rule.walk():
            for name in actions_named(term, frame) or ():
                mentioned.add(name.value)
                yield from check_action(name.value, rule.file, term.line, actions)
            if (path := data_path(term)) is not None:
                yield from _check_data(path, frame, term, data)
            elif term.parts and (read := frame.path(term)):
                if not any(read[: len(part)] == part for part in replaced.get(rule, ())):
                    yield from _check_field(read, rule, term, premises, actions)
            elif term.kind == "scalar" and term.value in actions.shapes:
                mentioned.add(term.value)
        if decides(rule) and _allows_any_action(frame, premises):
            problem = "this `allow` applies to every action, including those added later"
            yield Finding("warning", rule.file, rule.head.line, problem)
    prefixes = [name for name in mentioned if name.endswith(ANY_REST)]
    mentioned.update(_words(data))
    for action in actions.shapes:
        if action not in mentioned and not any(matches(name, action) for name in prefixes):
            yield Finding("warning", "", 0, f"no rule mentions the action `{action}`")


def _words(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for inner in (*value, *value.values()) if isinstance(value, dict) else value:
            yield from _words(inner)


def _means_all_others(premises: Premises) -> bool:
    """As in `not input.action in reads`, with no other condition."""
    return premises.actions is None and bool(premises.excluded) and not premises.tests


def _allows_any_action(frame: Frame, premises: Premises) -> bool:
    rule = frame.rule
    if rule.name != ("allow",) or premises.actions is not None or ("action",) in premises.present:
        return False
    if not rule.is_set and actions_named(rule.result, frame):  # `allow := input.action == "a"`
        return False
    # A member that a helper supplies carries that helper's conditions.
    return rule.result.value is not False and frame.meaning(rule.result)[0].kind != "ref"


def check_action(name: str, file: str, line: int, actions: Actions) -> Iterator[Finding]:
    if not name or actions.is_unlisted(name) or any(matches(name, one) for one in actions.shapes):
        return
    hint = did_you_mean(name, actions.shapes)
    if name.endswith(ANY_REST):
        yield Finding("warning", file, line, f"no action's name starts with `{name[:-1]}`")
    elif actions.may_come(name) and not actions.is_misspelt(name):
        yield Finding("warning", file, line, f"no worker has offered `{name}` so far{hint}")
    else:
        yield Finding("error", file, line, f"there is no action `{name}`{hint}")


def _check_field(
    path: InputPath, rule: Rule, term: Term, premises: Premises, actions: Actions
) -> Iterator[Finding]:
    admitted = actions.admitted(premises)
    shapes = list(admitted.values())
    if not shapes or actions.any_unknown(premises):
        shapes.append(actions.unknown)
    if any(shape.possible(path) == len(path) for shape in shapes):
        return
    reach = max(shape.possible(path) for shape in shapes)
    wrong = str(path[reach])
    known = {name for shape in shapes for name in shape.names_at(path[:reach])}
    cause = ""
    if reach == 1 and (noun := _NOUNS.get(str(path[0]))):
        alone = len(shapes) == len(admitted) == 1
        cause = f": {f'`{next(iter(admitted))}` has' if alone else 'there is'} no {noun} `{wrong}`"
    problem = f"`{spelt(path[: reach + 1])}` is never set{cause}{did_you_mean(wrong, known)}"
    # `object.get` has a default, so the rule still runs.
    yield Finding("warning" if term.kind == "call" else "error", rule.file, term.line, problem)


def _check_data(path: Name, frame: Frame, term: Term, data: dict[str, Any]) -> Iterator[Finding]:
    program, rule = frame.program, frame.rule
    if program.overlapping(path):
        return
    value: Any = data
    for depth, step in enumerate(path):
        if not isinstance(value, dict):
            return
        if step not in value:
            siblings = [one.path[-1] for one in program.overlapping(path[:-1])]
            hint = did_you_mean(step, value) or did_you_mean(path[-1], siblings)
            problem = f"no rule or data file defines `data.{'.'.join(path)}`{hint}"
            # Within a file's content a key may be optional, as in `not data.flags.freeze`.
            level: Level = "warning" if depth and not hint else "error"
            has_fallback = any(
                one.is_else or one.is_default for one in program.overlapping(rule.path)
            )
            if decides(rule) or not has_fallback or any(is_slip_for(step, key) for key in value):
                yield Finding(level, rule.file, term.line, problem)
            return
        value = value[step]
