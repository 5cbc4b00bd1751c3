"""The rows that are searched, as the core sees them."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from .. import _core
from ..data import Array, Matrix, Rows, blocks, sparse
from ..data.errors import NotFiniteError
from ..data.types import RowChoice
from .metrics import Metric
from .requests import Found, Request

# Takes the queries of one span in the core's form, the span, and the request for it.
BlockSearch: TypeAlias = Callable[[Any, slice, Request], "_core._Found"]


class Checksums:
    """One for each row of a matrix that is mapped from a file."""

    def __init__(self, sums: Array, file: str, link: dict[str, Any] | None) -> None:
        self.link = link  # where the matrix lies, if the file is the user's own
        self.sums, self.file, self.native = sums, file, _core.RowChecks(sums, file)

    def check(self, block: Array, rows: Array) -> None:
        if (wrong := _core.row_checksums(block) != self.sums[rows]).any():
            raise ValueError(
                f"{self.file}: row {rows[wrong.argmax()]} does not match its checksum, "
                "so was changed or damaged"
            )


class Corpus:
    """Rows and a metric. The core applies their preprocessing, to queries too."""

    def __init__(self, rows: Rows, metric: Metric, checksums: Checksums | None = None) -> None:
        self.rows, self.metric, self.checksums = rows, metric, checksums
        matrix, subset = rows.matrix, rows.subset
        if rows.sparse:
            matrix, subset = sparse.for_core(rows.stored(), 1), None
        checks = checksums.native if checksums else None
        self.native = _core.Corpus(matrix, metric.name, rows.scale, rows.normalize, subset, checks)

    def __len__(self) -> int:
        return len(self.rows)

    def __reduce__(self) -> tuple[Any, ...]:
        self.verify()
        return Corpus, (self.rows, self.metric)

    def originals(self, chosen: RowChoice) -> Matrix:
        """These rows as they were given."""
        block = self.rows.stored(chosen)
        if self.checksums:
            self.checksums.check(block, np.asarray(self.rows.select(chosen).subset))
        return block

    def verify(self) -> None:
        for span in self.rows.spans(blocks.LARGE) if self.checksums else ():
            self.originals(span)

    def select(self, chosen: Array, copy: bool) -> "Corpus":
        if copy:
            return Corpus(self.rows.on(self.originals(chosen)), self.metric)
        return Corpus(self.rows.select(chosen), self.metric, self.checksums)

    def search(self, queries: Rows, request: Request) -> Found:
        """Compares each query with every row."""
        parts = (_core.Part(self.native, None, 0, None, None, 0, False),)
        return in_blocks(
            queries,
            request,
            self.rows.sparse,
            lambda block, _, asked: _core.search(parts, block, asked.for_core(), asked.threads),
        )

    def rerank(self, queries: Rows, listed: Array, request: Request) -> Found:
        """The best of the rows listed for each query, where -1 stands for none."""
        listed = np.ascontiguousarray(listed, np.int64)
        return in_blocks(
            queries,
            request,
            self.rows.sparse,
            lambda block, span, asked: _core.rerank(
                self.native, block, listed[span], asked.for_core(), asked.threads
            ),
        )


def in_blocks(queries: Rows, request: Request, is_sparse: bool, search: BlockSearch) -> Found:
    """Runs a search of the core on queries in any container, for a dense or a sparse corpus."""
    by_entries = is_sparse and queries.sparse and len(queries) > 0
    parts = []
    for span in queries.spans(blocks.LARGE) if by_entries else queries.dense_spans():
        block = queries.for_core(span, sparse=is_sparse)
        try:
            part = search(sparse.for_core(block, 1) if is_sparse else block, span, request)
        except NotFiniteError as error:
            row = span.start + error.vector - (request.pairs_from or 0)
            raise queries.fault(row, "has results that overflow") from None
        parts.append(Found(*part))
        if span.stop < len(queries):
            request = request.after(span.stop - span.start, parts[-1])
    return Found.joined(parts)
