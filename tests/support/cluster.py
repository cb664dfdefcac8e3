"""compose.yaml's own commands, two of each, as separate processes on PostgreSQL and a shared Redis."""

import secrets
import shlex
import subprocess
from contextlib import ExitStack
from pathlib import Path

import httpx
import yaml

from tests.support.installation import START_SECONDS, Installation
from tests.support.servers import PostgresServer, RedisServer, free_port
from tests.support.waiting import wait_for

SERVICES = yaml.safe_load((Path(__file__).parents[2] / "compose.yaml").read_text())["services"]


class Member:
    """It has a data folder and a host name of its own, as a container would."""

    def __init__(self, cluster, service, number):
        self.service, self.name, self.process = service, f"{service}{number}", None
        self.log_file = cluster.folder / f"{self.name}.log"
        program, *arguments = SERVICES[service]["command"]
        assert program == "busboard"
        if service == "web":
            # Containers each have a network of their own. The later option wins.
            self.port = free_port()
            self.url = f"http://127.0.0.1:{self.port}"
            arguments += ["--host", "127.0.0.1", "--port", str(self.port)]
        self._cluster, self._command = cluster, [*cluster.command, *arguments]

    def start(self):
        own = {"BUSBOARD_HOME": str(self._cluster.folder / self.name), "BUSBOARD_HOST": self.name}
        with self.log_file.open("ab") as log:
            self.process = subprocess.Popen(
                self._command,
                env=self._cluster.environment | own,
                cwd=self._cluster.folder,
                stdout=log,
                stderr=log,
            )

    def kill(self):
        self.process.kill()
        self.process.wait()

    def is_ready(self):
        try:
            return httpx.get(f"{self.url}/readyz", trust_env=False).is_success
        except httpx.TransportError:
            return False


class Cluster(Installation):
    """With `redis_url`, it starts no Redis of its own."""

    def __init__(self, folder, redis_url=None, **environment):
        super().__init__(
            folder,
            BUSBOARD_SECRET_KEY=secrets.token_hex(),
            BUSBOARD_FILES=str(folder / "files"),
            **environment,
        )
        self._redis_url, self._stack = redis_url, ExitStack()
        own = [name for name, service in SERVICES.items() if "build" in service and name != "migrate"]
        self.members = [Member(self, service, number) for service in own for number in (1, 2)]
        self.url = self.each("web")[0].url

    def each(self, service):
        return [member for member in self.members if member.service == service]

    def start(self):
        self.postgres = self._stack.enter_context(PostgresServer(self.folder))
        if not self._redis_url:
            settings = shlex.split(SERVICES["redis"]["command"])[1:]
            self.redis = self._stack.enter_context(RedisServer(self.folder, arguments=settings))
        self.environment |= {"DATABASE_URL": self.postgres.url, "REDIS_URL": self.redis_url}
        self.run(*SERVICES["migrate"]["command"][1:])
        for member in self.members:
            member.start()
        self.wait_until_whole()
        return self

    def wait_until_whole(self):
        def is_whole():
            assert all(member.process.poll() is None for member in self.members), self.output
            status = self.poll("/status") if all(member.is_ready() for member in self.each("web")) else {}
            states = {each["state"] for each in status.get("components", ())}
            loads = [each["components"] for each in status.get("workers", ())]
            is_even = len(loads) == len(self.each("worker")) and max(loads) - min(loads) <= 2 and min(loads)
            # A killed worker is listed, with what it ran, until its lease ends.
            pids = {each["pid"] for each in status.get("workers", ())}
            are_alive = pids == {member.process.pid for member in self.each("worker")}
            return is_even and are_alive and states <= {"running", "disabled"}

        wait_for(is_whole, START_SECONDS)

    def stop(self):
        with self._stack:
            for member in self.members:
                if member.process:
                    member.kill()

    def holder_of(self, kind, name):
        pid = self.worker_holding(kind, name).pid
        return next(member for member in self.members if member.process.pid == pid)

    def client_of(self, web):
        client = self.client()
        client.base_url = f"{web.url}/api/v1"
        return client

    @property
    def output(self):
        return "".join(
            f"--- {each.name}\n{each.log_file.read_text()}" for each in self.members if each.process
        )

    @property
    def redis_url(self):
        return self._redis_url or self.redis.url
