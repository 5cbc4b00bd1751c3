"""Linear algebra on sketches of tall matrices."""

from .least_squares import Solution, lstsq
from .low_rank import svd
from .subspace import SubspaceAudit, audit_subspace

__all__ = ["Solution", "SubspaceAudit", "audit_subspace", "lstsq", "svd"]
