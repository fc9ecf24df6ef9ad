"""Independent draws from the closed form."""

import numpy as np

from regzoo.models.model import Model

from ..exact.conjugate import conjugate, obstacle
from .run import Draws, Run

__all__ = ["draw", "obstacle"]


def draw(model: Model, run: Run) -> Draws:
    posterior = conjugate(model)
    logs, chol, theta = posterior.draw(run.chains * run.draws, run.rng)
    parameters = posterior.likelihood.noise_parameters(chol @ np.swapaxes(chol, 1, 2))
    parameters |= {term.scale_name: np.exp(logs)[:, None] for term in model.predictor.learned}
    return Draws.of(model, run.by_chain(theta), parameters)
