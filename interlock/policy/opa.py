"""Runs the `opa` program's one-shot commands."""

import json
import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from interlock.errors import SetupError


def environment() -> dict[str, str]:
    """OPA gets none of the worker's secrets, and no OPA_* variable can change its flags."""
    return {"PATH": os.environ.get("PATH", os.defpath), "TZ": "UTC", "GOGC": "400"}


def run(opa: Path, *arguments: str, cwd: Path | None = None, stdin: bytes = b"") -> tuple[Any, str]:
    """Returns the JSON that it printed, on whichever stream, and the text on stderr."""
    try:
        done = subprocess.run(
            [opa, *arguments], cwd=cwd, input=stdin, env=environment(), capture_output=True
        )
    except OSError as error:
        raise SetupError(f"cannot run {opa}: {error.strerror}") from None
    printed = done.stderr.decode(errors="replace")
    try:
        return json.loads(done.stdout or printed or ("{}" if done.returncode == 0 else "")), printed
    except ValueError:
        cause = " ".join(printed.split())[:300] or f"status {done.returncode}"
        raise SetupError(f"`opa {arguments[0]}` failed: {cause}") from None


@cache
def capabilities(opa: Path) -> dict[str, Any]:
    found: dict[str, Any] = run(opa, "capabilities", "--current")[0]
    if "rego_v1" not in found.get("features", ()):
        raise SetupError(f"{opa} is older than OPA 1.0; set `opa.binary` to a newer one")
    return found


@contextmanager
def scratch(files: dict[str, str]) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="interlock-") as folder:
        write_files(Path(folder), files)
        yield Path(folder)


def write_files(folder: Path, files: dict[str, str]) -> None:
    for name, text in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
