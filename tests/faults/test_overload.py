"""Far more callers than the gateway has room for. `benchmarks.scale` times the same thing."""

from collections import Counter

import psutil

from benchmarks.load import load, submission
from benchmarks.refunds import running
from tests.faults.history import unsettled
from tests.harness import eventually

ROOM = 40


def test_overload_is_refused_before_anything_is_stored_and_passes_by_itself():
    def config(_):
        return f"[limits]\nrunning = {ROOM}\n"

    with running(config) as (project, target):
        agent, service = project.agent(), psutil.Process(target.pid)

        def refund(number):
            params, key = {"order": str(number), "amount": 5}, number % 2 and f"key-{number}"
            return submission(agent.token, "refund.issue", params, wait=0, key=key or None)

        service.suspend()  # so that nothing ends, and the room fills up
        try:
            flood = load(project.url, refund, callers=10 * ROOM, count=50 * ROOM).answers
            refusal = agent.ask("refund.issue", {"order": "late", "amount": 5})
            alive = agent.http.get("/healthz")
        finally:
            service.resume()

        assert {answer.code for answer in flood} == {202, 503}
        assert (refusal.status_code, refusal.headers["Retry-After"]) == (503, "1")
        assert alive.status_code == 200
        taken = {answer.id for answer in flood if answer.id}
        assert len(taken) == ROOM
        stored = project.in_store(lambda store: store.database.all("SELECT id FROM actions"))
        assert {action_id for (action_id,) in stored} == taken

        eventually(lambda: not unsettled(project), every=0.2)
        assert target.effects() == Counter(taken)
        eventually(lambda: agent.ask("refund.issue", {"order": "1", "amount": 5}).is_success)
        assert len(target.log()) == len(taken) + 1
