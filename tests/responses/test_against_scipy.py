"""Estimates, errors, draws and graphs of each kind, against its density in SciPy."""

from functools import cache

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats
from statsmodels.tools.numdiff import approx_fprime, approx_hess

import regzoo as rz
from regzoo import priors
from tests.responses.kinds import BY_NAME, KINDS, table
from tests.support import assert_agrees

D = table()
every_kind = pytest.mark.parametrize("kind", KINDS, ids=str)


def by_row(kind, d):
    return lambda values: kind.log_density(d, *np.asarray(values).T)


@every_kind
def test_the_mle_is_the_maximum_and_its_errors_are_the_curvature(kind):
    d = table(200)
    fit, rows = rz.mle(kind.model(d)), by_row(kind, d)
    values, reported = kind.values(fit), len(fit.summary())
    assert_allclose(fit.log_likelihood, rows(values).sum())
    scores = approx_fprime(values, rows, centered=True)
    assert np.abs(scores.sum(axis=0)).max() < 1e-4

    cov = np.linalg.inv(-approx_hess(values, lambda at: rows(at).sum()))
    assert_allclose(fit.summary()["sd"], np.sqrt(np.diagonal(cov))[:reported], rtol=1e-3)
    assert_allclose(fit.coef_cov, cov[: fit.coef.size, : fit.coef.size], rtol=1e-2, atol=1e-6)
    # Additive noise has the usual correction for few rows.
    correction = len(d) / (len(d) - len(values)) if fit.model.likelihood.additive else 1
    robust = np.sqrt(correction * np.diagonal(cov @ scores.T @ scores @ cov))[:reported]
    assert_allclose(rz.mle(fit.model, stderr="robust").summary()["sd"], robust, rtol=1e-3)


def _class_prior(slope_b, slope_c):
    return stats.multivariate_normal(cov=0.5**2 * (np.eye(2) + 1)).logpdf(np.stack([slope_b, slope_c], axis=-1))


def log_prior(kind, values):
    """Of the priors of `posterior`, as a density of the reported values."""
    if kind.name == "categorical":
        return _class_prior(*values[2:])
    if kind.response == "rating":
        return stats.norm(0, 0.5).logpdf(values[0]) + stats.expon(scale=5).logpdf(np.diff(values[1:], axis=0)).sum(
            axis=0
        )
    if kind.parameters:
        return stats.norm(0, 0.5).logpdf(values[1]) - np.log(values[2])
    return stats.norm(0, [[0.5], [1.0], [0.4]]).logpdf(values[1:]).sum(axis=0)


@cache
def posterior(name, method="auto"):
    kind = BY_NAME[name]
    further = {"Intercept": priors.Normal(1.0), "x": priors.Normal(0.4)}
    options = {f"{own}_prior": further for own in ("sigma", "zero") if own in kind.options}
    model = kind.model(D, prior=priors.Normal(0.5), standardize=False, **options)
    return rz.sample(model, seed=1, method=method, diagnose=False)


def importance_sampled(kind, draws):
    flat = draws.reshape(len(draws), -1)
    proposal = stats.multivariate_t(flat.mean(axis=1), 1.3 * np.cov(flat), df=6, seed=0)
    points = proposal.rvs(8000)
    with np.errstate(all="ignore"):
        height = kind.log_density(D, *points.T).sum(axis=1) + log_prior(kind, points.T) - proposal.logpdf(points)
    weights = special.softmax(np.nan_to_num(height, nan=-np.inf))
    mean = weights @ points
    squares = (points - mean) ** 2
    sd = np.sqrt(weights @ squares)
    return mean, sd, np.sqrt(weights**2 @ squares), np.sqrt(weights**2 @ (squares - sd**2) ** 2) / (2 * sd)


@every_kind
def test_draws_are_those_of_the_true_posterior(kind):
    others = ["gibbs"] if kind.name in ("categorical", "ordinal", "zero", "censored") else ["hmc"]
    draws = [np.concatenate(list(posterior(kind.name, method).batches())) for method in ("auto", *others)]
    truth = importance_sampled(kind, draws[0])
    for own in draws:
        assert_agrees(own, *truth)
    assert posterior(kind.name).method != "nuts"


