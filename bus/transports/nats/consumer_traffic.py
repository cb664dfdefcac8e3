"""What JetStream and its clients send to hand a stored message over. None of it is a publication."""

import re

from bus.message import Message
from bus.transports.nats.interest import is_inbox
from bus.transports.nats.parser import STATUS_HEADER

ACK_PREFIX = "$JS.ACK."
_PULL_PREFIX = re.compile(r"\$JS\.(?:[^.]+\.)?API\.CONSUMER\.MSG\.NEXT\.").match
_FLOW_CONTROL_PREFIX = "$JS.FC."
_is_receipt = re.compile(
    rb'\{"stream":"[^"]+", ?(?:"domain":"[^"]*", ?)?"seq":\d+(?:, ?"(?:duplicate|val|batch|count)":[^,}]+)*\}'
).fullmatch
# A heartbeat, and the ways in which a pull request ends. 503 is core NATS's own.
_CONSUMER_STATUSES = ("100", "404", "408", "409", "423")
_ACK_KINDS = {
    b"-NAK": "Negative acknowledgement",
    b"+WPI": "Progress report",
    b"+TER": "Termination",
}
_MAX_AWAITED = 10_000


def label(message: Message) -> str | None:
    """What a message is, if it is consumer traffic on its face."""
    subject = message.subject
    # A delivery bears the subject on which its message was once published.
    if message.reply and message.reply.startswith(ACK_PREFIX):
        return f"Delivery {_describe(message.reply)}"
    if subject.startswith("$JS."):
        if subject.startswith(ACK_PREFIX):
            return f"{_ACK_KINDS.get(message.payload[:4], 'Acknowledgement')} {_describe(subject)}"
        if subject.startswith(_FLOW_CONTROL_PREFIX):
            return "Flow control"
        if prefix := _PULL_PREFIX(subject):
            return f"Pull request to {subject[prefix.end() :].replace('.', ' > ')}"
    elif not message.payload:
        name, value = message.headers[0] if message.headers else ("", "")
        if name == STATUS_HEADER and value.startswith(_CONSUMER_STATUSES):
            return f"Consumer status {value}"
    elif _is_receipt(message.payload) and is_inbox(subject):
        return "Stream's acknowledgement of a publication"
    return None


def _describe(address: str) -> str:
    tokens = address.split(".")[2:]
    # The longer form begins with a domain and an account's hash.
    stream, consumer, attempt, sequence, *_ = [*(tokens[2:] if len(tokens) > 7 else tokens), "", "", "", ""]
    again = f", attempt {attempt}" if attempt not in ("", "1") else ""
    return f"of #{sequence} to {stream} > {consumer}{again}"


class Sorter:
    """Parts what one connection hears into publications and consumer traffic."""

    def __init__(self) -> None:
        # The reply subjects of acknowledgements, whose confirmation is an empty message like any other.
        self._awaited: dict[str, None] = {}

    def sort(self, messages: list[Message]) -> tuple[list[Message], list[Message]]:
        publications: list[Message] = []
        consumer_traffic: list[Message] = []
        for message in messages:
            (consumer_traffic if self._is_consumer_traffic(message) else publications).append(message)
        return publications, consumer_traffic

    def _is_consumer_traffic(self, message: Message) -> bool:
        if message.reply and message.subject.startswith(ACK_PREFIX):
            self._awaited[message.reply] = None
            if len(self._awaited) > _MAX_AWAITED:
                del self._awaited[next(iter(self._awaited))]
        elif not message.payload and message.subject in self._awaited:
            del self._awaited[message.subject]
            return True
        return label(message) is not None
