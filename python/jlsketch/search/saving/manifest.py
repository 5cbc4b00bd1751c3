"""Version 1 of a saved index's manifest. It is frozen, so every field is spelt out here."""

import secrets
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ..._support import sealed
from ...pipeline import Artifact, Preprocessing
from ..metrics import metric_named
from ..scheme import Scheme
from ..snapshot import Snapshot
from . import schema

NAME, FORMAT, VERSION = "index.json", "jlsketch-index", 1


def read(folder: Path) -> dict[str, Any]:
    return sealed.load(folder / NAME, "index", _checked)


def _checked(found: Any) -> dict[str, Any]:
    content = sealed.unseal(found, FORMAT, {VERSION: schema.INDEX})
    schema.check(content)
    return content


def of(snapshot: Snapshot, segments: list[dict[str, Any]]) -> dict[str, Any]:
    scheme = snapshot.scheme
    steps = None if scheme.artifact else scheme.steps
    content = {
        "format": FORMAT,
        "version": VERSION,
        "revision": secrets.token_hex(16),
        "metric": scheme.metric.name,
        "recall": scheme.recall,
        "artifact": scheme.artifact and scheme.artifact.to_dict(),
        "bits": scheme.bits,
        "n_components": scheme.n_components,
        "seed": str(scheme.seed),
        "rerank": scheme.rerank,
        "n_features": steps and steps.n_features,
        "feature_names": steps and steps.feature_names and list(steps.feature_names),
        "first_index": steps and steps.first_index,
        "dtype": None if scheme.dtype is None else scheme.dtype.str,
        "sparse": scheme.sparse,
        "ids": snapshot.id_kind,
        "next_row_number": snapshot.next_row_number,
        "labels": list(snapshot.label_names),
        "segments": segments,
    }
    schema.check(content)  # what could not be loaded must not replace what can
    return content


def without_segments(content: Mapping[str, Any]) -> Snapshot:
    artifact = content["artifact"] and Artifact.from_dict(content["artifact"])
    steps = artifact.preprocessing if artifact else None
    if width := content["n_features"]:
        steps = Preprocessing(width, content["feature_names"], first_index=content["first_index"])
    scheme = Scheme(
        metric_named(content["metric"]),
        artifact,
        content["bits"],
        content["n_components"],
        int(content["seed"]),
        content["rerank"],
        content["recall"],
        steps,
        None if content["dtype"] is None else np.dtype(content["dtype"]),
        content["sparse"],
    )
    return Snapshot(scheme, (), content["ids"], content["next_row_number"], (*content["labels"],))
