"""Gathers what policy must see of an action: its one parameter value, facts and charges."""

import logging
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

import orjson

from interlock._shared.jsonio import canonical, content_of, json_of
from interlock.errors import InvalidInput, Unavailable
from interlock_activities.executors.registry import Registry
from interlock_core.config import Config
from interlock_core.faults import describe
from interlock_core.lifecycle.judging import Judgement
from interlock_core.lifecycle.tasks import task_refusal
from interlock_core.models.action import Action, Evaluation, FactRef
from interlock_core.models.catalogue import Definition
from interlock_core.models.outcome import Content, Fact, Originals, salted
from interlock_core.models.task import Provenance
from interlock_core.models.verdict import Verdict, gateway_denial
from interlock_core.origins.sources import Watched
from interlock_core.origins.values import watched
from interlock_core.policy.inputs import encode, policy_input
from interlock_core.store.spending import budgets
from interlock_core.store.spending.budgets import Charge

log = logging.getLogger(__name__)


@dataclass
class Case:
    action: Action
    definition: Definition | None
    params: Any = None
    params_data: bytes = b""
    context: Any = None
    facts: dict[str, Any] = field(default_factory=dict)
    fact_refs: list[FactRef] = field(default_factory=list)
    charges: list[Charge] = field(default_factory=list)
    replaced: dict[str, Decimal] = field(default_factory=dict)  # account -> an amended charge
    originals: list[Content] = field(default_factory=list)
    watched: Watched | None = None  # set if it has a task or watched paths
    provenance: Provenance = field(default_factory=Provenance)
    refusal: tuple[str, str] | None = None  # a rule and a reason, if policy need not be asked

    def input(self, usage: dict[str, Decimal], now: int) -> dict[str, Any]:
        return policy_input(
            self.action, self.params, self.context, self.facts, usage, now, self.provenance
        )

    def judged(self, verdict: Verdict, usage: dict[str, Decimal], now: int) -> Judgement:
        originals = [*self.originals, salted(encode(usage))] if usage else self.originals
        provenance = [salted(encode(self.provenance))] if self.watched else []
        evaluation = Evaluation(
            at=now,
            verdict=verdict,
            definition=self.definition.digest if self.definition else "",
            facts=tuple(self.fact_refs),
            usage=originals[-1].fingerprint if usage else None,
            asked_policy=self.refusal is None,
            provenance=provenance[0].fingerprint if provenance else None,
        )
        originals = [*originals, *provenance]
        return Judgement(
            self.action, evaluation, self.params, originals, self.definition, self.charges
        )

    def refused(self, revision: str, now: int) -> Judgement | None:
        return self.refusal and self.judged(gateway_denial(*self.refusal, revision), {}, now)


async def prepare(action: Action, originals: Originals, registry: Registry, config: Config) -> Case:
    case = Case(action, definition := registry.catalogue.offered(action.name, action.agent))
    if definition is None and action.name in registry.catalogue.actions:
        log.info(
            "%s is denied: its agent has no role that %s is offered to", action.id, action.name
        )
    try:
        case.params_data = originals[action.id, action.params_hash]
        case.params = orjson.loads(case.params_data)
        if action.context_hash:
            context = originals[action.id, action.context_hash]
            case.context = orjson.loads(json_of(context, action.context_is_text))
    except KeyError:
        case.refusal = ("invalid_params", "its parameters were erased")
        return case
    if definition is None or definition.held:
        held = definition and definition.held
        case.refusal = ("unknown_action", held or "no action has this name")
        return case
    if refusal := task_refusal(action, config):
        case.refusal = refusal
        return case
    try:
        _adopt(case, definition, await registry.prepare(action.name, case.params))
        charges = budgets.charges(action, case.params, config.budgets)
        for fact in await registry.look_up(action.name, case.params) if definition.facts else ():
            _add_fact(case, fact, originals)
        case.charges = charges
        if action.task_id or definition.watch or definition.watch_links:
            case.watched = Watched(definition, watched(definition, case.params))
    except InvalidInput as error:
        case.refusal = ("invalid_params", str(error))
    except Unavailable as error:
        case.refusal = ("policy_error", str(error))
    except Exception as error:
        # It would happen again at every try, and the action would never end.
        log.error("%s could not be prepared for policy: %s", action.id, describe(error))
        case.refusal = ("policy_error", f"preparing it for policy raised {type(error).__name__}")
    return case


def _adopt(case: Case, definition: Definition, prepared: dict[str, Any]) -> None:
    """A Python function's defaults become part of the parameters, but only before their verdict."""
    action = case.action
    if prepared is not case.params and (data := canonical(prepared)) != case.params_data:
        if action.evaluations and not action.unjudged_amendment:
            raise InvalidInput("the action's function now reads these parameters differently")
        case.originals.append(content := salted(data))
        case.params, case.params_data = orjson.loads(data), data
        action.params_hash = content.fingerprint
    if not action.evaluations:
        action.subject = definition.subject_for(case.params) or action.subject
    elif action.unjudged_amendment and definition.subject_for(case.params) not in (
        None,
        action.subject,
    ):
        raise InvalidInput("the amended parameters would change the action's subject")


def _add_fact(case: Case, fact: Fact, originals: Originals) -> None:
    """A fact that has not changed keeps its original. A new salt would make votes lapse."""
    action, data, is_text = case.action, content_of(fact.value), isinstance(fact.value, str)
    earlier = (
        seen.fingerprint
        for evaluation in action.evaluations
        for seen in evaluation.facts
        if seen.name == fact.name and originals.get((action.id, seen.fingerprint)) == data
    )
    if not (fingerprint := next(earlier, None)):
        case.originals.append(content := salted(data))
        fingerprint = content.fingerprint
    case.facts[fact.name] = orjson.loads(json_of(data, is_text))
    case.fact_refs.append(FactRef(fact.name, fact.source, fingerprint, is_text))
