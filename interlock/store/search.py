"""Finds actions by subject, agent, name, status, approver and the time they were asked for."""

from typing import Any

from msgspec import Struct

from interlock.errors import InvalidInput
from interlock.models.action import ACTION_ID, Status, Subject, first_id_at
from interlock.models.credential import folded
from interlock.store.database import Database
from interlock.store.queue import Page
from interlock.store.rows import decode_action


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
    return Subject(kind, subject_id)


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
