"""Families of nested factors, and eliminating one from the normal equations at a cost in proportion to its levels."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import sparse

from regzoo.models.model import Model
from regzoo.models.terms.effects import Grouped
from regzoo.models.types import Array

from ...linalg.cholesky import DAMPING


@dataclass(frozen=True, eq=False)
class Column:
    """One column of a grouped term, with its `positions` in theta in the family's order of levels.

    `parents` has, for each level, the place of the level of the family's next factor in which it lies.
    """

    term: Grouped
    slot: int
    positions: Array
    parents: Array


def families(model: Model, gram: sparse.csr_array) -> list[list[Column]]:
    """Chains of factors, each nested in the next, that between them hold every factor. A factor may be in several."""
    terms: dict[str, list[Grouped]] = {}
    for term in model.predictor.effects:
        if isinstance(term, Grouped):
            terms.setdefault(term.factor, []).append(term)
    positions = {factor: np.hstack([term.by_level for term in own]) for factor, own in terms.items()}
    factors, linked = sorted(terms, key=lambda factor: -len(positions[factor])), abs(gram)

    def members(factor: str, owners: Array) -> sparse.csr_array:
        """From positions in theta to the owners of their levels."""
        rows, columns = np.repeat(owners, positions[factor].shape[1]), positions[factor].ravel()
        return sparse.csr_array((np.ones(len(rows)), (rows, columns)), (model.size, model.size))

    def with_parent(chain: dict[str, Array], parent: str) -> dict[str, Array] | None:
        """A chain has, for each factor, the level of its last factor in which each level lies."""
        own = np.arange(len(positions[parent]))
        links = sum(members(*item) for item in chain.items()) @ linked @ members(parent, own).T
        if parent in chain or np.diff(links.indptr).max() > 1:
            return None
        owner = np.zeros(model.size, int)
        owner[np.flatnonzero(np.diff(links.indptr))] = links.indices
        return {factor: owner[owners] for factor, owners in chain.items()} | {parent: own}

    def alone(factor: str) -> dict[str, Array]:
        return {factor: np.arange(len(positions[factor]))}

    found: list[list[Column]] = []
    for at, factor in enumerate(factors):
        if any(column.term.factor == factor for family in found for column in family):
            continue
        stages = [alone(factor)]
        for child in factors[:at]:
            if longer := with_parent(alone(child), factor):
                stages = [alone(child), longer]
                break
        for parent in factors[at + 1 :]:
            if longer := with_parent(stages[-1], parent):
                stages.append(longer)
        found.append(_columns(stages, terms))
    return found


def _columns(stages: list[dict[str, Array]], terms: dict[str, list[Grouped]]) -> list[Column]:
    """Levels are put in order by their ancestors, so that each level's descendants lie side by side."""
    factors, columns = list(stages[-1]), []
    orders = [np.lexsort([stage[factor] for stage in stages[at:]]) for at, factor in enumerate(factors)]
    for at, (factor, order) in enumerate(zip(factors, orders, strict=True)):
        is_last = factor == factors[-1]
        parents = np.zeros(0, int) if is_last else np.argsort(orders[at + 1])[stages[at + 1][factor][order]]
        for term in terms[factor]:
            columns += [Column(term, slot, own, parents) for slot, own in enumerate(term.by_level[order].T)]
    return columns


