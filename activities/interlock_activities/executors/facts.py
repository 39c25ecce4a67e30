"""Looks up what policy should not take an agent's word for."""

import codecs
import copy
import inspect
import logging
from collections.abc import Callable
from typing import Any

import aiohttp

from interlock._shared import jsonio
from interlock._shared.json_values import plain
from interlock.errors import InterlockError, InvalidInput, Unavailable
from interlock_activities.executors import large_answers
from interlock_activities.executors.functions import calls
from interlock_activities.executors.functions.importing import import_module
from interlock_activities.executors.outbound import client as http
from interlock_activities.executors.outbound.credentials.signer import RequestSigner
from interlock_activities.executors.outbound.request import RequestTemplate
from interlock_activities.executors.outbound.target import HttpTarget
from interlock_activities.executors.redaction import Secrets
from interlock_core.catalogue import schemas
from interlock_core.catalogue.checks import Blame
from interlock_core.catalogue.definitions import source_of
from interlock_core.clock import SECOND, format_duration
from interlock_core.config import Config
from interlock_core.config.actions import FactLookup
from interlock_core.models.outcome import MAX_RESULT, Fact
from interlock_core.templates import MissingField, value_at

log = logging.getLogger(__name__)


class HttpSource:
    def __init__(
        self,
        lookup: FactLookup,
        session: aiohttp.ClientSession,
        signer: RequestSigner,
        secrets: Secrets,
    ) -> None:
        target = HttpTarget(method="GET", url=lookup.url or "", headers=lookup.headers)
        self._template = RequestTemplate(target, secrets, sends_params=False)
        self._session, self._signer = session, signer

    def check(self, params: dict[str, Any]) -> None:
        self._template.check(params)

    async def fetch(self, params: dict[str, Any]) -> Any:
        request = self._template.build("", params)
        response, body = await http.get(self._session, self._signer, request)
        if not 200 <= response.status < 300:
            raise Unavailable(f"its source answered HTTP {response.status}")
        try:
            return jsonio.parse(body.removeprefix(codecs.BOM_UTF8))
        except InvalidInput:
            raise Unavailable("its answer is not valid JSON") from None


class FunctionSource:
    """The function gets those of the action's parameters that it names."""

    def __init__(
        self, function: Callable[..., Any], timeout: int, schema: schemas.Schema, blame: Blame
    ) -> None:
        self._function, self._timeout = function, timeout
        wanted = inspect.signature(function).parameters.values()
        self._takes_all = any(one.kind is one.VAR_KEYWORD for one in wanted)
        self._names = {one.name for one in wanted}
        self._required = [
            one.name
            for one in wanted
            if one.default is one.empty and one.kind not in (one.VAR_KEYWORD, one.VAR_POSITIONAL)
        ]
        for name in self._required:
            if schemas.types_at(schema, name) is None:
                raise blame((), f"the function takes `{name}`, which is not the action's parameter")

    def check(self, params: dict[str, Any]) -> None:
        for name in self._required:
            value_at(params, name)

    async def fetch(self, params: dict[str, Any]) -> Any:
        # A copy, so that the function cannot alter what is about to be judged.
        named = {
            name: copy.deepcopy(value)
            for name, value in params.items()
            if self._takes_all or name in self._names
        }
        try:
            value, error = await calls.start(
                lambda: self._function(**named), self._timeout, shared_loop=True
            )
        except calls.NotStarted:
            raise Unavailable("no thread could be started") from None
        if error is not None:
            log.warning("a fact's function raised %s", calls.whereabouts(error))
            raise Unavailable(f"its function raised {type(error).__name__}")
        try:
            return plain(value)
        except Exception:
            raise Unavailable("its function returned a value with no exact JSON form") from None


def function_of(lookup: FactLookup, config: Config, blame: Blame) -> Callable[..., Any]:
    if callable(lookup.function):
        return lookup.function
    module, _, name = str(lookup.function).replace(":", ".").rpartition(".")
    function = getattr(import_module(module, config, blame), name, None) if module else None
    if not callable(function):
        raise blame((), f'there is no function {lookup.function}; name one as "module:function"')
    return function  # type: ignore[no-any-return]


class Lookup:
    def __init__(
        self, name: str, lookup: FactLookup, source: HttpSource | FunctionSource, secrets: Secrets
    ) -> None:
        self._name, self._lookup, self._secrets = name, lookup, secrets
        self._origin = source_of(lookup)
        self.source = source

    async def look_up(self, params: dict[str, Any]) -> Fact:
        try:
            async with large_answers.Timeout(self._lookup.timeout / SECOND):
                value = _picked(await self.source.fetch(params), self._lookup.pick)
            jsonio.check_limits(value)
            data = jsonio.canonical(value)
            if len(data) > MAX_RESULT:
                raise Unavailable(http.TOO_LONG)
        except TimeoutError:
            cause = f"no answer within {format_duration(self._lookup.timeout)}"
        except InterlockError as error:
            cause = str(error)
        else:
            if self._secrets.appear_in(data):
                value = self._secrets.redact_value(value)
            return Fact(self._name, self._origin, value)
        raise Unavailable(f"the fact '{self._name}' could not be looked up: {cause}")


def _picked(answer: Any, paths: list[str] | None) -> Any:
    if paths is None:
        return answer
    picked: dict[str, Any] = {}
    for path in paths:
        try:
            value = value_at(answer, path)
        except MissingField:
            # A rule that reads a missing field does not fire, and that rule may be a `deny`.
            raise Unavailable(f"its answer has no '{path}'") from None
        if not any(path.startswith(f"{other}.") for other in paths):
            *parents, last = path.split(".")
            place = picked
            for parent in parents:
                place = place.setdefault(parent, {})
            place[last] = value
    return picked
