"""Maps saved with their preprocessing, search settings and audit baseline."""

from .artifact import Artifact, as_artifact
from .settings import Baseline, Hashing, SearchSettings, record

__all__ = ["Artifact", "Baseline", "Hashing", "SearchSettings", "as_artifact", "record"]
