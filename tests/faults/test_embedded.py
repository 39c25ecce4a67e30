"""On default settings. Each test ends with the checker, at most 30 s after the last restart."""

import resource
import shutil
from contextlib import contextmanager, suppress

import psutil
import pytest

from tests.faults.checker import violations
from tests.faults.embedded import embedded
from tests.harness import eventually

pytestmark = pytest.mark.timeout(400)


@pytest.fixture
def stack(tmp_path):
    with embedded(tmp_path) as running:
        running.go_on(200)
        yield running


def test_kill_9(stack):
    stack.project.kill()
    stack.project.start()
    stack.go_on(100)
    with stack.with_effects_under_way():
        stack.project.kill()
    stack.traffic.stop_asking()
    stack.project.start()

    history = stack.history()

    assert violations(history) == {}
    assert "unknown" in history.stored.values()


def test_deleting_temporals_database(stack):
    project = stack.project
    database = project.folder / ".interlock" / "temporal"

    def someone_waits():
        sql = "SELECT 1 FROM actions WHERE status = 'pending_approval'"
        return project.in_store(lambda store: store.database.all(sql))

    eventually(someone_waits)
    shutil.rmtree(database)
    (temporal,) = project.children("temporal")
    temporal.kill()
    eventually(database.exists)
    eventually(project.is_ready)
    stack.go_on(200)

    eventually(someone_waits)
    (temporal,) = project.children("temporal")
    project.kill()
    stack.traffic.stop_asking()
    eventually(lambda: not temporal.is_running() or _is_zombie(temporal))
    shutil.rmtree(database)
    project.start()

    assert violations(stack.history()) == {}


def _is_zombie(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE


@contextmanager
def full_disk(project):
    """Makes every write to a file fail, in the stack's processes alone. It needs no privilege."""
    if not hasattr(resource, "prlimit"):
        pytest.fail("this needs Linux's prlimit, to stop another process from writing files")
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)

    def limit_to(size):
        with suppress(psutil.NoSuchProcess):
            for process in (project.process, *project.children()):
                with suppress(ProcessLookupError):
                    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (size, usual[1]))

    limit_to(0)
    try:
        yield
    finally:
        limit_to(usual[0])


def test_a_full_disk(stack):
    project, codes = stack.project, stack.traffic.codes
    agent = project.agent()

    def until_refusing():
        before = codes[503]
        eventually(lambda: codes[503] > before + 50)

    with full_disk(project):
        until_refusing()
        refused = agent.ask("pay", {"number": -1, "kind": "allowed", "customer": "", "amount": 1})
        assert (refused.status_code, refused.headers["Retry-After"]) == (503, "1")
        assert "store is unavailable" in refused.json()["detail"]

    executed = len(stack.target.log())
    eventually(lambda: len(stack.target.log()) > executed + 100, every=0.3)  # with no restart

    with full_disk(project):
        until_refusing()
        project.kill()
    stack.traffic.stop_asking()
    project.start()

    assert violations(stack.history()) == {}
