"""All that someone with a copy of the disk could read."""

import re
import subprocess
from contextlib import suppress
from pathlib import Path

import zstandard

from interlock_core.store.packing import Damaged, unpack


async def readable_in(folder, store):
    """The bytes of every file, and then those of each packed row in them, live or dead."""
    # By another process: closing a file here would drop this one's SQLite locks on it.
    paths = [path for path in Path(folder).rglob("*") if path.is_file()]
    parts = [raw := subprocess.run(["cat", *paths], capture_output=True).stdout]
    for frame in re.finditer(re.escape(zstandard.FRAME_HEADER), raw):
        with suppress(Damaged):  # it was partly overwritten, or goes on in another page
            page = raw[frame.start() : frame.start() + 8192]
            parts.append(await unpack(store.database, page, "row at", frame.start()))
    return b"".join(parts)


def readable_in_project(project, folder="."):
    return project.in_store(lambda store: readable_in(project.folder / folder, store))
