"""Version 1 of the artifact file, as docs/artifacts.md defines it.

It is frozen. Every field is spelt out here and not taken from a class, so that a class can gain
fields while these files stay readable.
"""

from typing import Any

from .._support.checks import some

VERSION = 1

SETTINGS = ("map", "feature_names", "hashing", "scale", "normalize", "search", "baseline")
FIELDS = ("format", "version", "fingerprint", *SETTINGS, "checksum")
SECTIONS = {
    "hashing": ("n_features", "seed", "signed"),
    "search": ("metric", "top", "candidates", "dtype", "recall", "slice_recall"),
    "baseline": (
        "n_points",
        "n_pairs",
        "rms_distortion",
        "p99_distortion",
        "max_distortion",
        "min_ratio",
        "spikiness",
    ),
}
METRICS = ("euclidean", "cosine")


def section(name: str, record: object) -> dict[str, Any] | None:
    """What a file holds of a group of settings."""
    return None if record is None else {key: getattr(record, key) for key in SECTIONS[name]}


def check_fields(content: dict[str, Any]) -> None:
    if odd := content.keys() ^ set(FIELDS):
        raise ValueError(f"missing or unknown fields: {some(sorted(odd))}")


def check_sections(content: dict[str, Any]) -> None:
    """A file relies on no default, so that later releases read it alike."""
    for name, fields in SECTIONS.items():
        if isinstance(content[name], dict) and (odd := content[name].keys() ^ set(fields)):
            raise ValueError(f"{name} is incomplete or has unknown fields: {some(sorted(odd))}")
