"""Measuring a map or a search on the user's own data."""

from .distortion import Audit, audit
from .monitoring import Verdict, monitor
from .neighbours import recall
from .scores import Comparison, Recall
from .tuning import Tuning, tune

__all__ = [
    "Audit",
    "Comparison",
    "Recall",
    "Tuning",
    "Verdict",
    "audit",
    "monitor",
    "recall",
    "tune",
]
