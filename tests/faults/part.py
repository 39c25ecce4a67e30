"""One part of the long run, as a process. It prints a line when its load is over."""

import gc
import json
import os
import sys
import time
from pathlib import Path

from benchmarks.report import progress
from tests.faults.run import MIXES, run
from tests.faults.summary import summary


def main(folder, mix, **options):
    gc.set_threshold(50_000, 20, 100)  # nearly all that it makes is kept
    os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))  # inherited; fewer switches
    outcome = run(
        folder,
        wait=8,  # with less, callers would outrun a busy machine
        say=lambda text: progress(f"{time.strftime('%X')} {text}"),
        on_healed=lambda: print(flush=True),
        mix=MIXES[mix],
        **options,
    )
    found = summary(outcome)
    if found["found"]:
        history = outcome.history
        (folder / "ledger.ndjson").write_bytes(history.export)
        votes = {name: list(sent.items()) for name, sent in history.approvals.items()}
        accounts = {"heard": history.heard, "approvals": votes, "effects": history.effects}
        (folder / "accounts.json").write_text(json.dumps(accounts))
    folder.with_suffix(".json").write_text(json.dumps(found, indent=1))


if __name__ == "__main__":
    main(Path(sys.argv[1]), **json.loads(sys.argv[2]))
