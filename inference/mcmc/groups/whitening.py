"""Coordinates in which the posterior is nearly a standard Normal at every value of the scales, wide or narrow.

Theta is built up in stages: the population coefficients, and then each column of effects given those before it, from
the Normal that a quadratic log likelihood and the column's prior imply. The quadratic decides only how well chains mix.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from regzoo.models.data.linear_map import as_dense
from regzoo.models.types import Array, Matrix

from ...linalg.cholesky import DAMPING
from .layout import Layout, Stage

# Up to so many numbers, a dense product is faster than a sparse one.
_SMALL = 40_000


@dataclass(frozen=True, eq=False)
class Evidence:
    """What the data say of a stage given later ones, along each of `axes`, or else level by level."""

    axes: Array | None
    information: Array
    slope: Array
    coupling: Matrix

    def along(self, values: Array) -> Array:
        return values if self.axes is None else values @ self.axes

    def by_level(self, values: Array) -> Array:
        return values if self.axes is None else values @ self.axes.T


class Whitening:
    """For the log likelihood `slope @ theta - theta @ gram @ theta / 2`, and best near the prior's terms `typical`."""

    def __init__(self, layout: Layout, gram: Matrix, slope: Array, typical: Array) -> None:
        self.layout, self.typical, self.evidence = layout, typical, list[Evidence]()
        gram = gram + sparse.diags_array(layout.fixed_precision + DAMPING * gram.diagonal())
        gram = as_dense(gram) if len(slope) ** 2 <= 10 * _SMALL else sparse.csr_array(gram)
        for stage in layout.stages:
            gram, slope = self._eliminate(stage, gram, slope)
        axes = np.linalg.inv(np.linalg.cholesky(as_dense(gram)))
        self.centre, self.axes = axes.T @ (axes @ slope), axes
        self.shares = np.zeros((len(layout.stages), len(axes)))
        self._share_out_variance()

    def _eliminate(self, stage: Stage, gram: Matrix, slope: Array) -> tuple[Matrix, Array]:
        """Record the evidence on the leading stage, and give the equations that the later ones are left with."""
        size, precision = stage.size, np.exp(self.typical[stage.number])
        own, coupling, rest = gram[:size, :size], gram[:size, size:], gram[size:, size:]
        information, own_slope, axes = own.diagonal(), slope[:size], None
        # The prior adds a precision about a mean that is `mean @ later`.
        mean = sparse.csr_array(coupling.shape)
        for at, partner in stage.partners:
            mean += self.typical[at] * sparse.eye_array(*coupling.shape, k=partner.start - stage.span.stop)
        if abs(own).sum() > (1 + 1e-9) * np.abs(information).sum():
            information, axes = np.linalg.eigh(as_dense(own))
            coupling, own_slope, mean = axes.T @ as_dense(coupling), own_slope @ axes, axes.T @ mean.toarray()
            rest = as_dense(rest)
        elif isinstance(gram, np.ndarray):
            mean = mean.toarray()
        information = information.clip(0)
        joint = coupling - precision * mean
        scaled = sparse.diags_array(1 / (information + precision)) @ joint
        if np.prod(coupling.shape) <= _SMALL or coupling.size > 0.1 * np.prod(coupling.shape):
            coupling = np.ascontiguousarray(as_dense(coupling))
        self.evidence.append(Evidence(axes, information, own_slope, coupling))
        return rest + precision * (mean.T @ mean) - joint.T @ scaled, slope[size:] - scaled.T @ own_slope

    def _share_out_variance(self) -> None:
        """Part of the population coefficients' variance is in proportion to each stage's, as with few levels."""
        layout, count = self.layout, len(self.axes)
        z = np.zeros((count + 1, layout.size))
        z[1:, layout.population] = np.eye(count)
        terms = np.tile(self.typical, (count + 1, 1))
        theta = self.theta(z, terms)[0]
        moves, parts = theta[1:] - theta[0], []
        for stage in layout.stages:
            deviation = moves[:, stage.span] - stage.prior_mean(moves, terms[1:])
            parts.append(np.exp(self.typical[stage.number]) * deviation @ deviation.T)
        # Unequal weights tell apart the directions that different stages govern.
        rotation = np.linalg.eigh(sum(part * (1 + at) for at, part in enumerate(parts)))[1]
        self.axes = rotation.T @ self.axes
        self.shares = np.array([(rotation * (part @ rotation)).sum(axis=0) for part in parts]).clip(0)
        self.shares /= np.maximum(self.shares.sum(axis=0) / 0.999, 1)

    def theta(self, z: Array, terms: Array) -> tuple[Array, Array, Callable[[Array], tuple[Array, Array]]]:
        """For each row: theta, and the log of its prior's density times the Jacobian.

        Last comes the chain rule. From the likelihood's slope in theta, it gives the whole slope in z and in `terms`.
        """
        layout, stages = self.layout, len(self.evidence)
        growth = np.exp(self.typical[:stages] - terms[:, :stages])
        variance = 1 + (growth - 1) @ self.shares
        spread, theta = np.sqrt(variance), np.empty(z.shape)
        theta[:, layout.population] = population = self.centre + (spread * z[:, layout.population]) @ self.axes
        pull_to_centre = population * layout.fixed_precision[layout.population]
        height = np.log(spread).sum(axis=1) - np.vecdot(pull_to_centre, population) / 2

        kept = []
        for stage, evidence in zip(layout.stages[::-1], self.evidence[::-1], strict=True):
            log_precision = terms[:, stage.number]
            precision, prior_mean = np.exp(log_precision)[:, None], stage.prior_mean(theta, terms)
            left = 1 / (evidence.information + precision)
            sd, prior_along = np.sqrt(left), evidence.along(prior_mean) if stage.partners else 0.0
            pull = evidence.slope - theta[:, stage.span.stop :] @ evidence.coupling.T + precision * prior_along
            noise = sd * z[:, stage.span]
            value = pull * left + noise
            theta[:, stage.span] = evidence.by_level(value)
            deviation = theta[:, stage.span] - prior_mean
            penalty = precision[:, 0] * np.vecdot(deviation, deviation) / 2
            height += np.log(sd).sum(axis=1) + stage.size / 2 * log_precision - penalty
            kept.append((precision, left, sd, deviation, penalty, prior_along - value + noise / 2))

        def chain_rule(slope: Array) -> tuple[Array, Array]:
            in_z, in_terms = np.empty(z.shape), np.empty(terms.shape)
            for stage, evidence, own in zip(layout.stages, self.evidence, kept[::-1], strict=True):
                precision, left, sd, deviation, penalty, shift = own
                in_value = evidence.along(slope[:, stage.span] - precision * deviation)
                in_z[:, stage.span], in_pull = in_value * sd, in_value * left
                slope[:, stage.span.stop :] -= in_pull @ evidence.coupling
                in_precision = np.vecdot(in_pull, shift) - left.sum(axis=1) / 2
                in_terms[:, stage.number] = stage.size / 2 - penalty + precision[:, 0] * in_precision
                for at, partner in stage.partners:
                    in_mean = precision * (deviation + evidence.by_level(in_pull))
                    in_terms[:, at] = np.vecdot(in_mean, theta[:, partner])
                    slope[:, partner] += terms[:, at, None] * in_mean
            in_z[:, layout.population] = own_z = (slope[:, layout.population] - pull_to_centre) @ self.axes.T * spread
            in_variance = (own_z * z[:, layout.population] + 1) / (2 * variance)
            in_terms[:, :stages] -= in_variance @ self.shares.T * growth
            return in_z, in_terms

        return theta, height, chain_rule
