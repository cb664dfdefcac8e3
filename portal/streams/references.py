"""What queries use. Adapters and tables name theirs by foreign keys."""

from collections.abc import Iterator

from portal.configuration.plans import Reference
from portal.configuration.services import admin_address
from portal.streams.models import Query, Stream


def target_of_stream(stream: Stream) -> str:
    return f"table {stream.table_name}" if stream.table_name else f"stream {stream}"


def query_references() -> Iterator[Reference]:
    targets = {stream.name: target_of_stream(stream) for stream in Stream.objects.all()}
    for query in Query.objects.all():
        for name in targets.keys() & {*query.reads, *query.writes}:
            yield Reference(f"query {query}", targets[name], href=admin_address(query))
