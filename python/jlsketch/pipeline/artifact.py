"""A map frozen with all that gives its output meaning. docs/format.md defines the file."""

import contextlib
import dataclasses
import functools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import numpy as np

from .. import _core
from .._support import sealed
from .._support.checks import some
from .._support.files import FilePath
from ..data import Array, Rows, lazy
from ..data.types import is_dask
from ..maps import Projection, from_spec
from . import version1, version2
from .preprocessing import Preprocessing, first_index_of, names_of, project
from .settings import Baseline, Hashing, SearchSettings, record

FORMAT = "jlsketch-artifact"


@dataclass(frozen=True, eq=False, repr=False, init=False)
class Artifact:
    """A map with the steps before it, its search settings and its audit baseline.

    Input is matched to `feature_names` or hashed by `hashing` (the keywords of `hash_tokens`),
    multiplied by `scale` (one number, or one a feature), scaled to unit length if `normalize`,
    and projected. `search` and `baseline` are filled in by `tune`; `baseline` also takes the
    result of `audit`. `first_index` is the number by which svmlight files call the first feature.

    Examples
    --------
    >>> artifact = jl.Artifact(jl.SRHT(100, 32, seed=7), normalize=True)
    >>> artifact.save("map.json")
    >>> jl.Artifact.load("map.json") == artifact
    True
    """

    map: Projection
    preprocessing: Preprocessing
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
        first_index: int | None = None,
        search: SearchSettings | Mapping[str, Any] | None = None,
        baseline: Any = None,
    ) -> None:
        if not isinstance(map, Projection):
            raise TypeError(f"expected a map such as jlsketch.SRHT, not {type(map).__name__}")
        if hasattr(baseline, "baseline"):
            if baseline.map not in (None, map):
                raise ValueError(f"the baseline is of {baseline.map.spec!r}, not of {map.spec!r}")
            baseline = baseline.baseline
        vars(self).update(
            map=map,
            preprocessing=Preprocessing(
                map.n_features, feature_names, hashing, scale, normalize, first_index
            ),
            search=record("search", SearchSettings, search),
            baseline=record("baseline", Baseline, baseline),
        )

    @classmethod
    def of(cls, steps: Preprocessing, map: Projection, **sections: Any) -> "Artifact":
        """These steps before this map. `sections` are `search` and `baseline`."""
        return cls(
            map,
            feature_names=steps.feature_names,
            hashing=steps.hashing,
            scale=steps.scale,
            normalize=steps.normalize,
            first_index=steps.first_index,
            **sections,
        )

    @property
    def feature_names(self) -> tuple[str, ...] | None:
        return self.preprocessing.feature_names

    @property
    def hashing(self) -> Hashing | None:
        return self.preprocessing.hashing

    @property
    def scale(self) -> Array | None:
        return self.preprocessing.scale

    @property
    def normalize(self) -> bool:
        return self.preprocessing.normalize

    @property
    def first_index(self) -> int | None:
        return self.preprocessing.first_index

    def with_baseline(self, audit: Any) -> "Artifact":
        """A copy that `monitor` will hold against this result of `audit`."""
        return Artifact.of(self.preprocessing, self.map, search=self.search, baseline=audit)

    def rows(self, X: Any, name: str = "X") -> Rows:
        return self.preprocessing.rows(X, name)

    def transform(self, X: Any) -> Array:
        """Project one vector, rows in any container or, with hashing, documents.

        A Dask array gives a lazy Dask array.
        """
        if type(X) is np.ndarray and X.ndim == 1 and X.dtype in self._factors:
            scale, normalize = self._factors[X.dtype], self.preprocessing.normalize
            try:  # the quick way for a service's one vector; a mistake is named by the other
                plain = scale is None and not normalize
                return self.map.transform(
                    X if plain else _core.preprocess(X, scale, normalize, None)
                )
            except ValueError:
                pass
        return self._lazily(X) if is_dask(X) else self._now(X)

    @functools.cached_property
    def _factors(self) -> dict[np.dtype[Any], Array | None]:
        """`scale` in each float type that it fits."""
        found = {}
        for dtype in map(np.dtype, (np.float32, np.float64)):
            with contextlib.suppress(ValueError):
                factors = self.preprocessing.factors(dtype)
                found[dtype] = None if factors is None else factors.astype(dtype)
        return found

    def _now(self, X: Any, threads: int | None = None) -> Array:
        rows = self.rows(X)
        Y = project(rows, self.map, threads)
        return Y[0] if rows.is_vector else Y

    def _lazily(self, X: Any) -> Any:
        if X.ndim not in (1, 2):
            raise ValueError(f"X must be a vector or rows of vectors, not of shape {X.shape}")
        axis = lazy.known_axis(X, -1)
        empty = self._now(np.empty((0, X.shape[axis]), X.dtype))
        return lazy.map_vectors(functools.partial(_on_chunk, self), X, axis, empty)

    def to_dict(self) -> dict[str, Any]:
        """The contents of the file that `save` writes."""
        # The oldest version that holds it, so that the most releases can read it.
        version = version1 if self._fits_version1() else version2
        settings = self._settings_in(version)
        content = {"format": FORMAT, "version": version.VERSION, "map": settings.pop("map")}
        content |= {"fingerprint": version1.fingerprint(self.map), **settings}
        return sealed.seal(content)

    @classmethod
    def from_dict(cls, content: Any) -> "Artifact":
        """The inverse of `to_dict`. Whatever that cannot have given is a ValueError."""
        try:
            fields = {version.VERSION: version.FIELDS for version in (version1, version2)}
            return cls._from_fields(sealed.unseal(content, FORMAT, fields))
        except (TypeError, OverflowError, RecursionError) as error:
            raise ValueError(f"invalid artifact: {error}") from error

    @classmethod
    def _from_fields(cls, content: dict[str, Any]) -> "Artifact":
        version = version1 if content["version"] == version1.VERSION else version2
        settings = {name: content[name] for name in version.SETTINGS}
        _check_sections(settings, version)
        if not isinstance(spec := settings.pop("map"), str):
            raise TypeError(f"map must be a spec line, not {spec!r}")
        artifact = cls(from_spec(spec), **settings)
        if (version is version1) != artifact._fits_version1():
            raise ValueError(f"these settings are not saved as version {version.VERSION}")
        for name, value in artifact._settings_in(version).items():
            if sealed.encode(value) != sealed.encode(content[name]):  # it relies on a conversion
                raise ValueError(f"{name} is not in its canonical form")
        if content["fingerprint"] != version1.fingerprint(artifact.map):
            raise ValueError(
                f"the fingerprint does not match: {artifact.map.spec!r} gives other entries here "
                "than where it was saved"
            )
        return artifact

    def save(self, path: FilePath) -> None:
        """Write JSON. If that fails, a file already at `path` is left as it was."""
        sealed.save(path, self.to_dict())

    @classmethod
    def load(cls, path: FilePath) -> "Artifact":
        """Read a saved artifact, checking its version, checksum, fields and fingerprint."""
        return sealed.load(path, "artifact", cls.from_dict)

    def settings(self) -> dict[str, Any]:
        """The fields of the file that say what the artifact is, as JSON values."""
        return self._settings_in(version2)

    def _settings_in(self, version: ModuleType) -> dict[str, Any]:
        values = {name: getattr(self, name) for name in version.SETTINGS} | {"map": self.map.spec}
        return {name: _as_json(value, name, version) for name, value in values.items()}

    def _fits_version1(self) -> bool:
        search, statistics = self.search, self.baseline and self.baseline.statistics
        is_old = not search or (search.n_rows is None and search.metric in version1.METRICS)
        return is_old and statistics is None and self.first_index is None

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Artifact) and self.settings() == other.settings()

    def __reduce__(self) -> tuple[Any, ...]:
        return Artifact.from_dict, (self.to_dict(),)

    def __hash__(self) -> int:
        return hash(self.map)

    def __repr__(self) -> str:
        settings = self.settings()
        spec = settings.pop("map")
        held = [
            name for name, value in settings.items() if value is not None and value is not False
        ]
        return f"<Artifact {spec!r} with {', '.join(held)}>" if held else f"<Artifact {spec!r}>"


