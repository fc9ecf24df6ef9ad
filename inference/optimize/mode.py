"""What a solver finds."""

from dataclasses import dataclass

from regzoo.models.terms.coordinates import Factor
from regzoo.models.types import Array, Parameters


@dataclass(frozen=True, eq=False)
class Mode:
    """A mode, and the curvature there.

    Attributes:
        theta: Target by coefficient, even for one target.
        given: The likelihood's parameters; for several targets, `cov`.
        curvature: The prior's, in the units of `information` and the shape of theta.
        information: The root of Z'WZ at the mode, or None if the model can give it when it is wanted.
    """

    theta: Array
    given: Parameters
    curvature: Array
    information: Factor | None = None
