"""Gibbs sampling for priors that are Gaussian given latent variables."""

from ..compiled import obstacle

__all__ = ["obstacle"]
