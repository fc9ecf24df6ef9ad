"""A gradient in single precision, which takes half the time. It only steers HMC: the true density judges each move."""

from copy import copy
from dataclasses import replace

import numpy as np

from regzoo.models.types import Array, Parameters

from ..density.conditioning import preconditioner
from ..density.joint import LogPosterior
from ..density.row_sums import RowSums
from .target import PointFunction


class _SingleSums(RowSums):
    def gradient(self, theta: Array, parameters: Parameters) -> Array:
        return super().gradient(theta.astype(np.float32), parameters).astype(float)


def rough_gradient(posterior: LogPosterior) -> PointFunction | None:
    """For plain labels on well-conditioned columns, whose scores are at most 1 and so lose nothing that matters."""
    model, sums = posterior.model, posterior.sums
    if type(sums) is not RowSums or sums.design is None or not model.likelihood.binary or model.coordinates.levels:
        return None
    design = sums.design
    if design.weights is not None or design.trials is not None or preconditioner(model)[0] is not None:
        return None
    rough = copy(posterior)
    rough.sums = _SingleSums(model, replace(design, x=design.x.astype(np.float32), y=design.y.astype(np.float32)))
    return rough.gradient
