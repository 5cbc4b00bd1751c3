"""The settings of an index, and how they turn rows into a store."""

import dataclasses
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import _core
from ..data import Array, Matrix, Rows
from ..data.rows import squared_norms
from ..maps import SparseJL
from ..pipeline import Artifact, Preprocessing
from .corpus import Corpus
from .metrics import Metric
from .stores.base import ExactStore, Store
from .stores.codes import CodeStore
from .stores.floats import FloatStore, obstacle_of

# Sparse rows with more entries than this take longer to scan than projections of this size.
SPARSE_COMPONENTS = 256
# An earlier centre is kept while it leaves squared errors within this factor of the least.
CENTRE_SLACK = 1.5


@dataclass(frozen=True)
class Scheme:
    metric: Metric
    artifact: Artifact | None = None
    bits: int | None = None
    n_components: int | None = None
    seed: int = 0
    rerank: bool = True
    recall: float | None = None
    # The first rows settle these.
    steps: Preprocessing | None = None
    dtype: np.dtype[Any] | None = None
    sparse: bool = False

    @property
    def obstacle(self) -> str | None:
        """Why no recall can be promised, if none can."""
        if not self.rerank:
            return "with rerank=False the results are estimates"
        return obstacle_of(self.artifact.map) if self.artifact else None

    def rows(self, X: Any, name: str = "X") -> tuple["Scheme", Rows]:
        """X as rows of this index, and the scheme that they settle if they are the first."""
        if self.steps is None:
            steps, rows = Preprocessing.fitted(X)
        else:
            steps, rows = self.steps, self.steps.rows(X, name)
        if self.dtype is not None:
            return self, rows
        if rows.sparse and self.artifact is None and (self.bits or not self.rerank):
            unused = (
                "bits has no use" if self.bits else "rerank=False needs codes, which are not used"
            )
            raise ValueError(f"{unused} for sparse rows")
        dtype = rows.matrix.dtype
        # Python's own whole numbers come as int64, and fractions may follow them.
        is_kept = dtype.kind == "f" or (dtype.kind in "biu" and dtype.itemsize < 8)
        dtype = dtype.newbyteorder("=") if is_kept else rows.dtype
        settled = dataclasses.replace(self, steps=steps, dtype=dtype, sparse=rows.sparse)
        if settled.uses_codes:  # refuses wrong settings now, however few the rows are
            codes = settled.store(rows.on(np.zeros((1, rows.width), np.float32)))
            assert isinstance(codes, CodeStore)
            bits, n_components = codes.codes.bits, codes.codes.n_components
            settled = dataclasses.replace(settled, bits=bits, n_components=n_components)
        return settled, rows

    @property
    def uses_codes(self) -> bool:
        return self.artifact is None and not self.sparse

    def cast(self, block: Matrix) -> Matrix:
        """In the type that the index keeps its originals in, which must hold them exactly."""
        assert self.dtype is not None
        if block.dtype == self.dtype:
            return block
        block = block if block.dtype.kind in "biuf" else Rows(block).take()
        with np.errstate(all="ignore"):
            cast = block.astype(self.dtype)
            rows, columns = ((cast != block) + (cast.astype(block.dtype) != block)).nonzero()
        if len(rows):
            raise ValueError(
                f"row {rows[0]} of X holds {block[rows[0], columns[0]].item()!r}, in column "
                f"{columns[0]}, but this index keeps {self.dtype}: convert X first"
            )
        return cast

    def corpus(self, matrix: Matrix, **options: Any) -> Corpus:
        assert self.steps is not None
        return Corpus(self.steps.applied(Rows(matrix)), self.metric, **options)

    def store(
        self,
        rows: Rows,
        threads: int | None = None,
        projected: Any = None,
        center: Array | None = None,
    ) -> Store:
        corpus = Corpus(rows, self.metric)
        if rows.dtype == np.float64 or (rows.sparse and not self.artifact):  # else reducing checks
            self.metric.prepare(rows).require_measurable()
        if self.artifact:
            dtype = self.artifact.search.dtype if self.artifact.search else None
            return FloatStore.project(corpus, self.artifact.map, dtype, projected, threads)
        if not rows.sparse:
            settings = self.seed, self.bits, self.n_components, self.rerank
            return CodeStore.encode(corpus, *settings, _if_central(center, corpus), threads)
        if self.n_components is None and rows.row_size <= SPARSE_COMPONENTS:
            return ExactStore(corpus)
        k = SPARSE_COMPONENTS if self.n_components is None else self.n_components
        return FloatStore.project(corpus, SparseJL(rows.width, k, seed=self.seed), threads=threads)

    def restored(self, kind: str, corpus: Corpus, contents: dict[str, Any]) -> Store:
        """The inverse of `Store.contents`."""
        if kind == CodeStore.kind:
            settings = self.seed, self.bits, self.n_components, self.rerank
            codes = _core.Index(
                corpus.native, *settings, contents["center"], contents["table"], None
            )
            return CodeStore(corpus, codes, self.seed, self.rerank)
        return (
            FloatStore.restored(corpus, contents) if kind == FloatStore.kind else ExactStore(corpus)
        )


def _if_central(center: Array | None, corpus: Corpus) -> Array | None:
    if center is None:
        return None
    chosen = np.linspace(0, len(corpus) - 1, min(len(corpus), 256), dtype=np.intp)
    sample = corpus.metric.prepare(corpus.rows).take(chosen, np.float64)
    least = squared_norms(sample - sample.mean(axis=0)).sum()
    return center if squared_norms(sample - center).sum() <= CENTRE_SLACK * least else None
