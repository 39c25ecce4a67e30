"""Where the gateway listens, and the services that it stands on."""

from pathlib import Path

from pydantic import Field, PositiveInt, field_validator

from interlock.clock import SECOND
from interlock.config.section import Duration, Section


class GatewayConfig(Section):
    listen: str = "127.0.0.1:8420"
    public_url: str | None = None
    modules: list[str] = Field(default_factory=list)
    policies: Path = Path("policies")
    state: Path = Path(".interlock")

    @field_validator("listen")
    @classmethod
    def _has_a_port(cls, listen: str) -> str:
        host, _, port = listen.rpartition(":")
        if not host or not port.isdecimal() or not 0 < int(port) < 65536:
            raise ValueError('it looks like "127.0.0.1:8420"')
        return listen

    @property
    def address(self) -> tuple[str, int]:
        host, _, port = self.listen.rpartition(":")
        return host.strip("[]"), int(port)

    @property
    def url(self) -> str:
        """Where people and agents reach the gateway, without a trailing slash."""
        return (self.public_url or f"http://{self.listen}").rstrip("/")


class StoreConfig(Section):
    url: str | None = None  # PostgreSQL; without it, SQLite in the state folder
    master_key: str | None = None  # without it, a file in the state folder


class TemporalConfig(Section):
    address: str | None = None
    namespace: str = "default"
    task_queue: str = "interlock"
    binary: Path | None = None


class OpaConfig(Section):
    binary: Path | None = None
    timeout: Duration = 5 * SECOND


class WorkerConfig(Section):
    lease: Duration = 10 * SECOND
    overdue_after: Duration = 5 * SECOND


class LimitsConfig(Section):
    rate: PositiveInt = 5_000
    pending: PositiveInt = 20_000
