"""What a worker learns from the outside world."""

from typing import Literal

from msgspec import Struct

from interlock._shared.jsonio import fingerprint
from interlock_core.models.salt import new_salt

MAX_RESULT = 1024 * 1024

MediaType = Literal["json", "text", "bytes"]
Originals = dict[tuple[str, str], bytes]  # contents, by their action's id and their fingerprint


class Content(Struct, frozen=True):
    """An original, with secrets already removed. Make one with `salted`."""

    data: bytes
    fingerprint: str  # of the whole content, even when `data` is cut, and then the salt
    media: MediaType = "json"
    truncated: bool = False
    salt: bytes = b""


def salted(data: bytes) -> Content:
    salt = new_salt()
    return Content(data, fingerprint(data + salt), salt=salt)


class Fact(Struct, frozen=True):
    name: str
    source: str  # a URL's template or a function's name
    value: object


class Vouched(Struct, frozen=True):
    """A value that a result offers to its task, as keyed hashes."""

    exact: str
    loose: str  # equal for any spelling that a target might turn into this value


class Outcome(Struct, frozen=True):
    """One attempt's ending. `failed` is a promise that there was no effect."""

    status: Literal["executed", "failed", "unknown"]
    detail: str  # goes into the record, so it quotes no parameter, result or exception text
    result: Content | None = None
    reference: str | None = None
    retryable: bool = True  # whether sending an idempotent action again could end differently
    retry_after: int | None = None  # set if the cause will pass: the least wait, in milliseconds
    vouched: tuple[Vouched, ...] = ()
    accepted: bool = False  # the target took it on, and `confirm` will learn how it went
    may_retry: bool = False  # `confirm` found it absent from a list, with `retry_if_absent` set
