"""A map frozen with all that gives its output meaning. docs/artifacts.md defines the file."""

import dataclasses
import json
from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from .._checks import flag, repeats, some
from .._files import FilePath, write_atomically
from .._rows import Array, Rows, as_matrix, by_name, column_names, is_numeric
from ..maps import Projection, from_spec
from ..tokens import hash_tokens
from .integrity import checksum, encode, fingerprint, unique_fields
from .settings import Baseline, Hashing, SearchSettings, record

FORMAT = "jlsketch-artifact"
VERSION = 1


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
            scale = by_name(scale, names, "scale")
        vars(self).update(
            map=map,
            feature_names=names,
            hashing=record("hashing", Hashing, hashing),
            scale=None if scale is None else _scale(scale, width),
            normalize=flag("normalize", normalize),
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
            X = by_name(X, self.feature_names, name)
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
        return self.hashing is not None and not is_numeric(getattr(X, "dtype", None))

    def to_dict(self) -> dict[str, Any]:
        """The contents of the file that `save` writes."""
        settings = self._settings()
        content = {"format": FORMAT, "version": VERSION, "map": settings.pop("map")}
        content |= {"fingerprint": fingerprint(self.map), **settings}
        return content | {"checksum": checksum(content)}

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
            raise ValueError(f"missing or unknown fields: {some(sorted(odd))}")
        if content.pop("checksum") != checksum(content):
            raise ValueError("the checksum does not match: the contents were edited or damaged")
        if not isinstance(content["map"], str):
            raise TypeError(f"map must be a spec line, not {content['map']!r}")
        artifact = cls(from_spec(content["map"]), **{name: content[name] for name in names[1:]})
        # A file relies on no default and no conversion, so that later releases read it alike.
        for name, value in artifact._settings().items():
            if encode(value) != encode(content[name]):
                raise ValueError(f"{name} is incomplete or not in its canonical form")
        if content["fingerprint"] != fingerprint(artifact.map):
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
            return cls.from_dict(
                json.loads(Path(path).read_bytes(), object_pairs_hook=unique_fields)
            )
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

    def __reduce__(self) -> tuple[Any, ...]:
        return Artifact.from_dict, (self.to_dict(),)

    def __hash__(self) -> int:
        return hash(self.map)

    def __repr__(self) -> str:
        held = [name for name, value in vars(self).items() if value is not None]
        extras = [name for name in held[1:] if name != "normalize" or self.normalize]
        return f"<Artifact {self.map.spec!r}{' with ' * bool(extras)}{', '.join(extras)}>"


# Pickles name this class, so they get its public path, which no later layout can move.
Artifact.__module__ = "jlsketch"


def as_artifact(p: Projection | Artifact, X: Any) -> Artifact:
    """`p` as an artifact. A bare map takes X's column names, so that queries are matched to X."""
    if isinstance(p, Artifact):
        return p
    artifact, names = Artifact(p), column_names(X)
    return Artifact(p, feature_names=names) if len(names or ()) == p.n_features else artifact


def _names(feature_names: Iterable[str], width: int) -> tuple[str, ...]:
    if isinstance(feature_names, str | set) or not isinstance(feature_names, Iterable):
        raise TypeError(f"feature_names must be a sequence of names, not {feature_names!r}")
    names = tuple(str(name) for name in feature_names)
    if len(names) != width:
        raise ValueError(f"there are {len(names)} feature_names; the map takes {width} features")
    if repeated := repeats(names):
        raise ValueError(f"feature_names repeats {some(repeated)}")
    return names


def _scale(scale: Any, width: int) -> Array:
    given = np.asarray(scale)
    if not is_numeric(given.dtype):
        raise TypeError(f"scale must hold numbers, not {given.dtype}")
    if given.shape not in ((), (width,)):
        raise ValueError(f"scale must be one number or {width}, not of shape {given.shape}")
    if not np.isfinite(given).all():
        raise ValueError(f"scale is not finite for feature {np.argmin(np.isfinite(given))}")
    factors = given.astype(np.float64)
    factors.flags.writeable = False
    return factors
