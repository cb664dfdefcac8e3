"""The hosts and listeners of a service, as far as its advisories tell. No I/O."""

from contextlib import suppress

from bus.message import Message
from bus.times import SECOND_US
from bus.transports.daemons import Client, DaemonReports, Host, LossReport
from bus.transports.rendezvous.advisories import Advisory, loss_in, read_advisory

MAX_HOSTS = 2000
MAX_LISTENS = 50_000
MAX_LOSSES = 50

# HOST.STATUS's cumulative counters.
COUNTERS = {
    "ms": "messages_sent",
    "mr": "messages_received",
    "bs": "bytes_sent",
    "br": "bytes_received",
    "rx": "retransmitted",
    "pm": "packets_missed",
    "idl": "inbound_loss",
    "odl": "outbound_loss",
}


class Network(DaemonReports):
    def host_of(self, session: str) -> str:
        with suppress(ValueError):
            if len(address := bytes.fromhex(session.partition(".")[0])) == 4:
                return ".".join(map(str, address))
        return ""

    def add(self, message: Message) -> None:
        advisory = read_advisory(message)
        if advisory is None:
            return
        if loss := loss_in(message):
            self.losses = [LossReport(message.time_us, loss.text), *self.losses[: MAX_LOSSES - 1]]
        match advisory.name.split(".", 2):
            case ["RVD", "CONNECTED"]:
                # Whoever left while we were away did so unheard.
                self.clients, self.held, self.left_out = {}, 0, 0
            case ["HOST", change, host_id]:
                self._on_host(change, host_id, advisory, message.time_us)
            case ["SESSION", "START", _]:
                if client := self._client(advisory.text("id")):
                    client.user = advisory.text("userid")
            case ["SESSION", "STOP", _]:
                self._forget(advisory.text("id"))
            case ["UNREACHABLE", "TRANSPORT", session]:
                self._forget(session)
            case ["LISTEN", change, pattern] if not pattern.startswith(("_INBOX.", "_RV.")):
                self._on_listen(change, advisory.text("id"), pattern, advisory.number("refcnt"))

    def _on_host(self, change: str, host_id: str, advisory: Advisory, time_us: int) -> None:
        if host_id not in self.hosts and len(self.hosts) >= MAX_HOSTS:
            self.left_out += 1
            return
        host = self.hosts.setdefault(host_id, Host(advisory.text("hostaddr") or host_id))
        host.stopped, host.version = change == "STOP", advisory.text("ver") or host.version
        if change == "STATUS":
            _take_status(host, advisory, time_us)
        else:
            host.totals, host.rates, host.uptime_seconds, host.clients = {}, {}, None, None
            for session in (
                [name for name in self.clients if name.startswith(f"{host_id}.")] if host.stopped else ()
            ):
                self._forget(session)
        host.seen_us = time_us

    def _has_room(self) -> bool:
        has_room = self.held < MAX_LISTENS
        self.held += has_room
        self.left_out += not has_room
        return has_room

    def _client(self, session: str) -> Client | None:
        if session and session not in self.clients and self._has_room():
            self.clients[session] = Client()
        return self.clients.get(session)

    def _forget(self, session: str) -> None:
        if client := self.clients.pop(session, None):
            self.held -= 1 + len(client.patterns)

    def _on_listen(self, change: str, session: str, pattern: str, remaining: int | None) -> None:
        if change == "START":
            client = self._client(session)
            if client and pattern not in client.patterns and self._has_room():
                client.patterns[pattern] = None
        elif not remaining and pattern in self.clients.get(session, Client()).patterns:
            del self.clients[session].patterns[pattern]
            self.held -= 1


def _take_status(host: Host, advisory: Advisory, time_us: int) -> None:
    totals = {name: count for key, name in COUNTERS.items() if (count := advisory.number(key)) is not None}
    uptime = advisory.number("up")
    has_restarted = any(count < host.totals.get(name, 0) for name, count in totals.items())
    if host.totals and not has_restarted:
        earlier, seconds = host.totals, (time_us - host.seen_us) / SECOND_US
    else:  # with one report, the best there is are the means since the daemon started
        earlier, seconds = {}, float(uptime or 0)
    if seconds >= 0.1:
        host.rates = {
            name: round((count - earlier.get(name, 0)) / seconds, 2) for name, count in totals.items()
        }
    host.totals, host.uptime_seconds, host.clients = totals, uptime, advisory.number("cc")
