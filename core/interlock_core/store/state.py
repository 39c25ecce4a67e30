"""The one row that every writer locks."""

from msgspec import Struct, field

from interlock_core.clock import MINUTE, format_duration
from interlock_core.models.action import Action
from interlock_core.models.credential import folded


class Halt(Struct, frozen=True):
    agent: str | None
    action: str | None
    reason: str | None
    at: int

    def covers(self, action: Action) -> bool:
        by_agent = self.agent is None or folded(self.agent) == folded(action.agent.holder)
        return by_agent and self.action in (None, action.name)

    def __str__(self) -> str:
        return f"{self.action or 'every action'} by {self.agent or 'any agent'}"


class ClockReset(Struct, frozen=True):
    """The records from `first` up to its own were dated ahead, and were truly sealed by `at`."""

    first: int
    position: int
    at: int


class Fallback(Struct, frozen=True):
    """The policy and the catalogue that one worker's start replaced together."""

    worker: str
    policy: str
    catalogue: str


class State(Struct):
    ledger: str
    key_id: str = ""
    size: int = 0
    last_hash: str | None = None
    last_sealed_at: int = 0
    frontier: list[bytes] = field(default_factory=list)
    dictionary: int = 0  # the id of the one that new rows are packed with
    # The ledger's head ends here.
    policy: str = ""  # the live revision
    catalogue: str = ""  # the live revision
    fallback: Fallback | None = None  # until anything else is published
    shadow: str = ""  # the revision of the shadow policy, if there is one
    halts: list[Halt] = field(default_factory=list)
    has_holds: bool = False  # spares most stores a query at each seal
    clock_resets: list[ClockReset] = field(default_factory=list)  # in order, and never overlapping

    def reset_of(self, position: int) -> ClockReset | None:
        """The one that says that this record is misdated."""
        return next((r for r in self.clock_resets if r.first <= position < r.position), None)

    def clock_trouble(self, now: int) -> str | None:
        if self.last_sealed_at <= now + MINUTE:
            return None
        return (
            f"the ledger's time is {format_duration(self.last_sealed_at - now)} ahead of the "
            "store's clock; correct the clock or, if it is right, run `interlock reset-clock`"
        )


def without_ledger_head(doc: bytes) -> bytes:
    """The end of an encoded `State`, which holds all that an action is judged and claimed by."""
    return doc[doc.index(b',"policy":') :]
