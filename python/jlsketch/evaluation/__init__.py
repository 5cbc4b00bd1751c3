"""Measuring a map on the user's own data."""

from .distortion import Audit, audit
from .monitoring import Verdict, monitor
from .neighbours import Recall, recall
from .tuning import Tuning, tune

__all__ = ["Audit", "Recall", "Tuning", "Verdict", "audit", "monitor", "recall", "tune"]
