"""What followers and leaders say to each other, as MessagePack. Any of it may be lost, late or repeated."""

import msgspec

from bus.errors import BusboardError
from cep.columns import Row
from cep.row_batches import columns_of, decode_rows, relabelled
from cep.tables.layout import Layout

VERSION = 1


class ProtocolMessage(msgspec.Struct, kw_only=True, tag=True):
    version: int = VERSION
    # A reply has its request's.
    id: str = ""
    partition: int = 0


class Check(ProtocolMessage):
    """Answered once the leader has applied every write that was acknowledged before."""

    # A writer that waits only for its own gives the sequence number that follows them.
    before: int = 0


class Bulk(ProtocolMessage):
    # Empty for the first batch.
    image: str = ""
    offset: int = 0
    limit: int = 1000


class Checked(ProtocolMessage, kw_only=True):
    number: int
    checksum: int
    layout: Layout
    # In the delta stream: nothing before it has a higher number.
    position: str = ""


class Batch(Checked, kw_only=True):
    """Part of an image: the rows as they were at one number."""

    image: str
    offset: int
    total: int
    rows: bytes


class Changes(ProtocolMessage, kw_only=True):
    """Delta rows with their columns, as cep.row_batches encodes them."""

    rows: bytes

    @classmethod
    def of(cls, layout: Layout, partition: int, stored: bytes) -> "Changes":
        """From a batch of the delta stream."""
        return cls(partition=partition, rows=relabelled(stored, layout.stored_deltas, layout.delta_columns))

    def deltas(self, layout: Layout) -> list[Row]:
        """None for a copy with other columns: its next check has it load the table again."""
        columns = layout.delta_columns
        return decode_rows(self.rows, columns).rows if columns_of(self.rows) == columns else []


_decode = msgspec.msgpack.Decoder(Check | Bulk | Checked | Batch | Changes).decode


def read_said(data: bytes) -> ProtocolMessage:
    try:
        said: ProtocolMessage = _decode(data)
    except msgspec.DecodeError as error:
        raise BusboardError(f"this is no message of a table's replication: {error}") from None
    if said.version > VERSION:
        raise BusboardError("the table's other side is a later Busboard; upgrade this one")
    return said
