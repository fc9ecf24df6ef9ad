"""Gibbs sampling in Numba: the fast path for a dense design with at most one scale-mixture prior."""

from .engine import draw, obstacle

__all__ = ["draw", "obstacle"]
