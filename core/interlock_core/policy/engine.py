"""One revision of policy, loaded into an OPA of its own."""

import asyncio
import contextlib
from pathlib import Path
from typing import Any, Self

import msgspec

from interlock_core.clock import SECOND, format_duration
from interlock_core.config import Config
from interlock_core.models.catalogue import Catalogue
from interlock_core.models.verdict import Verdict
from interlock_core.policy.analysis.reads import input_reads, pruned
from interlock_core.policy.answers import outage
from interlock_core.policy.check import Checked, check
from interlock_core.policy.client import SocketClient
from interlock_core.policy.opa import environment, write_files
from interlock_core.policy.opa_folder import private_folder
from interlock_core.policy.replies import Reply, verdicts_in
from interlock_core.policy.source import PolicySource
from interlock_core.processes.children import Child


class Engine:
    """Its policy never changes. To reload, start another and close this one."""

    def __init__(self, checked: Checked, timeout: int, folder: Path) -> None:
        self.revision = checked.bundle.revision
        self.warnings = [warning.shown(checked.folder) for warning in checked.warnings]
        self._opa, self._files = checked.opa, checked.bundle.files()
        self._reads = input_reads(checked.program)
        self._timeout, self._folder = timeout, folder
        self._client = SocketClient(folder / "socket")
        self.child = Child("opa", self._command, ready=self.healthy, env=environment())
        self._resources = contextlib.AsyncExitStack()
        self._in_flight = 0
        self._idle = asyncio.Event()

    @classmethod
    async def start(cls, source: PolicySource, config: Config, catalogue: Catalogue) -> Self:
        """Raises SetupError, naming file and line, if the policy fails its checks."""
        checked = await asyncio.to_thread(check, source, config, catalogue)
        return await cls.serve(checked, config.opa.timeout)

    @classmethod
    async def serve(cls, checked: Checked, timeout: int) -> Self:
        async with contextlib.AsyncExitStack() as resources:
            engine = cls(checked, timeout, resources.enter_context(private_folder()))
            await resources.enter_async_context(engine._client)
            await resources.enter_async_context(engine.child)
            engine._resources = resources.pop_all()
        return engine

    def _command(self) -> list[str | Path]:
        # Written before each start, so that a restart loads this revision and nothing else.
        write_files(self._folder / "bundle", self._files)
        return [
            *(self._opa, "run", "--server", "--skip-version-check"),
            *("--addr", f"unix://{self._folder}/socket", "--unix-socket-perm", "600"),
            *("--authorization", "basic", "--log-level", "error"),
            *("--optimize-store-for-read-speed", "--shutdown-grace-period", "1"),
            self._folder / "bundle",
        ]

    async def evaluate(self, inputs: list[dict[str, Any]]) -> list[Verdict]:
        """One verdict for each input, in order. Any failure is a denial, never an exception."""
        inputs = [pruned(one, self._reads) for one in inputs]
        self._in_flight += 1
        try:
            return await self._evaluate(inputs) if inputs else []
        finally:
            self._in_flight -= 1
            if not self._in_flight:
                self._idle.set()

    async def _evaluate(self, inputs: list[dict[str, Any]]) -> list[Verdict]:
        # A batch gives up early, so that one slow input does not hold the others for long.
        share = 1 if len(inputs) == 1 else min(1, 0.1 + len(inputs) / 500)
        try:
            async with asyncio.timeout(share * self._timeout / SECOND):
                reply = await self._client.ask(inputs)
        except TimeoutError:
            if len(inputs) > 1:
                return await self._apart([[lone] for lone in inputs])
            return self._deny(inputs, f"OPA gave no answer in {format_duration(self._timeout)}")
        except msgspec.DecodeError:
            return self._deny(inputs, "OPA's answer is malformed")
        except (TypeError, ValueError, RecursionError):
            reply = Reply(code="input_not_json")
        except Exception:
            return self._deny(inputs, "OPA cannot be reached")
        if reply.result is None and len(inputs) > 1:
            # An error ends the whole query, so halve the batch until it stands alone.
            middle = len(inputs) // 2
            return await self._apart([inputs[:middle], inputs[middle:]])
        return verdicts_in(reply, len(inputs), self.revision)

    async def _apart(self, batches: list[list[dict[str, Any]]]) -> list[Verdict]:
        parts = await asyncio.gather(*map(self._evaluate, batches))
        return [verdict for part in parts for verdict in part]

    def _deny(self, inputs: list[dict[str, Any]], reason: str) -> list[Verdict]:
        return [outage(reason, self.revision)] * len(inputs)

    async def healthy(self) -> bool:
        try:
            async with asyncio.timeout(self._timeout / SECOND):
                result = (await self._client.ask([])).result
        except Exception:
            return False
        return result is not None and result.revision == self.revision

    async def close(self) -> None:
        """Evaluations in flight finish first."""
        while self._in_flight:
            self._idle.clear()
            await self._idle.wait()
        await self._resources.aclose()
