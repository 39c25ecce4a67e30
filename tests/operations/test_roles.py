"""`serve` and `worker` as separate processes, and what they tell an operator."""

import http.client
import json
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from prometheus_client.parser import text_string_to_metric_families

from tests.harness import Project, Reply, Target, eventually
from tests.harness.cluster import Cluster
from tests.harness.postgres import shared_postgres
from tests.harness.process import has_ended
from tests.operations import shop

PRIVATE = "4111-1111-1111-1111"
ALLOW_NOISY = 'package policies.noisy\n\nallow if input.action == "noisy"'
MODULE = """
    import logging
    import interlock

    @interlock.action("noisy")
    async def noisy(amount: int, note: str) -> None:
        logging.getLogger("some.library").error("could not send %s", note)
        try:
            raise ValueError(note)
        except ValueError:
            logging.getLogger(__name__).exception("the operator's own words")
            raise
"""


@pytest.fixture(scope="module")
def collector():
    with Target() as service:
        service.on("/", Reply(body=b""))
        yield service


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, target, collector):
    cluster = Cluster(
        tmp_path_factory.mktemp("roles"),
        shop.config(target.url),
        shop.POLICY,
        gateways=2,
        gateway='modules = ["noisy"]',
        files={"noisy.py": MODULE, "policies/noisy.rego": ALLOW_NOISY},
        env={"OTEL_EXPORTER_OTLP_ENDPOINT": collector.url, "OTEL_BSP_SCHEDULE_DELAY": "50"},
    )
    worker = cluster.workers[0]
    worker.options["env"] = cluster.env | shop.ENV  # the gateways get no secret
    worker.command.append("--log-actions")
    with cluster:
        yield cluster


def metric(role, name, **labels):
    families = text_string_to_metric_families(httpx.get(role.metrics_url, trust_env=False).text)
    return sum(
        sample.value
        for family in families
        for sample in family.samples
        if sample.name == f"interlock_{name}" and labels.items() <= sample.labels.items()
    )


def spans_sent_to(collector):
    batches = [ExportTraceServiceRequest.FromString(each.body) for each in collector.requests]
    scopes = [scope for b in batches for each in b.resource_spans for scope in each.scope_spans]
    return [span for scope in scopes for span in scope.spans]


def test_a_vote_at_one_gateway_wakes_the_caller_at_the_other(cluster, target):
    agent, person = cluster.agent(), cluster.gateways[1].serving(cluster.person("approver"))
    waiting = agent.submit("refund", {"amount": 500})
    with ThreadPoolExecutor() as threads:
        answer = threads.submit(agent.final, waiting)
        person.approve(waiting)
    assert answer.result()["status"] == "executed"
    (effect,) = target.effects(waiting["id"])
    assert effect.headers["Authorization"] == shop.SECRET


def test_metrics_count_each_action_once_and_show_what_needs_attention(cluster, target):
    gateway, worker, agent = cluster.gateways[0], cluster.workers[0], cluster.agent()
    target.on("/broken", Reply(500))
    unknown = agent.submit("broken", {"amount": 5})
    agent.submit("refund", {"amount": "five"})
    agent.submit("refund", {"amount": 500})
    agent.http.get("/v1/actions/DEC-MISSING")
    eventually(lambda: metric(gateway, "pending_approvals") == 1, every=0.3)
    assert metric(gateway, "unknown_actions") == metric(gateway, "ready_workers") == 1

    word = {"happened": False, "reason": "not in their books"}
    cluster.person("admin").http.post(f"/v1/actions/{unknown['id']}/settle", json=word)
    eventually(lambda: metric(gateway, "unknown_actions") == 0, every=0.3)
    for name, labels in [
        ("actions_total", {"action": "broken", "status": "unknown"}),
        ("denials_total", {"cause": "invalid_params"}),
    ]:
        assert metric(worker, name, **labels) + metric(gateway, name, **labels) == 1
    assert metric(gateway, "http_requests_total", route="/v1/actions/{action_id}", code="404") == 1
    assert metric(gateway, "http_requests_total", route="/v1/actions", code="202") >= 1
    assert agent.http.get("/metrics").status_code == 404


