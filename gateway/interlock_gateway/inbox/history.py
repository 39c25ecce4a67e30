"""Past and present actions. Admins and auditors see all; others see those that they voted on."""

from typing import cast

from fastapi import Request, Response

from interlock.clock import DAY, parse_instant
from interlock.errors import InvalidInput
from interlock.models.action import ACTION_ID, Status
from interlock.models.credential import ADMIN, AUDITOR
from interlock.store.news import Sighting
from interlock.store.search import Filters, parse_subject, search
from interlock_gateway import access
from interlock_gateway.api.calls import gateway_of
from interlock_gateway.inbox.cards import cards_for
from interlock_gateway.inbox.pages import SignedIn, filters_of, page, page_router, redirect
from interlock_gateway.inbox.queue import PAGE_SIZE
from interlock_gateway.inbox.rendering import STATUS_WORDS

router = page_router()


@router.get("/history")
async def history(request: Request, visitor: SignedIn) -> Response:
    gateway, person = gateway_of(request), visitor.person
    given = filters_of(request, "q", "status", "action", "agent", "approver", "from", "to")
    if ACTION_ID.fullmatch(action_id := given.get("q", "").upper()):
        return redirect(f"/actions/{action_id}")
    cursor = filters_of(request, "cursor").get("cursor")
    voter = None if access.has_role(person, ADMIN, AUDITOR) else person.holder
    names = sorted((await gateway.catalogue()).actions)
    values = {"filters": given, "names": names, "cursor": cursor}
    try:
        found = await search(gateway.store.database, _filters(given, voter), cursor, PAGE_SIZE)
    except InvalidInput as error:
        return await page(request, "history.html", error.status, error=error, **values)
    cards = await cards_for(gateway.store, person, [Sighting(each) for each in found.items])
    return await page(request, "history.html", cards=cards, next=found.next, **values)


def _filters(given: dict[str, str], voter: str | None) -> Filters:
    status = given.get("status")
    if status not in (None, "unsettled", *STATUS_WORDS):
        raise InvalidInput("there is no such status")
    return Filters(
        subject=parse_subject(given["q"]) if "q" in given else None,
        agent=given.get("agent"),
        action=given.get("action"),
        status=None if status == "unsettled" else cast(Status | None, status),
        approver=voter or given.get("approver"),
        since=parse_instant(given["from"]) if "from" in given else None,
        until=parse_instant(given["to"]) + DAY if "to" in given else None,
        unsettled=status == "unsettled",
    )
