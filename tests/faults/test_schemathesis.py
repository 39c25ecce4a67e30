"""Calls generated from the API's own OpenAPI document, valid and invalid, on both databases."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks import refunds
from tests.harness import Project, Reply
from tests.harness.cluster import Cluster


@pytest.mark.timeout(1800)
@pytest.mark.parametrize("stack", [Project, Cluster], ids=["sqlite", "postgres"])
def test_no_generated_call_gets_a_500_or_an_undocumented_body(stack, tmp_path, target):
    target.on("/broken", Reply(500))
    config = refunds.refunds_config(target)
    config += refunds.refund_action("refund.broken", f"{target.url}/broken")
    with stack(tmp_path, config, refunds.POLICY) as project:
        agent, person = project.agent(), project.person("finance", "admin", "auditor")
        asked = [
            *(("refund.issue", amount) for amount in (refunds.ALLOWED, refunds.DENIED)),
            *[("refund.issue", refunds.NEEDS_APPROVAL), ("refund.broken", refunds.ALLOWED)] * 3,
        ]
        actions = [agent.submit(name, {"order": "1", "amount": amount}) for name, amount in asked]
        known = {"agent": agent.token, "person": person.token, "actions": actions}

        done = subprocess.run(
            [
                *(Path(sys.executable).with_name("st"), "run", f"{project.url}/openapi.json"),
                *("--checks", "not_a_server_error,response_schema_conformance"),
                *("--phases", "coverage,fuzzing", "--seed", "1", "--no-shrink"),
                *("--max-examples", os.environ.get("SCHEMATHESIS_EXAMPLES", "25")),
                *("--generation-database", "none", "--suppress-health-check", "all"),
                *("--request-timeout", "90", "--exclude-path", "/readyz"),  # whose 503 is an answer
            ],
            cwd=tmp_path,
            env={
                **os.environ,
                "SCHEMATHESIS_HOOKS": str(Path(__file__).with_name("schemathesis_hooks.py")),
                "KNOWN_TO_THE_GATEWAY": json.dumps(known),
                "NO_PROXY": "127.0.0.1",
            },
            capture_output=True,
            text=True,
        )

        assert done.returncode == 0, done.stdout + done.stderr + _errors(project)
        assert int(re.search(r"(\d+) generated", done.stdout)[1]) > 500
        sql = "SELECT DISTINCT agent FROM actions WHERE id > ?"
        submitters = project.in_store(lambda store: store.database.all(sql, actions[-1]["id"]))
        assert agent.name in {name for (name,) in submitters}, "the hooks took no effect"


def _errors(project):
    return "\n".join(line for line in project.log.splitlines() if "a call failed" in line)
