"""A map frozen with all that gives its output meaning. docs/artifacts.md defines the file."""

import dataclasses
import hashlib
import json
import math
import numbers
import os
import secrets
import struct
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import scipy.sparse as sp
from numpy.typing import DTypeLike, NDArray

from ._inputs import as_array
from .maps import Projection, from_spec
from .tokens import hash_tokens

Array: TypeAlias = NDArray[Any]
Matrix: TypeAlias = Any  # a 2-d ndarray, or a csr_array in canonical form
FilePath: TypeAlias = str | os.PathLike[str]

FORMAT = "jlsketch-artifact"
VERSION = 1
LARGEST_SQUARE = 1e290  # leaves room in float64 for the sums that distances take


# Checks of single settings, shared with the tools.


def integer(name: str, value: Any, least: int = 1, most: int = 2**53) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise TypeError(f"{name} must be an integer, not {value!r}")
    if not least <= int(value) <= most:
        bound = f"at least {least}" if int(value) < least else f"at most {most}"
        raise ValueError(f"{name} must be {bound}, not {value}")
    return int(value)


def number(name: str, value: Any, *, below: float = math.inf, zero: bool = False) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a number, not {value!r}")
    if not (0 < float(value) < below or (zero and value == 0)):
        raise ValueError(f"{name} must lie in {'[' if zero else '('}0, {below}), not {value}")
    return float(value)