@every_kind
def test_pymc_takes_the_draws_and_has_the_same_density(kind):
    draws, weights = posterior(kind.name), np.arange(len(D)) % 3 + 1.0
    model = kind.model(D, weights=weights, **({} if kind.name == "categorical" else {"offset": D.x / 9}))
    few = rz.Posterior(model, "given", draws.theta[:1, :2], {n: v[:1, :2] for n, v in draws.parameters.items()})
    options = {"progressbar": False, "compile_kwargs": {"mode": "FAST_COMPILE"}}
    theirs = pm.compute_log_likelihood(few.idata.copy(), model=model.to_pymc(), **options)
    assert_allclose(theirs.log_likelihood["y"], rz.log_likelihood(few).log_likelihood["y"], rtol=1e-6, atol=1e-12)


def test_class_probabilities_are_those_of_the_draws():
    for name, column, labels in [("categorical", "party", list("abc")), ("ordinal", "rating", [0, 1, 2, 3])]:
        fit, kind = posterior(name), BY_NAME[name]
        values = np.concatenate(list(fit.batches())).reshape(len(fit.labels), -1)
        predicted = fit.predict(D.head(4), prob=0.8)
        for label in labels:
            truth = np.exp(kind.log_density(D.head(4).assign(**{column: label}), *values))
            assert_allclose(predicted["mean", str(label)], truth.mean(axis=0), atol=1e-12)
            assert_allclose(predicted["mean_upper", str(label)], np.quantile(truth, 0.9, axis=0), rtol=2e-3, atol=1e-12)
        shares = [(fit.draws(D.head(4), "response", seed=0) == at).mean(("chain", "draw")) for at in range(len(labels))]
        assert_allclose(np.transpose(shares), predicted["mean"], atol=0.03)


@pytest.mark.parametrize("name", ["sigma", "robust sigma", "zero", "censored", "censored sigma"])
def test_intervals_hold_new_observations(name):
    new = pd.DataFrame({"x": [-1.5, 0.0, 1.5]})
    for fit in (posterior(name), rz.map_estimate(posterior(name).model)):
        predicted, drawn = fit.predict(new, prob=0.8), fit.draws(new, "response", seed=0).to_numpy().reshape(-1, 3)
        for level, bound in [(0.1, predicted["lower"].to_numpy()), (0.9, predicted["upper"].to_numpy())]:
            assert (drawn <= bound).mean(axis=0).min() > level - 0.025
            assert (drawn < bound).mean(axis=0).max() < level + 0.025
        assert_allclose(predicted["mean"], drawn.mean(axis=0), atol=0.15 * drawn.std(axis=0).max())


@pytest.mark.parametrize("name", ["categorical", "ordinal", "sigma", "zero", "censored"])
def test_the_lasso_meets_its_conditions_along_its_path(name):
    kind, d = BY_NAME[name], table(150)
    model = kind.model(d, prior=priors.Laplace(), standardize=False)
    path = rz.path(model, 8)
    slopes = path.coef.filter(like="x").to_numpy()
    assert not slopes[0].any()
    assert slopes[1].any()
    fit = path.at(path.penalties[1])
    assert_allclose(np.ravel(fit.coef), path.coef.iloc[1], atol=1e-4)
    slope = approx_fprime(kind.values(fit), lambda at: by_row(kind, d)(at).sum(), centered=True)
    is_slope = np.append(fit.summary().index.str.startswith("x"), np.zeros(len(kind.parameters), bool))
    assert np.abs(slope[~is_slope]).max() < (1.1 if name in ("ordinal", "censored") else 0.3)
    # The first class has a slope of its own too, which takes what the others leave.
    largest = np.abs([*slope[is_slope], slope[is_slope].sum()]).max()
    assert_allclose(largest, path.penalties[1], rtol=1e-4)
    assert "cross-validation" in rz.map_estimate(model).note


@every_kind
def test_a_saved_fit_predicts_the_same(kind, tmp_path):
    for fit in (posterior(kind.name), rz.mle(kind.model(table(200)))):
        rz.save(fit, tmp_path / "fit.nc")
        loaded = rz.load(tmp_path / "fit.nc")
        pd.testing.assert_frame_equal(loaded.predict(D.head(2)), fit.predict(D.head(2)))
        pd.testing.assert_frame_equal(loaded.summary(), fit.summary())
