"""Questions about a bus's subjects."""

from bus.subjects import SubjectError
from bus.times import format_time
from portal.core.errors import ParameterError
from portal.core.http.pagination import page_of
from portal.traffic.access import BusReader
from portal.traffic.messages.lookup import last_message_row
from portal.traffic.schemas import SubjectCount, SubjectList, SubjectParams, SubjectSummary


def _pattern(reader: BusReader, part: str, text: str) -> str:
    """Empty for all subjects, which not every syntax has a pattern for."""
    pattern = reader.bus.syntax.trim(text)
    try:
        if pattern:
            reader.bus.syntax.check_pattern(pattern)
    except SubjectError as error:
        raise ParameterError(part, str(error), 0, len(text)) from None
    return pattern


async def list_subjects(reader: BusReader, params: SubjectParams) -> SubjectList:
    pattern = _pattern(reader, "match", params.match)
    matches = reader.bus.syntax.matcher([pattern]) if pattern else lambda _: True
    index = reader.subjects()
    await index.refresh()
    names, next_cursor = page_of(index.tree.names_in_order(), params, matches)
    leaves = [index.tree.leaves[name] for name in names]
    items = [
        SubjectCount(subject=leaf.subject, count=leaf.count, last_seen=format_time(leaf.last_us))
        for leaf in leaves
    ]
    return SubjectList(items=items, next=next_cursor)


async def summarise(reader: BusReader, text: str) -> SubjectSummary:
    pattern, index = _pattern(reader, "subject", text), reader.subjects()
    extent = await index.refresh()
    nodes = list(index.matching(pattern))
    count = sum(node.count for node in nodes)
    newest = max(nodes, key=lambda node: node.sequence) if count else None
    while newest and newest.children:
        newest = max(newest.children, key=lambda node: node.sequence)
    last = await last_message_row(reader, extent, newest.subject, newest.sequence) if newest else None
    buffered = await index.count_buffered(pattern, extent)
    # One inbox, or a subject that gave way, has no count of its own.
    return SubjectSummary(count=max(count, buffered), buffered=buffered, last=last)
