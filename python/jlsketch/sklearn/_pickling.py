"""The saved form of an estimator, which every later release must read with the same meaning."""

from typing import Any

import numpy as np

_FORMAT_KEY = "_jlsketch_format"
_FORMAT = 1


class VersionedPickle:
    """Pickles an estimator's attributes under a format number, without its cached matrices.

    Attribute names are thus part of the format: to change one, raise the number and convert older
    states in `__setstate__`.
    """

    def __getstate__(self) -> dict[str, Any]:
        state = {**vars(self), _FORMAT_KEY: _FORMAT}
        state.pop("_matrices", None)
        if "feature_names_in_" in state:  # a pickled array would name NumPy's private modules
            state["feature_names_in_"] = state["feature_names_in_"].tolist()
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        if (found := state.pop(_FORMAT_KEY, None)) != _FORMAT:
            raise ValueError(
                f"this {type(self).__name__} was pickled in format {found!r}, but this release of "
                f"jlsketch reads format {_FORMAT}: upgrade jlsketch"
            )
        if "feature_names_in_" in state:
            state["feature_names_in_"] = np.array(state["feature_names_in_"], object)
        vars(self).update(state)
