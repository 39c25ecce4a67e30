"""Takes actions of any subject, agent and name through the real lifecycle, in a real store."""

from interlock._shared.jsonio import canonical, fingerprint
from interlock_core.lifecycle import admitting, claiming
from interlock_core.models.action import Action, Subject, new_id
from interlock_core.models.outcome import Content, Outcome
from interlock_core.store.evidence import exports
from tests.harness.files import readable_in
from tests.harness.postgres import shared_postgres


def order(name):
    return Subject("order", name)


def content(value):
    return Content(data := canonical(value), fingerprint(data))


async def admitted(sim, subject, params, name="again", agent=None):
    now, given = sim.store.now(), content(params)
    action = Action(new_id(now), name, agent or sim.agent, subject, given.fingerprint, now)
    return await sim.store.write(admitting.admit, admitting.Arrival(action, [given]))


async def claimed(sim, subject, params, name="again", amount=1):
    action = await sim.judge(await admitted(sim, subject, params, name), amount=amount)
    return action, await sim.claim(action)


async def answer(sim, attempt, result, status="executed"):
    outcome = Outcome(status, "detail", content(result), retryable=False)
    await sim.store.write(claiming.finish, (attempt, outcome))


async def executed(sim, subject, params=None, name="again", amount=1):
    """Only the name `pay` draws on the budget."""
    action, attempt = await claimed(sim, subject, params or {}, name, amount)
    await answer(sim, attempt, {"echo": params})
    return await sim.read(action)


async def ciphertexts(store, actions):
    sql = "SELECT body FROM originals WHERE action_id IN ?"
    return [body for (body,) in await store.database.all(sql, [each.id for each in actions])]


async def all_records(store):
    pages = exports.pages(store.database, range((await store.state()).size))
    return [entry.body async for page in pages for entry in page]


async def raw_bytes(store):
    """All of SQLite's files; or those of the PostgreSQL database, but for the server's log."""
    if store.database.dialect == "sqlite":
        return await readable_in(store.config.state_folder, store)
    server = shared_postgres()
    server.sql("CHECKPOINT")
    rows = await store.database.all(
        "SELECT oid FROM pg_database WHERE datname = current_database()"
    )
    return await readable_in(server.folder / "data" / "base" / str(rows[0][0]), store)


def traceable(bodies, raw):
    """The ciphertexts of which either end is still there."""
    return [body for body in bodies if body[:16] in raw or body[-16:] in raw]
