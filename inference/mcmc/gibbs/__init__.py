"""Gibbs sampling for priors that are Gaussian given latent variables."""

from .engine import draw, obstacle

__all__ = ["draw", "obstacle"]
