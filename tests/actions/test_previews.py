"""What approvers see beside the parameters: a preview before, and progress during."""

import json

import psutil
import pytest

from tests.harness import Project, eventually
from tests.harness.cluster import Cluster
from tests.harness.files import readable_in_project
from tests.harness.process import has_ended
from tests.inbox.visiting import Visit

POLICY = """
    package policies.main

    allow contains "free" if input.params.name == "free"

    deny contains "barred" if input.params.name == "barred"

    require_approval contains {"rule": "ask", "quorum": 2} if input.params.name == "two"

    require_approval contains "one" if input.params.name in {"one", "broken", "web", "halted"}
"""
ACTS = """
    from pathlib import Path
    import interlock

    def count(name):
        with open("previewed", "a") as log:
            print(name, file=log)
        assert name != "broken"
        return {"files": Path("files").read_text()}

    def owner():
        return Path("owner").read_text()

    @interlock.action(facts={"owner": owner})
    def purge(name: str):
        return {"seen": interlock.preview()}
"""
CONFIG = """
    [actions.purge]
    preview = "acts:count"

    [actions.deploy]
    schema.properties.name = { type = "string" }
    command.argv = ["sh", "deploy.sh"]
    command.env = { PASS = "${DEPLOY}" }
"""
SCRIPT = 'echo $$ > pid; echo "using $PASS"; until [ -e go ]; do sleep 0.1; done'


@pytest.fixture(scope="module", params=[Project, Cluster], ids=["dev", "separate processes"])
def project(request, tmp_path_factory):
    files = {"acts.py": ACTS, "deploy.sh": SCRIPT, "files": "3", "owner": "a", "previewed": ""}
    options = {"gateway": 'modules = ["acts"]', "files": files, "env": {"DEPLOY": "made-up-value"}}
    with request.param(tmp_path_factory.mktemp("previews"), CONFIG, POLICY, **options) as running:
        yield running


def test_only_an_action_that_asks_for_people_is_previewed(project):
    agent = project.agent()
    assert agent.submit("purge", {"name": "free"})["result"] == {"seen": None}
    assert agent.submit("purge", {"name": "barred"})["status"] == "denied"
    project.cli("halt", "--agent", agent.name)
    assert agent.submit("purge", {"name": "halted"})["rule"] == "halted"
    assert not {"free", "barred", "halted"} & set(
        (project.folder / "previewed").read_text().split()
    )


def test_approvers_see_it_and_the_action_reads_what_the_first_saw(project):
    agent, first, second = project.agent(), project.person("approver"), project.person("approver")
    project.write("files", "3")
    action = agent.submit("purge", {"name": "two"})
    preview = first.get(action)["preview"]
    assert preview["value"] == {"files": "3"} and preview["at"] >= action["created_at"]
    assert json.loads(first.original(action, preview["fingerprint"])) == {"files": "3"}
    assert "preview" not in agent.get(action)
    query = {"action_id": action["id"]}
    assert not agent.http.get(f"/v1/originals/{preview['fingerprint']}", params=query).is_success
    shown = project.cli("approvals", "show", action["id"], caller=first).stdout
    assert "Preview (as of " in shown and 'files: "3"' in shown
    page = Visit(project.url, first).get(f"/actions/{action['id']}").text
    assert "Preview <small>as of <time" in page and "files" in page

    first.approve(action)
    project.write("files", "4")
    second.approve(action)
    assert agent.final(action)["result"] == {"seen": {"files": "3"}}
    assert [preview["fingerprint"]] in [e["doc_refs"] for e in first.events(action, "retrieval")]


def test_when_votes_lapse_it_is_taken_again(project):
    agent, person = project.agent(), project.person("approver")
    action = agent.submit("purge", {"name": "one"})
    project.write("files", "9"), project.write("owner", "b")
    person.approve(action)
    person.until(action, lambda seen: seen["preview"]["value"] == {"files": "9"})
    person.approve(action)
    assert agent.final(action)["result"] == {"seen": {"files": "9"}}


def test_one_that_fails_says_so(project):
    action = project.agent().submit("purge", {"name": "broken"})
    error = "the preview could not be taken: its function raised AssertionError"
    assert project.person("approver").get(action)["preview"]["value"] == {"error": error}


def test_a_commands_last_lines_show_while_it_runs_and_are_then_destroyed(project):
    agent, person = project.agent(), project.person("approver")
    action = agent.submit("deploy", {"name": "web"})
    person.approve(action)
    assert eventually(lambda: person.get(action).get("progress")) == "using [redacted]"
    assert (
        "using [redacted]" in project.cli("approvals", "show", action["id"], caller=person).stdout
    )
    page = Visit(project.url, person).get(f"/actions/{action['id']}").text
    assert "Progress <small>" in page and "using [redacted]" in page

    call = {"name": "interlock_status", "arguments": {"id": action["id"]}}
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call"}
    message["params"] = call | {"_meta": {"progressToken": "p"}}
    accept = {"accept": "application/json, text/event-stream"}
    with agent.http.stream("POST", "/mcp", json=message, headers=accept) as events:
        told = next(line for line in events.iter_lines() if "using" in line)
    assert "notifications/progress" in told and "using [redacted]" in told

    assert b"using [" not in readable_in_project(project, ".interlock")
    project.write("go", "")
    assert "progress" not in agent.final(action)
    kept = project.in_store(lambda store: store.originals([action["id"]]))
    assert (action["id"], "progress") not in kept


def test_a_command_ends_with_its_worker(project):
    agent = project.agent()
    (project.folder / "go").unlink(missing_ok=True)
    action = agent.submit("deploy", {"name": "free"}, wait=0)
    eventually(lambda: agent.get(action).get("progress"))
    worker = project.workers[0] if isinstance(project, Cluster) else project
    script = psutil.Process(int((project.folder / "pid").read_text()))
    worker.kill()
    eventually(lambda: has_ended(script))


def test_a_halt_that_comes_before_the_preview_denies_the_action(tmp_path):
    stuck = ACTS.replace('assert name != "broken"', "__import__('time').sleep(60)")
    files = {"acts.py": stuck, "owner": "a", "previewed": ""}
    config = CONFIG.partition("[actions.deploy]")[0]
    with Project(tmp_path, config, POLICY, gateway='modules = ["acts"]', files=files) as project:
        agent = project.agent()
        action = agent.submit("purge", {"name": "one"}, wait=0)
        eventually((tmp_path / "previewed").read_text)
        project.kill()
        project.cli("halt")
        project.start()
        ended = agent.until(action, lambda seen: seen["status"] != "running")
    assert (ended["status"], ended["rule"]) == ("denied", "halted")
    assert (tmp_path / "previewed").read_text() == "one\n"
