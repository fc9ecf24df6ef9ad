"""All that Metropolis and HMC know of a posterior."""

from collections.abc import Callable
from dataclasses import dataclass

from regzoo.models.types import Array

type PointFunction = Callable[[Array], Array]


@dataclass(frozen=True, eq=False)
class Target:
    """A density over unconstrained points. Both functions take a stack of points, one in each row."""

    # Up to a constant. Where it cannot be computed it is -inf, never NaN.
    log_density: PointFunction
    gradient: PointFunction
    dimension: int
    # So many leading coordinates are regression coefficients, whose precision at a mode is more than a guess.
    coefficients: int
    # How many points to score in one call. None if each call is a costly pass over the data, however few they are.
    batch_size: int | None = None
    # Whether a call on a dozen points costs little more than a call on a few.
    cheap: bool = False


@dataclass(frozen=True, eq=False)
class Mode:
    """A Normal approximation of the target near one of its modes, with precision `root.T @ root`."""

    centre: Array
    root: Array
