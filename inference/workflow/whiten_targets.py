"""The principal-component route through a multivariate regression."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from regzoo.models.errors import ModelError, NoAnswerError, require
from regzoo.models.model import Model

from ..answers.estimates import mle


def whiten(model: Model) -> "Whitening":
    """The change of targets after which the residuals of least squares have the identity as their covariance.

    Isotropic least squares on `transform(Y)`, mapped back, is the full-covariance fit.
    """
    require(model, Model)
    if not model.likelihood.multivariate:
        raise ModelError("Whitening is for several targets. See multivariate().")
    cov = model.least_squares.scatter(mle(model).mode.theta) / model.n
    variances, axes = np.linalg.eigh(cov)
    variances, axes = variances[::-1], axes[:, ::-1]
    sd = np.sqrt(np.diagonal(cov))
    if not (variances[-1] > 0 and np.linalg.eigvalsh(cov / sd / sd[:, None])[0] > 1e-13):
        raise NoAnswerError("The residual covariance is singular, so it cannot be whitened. Drop a redundant target.")
    axes = axes * np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(len(axes))])
    names = [f"PC{at + 1}" for at in range(len(axes))]
    return Whitening(pd.DataFrame(axes, model.targets, names), pd.Series(variances, names, name="variance"))


@dataclass(frozen=True, eq=False)
class Whitening:
    """The result of `whiten`.

    Attributes:
        rotation: The principal axes of the residual covariance, target by component.
        variances: The residual variance along each.
    """

    rotation: pd.DataFrame
    variances: pd.Series

    @property
    def matrix(self) -> pd.DataFrame:
        """Targets times this are white."""
        return self.rotation / np.sqrt(self.variances)

    @property
    def inverse(self) -> pd.DataFrame:
        """White targets times this are the original ones."""
        return (self.rotation * np.sqrt(self.variances)).T

    def rotate(self, targets: Any) -> pd.DataFrame:
        """Onto the principal axes, which makes the residual covariance diagonal and no more."""
        return _times(targets, self.rotation)

    def transform(self, targets: Any) -> pd.DataFrame:
        """Rotate, then rescale, which makes it the identity."""
        return _times(targets, self.matrix)

    def inverse_transform(self, white: Any) -> pd.DataFrame:
        """Map back coefficients, predictions or anything else with a column for each white target."""
        return _times(white, self.inverse)

    def inverse_covariance(self, cov: Any) -> pd.DataFrame:
        """Map back a covariance of the white targets."""
        return self.inverse_transform(self.inverse_transform(cov).T)


def _times(values: Any, matrix: pd.DataFrame) -> pd.DataFrame:
    """Columns are matched by name where they can be, and otherwise by position."""
    table = pd.DataFrame(values)
    if set(matrix.index) <= set(table.columns):
        table = table[matrix.index]
    if table.shape[1] != len(matrix):
        raise ModelError(f"Expected the {len(matrix)} columns {list(matrix.index)}, not {table.shape[1]}.")
    return pd.DataFrame(table.to_numpy(float) @ matrix.to_numpy(), table.index, matrix.columns)
