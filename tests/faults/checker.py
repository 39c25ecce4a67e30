"""Compares what callers sent and heard, what the target saw, and what the ledger says.

The first two owe nothing to Interlock, so a ledger that is wrong in a consistent way is caught too.
"""

import tempfile
from collections import Counter, defaultdict
from contextlib import suppress
from itertools import zip_longest
from pathlib import Path
from subprocess import run

import orjson

from tests.faults import feature_checks, scenario
from tests.faults.history import NOT_FINAL, digest
from tests.harness.project import COMMAND

_UNLUCKY_ACTIONS = 5  # a few can lose every look, as when faults follow one another


def violations(history):
    """The name of each check that failed -> what it found."""
    return {check.__name__: found for check in CHECKS if (found := list(check(history)))}


def no_effect_without_permission(history):
    for effect, sent in history.ran:
        name, record = effect.action_id, history.record(effect.action_id)
        if not (record and record.permitted):
            yield f"{name} had an effect, and no recorded verdict permits it"
        if sent["kind"] in scenario.NEVER_PERMITTED:
            yield f"{name} had an effect, though it was to be {sent['kind']}"
    for effect, sent in history.ran_as(*scenario.APPROVED):
        in_time = history.approvers(effect.action_id, sent["amount"], effect.at)
        if len(in_time) < scenario.QUORUM:
            yield f"{effect.action_id} had its effect after only {len(in_time)} approvals"


def what_was_asked_is_what_ran(history):
    for effect, sent in history.ran:
        asked, record = history.requests[sent["number"]].params, history.record(effect.action_id)
        if sent != (scenario.amended(asked) if asked["kind"] == "amended" else asked):
            yield f"{effect.action_id} ran with parameters that nobody asked for"
        elif record and not history.is_fingerprint(record.ran_hash, sent):
            yield f"{effect.action_id} ran with other parameters than its record has"


def never_twice(history):
    by_request = defaultdict(list)
    for effect, sent in history.ran:
        by_request[sent["number"]].append(effect.action_id)
    for number, ids in by_request.items():
        record = history.record(ids[0])
        repeatable = history.requests[number].params["kind"] == "idempotent"
        most = record.attempts if repeatable and record else 1
        if len(ids) > max(most, 1) or len(set(ids)) > 1:
            yield f"request {number} had {len(ids)} effects, as {sorted(set(ids))}"


def one_record_each(history):
    actions = defaultdict(set)
    for heard in history.heard:
        actions[heard.number].add(heard.action_id)
    for number, ids in actions.items():
        if len(ids) > 1:
            yield f"request {number} became {len(ids)} actions: {sorted(ids)}"
        sent = history.requests[number].params
        for name in ids:
            found = history.records.get(name, [])
            if len(found) != 1 or not history.is_fingerprint(found[0].asked_hash, sent):
                yield f"{name} was acknowledged; {len(found)} records, and not just one of its own"
    for name, status in history.stored.items():
        if status not in NOT_FINAL and [r.status for r in history.records.get(name, [])] != [
            status
        ]:
            yield f"{name} is {status} in the store, and not once so in the ledger"


def no_vote_lost(history):
    """An approver would be asked again, and so would have been heard more often than recorded."""
    for (name, approver, decision), taken in history.taken_votes.items():
        votes = record.votes if (record := history.record(name)) else []
        recorded = sum(vote["approver"] == approver and "reused" not in vote for vote in votes)
        if decision == "reject":
            recorded = int(record is not None and record.status == "rejected")
        if recorded < taken:
            yield f"{name} took {taken} votes from {approver}, and its record has {recorded}"


