"""Point estimates against scikit-learn, statsmodels, and their own definitions."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import optimize, stats
from sklearn import linear_model as sk
from sklearn.decomposition import PCA
from statsmodels.miscmodels.tmodel import TLinearModel

import regzoo as rz
from regzoo import likelihoods, priors
from tests.support import make, standardized

TIGHT = {"tol": 1e-13, "max_iter": 200_000}


def slopes(estimate, x):
    return estimate.coef.to_numpy()[1:] * x.std(axis=0)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("weighted", [True, False])
def test_least_squares_is_statsmodels(intercept, weighted):
    x, y = make(40, 4)
    weights = np.linspace(0.2, 3, 40) if weighted else np.ones(40)
    fit = rz.mle(rz.linear(x, y, intercept=intercept, weights=weights if weighted else None))
    design = sm.add_constant(x) if intercept else x
    truth = sm.WLS(y, design, weights).fit()
    assert_allclose(fit.coef, truth.params, rtol=1e-10)
    assert_allclose(fit.stderr, truth.bse, rtol=1e-10)
    assert_allclose(fit.sigma**2, truth.ssr / 40)
    assert_allclose(fit.interval(0.9), truth.conf_int(0.1))
    bands = truth.get_prediction(design, weights=np.ones(40)).summary_frame(0.11)
    assert_allclose(fit.predict(x), bands.drop(columns="mean_se"))


def test_default_map_is_the_mle_exactly():
    for model in (rz.linear(*make(20, 3)), rz.multivariate(*make(20, 3, targets=2))):
        assert rz.map_estimate(model).coef.equals(rz.mle(model).coef)
        assert np.array_equal(rz.map_estimate(model).sigma, rz.mle(model).sigma)


@pytest.mark.parametrize("shape", [(60, 8), (25, 70)])
@pytest.mark.parametrize("penalty", [0.3, 4.0, 15.0])
def test_penalised_least_squares_is_scikit_learn(shape, penalty):
    x, y = make(*shape)
    for model, truth in [
        (rz.ridge(x, y), sk.Ridge(penalty)),
        (rz.lasso(x, y), sk.Lasso(penalty / len(y), **TIGHT)),
        (rz.elastic_net(x, y, l1_ratio=0.3), sk.ElasticNet(penalty / len(y), l1_ratio=0.3, **TIGHT)),
    ]:
        fit, truth = rz.map_estimate(model, penalty), truth.fit(standardized(x), y)
        assert_allclose(slopes(fit, x), truth.coef_, atol=1e-7)
        assert np.array_equal(slopes(fit, x) == 0, truth.coef_ == 0)
        assert_allclose(fit.predict(x)["mean"], truth.predict(standardized(x)), atol=1e-6)
        assert fit.penalty == pytest.approx(penalty)


def test_lasso_meets_its_conditions_with_duplicate_columns_and_a_tiny_penalty():
    x, y = make(30, 90)
    x = np.hstack([x, x[:, :5], np.full((30, 1), 7.0)])
    coef = slopes(rz.map_estimate(rz.lasso(x, y), 1e-4), x)[:-1]
    z = standardized(x[:, :-1])
    slope = z.T @ (y - y.mean() - z @ coef)
    assert np.abs(slope).max() < 1e-4 * (1 + 1e-4)
    assert_allclose(slope[coef != 0], 1e-4 * np.sign(coef[coef != 0]), rtol=1e-4)


@pytest.mark.parametrize("family", [priors.Normal, priors.Laplace, priors.StudentT, priors.ElasticNet])
@pytest.mark.parametrize("relative", [True, False])
@pytest.mark.parametrize("sigma", [priors.Jeffreys(), priors.HalfNormal(0.7), priors.Flat()])
def test_map_is_the_joint_mode_in_log_sigma(family, relative, sigma):
    x, y = make(12, 2)
    prior, z = family(0.4, relative=relative), standardized(x)

    def loss(v):
        noise = np.exp(v[3])
        spread = 0.4 * noise**relative
        height = (
            stats.norm.logpdf(y, v[0] + z @ v[1:3], noise).sum() + v[3] + sigma.positive_log_density(np.array(noise))
        )
        return -height - (prior.log_density(v[1:3] / spread) - np.log(spread)).sum()

    fit = rz.map_estimate(rz.linear(x, y, prior=prior, sigma=sigma))
    ours = np.array([y.mean(), *slopes(fit, x), np.log(fit.sigma)])
    truth = optimize.minimize(loss, ours + 0.05, method="Nelder-Mead", options={"xatol": 1e-7, "fatol": 1e-13})
    assert loss(ours) <= truth.fun + 1e-10
    assert_allclose(ours, truth.x, atol=2e-3)


def test_map_takes_the_higher_of_two_modes_when_prior_and_data_conflict():
    x = np.linspace(-1, 1, 10)
    y = 10 * x + 0.05 * np.random.default_rng(0).standard_normal(10)
    grid, chosen = np.linspace(0, 11, 110_001), []
    for scale in (0.9, 1.3):
        rss = ((y - y.mean() - grid[:, None] * x) ** 2).sum(axis=1)
        chosen.append(grid[np.argmax(-5 * np.log(rss) - grid**2 / (2 * scale**2))])
        fit = rz.map_estimate(rz.linear(x, y, prior=priors.Normal(scale), standardize=False))
        assert fit.coef["x0"] == pytest.approx(chosen[-1], abs=1e-3)
    assert chosen[0] < 5 < chosen[1]


@pytest.mark.parametrize("covariance", ["full", "diagonal", "isotropic"])
@pytest.mark.parametrize(
    "prior",
    [
        priors.Normal(0.5),
        priors.Normal(0.5, relative=True),
        priors.Laplace(0.15),
        priors.Laplace(0.15, relative=True),
        priors.StudentT(0.5),
    ],
)
def test_multivariate_map_is_the_joint_mode(prior, covariance):
    x, y = make(15, 2, targets=2)
    z, fit = standardized(x), rz.map_estimate(rz.multivariate(x, y, prior=prior, covariance=covariance))

    def height(coef, cov):
        total = stats.multivariate_normal.logpdf(y - y.mean(axis=0) - z @ coef, cov=cov).sum()
        if prior.relative and isinstance(prior, priors.Normal):
            return total + stats.multivariate_normal.logpdf(coef, cov=prior.scale**2 * cov).sum()
        spread = prior.scale * np.sqrt(np.diag(cov)) ** prior.relative
        return total + (prior.log_density(coef / spread) - np.log(spread)).sum()

    coef, cov = fit.coef.to_numpy()[1:] * x.std(axis=0)[:, None], fit.cov.to_numpy()
    shapes = {
        "full": [np.diag([1, 0]), np.diag([0, 1]), 1 - np.eye(2)],
        "diagonal": [np.diag([1, 0]), np.diag([0, 1])],
    }
    for step in (1e-4, -1e-4):
        assert all(height(coef + step * move.reshape(2, 2), cov) < height(coef, cov) for move in np.eye(4))
        assert all(height(coef, cov + step * move) < height(coef, cov) for move in shapes.get(covariance, [np.eye(2)]))


@pytest.mark.parametrize("shape", [(150, 5), (30, 50)])
def test_penalised_logistic_meets_its_conditions(shape):
    x, y = make(*shape, kind="binary")
    z = standardized(x)
    truth = sk.LogisticRegression(alpha=1 / 2.5**2, solver="newton-cholesky", tol=1e-13).fit(z, y)
    assert_allclose(slopes(rz.map_estimate(rz.logistic(x, y, prior=priors.Normal(2.5))), x), truth.coef_[0], atol=1e-7)

    fit = rz.map_estimate(rz.logistic(x, y, prior=priors.Laplace(0.3)))
    coef, slope = slopes(fit, x), z.T @ (y - fit.predict(x)["mean"])
    assert 0 < np.count_nonzero(coef) < len(coef)
    assert_allclose(slope[coef != 0], np.sign(coef[coef != 0]) / 0.3, atol=1e-6)
    assert np.abs(slope[coef == 0]).max() < 1 / 0.3


@pytest.mark.parametrize("kind", ["binary", "binomial", "poisson", "negative_binomial"])
def test_glm_mle_is_statsmodels_with_weights_and_offset(kind):
    rng = np.random.default_rng(1)
    x, y = make(120, 3, kind="binary" if kind == "binary" else "count")
    weights, offset, trials = (
        rng.integers(1, 4, 120),
        rng.normal(0, 0.3, 120),
        y + rng.integers(0, 6, 120) + (y == 0),
    )
    preset, options, family, response = {
        "binary": (rz.logistic, {}, sm.families.Binomial(), y),
        "binomial": (
            rz.logistic,
            {"trials": trials},
            sm.families.Binomial(),
            np.column_stack([y, trials - y]),
        ),
        "poisson": (rz.poisson, {}, sm.families.Poisson(), y),
        "negative_binomial": (
            rz.negative_binomial,
            {"dispersion": 0.4},
            sm.families.NegativeBinomial(alpha=0.4),
            y,
        ),
    }[kind]
    fit = rz.mle(preset(x, y, weights=weights, offset=offset, **options))
    truth = sm.GLM(response, sm.add_constant(x), family, offset=offset, freq_weights=weights).fit(tol=1e-14)
    assert_allclose(fit.coef, truth.params, rtol=1e-6)
    assert_allclose(fit.stderr, truth.bse, rtol=1e-6)
    assert_allclose(fit.predict(x, offset=offset)["mean"], truth.predict(), rtol=1e-6)


@pytest.mark.parametrize(
    ("preset", "kind", "family"), [(rz.logistic, "binary", "Binomial"), (rz.poisson, "count", "Poisson")]
)
def test_the_shortcuts_for_many_rows_lose_no_accuracy(preset, kind, family):
    x, y = make(40_000, 25, kind=kind)
    # A level that the sample behind the first guess does not hold.
    x[:, -1] = np.isin(np.arange(40_000), np.arange(1, 400, 13))
    fit, truth = rz.mle(preset(x, y)), sm.GLM(y, sm.add_constant(x), getattr(sm.families, family)()).fit(tol=1e-13)
    assert_allclose(fit.coef, truth.params, rtol=1e-6, atol=1e-9)
    assert_allclose(fit.stderr, truth.bse, rtol=1e-6)
    with pytest.raises(rz.SeparationError, match="'x24'"):
        rz.mle(preset(x, y * (1 - x[:, -1])))


def test_frequency_weights_are_repeated_rows_even_under_a_prior():
    x, y = make(30, 2, kind="binary")
    counts = np.random.default_rng(0).integers(0, 4, 30)
    repeated = rz.logistic(np.repeat(x, counts, axis=0), np.repeat(y, counts), prior=priors.Normal(0.3))
    weighted = rz.logistic(x, y, weights=counts, prior=priors.Normal(0.3))
    assert_allclose(rz.map_estimate(weighted).coef, rz.map_estimate(repeated).coef)


def test_negative_binomial_and_student_t_learn_their_own_parameters():
    x, y = make(200, 2, kind="count")
    truth = sm.NegativeBinomial(y, sm.add_constant(x)).fit(disp=False, maxiter=500)
    truth = truth.model.fit(truth.params, method="newton", tol=1e-13, disp=False)
    fit = rz.mle(rz.negative_binomial(x, y))
    assert_allclose([*fit.coef, fit.parameters["dispersion"]], truth.params, rtol=1e-6)

    x, y = make(200, 2, kind="heavy")
    fit = rz.mle(rz.robust(x, y))
    ours, peer = np.array([*fit.coef, fit.parameters["nu"], fit.sigma]), TLinearModel(y, sm.add_constant(x))
    best = peer.fit(ours * 1.01, method="nm", xtol=1e-10, ftol=1e-14, maxiter=5000, maxfun=9000, disp=False)
    assert_allclose(ours, best.params, rtol=1e-5)


@pytest.mark.parametrize("likelihood", [likelihoods.Bernoulli(), likelihoods.Poisson()])
def test_jeffreys_mode_adds_a_half_to_each_cell_of_a_saturated_model(likelihood):
    x, y = np.array([0, 0, 0, 0, 1, 1.0]), np.array([0, 1, 1, 1, 0, 0.0])
    fit = rz.map_estimate(rz.regression(x, y, likelihood=likelihood, prior=priors.Jeffreys()))
    extra = 1.0 if likelihood.binary else 0.0
    assert_allclose(fit.predict(np.array([0.0, 1]))["mean"], [3.5 / (4 + extra), 0.5 / (2 + extra)], rtol=1e-7)


@pytest.mark.parametrize(("preset", "kind"), [(rz.linear, "normal"), (rz.logistic, "binary")])
def test_generic_route_agrees_with_the_solvers(preset, kind):
    x, y = make(40, 3, kind=kind)
    generic = rz.map_estimate(preset(x, y, prior=priors.Custom("Normal", mu=0.1, sigma=0.3)))
    own = rz.map_estimate(preset(x, y, prior=priors.Normal(0.3, loc=0.1)))
    assert_allclose(generic.coef, own.coef, rtol=1e-6)
    assert_allclose(generic.stderr, own.stderr, rtol=1e-4)


def test_generic_route_refuses_a_kink_instead_of_stopping_near_it():
    with pytest.raises(rz.NoAnswerError, match="kink"):
        rz.map_estimate(rz.linear(*make(20, 4), prior=priors.Custom("Laplace", mu=0, b=0.02)))


def test_per_term_priors_leave_a_coefficient_unpenalised():
    x, y = make(50, 4)
    fit = rz.map_estimate(rz.lasso(x, y, prior={"x1": priors.Flat()}), penalty=1e4)
    assert_allclose(fit.coef[["Intercept", "x1"]], sm.OLS(y, sm.add_constant(x[:, 1])).fit().params)
    assert (fit.coef[["x0", "x2", "x3"]] == 0).all()


def test_pcr_is_pca_then_least_squares():
    x, y = make(40, 6)
    pca, model = PCA(3).fit(standardized(x)), rz.pcr(x, y, components=3)
    truth = sk.LinearRegression(tol=0).fit(pca.transform(standardized(x)), y)
    assert_allclose(slopes(rz.mle(model), x), pca.components_.T @ truth.coef_)
    assert_allclose(np.abs(model.loadings), np.abs(pca.components_.T))
    assert_allclose(model.explained_variance["share"][:3], pca.explained_variance_ratio_)
    assert rz.pcr(x, y, components=pca.explained_variance_ratio_.sum() - 0.01).components == 3


def test_weights_are_standardized_and_ranked():
    x, y = make(80, 4)
    fit = rz.mle(rz.linear(x, y))
    assert_allclose(fit.weights().sort_index(), slopes(fit, x))
    assert fit.weights().abs().is_monotonic_decreasing


@pytest.mark.parametrize(("preset", "kind"), [(rz.ridge, "normal"), (rz.lasso, "normal"), (rz.lasso, "binary")])
def test_path_rows_are_maps(preset, kind):
    x, y = make(40, 12, kind=kind)
    model = preset(x, y, **({"likelihood": likelihoods.Bernoulli()} if kind == "binary" else {}))
    path = rz.path(model)
    assert path.coef.shape == (100, 13)
    assert np.abs(path.weights().iloc[0]).max() < 0.01
    for at in (10, 40, 70):
        assert_allclose(path.coef.iloc[at], rz.map_estimate(model, path.penalties[at]).coef, atol=1e-6, rtol=1e-6)
        fixed = preset(x, y, scale=path.scale.iloc[at], likelihood=model.likelihood)
        assert rz.map_estimate(fixed).penalty == pytest.approx(path.penalties[at])


@pytest.mark.parametrize("shape", [(300, 10), (60, 150)])
def test_cross_validated_map_predicts_as_well_as_scikit_learn(shape):
    ratios = []
    for seed in range(4):
        x, y = make(shape[0] + 500, shape[1], seed)
        z, train, test = standardized(x), slice(500, None), slice(500)
        for preset, peer in (
            (rz.lasso, sk.LassoCV(tol=1e-3, max_iter=10_000)),
            (rz.ridge, sk.RidgeCV(np.geomspace(0.01, 1e5))),
        ):
            fit = rz.map_estimate(preset(x[train], y[train]))
            assert "cross-validation" in fit.note
            theirs = peer.fit(z[train], y[train]).predict(z[test])
            ratios.append(np.mean((fit.predict(x[test])["mean"] - y[test]) ** 2) / np.mean((theirs - y[test]) ** 2))
    assert np.mean(ratios) < 1.06


@pytest.mark.parametrize("seed", range(6))
def test_cross_validated_ridge_does_not_interpolate_when_rows_equal_columns(seed):
    rng = np.random.default_rng(seed)
    truth, x = rng.choice([-0.3, 0.3], 100), rng.standard_normal((100, 100))
    model = rz.ridge(x, x @ truth + rng.standard_normal(100))
    errors = [np.linalg.norm(coef[1:] - truth) for coef in (rz.map_estimate(model).coef, rz.closed_form(model).mean)]
    assert errors[0] < 1.4 * errors[1]


def test_posterior_penalty_uses_the_medians():
    model = rz.lasso(*make(40, 5))
    drawn = rz.sample(model, seed=0).parameters
    assert rz.map_estimate(model, "posterior").penalty == pytest.approx(
        np.median(drawn["sigma"]) / np.median(drawn["scale"])
    )


def test_laplace_approximation_has_the_hessian_at_the_mode():
    x, y = make(40, 2, kind="binary")
    fit = rz.laplace_approximation(rz.logistic(x, y, prior=priors.Normal(0.05), standardize=False))
    design, p = sm.add_constant(x), fit.predict(x)["mean"].to_numpy()
    hessian = design.T * (p * (1 - p)) @ design + np.diag([0, 400, 400])
    assert_allclose(fit.sd, np.sqrt(np.diag(np.linalg.inv(hessian))), rtol=1e-6)
    assert "approximation" in str(rz.compare(fit.model, seed=0))
