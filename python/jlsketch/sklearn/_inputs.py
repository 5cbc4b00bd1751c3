"""Checks input as scikit-learn does, with its errors, and takes jlsketch's other containers too."""

from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Integral
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.utils import assert_all_finite, check_random_state
from sklearn.utils.validation import validate_data

from ..data import as_rows
from ..data.lists import holds_lists
from ..data.tables import column_at
from ..data.types import is_column, is_table, is_tensor

RandomState = int | np.random.RandomState | None

# The core reads these as they are. scikit-learn converts all others to the first.
CORE_DTYPES = [np.dtype(code) for code in "dfe?bhiqBHIQ"]


def validated(estimator: Any, X: Any, *, reset: bool, **checks: Any) -> Any:
    """NaN and infinity are left for the core to find."""
    # `check_array` would pass such an array unchanged, and take longer than a small projection.
    plain = type(X) is np.ndarray and X.ndim == 2 and X.size > 0 and X.dtype in CORE_DTYPES
    return validate_data(
        estimator,
        X if plain else _in_known_container(X),
        reset=reset,
        skip_check_array=plain and not checks,
        accept_sparse=("csr", "csc"),
        dtype=CORE_DTYPES,
        ensure_all_finite=False,
        **checks,
    )


def start_fit(estimator: Any) -> None:
    if not get_config()["skip_parameter_validation"]:
        estimator._validate_params()
    # A fit that fails must not leave the old results beside the new feature names.
    for name in [name for name in vars(estimator) if name.endswith("_") or name == "_matrices"]:
        delattr(estimator, name)


def require_finite(estimator: Any, X: Any) -> None:
    assert_all_finite(X, estimator_name=type(estimator).__name__, input_name="X")


@contextmanager
def in_their_words(estimator: Any, X: Any) -> Iterator[None]:
    """If the core finds NaN or infinity, callers expect scikit-learn's message."""
    try:
        yield
        return
    except ValueError as error:
        failure = error
    require_finite(estimator, X)
    raise failure


def refuse_unless(estimator: Any, **supported: Any) -> None:
    for name, value in supported.items():
        if (given := getattr(estimator, name)) != value:
            raise ValueError(
                f"jlsketch's {type(estimator).__name__} does not support {name}={given!r}: leave "
                f"it at {value!r}, or use scikit-learn's class"
            )


def float_name(X: Any) -> str:
    return "float32" if X.dtype == np.float32 else "float64"


def seed_of(random_state: RandomState) -> int:
    if isinstance(random_state, Integral):
        return int(random_state)
    return int(check_random_state(random_state).randint(2**64, dtype=np.uint64))


def _in_known_container(X: Any) -> Any:
    """Tensors and columns of lists, which every tool takes but scikit-learn's checks do not."""
    if is_table(X) and X.shape[1] == 1:
        lists = holds_lists(column_at(X, 0))
    else:
        lists = (is_column(X) or isinstance(X, np.ndarray)) and holds_lists(X)
    if not lists and not (is_tensor(X) and X.ndim == 2):
        return X
    rows = as_rows(X)
    return rows.stored() if rows.matrix.dtype in CORE_DTYPES else rows.take()
