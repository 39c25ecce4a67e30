"""Performs an action by calling a function marked `@interlock.action`."""

import asyncio
import inspect
import logging
from collections.abc import Awaitable, Callable, Iterator
from typing import Any

from pydantic_core import to_jsonable_python

from interlock import lending, previewing
from interlock.decorator import MARK, NoEffect
from interlock.errors import InvalidInput
from interlock_activities.executors import results
from interlock_activities.executors.functions import calls
from interlock_activities.executors.interface import Overdue, surroundings
from interlock_activities.executors.outbound.credentials.grants import NotGranted
from interlock_activities.executors.outbound.credentials.signer import RequestSigner, not_sent
from interlock_activities.executors.python.signature import Signature
from interlock_activities.executors.redaction import Secrets
from interlock_core.clock import SECOND, format_duration
from interlock_core.config.actions import ActionConfig
from interlock_core.models.outcome import Outcome

log = logging.getLogger(__name__)

_SCALARS = frozenset({str, int, float, bool, type(None)})
_DEEPEST = 4  # a result may hold itself


class PythonExecutor:
    def __init__(
        self,
        function: Callable[..., Any],
        signature: Signature,
        action: ActionConfig,
        signers: dict[str, RequestSigner],
        secrets: Secrets,
    ) -> None:
        self._signers = signers
        self._function, self._signature = function, signature
        self._action, self._secrets = action, secrets
        options = getattr(function, MARK)
        self._shared_loop = options.get("shared_loop", True)
        self._no_effect = options.get("no_effect", ())

    def prepare(self, params: dict[str, Any]) -> dict[str, Any]:
        return self._signature.settle(params)

    async def perform(self, action_id: str, params: dict[str, Any]) -> Outcome:
        around = surroundings.get(None)

        def run() -> Any:
            lending.lent.set(lent)
            previewing.seen.set(around.preview if around else None)
            return _drained(self._function(*positional, **named))

        try:
            positional, named = self._signature.bind(params)
            lent = {name: await signer.lend() for name, signer in self._signers.items()}
            call = calls.start(run, self._action.timeout, self._shared_loop, action_id)
        except NotGranted as refusal:
            return not_sent(refusal)
        except InvalidInput as refusal:
            return Outcome("failed", f"the function was not called: {refusal}", retryable=False)
        except calls.NotStarted:
            return Outcome("failed", "the function was not called: no thread could be started")
        try:
            async with asyncio.timeout(self._action.timeout / SECOND):
                await asyncio.shield(call)
        except TimeoutError:
            eventual = asyncio.create_task(self._outcome(action_id, call))
            return Overdue("unknown", self._too_slow(), eventual=eventual)
        return await self._outcome(action_id, call)

    async def _outcome(self, action_id: str, call: Awaitable[calls.CallResult]) -> Outcome:
        value, error = await call
        if isinstance(error, NoEffect):
            result, _ = self._result_of({"error": str(error)})
            return Outcome("failed", "the function reported no effect", result, retryable=False)
        if isinstance(error, self._no_effect):
            result, _ = self._result_of({"error": str(error)})
            detail = f"the function raised {type(error).__name__}, which means no effect"
            return Outcome("failed", detail, result, retryable=False)
        if isinstance(error, calls.CutShort):
            return Outcome("unknown", self._too_slow())
        if error is not None:
            log.warning("%s: the function raised %s", action_id, calls.whereabouts(error))
            return Outcome("unknown", f"the function raised {type(error).__name__}")
        try:
            return Outcome("executed", "the function returned", *self._result_of(value))
        except Exception:
            return Outcome("executed", "the function returned a value that has no JSON form")

    def _too_slow(self) -> str:
        return f"the function did not return within {format_duration(self._action.timeout)}"

    def _result_of(self, value: Any) -> results.ResultAndReference:
        if value is None:
            return None, None
        if isinstance(value, bytes):
            return results.of_body(value, self._action.reference, self._secrets)
        # An unknown object's repr may show the credentials that it holds.
        plain = to_jsonable_python(
            value, bytes_mode="base64", fallback=lambda unknown: f"<{type(unknown).__name__}>"
        )
        return results.of_value(plain, self._action.reference, self._secrets)


def _drained(value: Any, depth: int = 0) -> Any:
    """A lazy result, such as `map(send, people)`, is work that the function has yet to do.

    So it is read in the function's thread and time, and what it raises is the function's.
    """
    if type(value) in _SCALARS:  # the tests below are slow, and a large result is mostly these
        return value
    if not depth and inspect.isawaitable(value):
        return _drained_later(value)
    if depth < _DEEPEST:
        if isinstance(value, dict):
            return {key: _drained(member, depth + 1) for key, member in value.items()}
        if isinstance(value, list | tuple | Iterator):
            return [_drained(member, depth + 1) for member in value]
    return value


async def _drained_later(awaitable: Awaitable[Any]) -> Any:
    return _drained(await awaitable, 1)
