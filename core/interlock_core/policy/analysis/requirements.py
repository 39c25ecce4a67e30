"""Finds a parameter that `amend` or `same` names, and that none of its rule's actions has."""

from collections.abc import Iterator
from contextlib import suppress

from interlock_core.catalogue.schemas import Schema, types_at
from interlock_core.models.verdict import Requirement
from interlock_core.policy.analysis.actions import Actions
from interlock_core.policy.analysis.frames import Frame
from interlock_core.policy.analysis.premises import Inference
from interlock_core.policy.analysis.program import Program
from interlock_core.policy.analysis.structure import written_entries
from interlock_core.policy.answers import Malformed
from interlock_core.policy.findings import Finding, did_you_mean


def check_requirements(
    program: Program, inference: Inference, actions: Actions
) -> Iterator[Finding]:
    for rule in program.deciding:
        premises = inference.of(frame := Frame(program, rule))
        schemas = [actions.definitions[name].schema for name in actions.admitted(premises)]
        if schemas and not actions.any_unknown(premises):
            with suppress(Malformed):  # `check_structure` reports it
                for needed in written_entries(frame):
                    for problem in _problems(needed, schemas):
                        yield Finding("error", rule.file, rule.head.line, problem)


def _problems(needed: Requirement, schemas: list[Schema]) -> Iterator[str]:
    if not (needed.amend or needed.reusable):
        return
    names = {name for schema in schemas for name in schema.get("properties", ())}
    for key, paths in (("amend", needed.amend), ("same", needed.reusable and needed.reusable.same)):
        for path in paths or ():
            if key == "amend" and "." in path and path not in names:
                yield f"`amend` takes whole parameters; write `{path.partition('.')[0]}`"
            elif path not in names and not any(_may_have(schema, path) for schema in schemas):
                unknown = f"`{key}` names `{path}`, a parameter of none of this rule's actions"
                yield unknown + did_you_mean(path, names)


def _may_have(schema: Schema, path: str) -> bool:
    return any(types_at(schema, path, through_lists=way) is not None for way in (False, True))
