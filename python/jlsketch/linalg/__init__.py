"""Least squares and low-rank approximation."""

from .least_squares import Solution, lstsq
from .leverage import leverage_scores
from .low_rank import svd
from .subspace import SubspaceAudit, audit_subspace

__all__ = ["Solution", "SubspaceAudit", "audit_subspace", "leverage_scores", "lstsq", "svd"]
