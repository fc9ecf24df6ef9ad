"""The posterior in whitened coordinates, with its gradient."""

from dataclasses import dataclass

import numpy as np

from regzoo.models.data.linear_map import as_dense
from regzoo.models.threads import slices
from regzoo.models.types import Array, Parameters

from ...density.row_sums import RowSums, design_block
from .layout import Layout
from .whitening import Whitening

_STEP = 1e-6


@dataclass(frozen=True, eq=False)
class Whitened:
    """The posterior over points: z, and then the free parameters.

    The last coordinates, which are few, are standardized together: they stand for `centre + point @ axes`.
    """

    layout: Layout
    sums: RowSums
    whitening: Whitening
    centre: Array
    axes: Array

    def split(self, points: Array) -> tuple[Array, Array]:
        points = points.copy()
        points[:, -len(self.centre) :] = self.centre + points[:, -len(self.centre) :] @ self.axes
        return points[:, : self.layout.size], points[:, self.layout.size :]

    def join(self, z: Array, free: Array) -> Array:
        points = np.hstack([z, free])
        points[:, -len(self.centre) :] = (points[:, -len(self.centre) :] - self.centre) @ np.linalg.inv(self.axes)
        return points

    def theta(self, z: Array, free: Array) -> Array:
        return self.layout.model_theta(self.whitening.theta(z, self.layout.prior_terms(free)[0])[0])

    def height(self, z: Array, free: Array) -> Array:
        terms, log_prior = self.layout.prior_terms(free)
        theta, height, _ = self.whitening.theta(z, terms)
        height += log_prior + self.sums.value(self.layout.model_theta(theta), _parameters(self.layout, free))
        return np.where(np.isfinite(height), height, -np.inf)

    def log_density(self, points: Array) -> Array:
        return self.height(*self.split(points))

    def gradient(self, points: Array) -> Array:
        """In the parameters it is partly by differences. Their error can cost acceptance, and never exactness."""
        layout, (z, free) = self.layout, self.split(points)
        count = free.shape[1]
        nudged = free + _STEP * np.eye(count + 1, count, -1)[:, None]
        terms, log_prior = (
            part.reshape(count + 1, len(z), -1) for part in layout.prior_terms(nudged.reshape(-1, count))
        )
        theta, _, chain_rule = self.whitening.theta(z, terms[0])
        theta, parameters = layout.model_theta(theta), _parameters(layout, free)
        in_z, in_terms = chain_rule(np.take(self.sums.gradient(theta, parameters), layout.order, axis=1))
        gain = np.vecdot(terms[1:] - terms[0], in_terms) + (log_prior[1:] - log_prior[0])[..., 0]
        # The likelihood's parameters come first.
        if noise := sum(own.size for own in layout.model.noise if own.learned):
            values = np.array([self.sums.value(theta, _parameters(layout, own)) for own in nudged[: noise + 1]])
            gain[:noise] += values[1:] - values[0]
        slope = np.hstack([in_z, gain.T / _STEP])
        slope[:, -len(self.centre) :] = slope[:, -len(self.centre) :] @ self.axes.T
        return slope


def _parameters(layout: Layout, free: Array) -> Parameters:
    """The likelihood's."""
    model = layout.model
    return model.fixed | layout.unconstrained.values(free) if len(model.fixed) < len(model.noise) else model.fixed


def fitted_whitening(layout: Layout, theta: Array, free: Array) -> Whitening:
    """To the average slope and information of these draws, which suit a skew better than those of one point."""
    model, design = layout.model, design_block(layout.model)
    score = information = np.zeros(model.n)
    for at in slices(len(theta), 2**18 // model.n):
        eta, parameters = model.predictor.eta(design, theta[at, None]), _parameters(layout, free[at])
        score = score + model.likelihood.score(eta, design, parameters).sum(axis=0) / len(theta)
        information = information + model.likelihood.information(eta, design, parameters).sum(axis=0) / len(theta)
    gram = design.columns.gram(information)
    if not np.isfinite(score.sum() + information.sum()):
        raise np.linalg.LinAlgError
    slope = design.columns.transposed_times(score) + gram @ (theta.mean(axis=0) - model.predictor.loc)
    typical = layout.prior_terms(free.mean(axis=0, keepdims=True))[0][0]
    gram = as_dense(gram) if model.size < 400 else gram
    return Whitening(layout, gram[layout.order][:, layout.order], slope[layout.order], typical)
