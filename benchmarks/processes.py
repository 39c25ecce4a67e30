"""What the processes under measurement use."""

from contextlib import suppress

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
