"""What a solver finds."""

from dataclasses import dataclass

from regzoo.models.data.least_squares import LeastSquares
from regzoo.models.types import Array, Parameters


@dataclass(frozen=True, eq=False)
class Mode:
    """A mode, and the curvature there.

    Attributes:
        theta: By target and coefficient.
        parameters: The likelihood's, fixed ones included.
        curvature: The prior's, in the shape of theta. Under Gaussian noise it is in units of the noise's precision.
        information: Z'WZ at the mode, or None if the model can give it when it is wanted.
    """

    theta: Array
    parameters: Parameters
    curvature: Array
    information: LeastSquares | None = None