# Pickles name this class, so they get its public path, which no later layout can move.
Artifact.__module__ = "jlsketch"


def _as_json(value: Any, name: str, version: ModuleType) -> Any:
    if dataclasses.is_dataclass(value):
        return {key: _as_json(getattr(value, key), key, version) for key in version.SECTIONS[name]}
    if isinstance(value, np.ndarray):
        return value.tolist()
    return list(value) if isinstance(value, tuple) else value


def _check_sections(content: dict[str, Any], version: ModuleType) -> None:
    """A file relies on no default, so that later releases read it alike."""
    for name, section in content.items():
        if name in version.SECTIONS and isinstance(section, dict):
            if odd := section.keys() ^ set(version.SECTIONS[name]):
                raise ValueError(f"{name} is incomplete or has unknown fields: {some(sorted(odd))}")
            _check_sections(section, version)


def as_artifact(p: Projection | Artifact, X: Any) -> Artifact:
    """`p` as an artifact. A bare map takes X's column names, so that queries are matched to X."""
    if isinstance(p, Artifact):
        return p
    names = names_of(X, Artifact(p).map.n_features)
    return Artifact(p, feature_names=names, first_index=first_index_of(X))


def _on_chunk(artifact: Artifact, chunk: Any, start: int) -> Array:
    return artifact._now(chunk, threads=1)  # Dask already runs a task on every core
