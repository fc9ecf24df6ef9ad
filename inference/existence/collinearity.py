"""Whether the data determine a set of coefficients, and whether they fit the response exactly."""

import numpy as np
from scipy.linalg import lapack

from regzoo.models.data.moments import triangle
from regzoo.models.errors import RankError, listing
from regzoo.models.model import Model, remembered
from regzoo.models.terms.coordinates import LinearMap
from regzoo.models.types import Array

# A combination of columns this small, beside the numbers that it was made from, is rounding error.
_ROUNDING = 1e-13

PROPER_PRIOR = "use a proper prior, as ridge() and lasso() do"


def column_names(model: Model, index: Array) -> list[str]:
    """What users call these coefficients. A polynomial's are named after its powers."""
    names = model.coordinates.names if model.coordinates.axes.components else model.terms
    return [names[at] for at in index]


@remembered
def magnitudes(model: Model) -> Array:
    """The length of each column of the design before centring, which sets its rounding error."""
    split, matrix = len(model.coordinates.centre), model.coordinates.axes.to_features
    squares = (model.moments.mean**2 + model.moments.sd**2)[:split]
    slopes = np.sqrt(LinearMap(matrix.T).squared(squares))
    return np.sqrt(model.moments.weight) * np.concatenate([[1.0] * model.intercept, np.where(slopes > 0, slopes, 1.0)])


def conditioning(model: Model, index: Array) -> float:
    """Roughly the smallest singular value of these columns, each divided by its magnitude."""
    upper = triangle(model.factor.root[:, index] / magnitudes(model)[index], always=True)
    if len(upper) < len(index):
        return 0.0
    return float(lapack.dtrcon(upper)[0] * np.abs(upper).sum(axis=0).max())


def require_rank(model: Model, index: Array, answer: str) -> None:
    """Raise if the data leave some combination of these flat-prior coefficients free."""
    if not len(index) or (len(index) <= model.n and conditioning(model, index) > 100 * _ROUNDING):
        return
    if len(index) > model.n:
        raise RankError(
            f"{answer}: there are too few rows, {model.n:,}, for {len(index):,} coefficients with no prior "
            f"information. Use fewer terms, or {PROPER_PRIOR}, or use pcr()."
        )
    columns = model.factor.root[:, index] / magnitudes(model)[index]
    if (constant := np.linalg.norm(columns, axis=0) <= _ROUNDING).any():
        raise RankError(
            f"{answer}: {listing(column_names(model, index[constant]))} is constant in the rows used, so the data "
            f"say nothing about its effect. Drop it, or {PROPER_PRIOR}."
        )
    _, lengths, directions = np.linalg.svd(columns)
    free = directions[np.count_nonzero(lengths > _ROUNDING) :]
    if len(free):
        involved = np.linalg.norm(free, axis=0) * np.linalg.norm(columns, axis=0)
        names = column_names(model, index[involved > 1e-6 * involved.max()])
        raise RankError(
            f"{answer}: {listing(names, most=12)} are collinear, so the data cannot tell their effects apart. "
            f"Drop {len(free)} of them, or {PROPER_PRIOR}, or use pcr()."
        )


def exact_fit(model: Model, index: Array, loc: Array, covariance: str) -> int | None:
    """If these columns leave the noise no room, with the others at `loc`: how many rows are to spare.

    For a full covariance it is enough that they fit some combination of the targets.
    """
    factor = model.factor
    size = np.sqrt(model.moments.weight * (model.response_mean**2 + model.response_sd**2))
    size = np.where(size > 0, size, 1.0)

    def degenerate(residual: Array, floor: Array) -> bool:
        relative = residual / floor[:, None]
        if covariance == "full":
            return relative.shape[1] < len(relative) or np.linalg.svd(relative, compute_uv=False)[-1] <= 1
        small = np.linalg.norm(relative, axis=1) <= 1
        return bool(small.all() if covariance == "isotropic" else small.any())

    # Rows of the factor below the last coefficient are residual whatever theta is.
    if model.n > model.size + len(size) and not degenerate(factor.response[:, model.size :], 1e-6 * size):
        return None
    columns, response = factor.root[:, index] / magnitudes(model)[index], factor.residual(loc)
    if len(index) > len(columns):
        columns = triangle(columns.T).T
    left, lengths, _ = np.linalg.svd(columns, full_matrices=False)
    left, lengths = left[:, lengths > _ROUNDING], lengths[lengths > _ROUNDING]
    along = response @ left
    floor = 0.1 * _ROUNDING * (size + np.linalg.norm(along / lengths, axis=1))
    return model.n - len(lengths) if degenerate(response - along @ left.T, floor) else None
