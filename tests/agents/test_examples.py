import os
import subprocess
import sys
from pathlib import Path

import pytest

from interlock.client import Client
from tests.harness import Project, eventually

EXAMPLES = Path(__file__).parents[2] / "examples"
RUNS = [*sorted(path.name for path in EXAMPLES.glob("with_*")), "with_mcp.py --http"]


@pytest.fixture(scope="module")
def gateway(tmp_path_factory):
    source = EXAMPLES / "gateway"
    files = {name: (source / name).read_text() for name in ("shop.py", "policies/refunds.rego")}
    config = (source / "interlock.toml").read_text().removeprefix("[gateway]")
    with Project(tmp_path_factory.mktemp("examples"), config, files=files) as running:
        yield running


@pytest.mark.parametrize("run", RUNS)
def test_an_example_pays_one_refund_is_denied_another_and_waits_for_the_third(
    gateway, run, tmp_path
):
    name, *options = run.split()
    assert f"({name})" in (EXAMPLES / "README.md").read_text()
    agent, paid = gateway.agent(), gateway.folder / "refunds.log"
    paid.write_text("")
    env = gateway.env | {"INTERLOCK_URL": gateway.url, "INTERLOCK_TOKEN": agent.token}
    env["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{env['PATH']}"
    command = [sys.executable if name.endswith(".py") else "sh", EXAMPLES / name, *options]
    with (
        Client(gateway.url, gateway.person("approver").token) as approver,
        subprocess.Popen(
            command, env=env, cwd=tmp_path, stdout=subprocess.PIPE, text=True
        ) as example,
    ):

        def waiting():
            assert example.poll() is None
            return approver.approvals(agent=agent.name)

        try:
            approver.vote(eventually(waiting)[0], "approve")
            printed, _ = example.communicate(timeout=120)
        finally:
            example.kill()
    assert example.returncode == 0 and "no refund may be over 10000" in printed
    assert sorted(line.split()[1] for line in paid.read_text().splitlines()) == ["40", "400"]
