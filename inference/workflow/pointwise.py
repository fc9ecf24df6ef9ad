"""The log likelihood of each row at each draw, made on demand and a tile at a time."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from regzoo.models.data.block import Block
from regzoo.models.errors import require
from regzoo.models.limits import check_values
from regzoo.models.types import Array

from ..results.posterior import Posterior
from ..results.trees import labelled_draws

if TYPE_CHECKING:
    import xarray as xr


def over_rows[T](posterior: Posterior, summarise: Callable[[Array], T]) -> T:
    """Add up summaries of the log likelihood, which `summarise` sees as draw by row."""
    model, theta, parameters = posterior.model, posterior.flat_theta, posterior.flat_parameters
    designed, likelihood = model.coordinates.designed, model.likelihood

    def of_tile(tile: Block) -> T:
        tile = designed(tile)
        return summarise(likelihood.log_density(model.predictor.eta(tile, theta), tile, parameters))

    return model.rows.sum(of_tile, 2**17 // len(theta) + 1)


def log_likelihood(posterior: Posterior) -> "xr.DataTree":
    """A copy of `posterior.idata` with the `log_likelihood` group, for ArviZ functions that ask for it."""
    require(posterior, Posterior)
    model = posterior.model
    model.rows.loaded("A log likelihood for each row")
    check_values(
        "A log likelihood for each row and draw",
        model.n * len(posterior.flat_theta),
        "loo() works in blocks.",
    )
    values = np.hstack(over_rows(posterior, lambda part: [part]))
    result = posterior.idata.copy()
    result["log_likelihood"] = labelled_draws(model, {"y": values.reshape(*posterior.theta.shape[:2], model.n)})
    return result
