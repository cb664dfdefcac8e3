"""The stream that recent messages on a subject suggest."""

import re
from collections.abc import Iterable
from functools import partial

from cep.adapters import propose_mapping
from portal.core.db.connections import in_thread
from portal.core.names import unused_name
from portal.streams.adapters.samples import recent_messages
from portal.streams.schemas import LeftOut, Proposal, ProposalParams, ProposedColumn
from portal.traffic.access import BusReader

_SAMPLED_MESSAGES = 200


async def propose_stream(reader: BusReader, params: ProposalParams, stream_names: Iterable[str]) -> Proposal:
    messages = await recent_messages(reader, params.subject, _SAMPLED_MESSAGES)
    propose = partial(propose_mapping, each=params.each, own_zone=params.own_zone)
    mapping = await in_thread(propose, messages, reader.bus.syntax, params.subject, reader.decoder)
    words = re.findall(r"[A-Za-z][A-Za-z0-9]*", params.subject)[-2:]
    name = "".join(word[0].upper() + word[1:] for word in words)[:50] or "Messages"
    return Proposal(
        stream=unused_name(name, stream_names),
        columns=[ProposedColumn(**column._asdict()) for column in mapping.columns],
        each=mapping.each,
        arrays=mapping.arrays,
        time_zone=mapping.time_zone,
        zone_reason=mapping.zone_reason,
        left_out=[LeftOut(**each._asdict()) for each in mapping.left_out],
        sampled=len(messages),
    )
