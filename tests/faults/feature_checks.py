"""The checks of tasks, and of reusable and amended approvals."""

from collections import Counter, defaultdict

from benchmarks.target import contact
from tests.faults import scenario


def vouched_values_run_unasked(history):
    """A caller sends these once it has heard that the lookup ran."""
    for heard in history.heard_of("vouched"):
        if heard.status == "pending_approval":
            yield f"{heard.action_id} asked for votes, though a lookup had vouched for its address"


def unvouched_values_need_votes(history):
    """A task's requests have its name as their customer."""
    looked_up = {sent["customer"]: effect.at for effect, sent in history.ran_as("lookup")}
    for effect, sent in history.ran_as("vouched", "stranger", "abandoned"):
        task, name = sent["customer"], effect.action_id
        is_vouched = sent["to"] == contact(task) and looked_up.get(task, effect.at + 1) <= effect.at
        approvers = history.approvers(name, sent["amount"], effect.at)
        if not is_vouched and len(approvers) < scenario.QUORUM:
            yield f"{name} went without approval to an address that its task had not looked up"


def each_task_has_its_own_budget(history):
    mails = Counter(sent["customer"] for effect, sent in history.ran if effect.path == "/mail")
    for task, count in mails.items():
        if count > scenario.MAILS:
            yield f"{task} sent {count} mails of {scenario.MAILS}"
    asked, denied = defaultdict(set), defaultdict(set)
    for number, name, _ in history.heard_of("vouched", "stranger", "abandoned"):
        task, record = history.requests[number].params["customer"], history.record(name)
        asked[task].add(number)
        if record and record.rule == "task_budget":
            denied[task].add(number)
    for task, numbers in denied.items():
        if len(asked[task] - numbers) < scenario.MAILS:
            yield f"{task} was denied a mail while its budget had room"


def closing_ends_a_task(history):
    for heard in history.heard_of("late"):
        yield f"{heard.action_id} was taken from a token whose task had been closed"
    for name in {heard.action_id for heard in history.heard_of("abandoned")}:
        if (status := history.stored.get(name)) not in ("cancelled", "denied"):
            yield f"{name} is {status}, though its task was closed before anyone voted"


def reuse_keeps_to_its_terms(history):
    """Nobody's vote completes a "covered" or "unlike" action, so each that ran was covered."""
    sources = {
        history.requests[heard.number].params["customer"]: heard
        for heard in history.heard_of("granting")
    }
    covered = defaultdict(list)
    for effect, sent in history.ran_as("covered", "unlike"):
        covered[sent["customer"]].append(effect)
    for customer, effects in covered.items():
        if len(effects) > scenario.REUSES:
            yield f"{len(effects)} actions for {customer} ran on one approval"
        if source := sources.get(customer):
            yield from _miscited(history, source, effects)
        else:
            yield f"{effects[0].action_id} ran, and no approval was asked for {customer}"


def _miscited(history, source, effects):
    amount, uses = history.requests[source.number].params["amount"], set()
    for effect in effects:
        name, record = effect.action_id, history.record(effect.action_id)
        approvers = history.approvers(source.action_id, amount, effect.at)
        reused = [(v["approver"], v.get("reused", {})) for v in (record.votes if record else ())]
        cited = {(approver, terms.get("from")) for approver, terms in reused}
        if len(approvers) < scenario.QUORUM or cited != {(a, source.action_id) for a in approvers}:
            yield f"{name} does not cite the votes that were sent on {source.action_id}"
        if uses & (its_use := {terms.get("use") for _, terms in reused}):
            yield f"{name} has the same use of an approval as another action"
        uses |= its_use


def amendments_are_what_ran(history):
    for effect, sent in history.ran_as("amended"):
        name, record = effect.action_id, history.record(effect.action_id)
        asked = history.requests[sent["number"]].params
        if sent != scenario.amended(asked):
            yield f"{name} ran with {sent['amount']}, which is not what it was changed to"
        amenders = {yes.approver for yes in history.approvals.get(name, ()) if yes.amends}
        if not record or not any(
            vote["approver"] in amenders
            and history.is_fingerprint(vote.get("amended_from"), asked)
            and history.is_fingerprint(vote.get("params_hash"), sent)
            for vote in record.votes
        ):
            yield f"the record of {name} does not show who changed it, with both fingerprints"


CHECKS = (
    vouched_values_run_unasked,
    unvouched_values_need_votes,
    each_task_has_its_own_budget,
    closing_ends_a_task,
    reuse_keeps_to_its_terms,
    amendments_are_what_ran,
)
