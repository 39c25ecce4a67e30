"""The author's commands: `check` and `test` on each pack, and `backtest` over a long history."""

import argparse
import json
import statistics

from benchmarks import filling
from benchmarks.evidence import command
from benchmarks.refunds import scratch
from benchmarks.report import machine, print_table, progress

PACKS = ("starter", "stripe", "github", "email")


def pack_times(folder, repeats):
    for pack in PACKS:
        command(folder, "init", pack, "--pack", pack)
        runs = [
            [command(folder / pack, "policy", name)[0] for _ in range(repeats)]
            for name in ("check", "test")
        ]
        yield pack, *(statistics.median(seconds) * 1000 for seconds in runs)


def backtests(folder, size):
    """The candidate lowers a limit, so about two actions in five flip."""
    progress(f"Filling a store with {size:,} actions")
    filling.fill(folder, size)
    (folder / "candidate").mkdir()
    (folder / "candidate" / "refunds.rego").write_text(filling.POLICY.replace(" 100\n", " 50\n"))
    command(folder, "policy", "inputs", "-o", "inputs.ndjson")
    for origin, options in (("the store", ()), ("a file", ("--inputs", "inputs.ndjson"))):
        seconds, cpu, peak = command(folder, "policy", "backtest", "candidate", "--json", *options)
        report = json.loads((folder / "stdout").read_bytes())
        if report["total"] != size or not report["changed"]:
            raise AssertionError(f"{report['total']} of {size} actions were replayed")
        yield size, origin, len(report["changed"]), size / seconds, cpu / size * 1e6, peak


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="one history, of 5,000 actions")
    parser.add_argument("--sizes", type=int, nargs="+", default=[20_000, 100_000])
    options = parser.parse_args()

    with scratch() as folder:
        times = list(pack_times(folder, repeats=1 if options.quick else 7))
        sizes = [5000] if options.quick else options.sizes
        rates = [row for size in sizes for row in backtests(folder / str(size), size)]
    print(machine(), end="\n\n")
    print_table(["Pack", "`policy check` ms", "`policy test` ms"], times)
    header = ["Actions", "Backtest from", "Flips", "Actions/s, start-up included"]
    print_table([*header, "CPU µs an action", "Peak MB, with OPA"], rates)


if __name__ == "__main__":
    main()
