"""Eliminating a family of nested factors from the normal equations, at a cost in proportion to its levels.

Each chain has a slope of its own, and several candidates for the prior's precision, which is in units of the noise's.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import sparse

from regzoo.models.terms.effects import Grouped
from regzoo.models.types import Array

from ...linalg.cholesky import DAMPING
from .families import Column

# The products of the dense columns are kept for each size of level, up to so many numbers.
_MOST_PRODUCTS = 2**22


@dataclass(frozen=True, eq=False)
class Factored:
    """Each array starts with candidate and chain. `explained` is what the block takes from the sum of squares."""

    rows: list[Array]
    root: Array
    solved: Array
    log_determinant: Array
    explained: Array


class Elimination(ABC):
    """For the equations of a family and of the `dense` coefficients, which come last."""

    def __init__(self, columns: list[Column], dense: Array, gram: sparse.csr_array) -> None:
        self.columns, self.dense = columns, dense
        self.corner = gram[dense][:, dense].toarray() * (1 + DAMPING * np.eye(len(dense)))
        self.slope = np.zeros((1, gram.shape[0]))

    def set_slope(self, slope: Array) -> None:
        self.slope = slope

    @abstractmethod
    def _eliminate(self, priors: dict[Grouped, Array], corner: Array) -> tuple[list[Array], Array]:
        """Take the family out of the corner, whose last column is the slope. Gives its rows and log determinant."""

    @abstractmethod
    def _draw_family(self, rows: list[Array], sigma: Array, out: Array, rng: np.random.Generator) -> None:
        """Given the dense coefficients in `out`."""

    def factor(self, priors: dict[Grouped, Array], dense_prior: Array) -> Factored:
        size = len(self.dense)
        corner = np.zeros((*dense_prior.shape[:2], size + 1, size + 1))
        corner[..., :-1, :-1] = self.corner + dense_prior[..., None] * np.eye(size)
        corner[..., :-1, -1] = self.slope[:, self.dense]
        rows, log_determinant = self._eliminate(priors, corner)
        root = np.linalg.cholesky(corner[..., :-1, :-1])
        solved = np.linalg.solve(root, corner[..., :-1, -1:])[..., 0]
        log_determinant = log_determinant + 2 * np.log(np.diagonal(root, axis1=-2, axis2=-1)).sum(axis=-1)
        return Factored(rows, root, solved, log_determinant, (solved**2).sum(axis=-1) - corner[..., -1, -1])

    def draw(self, factored: Factored, chosen: Array, sigma: Array, out: Array, rng: np.random.Generator) -> None:
        """Write a draw into `out` for each chain, from its chosen candidate."""
        pick = chosen, np.arange(len(chosen))
        target = factored.solved[pick] + sigma * rng.standard_normal((len(chosen), len(self.dense)))
        out[:, self.dense] = np.linalg.solve(np.swapaxes(factored.root[pick], 1, 2), target[..., None])[..., 0]
        self._draw_family([row[pick] for row in factored.rows], sigma, out, rng)


def elimination(columns: list[Column], dense: Array, gram: sparse.csr_array) -> Elimination:
    sizes = np.unique(gram.diagonal()[columns[0].positions])
    shares = len(sizes) < min(len(columns[0].positions) / 4, _MOST_PRODUCTS / (len(dense) + 1) ** 2)
    return (BySize if len(columns) == 1 and shares else ByLevel)(columns, dense, gram)


class ByLevel(Elimination):
    """A level meets only one level of each later column, so nothing fills in but the dense corner."""

    def __init__(self, columns: list[Column], dense: Array, gram: sparse.csr_array) -> None:
        super().__init__(columns, dense, gram)
        # For each column: where its levels lie in each later one, and its row of the equations, by entry and level.
        self.ancestors = [_ancestors(columns[at:]) for at in range(len(columns))]
        self.rows = []
        for at, column in enumerate(columns):
            pairs = zip(columns[at:], self.ancestors[at], strict=True)
            within = [gram[column.positions, later.positions[levels]] for later, levels in pairs]
            within[0] *= 1 + DAMPING
            self.rows.append(np.vstack([*within, gram[column.positions][:, dense].toarray().T]))
        self.runs = [[_runs(levels) for levels in own] for own in self.ancestors]

    def _eliminate(self, priors: dict[Grouped, Array], corner: Array) -> tuple[list[Array], Array]:
        shape, width, rows = corner.shape[:2], corner.shape[2], []
        for column, own in zip(self.columns, self.rows, strict=True):
            row = np.empty((*shape, len(own) + 1, own.shape[1]))
            row[:, :, :-1], row[:, :, -1] = own, np.take(self.slope, column.positions, axis=1)
            prior = priors[column.term][..., column.slot, column.slot :, None]
            row[:, :, : prior.shape[2]] += prior
            rows.append(row)

        log_determinant = np.zeros(shape)
        for at, row in enumerate(rows):
            log_determinant += np.log(row[:, :, 0]).sum(axis=-1)
            ratios = row[:, :, 1:] * (1 / row[:, :, :1])
            for step, later in enumerate(rows[at + 1 :], 1):
                update, (starts, owners) = row[:, :, step, None] * ratios[:, :, step - 1 :], self.runs[at][step]
                if self.columns[at + step].term.factor == self.columns[at].term.factor:
                    later -= update
                else:
                    later[..., owners] -= np.add.reduceat(update, starts, axis=-1)
            corner -= row[:, :, -width:] @ np.swapaxes(ratios[:, :, -width:], -1, -2)
        return rows, log_determinant

    def _draw_family(self, rows: list[Array], sigma: Array, out: Array, rng: np.random.Generator) -> None:
        drawn: list[Array] = []
        for at, row in reversed(list(enumerate(rows))):
            total = row[:, -1] - (out[:, None, self.dense] @ row[:, len(drawn) + 1 : -1])[:, 0]
            for step, later in enumerate(drawn, 1):
                total -= row[:, step] * np.take(later, self.ancestors[at][step], axis=1)
            total += sigma * np.sqrt(row[:, 0]) * rng.standard_normal(total.shape)
            drawn.insert(0, total / row[:, 0])
            out[:, self.columns[at].positions] = drawn[0]


class BySize(Elimination):
    """For a family of one column. Levels of equal size share a pivot, so a candidate costs nothing for each level."""

    def __init__(self, columns: list[Column], dense: Array, gram: sparse.csr_array) -> None:
        super().__init__(columns, dense, gram)
        self.term = term = columns[0].term
        self.sizes, self.kinds, self.counts = np.unique(
            gram.diagonal()[term.span], return_inverse=True, return_counts=True
        )
        self.cross = np.ascontiguousarray(gram[term.span][:, dense].toarray().T)
        self.order, self.starts = np.argsort(self.kinds, kind="stable"), np.cumsum(self.counts) - self.counts
        self.sorted_cross = self.cross[:, self.order]
        self.dense_products = np.array([own @ own.T for own in np.split(self.sorted_cross, self.starts[1:], axis=1)])

    def set_slope(self, slope: Array) -> None:
        super().set_slope(slope)
        own = np.take(slope[:, self.term.span], self.order, axis=1)
        # By chain, entry of the corner's last column, and size.
        products = [np.add.reduceat(own * other, self.starts, axis=1) for other in (*self.sorted_cross, own)]
        self.slope_products = np.stack(products, axis=1)

    def _eliminate(self, priors: dict[Grouped, Array], corner: Array) -> tuple[list[Array], Array]:
        pivots = self.sizes + priors[self.term][..., 0]
        corner[..., :-1, :-1] -= np.tensordot(1 / pivots, self.dense_products, 1)
        corner[..., -1:] -= self.slope_products @ (1 / pivots[..., None])
        return [pivots], np.log(pivots) @ self.counts

    def _draw_family(self, rows: list[Array], sigma: Array, out: Array, rng: np.random.Generator) -> None:
        sd = np.take(sigma / np.sqrt(rows[0]), self.kinds, axis=1)
        standard = (self.slope[:, self.term.span] - out[:, self.dense] @ self.cross) * sd
        standard *= sigma**-2
        standard += rng.standard_normal(standard.shape)
        out[:, self.term.span] = standard * sd


def _ancestors(columns: list[Column]) -> list[Array]:
    found = [np.arange(len(columns[0].positions))]
    for column, following in pairwise(columns):
        found.append(found[-1] if following.term.factor == column.term.factor else column.parents[found[-1]])
    return found


def _runs(levels: Array) -> tuple[Array, Array]:
    """Where each run of one value starts, and that value."""
    starts = np.flatnonzero(np.diff(levels, prepend=-1))
    return starts, levels[starts]
