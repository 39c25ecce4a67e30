"""What a large store, slow neighbours, overload and time do to `interlock dev`."""

import os
import shutil
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from statistics import median

import click
import psutil

from benchmarks.filling import fill
from benchmarks.load import load, paced, percentile
from benchmarks.processes import frozen, megabytes, until_idle
from benchmarks.refunds import (
    CALLERS,
    NEEDS_APPROVAL,
    POLICY,
    check_effects,
    refund_action,
    refunds,
    refunds_config,
    running,
    scratch,
)
from benchmarks.report import machine, print_table, progress
from benchmarks.target import Target
from interlock_core.config.limits import LimitsConfig
from tests.harness import Project, eventually

_SLOW_MS = 3000


def _crowd(project, requests, seconds):
    run = load(project.url, requests, callers=CALLERS, seconds=seconds, warm_up=seconds / 5)
    return run.expect("executed")


def _filled(folder, records):
    """Laid out as `benchmarks.evidence` has it, so that one fill serves both."""
    folder = folder.resolve() / str(records)
    if not (folder / "filled").exists():
        progress(f"filling a store with {records:,} actions")
        fill(folder, records)
        (folder / "filled").touch()
    return folder / ".interlock"


def stored(folder, records, pending, seconds, rounds):
    with scratch() as place, Target() as target:
        shutil.copytree(_filled(folder or place, records), place / "full" / ".interlock")
        os.sync()  # or the copy would be written out during the first round
        config = refunds_config(target)
        with (
            Project(place / "empty", config, POLICY) as empty,
            Project(place / "full", config, POLICY) as full,
        ):
            progress(f"asking for {pending:,} approvals")
            waits = refunds(full.agent().token, NEEDS_APPROVAL)
            load(full.url, waits, callers=CALLERS, count=pending).expect("pending_approval")
            until_idle(but=target.pid)
            runs = {empty: [], full: []}
            for _ in range(rounds):
                for project, other in ((empty, full), (full, empty)):
                    with frozen(other.process.pid):  # or both would bear its background work
                        until_idle(but=target.pid)
                        requests = refunds(project.agent().token)
                        runs[project].append(_crowd(project, requests, seconds))
            sizes = {project: _own_megabytes(project) for project in runs}
        check_effects(target, [*runs[empty], *runs[full]])
    rates = {project: median(run.per_second for run in runs[project]) for project in runs}
    labels = {empty: "Empty", full: f"{records:,} records, {pending:,} approvals pending"}
    print_table(
        ["Store", f"Actions/s, {CALLERS} callers", "Against empty", "p99, ms", "MB"],
        [
            [label, rates[p], f"{rates[p] / rates[empty]:.0%}", _median(runs[p], 99), sizes[p]]
            for p, label in labels.items()
        ],
    )


def slow(seconds, rounds):
    """At a fixed rate: callers who waited for slow actions would lighten the load on the rest."""

    def config(target):
        return refund_action("refund.slow", f"{target.url}/slow/{_SLOW_MS}")

    with running(config) as (project, target):
        token = project.agent().token
        quick, slowly = refunds(token), refunds(token, action="refund.slow")
        mixes = {
            "None slow": quick,
            f"One in ten takes {_SLOW_MS // 1000} s": lambda n: (quick if n % 10 else slowly)(n),
        }
        warm_up = _crowd(project, quick, seconds / 2)
        rate, runs = warm_up.per_second / 3, {label: [] for label in mixes}
        for _ in range(rounds):
            for label, requests in mixes.items():
                run = paced(
                    project.url, requests, per_second=rate, seconds=seconds, connections=900
                )
                runs[label].append(run.expect("executed"))
        check_effects(target, [warm_up, *(run for some in runs.values() for run in some)])

    def of_quick(some, percent):
        return _median(some, percent, lambda answer: answer.number % 10)

    calm = of_quick(runs["None slow"], 50)
    print_table(
        [f"At {rate:.0f} actions/s", "Quick actions' p50, ms", "Against none slow", "p99, ms"],
        [
            [label, of_quick(some, 50), f"{of_quick(some, 50) / calm:.2f}x", of_quick(some, 99)]
            for label, some in runs.items()
        ],
    )


