"""What kept stores hold from 0.2.0 on, beside the refunds of `scenario.py`.

Whatever must still be live in a later test lasts a century. The target's address is a secret, so
each definition is the same on every run, and votes and reusable approvals carry on.
"""

from interlock_core.store.evidence import sinks, timestamps
from interlock_core.store.identity.credentials import create_key
from interlock_core.workbench.shadow import read_shadow
from tests.harness import Reply, eventually
from tests.harness.authority import Authority

FIRST_DICTIONARY = 128  # a position in the ledger
NAMED, VOUCHED, WRITTEN = "audit@firm.example", "finance@corp.example", "echo@evil.example"
TASK_TEXT = f"Send the report to finance and to {NAMED}."
FIRST_MAIL = {"params": {"to": VOUCHED, "body": WRITTEN}, "key": "first mail"}

CONFIG = """
[actions.contacts]
http.url = "${TARGET}/contacts"
read_only = true
vouches = ["email"]

[actions.mail]
http.url = "${TARGET}/mail"
schema.properties = { to = { type = "string" }, body = { type = "string" } }
watch = ["to"]

[budgets.mails]
actions = ["mail"]
per = "task"

[actions.pull]
http.url = "${TARGET}/pulls"
schema.properties.repo = { type = "string" }
schema.required = ["repo"]

[actions.book]
http.url = "${TARGET}/bookings"
schema.properties.seats = { type = "integer" }
preview = "previews:price"

[actions.print]
http.url = "${TARGET}/prints"

[actions.print.confirm]
url = "${TARGET}/jobs/{$result.id}"
executed_if = { state = "done" }
every = "1s"
for = "36500d"
"""
POLICY = """
package policies.features

allow contains "routine" if input.action in {"contacts", "mail", "print"}

deny contains "enough_mail" if input.usage.mails > 5

require_approval contains {"rule": "stranger", "expires": "36500d"} if count(input.unvouched) > 0

require_approval contains {
	"rule": "pull",
	"reusable": {"for": "36500d", "max": 2, "same": ["repo"]},
} if input.action == "pull"

require_approval contains {
	"rule": "booking",
	"quorum": 2,
	"amend": ["seats"],
	"expires": "36500d",
} if input.action == "book"
"""
SHADOW = """
package policies.draft

deny contains "no_pulls" if input.action == "pull"
"""
PREVIEWS = """
def price(seats):
    return {"price": 30 * seats}
"""


def add_to(project, target, siem):
    project.env["TARGET"] = target.url
    project.write("policies/features.rego", POLICY)
    project.write("previews.py", PREVIEWS)
    _add_config(project, CONFIG + siem.section())


def add_timestamps(project, target):
    """Returns the authority's root certificate."""
    authority = Authority(project.folder / "authority")
    target.on("/tsa", authority.answer)
    settings = f'url = "{target.url}/tsa"\ncertificate = "authority/root.pem"\nevery = "1s"'
    _add_config(project, f"[timestamps]\n{settings}")
    return authority.root.read_text()


def _add_config(project, more):
    with (project.folder / "interlock.toml").open("a") as config:
        print("\n" + more, file=config)


def live_through(project, target, siem):
    """Leaves one of each thing finished and one under way. Returns what later versions need."""
    project.in_store(lambda store: store.transact(_reach_first_dictionary))
    agent, auditor = project.agent("assistant"), project.person("auditor", name="auditor")
    first, second = (project.person("approver", name=f"{n}-approver") for n in ("first", "second"))
    tasked = project.app("assistant").open_task(TASK_TEXT, expires="36500d")
    project.write("draft/main.rego", POLICY)
    project.write("draft/draft.rego", SHADOW)
    project.cli("policy", "publish", "draft", "--shadow")

    target.on("/contacts", Reply(body={"email": VOUCHED}))
    final = {"lookup": tasked.submit("contacts"), "vouched": tasked.submit("mail", **FIRST_MAIL)}
    under_way = {"unvouched": tasked.submit("mail", {"to": "stranger@else.example"})}
    sent = _leave_sink_behind(project, siem)

    final["reusable"] = agent.submit("pull", {"repo": "api"})
    agent.final(first.approve(final["reusable"], reuse=True))
    final["reused"] = agent.submit("pull", {"repo": "api"})

    final["amended"] = _amended(agent, first)
    agent.final(second.approve(final["amended"]))
    under_way["amending"] = _amended(agent, first)

    states = iter(["queued", "done"])
    target.on("/jobs", lambda _: Reply(body={"state": next(states, "queued")}))
    final["confirmed"] = agent.submit("print")
    target.on("/prints", Reply(body={"id": "slow"}))
    under_way["confirming"] = agent.submit("print", wait=0)
    eventually(lambda: any(each.path == "/jobs/slow" for each in target.requests))

    assert {auditor.get(action)["status"] for action in final.values()} == {"executed"}
    eventually(lambda: not project.in_store(read_shadow).waiting, every=0.2)
    eventually(lambda: not project.in_store(timestamps.unstamped_seconds), every=0.2)
    callers = {"agent": agent, "tasked": tasked, "second": second, "auditor": auditor}
    return {
        "tokens": {name: caller.token for name, caller in callers.items()},
        "final": {name: auditor.get(action) for name, action in final.items()},
        "under_way": {name: auditor.get(action) for name, action in under_way.items()},
        "sent_to_sink": sent,
    }


async def _reach_first_dictionary(tx):
    """With the smallest records that there are. Earlier rows are packed with no dictionary."""
    while tx.state.size <= FIRST_DICTIONARY:
        await create_key(tx, f"filler-{tx.state.size}", "agent")
        await tx.flush()
    assert tx.state.dictionary


def _leave_sink_behind(project, siem):
    """Returns how many records it has had."""
    eventually(lambda: not project.in_store(sinks.lags)[0].records, every=0.2)
    siem.trouble = lambda _: Reply(503)
    return len(siem.first_arrivals())


def _amended(agent, person):
    """It has one of its two votes, and a preview of the new value."""
    action = person.approve(agent.submit("book", {"seats": 9}), params={"seats": 2})
    return person.until(action, lambda seen: seen.get("preview", {}).get("value") == {"price": 60})
