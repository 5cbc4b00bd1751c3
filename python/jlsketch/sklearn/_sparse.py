"""Chooses between SciPy's sparse arrays and sparse matrices as scikit-learn does."""

from typing import Any

from scipy.sparse import csr_matrix, sparray
from sklearn import get_config


def in_configured_interface(csr: Any, source: object = None) -> Any:
    """Releases of scikit-learn without the setting follow the input, `source`."""
    fallback = "sparray" if isinstance(source, sparray) else "spmatrix"
    return csr if get_config().get("sparse_interface", fallback) == "sparray" else csr_matrix(csr)
