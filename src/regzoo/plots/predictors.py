"""A model's linear predictors, one at a time: that of each target, of each class, or of sigma or extra zeros."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from regzoo.inference.results.fit import Fit
from regzoo.models.data.linear_map import LinearMap
from regzoo.models.formula.encoder import Encoder
from regzoo.models.likelihoods.base import SIGMA
from regzoo.models.likelihoods.extra_zeros import ZERO
from regzoo.models.model import Model
from regzoo.models.terms.coordinates import Coordinates
from regzoo.models.terms.joint_coordinates import JointCoordinates
from regzoo.models.types import Array

from .inputs import positions, with_bounds
from .names import escaped, short

FURTHER_SCALES = {SIGMA: "log sigma", ZERO: "log odds of an extra zero"}


@dataclass(frozen=True, eq=False)
class LinearPredictor:
    """One of them.

    Attributes:
        name: What `target=` calls it: a target, a class, "sigma" or "zero".
        target: Its row of theta.
        part: Its position among the predictors that share that row.
    """

    model: Model
    name: str
    target: int = 0
    part: int = 0

    @property
    def further(self) -> str:
        """Its name if it is a further predictor, and otherwise empty, as a term's `predictor` is."""
        return self.name if self.part and self.model.likelihood.further else ""

    @property
    def encoder(self) -> Encoder:
        return self.model.encoder.further[self.further] if self.further else self.model.encoder

    @property
    def coordinates(self) -> Coordinates:
        whole = self.model.coordinates
        return whole.parts[self.part] if isinstance(whole, JointCoordinates) else whole

    @property
    def terms(self) -> pd.Index:
        return self.model.further_terms[self.further] if self.further else self.model.terms

    @property
    def slopes(self) -> Array:
        """Their positions among `terms`."""
        has_intercept = self.coordinates.intercept and not self.coordinates.hides_intercept
        return np.arange(int(has_intercept), len(self.terms))

    @property
    def is_class(self) -> bool:
        return bool(self.model.likelihood.classes) and self.model.likelihood.stacked

    def scale(self, most: int = 32) -> str:
        """What it is in, with names cut to so many letters."""
        if self.further:
            return FURTHER_SCALES[self.further]
        likelihood = self.model.likelihood
        words = likelihood.link_scale.name.format(short(self.model.targets[self.target], most))
        if self.is_class:
            return f"{words} of {short(self.name, most // 2)} against {short(likelihood.classes[0], most // 2)}"
        return words

    def axis_label(self, most: int = 32) -> str:
        return escaped(self.scale(most))

    def of_theta(self, linear: LinearMap) -> LinearMap:
        """A map of its own coefficients, as a map of theta."""
        whole = self.model.coordinates
        if not isinstance(whole, JointCoordinates):
            return linear
        return LinearMap(sparse.csr_array(linear.as_sparse() @ whole.to_parts[self.part]))

    def with_bounds(self, fit: Fit, linear: LinearMap, prob: float) -> Array:
        """Of a map of its own coefficients: the centre, the lower and the upper bound of each output."""
        return with_bounds(fit, self.of_theta(linear), prob)[:, self.target]


def linear_predictors(model: Model, target: str | None = None) -> list[LinearPredictor]:
    """All of them, or the one that `target` names."""
    likelihood = model.likelihood
    if likelihood.classes and likelihood.stacked:
        found = [LinearPredictor(model, name, part=at) for at, name in enumerate(likelihood.classes[1:])]
        what = "coefficients for the class"
    else:
        found = [LinearPredictor(model, name, at) for at, name in enumerate(model.targets)]
        found += [LinearPredictor(model, name, part=at) for at, name in enumerate(likelihood.further, 1)]
        what = "target"
    return found if target is None else [found[positions(what, target, [own.name for own in found])[0]]]
