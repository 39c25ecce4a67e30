"""Each feature yields rows: a label, a call for each way in, and what makes a call's arguments."""

import itertools
import subprocess

from msgspec.structs import replace

from benchmarks.features.stage import ADDRESSES, TOOLS
from benchmarks.features.ways import COMMAND, HTTP, INBOX, MCP, SDK, refund
from benchmarks.load import load
from benchmarks.refunds import CALLERS, POLICY, refunds
from interlock_core.models.action import new_ulid
from interlock_core.models.task import MAX_TEXT, MAX_WATCHED
from interlock_core.store.actions import grants
from tests.harness import project as harness

_PROSE = "Your parcel left our warehouse today, and should reach you by Friday. "
_LINKS = [f"https://shop.example/o/{n}" for n in range(500)]
_NOTES = {"200 B": _PROSE * 2, "200 kB": _PROSE * 2850}


def _asking(ways, label, action, agent, status="executed", **params):
    return label, ways.asking(action, status), lambda: (agent, refund(**params))


def targets(stage, ways):
    agent = stage.agent
    kinds = {"refund": "A plain action", "oauth2": "OAuth2", "aws": "AWS signature"}
    kinds |= {"tls": "Client certificate", "confirmed": "Confirmed at the first look"}
    for (name, kind), (size, note) in itertools.product(kinds.items(), _NOTES.items()):
        yield _asking(ways, f"{kind}, {size}", f"plain.{name}", agent, note=note)
    for count in (1, len(ADDRESSES)):
        label = f"Outcome condition, {count:,} in the answer"
        yield _asking(ways, label, f"plain.condition{count}", agent)
    for count in (1, 100_000):
        yield _asking(ways, f"Command, {count:,} lines", "plain.command", agent, amount=count)


def repeats(stage, ways):
    call = ways.asking("plain.refund")[MCP]
    for size, note in _NOTES.items():
        call(stage.agent, params := refund(note=note))
        yield f"MCP repeat, {size}", {MCP: call}, lambda params=params: (stage.agent, params)


def tasks(stage, ways):
    app = stage.app
    opening = {
        HTTP: lambda text: ways.http(app, "POST", "/v1/tasks", {"text": text}),
        SDK: ways.sdk(app).open_task,
        COMMAND: lambda text: ways.command(app, "task", "open", text),
    }
    for length in (100, MAX_TEXT):
        text = (_PROSE * 300)[:length]
        yield f"Open a task, {length:,} characters", opening, lambda text=text: (text,)
    for count in (1, len(ADDRESSES)):
        vouching = ways.asking(f"plain.vouch{count}")
        yield f"A result vouches for {count:,}", vouching, lambda: (app.open_task("Go"), refund())

    def after_a_write(note):
        (agent := app.open_task("Go")).submit("plain.refund", refund(note=note))
        return agent, refund()

    words = " ".join(f"word{n}" for n in range(20_000))
    label = "A result vouches for 1, after a write of 20,000 words"
    yield label, ways.asking("plain.vouch1"), lambda: after_a_write(words)
    agent = app.open_task(" ".join([*_LINKS, _PROSE * 30])[:MAX_TEXT])
    agent.submit(f"plain.vouch{len(ADDRESSES)}", refund())
    for count in (1, MAX_WATCHED):
        label = f"{count:,} watched, in a long task"
        yield _asking(ways, label, "plain.watched", agent, note=ADDRESSES[:count])
    for count in (1, len(_LINKS)):
        note = "".join(f"{_PROSE * 5}See {link}. " for link in _LINKS[:count])
        label = f"{count:,} links in {len(note) / 1000:.1f} kB"
        yield _asking(ways, label, "plain.linked", agent, note=note)
    yield _closing(stage, ways, "Close a task")
    yield _closing(stage, ways, "Close a task, 100 waiting", waiting=100)


def _closing(stage, ways, label, waiting=0):
    def opened():
        agent = stage.app.open_task("Go")
        if waiting:
            asking = refunds(agent.token, action="asked.refund")
            load(stage.project.url, asking, callers=8, count=waiting).expect("pending_approval")
        return (agent.task_id,)

    closing = {
        HTTP: lambda task: ways.http(stage.app, "POST", f"/v1/tasks/{task}/close"),
        SDK: ways.sdk(stage.app).close_task,
        COMMAND: lambda task: ways.command(stage.app, "task", "close", task),
    }
    return label, {HTTP: closing[HTTP]} if waiting else closing, opened


def _reading(stage, ways, label, action):
    person, action_id = stage.person, action["id"]
    return (
        label,
        {
            HTTP: lambda: ways.http(person, "GET", f"/v1/actions/{action_id}"),
            SDK: lambda: ways.sdk(person).get(action_id),
            COMMAND: lambda: ways.command(person, "approvals", "show", action_id),
            INBOX: lambda: ways.page(person, f"/actions/{action_id}"),
        },
        tuple,
    )


