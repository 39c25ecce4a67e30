"""Temporal's core gets one thread, by a variable that nothing else in the process is left with."""

import os
import subprocess
import sys

_SCRIPT = """
import os, psutil
from interlock_worker.connection import _runtime
_runtime()
print(psutil.Process().num_threads(), os.environ.get("TOKIO_WORKER_THREADS"))
"""


def threads_and_variable(**chosen):
    others = {name: value for name, value in os.environ.items() if not name.startswith("TOKIO_")}
    printed = subprocess.check_output([sys.executable, "-c", _SCRIPT], env=others | chosen)
    threads, variable = printed.decode().split()
    return int(threads), variable


def test_the_core_has_one_thread_unless_an_operator_chooses_more():
    threads, variable = threads_and_variable()
    assert variable == "None"
    assert threads_and_variable(TOKIO_WORKER_THREADS="5") == (threads + 4, "5")
