"""What surrounds a map: the steps before it, and the artifact that saves both."""

from .artifact import Artifact, as_artifact
from .preprocessing import Preprocessing, project
from .settings import Baseline, Hashing, SearchSettings
from .statistics import Statistics

__all__ = [
    "Artifact",
    "Baseline",
    "Hashing",
    "Preprocessing",
    "SearchSettings",
    "Statistics",
    "as_artifact",
    "project",
]