def one_of(name: str, value: Any, choices: Iterable[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(choices)}, not {value!r}")
    return value


def _flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, not {value!r}")
    return bool(value)


# What an artifact holds.


@dataclass(frozen=True)
class Hashing:
    """The settings of `hash_tokens`."""

    n_features: int = 2**20
    seed: int = 0
    signed: bool = True

    def __post_init__(self) -> None:
        vars(self).update(
            n_features=integer("hashing's n_features", self.n_features),
            seed=integer("hashing's seed", self.seed, 0, 2**32 - 1),
            signed=_flag("hashing's signed", self.signed),
        )


@dataclass(frozen=True)
class SearchSettings:
    """How a map is to be searched, and the recall that it was chosen to reach."""

    metric: str = "euclidean"
    top: int = 10
    candidates: int = None  # type: ignore[assignment]  # None stands for 10 x top
    dtype: str = "float32"
    recall: float | None = None
    slice_recall: float | None = None

    def __post_init__(self) -> None:
        one_of("metric", self.metric, ("euclidean", "cosine"))
        one_of("dtype", self.dtype, ("float16", "float32", "float64"))
        top = integer("top", self.top)
        candidates = 10 * top if self.candidates is None else self.candidates
        vars(self).update(top=top, candidates=integer(f"candidates for top={top}", candidates, top))
        for name in ("recall", "slice_recall"):
            if (target := getattr(self, name)) is not None:
                vars(self)[name] = number(name, target, below=1)


@dataclass(frozen=True)
class Baseline:
    """The figures of an audit that `monitor` holds new data against."""

    n_points: int
    n_pairs: int
    rms_distortion: float
    p99_distortion: float
    max_distortion: float
    min_ratio: float
    spikiness: float

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            is_count = name.startswith("n_")
            vars(self)[name] = integer(name, value) if is_count else number(name, value, zero=True)


@dataclass(frozen=True, eq=False, repr=False, init=False)
class Artifact:
    """A map with the steps before it, its search settings and its audit baseline.

    Input is matched to `feature_names` or hashed by `hashing` (the keywords of `hash_tokens`),
    multiplied by `scale` (one number, or one a feature), scaled to unit length if `normalize`,
    and projected. `search` and `baseline` are filled in by `tune`; `baseline` also takes the
    result of `audit`.
    """

    map: Projection
    _: KW_ONLY
    feature_names: tuple[str, ...] | None
    hashing: Hashing | None
    scale: Array | None
    normalize: bool
    search: SearchSettings | None
    baseline: Baseline | None

    def __init__(
        self,
        map: Projection,
        *,
        feature_names: Iterable[str] | None = None,
        hashing: Hashing | Mapping[str, Any] | None = None,
        scale: Any = None,
        normalize: bool = False,
        search: SearchSettings | Mapping[str, Any] | None = None,
        baseline: Any = None,
    ) -> None:
        if not isinstance(map, Projection):
            raise TypeError(f"expected a map such as jlsketch.SRHT, not {type(map).__name__}")
        if feature_names is not None and hashing is not None:
            raise ValueError("give feature_names or hashing, not both: hashed features have none")
        if hasattr(baseline, "baseline"):
            if baseline.map not in (None, map):
                raise ValueError(f"the baseline is of {baseline.map.spec!r}, not of {map.spec!r}")
            baseline = baseline.baseline
        width = map.n_features
        if isinstance(hashing, Mapping):
            hashing = {"n_features": width, **hashing}
        names = None if feature_names is None else _names(feature_names, width)
        if names is not None:
            scale = _by_name(scale, names, "scale")
        vars(self).update(
            map=map,
            feature_names=names,
            hashing=record("hashing", Hashing, hashing),
            scale=None if scale is None else _scale(scale, width),
            normalize=_flag("normalize", normalize),
            search=record("search", SearchSettings, search),
            baseline=record("baseline", Baseline, baseline),
        )
        if self.hashing and self.hashing.n_features != width:
            raise ValueError(f"hashing gives {self.hashing.n_features} features, not {width}")

    def with_baseline(self, audit: Any) -> "Artifact":
        """A copy that `monitor` will hold against this result of `audit`."""
        return dataclasses.replace(self, baseline=audit)

    def rows(self, X: Any, name: str = "X") -> "Rows":
        """X as the map sees it. Nothing is scaled or read from disk until it is asked for."""
        if self.hashing and self._is_documents(X):
            X = hash_tokens(X, **vars(self.hashing))
        elif self.feature_names is not None:
            X = _by_name(X, self.feature_names, name)
        rows = Rows(as_matrix(X, name), self.scale, self.normalize, name=name)
        if rows.width != self.map.n_features:
            raise ValueError(
                f"{name} has {rows.width} features; the map takes {self.map.n_features}"
            )
        return rows

    def transform(self, X: Any) -> Array:
        """Project one vector, rows (dense, sparse or a DataFrame) or, with hashing, documents."""
        Y = self.rows(X).project(self.map)
        return Y.reshape(-1) if self.is_vector(X) else Y

    def is_vector(self, X: Any) -> bool:
        return not self._is_documents(X) and np.ndim(X) == 1

    def _is_documents(self, X: Any) -> bool:
        return self.hashing is not None and not _is_numeric(getattr(X, "dtype", None))

    def to_dict(self) -> dict[str, Any]:
        """The contents of the file that `save` writes."""
        settings = self._settings()
        content = {"format": FORMAT, "version": VERSION, "map": settings.pop("map")}
        content |= {"fingerprint": _fingerprint(self.map), **settings}
        return content | {"checksum": _checksum(content)}

    @classmethod
    def from_dict(cls, content: Any) -> "Artifact":
        """The inverse of `to_dict`. Whatever that cannot have given is a ValueError."""
        if not isinstance(content, dict) or content.get("format") != FORMAT:
            raise ValueError(f'not an artifact: "format" must be "{FORMAT}"')
        if type(version := content.get("version")) is not int or version != VERSION:
            raise ValueError(f"unknown artifact version {version!r}: this release reads {VERSION}")
        try:
            return cls._from_version_1(dict(content))
        except (TypeError, OverflowError, RecursionError) as error:
            raise ValueError(f"invalid artifact: {error}") from error

    @classmethod
    def _from_version_1(cls, content: dict[str, Any]) -> "Artifact":
        names = [field.name for field in dataclasses.fields(cls)]
        if odd := content.keys() ^ {"format", "version", "fingerprint", "checksum", *names}:
            raise ValueError(f"missing or unknown fields: {_some(sorted(odd))}")
        if content.pop("checksum") != _checksum(content):
            raise ValueError("the checksum does not match: the contents were edited or damaged")
        if not isinstance(content["map"], str):
            raise TypeError(f"map must be a spec line, not {content['map']!r}")
        artifact = cls(from_spec(content["map"]), **{name: content[name] for name in names[1:]})
        # A file relies on no default and no conversion, so that later releases read it alike.
        for name, value in artifact._settings().items():
            if _encode(value) != _encode(content[name]):
                raise ValueError(f"{name} is incomplete or not in its canonical form")
        if content["fingerprint"] != _fingerprint(artifact.map):
            raise ValueError(
                f"the fingerprint does not match: {artifact.map.spec!r} gives other entries here "
                "than where it was saved"
            )
        return artifact

    def save(self, path: FilePath) -> None:
        """Write JSON. If that fails, a file already at `path` is left as it was."""
        write_atomically(path, json.dumps(self.to_dict(), indent=1, allow_nan=False) + "\n")

    @classmethod
    def load(cls, path: FilePath) -> "Artifact":
        """Read a saved artifact, checking its version, checksum, fields and fingerprint."""
        try:
            return cls.from_dict(json.loads(Path(path).read_bytes(), object_pairs_hook=_object))
        except (json.JSONDecodeError, UnicodeDecodeError, RecursionError) as error:
            raise ValueError(f"{path}: not an artifact: invalid JSON ({error})") from error
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from error

    def _settings(self) -> dict[str, Any]:
        return {
            "map": self.map.spec,
            "feature_names": self.feature_names and list(self.feature_names),
            "hashing": self.hashing and dataclasses.asdict(self.hashing),
            "scale": None if self.scale is None else self.scale.tolist(),
            "normalize": self.normalize,
            "search": self.search and dataclasses.asdict(self.search),
            "baseline": self.baseline and dataclasses.asdict(self.baseline),
        }

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Artifact) and self._settings() == other._settings()

    def __hash__(self) -> int:
        return hash(self.map)

    def __repr__(self) -> str:
        held = [name for name, value in vars(self).items() if value is not None]
        extras = [name for name in held[1:] if name != "normalize" or self.normalize]
        return f"<Artifact {self.map.spec!r}{' with ' * bool(extras)}{', '.join(extras)}>"


