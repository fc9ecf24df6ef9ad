"""What the plots accept, and the errors for what they do not."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from regzoo.inference.answers.path import Path
from regzoo.inference.exact.conjugate import conjugate
from regzoo.inference.results.closed_form import ClosedForm
from regzoo.inference.results.estimate import Approximation, Estimate
from regzoo.inference.results.fit import Fit, tails
from regzoo.inference.results.posterior import Posterior
from regzoo.inference.workflow.comparison import ANSWERS, Comparison
from regzoo.models.data.block import Block
from regzoo.models.data.linear_map import LinearMap
from regzoo.models.errors import ModelError, require, suggestion
from regzoo.models.model import Model
from regzoo.models.types import Array, Parameters

type Result = Fit | Comparison | Path


def model_of(source: Model | Result) -> Model:
    model: Any = getattr(source, "model", source)
    require(model, Model)
    return model


def fit_of(result: Result) -> Fit:
    if isinstance(result, Comparison):
        return result.best
    if isinstance(result, Path):
        return result.at()
    if not isinstance(result, Fit):
        raise ModelError(
            f"This plot needs a result, not {type(result).__name__}. "
            "Pass what sample(), compare(), closed_form(), map_estimate() or mle() returns."
        )
    return result


def kind_of(fit: Fit) -> str:
    """Its key in `COLORS`."""
    if isinstance(fit, Estimate):
        return "laplace" if isinstance(fit, Approximation) else fit.kind.lower()
    return "closed_form" if isinstance(fit, ClosedForm) else "posterior"


def answers_of(result: Result) -> dict[str, Any]:
    """Each answer that the result holds, by its key in `COLORS`."""
    best = fit_of(result)
    if isinstance(result, Comparison):
        return {kind: getattr(result, kind) for kind in ANSWERS if getattr(result, kind)}
    return {kind_of(best): best}


def posterior_of(result: Posterior | Comparison) -> Posterior:
    found = fit_of(result)
    if not isinstance(found, Posterior):
        raise ModelError(f"This plot needs draws, and {type(found).__name__} has none. Use sample().")
    return found


def positions(what: str, asked: str | Iterable[str], known: Sequence[str]) -> list[int]:
    names = [asked] if isinstance(asked, str) or not isinstance(asked, Iterable) else list(asked)
    if not names:
        raise ModelError(f"Name at least one {what}.")
    for name in names:
        if name not in known:
            raise ModelError(f"The model has no {what} {name!r}. {suggestion(str(name), known)}")
    return [known.index(name) for name in dict.fromkeys(names)]


def target_at(model: Model, target: str | None) -> int:
    return 0 if target is None else positions("target", target, model.targets)[0]


def class_at(model: Model, target: str | None) -> int:
    """By default the last, as a binary model gives the second."""
    classes = model.likelihood.classes
    return len(classes) - 1 if target is None else positions("class", str(target), classes)[0]


def linear_predictor(fit: Fit, block: Block, target: int = 0) -> Array:
    """At the estimate or the posterior mean, offset included. Stacked predictors come together."""
    eta = fit.model.predictor.eta(fit.model.coordinates.designed(block), fit.theta_centre)
    return eta[target] if fit.model.likelihood.multivariate else eta


def noise_parameters(fit: Fit) -> Parameters:
    """The likelihood's, at the estimate or the posterior mean."""
    if isinstance(fit, Estimate):
        return fit.model.fixed | fit.mode.parameters
    if isinstance(fit, Posterior):
        return fit.model.fixed | {name: draws.mean(axis=(0, 1)) for name, draws in fit.parameters.items()}
    return fit.model.fixed | {name: np.mean(value) for name, value in getattr(fit, "parameters", {}).items()}


def fitted(fit: Fit, block: Block, target: int = 0) -> Array:
    """The expected response at that point; for classes, the probabilities by class and row."""
    return fit.model.likelihood.expected(linear_predictor(fit, block, target), noise_parameters(fit))


def with_bounds(fit: Fit, linear: LinearMap, prob: float) -> Array:
    """Of a linear map of theta: the centre, the lower and the upper bound, each by target and output."""
    centre, levels = np.atleast_2d(linear(fit.theta_centre)), tails(prob)
    if isinstance(fit, Posterior):
        bounds = np.quantile(linear(fit.flat_theta), levels, axis=0)
    else:
        mixture = (fit if isinstance(fit, Estimate) else conjugate(fit.model)).marginals(linear)
        bounds = np.array([mixture.quantile(level) for level in levels])
    return np.array([centre, *bounds.reshape(2, *centre.shape)])
