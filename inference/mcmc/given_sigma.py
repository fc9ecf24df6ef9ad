"""A change of variables for a sigma that few rows inform, which makes a funnel of the mean that they inform too."""

import numpy as np
from scipy.linalg import block_diag

from regzoo.models.likelihoods.base import SIGMA
from regzoo.models.model import Model
from regzoo.models.threads import slices
from regzoo.models.types import Array

from ..density.joint import LogPosterior
from ..density.row_sums import design_block
from ..optimize.settle import Start

# A row's log sigma has this variance if about ten rows inform it. With more, the funnel is too slight to matter.
_UNCERTAIN = 0.05
# Rows times squared columns: the work for each point.
_MOST_WORK = 2e7


def has_uncertain_sigma(model: Model, start: Start) -> bool:
    if SIGMA not in model.likelihood.further or model.coordinates.levels or not model.rows.in_memory:
        return False
    if model.n * model.size**2 > _MOST_WORK:
        return False
    columns, own = design_block(model).further[0].x, slice(len(model.predictor.first.names), None)
    precision = start.information.equations.gram[own, own] + np.diag(start.precision[own])
    return bool(np.max(np.sum(columns @ np.linalg.pinv(precision) * columns, axis=1)) > _UNCERTAIN)


class GivenSigma:
    """The first predictor's coefficients are standardized by the Normal that they follow given each row's sigma.

    Under Normal noise and priors that is exact, so they are independent of the rest. Otherwise it is close.
    """

    def __init__(self, posterior: LogPosterior, start: Start) -> None:
        model, design = posterior.model, design_block(posterior.model)
        self.posterior, self.columns, self.sigma_columns = posterior, design.x, design.further[0].x
        self.first, self.second = slice(design.x.shape[1]), slice(design.x.shape[1], model.size)
        self.origin, self.precision = start.theta[0], start.precision[self.first]
        eta = model.predictor.eta(design, start.theta)
        _, score, information = model.likelihood.expansion(eta, design, start.parameters)
        self.scores = design.x * score[0][:, None]
        self.products = (design.x[:, :, None] * design.x[:, None]).reshape(model.n, -1) * information[0, 0][:, None]
        self.prior_slope = -self.precision * (self.origin - posterior.loc)[self.first]

    def _normal(self, points: Array) -> tuple[Array, Array]:
        """For each point, the mean and a triangular root of the covariance."""
        change = (points[:, self.second] - self.origin[self.second]) @ self.sigma_columns.T
        weights, size = np.exp(-2 * np.nan_to_num(change).clip(-100, 100)), len(self.precision)
        precision = (weights @ self.products).reshape(-1, size, size) + np.diag(self.precision)
        root = np.linalg.inv(np.linalg.cholesky(precision * (1 + 1e-11 * np.eye(size))))
        slope = weights @ self.scores + self.prior_slope
        return self.origin[self.first] + np.vecmat(np.matvec(root, slope), root), root

    def _placed(self, standard: Array) -> tuple[Array, Array]:
        points, roots = standard.copy(), np.empty((len(standard), len(self.precision), len(self.precision)))
        for at in slices(len(standard), 2**18 // len(self.columns)):
            mean, roots[at] = self._normal(standard[at])
            points[at, self.first] = mean + np.vecmat(standard[at, self.first], roots[at])
        return points, roots

    def points(self, standard: Array) -> Array:
        return np.array([self._placed(chain)[0] for chain in standard])

    def log_density(self, standard: Array) -> Array:
        points, roots = self._placed(standard)
        height = self.posterior(points) + np.log(np.diagonal(roots, axis1=1, axis2=2)).sum(axis=1)
        return np.where(np.isnan(height), -np.inf, height)

    def gradient(self, standard: Array) -> Array:
        points, roots = self._placed(standard)
        slope = self.posterior.gradient(points)
        slope[:, self.first] = np.matvec(roots, slope[:, self.first])
        steps = 1e-4 * np.eye(standard.shape[1])[self.second, None]
        nudged = np.stack([standard + steps, standard - steps])
        up, down = self.log_density(nudged.reshape(-1, standard.shape[1])).reshape(nudged.shape[:3])
        slope[:, self.second] = (up - down).T / 2e-4
        return slope

    def mode(self, centre: Array, root: Array) -> tuple[Array, Array]:
        """A mode's centre and the root of its precision, in these coordinates."""
        (mean, own_root), standard = self._normal(centre[None]), centre.copy()
        standard[self.first] = np.linalg.solve(own_root[0].T, centre[self.first] - mean[0])
        return standard, block_diag(np.eye(len(self.precision)), root[:, self.first.stop :])
