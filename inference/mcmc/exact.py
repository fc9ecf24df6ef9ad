"""Independent draws from the closed form."""

import numpy as np

from regzoo.models.model import Model

from ..exact.conjugate import conjugate, obstacle
from ..linalg.covariance import sigma_and_corr
from .run import Draws, Run

__all__ = ["draw", "obstacle"]


def draw(model: Model, run: Run) -> Draws:
    posterior = conjugate(model)
    logs, chol, theta = posterior.draw(run.chains * run.draws, run.rng)
    parameters = sigma_and_corr(chol, posterior.likelihood.covariance) if "sigma" in model.positives else {}
    if model.learned:
        parameters["scale"] = np.exp(logs)
    return Draws(
        run.by_chain(theta.reshape(-1, *model.shape)),
        {name: run.by_chain(v) for name, v in parameters.items()},
    )
