"""The coordinates in which maximum likelihood looks for variances, which may be zero."""

import numpy as np

from regzoo.models.likelihoods.base import SIGMA
from regzoo.models.model import Model
from regzoo.models.parameters import Unconstrained
from regzoo.models.terms.effects import Grouped
from regzoo.models.types import Array, Parameters

# An entry of a Cholesky factor is `_KNEE * sinh` of its coordinate: linear near zero, and logarithmic above this.
_KNEE = 0.1
# A scale below this is zero. It is held at `ZERO`, where its precision is still finite.
_BOUNDARY, ZERO = 1e-5, 1e-30


def moment_sds(model: Model, slope: Array, sigma: float) -> list[Array]:
    """Rough sds in units of sigma, each column's as in a one-way analysis of variance.

    `slope` is Z' times the residuals of a fit without the effects.
    """
    sizes, sds = model.least_squares.diagonal, []
    for term in model.predictor.effects:
        if not term.parameters:
            continue
        if not isinstance(term, Grouped):
            sds.append(np.array([0.7]))
            continue
        size, total = sizes[term.by_level], slope[term.by_level] / sigma
        excess = (total**2 / np.maximum(size, 1e-300) - (size > 0)).sum(axis=0)
        # Zero is a stationary point, so the search must start clear of it.
        sds.append(np.sqrt(np.nan_to_num(excess / size.sum(axis=0)).clip(_KNEE**2, 100)) / np.mean(term.unit))
    return sds


class CholeskyCoordinates:
    """The likelihood's parameters as `Unconstrained` has them, and then each covariance by its Cholesky factor.

    The likelihood is smooth and even in a factor's diagonal, so a variance of zero is an ordinary maximum.
    """

    def __init__(self, model: Model, start: Parameters, rough_sds: list[Array] | None = None) -> None:
        """`rough_sds` are in units of sigma, for each term that has parameters."""
        self.noise = Unconstrained(own for own in model.noise if own.learned)
        self.terms = [term for term in model.predictor.effects if term.parameters]
        # Scales are measured against the noise, or on the scale of eta if that has none.
        self.units = [1.0 if term.relative else start.get(SIGMA, 1.0) for term in self.terms]
        self.widths = [len(term.columns) if isinstance(term, Grouped) else 1 for term in self.terms]
        self._triangles = [np.tril_indices(width) for width in self.widths]
        self._pairs = [np.triu_indices(width, 1) for width in self.widths]
        sds = rough_sds or [np.full(width, 0.7) for width in self.widths]
        entries = [np.diag(sd)[triangle] for sd, triangle in zip(sds, self._triangles, strict=True)]
        self.start = np.concatenate([self.noise.free(start), *(np.arcsinh(own / _KNEE) for own in entries)])

    def values(self, free: Array) -> Parameters:
        """For a stack of points."""
        values, at = self.noise.values(free), self.noise.size
        for number, (term, unit, width) in enumerate(zip(self.terms, self.units, self.widths, strict=True)):
            (rows, columns), root = self._triangles[number], np.zeros((len(free), width, width))
            root[:, rows, columns] = _KNEE * np.sinh(free[:, at : at + len(rows)])
            sd = np.maximum(np.linalg.norm(root, axis=2), ZERO)
            values[term.scale_name] = unit * sd
            if isinstance(term, Grouped) and term.correlated:
                first, second = self._pairs[number]
                values[term.corr.name] = (root[:, first] * root[:, second]).sum(axis=2) / (sd[:, first] * sd[:, second])
            at += len(rows)
        return values

    def snapped(self, free: Array) -> Array:
        """With entries that are all but zero set to it."""
        in_a_factor = np.arange(len(free)) >= self.noise.size
        return np.where(in_a_factor & (_KNEE * np.abs(free) < _BOUNDARY), 0.0, free)
