"""Fits that a minority of bad rows cannot pull away, from which to look for the modes of heavy-tailed noise.

Many starts are concentrated together, as for least trimmed squares, and the best go on to a Student-t fit.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from regzoo.models.data.block import Block
from regzoo.models.likelihoods import StudentT
from regzoo.models.model import Model, remembered
from regzoo.models.terms.predictor import Predictor
from regzoo.models.types import Array

from .initial import initial_point

# The search sees about so many rows, or so many for each coefficient if that is more.
_ROWS, _ROWS_PER_COEFFICIENT = 1000, 8
# Fits through as few rows as possible: so many are tried, and the best are concentrated.
_ELEMENTAL, _FEW_COEFFICIENTS = 60, 8
# Starts times rows times coefficients squared: the work of one step.
_WORK = 1e8
_CONCENTRATIONS, _FINALISTS, _MOST_STEPS = 2, 5, 30
# Where nu is learned, tails this heavy stand in for it.
_SEARCH_NU = 2.0
# With no rows to spare: how many measures of outlyingness still mean anything, and a far miss in median misses.
_SIMPLE_MEASURES, _FAR_MISS = 4, 5.0


@dataclass(frozen=True, eq=False)
class ResistantFit:
    """`far` says whether least squares is further from it than chance allows."""

    theta: Array
    sigma: float
    nu: float
    far: bool


def has_heavy_noise(model: Model) -> bool:
    """With one sigma, and no censoring."""
    return isinstance(model.likelihood, StudentT)


def may_ignore_rows(model: Model) -> bool:
    """Whether the noise has heavy tails, whatever else it has."""
    return isinstance(model.likelihood.family, StudentT)


@dataclass(frozen=True, eq=False)
class Sample:
    """Some rows in an order that the data set, scaled to noise of one size. Fits are stacked, one in each row."""

    x: Array
    y: Array

    @property
    def is_short(self) -> bool:
        """With at most two rows for each coefficient, a plane runs through half of the rows, whichever they are."""
        return len(self.x) <= 2 * self.x.shape[1]

    @cached_property
    def _products(self) -> Array:
        return (self.x[:, :, None] * self.x[:, None, :]).reshape(len(self.x), -1)

    def fit(self, weights: Array, near: Array) -> Array:
        """Weighted least squares. What the weighted rows leave open stays as it is in `near`."""
        size = self.x.shape[1]
        if size <= 24:
            gram = (weights @ self._products).reshape(-1, size, size)
        else:
            gram = np.array([(self.x.T * own) @ self.x for own in weights])
        diagonal = np.einsum("kii->ki", gram)
        diagonal += 1e-11 * diagonal + 1e-100
        return near + np.linalg.solve(gram, ((weights * self.residuals(near)) @ self.x)[..., None])[..., 0]

    def residuals(self, fits: Array) -> Array:
        return self.y - fits @ self.x.T

    def closest(self, fits: Array) -> tuple[Array, Array]:
        """For each fit, a mask of just over half of the rows, and the largest residual among them."""
        distance, half = np.abs(self.residuals(fits)), (sum(self.x.shape) - 1) // 2
        reach = np.partition(distance, half, axis=1)[:, half]
        return distance <= reach[:, None], reach


@remembered
def sample_of(model: Model) -> Sample:
    """Rows evenly spaced by their residual from least squares. Indexed columns are held at their fit.

    A censored row counts as seen at its bound, which is good enough for a start.
    """
    coordinates = model.predictor.first
    theta, dense = initial_point(model)[0][0, : len(coordinates.names)], coordinates.dense_size
    stride = max(model.n // max(_ROWS, _ROWS_PER_COEFFICIENT * dense), 1)
    predictor, levels_alone = Predictor(coordinates, ()), np.where(np.arange(len(theta)) < dense, 0, theta)[None]

    def designed(tile: Block) -> Block:
        return coordinates.designed(replace(tile, further=()))

    def residual(tile: Block) -> Array:
        return tile.response - predictor.eta(designed(tile), theta[None])

    def spaced(block: Block) -> list[Block]:
        if stride == 1 or not len(block):
            return [block]
        order = np.argsort(np.concatenate(block.collect(residual, 8192)))
        return [block[order[min(stride, len(block)) // 2 :: stride]]]

    parts = []
    for block in map(designed, model.rows.reduce(spaced)):
        root_weights = 1.0 if block.weights is None else np.sqrt(block.weights)[:, None]
        parts.append(np.column_stack([block.x, block.response - predictor.eta(block, levels_alone)]) * root_weights)
    rows = np.vstack(parts)
    # The distance from the fit does not depend on the units of any column.
    rows = rows[np.argsort(np.abs(rows[:, -1] - rows[:, :-1] @ theta[:dense]))]
    return Sample(rows[:, :-1], rows[:, -1])


def _central_rows(sample: Sample, count: int) -> Array:
    """Masks of the rows that are not outlying, by several measures that no single cluster of rows escapes."""
    joint = np.column_stack([sample.x, sample.y])
    deviation = np.abs(joint - np.median(joint, axis=0))
    spread = np.median(deviation, axis=0)
    # A column that is mostly one value, as a dummy is, says nothing of which rows are outlying.
    deviation = np.divide(deviation, spread, out=np.zeros_like(deviation), where=spread > 1e-9 * deviation.max(axis=0))
    basis = np.linalg.qr(sample.x)[0]
    residual = sample.y - basis @ (sample.y @ basis)
    measures = [(deviation**2).sum(axis=1), deviation[:, :-1].max(axis=1), (basis**2).sum(axis=1), deviation[:, -1]]
    # A cluster of bad rows lies at one end of a direction in which rows sway the fit, or in which they spread.
    for weights in (residual**2, (basis**2).sum(axis=1)):
        directions = np.linalg.eigh((basis.T * weights) @ basis)[1]
        for along in (basis @ directions[:, [0, -1]]).T:
            measures += [along, -along]
    outlying = np.array(measures[:count])
    rows, size = sample.x.shape
    share = (rows + size) / (2 * rows) if size < rows <= 2 * size else 0.6
    return outlying <= np.quantile(outlying, share, axis=1, keepdims=True) + 1e-12


@remembered
def trimmed_fits(model: Model) -> Array:
    """Fits of the dense columns to the closer half of the sample, the closest first."""
    sample = sample_of(model)
    rows, size = sample.x.shape
    count = max(int(_WORK / (rows * size**2)), 3)
    fits = sample.fit(_central_rows(sample, count).astype(float), np.zeros((1, size)))
    # Among many coefficients, hardly any random choice of rows is free of bad ones, unless it leaves out half.
    if size <= _FEW_COEFFICIENTS or (sample.is_short and count >= _ELEMENTAL):
        chosen, rng = np.zeros((_ELEMENTAL, rows)), np.random.default_rng(0)
        if sample.is_short:
            picks = rng.random((_ELEMENTAL, rows)).argsort(axis=1)[:, : size + 1]
        else:
            picks = rng.integers(rows, size=(_ELEMENTAL, size + 1))
        np.put_along_axis(chosen, picks, 1, axis=1)
        elemental = sample.fit(chosen, fits[:1])
        fits = np.vstack([fits, elemental[np.argsort(sample.closest(elemental)[1])[: 2 * _FINALISTS]]])
    for _ in range(_CONCENTRATIONS):
        fits = sample.fit(sample.closest(fits)[0].astype(float), fits)
    return fits[np.argsort(sample.closest(fits)[1])]


@remembered
def resistant_fits(model: Model) -> list[ResistantFit]:
    """One for each mode that the search finds."""
    dense = model.predictor.first.dense_size
    if not may_ignore_rows(model) or not dense or model.n < 3:
        return []
    sample, theta, nu = sample_of(model), initial_point(model)[0], model.fixed.get("nu", _SEARCH_NU)
    if model.n > dense + 1:
        fits = trimmed_fits(model)
        fits = fits[_distinct(sample, fits, sample.closest(fits)[1] ** 2, len(sample.y) / 4)][:_FINALISTS]
        # In a short sample, the highest modes are narrow and need not be those that hold the mass.
        kinds = (True, False) if sample.is_short else (False,)
        sigma = None if model.likelihood.further else model.fixed.get("sigma")
        climbed = [_student_t_fits(sample, fits, nu, sigma, by_mass) for by_mass in kinds]
        fits, variances = map(np.concatenate, zip(*climbed, strict=True))
    else:
        fits, variances = _interpolating_fits(sample)
    scatter = np.mean(sample.residuals(theta[0, :dense]) ** 2)
    found = []
    for fit, variance in zip(fits, variances, strict=True):
        # The ratio is about half a chi-squared if both fits are near one mode.
        far = np.sum((sample.x @ (fit - theta[0, :dense])) ** 2) > (dense + 3) * min(scatter, 4 * variance)
        whole = np.concatenate([fit, theta[0, dense:]])[None]
        found.append(ResistantFit(whole, float(np.sqrt(variance)), nu, bool(far) or len(fits) > 1))
    return found


def _interpolating_fits(sample: Sample) -> tuple[Array, Array]:
    """Where a plane runs through all the rows: the flattest through the central ones, if it misses another by far.

    Only the prior can then say whether that row is bad.
    """
    fits, variances = [], []
    for central in np.unique(_central_rows(sample, _SIMPLE_MEASURES), axis=0):
        fit = np.linalg.lstsq(sample.x[central], sample.y[central])[0]
        missed = np.abs(sample.residuals(fit)[~central])
        if len(missed) and missed.max() > _FAR_MISS * np.median(missed) > 0:
            fits.append(fit)
            variances.append(np.median(missed) ** 2)
    return np.array(fits), np.array(variances)


def _student_t_fits(sample: Sample, fits: Array, nu: float, sigma: float | None, by_mass: bool) -> tuple[Array, Array]:
    """By EM, dropping fits as they meet. Fits whose variance vanishes are dropped too: they are no modes."""
    variances = sample.closest(fits)[1] ** 2 if sigma is None else np.full(len(fits), sigma**2)
    floor = 1e-28 * np.median(sample.y**2) + 1e-200
    for _ in range(_MOST_STEPS):
        fits, variances = fits[variances > floor], variances[variances > floor]
        if not len(fits):
            break
        weights = 1 / (nu + sample.residuals(fits) ** 2 / variances[:, None])
        previous, fits = fits, sample.fit(weights, fits)
        if sigma is None:
            # With theta integrated out, the divisor is the residual degrees of freedom.
            total = np.subtract(*sample.x.shape) / (nu + 1) if by_mass else weights.sum(axis=1)
            variances = (weights * sample.residuals(fits) ** 2).sum(axis=1) / total
        moved = (weights * ((fits - previous) @ sample.x.T) ** 2).sum(axis=1) * (nu + 1)
        kept = _distinct(sample, fits, variances, 2.0)
        settled = np.all(moved[kept] <= (0.02 if len(kept) > 1 else 1.0) * variances[kept])
        fits, variances = fits[kept], variances[kept]
        if settled:
            break
    return fits[variances > floor], variances[variances > floor]


def _distinct(sample: Sample, fits: Array, variances: Array, least: float) -> list[int]:
    """The fits whose sum of squared gaps from each one kept before them is over `least` variances."""
    fitted, kept = fits @ sample.x.T, [0]
    for at in range(1, len(fits)):
        gaps = ((fitted[kept] - fitted[at]) ** 2).sum(axis=1)
        if np.all(gaps > least * np.minimum(variances[kept], variances[at])):
            kept.append(at)
    return kept
