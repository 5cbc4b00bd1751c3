"""Finds the map that the options ask for: a saved one, or a new one that fits the input."""

import inspect
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jlsketch as jl

from ..maps import FAMILIES, Projection
from .readers import Reading, read

if TYPE_CHECKING:
    from .readers.vectors import Vectors


@dataclass(frozen=True)
class MapChoice:
    path: Path | None = None
    components: int | None = None
    family: str | None = None
    seed: int | None = None
    nonzeros: int | None = None
    density: Fraction | None = None
    rounds: int | None = None
    block_size: int | None = None

    def open(self, source: Path, reading: Reading) -> tuple["Vectors", "jl.Artifact"]:
        """The vectors in `source`, and a map whose columns they meet."""
        settings = {name: value for name, value in vars(self).items() if value is not None}
        if path := settings.pop("path", None):
            if settings:
                raise ValueError(f"--map fixes the map: leave out {flag(next(iter(settings)))}")
            artifact = jl.Artifact.load(path)
            return read(source, reading.meeting(artifact)), artifact
        if self.components is None and self.family != "rotation":
            raise ValueError("give --components for a new map, or --map for a saved one")
        vectors = read(source, reading)
        return vectors, jl.Artifact(_new_map(vectors, **settings), feature_names=vectors.names)


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def check_parameters(family: str, params: dict[str, Any]) -> None:
    for name in params.keys() - inspect.signature(FAMILIES[family]).parameters.keys():
        raise ValueError(f"{flag(name)} does not apply to the family {family}")


def _new_map(
    vectors: "Vectors", components: int = 0, family: str = "", seed: int = 0, **params: Any
) -> Projection:
    family = family or ("sparsejl" if vectors.sparse else "srht")
    check_parameters(family, params)
    if family == "rotation" and components not in (0, vectors.width):
        raise ValueError(f"a rotation keeps all {vectors.width} features, not {components}")
    shape = [vectors.width] + [components] * (family != "rotation")
    constructor: Any = FAMILIES[family]
    p: Projection = constructor(*shape, seed=seed, **params)
    return p
