"""The actions that this worker can perform."""

import asyncio
import logging
from typing import Any, Self

from interlock.config import Config
from interlock.definitions import catalogue_of, check_mentions, configured_catalogue, server_of
from interlock.errors import InvalidInput, SetupError
from interlock.models.catalogue import EMPTY_CATALOGUE
from interlock.models.outcome import Fact, Outcome
from interlock_activities.executors import calls, http, modules
from interlock_activities.executors.offers import Offer, OfferMaker
from interlock_activities.executors.redaction import Secrets

log = logging.getLogger(__name__)


class Registry:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._maker = OfferMaker(config, http.open_session(), Secrets(config.folder))
        self._offers: dict[str, Offer] = {}
        self.catalogue = EMPTY_CATALOGUE

    @classmethod
    async def open(cls, config: Config, store: Any) -> Self:
        registry = cls(config)
        try:
            # In a thread, because a module may start an event loop of its own as it is imported.
            await asyncio.to_thread(registry._load)
        except BaseException:
            await registry.close()
            raise
        return registry

    def _load(self) -> None:
        config = self._config
        for name, definition in configured_catalogue(config).actions.items():
            if target := config.actions[name].http:
                self._offers[name] = self._maker.of_http(definition, target)
        for function in modules.marked_functions(config):
            offer = self._maker.of_function(function)
            name = offer.definition.name
            if other := self._offers.get(name):
                targets = f"{other.definition.target} and {offer.definition.target}"
                raise SetupError(f"two actions are named '{name}': {targets}")
            self._offers[name] = offer
        definitions = {name: offer.definition for name, offer in self._offers.items()}
        check_mentions(config, definitions, lambda name: bool(server_of(config, name)))
        self.catalogue = catalogue_of(config, definitions)

    async def prepare(self, name: str, params: dict[str, Any]) -> dict[str, Any]:
        """The one value to hash, show, judge and run: `params` itself, if nothing changed."""
        offer = self._offer(name)
        offer.checker.check(params)
        params = offer.executor.prepare(params)
        for lookup in offer.lookups:
            lookup.source.check(params)
        return params

    async def look_up(self, name: str, params: dict[str, Any]) -> list[Fact]:
        lookups = self._offer(name).lookups
        if len(lookups) < 2:
            return [await lookup.look_up(params) for lookup in lookups]
        tasks = [asyncio.create_task(lookup.look_up(params)) for lookup in lookups]
        try:
            return await asyncio.gather(*tasks)
        finally:
            for task in tasks:
                task.cancel()

    async def perform(self, name: str, action_id: str, params: dict[str, Any]) -> Outcome:
        """Makes one attempt. It never raises, though it can be cancelled."""
        offer = self._offers.get(name)
        if offer is None or offer.definition.held:
            return Outcome("failed", "nothing was sent: the action is no longer on offer")
        try:
            return await offer.executor.perform(action_id, params)
        except Exception as error:
            log.error("%s: the executor raised %s", action_id, calls.whereabouts(error))
            return Outcome("unknown", f"the executor raised {type(error).__name__}")

    async def close(self) -> None:
        await self._maker.session.close()

    def _offer(self, name: str) -> Offer:
        if name not in self._offers:
            raise InvalidInput("the action is no longer on offer")
        return self._offers[name]
