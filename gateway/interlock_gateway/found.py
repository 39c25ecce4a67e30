"""A page of search results, the same from the API and the command line. It holds no originals."""

from typing import Any

from typing_extensions import TypedDict  # pydantic needs this one before Python 3.12

from interlock.store import Store
from interlock.store.search import Filters, search
from interlock_gateway.views import view

MAX_PAGE = 200


class FoundPage(TypedDict):
    items: list[dict[str, Any]]
    next: str | None


async def found_page(store: Store, filters: Filters, cursor: str | None, limit: int) -> FoundPage:
    page = await search(store.database, filters, cursor, limit)
    items = [dict(view(action, None, store.config)) for action in page.items]
    for item in items:
        del item["result"]  # a null would read as "there was none"
    return {"items": items, "next": page.next}
