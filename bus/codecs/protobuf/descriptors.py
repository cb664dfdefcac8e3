"""The descriptor sets that protoc writes, and the message types in them."""

import re
from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from graphlib import CycleError, TopologicalSorter
from importlib import import_module

from google.protobuf import descriptor_pool, message_factory
from google.protobuf.descriptor_pb2 import DescriptorProto, FileDescriptorProto, FileDescriptorSet
from google.protobuf.message import DecodeError

from bus.codecs.base import CodecError
from bus.codecs.protobuf.reader import MessageType

_COMMAND = "protoc --include_imports --descriptor_set_out=types.desc FILE.proto"
_SOURCE = re.compile(rb"(?m)^(?:\xef\xbb\xbf)?\s{0,80}(?:(?:syntax|edition) *=|message +\w+\s*\{)")
_WELL_KNOWN = re.compile(
    r"google/protobuf/(any|api|descriptor|duration|empty|field_mask|source_context|struct|timestamp|type|wrappers)"
    r"\.proto"
)
_LISTED_TYPES = 20


class DescriptorSet:
    """Raises CodecError unless every type in it can be used."""

    def __init__(self, data: bytes) -> None:
        files = _read_files(data)
        names = (name for file in files.values() for name in _type_names(file.package, file.message_type))
        self.type_names = sorted(names, key=lambda name: (name.startswith("google."), name))
        if not self.type_names:
            raise CodecError(
                "this descriptor set has no message types; give protoc the file that defines them"
            )
        self._pool = descriptor_pool.DescriptorPool()
        for file in _imports_first(files):
            try:
                self._pool.AddSerializedFile(file.SerializeToString())
            except (TypeError, KeyError) as error:
                raise CodecError(
                    f"{file.name} in this descriptor set is not sound ({error}); make it again with: {_COMMAND}"
                ) from None

    def message_type(self, name: str) -> MessageType:
        """The package may be left out where that leaves no doubt."""
        wanted = name.removeprefix(".")
        found = [wanted] if wanted in self.type_names else self._ending_in(wanted)
        if len(found) > 1:
            raise CodecError(f"{name!r} could be {' or '.join(found[:_LISTED_TYPES])}; write it in full")
        if not found:
            raise CodecError(f"the descriptor set has no message type {name[:200]!r}; {self._advice(wanted)}")
        return MessageType(message_factory.GetMessageClass(self._pool.FindMessageTypeByName(found[0])))

    def _ending_in(self, name: str) -> list[str]:
        return [known for known in self.type_names if known.endswith(f".{name}")]

    def _advice(self, name: str) -> str:
        if close := get_close_matches(name[:200], self.type_names, n=1, cutoff=0.8):
            return f"did you mean {close[0]}?"
        more = ", …" if len(self.type_names) > _LISTED_TYPES else ""
        return f"use one of {', '.join(self.type_names[:_LISTED_TYPES])}{more}"


def _read_files(data: bytes) -> dict[str, FileDescriptorProto]:
    try:
        files = {file.name: file for file in FileDescriptorSet.FromString(data).file}
    except DecodeError:
        files = {}
    if files and all(name and isinstance(name, str) for name in files):
        return files
    # Without its NULs, UTF-16 source looks like any other.
    is_source = _SOURCE.search(data.replace(b"\0", b"").removeprefix(b"\xff\xfe"))
    what = ".proto source, not a descriptor set" if is_source else "not a descriptor set"
    raise CodecError(f"this is {what}; make one with: {_COMMAND}")


def _type_names(scope: str, messages: Iterable[DescriptorProto]) -> Iterator[str]:
    for message in messages:
        if not message.options.map_entry:
            name = f"{scope}.{message.name}".removeprefix(".")
            yield name
            yield from _type_names(name, message.nested_type)
        elif {(each.name, each.number) for each in message.field} != {("key", 1), ("value", 2)}:
            raise CodecError(
                f"the map {scope}.{message.name} lacks its key or its value; make the set again with: {_COMMAND}"
            )


def _imports_first(given: dict[str, FileDescriptorProto]) -> list[FileDescriptorProto]:
    files, waiting = dict(given), list(given.values())
    while waiting:
        file = waiting.pop()
        for name in file.dependency:
            if name not in files:
                files[name] = _well_known_file(name, file.name)
                waiting.append(files[name])
    try:
        order = TopologicalSorter({name: file.dependency for name, file in files.items()}).static_order()
        return [files[name] for name in order]
    except CycleError as error:
        raise CodecError(f"{error.args[1][0]} imports itself; make the set again with: {_COMMAND}") from None


def _well_known_file(name: str, importer: str) -> FileDescriptorProto:
    match = _WELL_KNOWN.fullmatch(str(name))
    if match is None:
        raise CodecError(
            f"{importer} imports {name}, which this descriptor set lacks; make it again with: {_COMMAND}"
        )
    module = import_module(f"google.protobuf.{match[1]}_pb2")
    return FileDescriptorProto.FromString(module.DESCRIPTOR.serialized_pb)
