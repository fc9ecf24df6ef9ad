"""Rows, frequencies and trials give one answer."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

import regzoo as rz
from regzoo import likelihoods, priors


def layouts(levels=4, rows=24, seed=0):
    """The same observations by trials, by frequencies, and written out in another order."""
    rng = np.random.default_rng(seed)
    cells = pd.DataFrame({"x": rng.gamma(2, 2, rows), "g": [f"g{at % levels:03}" for at in range(rows)]})
    cells["h"] = rng.choice(list("abc"), rows)
    cells["n"] = rng.integers(1, 9, rows)
    effects = rng.normal(size=levels)[np.arange(rows) % levels]
    cells["y"] = rng.binomial(cells["n"], expit(0.3 * cells["x"] - 1 + effects))
    counted = pd.concat([cells.assign(n=cells["y"], y=1), cells.assign(n=cells["n"] - cells["y"], y=0)])
    counted = counted.reset_index(drop=True)
    written = counted.loc[counted.index.repeat(counted["n"])].sample(frac=1, random_state=0)
    return [(cells, {"trials": "n"}), (counted, {"weights": "n"}), (written, {})]


@pytest.mark.parametrize(
    "terms",
    ["x * g", "scale(x) + h", "center(x) * h", "poly(x, 3)", "bs(x, df=6)", "cr(x, df=3, constraints='center')"],
)
@pytest.mark.parametrize("prior", [None, priors.Normal(0.3)])
def test_transforms_and_priors_count_observations(terms, prior):
    fits = [rz.map_estimate(rz.logistic(f"y ~ {terms}", data, prior=prior, **how)) for data, how in layouts()]
    for fit in fits[:2]:
        assert_allclose(fit.coef, fits[2].coef, rtol=1e-6)
        assert_allclose(fit.stderr, fits[2].stderr, rtol=1e-6)


def test_partitions_count_them_too():
    _, (counted, how), (written, _) = layouts()
    parts = rz.logistic("y ~ poly(x, 2)", dd.from_pandas(counted, 3), **how)
    assert_allclose(rz.mle(parts).coef, rz.mle(rz.logistic("y ~ poly(x, 2)", written)).coef, rtol=1e-6)


@pytest.mark.parametrize(
    ("formula", "prior", "shape"),
    [
        ("y ~ x + g + h", priors.Laplace(), {}),
        ("y ~ x + g", priors.Normal(), {"levels": 12, "rows": 12}),
        ("y ~ g", priors.Normal(), {"levels": 110, "rows": 110}),
    ],
)
def test_cross_validation_and_paths_ignore_the_layout(formula, prior, shape):
    models = [rz.logistic(formula, data, prior=prior, **how) for data, how in layouts(**shape)]
    fits = list(map(rz.map_estimate, models))
    assert fits[2].coef.iloc[1:].abs().max() > 0.1
    for model, fit in zip(models[:2], fits, strict=False):
        assert_allclose(fit.coef, fits[2].coef, rtol=1e-5, atol=1e-8)
        assert_allclose(rz.path(model, 3).penalties, rz.path(models[2], 3).penalties, rtol=1e-6)


@pytest.mark.parametrize("levels", [6, 110])
def test_cross_validation_ignores_the_names_of_levels_and_units(levels):
    data = layouts(levels, 2 * levels)[0][0]
    names = dict(zip(data["g"].unique(), np.random.default_rng(1).permutation(data["g"].unique()), strict=True))
    recoded = data.assign(g=data["g"].map(names), h=data["h"].map({"a": "z", "b": "b", "c": "c"}), x=5 - 30 * data["x"])
    for formula in ("y ~ g + h", "y ~ x + g"):
        fits = [
            rz.map_estimate(rz.logistic(formula, own, trials="n", prior=priors.Normal()))
            for own in (data, recoded.iloc[::-1])
        ]
        assert fits[0].penalty == pytest.approx(fits[1].penalty)


def test_copies_of_rows_do_not_make_noise_look_like_signal():
    zeros = []
    for seed in range(4):
        data = pd.DataFrame({"g": list("abcdefghijkl"), "y": np.random.default_rng(seed).binomial(500, 0.4, 12)})
        fit = rz.map_estimate(rz.logistic("y ~ g", data, trials=500, prior=priors.Laplace()))
        zeros.append(np.mean(fit.coef.iloc[1:] == 0))
    assert np.mean(zeros) > 0.6


def test_a_level_for_each_row_of_counts_is_no_identifier():
    cells = layouts(levels=14, rows=14)[0][0]
    assert len(rz.logistic("y ~ .", cells[["y", "g", "n"]], trials="n").terms) == 14


def test_leave_one_out_leaves_out_one_copy():
    _, (counted, how), (written, _) = layouts()
    weighted, plain = (
        rz.loo(rz.sample(rz.logistic("y ~ x", data, **own), seed=0)) for data, own in ((counted, how), (written, {}))
    )
    assert weighted.n_data_points == len(written)
    assert_allclose([weighted.elpd, weighted.se, weighted.p], [plain.elpd, plain.se, plain.p], atol=0.25)


def test_the_automatic_degree_has_one_curve():
    options = {"degree": "auto", "likelihood": likelihoods.Bernoulli(), "prior": priors.Normal(1)}
    curves = [rz.polynomial("y ~ x", data, **options, **how).selection for data, how in layouts()[::2]]
    assert_allclose(*curves, atol=0.4)


@pytest.mark.parametrize("partitioned", [False, True])
def test_frequencies_are_whole_numbers(partitioned):
    data = pd.DataFrame({"y": [0, 1, 3, 1], "w": [1, 2, 0.1 * 3 * 10, 2.5]})
    assert rz.poisson("y ~ 1", data[:3], weights="w").observations == 6
    with pytest.raises(rz.DataError, match=r"row 3.*sampling_weights=.*trials="):
        rz.poisson("y ~ 1", dd.from_pandas(data, 2) if partitioned else data, weights="w")
