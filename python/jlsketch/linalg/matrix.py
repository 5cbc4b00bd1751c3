"""A user's rows as an operator: centred and weighted as they are read, and never copied whole."""

import dataclasses
import functools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from ..data import Array, Matrix, Rows, blocks, sparse
from ..data.centres import less, median_row
from ..data.rows import squared_norms
from ..maps import Projection
from . import tall
from .operators import Operator, Transposed, block_height

SAMPLED_ROWS = 63
# A column is far from the origin if its median is this many times its mean deviation. A sparse
# column must be nearly full for that, so subtracting from it adds few entries.
FAR, FAR_IF_SPARSE = 2, 32
# BLAS, which packs its operands, is quicker for more vectors than this.
WIDEST_SWEPT = 64
# Beyond this width, pairs of entries would be added all over main memory.
WIDEST_PAIRED = 2048
# Centring implicitly can magnify a Gram matrix's rounding this much.
MARGIN = 32
# Beyond this, a file is unlikely to stay in the page cache from one pass to the next.
CACHED_BYTES = 2**30


class Swept(NamedTuple):
    Y: Array
    Z: Array
    squares: Array


@dataclasses.dataclass(frozen=True, eq=False)
class DataMatrix(Operator):
    """diag(scales) (rows - offset - mean).

    The `offset` is subtracted from each row before anything else, so that no digits cancel. The
    `mean` of what is left is small, and enters products as a term of rank one.
    """

    rows: Rows
    dtype: np.dtype[Any]
    scales: Array | None = None
    offset: Matrix | None = None  # one row
    mean: Array | None = None
    moved_by: Any = 0  # an offset that `rows` have had subtracted already

    def __post_init__(self) -> None:
        rows = self.rows
        vars(self).update(
            shape=rows.shape,
            entries=rows.matrix.size,
            is_dense=not rows.sparse,
            reads_slowly=not rows.in_memory or rows.nbytes > CACHED_BYTES,
        )

    @property
    def center(self) -> Array:
        """All that is subtracted from a row."""
        center = np.zeros(self.shape[1]) + self.moved_by + (0 if self.mean is None else self.mean)
        return np.asarray(center if self.offset is None else center + tall.dense(self.offset)[0])

    @property
    def weight(self) -> float:
        return self.shape[0] if self.scales is None else float(self.scales @ self.scales)

    @property
    def implicit_squares(self) -> float:
        return 0 if self.mean is None else self.weight * float(np.square(self.mean).sum())

    @functools.cached_property
    def pairs(self) -> float:
        if self.is_dense or not self.rows.in_memory or self.shape[1] > WIDEST_PAIRED:
            return math.inf
        counts = np.diff(self.rows.stored().indptr).astype(np.float64)
        return float(np.square(counts).sum()) / 2

    @property
    def T(self) -> "TransposedData":
        return TransposedData(self)

    def in_type(self, dtype: Any) -> "DataMatrix":
        if dtype == self.dtype:
            return self
        other = dataclasses.replace(self, dtype=np.dtype(dtype), mean=None)
        # A Gram matrix is only as exact as the mean that is taken out of it.
        return other if self.mean is None else other._less_its_mean()

    def scaled(self, factor: float) -> "DataMatrix":
        return dataclasses.replace(self, scales=factor * self._scales_of(slice(None)))

    def sample(self, count: int) -> "DataMatrix":
        """Evenly spaced dense rows, scaled to stand for all."""
        chosen = np.linspace(0, self.shape[0] - 1, count, dtype=np.intp)
        scales = self._scales_of(chosen) * np.sqrt(self.shape[0] / count)
        offset = None if self.mean is None else self.center[None]
        return DataMatrix(Rows(self.rows.stored(chosen)), self.dtype, scales, offset)

    def centred(self, each_column: bool = False) -> "DataMatrix":
        """Less the mean of its rows, which count by their scales' squares.

        With `each_column`, even one that varies far less than the others keeps its digits.
        """
        return self._near_the_origin(each_column)._less_its_mean()

    def _less_its_mean(self) -> "DataMatrix":
        total = self.times_transposed(self._scales_of(slice(None))[:, None])[:, 0]
        return dataclasses.replace(self, mean=total.astype(np.float64) / self.weight)

    def less(self, center: Array) -> "DataMatrix":
        moved = self._near_the_origin()
        return dataclasses.replace(moved, mean=center - moved.center)

    def _near_the_origin(self, each_column: bool = False) -> "DataMatrix":
        chosen = np.linspace(0, 1, SAMPLED_ROWS)
        if self.scales is None:
            chosen = (chosen * (self.shape[0] - 1)).astype(np.intp)
        else:
            weights = np.cumsum(self.scales**2)
            chosen = weights.searchsorted(np.maximum(chosen * weights[-1], np.finfo(float).tiny))
        sample = self.rows.take(chosen, np.float64)
        with np.errstate(all="ignore"):  # NaN is refused later
            median = median_row(sample)
            spreads = np.asarray(abs(less(sample, median)).sum(axis=0)) / SAMPLED_ROWS
        if self.is_dense:
            sizes = np.abs(median[0])
            is_far = (
                (sizes > FAR * spreads).any()
                if each_column
                else np.hypot.reduce(sizes) > 2 * FAR * np.hypot.reduce(spreads)
            )
            return dataclasses.replace(self, offset=median.astype(self.dtype)) if is_far else self
        median.data[~(np.abs(median.data) > FAR_IF_SPARSE * spreads[median.indices])] = 0
        median.eliminate_zeros()
        if not median.nnz:
            return self
        median = median.astype(self.dtype)
        if not self.rows.in_memory:
            return dataclasses.replace(self, offset=median)
        rows = Rows(less(self.rows.take(dtype=self.dtype), median), self.rows.name)
        return dataclasses.replace(self, rows=rows, moved_by=median.toarray()[0])

    def times(self, V: Array) -> Array:
        if not self.is_dense or V.shape[1] <= WIDEST_SWEPT:
            return self.sweep(V, None, keep=True).Y
        Y, V = np.empty((self.shape[0], V.shape[1]), self.dtype), V.astype(self.dtype, copy=False)
        with np.errstate(all="ignore"):
            for span, block in self._with_mean(self._spans(block_height(len(V)), self.dtype)):
                np.matmul(block, V, out=Y[span])
            if self.mean is not None:
                shift = _combined(self.mean, V).astype(self.dtype)
                Y -= shift if self.scales is None else np.multiply.outer(self.scales, shift)
        return Y

    def times_transposed(self, Y: Array) -> Array:
        return self.sweep(None, Y, back=True).Z

    def normal(self, V: Array) -> Array:
        return self.sweep(V, None, back=True).Z

    def sweep(
        self, V: Array | None, B: Array | None, keep: bool = False, back: bool = False
    ) -> Swept:
        """For Y = B + M V, in one pass: Y if `keep`, M.T Y if `back`, and with both terms, Y's
        squared lengths.
        """
        (m, n), dtype = self.shape, self.dtype
        count = next(term.shape[1] for term in (V, B) if term is not None)
        Y, Z = np.empty((m if keep else 0, count), dtype), np.empty((0, count), dtype)
        shift = None if V is None or self.mean is None else _combined(self.mean, V).astype(dtype)
        totals, squares = np.zeros(count), np.zeros(count)
        offset = self._offset_row()
        for span, block in self._parts():
            share = np.empty((n, count), dtype) if back else None
            _core.sweep(
                block if self.is_dense else sparse.for_core(block, 1),
                dtype,
                count,
                offset,
                None if self.scales is None else self.scales[span].astype(dtype, copy=False),
                V,
                shift,
                None if B is None else B[span],
                Y[span] if keep else None,
                share,
                None if self.mean is None else totals,
                None if V is None or B is None else squares,
            )
            if share is not None:
                Z = np.add(Z, share, out=Z) if len(Z) else share
        if back and self.mean is not None and totals.any():
            # The sweep of a single column adds an outer product, without a temporary.
            column, row = self.mean.astype(dtype)[:, None], -totals[None]
            _core.sweep(column, dtype, count, None, None, row, None, Z, Z, None, None, None)
        return Swept(Y, Z, squares)

    def _parts(self) -> Iterator[tuple[slice, Matrix]]:
        """As they are stored, but that sparse rows have had the offset subtracted."""
        rows = self.rows
        for span in [slice(0, len(rows))] if rows.in_memory else rows.spans(blocks.LARGE):
            block = rows.stored(span)
            yield span, block if self.is_dense or self.offset is None else less(block, self.offset)

    def _scales_of(self, chosen: Any) -> Array:
        return np.asarray((np.ones(self.shape[0]) if self.scales is None else self.scales)[chosen])

    def _with_mean(self, spans: list[slice], dtype: Any = None) -> Iterator[tuple[slice, Matrix]]:
        """Blocks with all but the mean subtracted. Each lasts only until the next is asked for."""
        dtype, buffer, scales = np.dtype(dtype or self.dtype), None, self._scales_of(slice(None))
        for span in spans:
            block = self.rows.stored(span)
            if self._is_as_stored(dtype):
                yield span, block
            elif self.is_dense:
                buffer = np.empty(block.shape, dtype) if buffer is None else buffer[: len(block)]
                _core.write_rows(block, self._offset_row(), scales[span].astype(self.dtype), buffer)
                yield span, buffer
            else:
                block = Rows(block).take(dtype=dtype)
                block = block if self.offset is None else less(block, self.offset)
                yield span, sparse.scaled_rows(block, scales[span].astype(dtype))

    def _is_as_stored(self, dtype: np.dtype[Any]) -> bool:
        return self.offset is None and self.scales is None and self.rows.matrix.dtype == dtype

    def _offset_row(self) -> Array | None:
        return (
            self.offset[0].astype(self.dtype) if self.is_dense and self.offset is not None else None
        )

    def _spans(self, step: int, dtype: np.dtype[Any]) -> list[slice]:
        """All rows at once, if that needs no copy."""
        is_whole = self.rows.in_memory and self._is_as_stored(dtype)
        return blocks.spans(0, self.shape[0], self.shape[0] if is_whole else step)

    def dense_blocks(self) -> Iterator[tuple[slice, Array]]:
        for span, rows in self._with_mean(
            blocks.spans(0, self.shape[0], block_height(self.shape[1]))
        ):
            block = tall.dense(rows)
            if self.mean is not None:
                scales = np.ones(1) if self.scales is None else self.scales[span]
                block = block - np.multiply.outer(scales, self.mean).astype(self.dtype)
            yield span, block

    def gram(self, dtype: Any = None) -> Array:
        if not self.is_dense:
            return self._sparse_gram()
        dtype, gram = np.dtype(dtype or self.dtype), np.zeros((self.shape[1],) * 2)
        with np.errstate(all="ignore"):  # the caller checks the result
            for _, block in self._with_mean(self._spans(block_height(len(gram)), dtype), dtype):
                gram += block.T @ block
            if self.mean is not None:
                gram -= self.weight * np.multiply.outer(self.mean, self.mean)
        return gram

    def _sparse_gram(self) -> Array:
        n = self.shape[1]
        if self.pairs > self.entries * n / 8:  # full rows are quicker by panels
            return super().gram()
        half = np.zeros((n, n))
        scales = None if self.scales is None else self.scales.astype(np.float64)
        _core.add_half_gram(sparse.for_core(self.rows.stored(), 1), scales, half)
        with np.errstate(all="ignore"):  # the caller checks the result
            gram = half + half.T
            if self.mean is not None:
                gram -= self.weight * np.multiply.outer(self.mean, self.mean)
            has_cancelled = (2 * half.diagonal() > MARGIN * gram.diagonal()).any()
        return super().gram() if has_cancelled else gram

    def squared_norm(self) -> float:
        """The sum of its entries' squares."""
        total = 0.0
        for _, block in self._with_mean(
            self._spans(blocks.rows_in_block(self.rows.row_size), self.dtype)
        ):
            total += _sum_of_squares(block if self.is_dense else block.data)
        return max(0.0, total - self.implicit_squares)

    def sketch(self, p: Projection) -> Array:
        """p @ M."""
        # Each share is as large as the result, so a block must be larger still to be worth one.
        step = max(blocks.rows_in_block(self.rows.row_size), 2 * p.n_components)
        with self.rows.blamed():
            parts = self._with_mean(self._spans(step, self.dtype))
            shares = (p.transform(block, axis=0, start=span.start) for span, block in parts)
            total: Array = next(shares)
            for share in shares:
                total += share
        if self.mean is not None:
            total -= np.multiply.outer(p.transform(self._scales_of(slice(None))), self.mean)
        return total