def approvals(stage, ways):
    agent, person = stage.agent, stage.person
    for count in (1, 10_000):
        label = f"Ask, with a preview of {count:,}"
        yield _asking(ways, label, "asked.previewed", agent, "pending_approval", amount=count)
        action = agent.submit("asked.previewed", refund(count))
        yield _reading(stage, ways, f"Read a preview of {count:,}", action)
    in_task = stage.app.open_task("Go")
    in_task.submit(f"plain.vouch{len(ADDRESSES)}", refund())
    action = in_task.submit("asked.watched", refund(note=ADDRESSES[:MAX_WATCHED]))
    yield _reading(stage, ways, f"Read the origins of {MAX_WATCHED:,}", action)

    def to_the_end(vote):
        def voted(action):
            vote(action["id"], action["params_hash"], action)
            ended = ways.sdk(agent).wait(action["id"], 30)
            if ended.status != "executed" or ended.data["amended"] != {"amount": 3}:
                raise AssertionError(str(ended))

        return voted

    def ballot(params_hash):
        return {"decision": "approve", "params_hash": params_hash, "params": {"amount": 3}}

    amending = {
        HTTP: lambda id, hash, _: ways.http(person, "POST", f"/v1/approvals/{id}", ballot(hash)),
        SDK: lambda id, hash, _: ways.sdk(person).vote(id, **ballot(hash)),
        COMMAND: lambda id, *_: ways.command(person, "approvals", "approve", id, "--set=amount=3"),
        INBOX: lambda _, __, action: ways.inbox(person).vote(action, **{"set.amount": "3"}),
    }
    for size, note in _NOTES.items():
        yield (
            f"Amend, to the ending, {size}",
            {way: to_the_end(vote) for way, vote in amending.items()},
            lambda note=note: (person.get(agent.submit("asked.refund", refund(5, note=note))),),
        )


async def _copy_grant(tx, count):
    """As if people had approved that many more, each unlike the others."""
    model = (await grants.in_force(tx.sql, tx.now))[0].grant
    for number in range(count):
        await grants.add(tx, replace(model, id=f"REUSE-{new_ulid(tx.now)}"), str(number))


def grant_reuse(stage, amount):
    action = stage.agent.submit("routine.refund", refund(amount))
    stage.person.approve(action, reuse=True)
    stage.agent.final(action)


def reuse(stage, ways):
    person = stage.person
    listing = {
        HTTP: lambda: ways.http(person, "GET", "/v1/reusable-approvals"),
        INBOX: lambda: ways.page(person, "/reusable"),
    }
    whole = {
        SDK: ways.sdk(person).reusable_approvals,
        COMMAND: lambda: ways.command(person, "approvals", "reusable"),
    }
    grant_reuse(stage, 1)
    for count in (1, 5000):
        stage.project.in_store(lambda store, more=count - 1: store.transact(_copy_grant, more))
        among = f"{count:,} in force"
        yield _asking(ways, f"Reuse an approval, {among}", "routine.refund", stage.agent)
        yield f"A page of reusable approvals, {among}", listing, tuple
        yield f"All reusable approvals, {among}", whole, tuple
    yield _closing(stage, ways, f"Close a task, {among}")


def offers(stage, ways):
    listing = {
        HTTP: lambda agent: ways.http(agent, "GET", "/v1/catalogue"),
        SDK: lambda agent: ways.sdk(agent).catalogue(),
        MCP: lambda agent: ways.mcp(agent, "tools/list"),
    }
    for how, roles in (("hidden", []), ("offered", ["many"])):
        agent = stage.project.agent(roles=roles)
        yield f"List actions, {TOOLS:,} {how}", listing, lambda agent=agent: (agent,)
    yield _asking(ways, f"Ask for one of {TOOLS:,}", f"plain.tool{TOOLS - 1}", agent)
    pair = {COMMAND: lambda: ways.command(agent, "submit", "plain.tool0", "order=1", "amount=1")}
    yield "The same, with NAME=VALUE", pair, tuple


def control(stage, ways):
    project, person = stage.project, stage.person

    def by_form():
        answer = ways.inbox(person).send_form("/halt", action="plain.halted", reason="Test")
        if not answer.is_redirect:
            raise AssertionError(f"the inbox answered {answer.status_code}")

    halting = {COMMAND: lambda: project.cli("halt", "--action", "plain.halted"), INBOX: by_form}
    yield "Halt", halting, tuple
    for size, note in _NOTES.items():
        label = f"Ask under a halt, {size}"
        yield _asking(ways, label, "plain.halted", stage.agent, "denied", note=note)
    yield "The overview", {INBOX: lambda: ways.page(person, "/overview")}, tuple
    for count in (5, 1000):
        rules = (f'deny contains "r{n}" if input.params.order == "{n}"' for n in range(count - 5))
        project.write("other/main.rego", "\n\n".join([POLICY, *rules]))
        for label, words in (("Publish", ("publish", "other")), ("Roll back from", ("rollback",))):
            run = {COMMAND: lambda words=words: project.cli("policy", *words)}
            yield f"{label} {count:,} rules", run, tuple


def ledger(stage, ways):
    project, person = stage.project, stage.person
    load(project.url, refunds(stage.agent.token), callers=CALLERS, count=3000).expect("executed")
    reading = {
        HTTP: lambda after: ways.http(person, "GET", f"/v1/ledger/records?after={after}"),
        SDK: lambda after: ways.sdk(person).download("/v1/ledger/records", query={"after": after}),
        COMMAND: lambda after: project.cli("export", "--after", after),
    }
    last = project.in_store(lambda store: store.state()).size - 1
    for count in (1, 2500):
        yield f"The last {count:,} records", reading, lambda count=count: (last - count,)
    following = [*harness.COMMAND, "export", "--after", str(last - 1), "--follow"]
    with subprocess.Popen(following, cwd=project.folder, stdout=subprocess.PIPE) as follower:

        def until_followed():
            action_id = ways.sdk(stage.agent).submit("plain.refund", refund()).id.encode()
            next(line for line in follower.stdout if action_id in line)

        try:
            follower.stdout.readline()
            yield "From asking to `export --follow`", {COMMAND: until_followed}, tuple
        finally:
            follower.terminate()


FEATURES = {
    each.__name__: each
    for each in (targets, repeats, offers, ledger, approvals, tasks, reuse, control)
}
