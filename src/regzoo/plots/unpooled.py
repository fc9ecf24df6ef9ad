"""What each level's effects would be if nothing pulled them toward the others'."""

import numpy as np
import pandas as pd

from regzoo.inference.results.effects import grouped_terms
from regzoo.inference.results.fit import Fit
from regzoo.models.types import Array

from .inputs import linear_predictor, noise_parameters
from .predictors import LinearPredictor
from .variables import encoded_parts, group_columns

_STEPS = 60


def unpooled(fit: Fit, predictor: LinearPredictor, factor: str) -> pd.DataFrame:
    """One predictor's columns of `fit.effects[factor]`, by Fisher scoring within each level.

    They are NaN where a level's rows give no single estimate.
    """
    model, part = fit.model, predictor.part
    terms = [term for term in grouped_terms(model) if (term.factor, term.predictor) == (factor, predictor.further)]
    pooled = fit.effects[factor][[column for term in terms for column in term.columns]]
    likelihood, parameters = model.likelihood, noise_parameters(fit)
    block = model.rows.loaded("A plot of pooling").block
    groups = group_columns(*encoded_parts(model, block)[part])
    own = [(level, values) for group, level, values in groups if group.name == factor]
    level, multipliers = own[0][0], np.hstack([values for _, values in own])
    count, width = pooled.shape

    def by_level(values: Array) -> Array:
        flat = values.reshape(len(level), -1)
        return np.column_stack([np.bincount(level, each, count) for each in flat.T]).reshape(count, *values.shape[1:])

    # Within each level, columns are made orthonormal, so that a calendar year is no harder than a day.
    products = by_level(multipliers[:, :, None] * multipliers[:, None, :])
    lengths = np.sqrt(np.diagonal(products, axis1=1, axis2=2)).clip(1e-150)
    squares, directions = np.linalg.eigh(products / lengths[:, :, None] / lengths[:, None, :])
    determined = squares[:, 0] > 1e-12
    to_effects = directions / np.sqrt(np.where(determined[:, None], squares, 1.0))[:, None, :] / lengths[:, :, None]
    columns = np.einsum("ri,rij->rj", multipliers, to_effects[level] * determined[level, None, None])

    eta, moved = linear_predictor(fit, block), np.zeros((count, width))
    unit = 1.0 if predictor.further else float(np.mean(parameters.get("sigma", 1.0)))
    may_run_off = likelihood.separable or not likelihood.additive or bool(predictor.further)
    for _ in range(_STEPS):
        information, slope = likelihood.information(eta, block, parameters), likelihood.score(eta, block, parameters)
        if likelihood.stacked:
            information, slope = information[part, part], slope[part]
        information = information * np.ones(len(level))
        curvature = by_level(information[:, None, None] * columns[:, :, None] * columns[:, None, :])
        score = by_level(slope[:, None] * columns)
        step = (np.linalg.pinv(curvature, hermitian=True) @ score[:, :, None])[:, :, 0]
        change = (columns * step[level]).sum(axis=1)
        size = np.sqrt(by_level(change**2) / np.bincount(level, minlength=count).clip(1)) / unit
        # A level of all zeros or all successes runs off, and short steps keep it from overflowing on the way.
        damping = 1 / np.maximum(size / 0.4, 1.0) if may_run_off else np.ones(count)
        moved += damping[:, None] * step
        np.atleast_2d(eta)[part] += damping[level] * change
        if size.max() < 1e-7:
            break
    values = pooled.to_numpy() + (to_effects @ moved[:, :, None])[:, :, 0]
    settled = determined & (size < 1e-3)
    if may_run_off:
        settled &= np.linalg.eigvalsh(curvature)[:, 0] * unit**2 > 1e-8
    return pd.DataFrame(np.where(settled[:, None], values, np.nan), pooled.index, pooled.columns)
