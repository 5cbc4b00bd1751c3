"""Measuring a map or a search on the user's own data."""

from .distortion import Audit, Limit, audit
from .limits import Check
from .monitoring import Verdict, monitor
from .neighbours import recall
from .scores import Comparison, Recall, Score
from .stress import Stress
from .tally import Group, Pair
from .targets import Targets
from .trials import Trial
from .tuning import Tuning, tune

__all__ = [
    "Audit",
    "Check",
    "Comparison",
    "Group",
    "Limit",
    "Pair",
    "Recall",
    "Score",
    "Stress",
    "Targets",
    "Trial",
    "Tuning",
    "Verdict",
    "audit",
    "monitor",
    "recall",
    "tune",
]
