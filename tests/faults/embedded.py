"""`interlock dev` under the mixed load."""

from contextlib import contextmanager
from typing import NamedTuple

import psutil

from benchmarks.target import Target
from tests.faults import scenario
from tests.faults.background import Background
from tests.faults.history import Sink, history_of
from tests.faults.run import settle
from tests.faults.traffic import Traffic
from tests.harness import Project, eventually

SETTLES_WITHIN_SECONDS = 30


class Embedded(NamedTuple):
    project: Project
    traffic: Traffic
    target: Target
    sink: Sink

    def go_on(self, actions):
        """Returns once that many more actions have been acknowledged."""
        wanted = self.traffic.acknowledged + actions
        eventually(lambda: self.traffic.acknowledged >= wanted, 120)

    @contextmanager
    def with_effects_under_way(self):
        """Holds the target still, so that some requests have been sent and not answered."""
        target = psutil.Process(self.target.pid)
        target.suspend()
        at_first = self._calls_under_way()
        try:
            eventually(lambda: self._calls_under_way() > at_first + 8, every=0.2)
            yield
        finally:
            target.resume()

    def _calls_under_way(self):
        """A new connection is opened only when each of the others waits for an answer."""
        connections = psutil.Process(self.project.process.pid).net_connections("tcp")
        return sum(each.raddr[1:] == (self.target.port,) for each in connections)

    def history(self):
        """As it stands once all is settled, or else when the time for that is up."""
        settle(self.project, self.traffic, SETTLES_WITHIN_SECONDS)
        return history_of(self.project, self.traffic, self.target, self.sink)


@contextmanager
def embedded(folder, config="", **options):
    with (
        Background() as background,
        Target() as target,
        Sink() as sink,
        Project(
            folder,
            config + scenario.config(target.url) + sink.section(),
            scenario.POLICY,
            **options,
        ) as project,
        Traffic(background, project, [project.url], seed=1, callers=24, pause=0.05) as traffic,
    ):
        yield Embedded(project, traffic, target, sink)
