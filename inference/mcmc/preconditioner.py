"""A change of variables under which the target, near one mode, is close to a standard Normal."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import solve_triangular

from regzoo.models.data.moments import triangle
from regzoo.models.types import Array

from .skew import SkewTransform, skewed_directions
from .target import Mode, Target

_MOST_REFINEMENTS = 8
# Refinement ends when no log precision, and no mean in sds, changes by as much as this.
_TOLERANCE = 0.3


@dataclass(frozen=True, eq=False)
class Preconditioner:
    """A row z stands for the point `centre + z @ axes`, once its first coordinates have gone through `skew`."""

    target: Target
    centre: Array
    axes: Array
    skew: SkewTransform | None = None

    @classmethod
    def laplace(cls, target: Target, mode: Mode) -> "Preconditioner":
        """From the precision at the mode alone."""
        upper = triangle(mode.root, always=True)
        return cls(target, mode.centre, solve_triangular(upper, np.eye(target.dimension), check_finite=False).T)

    @classmethod
    def fit(cls, target: Target, mode: Mode, rng: np.random.Generator) -> "Preconditioner":
        """Transform the skewed directions, and fit a variational Normal to the others."""
        fitted = cls.laplace(target, mode)
        skewed = skewed_directions(fitted.log_density, fitted.parameter_directions()[: target.coefficients])
        if len(skewed):
            # Rotate, so that the skewed directions are the first axes.
            fitted = replace(fitted, axes=np.linalg.qr(skewed.T, mode="complete")[0].T @ fitted.axes)
        if len(skewed) < target.dimension:
            others = replace(fitted, axes=fitted.axes[len(skewed) :])._refined(rng)
            fitted = cls(target, others.centre, np.vstack([fitted.axes[: len(skewed)], others.axes]))
        if len(skewed):
            fitted = replace(fitted, skew=SkewTransform.fit(fitted.log_density, len(skewed), target.dimension))
        return fitted

    def _refined(self, rng: np.random.Generator) -> "Preconditioner":
        """Seek the Normal over which the target's gradient averages zero and its curvature averages the identity."""
        fitted, size = self, len(self.axes)
        count = max(size + 8, 40)
        for _ in range(_MOST_REFINEMENTS):
            # Antithetic points whose covariance is exactly the identity, on which to regress the gradient.
            z = np.linalg.qr(rng.standard_normal((count, size)))[0] * np.sqrt(count)
            gradients = fitted.gradient(np.vstack([z, -z]))
            if not np.isfinite(gradients).all():
                fitted = replace(fitted, axes=fitted.axes / 2)
                continue
            curvature = z.T @ (gradients[count:] - gradients[:count]) / (2 * count)
            precisions, eigenvectors = np.linalg.eigh((curvature + curvature.T) / 2)
            # Where the target is flat or convex, widen by a bounded factor.
            precisions = precisions.clip(min=0.1)

            # A Newton step for the mean, of at most one sd for each coordinate in root mean square.
            step = eigenvectors @ (gradients.mean(axis=0) @ eigenvectors / precisions)
            step_size = np.sqrt(np.mean(step**2))
            step /= max(step_size, 1)
            # One point far up a steep wall must not collapse the width.
            precisions = precisions.clip(max=100)
            rescaling = (eigenvectors / np.sqrt(precisions)) @ eigenvectors.T
            fitted = Preconditioner(self.target, fitted.centre + step @ fitted.axes, rescaling @ fitted.axes)
            if max(np.abs(np.log(precisions)).max(), step_size) < _TOLERANCE:
                break
        return fitted

    def parameter_directions(self) -> Array:
        """For each parameter, the unit step in z that moves it most."""
        return self.axes.T / np.linalg.norm(self.axes.T, axis=1, keepdims=True)

    @cached_property
    def inverse_axes(self) -> Array:
        return np.linalg.inv(self.axes)

    def points(self, z: Array) -> Array:
        if self.skew is not None:
            z = np.concatenate([self.skew(z[..., : len(self.skew)]), z[..., len(self.skew) :]], axis=-1)
        return z @ self.axes + self.centre

    def coordinates(self, points: Array) -> Array:
        """The inverse of `points`."""
        z = (points - self.centre) @ self.inverse_axes
        if self.skew is not None:
            z[:, : len(self.skew)] = self.skew.inverse(z[:, : len(self.skew)])
        return z

    @cached_property
    def _log_determinant(self) -> float:
        return np.linalg.slogdet(self.axes)[1]

    def log_jacobian(self, z: Array) -> Array | float:
        if self.skew is None:
            return self._log_determinant
        return self._log_determinant + np.log(self.skew.derivatives(z[:, : len(self.skew)])[0]).sum(axis=1)

    def log_density(self, z: Array) -> Array:
        """Of the target, as a density of z."""
        return self.target.log_density(self.points(z)) + self.log_jacobian(z)

    def gradient(self, z: Array) -> Array:
        gradient = self.target.gradient(self.points(z)) @ self.axes.T
        if self.skew is not None:
            skewed = slice(len(self.skew))
            first, second = self.skew.derivatives(z[:, skewed])
            gradient[:, skewed] = gradient[:, skewed] * first + second / first
        return gradient
