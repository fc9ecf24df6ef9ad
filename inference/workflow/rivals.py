"""From the candidates of an automatic choice to the error of making it (after Buckland et al. 1997)."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import softmax

from regzoo.models.data.linear_map import LinearMap
from regzoo.models.model import Model
from regzoo.models.terms.joint_coordinates import JointCoordinates
from regzoo.models.terms.rivals import Rivals
from regzoo.models.types import Array

# The elpd is noisy, so a rival counts for more than exp(elpd) says. A rival also has errors of its own, which grow
# as its gap does. Both numbers were set by simulation: see tests/coverage.py.
_TEMPERATURE, _INFLATION = 2.0, 1.5


@dataclass(frozen=True, eq=False)
class Candidate:
    """A model, its posterior mean of theta, and its leave-one-out elpd with the standard error."""

    model: Model
    theta: Array
    elpd: float
    se: float

    def on_features(self, names: list[str]) -> Array:
        """By target or class, the coefficients of a column of ones, of these features, and of the indexed columns."""
        model, coordinates, theta = self.model, self.model.predictor.first, self.theta
        if isinstance(joint := model.coordinates, JointCoordinates):
            theta = np.array([part @ theta[0] for part in joint.to_parts[: model.predictor.copies]])
        first, split = int(coordinates.intercept), coordinates.dense_size
        slopes = LinearMap(coordinates.axes.to_features)(theta[:, first:split])
        constant = theta[:, :first].sum(axis=1) - slopes @ coordinates.centre
        features = _by_name(slopes, model.basis.terms(model.encoder.dense_names), names)
        return np.column_stack([constant, features, theta[:, split:]])

    def on_terms(self, terms: pd.Index) -> Array:
        """By target and term, and within a term by class."""
        model = self.model
        coef = model.coordinates.to_coef(self.theta).reshape(-1, len(model.terms), model.predictor.copies)
        return np.array([_by_name(own.T, model.terms, terms).T.ravel() for own in coef])


def rivals(chosen: Candidate, candidates: list[Candidate]) -> Rivals | None:
    """Each candidate counts by its share of exp(elpd / 2). They come smallest first."""
    shares = softmax([own.elpd / _TEMPERATURE for own in candidates])
    kept = [(own, share) for own, share in zip(candidates, shares, strict=True) if own is not chosen and share > 1e-4]
    if not kept:
        return None
    largest = max(chosen.model, kept[-1][0].model, key=lambda model: model.size)
    names, terms = largest.basis.terms(largest.encoder.dense_names), chosen.model.terms
    gaps = [np.sqrt(_INFLATION * share) * (own.on_features(names) - chosen.on_features(names)) for own, share in kept]
    coef_squares = [_INFLATION * share * (own.on_terms(terms) - chosen.on_terms(terms)) ** 2 for own, share in kept]
    return Rivals(largest.basis, np.array(gaps), np.sum(coef_squares, axis=0))


def _by_name(values: Array, names: list[str] | pd.Index, wanted: list[str] | pd.Index) -> Array:
    return pd.DataFrame(values, columns=names).reindex(columns=wanted, fill_value=0.0).to_numpy()
