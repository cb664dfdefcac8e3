import base64
import http.client
from contextlib import closing
from urllib.parse import SplitResult, quote, urlsplit

import msgspec

from bus.http_client import http_connection
from cep.rules import Action, ActionError, ActionParameter, Notice
from cep.rules.actions import Params

_TIMEOUT_SECONDS = 20
# The receiver has understood, and will not take it. Any other refusal may pass, or be mended in the admin.
_FINAL_STATUSES = (400, 410, 413, 415, 422)


def _address(params: Params) -> SplitResult:
    address = urlsplit(params["url"])
    if address.scheme not in ("http", "https") or not address.hostname or address.port == 0:
        raise ValueError("url is not a web address; write it like https://example.com/hook")
    if address.username:
        encoded = base64.b64encode(b"USER:PASSWORD").decode()
        raise ValueError(
            f"url holds a login, which would be shown; give it as authorization, like Basic {encoded}"
        )
    return address


class WebhookAction(Action):
    name = "webhook"
    label = "Webhook"
    description = "Posts the notice as JSON, with an Idempotency-Key"
    parameters = (
        ActionParameter("url", "URL", required=True),
        ActionParameter(
            "authorization", "Authorization", "The header's value, such as Bearer …", secret=True
        ),
        ActionParameter("text", "Text", "The JSON's `text`", default="${text}", multiline=True, tokens=True),
    )

    def check(self, params: Params) -> None:
        _address(params)
        if not params["authorization"].isprintable():
            raise ValueError("authorization holds a character that a header cannot; remove it")

    def text(self, notice: Notice, params: Params) -> str:
        return notice.body(params["text"])

    def details(self, notice: Notice, params: Params) -> str:
        return f"To {_address(params).netloc}"

    def perform(self, notice: Notice, params: Params) -> None:
        address = _address(params)
        body = msgspec.json.encode(notice.to_json() | {"text": self.text(notice, params)})
        headers: dict[str, str | bytes] = {
            "Content-Type": "application/json",
            "Idempotency-Key": notice.id,
            "User-Agent": "Busboard",
        }
        if authorization := params["authorization"].strip():
            headers["Authorization"] = authorization.encode(errors="surrogateescape")
        target = quote(f"{address.path or '/'}{'?' * bool(address.query)}{address.query}", "%/?&=+:;,@!$'()*")
        try:
            with closing(http_connection(address, _TIMEOUT_SECONDS)) as connection:
                connection.request("POST", target, body, headers)
                response = connection.getresponse()
        except OSError as error:
            raise ActionError(f"{address.netloc} failed: {error or type(error).__name__}") from None
        # Never in the receiver's words, which may repeat what it was sent.
        except http.client.HTTPException as error:
            raise ActionError(f"{address.netloc} did not answer in HTTP ({type(error).__name__})") from None
        if not 200 <= response.status < 300:
            phrase = http.client.responses.get(response.status, "")
            reason = f"{address.netloc} answered {response.status} {phrase}".strip()
            raise ActionError(reason, retry=response.status not in _FINAL_STATUSES)
