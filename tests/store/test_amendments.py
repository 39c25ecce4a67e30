"""Amendments and reusable approvals, against stale workers, old votes and changes of standing."""

from msgspec.structs import replace

from interlock._shared.jsonio import canonical
from interlock_core.clock import HOUR
from interlock_core.lifecycle import judging, previewing, voting
from interlock_core.models.credential import Account
from interlock_core.models.outcome import salted
from interlock_core.models.verdict import Requirement, Reusable
from interlock_core.store.actions import grants
from interlock_core.store.control import revisions
from interlock_core.store.identity import credentials
from tests.store.simulator import CATALOGUE, in_simulator

AMENDABLE = Requirement("rule", quorum=2, amend=("amount",))
REUSABLE = Requirement("rule", reusable=Reusable(HOUR, 5, (), "main"))


async def verdict_for(sim, action, needed, amount=1):
    batch = await sim.verdict_batch(action, "EXCEPTION_REQUIRED", amount)
    (judgement,) = batch.judgements
    judgement.evaluation.verdict = replace(judgement.evaluation.verdict, requirements=(needed,))
    return replace(batch, judgements=[replace(judgement, definition=CATALOGUE.actions["pay"])])


async def judge(sim, action, needed, amount=1):
    batch = await verdict_for(sim, action, needed, amount)
    return (await sim.store.write(judging.record_verdicts, batch))[0]


async def vote(sim, action, person, **more):
    ballot = voting.Ballot(action.id, person, "approve", action.params_hash, **more)
    return await sim.store.write(voting.cast, ballot)


def amount_of(amount):
    return voting.NewParams(salted(canonical({"amount": amount})), ("amount",))


async def people(sim, count):
    return [await sim.credential(f"person-{n}", "human", "approver") for n in range(count)]


async def granted(sim, person):
    await vote(sim, action := await judge(sim, await sim.admit(), REUSABLE), person, reuse=True)
    await judge(sim, action, REUSABLE)


async def is_covered(sim, needed=REUSABLE):
    return (await judge(sim, await sim.admit(), needed)).stage == "cleared"


@in_simulator
async def test_a_stale_verdict_cannot_undo_an_amendment(sim):
    (amender,) = await people(sim, 1)
    action = await judge(sim, await sim.admit(500), AMENDABLE, 500)
    stale = await verdict_for(sim, action, AMENDABLE, 500)
    amended = await vote(sim, action, amender, new_params=amount_of(300))
    for batch in (stale, replace(stale, balances={})):
        await sim.store.write(judging.record_verdicts, batch)
        assert await sim.read(action) == amended
    assert await sim.claim(action) is None
    assert await sim.spent(action) == 500
    await judge(sim, action, AMENDABLE, 300)
    assert await sim.spent(action) == 300


@in_simulator
async def test_a_vote_from_0_1_0_counts_until_the_parameters_change(sim):
    async def as_0_1_0(tx, action_id):
        action = await tx.action(action_id)
        action.approval.votes[0].params_hash = None
        tx.save(action)

    first, second = await people(sim, 2)
    for change, stage in (({}, "cleared"), ({"new_params": amount_of(2)}, "waiting")):
        await vote(sim, action := await judge(sim, await sim.admit(), AMENDABLE), first)
        await sim.store.transact(as_0_1_0, action.id)
        await vote(sim, action, second, **change)
        assert (await judge(sim, action, AMENDABLE)).stage == stage


@in_simulator
async def test_terms_that_widen_after_the_vote_grant_nothing(sim):
    wider = replace(REUSABLE, reusable=Reusable(HOUR, 5000, (), "main"))
    action = await judge(sim, await sim.admit(), REUSABLE)
    await vote(sim, action, *await people(sim, 1), reuse=True)
    assert (await judge(sim, action, wider)).stage == "cleared"
    assert not await grants.in_force(sim.store.database, sim.store.now())


@in_simulator
async def test_another_package_or_requirement_is_not_covered(sim):
    await granted(sim, *await people(sim, 1))
    assert not await is_covered(sim, replace(REUSABLE, reusable=Reusable(HOUR, 5, (), "other")))
    assert not await is_covered(sim, replace(REUSABLE, reason="another"))
    assert await is_covered(sim)


@in_simulator
async def test_a_role_or_a_definition_that_comes_back_revives_nothing(sim):
    def sign_in(*roles):
        who = ("https://id.example", "ann@example.com", roles, Account("1", ("ann@example.com",)))
        return sim.store.transact(credentials.sign_in, *who)

    await granted(sim, await sign_in("approver", "other"))
    await sign_in("approver")
    assert await is_covered(sim)
    await sign_in("other")
    person = await sign_in("approver")
    assert not await is_covered(sim)

    await granted(sim, person)
    changed = {name: replace(each, digest="new") for name, each in CATALOGUE.actions.items()}
    for catalogue in (replace(CATALOGUE, revision="two", actions=changed), CATALOGUE):
        await sim.store.transact(revisions.publish_catalogue, catalogue)
    assert not await is_covered(sim)


@in_simulator
async def test_ending_it_stops_a_covered_action_at_the_gate(sim):
    await granted(sim, *await people(sim, 1))
    covered = await judge(sim, await sim.admit(), REUSABLE)
    await sim.store.transact(grants.end_all, "ended", lambda _: True)
    assert (covered.stage, await sim.claim(covered)) == ("cleared", None)
    assert (await judge(sim, covered, REUSABLE)).stage == "waiting"


@in_simulator
async def test_it_lasts_no_longer_than_its_voters_key(sim):
    (person,) = await people(sim, 1)
    await granted(sim, replace(person, expires_at=sim.store.now() + HOUR // 2))
    assert await is_covered(sim)
    sim.ahead = HOUR // 2
    assert not await is_covered(sim)


@in_simulator
async def test_an_amended_action_never_reads_a_preview_of_its_old_parameters(sim):
    async def previewed(action):
        batch = await verdict_for(sim, action, AMENDABLE)
        definition = replace(CATALOGUE.actions["pay"], has_preview=True)
        batch.judgements[0] = replace(batch.judgements[0], definition=definition)
        await sim.store.write(judging.record_verdicts, batch)
        await sim.store.transact(previewing.keep_preview, action.id, plan := salted(b"{}"))
        return plan.fingerprint

    amender, second = await people(sim, 2)
    await previewed(action := await sim.admit())
    amended = await vote(sim, action, amender, new_params=amount_of(2))
    assert previewing.seen_by_first_voter(amended) is None
    fresh = await previewed(amended)
    assert previewing.seen_by_first_voter(await vote(sim, amended, second)) == fresh
