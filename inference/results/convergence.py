"""Rank-normalised split R-hat and effective sample sizes (Vehtari et al. 2021), for all parameters at once.

They equal ArviZ's, which are not used here because importing them doubles the time of a small
command-line fit, and their loop over parameters takes longer than our sampling.
"""

import numpy as np
import pandas as pd
from scipy import fft
from scipy.special import ndtri

from regzoo.models.threads import slices, thread_map
from regzoo.models.types import Array

_COLUMNS = ["mcse_mean", "ess_bulk", "ess_tail", "r_hat"]
# ArviZ's default.
_TAILS = (0.11, 0.89)


def convergence_table(draws: Array) -> pd.DataFrame:
    """`draws` is parameter by chain by draw."""
    if draws.shape[2] < 8:
        return pd.DataFrame(np.nan, range(len(draws)), _COLUMNS)
    batches = slices(len(draws), 2**16 // draws[0].size)
    return pd.DataFrame(np.vstack(thread_map(lambda at: _statistics(draws[at]), batches)), columns=_COLUMNS)


def _statistics(draws: Array) -> Array:
    half = draws.shape[2] // 2
    split = np.concatenate([draws[:, :, :half], draws[:, :, -half:]], axis=1)
    cuts = np.quantile(draws, _TAILS, axis=(1, 2), keepdims=True)
    with np.errstate(divide="ignore", invalid="ignore"):
        ranked = _normal_scores(split)
        folded = _normal_scores(np.abs(split - np.median(split, axis=(1, 2), keepdims=True)))
        error = draws.std(axis=(1, 2), ddof=1) / np.sqrt(_effective_size(split))
        tail = np.minimum(*(_effective_size((split <= cut).astype(float)) for cut in cuts))
        return np.column_stack([error, _effective_size(ranked), tail, np.maximum(_r_hat(ranked), _r_hat(folded))])


def _normal_scores(draws: Array) -> Array:
    flat = draws.reshape(len(draws), -1)
    order, count = np.argsort(flat, axis=1), flat.shape[1]
    ordered, position = np.take_along_axis(flat, order, axis=1), np.arange(count)
    # Ties, as from a rejected proposal, share the mean of their first and last rank.
    starts = np.diff(ordered, axis=1, prepend=-np.inf) > 0
    first = np.maximum.accumulate(position * starts, axis=1)
    last = count - 1 - np.maximum.accumulate(position * np.roll(starts, -1, axis=1)[:, ::-1], axis=1)[:, ::-1]
    table = ndtri((np.arange(2 * count - 1) / 2 + 5 / 8) / (count + 1 / 4))
    scores = np.empty_like(flat)
    np.put_along_axis(scores, order, table[first + last], axis=1)
    return scores.reshape(draws.shape)


def _r_hat(draws: Array) -> Array:
    length = draws.shape[2]
    between, within = draws.mean(axis=2).var(axis=1, ddof=1), draws.var(axis=2, ddof=1).mean(axis=1)
    return np.sqrt(between / within + (length - 1) / length)


def _effective_size(draws: Array) -> Array:
    _, chains, length = draws.shape
    means, padded = draws.mean(axis=2, keepdims=True), fft.next_fast_len(2 * length, real=True)
    spectrum = fft.rfft(draws - means, padded)
    covariance = fft.irfft((spectrum.real**2 + spectrum.imag**2).mean(axis=1), padded)[:, :length] / length
    within = covariance[:, :1] * length / (length - 1)
    correlation = 1 - (within - covariance) / (covariance[:, :1] + means.var(axis=1, ddof=1))
    correlation[:, 0] = 1
    # Geyer's rule: add neighbouring lags in pairs while they stay positive, and never let them rise.
    pairs = correlation[:, : (length - 1) // 2 * 2].reshape(len(draws), -1, 2)
    sums = pairs.sum(axis=2)
    kept = np.logical_and.accumulate(sums > 0, axis=1)
    kept[:, -1] = False
    following = np.take_along_axis(pairs[:, :, 0], kept.sum(axis=1, keepdims=True), axis=1)[:, 0]
    time = 2 * (np.minimum.accumulate(sums, axis=1) * kept).sum(axis=1) - 1 + np.maximum(following, 0)
    return chains * length / np.maximum(time, 1 / np.log10(chains * length))
