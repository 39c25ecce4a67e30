"""What the benchmarks print: a Markdown table on stdout, and progress on stderr."""

import os
import platform
import sys

import psutil


def print_table(header, rows):
    """Numbers are rounded to what can be trusted of them."""
    for cells in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(figure, cells)) + " |")
    print(flush=True)


def figure(value):
    if isinstance(value, float):
        return f"{value:,.{0 if abs(value) >= 20 else 1 if abs(value) >= 1 else 2}f}"
    return f"{value:,}" if isinstance(value, int) else str(value)


def progress(text):
    print(text, file=sys.stderr, flush=True)


def machine():
    memory = psutil.virtual_memory().total / 2**30
    return (
        f"{os.cpu_count()} cores ({platform.machine()}), {memory:.0f} GiB, "
        f"{platform.system()}, Python {platform.python_version()}"
    )
