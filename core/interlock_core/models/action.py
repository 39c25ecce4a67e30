"""One action's facts, as the store keeps them. Its parameters and result are kept apart."""

import os
import re
from functools import lru_cache
from typing import Any, Literal

from msgspec import Struct, field
from ulid import base32

from interlock_core.models.credential import Credential, folded
from interlock_core.models.outcome import MediaType
from interlock_core.models.verdict import Requirement, Reusable, Verdict

MAX_NAME = 256
MAX_REASON = 2000
LARGE = 32 * 1024  # the `size` past which an action is judged alone, and counted apart
ACTION_ID = re.compile(r"DEC-[0-9A-HJKMNP-TV-Z]{26}")
GRANT_ID = re.compile(r"REUSE-[0-9A-HJKMNP-TV-Z]{26}")
_AS_BASE32 = base32.ENCODE.encode() * 8  # keeps five bits of each byte

FinalStatus = Literal["executed", "failed", "unknown", "denied", "rejected", "expired", "cancelled"]
Status = Literal["running", "pending_approval", FinalStatus]

Stage = Literal[
    "unjudged",  # needs a verdict: it is new, approved, or due to be sent again
    "waiting",  # needs votes
    "cleared",  # may be claimed
    "claimed",  # a worker holds its lease
    "resting",  # idempotent, and between attempts
    "confirming",  # sent, and its target is being asked how it went
    "ending",  # its final status is decided
    "sealed",  # its record is in the ledger
]


class Subject(Struct, frozen=True):
    type: str
    id: str

    def __str__(self) -> str:
        return f"{self.type}/{self.id}"


class TraceRef(Struct, frozen=True):
    id: str
    hash: str


class FactRef(Struct, frozen=True, omit_defaults=True):
    name: str
    source: str
    fingerprint: str
    is_text: bool = False


class Evaluation(Struct, omit_defaults=True):
    """A verdict, and what it was based on."""

    at: int  # policy's `input.now`
    verdict: Verdict
    definition: str = ""  # the digest of the action's definition; empty if there was none
    facts: tuple[FactRef, ...] = ()
    usage: str | None = None  # the fingerprint of `input.usage`, if the action has budgets
    asked_policy: bool = True  # false if it was denied before policy saw it
    provenance: str | None = None  # its fingerprint, if the action has a task or watched paths


Change = Literal["facts", "definition"]  # what gave an approval a new basis
LapseCause = Literal[Change, "params", "role", "rule", "identity", "ended", "expired"]


class Amendment(Struct, frozen=True):
    replaced: str  # the fingerprint of the parameters before it
    fields: tuple[str, ...]


class Vote(Struct, omit_defaults=True):
    at: int
    voter: Credential
    decision: Literal["approve", "reject"]
    basis: str
    after: int  # how many evaluations came before it
    reason: str | None = None
    role: str | None = None  # the role that it was cast under
    void: Literal["lapsed", "revoked", "withdrawn"] | None = None
    void_cause: LapseCause | None = None  # of a lapse; 0.1.0 kept none
    trace: TraceRef | None = None
    params_hash: str | None = None  # 0.1.0 kept none: its votes are for what the agent asked for
    amendment: Amendment | None = None
    reuse: str | None = None  # the digest of the terms on which it may cover later actions
    withdrawn_at: int | None = None

    def is_by(self, person: Credential) -> bool:
        return person.id == self.voter.id or folded(person.holder) == folded(self.voter.holder)


class Grant(Struct):
    """A reusable approval: votes on one action that also cover a requirement of later ones."""

    id: str
    source: str  # the id of the action that was voted on
    at: int
    name: str
    agent: str
    task: str | None
    definition: str
    requirement: Requirement
    votes: list[Vote]

    @property
    def terms(self) -> Reusable:
        assert self.requirement.reusable
        return self.requirement.reusable

    @property
    def until(self) -> int:
        keys_end = filter(None, (vote.voter.expires_at for vote in self.votes))
        return min([self.at + self.terms.lasts, *keys_end])

    def rests_on(self, vote: Vote) -> bool:
        return any((own.at, own.voter.id) == (vote.at, vote.voter.id) for own in self.votes)

    @property
    def voter_names(self) -> set[str]:
        return {name for vote in self.votes for name in vote.voter.names}


class Reuse(Struct):
    grant: Grant  # this action's own copy, whose votes may go void
    number: int  # which of its uses this is

    @property
    def void(self) -> bool:
        return any(vote.void for vote in self.grant.votes)


class Preview(Struct, frozen=True):
    at: int
    fingerprint: str
    evaluations: int  # how many came before it
    votes: int  # likewise


class Approval(Struct, omit_defaults=True):
    requested_at: int
    requirements: tuple[Requirement, ...]  # one for each role
    basis: str  # a digest of the definition and the facts that voters are shown
    summary: str | None = None  # the headline's template
    votes: list[Vote] = field(default_factory=list)
    changed: Change | None = None  # why `basis` is not the one before
    told: list[str] = field(default_factory=list)  # notifications already delivered
    excluded: dict[str, list[str]] = field(default_factory=dict)  # role -> who fills no seat of it
    grants: list[Grant] = field(default_factory=list)  # those that its votes gave

    def exclude(self, person: Credential, role: str) -> None:
        self.excluded[role] = sorted(person.names.union(self.excluded.get(role, ())))

    previews: list[Preview] = field(default_factory=list)
    preview_due: bool = False  # it has its verdict, and opens to votes once a preview is taken

    @property
    def expires_at(self) -> int:
        return self.requested_at + min(needed.expires for needed in self.requirements)


