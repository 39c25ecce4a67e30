"""Few actions that hold much memory run at once, wherever their bulk comes from."""

import threading
from unittest.mock import ANY

import pytest

from tests.harness import Project, Reply, eventually

BULK = {"text": "x" * 900_000}
ROOM = 2  # a sixteenth of `running`
POLICY = 'package policies.all\n\nallow if startswith(input.action, "with.")'


@pytest.fixture(scope="module")
def project(tmp_path_factory, target):
    config = "[limits]\nrunning = 32\n"
    for name in ("events", "facts", "results", "little"):
        config += f'[actions."with.{name}"]\nhttp.url = "{target.url}/{name}"\n'
        config += f'facts.all.url = "{target.url}/bulk"\n' if name == "facts" else ""
    config += f"""
[actions."with.sudden_results"]
http.url = "{target.url}/sudden"
timeout = "1s"
[actions."with.sudden_facts"]
http.url = "{target.url}/pay"
facts.all = {{ url = "{target.url}/sudden", timeout = "1s" }}
"""
    target.on("/bulk", Reply(body=BULK))
    with Project(tmp_path_factory.mktemp("memory"), config, POLICY) as running:
        yield running


def taken_while_the_target_hangs(agent, target, name, **fields):
    go_on = threading.Event()
    target.on(f"/{name}", lambda _: go_on.wait(60) and Reply())
    answers = [agent.ask(f"with.{name}", wait=0, **fields) for _ in range(8)]
    go_on.set()
    assert {each.status_code for each in answers} <= {202, 503}
    taken = [each.json() for each in answers if each.is_success]
    assert {agent.final(each)["status"] for each in taken} <= {"executed"}
    return len(taken)


def test_large_events_are_counted(project, target):
    events = [{"type": "retrieval", "source": "wiki", "doc_refs": ["x" * 250] * 100}] * 35
    assert taken_while_the_target_hangs(project.agent(), target, "events", events=events) == ROOM


def test_large_facts_are_counted_from_the_first_action_on(project, target):
    agent = project.agent()
    for _ in ("untried", "known to be large"):
        # For a moment after it was full, a gateway may still take none.
        assert eventually(lambda: taken_while_the_target_hangs(agent, target, "facts")) <= 2 * ROOM


def test_large_results_are_counted_and_hold_up_no_other_action(project, target):
    agent = project.agent()
    target.on("/results", Reply(body=BULK))
    assert agent.submit("with.results")["status"] == "executed"
    eventually(lambda: 1 <= taken_while_the_target_hangs(agent, target, "results") <= 2 * ROOM, 10)
    assert taken_while_the_target_hangs(agent, target, "little") == 8


@pytest.mark.parametrize("name", ["with.sudden_results", "with.sudden_facts"])
def test_answers_that_are_suddenly_large_are_read_a_few_at_a_time(project, target, name):
    agent = project.agent()
    target.on("/sudden", Reply(body={}))
    assert agent.submit(name)["status"] == "executed"
    asked = len(target.requests)
    target.on("/sudden", Reply(body=b" " * 100_000, headers={"Content-Length": 900_000}))
    stalled = [agent.submit(name, wait=0) for _ in range(2 * ROOM)]
    eventually(lambda: len(target.requests) == asked + len(stalled))
    target.on("/sudden", Reply(body=BULK))
    last = agent.submit(name)  # it waits for longer than its timeout, and loses nothing
    assert last["status"] == "executed" and last["result"] in (BULK, {"id": ANY})
    assert last["ended_at"] >= min(agent.final(each)["ended_at"] for each in stalled)
