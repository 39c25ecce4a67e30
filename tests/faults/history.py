"""The accounts of a run: the callers', the target's, the sink's and Interlock's own."""

from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from typing import NamedTuple

import orjson
import rfc8785

from interlock_core.store.evidence import sinks
from tests.faults import scenario
from tests.harness import eventually
from tests.harness.sinks import Siem

NOT_FINAL = ("running", "pending_approval")
_ACTIONS_PER_READ = 2000  # the store gives up on a slow read


class Sink(Siem):
    """Keeps only the digest of each record, since a long run has very many."""

    def take(self, records):
        self.records += map(digest, records)


def digest(record):
    return sha256(orjson.dumps(record, option=orjson.OPT_SORT_KEYS)).hexdigest()


@dataclass
class History:
    requests: list  # of scenario.Request, by number
    heard: list  # of traffic.Heard
    refused: list  # of a request's number and the 4xx that it got, other than 429
    approvals: dict  # action's id -> traffic.Yes -> when it was first sent
    taken_votes: Counter  # an action's id, an approver and a decision -> how often it got a 2xx
    codes: Counter  # of HTTP answers
    effects: list  # the target's own log
    stored: dict  # action's id -> its status in the store
    salts: dict  # an original's fingerprint -> its salt
    export: bytes
    checkpoint: bytes
    public_key: bytes
    files: list  # the logs, and Temporal's database
    sunk: list  # the digests of the records that a sink took, without repeats
    leases_outlast_faults: bool = True

    @cached_property
    def records(self):
        """Decision id -> its records. Follow-ups and operators' acts have ids of their own."""
        found = defaultdict(list)
        for line in self.export.splitlines():
            record = orjson.loads(line)
            found[record["decision_id"]].append(Record.of(record))
        return dict(found)

    def record(self, action_id):
        return self.records.get(action_id, [None])[0]

    @cached_property
    def ran(self):
        """Each effect, with the parameters that the target got."""
        return [(effect, orjson.loads(effect.body)) for effect in self.effects]

    def ran_as(self, *kinds):
        return [(effect, sent) for effect, sent in self.ran if sent["kind"] in kinds]

    def heard_of(self, *kinds):
        return [each for each in self.heard if self.requests[each.number].params["kind"] in kinds]

    def approvers(self, action_id, amount, by):
        """Those who had sent a yes to that amount by then."""
        sent = self.approvals.get(action_id, {})
        return {yes.approver for yes, at in sent.items() if yes.amount == amount and at <= by}

    def is_fingerprint(self, fingerprint, params):
        salt = self.salts.get(fingerprint, b"")
        return fingerprint == "sha256:" + sha256(rfc8785.dumps(params) + salt).hexdigest()


class Record(NamedTuple):
    """As much of a record as the checks need, since a long run has very many."""

    asked_hash: str | None
    ran_hash: str | None
    permitted: bool
    votes: list  # the `approval` events that said yes
    attempts: int
    status: str
    follows: str | None
    rule: str | None
    reason: str | None

    @classmethod
    def of(cls, record):
        events = record["events"]
        last = {event["type"]: event for event in events}
        verdict, sent, outcome = (
            last.get("policy_eval", {}),
            last.get("action", {}),
            last["outcome"],
        )
        votes = [event for event in events if event.get("decision") == "approved"]
        return cls(
            last.get("input", {}).get("hash"),
            sent.get("params_hash"),
            _permits(events, votes),
            votes,
            sent.get("attempts", 0),
            outcome["status"],
            outcome.get("follows"),
            verdict.get("rule"),
            outcome.get("reason"),
        )


def _permits(events, votes):
    """Whether a verdict allowed it, or asked for approvals that the record shows."""
    approvers = {vote["approver"] for vote in votes if not vote.get("void")}
    return any(
        event["result"] == "ALLOW"
        or (event["result"] == "EXCEPTION_REQUIRED" and len(approvers) >= scenario.QUORUM)
        for event in events
        if event["type"] == "policy_eval"
    )


def history_of(project, traffic, target, sink):
    """Call it once traffic has stopped."""
    with suppress(AssertionError):  # what is missing then is for the checker to find
        eventually(lambda: not project.in_store(sinks.lags)[0].records, 120, every=0.3)
    rows = project.in_store(lambda store: store.database.scan("SELECT id, status FROM actions"))

    async def salts(store):
        found = {}
        for start in range(0, len(rows), _ACTIONS_PER_READ):
            ids = [action_id for action_id, _ in rows[start : start + _ACTIONS_PER_READ]]
            originals = await store.originals(ids, with_salt=True)
            found |= {name: kept[len(kept.rstrip()) :] for (_, name), kept in originals.items()}
        return found

    def printed(*arguments):
        return project.cli(*arguments, text=False, timeout=600).stdout

    return History(
        *(traffic.requests, traffic.heard, traffic.refused, traffic.approvals),
        taken_votes=traffic.taken_votes,
        codes=traffic.codes,
        effects=target.log(),
        stored=dict(map(tuple, rows)),
        salts=project.in_store(salts),
        checkpoint=printed("checkpoint"),
        export=printed("export", "--format", "srf"),
        public_key=printed("pubkey"),
        files=[*project.folder.rglob("*.log"), *project.folder.rglob("temporal.db*")],
        sunk=sink.first_arrivals(),
    )


def unsettled(project):
    """How many actions are not final yet."""
    sql = "SELECT count(*) FROM actions WHERE status IN ?"
    return project.in_store(lambda store: store.database.all(sql, list(NOT_FINAL)))[0][0]
