"""`interlock export`."""

import json
import math
import re
from contextlib import nullcontext
from pathlib import Path
from typing import IO, TYPE_CHECKING

import click

from interlock.errors import SetupError
from interlock_cli.commands.files import OUTPUT, size_to_extend, written
from interlock_cli.commands.filters import filter_options
from interlock_cli.commands.local import say, with_store
from interlock_cli.commands.progress import progress

if TYPE_CHECKING:
    from interlock_core.store import Store
    from interlock_core.store.actions.search import Filters


@click.command()
@click.option(
    "--format",
    "form",
    type=click.Choice(["srf", "sentinel", "sentinel-kernel"], case_sensitive=False),
    default="srf",
    show_default=True,
    help="Signed records; traces in Sentinel's schema; or traces as `sentinel import` reads them.",
)
@click.option("-o", "--output", type=OUTPUT, help="Write here, not to stdout.")
@click.option(
    "--save-checkpoint",
    type=OUTPUT,
    help="Also write the checkpoint of exactly this export, which `verify` needs.",
)
@click.option(
    "--after",
    metavar="POSITION",
    help="Only the records after this position, or after the checkpoint in this file.",
)
@click.option("--follow", is_flag=True, help="Go on writing records as they are sealed.")
@filter_options
def export(
    form: str,
    output: Path | None,
    save_checkpoint: Path | None,
    after: str | None,
    follow: bool,
    filters: "Filters",
) -> None:
    """Write the ledger as NDJSON, in its order. With filters, only the matching actions.

    \b
      interlock export -o ledger.ndjson --save-checkpoint checkpoint.txt
      interlock export --format sentinel --agent support-bot --since 2027-01-01
      interlock export --after 41999 --follow
    """
    from interlock_core.store.actions.search import Filters
    from interlock_core.store.evidence import exports, proofs, stream
    from interlock_core.text.plurals import counted

    is_stream = follow or after is not None
    if is_stream and filters != Filters():
        raise click.UsageError("--after and --follow give every record, so they take no filters")
    if follow and (save_checkpoint or str(output or "-") != "-"):
        raise click.UsageError("--follow never ends, so it writes only to stdout")
    if filters.since is not None:
        say("Note: --since goes by the request's time, so a feed would lose records. Use --after.")
    if save_checkpoint and filters != Filters():
        raise click.UsageError(
            "a checkpoint covers the whole ledger; for a part of it, use `interlock bundle`"
        )
    if save_checkpoint and save_checkpoint.resolve() == (output or Path("-")).resolve():
        raise click.UsageError("the export and its checkpoint need a file each")

    damaged = 0

    def leave_out(damage: Exception) -> None:
        nonlocal damaged
        damaged += 1
        say(f"Left out: {damage}")

    async def write(store: "Store", file: IO[bytes], note: IO[bytes] | None) -> None:
        last = stream.START if after is None else await _position(store, after)
        stream.check_place(await store.state(), last)
        if note:
            head = await store.transact(proofs.take_head)
            size = head.checkpoint.size
            note.write(head.note.encode())
        else:
            size = (await store.state()).size
        if is_stream:
            chosen = exports.Selection(range(last + 1, size), [])
        else:
            chosen = await exports.select(store.database, filters, size)
        await copy(store, chosen, file)
        while follow:
            file.flush()
            start, size = size, await stream.size_beyond(store, size - 1, math.inf)
            await copy(store, exports.Selection(range(start, size), []), file)

    async def copy(store: "Store", chosen: exports.Selection, file: IO[bytes]) -> None:
        wanted = not (follow or file.isatty())
        on_damage = exports.stop if is_stream else leave_out  # a feed must not pass a record by
        with progress("Exporting", len(chosen.positions), wanted=wanted) as advance:
            async for done, lines in exports.lines(store.database, chosen, form, on_damage):
                file.write(_for_terminal(lines) if file.isatty() else lines)
                advance(done)

    with (
        written(save_checkpoint) if save_checkpoint else nullcontext() as note,
        written(output) as file,
    ):
        with_store(lambda store: write(store, file, note))
    if damaged:
        raise SetupError(f"the export lacks {counted(damaged, 'damaged row')}")


async def _position(store: "Store", after: str) -> int:
    if re.fullmatch("-1|[0-9]{1,15}", after):
        return int(after)
    if re.fullmatch("-?[0-9]*", after):
        raise click.UsageError("--after takes a position from -1 up, or a checkpoint's file")
    return await size_to_extend(store, after) - 1


def _for_terminal(lines: bytes) -> bytes:
    """The same JSON, with every character that could act on a terminal as an escape."""
    return re.sub(r"[^\n -~]", lambda found: json.dumps(found[0])[1:-1], lines.decode()).encode()
