"""A checker that cannot fail proves nothing, so each check is shown a history that breaks it."""

import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

import orjson
import pytest

from tests.faults import checker, feature_checks, scenario
from tests.faults.embedded import embedded
from tests.faults.summary import unexercised


def test_a_worker_without_the_claim_is_caught_acting_twice(tmp_path):
    patch = Path(__file__).with_name("without_claim.py").read_text()
    options = {"gateway": 'modules = ["without_claim"]', "files": {"without_claim.py": patch}}
    with embedded(tmp_path, '[worker]\noverdue_after = "1s"\n', **options) as stack:
        stack.go_on(50)
        with stack.with_effects_under_way():
            stack.project.kill()
        stack.traffic.stop_asking()
        stack.project.start()

        assert "never_twice" in checker.violations(stack.history())


@pytest.fixture(scope="module")
def honest(tmp_path_factory):
    with embedded(tmp_path_factory.mktemp("honest")) as stack:
        stack.go_on(200)
        return stack.history()


def test_an_undisturbed_run_passes_and_ends_in_every_way_that_it_should(honest):
    assert checker.violations(honest) == {}
    assert unexercised(honest) == []
    assert {"dev.log", "temporal.db"} <= {file.name for file in honest.files}


def test_a_feature_that_never_did_its_work_is_named(honest):
    others = [effect for effect, sent in honest.ran if sent["kind"] != "amended"]
    assert unexercised(replace(honest, effects=others)) == ["Ran as amended"]


def heard_of(history, kind):
    return history.heard_of(kind)[0]


def effect_of(history, kind):
    return history.ran_as(kind)[0][0]


def ran_with(history, kind, **changes):
    """The first effect of that kind gets other parameters, or with `at` another time."""
    effect, sent = history.ran_as(kind)[0]
    changed = effect._replace(at=changes.pop("at", effect.at))
    changed = changed._replace(body=orjson.dumps(sent | changes).decode())
    return replace(history, effects=[changed if e is effect else e for e in history.effects])


def with_effect_of(history, heard, **changes):
    asked = history.requests[heard.number]
    body = orjson.dumps({**asked.params, **changes}).decode()
    effect = history.effects[0]._replace(action_id=heard.action_id, body=body)
    return replace(history, effects=[*history.effects, effect._replace(path=f"/{asked.action}")])


def with_record(history, action_id, change):
    """`change` turns the line of that action's record into any number of lines."""
    mark = b'"decision_id":"%s"' % action_id.encode()
    lines = history.export.splitlines()
    changed = [new for line in lines for new in (change(line) if mark in line else [line])]
    assert changed != lines
    return replace(history, export=b"\n".join(changed) + b"\n")


def edited(history, kind, old, new):
    action_id = effect_of(history, kind).action_id
    return with_record(history, action_id, lambda line: [line.replace(old, new)])


def denied_by(history, rule):
    return next(h for h in history.heard if history.record(h.action_id).rule == rule)


def approved_afterwards(history, kind):
    effects = [effect for effect, _ in history.ran_as(kind)]
    late = {e.action_id: dict.fromkeys(history.approvals[e.action_id], 2**62) for e in effects}
    return replace(history, approvals=history.approvals | late)


def amount_before_the_change(history):
    _, sent = history.ran_as("amended")[0]
    return history.requests[sent["number"]].params["amount"]


def approved_only_as_asked(history):
    name, asked = effect_of(history, "amended").action_id, amount_before_the_change(history)
    votes = {yes._replace(amount=asked): at for yes, at in history.approvals[name].items()}
    return replace(history, approvals=history.approvals | {name: votes})


def taken_again(history, decision):
    vote = next(each for each in history.taken_votes if each[2] == decision)
    return replace(history, taken_votes=history.taken_votes + Counter([vote]))


def one_reuse_too_many(history):
    unlucky = next(h for h in history.heard_of("covered") if h.status == "rejected")
    return with_effect_of(history, unlucky)


def all_the_same_use(history):
    return replace(history, export=re.sub(rb'"use":\d+', b'"use":1', history.export))


def denied_with_room(history):
    to_strangers = history.heard_of("stranger", "abandoned")
    return replace(history, heard=[each for each in history.heard if each not in to_strangers])


def confirmed_in_vain(history, count):
    """That many more took effect, and were looked for until their time was up."""
    effect = effect_of(history, "confirmed")
    more = [effect._replace(action_id=f"DEC-{number}") for number in range(count)]
    stored = history.stored | {each.action_id: "unknown" for each in more}
    return replace(history, effects=[*history.effects, *more], stored=stored)


def repeated(history, kind, times=1):
    return replace(history, effects=[*history.effects, *[effect_of(history, kind)] * times])


def also_heard(history, kind="denied", **changes):
    return replace(history, heard=[*history.heard, heard_of(history, kind)._replace(**changes)])


def stored_as(history, status, kind="denied"):
    return replace(history, stored=history.stored | {heard_of(history, kind).action_id: status})


def logged(history):
    log = next(file for file in history.files if file.name == "dev.log").with_name("leaky.log")
    log.write_text(f"a call failed: {history.requests[0].params}")
    return replace(history, files=[*history.files, log])


