"""What the rest of the worker asks of an executor, whatever its kind."""

import asyncio
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from typing import Any, Protocol

from msgspec import Struct

from interlock_core.models.outcome import Outcome


class Executor(Protocol):
    def prepare(self, params: dict[str, Any]) -> dict[str, Any]:
        """Takes parameters that fit the schema, and returns what will run."""

    async def perform(self, action_id: str, params: dict[str, Any]) -> Outcome:
        """Makes one attempt."""


class Confirmer(Protocol):
    """An executor that can be asked afterwards has one of these as its `confirmer`."""

    async def confirm(self, action_id: str, params: dict[str, Any], first: bytes) -> Outcome:
        """Looks once, and changes nothing. `first` is the answer that accepted the action."""


class Overdue(Outcome, frozen=True, kw_only=True):
    """The outcome of an attempt that outlasted its timeout, and could not be stopped."""

    eventual: "asyncio.Future[Outcome]"


class ExecutorContext(Struct, frozen=True):
    """What an attempt may use besides its parameters. Few kinds need any of it."""

    show_progress: Callable[[str], Awaitable[None]]  # takes text that is already redacted
    preview: bytes | None  # the JSON that its first voter saw


surroundings: ContextVar[ExecutorContext] = ContextVar("surroundings")
