import re
import shutil
import socket
import subprocess

import httpx
import psutil
import pytest

from tests.harness import Project, eventually
from tests.harness.process import has_ended
from tests.operations import shop
from tests.operations.shop import refusal


@pytest.fixture(scope="module")
def running(tmp_path_factory, target):
    folder = tmp_path_factory.mktemp("a folder's name")
    with Project(folder, shop.config(target.url), shop.POLICY, env=shop.ENV) as project:
        yield project


@pytest.fixture
def stopped(tmp_path, target):
    return Project(tmp_path, shop.config(target.url), shop.POLICY, env=shop.ENV)


def runs_an_action(project):
    agent = project.agent()
    return agent.final(agent.submit("refund", {"amount": 5}))["status"] == "executed"


def test_it_says_where_everything_is(running):
    ui = eventually(lambda: re.search(r"Temporal +(http\S+)", running.log))[1]
    assert f"ready at {running.url}" in running.log
    assert re.search(rf"Inbox +{running.url}/\S+", running.log)
    assert httpx.get(ui, trust_env=False).is_success


def test_everything_listens_on_loopback_and_no_child_has_a_secret(running):
    family = [psutil.Process(running.process.pid), *running.children()]
    listening = [c for each in family for c in each.net_connections() if c.status == "LISTEN"]
    assert {connection.laddr.ip for connection in listening} == {"127.0.0.1"}
    assert not any(shop.SECRET in child.environ().values() for child in running.children())


def test_a_second_one_in_the_folder_names_the_first(running):
    line = refusal(running, "dev")
    assert "already running" in line
    assert str(running.process.pid) in line
    assert running.is_ready()


@pytest.mark.parametrize("name", ["opa", "temporal"])
def test_a_child_that_dies_comes_back(running, name):
    (child,) = running.children(name)
    child.kill()
    eventually(lambda: [each for each in running.children(name) if each.pid != child.pid])
    eventually(lambda: runs_an_action(running), every=0.2)


def keeps_histories_for_an_hour(project):
    (server,) = project.children("temporal")
    words = server.cmdline()
    address = f"127.0.0.1:{words[words.index('--port') + 1]}"
    asking = [words[0], "operator", "namespace", "describe", "-n", "default", "-o", "json"]
    done = subprocess.run([*asking, "--address", address], capture_output=True, text=True)
    return '"3600s"' in done.stdout


def test_temporal_keeps_histories_briefly(running):
    eventually(lambda: keeps_histories_for_an_hour(running), every=0.5)


def test_temporals_database_can_be_deleted_while_it_runs(running):
    agent, person = running.agent(), running.person("approver")
    waiting = agent.submit("refund", {"amount": 500})
    shutil.rmtree(running.folder / ".interlock/temporal")
    running.children("temporal")[0].kill()
    eventually((running.folder / ".interlock/temporal/temporal.db").exists)
    person.approve(waiting)
    assert agent.final(waiting)["status"] == "executed"
    eventually(lambda: keeps_histories_for_an_hour(running), every=0.5)


def test_after_kill_9_nothing_is_left_and_even_a_damaged_temporal_loses_nothing(running, target):
    agent, person = running.agent(), running.person("approver")
    waiting = agent.submit("refund", {"amount": 500})
    children = running.children()
    running.kill()
    eventually(lambda: all(map(has_ended, children)))
    for file in (running.folder / ".interlock/temporal").glob("temporal.db*"):
        file.write_bytes(file.read_bytes()[:5000] + b"damage" * 9000)

    running.start()
    assert "Temporal's database is damaged" in running.log
    person.approve(waiting)
    assert agent.final(waiting)["status"] == "executed"
    assert len(target.effects(waiting["id"])) == 1


def test_sigterm_ends_it_cleanly(running):
    children = running.children()
    running.stop()
    assert running.process.returncode == 0
    eventually(lambda: all(map(has_ended, children)))
    assert "Traceback" not in running.log


def test_a_port_in_use(stopped):
    with socket.create_server(("127.0.0.1", stopped.port)):
        assert f"127.0.0.1:{stopped.port}: the port is already in use" in refusal(stopped, "dev")


def test_bad_config(stopped):
    stopped.write("interlock.toml", '[gateway]\n\nlisen = "127.0.0.1:1"')
    assert "interlock.toml:3: gateway.lisen: unknown key" in refusal(stopped, "dev")


def test_bad_rego_leaves_no_child_behind(stopped):
    stopped.write("policies/main.rego", "package policies.shop\n\nallow contains if {{")
    assert "policies/main.rego:3" in refusal(stopped, "dev")
    commands = [each.info["cmdline"] for each in psutil.process_iter(["cmdline"])]
    assert not [c for c in commands if c and c[0] != "/bin/sh" and str(stopped.folder) in str(c)]


def test_a_secret_that_is_not_set(stopped):
    del stopped.env["PAY_TOKEN"]
    assert "PAY_TOKEN is not set" in refusal(stopped, "dev")


def test_a_temporal_that_is_something_else(stopped, target):
    stopped.configure(f'{shop.config(target.url)}[temporal]\nbinary = "{shutil.which("false")}"')
    assert "Temporal did not start" in refusal(stopped, "dev")
