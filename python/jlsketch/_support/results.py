"""What the tools' result types share."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any

import numpy as np


@dataclasses.dataclass(frozen=True, eq=False)
class Result:
    """Base of the frozen dataclasses that the tools return."""

    def to_dict(self) -> dict[str, Any]:
        """The public fields as strict JSON values: maps become specs, NaN and infinity None."""
        names = (field.name for field in dataclasses.fields(self))
        return {name: _plain(getattr(self, name)) for name in names if not name.startswith("_")}


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.number | np.bool_):
        value = value.tolist()
    if hasattr(value, "spec"):
        return value.spec
    if hasattr(value, "to_dict"):
        return value.to_dict()
    if isinstance(value, Mapping):
        # The labels 1 and "1" must not become one key.
        as_key = str if len(set(map(str, value))) == len(value) else repr
        return {as_key(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value if isinstance(value, str | int | float | None) else str(value)
