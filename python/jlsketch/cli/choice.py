"""Finds the map that the options ask for: a saved one, or a new one that fits the input."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jlsketch as jl

from ..io import Reading, Table
from ..maps import FAMILIES, Projection, make_map
from .inputs import meeting, read
from .messages import flag


@dataclass(frozen=True)
class MapChoice:
    path: Path | None = None
    components: int | None = None
    family: str | None = None
    seed: int | None = None
    nonzeros: int | None = None
    density: Any = None
    rounds: int | None = None
    block_size: int | None = None

    def open(self, sources: Sequence[str], reading: Reading) -> tuple[Table, "jl.Artifact"]:
        """The vectors in `sources`, and a map whose columns they meet."""
        settings = {name: value for name, value in vars(self).items() if value is not None}
        if path := settings.pop("path", None):
            if settings:
                raise ValueError(f"--map fixes the map: leave out {flag(next(iter(settings)))}")
            artifact = jl.Artifact.load(path)
            return read(sources, meeting(reading, artifact)), artifact
        keeps_width = self.family is not None and FAMILIES[self.family].traits.orthogonal
        if self.components is None and not keeps_width:
            raise ValueError("give --components for a new map, or --map for a saved one")
        table = read(sources, reading)
        p = _new_map(table, **settings)
        return table, jl.Artifact(
            p, feature_names=table.feature_names, first_index=table.first_index
        )


def check_parameters(family: str, params: dict[str, Any]) -> None:
    if odd := sorted(params.keys() - FAMILIES[family].traits.parameters):
        raise ValueError(f"{flag(odd[0])} does not apply to the family {family}")


def _new_map(
    table: Table, components: int = 0, family: str = "", seed: int = 0, **params: Any
) -> Projection:
    family = family or ("sparsejl" if table.sparse else "srht")
    check_parameters(family, params)
    return make_map(family, table.width, components or table.width, seed, **params)
