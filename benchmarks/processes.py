"""What the processes under measurement use."""

import time
from contextlib import contextmanager, suppress

import psutil


def cpu_seconds(*, but):
    """Of all that this process has started, and that those have, apart from the process `but`."""
    total = 0.0
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:4]) if process.pid != but else 0
    return total


def megabytes(processes):
    return sum(process.memory_info().rss for process in processes) / 1e6


@contextmanager
def frozen(pid):
    """Stops a process that this one started, and its children."""
    processes = [psutil.Process(pid), *psutil.Process(pid).children(recursive=True)]
    for process in processes:
        process.suspend()
    try:
        yield
    finally:
        for process in reversed(processes):
            process.resume()


def until_idle(*, but):
    """Waits out the work that goes on after callers are answered, such as starting workflows."""
    before, deadline = cpu_seconds(but=but), time.monotonic() + 1800
    while time.monotonic() < deadline:
        time.sleep(0.5)
        now = cpu_seconds(but=but)
        if now - before < 0.04:
            return
        before = now
    raise AssertionError("still busy after half an hour")
