"""Independent draws from the closed form."""

import numpy as np

from regzoo.models.model import Model
from regzoo.models.threads import slices
from regzoo.models.types import Array, Parameters

from ..exact.conjugate import conjugate, obstacle
from .run import Draws, Run
from .thinning import Record, thinning

__all__ = ["draw", "obstacle"]

_BATCH_VALUES = 2**22


def draw(model: Model, run: Run) -> Draws:
    if thinning(model, run.draws, run.chains) == 1:
        theta, parameters = _draw(model, run.chains * run.draws, run.rng)
        return Draws.of(model, run.by_chain(theta), parameters)
    record = Record(model, run)
    for batch in slices(run.draws, _BATCH_VALUES // (run.chains * model.size)):
        count = run.chains * (batch.stop - batch.start)
        theta, parameters = _draw(model, count, run.rng)
        free = record.unconstrained.free(parameters).reshape(count, record.unconstrained.size)
        for at, rows in enumerate(slices(count, run.chains), batch.start):
            record.add(at, theta[rows], free[rows])
    return record.draws()


def _draw(model: Model, count: int, rng: np.random.Generator) -> tuple[Array, Parameters]:
    posterior = conjugate(model)
    logs, chol, theta = posterior.draw(count, rng)
    parameters = posterior.likelihood.noise_parameters(chol @ np.swapaxes(chol, 1, 2))
    parameters |= {term.scale_name: np.exp(logs)[:, None] for term in model.predictor.learned}
    return theta, parameters