def overload(seconds):
    with running() as (project, target):
        requests = refunds(project.agent().token)
        before = _crowd(project, requests, seconds / 3)
        at_rest, probes = _own_megabytes(project), []
        rate, connections = 10 * before.per_second, LimitsConfig().running + 1000
        flooding = partial(
            paced, project.url, requests, per_second=rate, seconds=seconds, connections=connections
        )
        flood, samples = _with_sizes(project, flooding)

        def is_served():
            probes.append(load(project.url, requests, callers=1, count=1))
            return probes[-1].answers[0].status == "executed"

        eventually(is_served)
        recovery = time.perf_counter() - flood.ended
        after = _crowd(project, requests, seconds / 3)
        effects = check_effects(target, [before, flood, *probes, after])
        sql = "SELECT count(*) FROM actions"
        if stray := project.in_store(lambda store: store.database.scan(sql))[0][0] - effects:
            raise AssertionError(f"{stray} actions were stored though refused")

    def peak(until):
        return max(size for at, size in samples if at <= flood.began + seconds * until)

    def waited(*codes):
        if not any(answer.code in codes for answer in flood.answers):
            return "none"
        p50, p99 = (flood.ms(p, lambda answer: answer.code in codes) for p in (50, 99))
        return f"{p50:,.0f} / {p99:,.0f}"

    own_turns = " / ".join(f"{1000 * percentile(flood.turns, p):,.0f}" for p in (50, 99))
    codes = Counter(answer.code for answer in flood.answers)
    ended = sum(a.code == 200 and a.sent + a.seconds <= flood.ended for a in flood.answers)
    print_table(
        [f"Ten times the load, for {seconds:g} s", ""],
        [
            ["Actions/s before", before.per_second],
            ["Requests/s due", rate],
            [f"Requests/s that {connections:,} connections could send", flood.per_second],
            ["Actions/s executed meanwhile", ended / seconds],
            *([f"Answered {code}", count] for code, count in sorted(codes.items())),
            ["A refusal's p50 / p99, ms", waited(429, 503)],
            ["A turn of the load generator's own loop, p50 / p99, ms", own_turns],
            ["An accepted action's p50 / p99, ms", waited(200)],
            ["MB before", at_rest],
            ["MB at most, by half time", peak(0.5)],
            ["MB at most, by the end", peak(float("inf"))],
            ["Seconds until all is answered and a new action has run", recovery],
            ["Actions/s afterwards", after.per_second],
        ],
    )


def memory(seconds):
    with running() as (project, target):
        requests, rows, runs = refunds(project.agent().token), [], []
        for tenth in range(1, 11):
            minute = partial(load, project.url, requests, callers=CALLERS, seconds=seconds / 10)
            run, samples = _with_sizes(project, minute)
            runs.append(run.expect("executed"))
            peak = max(size for _, size in samples)
            others = [megabytes(project.children(name)) for name in ("temporal", "opa")]
            rows.append([f"{tenth * seconds / 10:g}", run.per_second, peak, *others])
            progress(f"{rows[-1][0]} s, {peak:.0f} MB")
        check_effects(target, runs)
    print_table(["Seconds", "Actions/s", "Gateway and worker, MB", "Temporal, MB", "OPA, MB"], rows)


def _with_sizes(project, loading):
    """The run, and the time and resident memory five times a second during it."""
    samples = []
    with ThreadPoolExecutor(1) as thread:
        run = thread.submit(loading)
        while not run.done():
            samples.append((time.perf_counter(), _own_megabytes(project)))
            time.sleep(0.2)
    return run.result(), samples


def _own_megabytes(project):
    """Resident memory of gateway and worker, which are one process here."""
    return megabytes([psutil.Process(project.process.pid)])


def _median(runs, *percentile):
    return median(run.ms(*percentile) for run in runs)


@click.command()
@click.option(
    "--only",
    multiple=True,
    type=click.Choice(["stored", "slow", "overload", "memory"]),
    help="May be repeated. `stored` and `memory` take about ten minutes each.",
)
@click.option(
    "--folder",
    type=click.Path(file_okay=False, path_type=Path),
    help="Keeps the filled store for the next run, which works on a copy.",
)
@click.option("--quick", is_flag=True, help="Small and short, to see that it works.")
def main(only, folder, quick):
    """Measures `interlock dev` with a large store, slow actions, overload, and over time."""
    parts = {
        "stored": (stored, (folder, 1_000_000, 10_000, 5, 7), (folder, 2000, 50, 1, 1)),
        "slow": (slow, (15, 3), (1.5, 1)),
        "overload": (overload, (15,), (3,)),
        "memory": (memory, (600,), (3,)),
    }
    for name in only or parts:
        measure, in_full, in_brief = parts[name]
        measure(*(in_brief if quick else in_full))
    print(f"On {machine()}. Effects equalled answers throughout.")


if __name__ == "__main__":
    main()
