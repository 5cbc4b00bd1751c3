"""Random maps: `projection` has what they all do, and `families` what each one is."""

from .families import (
    FJLT,
    SRHT,
    Achlioptas,
    CountSketch,
    Gaussian,
    Rademacher,
    Rotation,
    SparseJL,
)
from .projection import FAMILIES, Projection, SparseProjection, from_spec, make_map

__all__ = [
    "FAMILIES",
    "FJLT",
    "SRHT",
    "Achlioptas",
    "CountSketch",
    "Gaussian",
    "Projection",
    "Rademacher",
    "Rotation",
    "SparseJL",
    "SparseProjection",
    "from_spec",
    "make_map",
]
