"""Folds for cross-validation that depend on the observations alone: not on their order, layout, coding or units."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from regzoo.models.data.block import Block
from regzoo.models.data.least_squares import Factor
from regzoo.models.data.linear_map import LinearMap
from regzoo.models.data.moments import triangle
from regzoo.models.model import Model
from regzoo.models.types import Array

from ..density.row_sums import design_block
from ..linalg.system import ONE, gaussian_system
from .penalty import tuned_term

ROW_FOLDS, ROTATED_FOLDS = 5, 10

# What to fit, what to test on, and the share of the observations that is fitted.
type Split[T] = tuple[T, T, float]


def rotated_folds(model: Model, factor: Factor) -> Iterator[Split[Factor]]:
    """Folds of rotated rows. Under Gaussian noise these are as good as the rows, and depend only on the factor."""
    flat = model.predictor.flat
    joint = np.hstack([factor.root, factor.response.T])
    if len(flat):
        basis = np.linalg.qr(joint[:, flat])[0]
        joint = joint - basis @ (basis.T @ joint)
    joint[:, flat] = 0
    # A canonical form: principal axes of the columns as the penalty sees them, each signed by the response.
    norms = np.linalg.norm(joint, axis=0)
    if model.standardize:
        tuned = tuned_term(model).index
        norms[tuned] = np.sqrt(np.mean(norms[tuned] ** 2))
    unit = joint / np.where(norms > 0, norms, 1.0)
    left, lengths, _ = np.linalg.svd(triangle(unit.T).T, full_matrices=False)
    count = model.n - len(flat)
    canonical = left[:, lengths > 1e-10][:, :count].T @ joint
    canonical *= np.where(canonical[:, -1:] < 0, -1, 1)
    rows = np.linalg.qr(np.random.default_rng(0).standard_normal((count, len(canonical))))[0] @ canonical

    folds = np.arange(count) % ROTATED_FOLDS
    anchors = np.zeros((len(flat), joint.shape[1]))
    anchors[np.arange(len(flat)), flat] = 1
    for fold in np.unique(folds):
        train, test = triangle(np.vstack([anchors, rows[folds != fold]])), rows[folds == fold]
        share = float(np.mean(folds != fold))
        yield Factor(train[:, :-1], train[:, -1:].T), Factor(test[:, :-1], test[:, -1:].T), share


def row_folds(model: Model) -> Iterator[Split[Block]]:
    """Folds of single observations, as designed rows. The copies of a row may fall in different folds."""
    block, counts = _distinct_rows(model)
    rng = np.random.default_rng(0)
    # Rows are dealt in turn, in order of the response and otherwise at random, so that rare outcomes are spread out.
    # Further copies fall at random: dealt evenly, they would make each fold a replica of the rest.
    order = np.lexsort([rng.random(len(block)), block.response])
    held_out = rng.multinomial(counts - 1, np.full(ROW_FOLDS, 1 / ROW_FOLDS))
    held_out[order, np.arange(len(block)) % ROW_FOLDS] += 1

    def copies(times: Array) -> Block:
        rows = block[times > 0]
        return rows if times.max() == 1 else replace(rows, weights=times[times > 0].astype(float))

    for tested in held_out.T:
        fitted = counts - tested
        # A fold that holds every row of one outcome leaves nothing to learn that outcome from.
        if tested.any() and fitted.any() and np.ptp(block.response[fitted > 0]) > 0:
            yield copies(fitted), copies(tested), float(fitted.sum() / counts.sum())


def _distinct_rows(model: Model) -> tuple[Block, Array]:
    """In a canonical order, and how often each occurs. Rows are merged only where weights would be frequencies."""
    block, counts = design_block(model), np.ones(model.n, dtype=np.int64)
    if merges := model.counts_observations and block.has_whole_weights:
        block, counts = block.singly()
    keys = _keys(model, block, counts)
    order = np.lexsort(keys[::-1])
    if not merges:
        return block[order], counts
    starts = np.flatnonzero(np.r_[True, np.diff(keys[:, order]).any(axis=0)])
    return block[order[starts]], np.add.reduceat(counts[order], starts)


def _keys(model: Model, block: Block, counts: Array) -> Array:
    """Numbers to sort the rows by, the first foremost. But for the last, no recoding of the same model alters them."""
    penalised = np.ones(model.size)
    penalised[model.predictor.flat] = 0
    columns, total = block.columns, model.moments.weight
    ridge = gaussian_system(model.least_squares, penalised * total, 0 * penalised)
    fitted, variance = ridge.marginals(LinearMap(columns.matrix), ONE)
    # Several predictors have a value each.
    fitted, variance = (own.reshape(-1, len(block)) for own in (fitted[0, 0], variance[0]))
    fitted, variance = fitted[0], variance.sum(axis=0, keepdims=True)
    fitted = (fitted - model.response_mean[0]) / (model.response_sd[0] or 1.0)
    leverage = variance[0] / variance.max()
    # In a balanced table, levels with the same totals may still differ in the company that they keep.
    company = counts * np.cos(7 * fitted + 3 * leverage + block.response.astype(bool))
    identity = columns.times(np.random.default_rng(0).standard_normal(model.size))
    company = columns.times(penalised * columns.transposed_times(np.broadcast_to(company, identity.shape)))
    company, identity = (own.reshape(-1, len(block)).sum(axis=0) for own in (company, identity))
    rounded = [fitted, leverage, company / (np.abs(company).max() or 1.0)]
    extras = [part for part in (block.offset, block.weights, block.trials, block.censoring) if part is not None]
    return np.array([block.response, *np.round(rounded, 7), *np.round(extras, 9), np.round(identity, 9)])
