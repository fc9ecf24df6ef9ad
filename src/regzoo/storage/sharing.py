"""A result without its training rows: what its predictions and summaries need, and no more."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from regzoo.inference.results.estimate import Estimate
from regzoo.inference.results.posterior import Posterior
from regzoo.inference.workflow.comparison import ANSWERS, Comparison
from regzoo.models.data.least_squares import Factor
from regzoo.models.data.moments import Moments, triangle
from regzoo.models.data.rows import AbsentRows, Margins
from regzoo.models.likelihoods import Gaussian
from regzoo.models.model import Model
from regzoo.models.types import Array
from regzoo.storage.fingerprint import fingerprint


def _answers_in(result: Any) -> dict[str, Any]:
    """Those that a comparison holds, by attribute. Any other result holds none."""
    names = ANSWERS if isinstance(result, Comparison) else ()
    return {name: getattr(result, name) for name in names if getattr(result, name) is not None}


def on_model(result: Any, model: Model, change: Callable[[Estimate], Estimate]) -> Any:
    """The result for this model, with each estimate changed. All is made anew, so nothing cached comes along."""
    if isinstance(result, Model):
        return model
    answers = {name: on_model(own, model, change) for name, own in _answers_in(result).items()}
    return replace(change(result) if isinstance(result, Estimate) else result, model=model, **answers)


def without_rows(result: Any, keep_moments: bool = False) -> Any:
    model = result if isinstance(result, Model) else result.model
    rows, moments = AbsentRows(fingerprint(model.rows, model.moments)), model.moments
    result = on_model(result, model, _self_contained)
    if not (keep_moments or _needs_moments(result)):
        moments = Margins.of(moments)
    elif not isinstance(moments, Margins):
        moments = _sums_alone(moments, len(model.targets))
    return on_model(result, replace(model, rows=rows, moments=moments), lambda estimate: estimate)


def _sums_alone(moments: Moments, targets: int) -> Moments:
    """Those of each further predictor too, whose root may be its rows just as the first's may."""
    root = np.hstack(_forgetting_rows(*np.hsplit(moments.root, [-targets])))
    if not moments.further and np.array_equal(root, moments.root):
        return moments
    return replace(moments, root=root, further=tuple(_sums_alone(own, targets) for own in moments.further))


def _needs_moments(result: Any) -> bool:
    """Draws need no data. The other answers under Gaussian noise are worked out from the sums of products."""
    if isinstance(result, Comparison):
        return any(map(_needs_moments, _answers_in(result).values()))
    if isinstance(result, Estimate) and result.mode.information is not None:
        return False
    return isinstance(result.model.likelihood, Gaussian) and not isinstance(result, Posterior)


def _self_contained(estimate: Estimate) -> Estimate:
    """Its intervals need no information on a coefficient that the lasso has set to zero."""
    portable = estimate._portable()
    mode, information = portable.mode, portable.mode.information
    free = np.isfinite(mode.curvature).any(axis=0)
    if isinstance(estimate.model.likelihood, Gaussian) and not estimate.model.predictor.effects:
        information = None if free.all() else estimate._information
    portable = replace(portable, mode=replace(mode, information=information))
    if not isinstance(information, Factor):
        return portable
    root, response = _forgetting_rows(information.root[:, free], information.response.T)
    if np.array_equal(root, information.root):
        return portable
    padded = np.zeros((len(root), len(free)))
    padded[:, free] = root
    return replace(portable, mode=replace(mode, information=Factor(padded, response.T)))


def _forgetting_rows(x: Array, y: Array) -> tuple[Array, Array]:
    """A root with the same sums of products, which depends on nothing else.

    With few rows a root is the centred rows themselves, and QR leaves a row all but unmixed at each constant or
    dependent column. Only a triangle of full rank is already fixed by its sums of products.
    """
    lengths = np.linalg.norm(x, axis=0)
    unit = x / np.where(lengths > 0, lengths, 1.0)
    if not np.tril(np.hstack([x, y]), -1).any() and np.all(np.abs(np.diagonal(unit)) > 1e-8):
        return x, y
    rotation, values, _ = np.linalg.svd(unit, full_matrices=len(x) > x.shape[1])
    rank = np.count_nonzero(values > np.finfo(float).eps * max(x.shape) * values.max(initial=0))
    new_x, new_y = np.zeros(x.shape), np.zeros(y.shape)
    new_x[:rank], new_y[:rank] = rotation[:, :rank].T @ x, rotation[:, :rank].T @ y
    # The residuals go last, beside exact zeros, where no rounding error in x can seem to explain them.
    residuals = triangle(rotation[:, rank:].T @ y, always=True)
    new_y[len(y) - len(residuals) :] = residuals
    return new_x, new_y
