"""Refuses a query that a route would ignore: `?dry_run=true` must not run an action."""

from collections.abc import Collection
from functools import lru_cache

from fastapi import Request, params
from fastapi.dependencies.utils import get_flat_params
from fastapi.routing import APIRoute
from starlette.datastructures import QueryParams

from interlock._shared.text import one_line
from interlock.errors import InvalidInput

# An agent sends the same `wait=60` with every action.
_SHORT = 16
_parsed = lru_cache(maxsize=64)(QueryParams)


def query_of(request: Request) -> QueryParams:
    text = request.scope["query_string"]
    return _parsed(text) if len(text) <= _SHORT else request.query_params


def check_query(request: Request, known: Collection[str]) -> None:
    query = query_of(request)
    for name in query:
        if name not in known:
            takes = ", ".join(known) or "none"
            raise InvalidInput(
                f"{one_line(name, 100)}: unknown query parameter; this takes {takes}"
            )
        if len(query.getlist(name)) > 1:
            raise InvalidInput(f"{name}: takes one value")


async def only_documented_query(request: Request) -> None:
    if request.scope["query_string"]:
        check_query(request, _documented(request.scope["route"]))


def _documented(route: APIRoute) -> list[str]:
    declared = get_flat_params(route.dependant)
    by_hand = (route.openapi_extra or {}).get("parameters", ())
    return [
        *(each.alias for each in declared if not isinstance(each.field_info, params.Path)),
        *(each["name"] for each in by_hand if each["in"] == "query"),
    ]
