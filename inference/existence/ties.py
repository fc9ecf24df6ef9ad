"""Whether so many rows lie exactly on one plane that heavy-tailed noise can vanish and call the others outliers.

As sigma shrinks, each of k rows on the plane gives 1 / sigma, each of the others sigma^nu, and each coefficient that
the plane pins down gives sigma (Fernandez and Steel 1999).
"""

from collections.abc import Iterator

import numpy as np

from regzoo.models.data.block import Block
from regzoo.models.errors import ImproperPosteriorError
from regzoo.models.model import Model
from regzoo.models.types import Array

from ..density.row_sums import RowSums
from ..optimize.resistant import Sample, sample_of, trimmed_fits
from ..optimize.sampler_starts import posterior_modes

# A learned nu can be as small as it likes, so that in theory one tie is enough. Tails heavier than the Cauchy's count
# only if the density has no mode short of them: otherwise rounded data would always be refused.
_LEAST_NU = 1.0


def refuse_ties(model: Model, sigma_power: float, answer: str) -> None:
    """`sigma_power` is that of sigma's prior near zero."""
    nu = model.fixed.get("nu", _LEAST_NU)
    for theta in _planes(model, nu):
        _refuse_plane(model, theta, nu, sigma_power, answer)
    modes = posterior_modes(model)
    if modes.starts[0].collapsed and "nu" not in model.fixed:
        nu = 0.0
    for start in modes.collapsed:
        _refuse_plane(model, start.theta[0], nu, sigma_power, answer)


def _on_plane(y: Array, eta: Array, size: Array) -> Array:
    """To within the rounding of y, and of slopes whose terms have this size."""
    return np.abs(y - eta) <= 1e-14 * np.abs(y) + 1e-11 * size


def _planes(model: Model, nu: float) -> Iterator[Array]:
    """Those that run through enough of a sample of the rows to be worth a pass over all."""
    dense = model.coordinates.dense_size
    if model.intercept:
        value, count = model.rows.reduce(_commonest, lambda *both: max(both, key=lambda own: own[1]))
        if count > 1 and (not model.rows.in_memory or count >= nu / (nu + 1) * model.n):
            yield value * np.eye(1, model.size)[0]
    if model.coordinates.levels is None and 0 < dense < model.n:
        sample = sample_of(model)
        fits = trimmed_fits(model)[:3]
        if sample.closest(fits)[1][0] < 0.2 * np.median(np.abs(sample.y - np.median(sample.y))) or nu < 1:
            fits = _concentrated(sample, fits, nu)
        close = _on_plane(sample.y, fits @ sample.x.T, 100 * np.abs(fits) @ np.abs(sample.x.T)).sum(axis=1)
        if close.max() > dense:
            yield fits[close.argmax()]


def _commonest(block: Block) -> tuple[float, int]:
    values, counts = np.unique(block.response - (0 if block.offset is None else block.offset), return_counts=True)
    return (values[counts.argmax()], int(counts.max())) if len(block) else (0.0, 0)


def _concentrated(sample: Sample, fits: Array, nu: float) -> Array:
    """Refit to the closest rows, as few as would make the posterior improper."""
    rows, size = sample.x.shape
    least = min(max(int((nu * rows + size) / (nu + 1)), size + 1), (rows + size + 1) // 2)
    for _ in range(8):
        distance = np.abs(sample.residuals(fits))
        fits = sample.fit(1.0 * (distance <= np.partition(distance, least - 1, axis=1)[:, [least - 1]]), fits)
    return fits


def _refuse_plane(model: Model, theta: Array, nu: float, sigma_power: float, answer: str) -> None:
    sums, slopes = RowSums(model), np.abs(theta[int(model.intercept) :])
    typical = max(slopes.max(initial=0), 1e-3 * abs(theta[0]))

    def count(tile: Block) -> Array:
        size = typical * (1 + np.abs(tile.x).sum(axis=1))
        return np.count_nonzero(_on_plane(tile.response, sums.eta(tile, theta), size))  # type: ignore[return-value]

    exact = int(sums.over_tiles(count))
    power = sigma_power - exact + nu * (model.n - exact)
    for term in model.predictor.terms:
        if not term.relative:
            power += len(term)
        elif np.abs(term.deviation(theta)).max() > 1e-10 * typical:
            # A relative prior shrinks with sigma, unless its scale grows, at the price that the scale's tail sets.
            power += len(term) - 1 - term.scale.value.tail_power(1e40) if term.learned else np.inf
    if power <= -1:
        remedy = "Fix sigma= at the precision of the measurements"
        if exact < model.n:
            needed = nu + (-1 - power) / (model.n - exact)
            remedy += f", or {'raise' if 'nu' in model.fixed else 'fix'} nu= above {needed:.3g}"
        raise ImproperPosteriorError(
            f"{answer}: the model can fit {exact:,} of the {model.n:,} values of {model.targets[0]!r} exactly and "
            f"call the others outliers, so the density piles up at sigma = 0. {remedy}."
        )
