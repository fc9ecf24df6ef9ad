"""Families of nested factors, found from which columns share rows."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from regzoo.models.model import Model
from regzoo.models.terms.effects import Grouped
from regzoo.models.types import Array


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