def test_spans_continue_the_callers_trace(cluster, collector):
    trace_id, parent_id = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
    agent = cluster.agent()
    agent.http.headers["traceparent"] = f"00-{trace_id}-{parent_id}-01"
    cluster.person("approver").approve(agent.submit("refund", {"amount": 500}))

    def in_the_trace():
        spans = [span for span in spans_sent_to(collector) if span.trace_id.hex() == trace_id]
        return spans if spans and spans[-1].name == "action refund" else None

    *steps, whole = eventually(in_the_trace)
    assert whole.parent_span_id.hex() == parent_id
    assert {step.parent_span_id for step in steps} == {whole.span_id}
    in_order = [step.name for step in sorted(steps, key=lambda step: step.start_time_unix_nano)]
    assert in_order == ["policy_eval", "approval", "policy_eval", "execute"]


def test_logs_metrics_and_spans_hold_nothing_that_an_agent_sent(cluster, target, collector):
    agent = cluster.agent()
    target.on("/refund", lambda sent: Reply(body={"echo": [sent.json, dict(sent.headers)]}))
    agent.submit("refund", {"amount": 5, "note": PRIVATE})
    agent.submit(PRIVATE)
    agent.http.get(f"/{PRIVATE}")
    last = agent.submit("noisy", {"amount": 5, "note": PRIVATE})
    eventually(lambda: last["id"] in str(spans_sent_to(collector)))

    roles = cluster.gateways + cluster.workers
    scrapes = [httpx.get(role.metrics_url, trust_env=False).text for role in roles]
    for told in (cluster.log, *scrapes, str(spans_sent_to(collector))):
        assert PRIVATE not in told
        assert shop.SECRET not in told
    lines = [json.loads(line) for line in cluster.log.splitlines()]
    assert any(line.get("id") == last["id"] and line["status"] == "unknown" for line in lines)
    (own,) = [line for line in lines if line["message"] == "the operator's own words"]
    assert own["error"].startswith("ValueError at noisy.py:")
    assert any(line["logger"] == "some.library" for line in lines)


def test_sigterm_answers_a_gateways_waiting_callers(cluster):
    gateway = cluster.gateways[1]
    agent = gateway.serving(cluster.agent())
    waiting = agent.submit("refund", {"amount": 500})
    connection = agent.http.base_url.host, agent.http.base_url.port
    poll = http.client.HTTPConnection(*connection, timeout=50)
    poll.request("GET", f"/v1/actions/{waiting['id']}?wait=60", headers=agent.http.headers)
    agent.get(waiting)  # by its answer, the gateway has read the earlier request too
    assert gateway.stop() == 0
    assert json.load(poll.getresponse())["status"] == "pending_approval"


def test_sigterm_lets_a_worker_finish_its_action(cluster, target):
    worker, agent, may_answer = cluster.workers[0], cluster.agent(), threading.Event()
    target.on("/slow", lambda _: may_answer.wait(60) and Reply())
    action = agent.submit("slow", {"amount": 5}, wait=0)
    eventually(lambda: target.effects(action["id"]))
    children = worker.children()
    with ThreadPoolExecutor() as threads:
        status = threads.submit(worker.stop)
        eventually(lambda: not cluster.is_ready())
        may_answer.set()
    assert status.result() == 0
    assert agent.get(action)["status"] == "executed"
    eventually(lambda: all(map(has_ended, children)))


def test_a_worker_needs_to_be_told_where_temporal_is(tmp_path):
    line = json.loads(shop.refusal(Project(tmp_path), "worker"))
    assert (line["level"], "[temporal] address" in line["message"]) == ("error", True)


def test_a_gateway_makes_up_no_master_key_for_a_shared_store(tmp_path):
    project = Project(tmp_path, f'[store]\nurl = "{shared_postgres().new_database()}"')
    assert "set master_key too" in shop.refusal(project, "serve")
