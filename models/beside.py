"""What results report of theta beside `coef`: the coefficients of further predictors, and cutpoints."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from .data.linear_map import LinearMap
from .declaration import Declaration
from .likelihoods import Ordinal
from .terms.joint_coordinates import JointCoordinates
from .types import Array, Parameters

CUTPOINTS = "cutpoints"


@dataclass(frozen=True, eq=False)
class Beside:
    """A linear map of theta, to which cutpoints add their gaps.

    Attributes:
        name: Of its variable among draws, whose dimension is named as `labels` are.
        rows: Its labels in a table of everything.
    """

    name: str
    labels: pd.Index
    rows: list[str]
    linear: LinearMap
    ordinal: Ordinal | None = None

    def __call__(self, theta: Array, parameters: Parameters) -> Array:
        """For theta by target and coefficient, or a stack. The values lie along the last axis."""
        values = self.linear(theta[..., 0, :])
        return values if self.ordinal is None else self.ordinal.cutpoints(-values, parameters)


def beside_coef(model: Declaration) -> dict[str, Beside]:
    """By the name of the further predictor, or under "cutpoints"."""
    likelihood, coordinates = model.likelihood, model.coordinates
    if isinstance(coordinates, JointCoordinates):
        return {
            name: Beside(
                f"{name}_coef",
                terms.rename(f"{name}_term"),
                [f"{name}: {term}" for term in terms],
                coordinates.to_further[name],
            )
            for name, terms in model.further_terms.items()
        }
    if not isinstance(likelihood, Ordinal):
        return {}
    labels = pd.Index(likelihood.cutpoint_labels, name="cutpoint")
    minus_intercept = LinearMap(-coordinates.to_all_coef.as_sparse()[np.zeros(len(labels), int)])
    return {CUTPOINTS: Beside(CUTPOINTS, labels, [f"cutpoint[{own}]" for own in labels], minus_intercept, likelihood)}
