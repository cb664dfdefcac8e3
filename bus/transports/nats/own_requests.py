"""How Busboard's own JetStream requests are told from a bus's traffic."""

from bus.message import Message

CLIENT_NAME = "busboard-jetstream"
# Below _INBOX, since that is where a user with restricted permissions may usually subscribe.
INBOX_PREFIX = f"_INBOX.{CLIENT_NAME}."
SUBJECT_PREFIXES = ("$JS.", INBOX_PREFIX)

_AUDIT_SUBJECT = "$JS.EVENT.ADVISORY.API"
_AUDITED_NAME = f'"name":"{CLIENT_NAME}"'.encode()


def is_own(message: Message) -> bool:
    """A request, its reply, or the server's audit advisory about it."""
    if message.subject == _AUDIT_SUBJECT:
        return _AUDITED_NAME in message.payload
    return (message.reply or message.subject).startswith(INBOX_PREFIX)
