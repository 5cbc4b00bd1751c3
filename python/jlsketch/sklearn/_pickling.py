"""The saved form of an estimator, which every later release must read with the same meaning."""

from typing import Any

import numpy as np

_FORMAT_KEY = "_jlsketch_format"
_FORMAT = 1
_ARRAY_KEY = "_jlsketch_array"


class VersionedPickle:
    """Pickles an estimator's attributes under a format number, without its cached matrices.

    Attribute names are thus part of the format: to change one, raise the number and convert older
    states in `__setstate__`.
    """

    def __getstate__(self) -> dict[str, Any]:
        state = {**vars(self), _FORMAT_KEY: _FORMAT}
        state.pop("_matrices", None)
        # A pickled array would name NumPy's private modules.
        if "feature_names_in_" in state:
            state["feature_names_in_"] = state["feature_names_in_"].tolist()
        return {name: _packed(value) for name, value in state.items()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = {name: _unpacked(value) for name, value in state.items()}
        if (found := state.pop(_FORMAT_KEY, None)) != _FORMAT:
            raise ValueError(
                f"this {type(self).__name__} was pickled in format {found!r}, but this release of "
                f"jlsketch reads format {_FORMAT}: upgrade jlsketch"
            )
        if "feature_names_in_" in state:
            state["feature_names_in_"] = np.array(state["feature_names_in_"], object)
        vars(self).update(state)


def _packed(value: Any) -> Any:
    if not isinstance(value, np.ndarray | np.number) or value.dtype.kind not in "biuf":
        return value
    shape = None if isinstance(value, np.number) else value.shape
    return {_ARRAY_KEY: (value.dtype.str, shape, value.tobytes())}


def _unpacked(value: Any) -> Any:
    if not isinstance(value, dict) or _ARRAY_KEY not in value:
        return value
    dtype, shape, data = value[_ARRAY_KEY]
    values = np.frombuffer(data, dtype)
    return values[0] if shape is None else values.reshape(shape).copy()
