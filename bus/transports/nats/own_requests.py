"""How Busboard's own API requests are told from a bus's traffic."""

from collections.abc import Mapping

import msgspec

from bus.message import Message

CLIENT_NAME = "busboard-jetstream"
INSTALLATION_CLIENT = "busboard"
INSTALLATION_CLIENTS = (INSTALLATION_CLIENT, CLIENT_NAME)
# Below _INBOX, since that is where a user with restricted permissions may usually subscribe.
INBOX_PREFIX = f"_INBOX.{CLIENT_NAME}."
SUBJECT_PREFIXES = ("$JS.", "$SYS.REQ.", INBOX_PREFIX)

# The server's audit advisory names neither the client nor the inbox, but it quotes the request.
# So each request opens with white space that nobody else writes; an extra field might be refused.
_OPENING = "{\t  \t \t"
_AUDIT_SUBJECT = "$JS.EVENT.ADVISORY.API"
_AUDITED_OPENING = b'"request":' + msgspec.json.encode(_OPENING).removesuffix(b'"')


def request_body(fields: Mapping[str, object]) -> bytes:
    return _OPENING.encode() + msgspec.json.encode(fields).removeprefix(b"{")


def is_own(message: Message) -> bool:
    """A request, its reply, or the server's audit advisory about it."""
    if message.subject == _AUDIT_SUBJECT:
        return _AUDITED_OPENING in message.payload
    return (message.reply or message.subject).startswith(INBOX_PREFIX)
