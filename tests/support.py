"""Data makers and the one way in which draws are judged."""

import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from arviz_stats.base import array_stats

import regzoo as rz

D4 = pd.DataFrame({"x": [1.0, 2, 3, 4], "y": [1.0, 3, 2, 4]})
LEAST_ESS = 400


def reference(name):
    """A table with known answers, and the answers."""
    folder = os.environ.get("REGZOO_REFERENCE_DATA")
    if not folder:
        pytest.skip("REGZOO_REFERENCE_DATA is not set")
    table, answers = Path(folder, f"{name}.csv"), Path(folder, f"{name}.json")
    answers = answers if answers.exists() else table.with_name("certified.json")
    return rz.read_table(table), json.loads(answers.read_text())


def make(rows, columns, seed=0, kind="normal", targets=1, noise=1.0):
    """Correlated columns in assorted units, and a response that depends on the first three."""
    rng = np.random.default_rng(seed)
    z = rng.standard_normal((rows, columns))
    z[:, 1:] += 0.6 * z[:, :-1]
    eta = z[:, :3] @ np.array([1.0, -0.7, 0.4])[: min(columns, 3)]
    x = z * rng.uniform(0.5, 20, columns) + rng.uniform(-30, 30, columns)
    if kind == "binary":
        return x, (rng.random(rows) < 1 / (1 + np.exp(-eta))).astype(float)
    if kind == "count":
        return x, rng.poisson(rng.gamma(3, np.exp(1 + eta / 2) / 3)).astype(float)
    if targets > 1:
        shared = rng.standard_normal((rows, 1))
        return x, 3 + eta[:, None] * rng.uniform(0.3, 2, targets) + shared + rng.standard_normal((rows, targets))
    return x, 3 + eta + noise * (rng.standard_t(3, rows) if kind == "heavy" else rng.standard_normal(rows))


def standardized(x):
    return (x - x.mean(axis=0)) / x.std(axis=0)


def draws_of(source, name):
    """Parameter by chain by draw."""
    values = getattr(source, "idata", source)["posterior"][name].to_numpy()
    return np.moveaxis(values.reshape(*values.shape[:2], -1), 2, 0)


def summaries(draws):
    """Means, sds, and the Monte Carlo standard error of each, by ArviZ."""
    assert array_stats.ess(draws).min() > LEAST_ESS
    errors = array_stats.mcse(draws), array_stats.mcse(draws, method="sd")
    return draws.mean(axis=(1, 2)), draws.std(axis=(1, 2), ddof=1), *errors


def assert_agrees(draws, mean, sd, mean_error=0.0, sd_error=0.0):
    """Means and sds within four standard errors, counting the truth's own if it has any."""
    own_mean, own_sd, own_mean_error, own_sd_error = summaries(draws)
    assert np.abs((own_mean - np.ravel(mean)) / np.hypot(own_mean_error, np.ravel(mean_error))).max() < 4
    assert np.abs((own_sd - np.ravel(sd)) / np.hypot(own_sd_error, np.ravel(sd_error))).max() < 4


def on_grid(log_density, **axes):
    """Brute-force quadrature: a function that gives the mean and sd of any function of the axes."""
    grid = dict(zip(axes, np.meshgrid(*axes.values(), indexing="ij", sparse=True), strict=True))
    height = log_density(**grid)
    weights = np.exp(height - height.max())
    weights /= weights.sum()

    def moments(function):
        values = function(**grid)
        mean = (weights * values).sum()
        return mean, np.sqrt((weights * (values - mean) ** 2).sum())

    return moments
