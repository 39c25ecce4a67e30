import statistics
import time

import click

from benchmarks.features.cases import FEATURES, grant_reuse
from benchmarks.features.stage import staged
from benchmarks.features.ways import COMMAND, WAYS, Ways
from benchmarks.load import load
from benchmarks.processes import cpu_seconds, until_idle
from benchmarks.refunds import CALLERS, refunds
from benchmarks.report import machine, print_table, progress

_CROWDS = {
    "A plain action": "plain.refund",
    "OAuth2": "plain.oauth2",
    "AWS signature": "plain.aws",
    "Covered by a reusable approval": "routine.refund",
    "Command": "plain.command",
    "Confirmed at the first look": "plain.confirmed",
}


def _median_ms(call, prepare, seconds):
    """Of as many calls as begin within `seconds`, and at least one."""
    taken, until = [], time.perf_counter() + seconds
    while not taken or time.perf_counter() < until:
        given, start = prepare(), time.perf_counter()
        call(*given)
        taken.append(1000 * (time.perf_counter() - start))
    return statistics.median(taken[1:] or taken)  # the first may have had to connect


def _row(seconds, label, calls, prepare):
    progress(label)
    times = {
        way: _median_ms(call, prepare, 0 if way == COMMAND else seconds)
        for way, call in calls.items()
    }
    return [label, *(times.get(way, "") for way in WAYS)]


def _crowds(stage, count):
    grant_reuse(stage, 2)
    for label, action in _CROWDS.items():
        progress(label)
        until_idle(but=stage.target_pid)
        before, asking = cpu_seconds(but=stage.target_pid), refunds(stage.agent.token, 2, action)
        run = load(stage.project.url, asking, callers=CALLERS, count=count).expect("executed")
        yield label, run.per_second, 1000 * (cpu_seconds(but=stage.target_pid) - before) / count


@click.command()
@click.option("--only", multiple=True, type=click.Choice(["crowds", *FEATURES]))
@click.option("--seconds", default=0.1, type=click.FloatRange(0), help="For each figure.")
@click.option("--quick", is_flag=True, help="Short, to see that it works.")
def main(only, seconds, quick):
    """Times each feature that no other benchmark does."""
    with staged() as stage:
        if "crowds" in only or not only:
            header = ["Action", f"Actions/s, {CALLERS} callers", "CPU for each action, ms"]
            print_table(header, _crowds(stage, CALLERS if quick else 500))
        ways = Ways(stage.project)
        chosen = (each for name, each in FEATURES.items() if name in only or not only)
        rows = [_row(0 if quick else seconds, *row) for each in chosen for row in each(stage, ways)]
    print_table(["One caller, p50 ms", *WAYS], rows)
    print(f"On {machine()}.")


if __name__ == "__main__":
    main()
