"""Questions about classes, ordered levels, further predictors and censored responses."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit, softmax
from statsmodels.miscmodels.ordinal_model import OrderedModel
from statsmodels.tools.numdiff import approx_fprime, approx_hess

import regzoo as rz

rng = np.random.default_rng(0)
N = 300
DATA = pd.DataFrame({"x": rng.normal(size=N), "z": rng.normal(size=N), "g": rng.integers(10, size=N)})
DATA["f"] = rng.choice(["u", "v"], N)
X, Z = DATA["x"].to_numpy(), DATA["z"].to_numpy()
ETA = 0.8 * X + rng.normal(size=10)[DATA["g"]]
DATA["party"] = np.array(list("ABC"))[np.argmax(np.c_[0 * X, ETA, Z - ETA] + rng.gumbel(size=(N, 3)), axis=1)]
DATA["rating"] = np.digitize(ETA + rng.logistic(size=N), [-1, 0, 1.5])
DATA["count"] = rng.poisson(np.exp(1 + X / 2)) * (rng.random(N) > expit(Z + X / 2 - 1))
DATA["amount"] = np.exp(X / 2 + np.exp(Z / 3 - 1) * rng.normal(size=N))
DATA["capped"] = DATA["amount"].clip(upper=1.5)
DATA["side"] = np.where(DATA["amount"] > 1.5, "right", "none")
NEW = pd.DataFrame({"x": [-1.0, 0.5], "g": [77, 77]})


def assert_delta(table, function, estimate, cov, rtol=2e-3):
    gradient = np.atleast_2d(approx_fprime(estimate, lambda at: np.atleast_1d(function(at)), centered=True))
    assert_allclose(table["mean"], function(estimate), rtol=rtol)
    assert_allclose(table["sd"], np.sqrt(np.diag(gradient @ cov @ gradient.T)), rtol=rtol)


def test_slopes_of_classes_are_statsmodels_marginal_effects():
    theirs = sm.MNLogit(DATA["party"], sm.add_constant(DATA[["x", "z"]])).fit(disp=0).get_margeff()
    ours = rz.slopes(rz.mle(rz.categorical("party ~ x + z", DATA)))
    assert ours.index.names == ["input", "class"]
    assert list(ours.loc["z"].index) == ["A", "B", "C"]
    assert_allclose(ours["mean"], theirs.margeff.ravel(), rtol=1e-4)
    assert_allclose(ours["sd"], theirs.margeff_se.ravel(), rtol=1e-4)


@pytest.mark.parametrize("link", ["logit", "probit"])
def test_ordinal_answers_carry_the_errors_of_the_cutpoints(link):
    theirs = OrderedModel(DATA["rating"].to_numpy(), X[:, None], distr=link).fit(method="bfgs", disp=0, gtol=1e-8)
    fit, known = rz.mle(rz.ordinal("rating ~ x", DATA, link=link)), (theirs.params, theirs.cov_params())

    def shares(at, x):
        return theirs.model.predict(at, x[:, None]).mean(axis=0)

    assert_delta(rz.average(fit), lambda at: shares(at, X), *known)
    assert_delta(rz.contrast(fit, "x", kind="ratio"), lambda at: shares(at, X + 1) / shares(at, X), *known)
    odds = rz.contrast(fit, "x", kind="odds_ratio")
    assert_delta(odds, lambda at: (1 / shares(at, X) - 1) / (1 / shares(at, X + 1) - 1), *known)

    gradient = np.array([0, 1, *np.exp(theirs.params[2:])])
    last = stats.norm(
        theirs.model.transform_threshold_params(theirs.params)[-2], (gradient @ known[1] @ gradient) ** 0.5
    )
    assert rz.probability(fit, f"cutpoint[2|3] > {last.isf(0.3)}") == pytest.approx(0.3, abs=1e-3)
    assert rz.probability(fit, "cutpoint[0|1] < cutpoint[1|2]") == 1


def test_slopes_go_through_the_predictor_of_extra_zeros():
    model = sm.ZeroInflatedPoisson(DATA["count"].to_numpy(), np.c_[np.ones(N), X], np.c_[np.ones(N), X, Z])
    estimate = model.fit(method="bfgs", disp=0, gtol=1e-8, maxiter=500).params
    cov = np.linalg.inv(-approx_hess(estimate, model.loglike))

    def slopes(at):
        extra = expit(at[0] + at[1] * X + at[2] * Z)
        mean = (1 - extra) * np.exp(at[3] + at[4] * X)
        return np.array([np.mean(mean * (at[4] - extra * at[1])), np.mean(-mean * extra * at[2])])

    fit = rz.mle(rz.poisson("count ~ x", DATA, zero="~ x + z"))
    assert_delta(rz.slopes(fit), slopes, estimate, cov)
    assert rz.probability(fit, "zero: x > 0.5") == pytest.approx(
        stats.norm.sf(0.5, estimate[1], cov[1, 1] ** 0.5), 1e-3
    )
    assert (
        rz.table({"zip": fit}).loc["zero: z", "zip"]
        == f"{estimate[2]:.{2 + (estimate[2] < 1)}f} ({cov[2, 2] ** 0.5:.3f})"
    )


def test_a_factor_in_a_further_predictor_alone_keeps_its_levels():
    fit = rz.mle(rz.poisson("count ~ x", DATA, zero="~ f"))
    means = [fit.predict(DATA.head(9).assign(f=level))["mean"].mean() for level in "uv"]
    assert rz.contrast(fit, "f", data=DATA.head(9).assign(f="u")).loc["v - u", "mean"] == pytest.approx(
        np.diff(means)[0]
    )


@pytest.mark.parametrize("varies", [True, False])
def test_the_mean_of_a_logged_and_censored_response_has_the_errors_of_sigma(varies):
    options = {"sigma": "~ z"} if varies else {}
    fit = rz.mle(rz.linear("log(capped) ~ x", DATA, censored="side", **options))
    y = np.log(DATA["capped"])

    def normal(at):
        return stats.norm(at[0] + at[1] * X, np.exp(at[2] + at[3:].sum() * Z))

    def height(at):
        return np.where(DATA["side"] == "right", normal(at).logsf(y), normal(at).logpdf(y)).sum()

    estimate = np.r_[fit.coef, fit.coefs["sigma"] if varies else np.log(fit.sigma)]
    cov = np.linalg.inv(-approx_hess(estimate, height))
    original = rz.average(fit, units="original")
    assert_delta(original, lambda at: np.exp(normal(at).mean() + normal(at).var() / 2).mean(), estimate, cov)
    assert_delta(rz.average(fit), lambda at: normal(at).mean().mean(), estimate, cov)
    if varies:
        assert rz.slopes(fit).loc["z", ["mean", "sd"]].tolist() == [0, 0]
    with pytest.raises(rz.NoAnswerError, match="censoring"):
        rz.r2(fit)
    assert "R²" not in rz.table({"tobit": fit}).index


def test_classes_at_a_new_level_average_over_a_fresh_effect_for_each_class():
    fit = rz.mle(rz.categorical("party ~ x + (1 | g)", DATA))
    effects = fit.group_sd.item() * np.random.default_rng(1).normal(size=(200_000, 1, 3))
    eta = np.c_[[0, 0], np.c_[[1, 1], NEW["x"]] @ fit.coef.to_numpy()]
    shares = softmax(eta + effects, axis=2).mean(axis=1)
    ours = rz.average(fit, NEW, new_levels=True)
    assert_allclose(ours["mean"], shares.mean(axis=0), atol=2e-3)
    assert_allclose(ours["sd"], shares.std(axis=0), rtol=0.2)


def test_a_posterior_answers_in_each_draw():
    posterior = rz.sample(rz.ordinal("rating ~ x", DATA), seed=0, draws=250, progress=False)
    slope, cutpoints = (posterior.variables[name].reshape(1000, -1, 1) for name in ("coef", "cutpoints"))
    changes = np.diff((expit(cutpoints - slope) - expit(cutpoints)).sum(axis=2), prepend=0, append=0)
    ours = rz.contrast(posterior, "x", values=(0, 1))
    assert_allclose(ours[["mean", "sd"]], np.c_[changes.mean(axis=0), changes.std(axis=0, ddof=1)])
    assert rz.probability(posterior, "cutpoint[1|2] > 0.1 * x") == np.mean(cutpoints[:, 1] > 0.1 * slope[:, 0])
    assert_allclose(rz.r2(posterior), rz.r2(rz.mle(posterior.model)), atol=0.01)


def test_r2_of_classes_is_briers_skill_score():
    rows = DATA.head(90)
    design, codes = np.c_[np.ones(90), X[:90]], rows["party"].astype("category").cat.codes.to_numpy()
    y = np.eye(3)[codes]

    def predicted(kept, asked):
        return sm.MNLogit(codes[kept], design[kept]).fit(disp=0, skip_hessian=True).predict(design[asked])

    held_out = np.vstack([predicted(np.arange(90) != row, [row]) for row in range(90)])
    errors = np.array([np.sum((y - own) ** 2) for own in (predicted(slice(None), slice(None)), held_out)])
    ours = rz.r2(rz.mle(rz.categorical("party ~ x", rows)))
    assert ours["r2"] == pytest.approx(1 - errors[0] / (90 * y.var(axis=0).sum()))
    assert ours["loo_r2"] == pytest.approx(1 - errors[1] / (90 * y.var(axis=0).sum()), abs=1e-3)


def test_two_classes_answer_as_a_logistic_model_does():
    two, logistic = (rz.mle(preset("f ~ x", DATA)) for preset in (rz.categorical, rz.logistic))
    assert_allclose(rz.r2(two), rz.r2(logistic), rtol=1e-5)
    assert_allclose(rz.slopes(two).loc[[("x", "v")]], rz.slopes(logistic), rtol=1e-5)
