"""An OpenID Connect provider that logs in whoever `claims` describes, and checks what a real one would."""

import base64
import hashlib
import json
import secrets
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote_plus, urlencode, urlsplit

import jwt


class Provider(ThreadingHTTPServer):
    client_id, secret = "busboard", "the-client-secret-of-at-least-32-bytes"

    wants_basic = False

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        # What its description says in place of the usual, and where its token endpoint redirects to.
        self.described, self.moved_to = {}, None
        self.url = f"http{'s' * bool(tls)}://127.0.0.1:{self.server_port}"
        self.claims, self.token_claims, self.requests = {}, {}, {}

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()

    def token_for(self, form):
        asked = self.requests.pop(form["code"])
        challenge = base64.urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest())
        expected = (self.secret, asked["redirect_uri"], asked["code_challenge"])
        if (
            self.secret_in_header if self.wants_basic else form.get("client_secret"),
            form["redirect_uri"],
            challenge.decode().rstrip("="),
        ) != expected:
            return None
        claims = {"iss": self.url, "aud": self.client_id, "exp": time.time() + 60, "sub": self.claims["sub"]}
        return {"access_token": "opaque", "id_token": jwt.encode(claims | self.token_claims, self.secret)}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        provider, address = self.server, urlsplit(self.path)
        if address.path == "/authorize":
            asked, code = dict(parse_qsl(address.query)), secrets.token_hex(8)
            provider.requests[code] = asked
            back = f"{asked['redirect_uri']}?{urlencode({'code': code, 'state': asked['state']})}"
            self._answer(302, {}, Location=back)
        elif address.path == "/userinfo":
            self._answer(200, provider.claims)
        else:
            parts = {"authorization": "authorize", "token": "token", "userinfo": "userinfo"}
            endpoints = {f"{name}_endpoint": f"{provider.url}/{path}" for name, path in parts.items()}
            self._answer(
                200,
                {"issuer": provider.url, "jwks_uri": f"{provider.url}/keys"} | endpoints | provider.described,
            )

    def do_POST(self):
        basic = base64.b64decode(self.headers.get("Authorization", "").removeprefix("Basic ")).decode()
        self.server.secret_in_header = unquote_plus(basic.partition(":")[2])
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        if self.server.moved_to:
            self._answer(307, {}, Location=self.server.moved_to)
            return
        token = self.server.token_for(form)
        self._answer(200 if token else 401, token or {"error": "invalid_client", "you sent": form})

    def _answer(self, status, body, **headers):
        content = json.dumps(body).encode()
        self.send_response(status)
        for name, value in (
            headers | {"Content-Type": "application/json", "Content-Length": len(content)}
        ).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *arguments):
        pass
