"""The long fault run, in seeded parts: `python -m tests.faults`."""

import json
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import click

from benchmarks.report import machine, progress
from interlock_core.processes.spawning import tethered
from tests.faults.run import MIXES
from tests.faults.summary import print_totals


def run_part(folder, options, places):
    """Returns its summary, or None if it broke off. It takes a place only while under load."""
    home = folder / f"seed-{options['seed']}"
    home.mkdir()
    command = tethered([sys.executable, "-m", "tests.faults.part", home, json.dumps(options)])
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with places, (home / "run.txt").open("w") as log:
        began = time.monotonic()
        process = subprocess.Popen(command, **pipes, stderr=log, start_new_session=True)
        process.stdout.readline()
    with process:
        process.wait()
    if not (file := home.with_suffix(".json")).exists():
        progress(f"{home.name} BROKE OFF; see {home / 'run.txt'}")
        return None
    summary = json.loads(file.read_text())
    counts = summary["tables"]["In all"]
    progress(
        f"{home.name}: {counts['Actions acknowledged']:,} actions, {counts['Faults']} faults and "
        f"{counts['Violations']} violations, in {time.monotonic() - began:.0f} s"
    )
    for check, lines in summary["found"].items():
        progress("\n  ".join([f"{home.name} FAILED {check}:", *lines[:10]]))
    if not summary["found"]:
        shutil.rmtree(home)
    return summary


@click.command()
@click.option("--actions", default=100_000, type=click.IntRange(1), help="At least this many.")
@click.option("--faults", default=200, type=click.IntRange(0))
@click.option("--parts", default=1, type=click.IntRange(1), help="Runs that share those out.")
@click.option("--together", default=1, type=click.IntRange(1), help="Parts under load at once.")
@click.option("--seed", default=1, help="The first part's. It fixes the requests and the faults.")
@click.option("--mix", default="all", type=click.Choice(list(MIXES)))
@click.option("--delay", default=0.0, help="Milliseconds added to a round trip to PostgreSQL.")
@click.option("--callers", default=768, type=click.IntRange(1), help="In each part.")
@click.option("--longest", default=4.0, help="The seconds that a fault may last.")
@click.option("--at-once", default=2, type=click.IntRange(1), help="Faults that may overlap.")
def main(actions, faults, parts, together, seed, **options):
    """Runs clusters under load and faults, and checks the promises. Exits 1 if one was broken."""
    folder, began = Path(tempfile.mkdtemp(prefix="interlock-faults-")), time.monotonic()
    progress(f"each part's summary goes to {folder}, where a part that fails leaves its logs")
    options |= {"actions": -(-actions // parts), "faults": -(-faults // parts)}
    seeds, places = range(seed, seed + parts), threading.Semaphore(together)
    with ThreadPoolExecutor(2 * together) as threads:
        summaries = list(
            threads.map(lambda n: run_part(folder, options | {"seed": n}, places), seeds)
        )
    print_totals(filter(None, summaries))
    seconds = time.monotonic() - began
    print(f"Seeds {seeds[0]} to {seeds[-1]}, in {seconds:,.0f} s, on {machine()}.")
    if failed := [n for n, each in zip(seeds, summaries, strict=True) if not each or each["found"]]:
        sys.exit(f"the parts with these seeds failed: {failed}")


if __name__ == "__main__":
    main()
