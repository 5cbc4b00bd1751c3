from collections.abc import Sequence
from typing import Any, SupportsIndex, TypeAlias

import numpy as np
from numpy.typing import NDArray

_Array: TypeAlias = NDArray[Any]
_Int: TypeAlias = SupportsIndex
_Sparse: TypeAlias = tuple[str, int, int, _Array, _Array, _Array]
_Csr: TypeAlias = tuple[_Array, _Array, _Array]

HASHED_FEATURES: int
HASH_SEED: int
HASH_SIGNED: bool

class NotFiniteError(ValueError):
    cause: str  # "NaN", "infinity" or "overflow"
    vector: int
    position: int

class Family:
    name: str
    parameters: list[str]
    most_components: int
    sparse: bool
    orthogonal: bool
    mixes_all_features: bool

class Projection:
    @property
    def parameters(self) -> dict[str, Any]: ...
    @property
    def nonzeros_per_column(self) -> float: ...
    @property
    def spec(self) -> str: ...
    @property
    def family(self) -> str: ...
    @property
    def n_features(self) -> int: ...
    @property
    def n_components(self) -> int: ...
    @property
    def seed(self) -> int: ...
    @property
    def prefers_column_major(self) -> bool: ...

def from_spec(line: str | bytes, /) -> Projection: ...
def make(family: str, d: _Int, k: _Int, seed: _Int, params: dict[str, Any], /) -> Projection: ...
def family_named(name: str, /) -> Family: ...
def apply_dense(
    map: Projection,
    x: _Array,
    adjoint: bool,
    axis: _Int,
    start: _Int | None,
    out: _Array | None,
    threads: _Int | None,
    check_finite: bool,
    /,
) -> _Array: ...
def apply_sparse(
    map: Projection,
    x: _Sparse,
    adjoint: bool,
    start: _Int | None,
    out: _Array,
    axis: int,
    threads: _Int | None,
    check_finite: bool,
    /,
) -> None: ...
def transform_to_csr(
    map: Projection, x: _Sparse, start: _Int | None, threads: _Int | None, check_finite: bool, /
) -> _Csr: ...
def to_dense(map: Projection, matrix: _Array, /) -> None: ...
def fwht(
    x: _Array,
    n: _Int | None,
    axis: _Int,
    norm: str | None,
    order: str,
    out: _Array | None,
    threads: _Int | None,
    /,
) -> _Array: ...

ifwht = fwht

def hash_tokens(docs: object, d: _Int, seed: _Int, signed: bool, single: bool, /) -> _Csr: ...
def axis_number(axis: _Int, ndim: int, /) -> int: ...
def result_type(dtype: np.dtype[Any], /) -> np.dtype[Any]: ...
def result_array(out: _Array | None, dtype: np.dtype[Any], shape: Sequence[int], /) -> _Array: ...
def validate_sparse(x: _Sparse, /) -> None: ...
def is_canonical(x: _Sparse, /) -> bool: ...
def preprocess(
    x: _Array, scale: _Array | None, normalize: bool, dtype: np.dtype[Any] | None, /
) -> _Array: ...
def normalize_runs(values: _Array, indptr: _Array, /) -> None: ...
def info() -> Any: ...
def set_default_threads(threads: int, /) -> None: ...

class Quantizer:
    n_features: int
    n_components: int
    seed: int
    bits: int
    code_size: int
    def __init__(
        self, d: _Int, seed: _Int, bits: _Int | None, k: _Int | None, center: list[float], /
    ) -> None: ...
    def encode(self, x: _Array, codes: _Array, threads: _Int | None, /) -> None: ...
    def decode(self, codes: _Array, x: _Array, threads: _Int | None, /) -> None: ...
    def estimate(
        self,
        queries: _Array,
        codes: _Array,
        metric: str,
        values: _Array,
        errors: _Array,
        threads: _Int | None,
        /,
    ) -> None: ...

DEFAULT_RECALL: float
DEFAULT_TOP: int
MOST_RESULTS: int

_Queries: TypeAlias = _Array | _Sparse
_Request: TypeAlias = tuple[int, float | None, float, int, int | None]
_Found: TypeAlias = tuple[_Array, _Array, _Array, int]

class TooManyResults(ValueError): ...

class RowChecks:
    def __init__(self, sums: _Array, name: str, /) -> None: ...

class Corpus:
    def __init__(
        self,
        rows: object,
        metric: str,
        scale: _Array | None,
        normalize: bool,
        subset: _Array | None,
        checks: RowChecks | None,
        /,
    ) -> None: ...

class Index:
    bits: int
    n_components: int
    center: _Array
    table: _Array
    def __init__(
        self,
        corpus: Corpus,
        seed: _Int,
        bits: _Int | None,
        k: _Int | None,
        rerank: bool,
        center: _Array | None,
        table: _Array | None,
        threads: _Int | None,
        /,
    ) -> None: ...
    @staticmethod
    def select(corpus: Corpus, selections: list[tuple[Index, _Array]], /) -> Index: ...
    def placed(self, bits: _Array, /) -> _Array: ...

class Projections:
    def __init__(
        self,
        corpus: Corpus,
        map: Projection,
        rows: _Array,
        projected_queries: _Array,
        unit: float,
        error: float,
        squared_norms: _Array,
        /,
    ) -> None: ...

class Part:
    def __init__(
        self,
        rows: object,
        allowed: _Array | None,
        allowed_count: int,
        placed: _Array | None,
        numbers: _Array | None,
        first_number: int,
        estimates: bool,
        /,
    ) -> None: ...

def search(
    parts: tuple[Part, ...], queries: _Queries, request: _Request, threads: _Int | None, /
) -> _Found: ...
def find_keys(
    keys: _Array, order: _Array | None, is_sorted: bool, sought: _Array, /
) -> tuple[_Array, _Array] | None: ...
def row_checksums(rows: _Array, /) -> _Array: ...
def rerank(
    corpus: Corpus, queries: _Queries, listed: _Array, request: _Request, threads: _Int | None, /
) -> _Found: ...
def follows_chi_square(map: Projection, /) -> bool: ...

class Tally:
    EXTREMES: int
    NEIGHBOURS: int
    DROPPED_BITS: int
    def __init__(
        self, before: _Array, after: _Array, slices: _Array, zero: float, binned: bool, /
    ) -> None: ...
    def add_tile(self, first_i: int, first_j: int, before: _Array, after: _Array, /) -> None: ...
    def add_listed(self, i: _Array, j: _Array, before: _Array, after: _Array, /) -> None: ...
    def summary(self) -> dict[str, Any]: ...

def sweep(
    a: _Array | _Sparse,
    dtype: np.dtype[Any],
    vectors: int,
    offset: _Array | None,
    scales: _Array | None,
    v: _Array | None,
    shift: _Array | None,
    b: _Array | None,
    y: _Array | None,
    z: _Array | None,
    totals: _Array | None,
    squares: _Array | None,
    /,
) -> None: ...
def add_half_gram(a: Any, scales: _Array | None, half: _Array, /) -> None: ...
def write_rows(a: _Array, offset: _Array | None, scales: _Array, out: _Array, /) -> None: ...
def to_waves(rows: _Array, rate: float, phase: float, scale: float, /) -> None: ...
def sign_bits(map: Projection, purpose: int, first: int, columns: int, count: int, /) -> _Array: ...
def places(map: Projection, purpose: int, size: int, /) -> _Array: ...
def fjlt_columns(map: Projection, width: int, first: int, count: int, /) -> _Csr: ...