class Elimination:
    """The equations of a family and of the `dense` coefficients, with the family's columns eliminated one by one.

    A level meets only one level of each later column, so nothing fills in but the dense corner.
    """

    def __init__(self, columns: list[Column], dense: Array, gram: sparse.csr_array) -> None:
        self.columns, self.dense = columns, dense
        self.corner = gram[dense][:, dense].toarray() * (1 + DAMPING * np.eye(len(dense)))
        # For each column: where its levels lie in each later one, and its row of the equations, by entry and level.
        self.ancestors = [self._ancestors(columns[at:]) for at in range(len(columns))]
        self.rows = []
        for at, column in enumerate(columns):
            pairs = zip(columns[at:], self.ancestors[at], strict=True)
            within = [gram[column.positions, later.positions[levels]] for later, levels in pairs]
            self.rows.append(np.vstack([*within, gram[column.positions][:, dense].toarray().T]))
        self.runs = [[_runs(levels) for levels in own] for own in self.ancestors]

    @staticmethod
    def _ancestors(columns: list[Column]) -> list[Array]:
        found = [np.arange(len(columns[0].positions))]
        for column, following in pairwise(columns):
            found.append(found[-1] if following.term.factor == column.term.factor else column.parents[found[-1]])
        return found

    def factor(self, priors: dict[Grouped, Array], dense_prior: Array, slope: Array) -> "Factored":
        """Precisions are by candidate and chain, in units of the noise's. The `slope` is by chain."""
        shape, size = dense_prior.shape[:2], len(self.dense)
        rows = []
        for column, own in zip(self.columns, self.rows, strict=True):
            row = np.empty((*shape, len(own) + 1, own.shape[1]))
            row[:, :, :-1], row[:, :, -1] = own, slope[:, column.positions]
            prior = priors[column.term][..., column.slot, column.slot :, None]
            row[:, :, : prior.shape[2]] += prior
            rows.append(row)
        corner = np.zeros((*shape, size + 1, size + 1))
        corner[..., :-1, :-1] = self.corner + dense_prior[..., None] * np.eye(size)
        corner[..., :-1, -1] = slope[:, self.dense]

        log_determinant = np.zeros(shape)
        for at, row in enumerate(rows):
            log_determinant += np.log(row[:, :, 0]).sum(axis=-1)
            ratios = row[:, :, 1:] / row[:, :, :1]
            for step, later in enumerate(rows[at + 1 :], 1):
                update, (starts, owners) = row[:, :, step, None] * ratios[:, :, step - 1 :], self.runs[at][step]
                if self.columns[at + step].term.factor == self.columns[at].term.factor:
                    later -= update
                else:
                    later[..., owners] -= np.add.reduceat(update, starts, axis=-1)
            corner -= row[:, :, -size - 1 :] @ np.swapaxes(ratios[:, :, -size - 1 :], -1, -2)
        root = np.linalg.cholesky(corner[..., :-1, :-1])
        solved = np.linalg.solve(root, corner[..., :-1, -1:])[..., 0]
        log_determinant += 2 * np.log(np.diagonal(root, axis1=-2, axis2=-1)).sum(axis=-1)
        return Factored(rows, root, solved, log_determinant, (solved**2).sum(axis=-1) - corner[..., -1, -1])

    def draw(self, factored: "Factored", chosen: Array, sigma: Array, out: Array, rng: np.random.Generator) -> None:
        """Write a draw into `out` for each chain, from its chosen candidate."""
        pick = chosen, np.arange(len(chosen))
        target = factored.solved[pick] + sigma * rng.standard_normal((len(chosen), len(self.dense)))
        dense = np.linalg.solve(np.swapaxes(factored.root[pick], 1, 2), target[..., None])[..., 0]
        out[:, self.dense] = dense
        drawn: list[Array] = []
        for at in reversed(range(len(self.columns))):
            row = factored.rows[at][pick]
            total = row[:, -1] - (dense[:, None] @ row[:, len(drawn) + 1 : -1])[:, 0]
            for step, later in enumerate(drawn, 1):
                total -= row[:, step] * later[:, self.ancestors[at][step]]
            total += sigma * np.sqrt(row[:, 0]) * rng.standard_normal(total.shape)
            drawn.insert(0, total / row[:, 0])
            out[:, self.columns[at].positions] = drawn[0]


@dataclass(frozen=True, eq=False)
class Factored:
    """Each array starts with candidate and chain. `explained` is what the block takes from the sum of squares."""

    rows: list[Array]
    root: Array
    solved: Array
    log_determinant: Array
    explained: Array


def _runs(levels: Array) -> tuple[Array, Array]:
    """Where each run of one value starts, and that value."""
    starts = np.flatnonzero(np.diff(levels, prepend=-1))
    return starts, levels[starts]