def as_artifact(p: Projection | Artifact, X: Any) -> Artifact:
    """`p` as an artifact. A bare map takes X's column names, so that queries are matched to X."""
    if isinstance(p, Artifact):
        return p
    artifact, names = Artifact(p), column_names(X)
    return Artifact(p, feature_names=names) if len(names or ()) == p.n_features else artifact


def record(name: str, kind: type, value: Any) -> Any:
    if value is None or isinstance(value, kind):
        return value
    if not isinstance(value, Mapping):
        raise TypeError(f"{name} must be a dict, not {type(value).__name__}")
    known = [field.name for field in dataclasses.fields(kind)]
    if unknown := [key for key in value if key not in known]:
        raise ValueError(f"{name} has no setting {_some(unknown)}; it has {', '.join(known)}")
    return kind(**value)


def _names(feature_names: Iterable[str], width: int) -> tuple[str, ...]:
    if isinstance(feature_names, str | set) or not isinstance(feature_names, Iterable):
        raise TypeError(f"feature_names must be a sequence of names, not {feature_names!r}")
    names = tuple(str(name) for name in feature_names)
    if len(names) != width:
        raise ValueError(f"there are {len(names)} feature_names; the map takes {width} features")
    if repeated := _repeated(names):
        raise ValueError(f"feature_names repeats {_some(repeated)}")
    return names


def _scale(scale: Any, width: int) -> Array:
    given = np.asarray(scale)
    if not _is_numeric(given.dtype):
        raise TypeError(f"scale must hold numbers, not {given.dtype}")
    if given.shape not in ((), (width,)):
        raise ValueError(f"scale must be one number or {width}, not of shape {given.shape}")
    if not np.isfinite(given).all():
        raise ValueError(f"scale is not finite for feature {np.argmin(np.isfinite(given))}")
    factors = given.astype(np.float64)
    factors.flags.writeable = False
    return factors


def _repeated(names: Iterable[str]) -> list[str]:
    return [name for name, count in Counter(names).items() if count > 1]


def _some(names: list[Any]) -> str:
    return ", ".join(map(repr, names[:5])) + f" and {len(names) - 5} more" * (len(names) > 5)


# The file.


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if repeated := _repeated(key for key, _ in pairs):
        raise ValueError(f"repeated fields: {_some(repeated)}")
    return dict(pairs)


