"""Production's shape on one machine: Temporal, PostgreSQL, and several gateways and workers."""

from textwrap import dedent

from interlock_core.processes import binaries
from tests.harness.caller import Caller
from tests.harness.postgres import shared_postgres
from tests.harness.process import Process, accepts
from tests.harness.project import COMMAND, Project
from tests.harness.waiting import eventually, free_port


class Temporal(Process):
    def __init__(self, folder):
        port = free_port()
        self.address, self.database = f"127.0.0.1:{port}", folder / "temporal.db"
        folder.mkdir(parents=True, exist_ok=True)
        command = [
            *(binaries.find("temporal"), "server", "start-dev", "--headless", "--ip", "127.0.0.1"),
            *("--port", port, "--db-filename", self.database, "--log-level", "error"),
            *("--sqlite-pragma", "journal_mode=WAL", "--sqlite-pragma", "synchronous=NORMAL"),
        ]
        env = {"HOME": str(folder), "TEMPORAL_VERSION_CHECK_DISABLED": "1", "GOGC": "300"}
        super().__init__(command, folder / "temporal.log", lambda p: "Server:" in p.log, env=env)


class Role(Process):
    """One `interlock serve` or `interlock worker`. A worker's OPA is `children("opa")`."""

    def __init__(self, project, name, role, port=None):
        metrics_port = free_port()
        self.url = port and f"http://127.0.0.1:{port}"
        self.metrics_url = f"http://127.0.0.1:{metrics_port}/metrics"
        command = [*COMMAND, role, "--metrics-listen", f"127.0.0.1:{metrics_port}"]
        super().__init__(
            [*command, *(["--listen", f"127.0.0.1:{port}"] if port else [])],
            project.folder / f"{name}.log",
            lambda _: accepts(port) if port else "is taking actions" in self.log,
            cwd=project.folder,
            env=project.env,
        )

    def serving(self, caller):
        """The same agent or person, calling this gateway."""
        return Caller(caller.name, caller.token, self.url)


class Cluster(Project):
    """A Project whose `url` is its first gateway's.

    `store_url` defaults to a new database on the shared PostgreSQL. To put a proxy in front of
    Temporal, pass your own `temporal` and the proxy's `temporal_address`.
    """

    def __init__(
        self,
        folder,
        config="",
        policy=None,
        *,
        gateways=1,
        workers=1,
        store_url=None,
        temporal=None,
        temporal_address=None,
        **options,
    ):
        self.store_url = store_url or shared_postgres().new_database()
        self.temporal = temporal or Temporal(folder / "temporal")
        self._owned = [] if temporal else [self.temporal]
        self._services = f"""
            [store]
            url = "{self.store_url}"
            master_key = "{"0123456789abcdef" * 4}"
            [temporal]
            address = "{temporal_address or self.temporal.address}"
            task_queue = "{folder.name}"
        """
        super().__init__(folder, config, policy, **options)
        ports = [self.port, *(free_port() for _ in range(gateways - 1))]
        self.gateways = [Role(self, f"serve-{n}", "serve", port) for n, port in enumerate(ports)]
        self.workers = [Role(self, f"worker-{n}", "worker") for n in range(workers)]

    def configure(self, config):
        super().configure(dedent(self._services) + dedent(config))

    @property
    def log(self):
        return "".join(role.log_file.read_text() for role in self.gateways + self.workers)

    def start(self):
        """Starts whatever is not running."""
        try:
            for group in ([self.temporal, *self.gateways], self.workers):
                for each in [each.launch() for each in group if not each.alive]:
                    eventually(each.is_ready, 120)
            eventually(lambda: not self.workers or self.is_ready())
        except BaseException:
            self.kill()
            raise
        return self

    def is_ready(self):
        return Caller("probe", "none", self.url).http.get("/readyz").is_success

    def kill(self):
        for each in (*self.gateways, *self.workers, *self._owned):
            each.kill()

    stop = kill
