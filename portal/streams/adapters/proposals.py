"""The stream that recent messages on a subject suggest."""

import re
from collections.abc import Iterable

from cep.adapters import propose_columns
from portal.core.db.connections import in_thread
from portal.core.names import unused_name
from portal.streams.adapters.samples import recent_messages
from portal.streams.schemas import Proposal, ProposedColumn
from portal.traffic.access import BusReader

_SAMPLED_MESSAGES = 200


async def propose_stream(reader: BusReader, subject: str, stream_names: Iterable[str]) -> Proposal:
    messages = await recent_messages(reader, subject, _SAMPLED_MESSAGES)
    columns = await in_thread(propose_columns, messages, reader.decoder)
    words = re.findall(r"[A-Za-z][A-Za-z0-9]*", subject)[-2:]
    name = "".join(word[0].upper() + word[1:] for word in words)[:50] or "Messages"
    return Proposal(
        stream=unused_name(name, stream_names),
        columns=[ProposedColumn(**column._asdict()) for column in columns],
        sampled=len(messages),
    )
