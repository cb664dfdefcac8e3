"""One message as a <message> element."""

import base64
from contextlib import suppress
from xml.etree.ElementTree import Element

from bus.codecs import CodecError, encode, rendezvous
from bus.errors import BusboardError
from bus.files.base import DETAILS, detail_texts, read_payload, read_time, with_details, written_details
from bus.files.xml.fields import add_fields, read_fields
from bus.files.xml.markup import ElementError, attributes_of, children_of, new_element, text_of
from bus.limits import MAX_DECODED_BYTES
from bus.message import Message
from bus.times import format_time

# An element takes some hundred bytes of memory.
MAX_ELEMENTS = max(MAX_DECODED_BYTES // 32, 1000)

_ATTRIBUTES = ("subject", "reply", "time", *DETAILS)
_PAYLOADS = ("rendezvous", "text", "base64")


def to_element(message: Message) -> Element:
    attributes = {"subject": message.subject}
    if message.reply:
        attributes["reply"] = message.reply
    if message.time_us:
        attributes["time"] = format_time(message.time_us)
    if details := written_details(message):
        attributes |= detail_texts(details)
    element = new_element("message", attributes)
    element.extend([new_element("header", {"name": name}, value) for name, value in message.headers])
    if message.payload:
        element.append(_payload_element(message.payload, MAX_ELEMENTS - len(element) - 1))
    return element


def _payload_element(payload: bytes, max_elements: int) -> Element:
    if rendezvous.sniff(payload) and len(payload) <= MAX_DECODED_BYTES:
        with suppress(CodecError):
            element = add_fields(Element("rendezvous"), rendezvous.decode(payload))
            if len(payload) <= max_elements or sum(1 for _ in element.iter()) <= max_elements:
                return element
    if b"\0" not in payload:
        with suppress(UnicodeDecodeError):
            return new_element("text", {}, payload.decode())
    return new_element("base64", {}, base64.b64encode(payload).decode())


def from_element(element: Element) -> Message:
    """Raises ElementError. The element's own tag is not looked at."""
    attributes = attributes_of(element, _ATTRIBUTES)
    if "subject" not in attributes:
        raise ElementError(element, f'the subject is missing; write <{element.tag} subject="orders.new">')
    parts = children_of(element, "header", *_PAYLOADS)
    headers = tuple(_header(part) for part in parts if part.tag == "header")
    payloads = [part for part in parts if part.tag != "header"]
    if len(payloads) > 1:
        raise ElementError(
            payloads[1], f"a message has one payload; remove <{payloads[0].tag}> or <{payloads[1].tag}>"
        )
    try:
        payload = _payload(payloads[0]) if payloads else b""
        time_us = read_time(attributes.get("time"))
        message = Message(attributes["subject"], payload, time_us, attributes.get("reply") or None, headers)
        return with_details(message, attributes)
    except ElementError:
        raise
    except BusboardError as error:
        raise ElementError(element, str(error)) from None


def _header(element: Element) -> tuple[str, str]:
    attributes = attributes_of(element, ("name",))
    if "name" not in attributes:
        raise ElementError(element, 'the header has no name; write <header name="hop">a</header>')
    return attributes["name"], text_of(element)


def _payload(element: Element) -> bytes:
    attributes_of(element, ())
    if element.tag == "rendezvous":
        return encode(read_fields(element), "rendezvous")
    text = text_of(element)
    return read_payload(text, None) if element.tag == "text" else read_payload(None, text)
