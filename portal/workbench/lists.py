"""Reading and saving named lists of messages."""

from collections.abc import Iterable

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import QuerySet

from bus.errors import BusboardError
from bus.limits import MIB
from bus.log.messages import message_size
from bus.message import Message
from bus.text.sizes import size_text
from portal.accounts.audit import audit
from portal.accounts.roles import Principal, Role
from portal.core.db.validators import validate_name
from portal.core.errors import ConflictError, ParameterError
from portal.core.http.parameters import pick
from portal.workbench.models import MessageList

MAX_LIST_MESSAGES = 100_000
MAX_LIST_BYTES = 256 * MIB


def within_limits(messages: Iterable[Message]) -> list[Message]:
    """Reads no further than a list can hold."""
    taken: list[Message] = []
    size = 0
    for message in messages:
        taken.append(message)
        size += message_size(message)
        if len(taken) > MAX_LIST_MESSAGES or size > MAX_LIST_BYTES:
            raise BusboardError(
                f"a list holds up to {MAX_LIST_MESSAGES:,} messages or {size_text(MAX_LIST_BYTES)}, "
                f"and message {len(taken):,} is past that; split the messages into several lists"
            )
    return taken


def check_name(name: str) -> None:
    try:
        validate_name(name)
    except ValidationError as error:
        raise ParameterError("name", error.messages[0]) from None


def all_lists() -> QuerySet[MessageList]:
    """Without their messages, until those are asked for."""
    return MessageList.objects.defer("content")


def find_list(name: str) -> MessageList:
    found = MessageList.objects.filter(name=name).first()
    return found or pick("list", name, {each.name: each for each in all_lists()})


def list_messages(name: str) -> list[Message]:
    return find_list(name).messages()


def store_list(
    principal: Principal, name: str, messages: Iterable[Message], version: int | None = None
) -> MessageList:
    """`version` is the one that was read, or 0 for a new list. Without it, whatever is there is replaced."""
    principal.require(Role.OPERATOR)
    check_name(name)
    taken = within_limits(messages)
    with transaction.atomic():
        row = all_lists().select_for_update().filter(name=name).first()
        if version is not None and version != (row.version if row else 0):
            what = (
                "was deleted"
                if not row
                else "has been saved by someone else"
                if version
                else "exists already"
            )
            raise ConflictError(f"list {name} {what}; open it again, or save yours under another name")
        audit(principal, "change" if row else "create", f"list {name}", f"messages: {len(taken):,}")
        row = row or MessageList(name=name, owner=principal.name)
        row.hold(taken)
        row.save()
    return row


@transaction.atomic
def delete_list(principal: Principal, name: str) -> None:
    principal.require(Role.OPERATOR)
    row = pick("list", name, {each.name: each for each in all_lists()})
    audit(principal, "delete", f"list {row}")
    row.delete()
