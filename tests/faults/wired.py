"""Two gateways and two workers on PostgreSQL, with a link that can be cut between any two parts."""

import shutil
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from benchmarks.distance import Distance
from benchmarks.target import Target
from interlock_core.processes import binaries
from tests.faults import scenario
from tests.faults.background import Background
from tests.faults.history import Sink
from tests.faults.proxy import Link
from tests.faults.troubled_postgres import TroubledPostgres
from tests.harness import eventually
from tests.harness.cluster import Cluster, Temporal

_SWEEP_SOON = '[worker]\noverdue_after = "2s"\n'
# Moves OPA to a socket of the test's, and points the socket that the worker expects at the link.
# A worker runs a second OPA while it changes policy, so each takes the next pair of sockets.
_SOCKET_PAIRS = 4
_OPA_BEHIND_A_LINK = """#!/bin/sh
for each; do
    shift
    case $each in unix://*)
        echo >>'{folder}/starts'
        pair=$(($(wc -l <'{folder}/starts') % {pairs}))
        ln -sf "{folder}/near$pair" "${{each#unix://}}"
        each="unix://{folder}/far$pair";;
    esac
    set -- "$@" "$each"
done
exec '{opa}' "$@"
"""


class Part(NamedTuple):
    name: str
    process: object  # with kill, start, freeze, thaw
    links: list[Link]


class Wired(NamedTuple):
    cluster: Cluster
    target: Target
    sink: Sink
    background: Background
    urls: list[str]  # the gateways', through their links
    parts: dict[str, list[Part]]  # by kind
    ended_by_themselves: Callable[[], list[str]]


class _Opa:
    """A worker's OPA, which only that worker starts."""

    def __init__(self, worker):
        self._worker = worker

    def _running(self):
        with suppress(psutil.Error):
            return [each for each in self._worker.children("opa") if "run" in each.cmdline()]

    def start(self):
        time.sleep(0.2)
        eventually(self._running)

    def _signal(self, act):
        def hits():
            with suppress(psutil.NoSuchProcess):  # a change of policy may end it first
                for opa in self._running() or ():
                    act(opa)
                    return opa
            return None

        self._last = eventually(hits)

    def kill(self):
        self._signal(psutil.Process.kill)

    def freeze(self):
        self._signal(psutil.Process.suspend)

    def thaw(self):
        with suppress(psutil.NoSuchProcess):  # its worker may have replaced it
            self._last.resume()


@contextmanager
def wired(folder, lease=None, delay=0):
    """`delay` is the milliseconds that a round trip to PostgreSQL gains."""
    with ExitStack() as stack:
        background, target = stack.enter_context(Background()), stack.enter_context(Target())
        postgres = stack.enter_context(TroubledPostgres())
        far = stack.enter_context(Distance(postgres.port, delay)) if delay else postgres
        temporal = stack.enter_context(Temporal(folder / "temporal"))
        sockets = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/tmp")))  # short paths
        to_target = Link(background, target.port)
        sink = stack.enter_context(Sink())
        to_sink = Link(background, _port(sink.url))
        cluster = Cluster(
            folder,
            _SWEEP_SOON
            + (f'lease = "{lease}"\n' if lease else "")
            + scenario.config(f"http://127.0.0.1:{to_target.port}")
            + sink.section(url=f"http://127.0.0.1:{to_sink.port}"),
            scenario.OLD_POLICY,
            gateways=2,
            workers=2,
            store_url=postgres.new_database(),
            temporal=temporal,
        )
        urls, to_postgres, to_temporal = [], [], []
        parts = {
            "gateway": [],
            "worker": [],
            "OPA": [],
            "Temporal": [Part("Temporal", temporal, to_temporal)],
            "PostgreSQL": [Part("PostgreSQL", postgres, to_postgres)],
        }

        def link_to(port, links):
            links.append(Link(background, port))
            return links[-1]

        for number, gateway in enumerate(cluster.gateways, 1):
            front, store = Link(background, _port(gateway.url)), link_to(far.port, to_postgres)
            _move_house(gateway, folder, {postgres.port: store.port})
            urls.append(f"http://127.0.0.1:{front.port}")
            parts["gateway"].append(Part(f"gateway {number}", gateway, [front, store]))
        for number, worker in enumerate(cluster.workers, 1):
            store = link_to(far.port, to_postgres)
            engine = link_to(_port(temporal.address), to_temporal)
            opa, wrapper = _opa_link(background, sockets / str(number))
            detours = {postgres.port: store.port, _port(temporal.address): engine.port}
            _move_house(worker, folder, detours, f'[opa]\nbinary = "{wrapper}"\n')
            parts["worker"].append(
                Part(f"worker {number}", worker, [store, engine, to_target, to_sink])
            )
            parts["OPA"].append(Part(f"worker {number}", _Opa(worker), [opa]))
        stack.enter_context(cluster)
        for worker in cluster.workers:
            scenario.write_policy(worker.options["cwd"], scenario.POLICY)
        cluster.change_policy(scenario.POLICY)
        servers = [p for kind, some in parts.items() if kind != "OPA" for p in some]
        yield Wired(
            *(cluster, target, sink, background, urls, parts),
            lambda: [part.name for part in servers if not part.process.alive],
        )


def _port(address):
    return int(address.rpartition(":")[2])


def _move_house(role, folder, detours, more=""):
    """Gives a process its own copy of the project, in which some ports are those of links."""
    home = role.options["cwd"] = role.log_file.with_suffix("")
    shutil.copytree(folder / "policies", home / "policies")
    config = (folder / "interlock.toml").read_text()
    for port, detour in detours.items():
        config = config.replace(f"127.0.0.1:{port}", f"127.0.0.1:{detour}")
    (home / "interlock.toml").write_text(config + more)


def _opa_link(background, folder):
    folder.mkdir()
    wrapper, opa = folder / "opa", binaries.find("opa")
    wrapper.write_text(_OPA_BEHIND_A_LINK.format(folder=folder, pairs=_SOCKET_PAIRS, opa=opa))
    wrapper.chmod(0o700)
    first, *others = [(f"{folder}/far{n}", f"{folder}/near{n}") for n in range(_SOCKET_PAIRS)]
    link = Link(background, *first)
    for pair in others:
        link.also_forward(*pair)
    return link, wrapper