class TransposedData(Transposed):
    inner: DataMatrix

    def dense_blocks(self) -> Iterator[tuple[slice, Array]]:
        M = self.inner
        whole = M.rows.stored()  # a source can give columns no other way
        offset = None if M.offset is None else tall.dense(M.offset)
        for span in blocks.spans(0, self.shape[0], block_height(self.shape[1])):
            block = tall.dense(Rows(whole[:, span]).take(dtype=M.dtype))
            if offset is not None:
                block = block - offset[:, span]
            if M.mean is not None:
                block = block - M.mean[span].astype(M.dtype)
            yield span, (block if M.scales is None else block * M.scales[:, None].astype(M.dtype)).T

    def gram(self, dtype: Any = None) -> Array:
        if not self.is_dense:
            return super().gram()
        gram = np.zeros((self.shape[1],) * 2)
        with np.errstate(all="ignore"):
            for _, columns in self.dense_blocks():
                block = columns.astype(dtype or self.dtype, copy=False)
                gram += block.T @ block
        return gram

    def sketch(self, p: Projection) -> Array:
        M = self.inner
        with M.rows.blamed():
            images = np.vstack([p.transform(block) for _, block in M._with_mean(M.rows.spans())])
        if M.mean is not None:
            images -= np.multiply.outer(M._scales_of(slice(None)), p.transform(M.mean))
        return images.T


def of_array(array: Array) -> DataMatrix:
    """For narrow products, the core is quicker than BLAS."""
    return DataMatrix(Rows(array), array.dtype)


def _combined(weights: Array, rows: Array) -> Array:
    """weights @ rows in float64, without waking the threads of BLAS."""
    return np.asarray(np.einsum("i,ij->j", weights, rows))


def _sum_of_squares(values: Array) -> float:
    """In short runs, which keep their digits in float32 too."""
    if values.ndim == 2:
        return float(squared_norms(values).sum())
    runs, rest = np.split(values, [len(values) // 1024 * 1024])
    return _sum_of_squares(runs.reshape(-1, 1024)) + _sum_of_squares(rest[None])
