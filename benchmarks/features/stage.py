"""One running project that uses every feature, and its mock targets."""

import itertools
from contextlib import contextmanager
from typing import NamedTuple

import orjson

from benchmarks.refunds import POLICY, refund_action, running, scratch
from tests.actions import providers
from tests.harness import Caller, Project, Reply, Target

TOOLS = 1000
ADDRESSES = [f"customer{n}@Shop{n % 97}.example" for n in range(10_000)]

_RULES = """
allow contains "plain" if startswith(input.action, "plain.")

deny contains "stranger" if count(input.unvouched) > 0

require_approval contains {"rule": "asked", "role": "finance", "amend": ["amount"]} if {
	startswith(input.action, "asked.")
}

require_approval contains {
	"rule": "routine",
	"role": "finance",
	"reusable": {"for": "1h", "max": 1000, "same": ["amount"]},
} if {
	input.action == "routine.refund"
}
"""
_PREVIEWS = """
def lines(amount):
    return [{"line": n, "sku": f"SKU-{n:06}", "price": n / 4} for n in range(amount)]
"""
_CREDENTIALS = """
[credentials]
oauth2.oauth2 = {{ token_url = "{url}/token", client_id = "interlock", client_secret = "{secret}" }}
aws.aws.region = "eu-west-1"
aws.aws.service = "sqs"
aws.aws.access_key_id = "dummy-id"
aws.aws.secret_access_key = "dummy-key"
tls = {{ tls_ca = "{pems}/ca.pem", tls_cert = "{pems}/client.pem", tls_key = "{pems}/client.pem" }}
"""


class Stage(NamedTuple):
    project: Project
    agent: Caller
    app: Caller
    person: Caller
    target_pid: int


def _action(name, url, http="", more=""):
    return refund_action(name, url, more).replace(f'"{url}" }}', f'"{url}"{http} }}')


def _actions(quick_url, service, guarded):
    confirm = f'confirm.url = "{quick_url}/effects/{{$id}}"'
    for name in ("plain.refund", "plain.halted", "asked.refund", "routine.refund"):
        yield _action(name, quick_url)
    yield _action("plain.oauth2", quick_url, ', credentials = "oauth2"')
    yield _action("plain.aws", quick_url, ', credentials = "aws"')
    yield _action("plain.tls", guarded.url, ', credentials = "tls"')
    yield _action("plain.confirmed", quick_url, more=confirm)
    yield _action("plain.watched", quick_url, more='watch = ["note"]')
    yield _action("plain.linked", quick_url, more='watch_links = ["note"]')
    yield _action("asked.watched", quick_url, more='watch = ["note"]')
    yield _action("asked.previewed", quick_url, more='preview = "previews:lines"')
    for count in (1, len(ADDRESSES)):
        url = f"{service.url}/{count}/"
        found = {"ok": True, "contacts": [{"email": each} for each in ADDRESSES[:count]]}
        service.on(f"/{count}/", Reply(body=orjson.dumps(found)))
        yield _action(f"plain.condition{count}", url, ", executed_if = { ok = true }")
        yield _action(f"plain.vouch{count}", url, more='vouches = ["contacts.email"]')
    yield '[actions."plain.command"]\ncommand.argv = ["seq", "{amount}"]\n'
    yield 'schema = { type = "object", properties = { amount = {}, order = {}, note = {} } }\n'
    for number in range(TOOLS):
        yield _action(f"plain.tool{number}", quick_url, more='offered_to = ["many"]')


@contextmanager
def staged():
    with (
        scratch() as pems,
        Target() as service,
        providers.tls_target(pems, wants_certificate=True) as guarded,
    ):
        service.on("/token", providers.TokenServer())
        signing = _CREDENTIALS.format(url=service.url, secret=providers.CLIENT_SECRET, pems=pems)

        def config(target):
            return "".join(itertools.chain(_actions(target.url, service, guarded), signing))

        options = {
            "files": {"previews.py": _PREVIEWS},
            "env": {"AWS_EC2_METADATA_DISABLED": "true"},
        }
        with running(config, POLICY + _RULES, **options) as (project, target):
            person = project.person("finance", "admin", "auditor")
            yield Stage(project, project.agent(), project.app(), person, target.pid)
