"""Prometheus metrics, on a port of their own, so that no agent can read them through the API."""

from prometheus_client import (
    CONTENT_TYPE_LATEST,
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    disable_created_metrics,
    generate_latest,
)
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from interlock.errors import Unavailable
from interlock_cli.telemetry.labels import denial_of, name_of
from interlock_cli.telemetry.vitals import read_vitals
from interlock_core.clock import SECOND
from interlock_core.models.action import Action
from interlock_core.store import Store

_QUICK = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 120)
_HUMAN = (10, 60, 300, 900, 3600, 4 * 3600, 24 * 3600, 7 * 24 * 3600)
_GAUGES = {
    "running_actions": "Actions that are neither final nor waiting for people.",
    "pending_approvals": "Actions that are waiting for people.",
    "unknown_actions": "Unknown actions that nobody has settled yet.",
    "overdue_seconds": "How long the most overdue action has been without a workflow.",
    "ready_workers": "Workers that could run an action now.",
    "halts": "Halts in force.",
    "ledger_records": "Records in the ledger.",
    "policy_refused": "1 while the policy on disk fails its checks and an older one stays live.",
    "policy_faulty": "1 while the live policy fails its checks, and actions are denied for it.",
    "expiring_keys": "Keys that still work, and end within 14 days.",
    "stale_workers": "Workers whose policy folder or config is not the live one.",
    "unstamped_seconds": "With [timestamps], the age of the oldest record that none covers.",
}
_SINK_GAUGES = {
    "sink_lag_records": "Records that a sink has not acknowledged.",
    "sink_lag_seconds": "The age of the oldest of them.",
    "sink_stopped": "1 if a sink refused a record, and waits for `interlock sinks resume`.",
}


class Metrics:
    def __init__(self, store: Store) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self._store, self._read_at = store, 0
        self._registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(name, meaning, labels, "interlock", registry=registry)

        def histogram(name: str, meaning: str, buckets: tuple[float, ...]) -> Histogram:
            return Histogram(name, meaning, (), "interlock", registry=registry, buckets=buckets)

        def gauge(name: str, meaning: str, *labels: str) -> Gauge:
            return Gauge(name, meaning, labels, "interlock", registry=registry)

        self._actions = counter("actions", "Actions sealed by this process.", "action", "status")
        self._denials = counter("denials", "Denied actions, by cause.", "cause")
        self._requests = counter("http_requests", "Answers given.", "route", "code")
        self._whole = histogram("action_seconds", "Arrival to ending, without people.", _QUICK)
        self._target = histogram("dispatch_seconds", "The last claim to the ending.", _QUICK)
        self._people = histogram("approval_seconds", "Asking people to their decision.", _HUMAN)
        self._store_up = gauge("store_up", "1 if the store answered the last reading.")
        self._gauges = {name: gauge(name, meaning) for name, meaning in _GAUGES.items()}
        self._of_sinks = [gauge(name, meaning, "sink") for name, meaning in _SINK_GAUGES.items()]
        self.app = Starlette(routes=[Route("/metrics", self._scrape), Route("/healthz", _alive)])

    def count(self, action: Action) -> None:
        if not (ending := action.ending):
            return
        self._actions.labels(name_of(action), ending.status).inc()
        if ending.status == "denied":
            self._denials.labels(denial_of(action)).inc()
        if claim := action.claim:
            self._target.observe((ending.at - claim.at) / SECOND)
        if action.approval:
            decided_at = claim.first_at if claim else ending.at
            self._people.observe((decided_at - action.approval.requested_at) / SECOND)
        else:
            self._whole.observe((ending.at - action.created_at) / SECOND)

    def counting(self, app: ASGIApp) -> ASGIApp:
        async def counted(scope: Scope, receive: Receive, send: Send) -> None:
            async def sending(message: Message) -> None:
                if message["type"] == "http.response.start":
                    self._requests.labels(_route_of(scope), message["status"]).inc()
                await send(message)

            scope["count_repeat"] = self._count_repeat
            await app(scope, receive, sending)

        return counted

    def _count_repeat(self, status: int) -> None:
        """A refusal that its connection gives again, without the app."""
        self._requests.labels("/v1/actions", status).inc()

    async def _scrape(self, _: Request) -> Response:
        if abs(self._store.now() - self._read_at) >= SECOND:  # scrapes must not load the store
            self._read_at = self._store.now()
            try:
                vitals = await read_vitals(self._store)
                for name, gauge in self._gauges.items():
                    gauge.set(getattr(vitals, name))
                for lag in vitals.sinks:
                    values = (lag.records, lag.seconds, lag.stopped)
                    for gauge, value in zip(self._of_sinks, values, strict=True):
                        gauge.labels(lag.name).set(value)
                self._store_up.set(1)
            except Unavailable:
                self._store_up.set(0)
        return Response(generate_latest(self._registry), media_type=CONTENT_TYPE_LATEST)


def _route_of(scope: Scope) -> str:
    """A template, since a path may hold an id or an agent's text."""
    if scope["path"] == "/v1/actions":  # a submission skips the router, which would name it
        return "/v1/actions"
    return getattr(scope.get("route"), "path", "(other)")


async def _alive(_: Request) -> Response:
    return PlainTextResponse("alive")
