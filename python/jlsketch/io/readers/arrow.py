"""Reads Arrow's file format, which is Feather, and its stream format, which Hugging Face saves."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa

from ...data import blocks
from ..reading import Reading
from ..table import block_rows
from .columnar import Batched
from .columns import SAMPLE_ROWS


class Arrow(Batched):
    def __init__(self, path: Path, reading: Reading) -> None:
        super().__init__(path)
        self.known_rows = sum(len(batch) for batch in self._read([0]))
        self._settle(
            next((batch[:SAMPLE_ROWS] for batch in self._read() if len(batch)), None), reading
        )

    def _read(self, places: list[int] | None = None) -> Iterator[Any]:
        """The columns come in the file's order."""
        options = pa.ipc.IpcReadOptions(included_fields=places, use_threads=False)
        with pa.memory_map(self.source) as file:
            if file.read_at(6, 0) == b"ARROW1":
                reader = pa.ipc.open_file(file, options=options)
                batches = map(reader.get_batch, range(reader.num_record_batches))
            else:
                batches = pa.ipc.open_stream(file, options=options)
            for batch in batches:
                batch.validate(full=True)  # Arrow trusts a file's offsets
                yield batch

    def _stored_batches(self, places: list[int]) -> Iterator[Any]:
        order = {place: i for i, place in enumerate(sorted(places))}
        for batch in self._read(list(order)):
            for rows in blocks.spans(0, len(batch), block_rows(self.width)):
                yield batch[rows].select([order[place] for place in places])
