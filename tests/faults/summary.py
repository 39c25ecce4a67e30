"""What a run did and found, as counts that can be added up over several runs.

`python -m tests.faults.summary FILE...` prints the totals of the parts' summaries.
"""

import json
import sys
from collections import Counter, defaultdict
from pathlib import Path

from benchmarks.report import print_table
from tests.faults import checker


def features(history):
    """How often each feature did its work. A run in which one never did proves nothing of it."""
    rules = Counter(records[0].rule for records in history.records.values())
    ran = Counter(sent["kind"] for _, sent in history.ran)

    def ended(kind, status):
        names = {heard.action_id for heard in history.heard_of(kind)}
        return sum(history.stored.get(name) == status for name in names)

    return {
        "Denied by a customer's budget": rules["budget"],
        "Ran after two approvals": ran["approved"],
        "Rejected by an approver": ended("rejected", "rejected"),
        "Expired": ended("expired", "expired"),
        "Cancelled by the agent": ended("cancelled", "cancelled"),
        "Ran as amended": ran["amended"],
        "Reusable approvals granted": ran["granting"],
        "Ran on a reused approval": ran["covered"],
        "Past an approval's `max`, and rejected": ended("covered", "rejected"),
        "Unequal in `same`, and rejected": ended("unlike", "rejected"),
        "Tasks whose lookup vouched": ended("lookup", "executed"),
        "Ran unasked, to a vouched address": ran["vouched"],
        "Ran after two approvals, to an unvouched address": ran["stranger"],
        "Denied by a task's budget": rules["task_budget"],
        "Cancelled by the closing of their task": ended("abandoned", "cancelled"),
        "Requests refused to a closed task's token": sum(c == 401 for _, c in history.refused),
        "Confirmed": ended("confirmed", "executed"),
        "Records that the sink took": len(history.sunk),
    }


def unexercised(history):
    return [name for name, count in features(history).items() if not count]


def summary(outcome):
    """`tables` maps a title to rows, each a name and a count. `found` is empty if all is well."""
    history, found = outcome.history, checker.violations(outcome.history)
    if never := unexercised(history):
        found["every_feature_is_exercised"] = never
    checks = [*(check.__name__ for check in checker.CHECKS), "every_feature_is_exercised"]
    records = [record for each in history.records.values() for record in each]
    in_doubt = (r for r in records if r.status in ("failed", "unknown") and not r.follows)
    unknown = {name for name, status in history.stored.items() if status == "unknown"}
    happened = {effect.action_id for effect in history.effects}
    counts = {
        "Faults": outcome.faults.total(),
        "Actions acknowledged": len({heard.action_id for heard in history.heard}),
        "Actions stored": len(history.stored),
        "Calls that got no answer": history.codes[0],
        "Calls refused with 429 or 503": history.codes[429] + history.codes[503],
        "Answers to commits that were lost": outcome.lost_commits,
        "Effects at the target": len(history.effects),
        "Idempotent actions claimed again": sum(each.attempts > 1 for each in records),
        "Denials while OPA was away": sum(each.rule == "policy_error" for each in records),
        "`unknown`": len(unknown),
        "`unknown`, and had no effect": len(unknown - happened),
        "`unknown`, and a live worker held the answer": len(checker.answered_too_late(history)),
    }
    for kind, twins in (("confirmed", "with a `confirm`"), ("slow", "without one")):
        doubted, total = checker.unknown_despite_effect(history, kind)
        counts[f"Slow actions {twins} that took effect"] = total
        counts[f"Of those {twins}, `unknown`"] = len(doubted)
    counts |= {
        "Records in the ledger": len(records),
        "Seconds under load": round(outcome.load_seconds),
        "Seconds to settle afterwards": round(outcome.settle_seconds),
        "Violations": sum(map(len, found.values())),
    }
    tables = {
        "Fault": {f"{kind}: {harm}": n for (kind, harm), n in sorted(outcome.faults.items())},
        "Status": Counter(history.stored.values()),
        "Failed or unknown": Counter(f"{each.status}: {each.reason}" for each in in_doubt),
        "Feature": features(history),
        "Violations of": {c.replace("_", " ").capitalize(): len(found.get(c, ())) for c in checks},
        "In all": counts,
    }
    return {"tables": tables, "found": found}


def print_totals(summaries):
    totals = defaultdict(Counter)
    for each in summaries:
        for title, rows in each["tables"].items():
            totals[title].update(rows)
    for title, rows in totals.items():
        print_table([title, "Count"], rows.items())


if __name__ == "__main__":
    print_totals(json.loads(Path(name).read_text()) for name in sys.argv[1:])
