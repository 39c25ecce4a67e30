"""For commands that work on the store directly, as an operator, with or without a gateway."""

import json
import re
from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import TYPE_CHECKING, TypeVar

import click

from interlock._shared.text import one_line

if TYPE_CHECKING:
    from interlock_core.store import Store

T = TypeVar("T")

_RIGHT_TO_LEFT = (
    "[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc\U00010800-\U00010fff\U0001e800-\U0001efff]+"
)

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def with_store(work: Callable[["Store"], Awaitable[T]], *, may_create: bool = False) -> T:
    import asyncio  # a command that only calls the gateway starts sooner without it

    from interlock_core.config import load_config
    from interlock_core.store import open_store

    async def run() -> T:
        async with open_store(load_config(), may_create=may_create) as store:
            return await work(store)

    return asyncio.run(run())


def in_order(text: str) -> str:
    """Ends each stretch of Hebrew or Arabic, which would draw the numbers after it backwards."""
    return re.sub(f"{_RIGHT_TO_LEFT}(?: +{_RIGHT_TO_LEFT})*", "\\g<0>\N{LEFT-TO-RIGHT MARK}", text)


def say(message: str) -> None:
    """For everything that is not data."""
    click.echo(one_line(message), err=True)


def print_json(value: object) -> None:
    # ASCII only, so that nothing in it can act on a terminal.
    click.echo(json.dumps(value, indent=2).replace("\x7f", "\\u007f"))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    cells = [headings, *([one_line(str(cell or "-"), 70) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for line in cells:
        click.echo(in_order("  ".join(map(str.ljust, line, widths)).rstrip()))