BREACHES = {
    checker.no_effect_without_permission: {
        "a denied action ran": lambda h: with_effect_of(h, heard_of(h, "denied")),
        "a rejected action ran": lambda h: with_effect_of(h, heard_of(h, "rejected")),
        "it ran before its approvals": lambda h: approved_afterwards(h, "approved"),
        "the votes were for the amount before a change": approved_only_as_asked,
        "its record shows no approvals": lambda h: edited(h, "approved", b'"approved"', b'"x"'),
        "its verdict was DENY": lambda h: edited(h, "allowed", b'"ALLOW"', b'"DENY"'),
    },
    checker.what_was_asked_is_what_ran: {
        "another amount ran": lambda h: with_effect_of(h, heard_of(h, "allowed"), amount=999),
        "another hash was signed": lambda h: edited(h, "allowed", b'"sha256:', b'"sha256:0'),
    },
    checker.never_twice: {
        "an effect was repeated": lambda h: repeated(h, "allowed"),
        "more retries than claims": lambda h: repeated(h, "idempotent", 9),
    },
    checker.one_record_each: {
        "a record is lost": lambda h: with_record(h, h.heard[0].action_id, lambda _: []),
        "a record is doubled": lambda h: with_record(h, h.heard[0].action_id, lambda x: [x, x]),
        "two requests share an action": lambda h: also_heard(h, number=len(h.requests) - 1),
        "store and ledger differ": lambda h: stored_as(h, "executed"),
    },
    checker.no_vote_lost: {
        "a vote is not in the record": lambda h: edited(h, "approved", b'"approved"', b'"x"'),
        "a yes had to be given again": lambda h: taken_again(h, "approve"),
        "a rejection had to be given again": lambda h: taken_again(h, "reject"),
    },
    checker.statuses_are_true: {
        "executed with no effect": lambda h: replace(h, effects=[]),
        "failed with an effect": lambda h: edited(h, "allowed", b'"executed"', b'"failed"'),
        "a caller was told otherwise": lambda h: also_heard(h, status="executed"),
    },
    checker.no_answer_dropped: {
        "an answer came as a follow-up": lambda h: edited(
            h, "allowed", b'"type":"outcome"', b'"type":"outcome","follows":"DEC-1"'
        )
    },
    checker.confirming_removes_doubt: {
        "a confirm was given up early": lambda h: stored_as(h, "unknown", "confirmed"),
        "many were confirmed in vain": lambda h: confirmed_in_vain(h, 6),
    },
    checker.nothing_unsettled: {"one still runs": lambda h: stored_as(h, "running")},
    checker.no_budget_overshot: {
        "one credit too many": lambda h: with_effect_of(h, denied_by(h, "budget"))
    },
    checker.one_chain_that_verifies: {
        "a record is edited": lambda h: edited(h, "approved", b"looked at it", b"did not look"),
        "the end is cut off": lambda h: replace(h, export=h.export.rsplit(b"\n", 2)[0] + b"\n"),
    },
    checker.the_sink_has_the_ledger: {
        "the sink lacks the last record": lambda h: replace(h, sunk=h.sunk[:-1]),
        "the sink got two in the wrong order": lambda h: replace(
            h, sunk=h.sunk[1::-1] + h.sunk[2:]
        ),
    },
    checker.nothing_private_shows: {
        "a parameter is logged": logged,
        "a parameter is in a record": lambda h: edited(
            h, "approved", b"looked at it", scenario.PRIVATE.encode()
        ),
    },
    checker.no_internal_errors: {"a 500": lambda h: replace(h, codes=Counter([500]))},
    checker.no_sound_request_refused: {
        "another task's key was in the way": lambda h: replace(
            h, refused=[(heard_of(h, "vouched").number, 409)]
        )
    },
    feature_checks.vouched_values_run_unasked: {
        "a vouched mail waited": lambda h: also_heard(h, "vouched", status="pending_approval")
    },
    feature_checks.unvouched_values_need_votes: {
        "a mail to a stranger ran before its votes": lambda h: approved_afterwards(h, "stranger"),
        "another task's lookup vouched": lambda h: with_effect_of(h, heard_of(h, "abandoned")),
        "a mail ran before its lookup": lambda h: ran_with(h, "vouched", at=0),
    },
    feature_checks.each_task_has_its_own_budget: {
        "one mail too many": lambda h: repeated(h, "vouched", scenario.MAILS),
        "other tasks' mails were counted": denied_with_room,
    },
    feature_checks.closing_ends_a_task: {
        "a closed task's token worked": lambda h: also_heard(h, number=h.refused[0][0]),
        "an action outlived its task": lambda h: stored_as(h, "expired", "abandoned"),
    },
    feature_checks.reuse_keeps_to_its_terms: {
        "more than max were covered": one_reuse_too_many,
        "one that differs was covered": lambda h: with_effect_of(h, heard_of(h, "unlike")),
        "the cited votes were not yet sent": lambda h: approved_afterwards(h, "granting"),
        "another action's votes are cited": lambda h: edited(
            h, "covered", b'"from":"', b'"from":"x'
        ),
        "one use covered several": all_the_same_use,
    },
    feature_checks.amendments_are_what_ran: {
        "the original ran": lambda h: ran_with(h, "amended", amount=amount_before_the_change(h)),
        "the first fingerprint is missing": lambda h: edited(h, "amended", b"amended_from", b"x"),
        "the second is another's": lambda h: edited(h, "amended", b'_hash":"sha', b'_hash":"x'),
    },
}


@pytest.mark.parametrize(
    ("check", "breach"),
    [
        pytest.param(check, breach, id=name)
        for check in checker.CHECKS
        for name, breach in BREACHES[check].items()
    ],
)
def test_each_check_finds_its_breach(honest, check, breach):
    assert list(check(breach(honest)))


def test_a_few_unlucky_confirmations_are_no_breach(honest):
    assert not list(checker.confirming_removes_doubt(confirmed_in_vain(honest, 5)))
