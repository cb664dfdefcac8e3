"""A table's rows under another key, or in another number of partitions."""

from cep.columns import Row
from cep.row_batches import reshaped
from cep.tables.copy import Copy
from cep.tables.layout import Layout


class Redistribution:
    """Of rows that come to have one key, the first stays. One without a key is left out."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self.copies = [Copy(layout, partition) for partition in range(layout.partitions)]
        self.merged = self.keyless = 0

    def add(self, rows: list[Row], earlier: Layout) -> None:
        layout = self._layout
        rows = reshaped(rows, earlier.stored_columns, layout.stored_columns)
        keyless = set(layout.keyless(rows))
        rows = [row for index, row in enumerate(rows) if index not in keyless]
        self.keyless += len(keyless)
        shares: list[dict[object, Row]] = [{} for _ in self.copies]
        for key, partition, row in zip(
            map(layout.key_of, rows), layout.partitions_of(rows), rows, strict=True
        ):
            if key not in self.copies[partition].rows:
                shares[partition].setdefault(key, row)
        self.merged += len(rows) - sum(map(len, shares))
        for copy, share in zip(self.copies, shares, strict=True):
            copy.load(list(share.values()))
