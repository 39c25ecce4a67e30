"""Bytes on disk for an action: how much the tables and indexes grow under a running gateway."""

import random
import sqlite3
from collections import Counter
from contextlib import closing, nullcontext

import click

from benchmarks.load import load, request, submission
from benchmarks.refunds import CALLERS, DENIED, NEEDS_APPROVAL, running
from benchmarks.report import machine, print_table, progress
from tests.harness import eventually
from tests.harness.postgres import Postgres

MOST_BYTES = 3000
_AGENTS = ("support-bot", "billing-assistant", "returns-emea", "returns-us", "disputes")
_REASONS = ("arrived damaged", "charged twice", "never delivered", "wrong size", "sent back")
_VACUUMS = 10  # in each measure, since a dead row's room is used again only after one
_POSTGRES_SIZES = """SELECT relname,
    CASE relkind WHEN 'r' THEN pg_table_size(oid) ELSE pg_relation_size(oid) END
    FROM pg_class WHERE relnamespace = 'public'::regnamespace AND relkind IN ('r', 'i')"""


class Traffic:
    """Several agents, scattered subjects, and an idempotency key each time, as the SDK sends."""

    def __init__(self, project):
        self.url, self.chance = project.url, random.Random(0)
        self.agents = [project.agent(name, roles=("support",)) for name in _AGENTS]
        self.approver = project.person("finance", name="approver@example.com")

    def allowed(self, count):
        self._ask(count, 0).expect("executed")

    def denied(self, count):
        self._ask(count, DENIED).expect("denied")

    def approved(self, count):
        waiting = self._ask(count, NEEDS_APPROVAL).expect("pending_approval").answers
        token = self.approver.token

        def vote(number):
            said = {"decision": "approve", "params_hash": waiting[number].params_hash}
            return request("POST", f"/v1/approvals/{waiting[number].id}", token, said)

        def ending(number):
            return request("GET", f"/v1/actions/{waiting[number].id}?wait=60", token)

        load(self.url, vote, callers=8, count=count)
        eventually(lambda: load(self.url, ending, callers=8, count=count).expect("executed"))

    def _ask(self, count, least):
        chance = self.chance

        def refund(_):
            params = {
                "order": f"ord_{chance.getrandbits(48):012x}",
                "amount": least + chance.randrange(1, 10_000) / 100,
                "note": f"Ticket {chance.randrange(10**6)}: {chance.choice(_REASONS)}",
            }
            token, key = chance.choice(self.agents).token, f"{chance.getrandbits(128):032x}"
            return submission(token, "refund.issue", params, key=key)

        return load(self.url, refund, callers=min(CALLERS, count), count=count)


def sqlite_sizes(project):
    with closing(sqlite3.connect(project.folder / ".interlock" / "interlock.db")) as database:
        return Counter(dict(database.execute("SELECT name, sum(pgsize) FROM dbstat GROUP BY 1")))


def postgres_sizes(server, url):
    rows = (row.split("|") for row in server.sql(f"VACUUM; {_POSTGRES_SIZES}", url).splitlines())
    return Counter({name: int(size) for name, size in rows})


def measure(database, counts):
    """For each kind of action, its bytes in each table and index."""
    with Postgres() if database == "PostgreSQL" else nullcontext() as server:
        url = server and server.new_database()
        with running(lambda _: f'[store]\nurl = "{url}"' if url else "") as (project, _):
            traffic, found = Traffic(project), {}

            def sizes():
                return postgres_sizes(server, url) if url else sqlite_sizes(project)

            for kind, count in counts.items():
                progress(f"{count:,} {kind} actions on {database}")
                steps = []
                for _ in range(1 + _VACUUMS):  # the first makes the room that is used again
                    getattr(traffic, kind)(count // _VACUUMS)
                    steps.append(sizes())
                found[kind] = {name: size / count for name, size in (steps[-1] - steps[0]).items()}
    return found


@click.command()
@click.option("--only", type=click.Choice(["SQLite", "PostgreSQL"], case_sensitive=False))
@click.option("--quick", is_flag=True, help="Few actions, to see that it works.")
def main(only, quick):
    """Measures the store's growth, and fails if an allowed action takes over 3,000 bytes."""
    counts = {"allowed": 20_000, "denied": 10_000, "approved": 1000}
    if quick:
        counts = {"allowed": 5000, "denied": 2000, "approved": 300}
    columns = {
        f"{kind.title()}, {database}": sizes
        for database in ([only] if only else ["SQLite", "PostgreSQL"])
        for kind, sizes in measure(database, counts).items()
    }
    names = sorted({name for sizes in columns.values() for name in sizes})
    totals = {title: round(sum(sizes.values())) for title, sizes in columns.items()}
    rows = [[name, *(round(sizes.get(name, 0)) for sizes in columns.values())] for name in names]
    print_table(["Bytes an action", *columns], [*rows, ["In all", *totals.values()]])
    print(f"On {machine()}.")
    if any(total > MOST_BYTES for title, total in totals.items() if title.startswith("Allowed")):
        raise click.ClickException(f"an allowed action takes over {MOST_BYTES:,} bytes")


if __name__ == "__main__":
    main()
