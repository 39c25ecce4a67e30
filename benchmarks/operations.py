"""Times an operator's jobs: starting and stopping, and backup, restore and move of a full store."""

import argparse
import statistics
import tempfile
import time
from functools import partial
from pathlib import Path

from benchmarks.filling import fill
from benchmarks.report import print_table, progress
from tests.harness import Project
from tests.harness.postgres import Postgres
from tests.operations import shop


def seconds(job):
    started = time.perf_counter()
    job()
    return time.perf_counter() - started


def starting(folder, rounds):
    project = Project(folder, shop.config("http://127.0.0.1:1"), shop.POLICY, env=shop.ENV)
    times = [(seconds(project.start), seconds(project.stop)) for _ in range(rounds + 1)]
    yield "`dev` until ready, in a new folder", times[0][0]
    yield "`dev` until ready, again", statistics.median(start for start, _ in times[1:])
    yield "`dev` from SIGTERM to its end", statistics.median(stop for _, stop in times[1:])


def copying(folder, count):
    progress(f"filling a store with {count:,} actions")
    fill(folder / "original", count)
    original, copy, file = Project(folder / "original"), Project(folder / "copy"), folder / "backup"
    size = f"{count:,} actions"
    yield f"`backup` of {size}, SQLite", seconds(partial(original.cli, "backup", file))
    yield f"`restore` of {size}, SQLite", seconds(partial(copy.cli, "restore", file))
    with Postgres() as postgres:
        original.configure(f'[store]\nurl = "{postgres.new_database()}"')
        yield f"`move` of {size}", seconds(partial(original.cli, "move"))
        yield f"`backup` of {size}, PostgreSQL", seconds(partial(original.cli, "backup", file))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    rounds, count = (1, 1_000) if parser.parse_args().quick else (3, 50_000)
    with tempfile.TemporaryDirectory() as folder:
        rows = [*starting(Path(folder, "dev"), rounds), *copying(Path(folder), count)]
    print_table(["Job", "Seconds"], rows)


if __name__ == "__main__":
    main()
