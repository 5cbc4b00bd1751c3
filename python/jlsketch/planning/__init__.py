"""Choosing the dimension from a proof."""

from .planner import Plan, plan

__all__ = ["Plan", "plan"]
