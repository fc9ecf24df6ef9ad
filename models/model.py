"""The model: an immutable value, and the only seam between declaring a regression and fitting it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import wraps
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from .data.linear_map import as_dense
from .data.source import Source
from .declaration import Declaration
from .describe import as_latex, as_text
from .errors import ModelError, NoAnswerError, suggestion
from .limits import check_design
from .terms.bases.base import Basis, Components
from .types import Parameters

if TYPE_CHECKING:
    import pymc as pm


@dataclass(frozen=True, eq=False, repr=False)
class Model(Declaration):
    """A regression as a generative model: basis x prior x likelihood, and the data.

    Make one with a preset or with `regression`. Print it to read it.

    Attributes:
        prior (CoefficientPrior): The prior on the slopes, with its defaults filled in.
        likelihood (Likelihood): The distribution of the response.
        dropped (Dropped): The rows left out for missing values.
        selection (DataFrame): If the degree or the components were chosen by leave-one-out, the curve.
    """

    _memo: dict[str, Any] = field(default_factory=dict, init=False)
    # Not an argument, and so never saved: it holds columns that the model does not use.
    _source: Source | None = field(default=None, init=False)

    @property
    def basis(self) -> Basis:
        return self.coordinates.basis

    @property
    def loadings(self) -> pd.DataFrame:
        """For PCR, the weight of each predictor in each component that is kept."""
        return self._components.loadings.copy()

    @property
    def explained_variance(self) -> pd.DataFrame:
        """For PCR, each component's variance, its share, the cumulative share, and whether it is kept."""
        return self._components.variance.copy()

    @property
    def components(self) -> int:
        """For PCR, how many components are kept."""
        return self._components.loadings.shape[1]

    @property
    def _components(self) -> Components:
        if self.coordinates.axes.components is None:
            raise ModelError("Only a principal-component regression has components. See pcr().")
        return self.coordinates.axes.components

    def design(self, new: Any = None, *, predictor: str = "mean") -> pd.DataFrame:
        """Z, the columns that the priors' coefficients multiply, for new or training rows.

        They are not in the units of `.coef`, and so are labelled `z(name)`. For PCR they are the scores.
        Of several predictors, they are those of the one named, such as "sigma".
        """
        block, index, complete = self.rows_or_new(new, {"offset": 0.0}, "The design matrix")
        own, names = self.predictor.first, ("mean", *self.likelihood.further)
        if predictor not in names:
            raise ModelError(f"The model has no predictor {predictor!r}. {suggestion(str(predictor), names)}")
        if at := names.index(predictor):
            own, block = self.coordinates.parts[at], block.further[at - 1]  # type: ignore[union-attr]
        check_design(len(index), len(own.names))
        design = np.full((len(index), len(own.names)), np.nan)
        design[complete] = as_dense(own.designed(replace(block, further=())).columns.matrix)
        return pd.DataFrame(design, index, own.names if own.axes.components else [f"z({n})" for n in own.names])

    def to_pymc(self) -> "pm.Model":
        """The model as an ordinary PyMC model. It is the definition that every engine is tested against."""
        from .graph import build_graph

        if self.has_sampling_weights:
            raise NoAnswerError(
                "With sampling_weights= there is no generative model: a weighted likelihood is not the probability "
                "of the data. Use mle() or map_estimate(), which give sandwich errors."
            )
        return build_graph(self)

    def __getstate__(self) -> dict[str, Any]:
        # What is remembered can be made again, and a compiled graph cannot be pickled.
        return self.__dict__ | {"_memo": {}, "_source": None}

    def __repr__(self) -> str:
        return as_text(self)

    def _repr_latex_(self) -> str:
        return as_latex(self)


def with_source(model: Model, source: Source | None) -> Model:
    """A model that has just been made, knowing the table that it came from."""
    object.__setattr__(model, "_source", source)
    return model


def with_scales(model: Model, scales: Parameters) -> Model:
    """The model with these learned scales held fixed."""
    terms = [
        term.held_at(float(scales[term.scale_name])) if term.learned and term.scale_name in scales else term
        for term in model.predictor.terms
    ]
    return replace(model, predictor=replace(model.predictor, terms=tuple(terms)))


def remembered[T](function: Callable[[Model], T]) -> Callable[[Model], T]:
    """Compute once for each model, which is safe since a model never changes."""
    key = f"{function.__module__}.{function.__qualname__}"

    @wraps(function)
    def recall(model: Model) -> T:
        if key not in model._memo:
            model._memo[key] = function(model)
        return model._memo[key]

    return recall
