"""Weighted sums of the expected response within cells. Every average, contrast and slope is made of these."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from regzoo.models.data.block import Block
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

    def __call__(self, changes: dict[str, Any], shares: Array) -> list[Quantity]:
        """For each target, with some inputs replaced in every row."""
        design, cells = self.rows.designed(changes), self.rows.cells
        if self.sample is not None and (design.fresh or not self.expected.is_linear):
            values = self._by_tiles(self.sample, design, shares)
            return [Quantity(values[:, target]) for target in range(values.shape[1])]
        summing = sparse.csr_array((shares, (cells, np.arange(len(cells)))), (len(self.rows.labels), len(cells)))
        if self.sample is None:
            return [self._by_delta(design, summing, target) for target in range(len(self.fit.model.targets))]
        # The mean of a linear predictor is the predictor of the mean row.
        columns = summing @ design.columns.matrix
        offset = 0.0 if design.offset is None else summing @ design.offset
        return [Quantity((columns @ theta.T).T + offset) for theta in np.swapaxes(self.sample.theta, 0, 1)]

    def _by_tiles(self, sample: Sample, design: Block, shares: Array) -> Array:
        """By draw, target and cell."""
        model, cells, count = self.fit.model, self.rows.cells, len(sample.theta)
        order = np.argsort(cells, kind="stable")

        def of_tile(span: slice) -> tuple[Array, Array]:
            rows = order[span]
            tile = design[rows]
            eta = model.predictor.eta(tile, sample.theta)
            if tile.fresh:
                eta += fresh_draws(model, tile, sample.parameters, count, seed=0)
            present = np.unique(cells[rows])
            summing = np.where(cells[rows, None] == present, shares[rows, None], 0.0)
            return present, self.expected(eta, sample.parameters) @ summing

        totals = np.zeros((count, len(model.targets), len(self.rows.labels)))
        spans = slices(len(order), _TILE_VALUES // count)
        for held in slices(len(spans), _TILES_HELD):
            for present, part in thread_map(of_tile, spans[held]):
                totals[..., present] += part.reshape(count, -1, len(present))
        return totals

    def _by_delta(self, design: Block, summing: sparse.csr_array, target: int) -> Quantity:
        fit, expected = self.fit, self.expected
        eta = np.atleast_2d(fit.model.predictor.eta(design, fit.theta_centre))[target]
        columns = sparse.csr_array(design.columns.matrix)
        if expected.is_linear and not design.fresh:
            return Quantity((summing @ eta)[None], summing @ columns)
        parameters: Parameters = fit._weighted_parameters()[1]
        mean, slope, errors = expected.linearised(fit, eta, design, parameters)
        in_theta = sparse.diags_array(slope) @ columns
        return Quantity((summing @ mean)[None], summing @ sparse.hstack([in_theta, errors], "csr"))


def totals_of(fit: Fit, rows: Population, units: str, linear: bool = True) -> Totals:
    """`linear` says whether the answer is a linear function of the totals."""
    expected = Expectation.of(fit.model, units)
    exact = linear and expected.is_linear and rows.levels != "new"
    return Totals(fit, rows, expected, fit._sample if fit._answers_by_draws(exact) else None)