def statuses_are_true(history):
    happened = {effect.action_id for effect in history.effects}
    only_read = {effect.action_id for effect, _ in history.ran_as("lookup")}
    for name, (record, *_) in history.records.items():
        in_doubt = "failed" if (record.follows or name) in only_read else "unknown"
        is_certain = (record.asked_hash or record.follows) and record.status != in_doubt
        if is_certain and (record.status == "executed") != ((record.follows or name) in happened):
            yield f"{name} says {record.status}, and the target's log says otherwise"
    for _, name, status in history.heard:
        records = history.records.get(name, [])
        if status not in NOT_FINAL and records and records[0].status != status:
            yield f"a caller heard that {name} was {status}, and its record says otherwise"


def answered_too_late(history):
    """The `unknown` actions whose worker lived, since it reported the answer afterwards."""
    return [record.follows for record, *_ in history.records.values() if record.follows]


def no_answer_dropped(history):
    for name in answered_too_late(history) if history.leases_outlast_faults else ():
        yield f"{name} ended unknown, though a live worker held its answer"


def unknown_despite_effect(history, kind):
    """Of the actions of that kind that took effect: those that ended `unknown`, and how many."""
    ids = {effect.action_id for effect, _ in history.ran_as(kind)}
    return [name for name in ids if history.stored.get(name) == "unknown"], len(ids)


def confirming_removes_doubt(history):
    unknown, confirmed = unknown_despite_effect(history, "confirmed")
    for name in unknown:
        if (record := history.record(name)) and "not confirmed within" not in (record.reason or ""):
            yield f"{name} ended unknown before the time for confirming it was up"
    unknown_without, without = unknown_despite_effect(history, "slow")
    if len(unknown) > _UNLUCKY_ACTIONS + confirmed * len(unknown_without) / max(without, 1) / 10:
        counts = f"{len(unknown)} of {confirmed}, and {len(unknown_without)} of {without} without"
        yield f"too many with a confirm ended unknown: {counts}"


def nothing_unsettled(history):
    for name, status in history.stored.items():
        if status in NOT_FINAL:
            yield f"{name} is still {status}"


def no_budget_overshot(history):
    spent = Counter()
    for effect, sent in history.ran:
        if effect.path == "/credit":
            spent[sent["customer"]] += sent["amount"]
    for customer, total in spent.items():
        if total > scenario.BUDGET:
            yield f"customer {customer} was credited {total} of {scenario.BUDGET}"


def one_chain_that_verifies(history):
    with tempfile.TemporaryDirectory() as folder:
        for name in ("export", "checkpoint", "public_key"):
            Path(folder, name).write_bytes(getattr(history, name))
        verify = [*COMMAND, "verify", "export", "--key", "public_key", "--checkpoint", "checkpoint"]
        done = run(verify, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        yield (done.stdout + done.stderr).strip()


def the_sink_has_the_ledger(history):
    ledger = (digest(orjson.loads(line)) for line in history.export.splitlines())
    for position, (record, taken) in enumerate(zip_longest(ledger, history.sunk)):
        if record != taken:
            yield f"the sink and the ledger differ from position {position} on"
            return


def nothing_private_shows(history):
    private = scenario.PRIVATE.encode()
    if private in history.export:
        yield "the ledger holds a parameter"
    for file in history.files:
        with suppress(FileNotFoundError):  # SQLite removes its log when it closes
            if private in file.read_bytes():
                yield f"{file.name} holds a parameter"


def no_internal_errors(history):
    if history.codes[500]:
        yield f"{history.codes[500]} answers were HTTP 500"


def no_sound_request_refused(history):
    for number, code in history.refused:
        if (history.requests[number].params["kind"], code) != ("late", 401):
            yield f"a call for request {number} was answered with HTTP {code}"


CHECKS = (
    no_effect_without_permission,
    what_was_asked_is_what_ran,
    never_twice,
    one_record_each,
    no_vote_lost,
    statuses_are_true,
    no_answer_dropped,
    confirming_removes_doubt,
    nothing_unsettled,
    no_budget_overshot,
    one_chain_that_verifies,
    the_sink_has_the_ledger,
    nothing_private_shows,
    no_internal_errors,
    no_sound_request_refused,
    *feature_checks.CHECKS,
)
