"""The log likelihood of each row at each draw, made on demand and a tile at a time."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from regzoo.models.errors import require
from regzoo.models.types import Array

from ..results.densities import pointwise_group, summed_over_rows
from ..results.posterior import Posterior

if TYPE_CHECKING:
    import xarray as xr


def over_rows[T](posterior: Posterior, summarise: Callable[[Array], T]) -> T:
    """Add up summaries of the log likelihood, which `summarise` sees as draw by row."""
    return summed_over_rows(posterior.model, posterior._sample, summarise)


def log_likelihood(posterior: Posterior) -> "xr.DataTree":
    """A copy of `posterior.idata` with the `log_likelihood` group, for ArviZ functions that ask for it."""
    require(posterior, Posterior)
    result = posterior.idata.copy()
    result["log_likelihood"] = pointwise_group(posterior.model, posterior._sample)
    return result
