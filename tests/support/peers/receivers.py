"""A mail server and a webhook on loopback, which keep what they get."""

import email.policy
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from aiosmtpd.controller import Controller

from tests.support.servers import free_port
from tests.support.waiting import PATIENCE_SECONDS, wait_for


class MailReceiver:
    def __init__(self, **options):
        self.port, self.mails = free_port(), []
        self.settings = {"host": "127.0.0.1", "port": self.port, "from": "Busboard <busboard@example.com>"}
        self._controller = Controller(
            self, "127.0.0.1", self.port, server_hostname="test", ready_timeout=30, **options
        )

    async def handle_DATA(self, server, session, envelope):
        self.mails.append(
            (envelope.rcpt_tos, email.message_from_bytes(envelope.content, policy=email.policy.default))
        )
        return "250 OK"

    def __enter__(self):
        self._controller.start()
        return self

    def __exit__(self, *exception):
        self._controller.stop()


class Webhook:
    """It answers with `status`, once `may_answer` is set."""

    def __init__(self, tls=None):
        self.headers = {}
        self.requests, self.notices, self.status, self.may_answer = [], [], 200, threading.Event()
        self.may_answer.set()
        hook = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body, status = json.loads(self.rfile.read(int(self.headers["Content-Length"]))), hook.status
                hook.requests.append(self.headers)
                hook.may_answer.wait(PATIENCE_SECONDS)
                hook.notices += [body] if status == 200 else []
                self.send_response(status)
                for name, value in hook.headers.items():
                    self.send_header(name, value)
                self.end_headers()

            def log_message(self, *arguments):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.handle_error = lambda *arguments: None  # a sender may be killed
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"http{'s' * bool(tls)}://127.0.0.1:{self._server.server_port}/hook"

    def action(self, **settings):
        return {"action": "webhook", "params": {"url": self.url}} | settings

    @property
    def alerts(self):
        return [alert for notice in self.notices for alert in notice["alerts"]]

    def states(self, count):
        wait_for(lambda: len(self.alerts) >= count)
        return [alert["state"] for alert in self.alerts]

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.may_answer.set()
        self._server.shutdown()
        self._server.server_close()