class ResultRef(Struct, frozen=True, omit_defaults=True):
    fingerprint: str
    media: MediaType = "json"
    truncated: bool = False


class ConfirmPlan(Struct, frozen=True):
    every: int
    lasts: int
    by_id: bool  # it needs nothing from an answer, so it can follow a lost one


class Confirmation(Struct, omit_defaults=True):
    since: int
    accepted: bool  # a 2xx came
    answer: ResultRef | None = None  # that 2xx
    reference: str | None = None
    late_looks: int = 0  # made after its time, because the target was away at the last one


class Claim(Struct, omit_defaults=True):
    first_at: int
    at: int
    attempt: int
    lease_until: int
    definition: str
    target: str
    adverse: bool = False
    retry_until: int | None = None  # set if the action is idempotent
    read_only: bool = False
    has_progress: bool = False  # its last lines are kept among the originals
    refusals: int = 0  # how many attempts, from the first on, certainly had no effect
    holder: str = ""  # the process that made the latest attempt
    token: str = ""  # of the request that it was granted to
    last_chance: bool = False  # the lease ran out, and was extended once without its holder's word
    confirm: ConfirmPlan | None = None
    confirmation: Confirmation | None = None

    @property
    def may_have_had_effect(self) -> bool:
        return self.refusals < self.attempt and not self.read_only


class Ending(Struct, omit_defaults=True):
    status: FinalStatus
    at: int
    rule: str | None = None
    reason: str | None = None
    by: Credential | None = None  # who cancelled it
    result: ResultRef | None = None
    reference: str | None = None
    trace: TraceRef | None = None


class FollowUp(Struct, omit_defaults=True):
    """Later word on an `unknown` action. It has a record of its own and edits nothing."""

    record_id: str
    position: int
    at: int
    happened: bool
    reason: str
    by: Credential | None = None  # nobody, if the target's answer turned up late
    result: ResultRef | None = None
    reference: str | None = None
    trace: TraceRef | None = None


class Action(Struct, omit_defaults=True):
    id: str
    name: str
    agent: Credential
    subject: Subject
    params_hash: str
    created_at: int
    stage: Stage = "unjudged"
    version: int = 0  # rises with each change, for compare-and-set
    size: int = 0  # of its parameters and context, in bytes
    provisional: bool = False  # a worker has yet to fill in its Python function's defaults

    # The agent's unverified word.
    on_behalf_of: str | None = None
    model: str | None = None
    context_hash: str | None = None
    context_is_text: bool = False
    parent_id: str | None = None
    parent_trace_id: str | None = None
    events: list[dict[str, Any]] = field(default_factory=list)
    traceparent: str | None = None

    workflow: str | None = None  # the id of the Temporal workflow that last judged it
    evaluations: list[Evaluation] = field(default_factory=list)
    trace: TraceRef | None = None
    trace_count: int = 0
    accounts: list[str] = field(default_factory=list)  # the budgets that it is reserved against
    approval: Approval | None = None
    reuses: list[Reuse] = field(default_factory=list)
    claim: Claim | None = None
    resume_at: int | None = None  # when it is next sent, if resting, or asked about
    ending: Ending | None = None
    position: int | None = None  # of its record in the ledger
    follow_ups: list[FollowUp] = field(default_factory=list)

    @property
    def status(self) -> Status:
        if self.stage == "sealed" and self.ending:
            return self.ending.status
        return "pending_approval" if self.stage == "waiting" else "running"

    @property
    def task_id(self) -> str | None:
        return self.agent.task.id if self.agent.task else None

    @property
    def is_new(self) -> bool:
        """Nothing has happened to it since it was stored."""
        return self.version == 0

    @property
    def is_final(self) -> bool:
        return self.stage == "sealed"

    @property
    def has_waited(self) -> bool:
        """Whether it has, or has had, a workflow of its own."""
        return self.approval is not None or self.resume_at is not None

    @property
    def votes(self) -> list[Vote]:
        """Those reused from earlier actions, and then its own."""
        reused = [vote for reuse in self.reuses for vote in reuse.grant.votes]
        return reused + self.approval.votes if self.approval else reused

    @property
    def amending_votes(self) -> list[Vote]:
        return [vote for vote in self.approval.votes if vote.amendment] if self.approval else []

    @property
    def is_amended(self) -> bool:
        return bool(self.amending_votes)

    @property
    def unjudged_amendment(self) -> Vote | None:
        return next((v for v in self.amending_votes if v.after == len(self.evaluations)), None)

    @property
    def asked_hash(self) -> str:
        """The fingerprint of the parameters that the agent asked for."""
        for vote in self.amending_votes:
            if vote.amendment:
                return vote.amendment.replaced
        return self.params_hash

    def requirements_fired(self) -> list[Requirement]:
        return [needed for each in self.evaluations for needed in each.verdict.requirements]

    @property
    def verdict(self) -> Verdict | None:
        return self.evaluations[-1].verdict if self.evaluations else None


def new_id(now: int) -> str:
    """An SRF `decision_id`. It sorts by `now`, which lets a search by time use the primary key."""
    return f"DEC-{new_ulid(now)}"


def new_ulid(now: int) -> str:
    # ULID.from_timestamp counts up within a millisecond, so one id would give the next away.
    return _ulid_time(now) + os.urandom(16).translate(_AS_BASE32).decode()


@lru_cache(maxsize=16)  # actions that share a commit share their times
def _ulid_time(instant: int) -> str:
    return base32.encode_timestamp(instant.to_bytes(6))


def first_id_at(instant: int) -> str:
    return f"DEC-{_ulid_time(max(instant, 0)):0<26}"
