"""Wide data under fixed Normal priors: the rows see only a few directions of theta, and the rest keep their prior."""

from dataclasses import replace

import numpy as np
from scipy.linalg import block_diag

from regzoo.models.data.least_squares import Factor
from regzoo.models.likelihoods import Gaussian
from regzoo.models.model import Model
from regzoo.models.types import Array

from ..density.joint import LogPosterior
from ..density.row_sums import RowSums, design_block
from ..optimize.settle import Start
from .target import Mode


def has_small_row_space(model: Model) -> bool:
    """And whether the model is one whose posterior splits so."""
    predictor, likelihood = model.predictor, model.likelihood
    if isinstance(likelihood, Gaussian):
        return False
    plain = model.rows.in_memory and model.coordinates.levels is None and predictor.width == 1
    proper = [term for term in predictor.terms if term.proper]
    fixed = all(term.gaussian and not (term.learned or term.relative) for term in proper)
    return plain and fixed and not (likelihood.stacked or model.has_firth_prior) and sum(map(len, proper)) > model.n


class RowSpacePosterior(LogPosterior):
    """In place of theta, a point has the flat coefficients, and then the others along the axes of the row space.

    In units of their prior sds those axes are orthonormal, so the prior along each has sd 1.
    """

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        block, flat = design_block(model), model.predictor.flat
        self.proper = np.flatnonzero(self.precision)
        self.sd, self.whole_loc = self.precision[self.proper] ** -0.5, self.loc
        axes = np.linalg.qr((block.x[:, self.proper] * self.sd).T)[0].T
        self.size = len(flat) + len(axes)
        self.to_theta, self.from_theta = np.zeros((2, self.size, model.size))
        self.to_theta[np.arange(len(flat)), flat] = self.from_theta[np.arange(len(flat)), flat] = 1
        self.to_theta[len(flat) :, self.proper] = axes * self.sd
        self.from_theta[len(flat) :, self.proper] = axes / self.sd

        self.sums = RowSums(model, replace(block, x=block.x @ self.to_theta.T))
        self.shape, self.loc = (1, self.size), self.from_theta @ self.whole_loc
        self.precision = np.append(np.zeros(len(flat)), np.ones(len(axes)))

    def mode(self, start: Start) -> Mode:
        """Each row is guessed to carry a unit of information on each parameter other than theta."""
        assert isinstance(start.information, Factor)
        root = np.vstack([start.information.root @ self.to_theta.T, np.diag(np.sqrt(self.precision))])
        root = block_diag(root, np.sqrt(self.model.n) * np.eye(self.unconstrained.size))
        return Mode(self.join(self.from_theta @ start.theta[0], start.parameters), root)

    def whole_points(self, points: Array, rng: np.random.Generator) -> Array:
        """Theta is a draw from its prior, whose part in the row space is then replaced."""
        whole = np.zeros((*points.shape[:2], self.model.size + self.unconstrained.size))
        for own, reduced in zip(whole, points, strict=True):
            theta = own[:, : self.model.size]
            theta[:, self.proper] = self.whole_loc[self.proper] + rng.normal(0, self.sd, (len(own), len(self.sd)))
            theta += (reduced[:, : self.size] - theta @ self.from_theta.T) @ self.to_theta
            own[:, self.model.size :] = reduced[:, self.size :]
        return whole
