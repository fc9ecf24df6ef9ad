"""Weighted sums of the expected response within cells. Every average, contrast and slope is made of these."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from regzoo.models.data.block import Block
from regzoo.models.data.columns import Columns
from regzoo.models.model import Model
from regzoo.models.threads import slices, thread_map
from regzoo.models.types import Array, Parameters

from ..results.effects import fresh_draws
from ..results.expectation import Expectation
from ..results.fit import Fit
from ..results.sample import Sample
from .population import Population
from .quantity import Quantity

# So many rows times draws are worked on at a time, and so many such tiles are held before they are added up.
_TILE_VALUES, _TILES_HELD = 2**17, 128


@dataclass(frozen=True, eq=False)
class Totals:
    """They are made of the draws in `sample`, and without one by the delta method."""

    fit: Fit
    rows: Population
    expected: Expectation
    sample: Sample | None

    def at(self, changes: dict[str, Any]) -> list[Quantity]:
        """The averages for each target, with some inputs replaced in every row."""
        design = self.rows.designed(changes)
        return self._summed(design, _rival_gaps(self.fit.model, design), self.rows.shares)

    def slope(self, name: str, below: Array, above: Array) -> list[Quantity]:
        """The average of each row's difference quotient, for each target."""
        shares = self.rows.shares / (above - below)
        low, high = self.rows.designed({name: below}), self.rows.designed({name: above})
        low_gaps, high_gaps = _rival_gaps(self.fit.model, low), _rival_gaps(self.fit.model, high)
        if self.expected.is_linear:
            # A difference of predictions would lose its digits to a large intercept.
            return self._summed(_difference(high, low), high_gaps - low_gaps, shares)
        return differences(self._summed(high, high_gaps, shares), self._summed(low, low_gaps, shares))

    def _summed(self, design: Block, gaps: Array, shares: Array) -> list[Quantity]:
        cells = self.rows.cells
        if self.sample is not None and (design.fresh or not self.expected.is_linear):
            values = self._by_tiles(self.sample, design, gaps, shares)
            return [Quantity(values[:, target]) for target in range(values.shape[1])]
        summing = sparse.csr_array((shares, (cells, np.arange(len(cells)))), (len(self.rows.labels), len(cells)))
        if self.sample is None:
            return [self._by_delta(design, gaps[:, target], summing, target) for target in range(gaps.shape[1])]
        # The mean of a linear predictor is the predictor of the mean row.
        columns = summing @ design.columns.matrix
        offset = 0.0 if design.offset is None else summing @ design.offset
        theta, errors = self.sample.theta, _rival_errors(len(self.sample.theta), len(gaps))
        return [
            Quantity((columns @ theta[:, target].T + summing @ gaps[:, target].T @ errors.T).T + offset)
            for target in range(gaps.shape[1])
        ]

    def _by_tiles(self, sample: Sample, design: Block, gaps: Array, shares: Array) -> Array:
        """By draw, target and cell."""
        model, cells, count = self.fit.model, self.rows.cells, len(sample.theta)
        order = np.argsort(cells, kind="stable")
        errors = _rival_errors(count, len(gaps))

        def of_tile(span: slice) -> tuple[Array, Array]:
            rows = order[span]
            tile = design[rows]
            eta = model.predictor.eta(tile, sample.theta)
            if tile.fresh:
                eta += fresh_draws(model, tile, sample.parameters, count, seed=0)
            if len(gaps):
                eta += np.tensordot(errors, gaps[..., rows], 1).reshape(eta.shape)
            present = np.unique(cells[rows])
            summing = np.where(cells[rows, None] == present, shares[rows, None], 0.0)
            return present, self.expected(eta, sample.parameters) @ summing

        totals = np.zeros((count, len(model.targets), len(self.rows.labels)))
        spans = slices(len(order), _TILE_VALUES // count)
        for held in slices(len(spans), _TILES_HELD):
            for present, part in thread_map(of_tile, spans[held]):
                totals[..., present] += part.reshape(count, -1, len(present))
        return totals

    def _by_delta(self, design: Block, gaps: Array, summing: sparse.csr_array, target: int) -> Quantity:
        fit, expected = self.fit, self.expected
        eta = np.atleast_2d(fit.model.predictor.eta(design, fit.theta_centre))[target]
        columns = sparse.hstack([sparse.csr_array(design.columns.matrix), sparse.csr_array(gaps.T)], "csr")
        if expected.is_linear and not design.fresh:
            return Quantity((summing @ eta)[None], summing @ columns)
        parameters: Parameters = fit._weighted_parameters()[1]
        mean, slope, errors = expected.linearised(fit, eta, design, parameters)
        in_theta = sparse.diags_array(slope) @ columns
        return Quantity((summing @ mean)[None], summing @ sparse.hstack([in_theta, errors], "csr"))


def differences(seconds: list[Quantity], firsts: list[Quantity]) -> list[Quantity]:
    return [second - first for second, first in zip(seconds, firsts, strict=True)]


def _difference(high: Any, low: Any) -> Block:
    """Of designed rows that are at the same levels."""
    return replace(
        high,
        x=high.x - low.x,
        offset=None if high.offset is None else high.offset - low.offset,
        indexed=high.indexed and replace(high.indexed, values=high.indexed.values - low.indexed.values),
        fresh=high.fresh and replace(high.fresh, values=high.fresh.values - low.fresh.values),
    )


def _rival_gaps(model: Model, design: Block) -> Array:
    """If leave-one-out chose the degree or the components: by rival, target and row, how far off eta may be."""
    if model.rivals is None or design.encoded is None:
        return np.zeros((0, len(model.targets), len(design)))
    dense = np.column_stack([np.ones(len(design)), model.rivals.basis.features(design.encoded)])
    return Columns(dense, design.indexed).times(model.rivals.gaps)


def _rival_errors(draws: int, rivals: int) -> Array:
    """The same for every setting of the inputs, and centred so that they move no mean."""
    errors = np.random.default_rng(0).standard_normal((draws, rivals))
    return errors - errors.mean(axis=0)


def totals_of(fit: Fit, rows: Population, units: str, linear: bool = True) -> Totals:
    """`linear` says whether the answer is a linear function of the totals."""
    expected = Expectation.of(fit.model, units)
    exact = linear and expected.is_linear and rows.levels != "new"
    return Totals(fit, rows, expected, fit._sample if fit._answers_by_draws(exact) else None)
