"""Fast, reproducible Johnson-Lindenstrauss random projections."""

import importlib
from typing import TYPE_CHECKING

from ._support import thread_limits as _thread_limits
from ._support.runtime import get_cmake_dir, info
from .maps import (
    FJLT,
    SRHT,
    Achlioptas,
    CountSketch,
    Gaussian,
    Projection,
    Rademacher,
    Rotation,
    SparseJL,
    from_spec,
)
from .maps.hadamard import fwht, ifwht
from .maps.tokens import hash_tokens

# This also makes a bad JLSKETCH_ISA or JLSKETCH_NUM_THREADS fail here, not in the first call.
__version__ = info()["version"]
_thread_limits.connect()

# These would raise the cost of `import jlsketch`, most by importing SciPy, so they load late.
_TOOLS = {
    "Artifact": "pipeline",
    "Audit": "evaluation",
    "Comparison": "evaluation",
    "Index": "search",
    "Plan": "planning",
    "Quantizer": "maps.quantizer",
    "Recall": "evaluation",
    "Sketch": "maps.stream",
    "Solution": "linalg",
    "SubspaceAudit": "linalg",
    "Table": "io",
    "Tuning": "evaluation",
    "Verdict": "evaluation",
    "audit": "evaluation",
    "audit_subspace": "linalg",
    "leverage_scores": "linalg",
    "lstsq": "linalg",
    "monitor": "evaluation",
    "pairs": "search",
    "plan": "planning",
    "read": "io",
    "recall": "evaluation",
    "svd": "linalg",
    "tune": "evaluation",
}

if TYPE_CHECKING:
    from .evaluation import Audit, Comparison, Recall, Tuning, Verdict, audit, monitor, recall, tune
    from .io import Table, read
    from .linalg import Solution, SubspaceAudit, audit_subspace, leverage_scores, lstsq, svd
    from .maps.quantizer import Quantizer
    from .maps.stream import Sketch
    from .pipeline import Artifact
    from .planning import Plan, plan
    from .search import Index, pairs
else:

    def __getattr__(name: str) -> object:
        if name not in _TOOLS:
            raise AttributeError(f"module 'jlsketch' has no attribute {name!r}")
        tool = getattr(importlib.import_module(f".{_TOOLS[name]}", __name__), name)
        return globals().setdefault(name, tool)

    def __dir__() -> list[str]:
        return sorted({*globals(), *_TOOLS})


__all__ = [
    "FJLT",
    "SRHT",
    "Achlioptas",
    "Artifact",
    "Audit",
    "Comparison",
    "CountSketch",
    "Gaussian",
    "Index",
    "Plan",
    "Projection",
    "Quantizer",
    "Rademacher",
    "Recall",
    "Rotation",
    "Sketch",
    "Solution",
    "SparseJL",
    "SubspaceAudit",
    "Table",
    "Tuning",
    "Verdict",
    "audit",
    "audit_subspace",
    "from_spec",
    "fwht",
    "get_cmake_dir",
    "hash_tokens",
    "ifwht",
    "info",
    "leverage_scores",
    "lstsq",
    "monitor",
    "pairs",
    "plan",
    "read",
    "recall",
    "svd",
    "tune",
]
