"""Drawing the covariance of the noise."""

import numpy as np

from regzoo.models.types import Array


def draw_chol(scatter: Array, rows: float, covariance: str, rng: np.random.Generator) -> Array:
    """Cholesky factors of covariances drawn under the Jeffreys prior, given a stack of residual products."""
    count, targets = scatter.shape[:2]
    sums = np.diagonal(scatter, axis1=1, axis2=2)
    if covariance == "isotropic":
        return np.sqrt(sums.sum(axis=1) / rng.chisquare(rows * targets, count))[:, None, None] * np.eye(targets)
    if covariance == "diagonal":
        return np.sqrt(sums / rng.chisquare(rows, sums.shape))[:, :, None] * np.eye(targets)
    # Bartlett's factor of a Wishart, in the order that makes its inverse lower triangular too.
    bartlett = np.tril(rng.standard_normal(scatter.shape), -1)
    bartlett += np.sqrt(rng.chisquare(rows - np.arange(targets)[::-1], sums.shape))[:, :, None] * np.eye(targets)
    return np.tril(np.linalg.cholesky(scatter) @ np.linalg.inv(bartlett))
