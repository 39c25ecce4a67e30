"""Keys, idempotency and the limits on input."""

import json
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from tests.core.shop import refund
from tests.harness.files import readable_in_project

HASH = "sha256:" + "0" * 64


def post(agent, body):
    return agent.http.post("/v1/actions", content=body)


def with_amount(text):
    return b'{"action": "refund", "params": {"order": "A", "kind": "small", "amount": %s}}' % text


def test_a_new_key_works_at_once_and_is_listed_without_its_token(shop):
    token = shop.cli("keys", "create", "fresh", "--kind", "agent", "--role", "support").stdout
    headers = {"Authorization": f"Bearer {token.strip()}"}
    assert httpx.get(f"{shop.url}/v1/catalogue", headers=headers).status_code == 200
    listing = shop.cli("keys", "list", "--json").stdout
    assert token.strip() not in listing
    assert [k["roles"] for k in json.loads(listing) if k["id"] == "fresh"] == [["support"]]
    clash = shop.cli("keys", "create", "FRESH", "--kind", "human", check=False)
    assert (clash.returncode, clash.stdout) == (1, "")


@pytest.mark.parametrize("headers", [{}, {"Authorization": "Bearer nope"}, {"Authorization": "x"}])
def test_a_call_without_a_good_key_gets_a_problem_document(shop, headers):
    response = httpx.post(f"{shop.url}/v1/actions", json={"action": "refund"}, headers=headers)
    assert (response.status_code, response.json()["status"]) == (401, 401)
    assert response.headers["content-type"] == "application/problem+json"


def test_others_cannot_see_or_cancel_an_action(shop, agent):
    action = agent.submit("refund", refund("large"))
    for stranger in (shop.agent(roles=["admin", "approver"]), shop.person("legal")):
        for path in ("", "/record", "/traces"):
            assert stranger.http.get(f"/v1/actions/{action['id']}{path}").status_code == 404
        assert stranger.cancel(action).status_code == 404
    assert shop.person("auditor").cancel(action).status_code == 403
    assert agent.http.get(f"/v1/actions/{action['id']}").status_code == 202


def test_one_key_names_one_action_even_when_calls_race(shop, agent, target):
    with ThreadPoolExecutor(8) as threads:
        answers = list(
            threads.map(lambda _: agent.submit("refund", refund("small"), key="k"), range(8))
        )
    assert all(answer == answers[0] for answer in answers)
    assert len(target.effects(answers[0]["id"])) == 1
    assert agent.submit("refund", refund("small", amount=30.0), key="k") == answers[0]
    assert shop.agent().submit("refund", refund("small"), key="k")["id"] != answers[0]["id"]


def test_an_approved_key_cannot_carry_another_amount(agent, approver, target):
    approver.approve(action := agent.submit("refund", refund("large", "swap", 150), key="k"))
    assert agent.ask("refund", refund("large", "swap", 1500), key="k").status_code == 409
    agent.final(action)
    assert [r.json["amount"] for r in target.requests if r.path.endswith("swap")] == [150]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (with_amount(b'1, "amount": 2'), "duplicate"),
        (with_amount(b"NaN"), "NaN"),
        (with_amount(b'"\\ud800"'), "surrogate"),
        (with_amount(b"9007199254740992"), "2^53"),
        (with_amount(b"-1e16"), "2^53"),
        (with_amount(b"1e999"), "2^53"),
        (with_amount(b"[" * 63 + b"]" * 63), "64 levels"),
        (with_amount(b"[" * 100_000), "64 levels"),
        (b"", "JSON"),
        (b"[]", "object"),
        (b'{"action": "refund", "agent": "boss"}', "agent: unknown field"),
        (b'{"action": "a\\u0000"}', "action"),
        (b'{"action": "refund", "model": "%s"}' % (b"m" * 300), "model"),
        (b'{"action": "refund", "events": [{"type": "approval"}]}', "may report only"),
    ],
    ids=range(14),
)
def test_json_without_one_meaning_is_refused(agent, body, cause):
    response = post(agent, body)
    assert response.status_code == 422
    assert cause in response.json()["detail"]


def test_input_just_inside_the_limits_is_taken(agent):
    assert post(agent, with_amount(b"9007199254740991")).json()["status"] == "executed"
    assert post(agent, with_amount(b"[" * 62 + b"]" * 62)).json()["rule"] == "invalid_params"
    assert agent.submit("refund", refund("small", note="x" * 1_048_000))["status"] == "executed"


def test_a_body_over_one_mebibyte_is_refused_however_it_is_sent(agent):
    assert post(agent, b" " * (2**20 + 1)).status_code == 413
    assert post(agent, iter([b" " * 2**19] * 3)).status_code == 413


@pytest.mark.parametrize("wait", ["-1", "nan", "soon"])
def test_a_bad_wait_is_refused(agent, wait):
    assert agent.ask("refund", refund("small"), wait=wait).status_code == 422


def test_reported_events_are_marked_ordered_and_stripped_of_unknown_fields(agent):
    events = [
        {"type": "retrieval", "source": "kb", "doc_refs": [HASH], "at": "2999-01-01T00:00:00Z"},
        {
            "type": "tool_call",
            "name": "look",
            "args_hash": HASH,
            "result_hash": HASH,
            "status": "ok",
            "at": "2020-01-01T01:00:00+01:00",
            "prompt": "private words",
            "reported_by": "gateway",
        },
    ]
    record = agent.record(agent.submit("refund", refund("small"), events=events))
    assert [e["type"] for e in record["events"][:3]] == ["tool_call", "retrieval", "input"]
    assert [e.get("reported_by") for e in record["events"][:3]] == ["agent", "agent", None]
    times = [event["at"] for event in record["events"]]
    assert times == sorted(times) and times[0] == "2020-01-01T00:00:00.000Z"
    assert times[-1] <= record["provenance"]["ingested_at"]
    assert "private words" not in str(record)


def test_the_subject_is_the_configured_one_then_the_agents_then_the_action(agent):
    claimed = {"type": "customer", "id": "c1"}
    assert agent.submit("refund", refund("small"), subject=claimed)["subject"]["id"] == "A1"
    assert agent.submit("nothing", subject=claimed)["subject"] == claimed
    action = agent.submit("nothing")
    assert action["subject"] == {"type": "action", "id": action["id"]}


def test_people_are_told_when_the_subject_is_only_the_agents_word(shop, agent):
    auditor, claimed = shop.person("auditor"), {"type": "customer", "id": "c1"}
    named = (agent.submit(name, refund("small"), subject=claimed) for name in ("refund", "nothing"))
    assert [auditor.get(a)["claimed"].get("subject") for a in named] == [None, "customer/c1"]


def test_a_parent_must_be_the_agents_own(shop, agent):
    parent = agent.submit("refund", refund("small"))
    child = agent.submit("refund", refund("small"), parent_id=parent["id"])
    assert agent.traces(child)[0]["parent_trace_id"] == agent.traces(parent)[0]["trace_id"]
    assert shop.agent().ask("refund", refund("small"), parent_id=parent["id"]).status_code == 422


def test_parameters_and_tokens_are_in_no_file_and_no_log(shop, agent, approver):
    action = agent.submit("refund", refund("large", note="plum-7731"), context={"a": "pear-1942"})
    approver.approve(action)
    agent.final(action)
    stored = readable_in_project(shop)
    assert f'"decision_id":"{action["id"]}"'.encode() in stored
    assert not [word for word in ("plum-7731", "pear-1942", agent.token) if word.encode() in stored]
    assert (shop.folder / ".interlock").stat().st_mode & 0o777 == 0o700
