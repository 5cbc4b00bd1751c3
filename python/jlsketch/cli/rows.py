"""The ids and labels of a file's rows, as an index takes them."""

import dataclasses
import datetime
import json
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ..data import as_list
from ..io import Reading, Table
from .display import note

if TYPE_CHECKING:
    from ..search import Index

_USUAL_IDS = ("id", "word")


def id_column(table: Table, given: str | None) -> str | None:
    usual = [name for each in _USUAL_IDS for name in table.label_names if name.lower() == each]
    if given is None and usual:
        note(f"the ids are the column {usual[0]!r}")
    return next(iter(usual), None) if given is None else given


def labels_of(table: Table, names: Sequence[str], ids: str | None) -> dict[str, Any]:
    """By default all but the ids. Lists and other nested values become JSON text."""
    found = {}
    for name in names or [name for name in table.label_names if name != ids]:
        values = table.label(name)
        assert values is not None
        found[name] = values if values.dtype.kind not in "OSVm" else [*map(_flat, as_list(values))]
    return found


def _flat(value: Any) -> Any:
    if value is None or isinstance(value, str | int | float | datetime.date):
        return value
    return json.dumps(value, default=str) if isinstance(value, list | dict) else str(value)


def meeting_index(reading: Reading, index: "Index", split: str = "train") -> Reading:
    settings = index.settings()
    if settings["n_features"] is not None:
        names = settings["feature_names"] and tuple(settings["feature_names"])
        reading = reading.meeting(settings["n_features"], names, settings["first_index"])
    return dataclasses.replace(reading, split=split)