def _encode(value: Any) -> bytes:
    """A JSON value as bytes that do not depend on spacing, key order or how numbers are spelt."""
    match value:
        case None:
            return b"n"
        case bool():
            return b"t" if value else b"f"
        case int() | float():
            return b"d" + struct.pack("<d", value + 0.0)
        case str():
            text = value.encode(errors="surrogatepass")
            return b"s" + struct.pack("<Q", len(text)) + text
        case list():
            return b"a" + struct.pack("<Q", len(value)) + b"".join(map(_encode, value))
        case dict():
            return b"o" + _encode([[key, value[key]] for key in sorted(value)])
    raise TypeError(f"{type(value).__name__} is not a JSON type")


def _checksum(content: dict[str, Any]) -> str:
    return hashlib.sha256(_encode(content)).hexdigest()


def _fingerprint(p: Projection) -> str:
    d = p.n_features
    entries = p.transform(one_hots([0, d // 3, d // 2, d - 1], d, np.float32))
    return hashlib.sha256((entries + np.float32(0)).astype("<f4").tobytes()).hexdigest()  # no -0


def write_atomically(path: FilePath, text: str) -> None:
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: there is no folder {target.parent}")
    draft = target.with_name(f".{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("x", encoding="utf-8", errors="backslashreplace", newline="\n") as file:
            if target.exists():
                draft.chmod(target.stat().st_mode)
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


# Input, on its way to the map.


@dataclass(frozen=True, eq=False)
class Rows:
    """Some rows of a matrix that may be on disk, scaled and normalised a block at a time."""

    matrix: Matrix
    scale: Array | None = None
    normalize: bool = False
    subset: Array | None = None
    name: str = "X"

    def __len__(self) -> int:
        return int(self.matrix.shape[0] if self.subset is None else len(self.subset))

    @property
    def width(self) -> int:
        return int(self.matrix.shape[1])

    @property
    def sparse(self) -> bool:
        return not isinstance(self.matrix, np.ndarray)

    @property
    def dtype(self) -> np.dtype[Any]:
        return _float_type(self.matrix.dtype)

    @property
    def row_size(self) -> int:
        """The mean number of values stored for a row."""
        return int(self.matrix.size // max(1, self.matrix.shape[0]) or 1)

    def select(self, rows: Array) -> "Rows":
        return dataclasses.replace(self, subset=self._in_matrix(rows))

    def spans(self, values: int = 2**21, most: int = 2**62, start: int = 0) -> list[slice]:
        """Consecutive blocks of about `values` values, and of at `most` that many rows."""
        return spans(start, len(self), min(most, values // self.row_size))

    def take(self, rows: slice | Array = slice(None), dtype: DTypeLike | None = None) -> Matrix:
        """A block of floats. It may be a view of the matrix, so must not be written to."""
        block = self.matrix[self._in_matrix(rows)].astype(dtype or self.dtype, copy=False)
        if self.scale is not None:
            scale = self.scale[block.indices] if self.sparse and self.scale.ndim else self.scale
            with np.errstate(over="ignore", invalid="ignore"):  # shows as a row that is not finite
                block = _with_values(block, _values(block) * scale.astype(block.dtype))
        if self.normalize:
            lengths = np.sqrt(self.finite_norms(block, rows)).astype(block.dtype)
            lengths[lengths == 0] = 1
            lengths = np.repeat(lengths, np.diff(block.indptr)) if self.sparse else lengths[:, None]
            block = _with_values(block, _values(block) / lengths)
        return block

    def finite_norms(self, block: Matrix, rows: slice | Array) -> Array:
        """The squared norms of `block`, which came from `rows`. A bad row is refused by number."""
        norms = squared_norms(block)
        if not (finite := norms < LARGEST_SQUARE).all():
            row = np.arange(self.matrix.shape[0])[self._in_matrix(rows)][np.argmin(finite)]
            raise ValueError(f"row {row} of {self.name} holds NaN, infinity or too large a value")
        return norms

    def require_finite(self) -> None:
        for span in self.spans():
            self.finite_norms(self.take(span), span)

    def project(self, p: Projection, dtype: DTypeLike | None = None) -> Array:
        """The projections of all rows, rounded to `dtype`."""
        Y = np.empty((len(self), p.n_components), dtype or self.dtype)
        for span in self.spans(2**24, most=2**24 // p.n_components):
            block = self.take(span)
            try:
                with np.errstate(over="raise"):
                    Y[span] = p.transform(block)
            except FloatingPointError as error:
                raise ValueError(f"the projections of {self.name} overflow {Y.dtype}") from error
            except ValueError:
                self.finite_norms(block, span)  # the map numbers rows from the block's start
                raise
        return Y

    def _in_matrix(self, rows: Any) -> Any:
        return rows if self.subset is None else self.subset[rows]


def spans(start: int, stop: int, step: int) -> list[slice]:
    step = max(1, step)
    return [slice(first, min(first + step, stop)) for first in range(start, stop, step)]


def squared_norms(block: Matrix) -> Array:
    """Each row's squared length, as float64."""
    with np.errstate(over="ignore", invalid="ignore"):
        if not isinstance(block, np.ndarray):
            owners = np.repeat(np.arange(block.shape[0]), np.diff(block.indptr))
            squares = np.square(block.data, dtype=np.float64)
            return np.bincount(owners, squares, block.shape[0]).astype(np.float64)
        norms: Array = np.vecdot(block, block).astype(np.float64)
        if block.dtype == np.float32 and (extreme := (norms < 1e-30) | (norms > 1e30)).any():
            norms[extreme] = squared_norms(block[extreme].astype(np.float64))
        return norms


def one_hots(features: Any, width: int, dtype: DTypeLike = np.float64) -> Matrix:
    count = len(features)
    parts = np.ones(count, dtype), np.asarray(features, np.int64), np.arange(count + 1)
    return sp.csr_array(parts, shape=(count, width))


def column_names(X: Any) -> list[str] | None:
    return [str(label) for label in X.columns] if hasattr(X, "columns") else None


def as_matrix(X: Any, name: str) -> Matrix:
    """X as rows of numbers, without a copy where it already is. One vector is one row."""
    matrix: Any = X if sp.issparse(X) else as_array(X)
    if not _is_numeric(matrix.dtype):
        raise TypeError(f"{name} must hold real numbers of up to 64 bits, not {matrix.dtype}")
    if matrix.ndim not in (1, 2) or matrix.shape[-1] == 0:
        raise ValueError(f"{name} must be a vector or rows of vectors, not of shape {matrix.shape}")
    matrix = matrix.reshape(1, -1) if matrix.ndim == 1 else matrix
    return _canonical(matrix) if sp.issparse(matrix) else matrix


def _canonical(X: Any) -> Matrix:
    if X.format in ("csr", "csc"):
        X = (sp.csr_array if X.format == "csr" else sp.csc_array)(X)
        X.check_format(full_check=True)  # SciPy's loops trust the indices
        if X.format == "csr" and X.has_canonical_format:
            return X
    X = X.tocoo()
    return sp.csr_array((X.data.astype(_float_type(X.dtype)), X.coords), shape=X.shape)


def _by_name(X: Any, names: tuple[str, ...], name: str) -> Any:
    if hasattr(X, "columns"):
        labels = list(X.columns)
    elif hasattr(X, "iloc"):  # one row of a DataFrame
        labels = list(X.index)
    else:
        return X
    by_name = {str(label): label for label in labels}
    if missing := [feature for feature in names if feature not in by_name]:
        raise ValueError(f"{name} lacks the columns {_some(missing)}")
    if repeated := sorted(set(_repeated(map(str, labels))).intersection(names)):
        raise ValueError(f"{name} repeats the columns {_some(repeated)}")
    chosen = X[[by_name[feature] for feature in names]]
    return chosen if hasattr(X, "columns") else chosen.infer_objects()


def _is_numeric(dtype: Any) -> bool:
    if not isinstance(dtype, np.dtype):
        return False
    return (dtype.kind in "biuf" and dtype.itemsize <= 8) or dtype.name == "bfloat16"


def _float_type(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return np.result_type(dtype, np.float32) if dtype.kind in "biuf" else np.dtype(np.float32)


def _values(block: Matrix) -> Any:
    return block if isinstance(block, np.ndarray) else block.data


def _with_values(block: Matrix, values: Array) -> Matrix:
    if isinstance(block, np.ndarray):
        return values
    return sp.csr_array((values, block.indices, block.indptr), shape=block.shape)
