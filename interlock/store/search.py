"""Finds actions by subject, agent, name, status, approver and the time they were asked for."""

import re
from typing import Any

from msgspec import Struct

from interlock.clock import parse_instant
from interlock.errors import InvalidInput
from interlock.models.action import ACTION_ID, MAX_NAME, Status, Subject, first_id_at
from interlock.models.credential import folded
from interlock.store.database import Database
from interlock.store.queue import Page
from interlock.store.rows import decode_action

# No stored name holds these, and the databases refuse to be asked for them.
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


class Filters(Struct, frozen=True):
    subject: Subject | None = None
    agent: str | None = None
    action: str | None = None
    status: Status | None = None
    approver: str | None = None
    since: int | None = None
    until: int | None = None  # exclusive
    unsettled: bool = False  # ended `unknown`, with no word since

    def where(self) -> tuple[str, list[Any]]:
        """A condition on the table `actions`."""
        voted = "actions.id IN (SELECT action_id FROM voters WHERE person = ?)"
        conditions = {
            "actions.subject_id = ?": self.subject and self.subject.id,
            "actions.subject_type = ?": self.subject and self.subject.type,
            "actions.agent = ?": self.agent and folded(self.agent),
            "actions.name = ?": self.action,
            "actions.status = ?": self.status,
            voted: self.approver and folded(self.approver),
            "actions.id >= ?": None if self.since is None else first_id_at(self.since),
            "actions.id < ?": None if self.until is None else first_id_at(self.until),
            "actions.status = 'unknown' AND actions.follow_ups = ?": 0 if self.unsettled else None,
        }
        given = {sql: value for sql, value in conditions.items() if value is not None}
        return " AND ".join(given) or "1 = 1", list(given.values())


def parse_subject(text: str) -> Subject:
    kind, _, subject_id = text.partition("/")
    if not kind or not subject_id:
        raise InvalidInput("a subject looks like TYPE/ID, such as order/1042")
    return Subject(_name("subject", kind), _name("subject", subject_id))


def parse_filters(
    *,
    subject: str | None = None,
    agent: str | None = None,
    action: str | None = None,
    status: Status | None = None,
    approver: str | None = None,
    since: str | None = None,
    until: str | None = None,
    unsettled: bool = False,
) -> Filters:
    """From what a person typed. An empty filter is refused, since it may be an unset variable."""
    start, end = _instant("since", since), _instant("until", until)
    if start is not None and end is not None and start >= end:
        raise InvalidInput("the period is empty: it runs from `since` to just before `until`")
    return Filters(
        subject=None if subject is None else parse_subject(subject),
        agent=None if agent is None else _name("agent", agent),
        action=None if action is None else _name("action", action),
        status=status,
        approver=None if approver is None else _name("approver", approver),
        since=start,
        until=end,
        unsettled=unsettled,
    )


def _name(field: str, text: str) -> str:
    if not 0 < len(text) <= MAX_NAME or _UNSTORABLE.search(text):
        raise InvalidInput(f"{field}: a name has 1 to {MAX_NAME} characters of text")
    return text


def _instant(field: str, text: str | None) -> int | None:
    try:
        return None if text is None else parse_instant(text)
    except InvalidInput as error:
        raise InvalidInput(f"{field}: {error}") from None


async def search(
    database: Database, filters: Filters, cursor: str | None = None, limit: int = 50
) -> Page:
    """Newest first."""
    if cursor and not ACTION_ID.fullmatch(cursor):
        raise InvalidInput("the cursor is not one that this gateway gave out")
    where, values = filters.where()
    sql = f"SELECT doc FROM actions WHERE {where} AND id < ? ORDER BY id DESC LIMIT ?"
    rows = await database.scan(sql, *values, cursor or "E", limit + 1)
    items = [decode_action(doc) for (doc,) in rows[:limit]]
    return Page(items, items[-1].id if len(rows) > limit else None)
