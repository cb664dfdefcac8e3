"""An input adapter's mapping, and its counts, which are kept in its checkpoint."""

from bus.codecs import UNBOUND, Decoder
from cep.adapters import InputMapping
from cep.columns import Schema
from portal.streams.log.checkpoints import AdapterCheckpoint
from portal.streams.models import Adapter


def input_mapping(adapter: Adapter, decoder: Decoder = UNBOUND) -> InputMapping:
    return InputMapping(
        adapter.stream.schema, adapter.sources, decoder, each=adapter.each, time_zone=adapter.time_zone
    )


def restore_counts(mapping: InputMapping, checkpoint: AdapterCheckpoint, schema: Schema) -> None:
    columns = dict(schema)
    mapping.misfits = {name: misfit for name, misfit in checkpoint.misfits.items() if name in columns}
    mapping.unreadable, mapping.without_items = checkpoint.unreadable, checkpoint.without_items


def store_counts(mapping: InputMapping, checkpoint: AdapterCheckpoint) -> None:
    checkpoint.misfits, checkpoint.unreadable = mapping.misfits, mapping.unreadable
    checkpoint.without_items = mapping.without_items
