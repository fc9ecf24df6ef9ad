"""Every engine against quadrature, on data so small that the prior matters and the posterior is skewed."""

import numpy as np
import pytest
from arviz_stats.base import array_stats
from numpy.testing import assert_allclose
from scipy import special, stats

import regzoo as rz
from regzoo import likelihoods, priors
from regzoo.inference.mcmc import metropolis
from tests.support import assert_agrees, draws_of, make, on_grid, summaries

X = np.array([-3.0, -2, -1, 1, 2, 3, 0.5, -0.5, 1.5, -1.5])
Y = np.array([-0.2, -1.9, 0.4, 0.1, 2.2, 0.9, -0.6, 0.3, 1.4, -1.1])
RAW = {"standardize": False}


def over_rows(density, *columns):
    return sum(density(*row) for row in zip(*columns, strict=True))


@pytest.mark.parametrize(
    ("prior", "method"),
    [("normal", m) for m in ("auto", "metropolis", "hmc", "gibbs")]
    + [("laplace", m) for m in ("metropolis", "hmc", "gibbs")]
    + [("jeffreys", "auto")],
)
def test_separable_logistic(prior, method):
    x, y = X[:6], np.array([0, 0, 0, 1, 1, 1])

    def height(a, b):
        total = over_rows(lambda x, y: special.log_expit((2 * y - 1) * (a + b * x)), x, y)
        if prior != "jeffreys":
            return total + (stats.norm if prior == "normal" else stats.laplace).logpdf(b, 0, 1.5)
        w = [special.expit(a + b * at) * special.expit(-a - b * at) for at in x]
        return total + 0.5 * np.log(sum(w[i] * w[j] * (x[i] - x[j]) ** 2 for i in range(6) for j in range(i)))

    moments = on_grid(height, a=np.linspace(-35, 35, 501), b=np.linspace(-5, 35, 601))
    chosen = {"normal": priors.Normal(1.5), "laplace": priors.Laplace(1.5), "jeffreys": priors.Jeffreys()}[prior]
    posterior = rz.sample(rz.logistic(x, y, prior=chosen, **RAW), 2500, seed=1, method=method, diagnose=False)
    assert_agrees(draws_of(posterior, "coef"), *zip(moments(lambda a, b: a), moments(lambda a, b: b), strict=True))


@pytest.mark.parametrize("method", ["gibbs", "metropolis", "hmc"])
@pytest.mark.parametrize("relative", [True, False])
def test_strong_laplace_prior(relative, method):
    def height(a, b, u):
        prior = stats.laplace.logpdf(b, 0, 0.1 * np.exp(u * relative))
        return over_rows(lambda x, y: stats.norm.logpdf(y, a + b * x, np.exp(u)), X, Y) + prior

    moments = on_grid(height, a=np.linspace(-4, 4, 41), b=np.linspace(-1.5, 1.5, 601), u=np.linspace(-2, 2.5, 46))
    posterior = rz.sample(rz.linear(X, Y, prior=priors.Laplace(0.1, relative), **RAW), 2000, seed=1, method=method)
    assert_agrees(draws_of(posterior, "coef")[1:], *moments(lambda b, **_: b))
    assert_agrees(draws_of(posterior, "sigma"), *moments(lambda u, **_: np.exp(u)))


@pytest.mark.parametrize("scale", [0.15, 0.212, 0.225, 0.6])
def test_a_prior_in_conflict_with_the_data_can_give_two_modes(scale):
    x = np.linspace(-1, 1, 10)
    y = 10 * x + 0.05 * np.random.default_rng(0).standard_normal(10)

    def height(b):
        return -4.5 * np.log(((y - y.mean() - b[:, None] * x) ** 2).sum(axis=1)) - np.abs(b) / scale

    truth = on_grid(height, b=np.linspace(-4, 16, 20_001))(lambda b: b)
    posterior = rz.sample(rz.linear(x, y, prior=priors.Laplace(scale), **RAW), seed=1)
    assert_agrees(draws_of(posterior, "coef")[1:], *truth)


@pytest.mark.parametrize("seed", range(3))
def test_firth_with_a_narrow_gap_has_a_tail_far_beyond_its_mode(seed):
    x, y = np.array([-0.55, -0.5, -0.4, -0.2, 0.2, 0.25, 0.6, 0.7]), np.arange(8) > 3

    def height(u, b):
        # The posterior is a cone, so the intercept is gridded in proportion to the slope.
        eta = (u * (8 + np.abs(b)))[..., None] + b[..., None] * x
        w = np.exp(special.log_expit(eta) + special.log_expit(-eta)) + 1e-300
        spread = (w * (x - (w @ x / w.sum(-1))[..., None]) ** 2).sum(-1) + 1e-300
        return (
            special.log_expit(eta * (2 * y - 1)).sum(-1)
            + (np.log(w.sum(-1)) + np.log(spread)) / 2
            + np.log(8 + np.abs(b))
        )

    truth = on_grid(height, u=np.linspace(-1, 1, 301), b=np.linspace(-10, 400, 821))(lambda u, b: b)
    posterior = rz.sample(rz.logistic(x, y, prior=priors.Jeffreys()), seed=seed)
    assert posterior.method == "metropolis"
    assert_agrees(draws_of(posterior, "coef")[1:], *truth)


def test_a_rare_level_among_many_columns_keeps_its_long_tail():
    x, y = make(1500, 15, kind="binary")
    rare = np.isin(np.arange(1500), np.flatnonzero(y)[:3])
    model = rz.logistic(np.column_stack([rare, x]), y, prior=priors.Normal(2.5))
    posterior = rz.sample(model, seed=1)
    assert posterior.method == "metropolis"
    # The data only say that its effect is positive, so the upper part of the posterior is the prior's.
    weight = draws_of(posterior, "coef")[1:2] * rare.std()
    assert_agrees((weight > 2.5).astype(float), share := 2 * stats.norm.sf(1), np.sqrt(share * (1 - share)), 0.003)


def test_a_deliberately_wrong_sampler_fails_the_same_test(monkeypatch):
    # Accepting every proposal returns the Gaussian approximation, the most plausible wrong answer.
    monkeypatch.setattr(metropolis, "_accept_or_reject", lambda log_weights, rng: np.arange(len(log_weights)))
    with pytest.raises(AssertionError):
        test_separable_logistic("normal", "metropolis")
    # So does forgetting that a relative prior depends on sigma.
    monkeypatch.setattr(
        rz,
        "linear",
        lambda x, y, prior, **raw: rz.regression(x, y, prior=priors.Laplace(0.1), sigma=priors.Flat(), **raw),
    )
    with pytest.raises(AssertionError):
        test_strong_laplace_prior(True, "gibbs")


@pytest.mark.parametrize("method", ["metropolis", "hmc"])
@pytest.mark.parametrize("kind", ["poisson", "negative_binomial", "robust"])
def test_other_likelihoods(kind, method):
    counts = np.array([0, 0, 1, 0, 7, 2, 0, 1, 4, 0])
    model, row, positive = {
        "poisson": (
            rz.poisson(X, counts, intercept=False, **RAW),
            lambda y, eta, v: stats.poisson.logpmf(y, np.exp(eta)) + 0 * v,
            None,
        ),
        "negative_binomial": (
            rz.negative_binomial(X, counts, intercept=False, **RAW),
            lambda y, eta, v: stats.nbinom.logpmf(y, 1 / v, 1 / (1 + v * np.exp(eta))),
            "dispersion",
        ),
        "robust": (
            rz.robust(X, counts, nu=2, sigma=priors.Gamma(1, 1), prior=priors.Normal(2.5), intercept=False, **RAW),
            lambda y, eta, v: stats.t.logpdf(y, 2, eta, v),
            "sigma",
        ),
    }[kind]

    def height(b, u):
        return (
            over_rows(lambda x, y: row(y, b * x, np.exp(u)), X, counts) + stats.norm.logpdf(b, 0, 2.5) - np.exp(u) + u
        )

    moments = on_grid(height, b=np.linspace(-4, 5, 301), u=np.linspace(-14, 3, 171))
    posterior = rz.sample(model, 2000, seed=2, method=method, diagnose=False)
    assert_agrees(draws_of(posterior, "coef"), *moments(lambda b, u: b))
    if positive:
        assert_agrees(draws_of(posterior, positive), *moments(lambda b, u: np.exp(u)))


def prior_draws(kind, count, columns, rng):
    scale = np.abs(rng.standard_normal((count, 1)))
    if kind == "horseshoe":
        spread, slab = (
            scale * np.abs(rng.standard_cauchy((count, columns))),
            8 / rng.gamma(2, size=(count, 1)),
        )
        return scale, rng.standard_normal((count, columns)) * np.sqrt(slab * spread**2 / (slab + spread**2))
    draw = {"normal": rng.normal, "laplace": rng.laplace, "t": lambda size: rng.standard_t(6, size)}[kind]
    return scale, scale * draw(size=(count, columns))


@pytest.mark.parametrize("kind", ["normal", "laplace", "t", "horseshoe"])
@pytest.mark.parametrize("case", ["wide", "wide relative", "tall relative", "wide binary", "tall binary"])
def test_learned_scales_against_weighted_prior_draws(kind, case):
    rng, count = np.random.default_rng(0), 300_000
    rows, columns = (4, 7) if "wide" in case else (7, 2)
    x, y, relative = rng.standard_normal((rows, columns)), 1.5 * Y[:rows], "relative" in case
    scale, coef = prior_draws(kind, count, columns, rng)
    sigma, intercept = rng.gamma(6, 1 / 5, (count, 1)), rng.normal(0, 1, (count, 1))
    coef = coef * sigma**relative
    eta = intercept + coef @ x.T
    height = (
        special.log_expit(np.sign(y) * eta) if "binary" in case else -0.5 * ((y - eta) / sigma) ** 2 - np.log(sigma)
    )
    weights = special.softmax(height.sum(axis=1))

    family = {
        "normal": priors.Normal,
        "laplace": priors.Laplace,
        "t": priors.StudentT,
        "horseshoe": priors.Horseshoe,
    }[kind]
    prior = family(scale=priors.HalfNormal(1), relative=relative, **({"nu": 6} if kind == "t" else {}))
    likelihood = likelihoods.Bernoulli() if "binary" in case else likelihoods.Normal(priors.Gamma(6, 5))
    model = rz.regression(
        x,
        y > 0 if "binary" in case else y,
        prior=prior,
        likelihood=likelihood,
        intercept_prior=priors.Normal(1),
        **RAW,
    )
    posterior = rz.sample(model, 3000, seed=1, diagnose=False)
    assert posterior.method == "gibbs"
    for name, values in {"coef": np.hstack([intercept, coef]), "scale": scale, "sigma": sigma}.items():
        if name in posterior.idata.posterior:
            mean = weights @ values
            squares = (values - mean) ** 2
            sd = np.sqrt(weights @ squares)
            errors = np.sqrt(weights**2 @ squares), np.sqrt(weights**2 @ (squares - sd**2) ** 2) / (2 * sd)
            assert_agrees(draws_of(posterior, name), mean, sd, *errors)


CONJUGATE = {
    "flat": lambda: rz.linear(*make(14, 2)),
    "flat sigma": lambda: rz.linear(*make(14, 2), sigma=priors.Flat()),
    "ridge": lambda: rz.ridge(*make(14, 3)),
    "wide ridge": lambda: rz.ridge(*make(12, 20), scale=priors.HalfNormal(0.5)),
    "wide with a flat term": lambda: rz.ridge(*make(14, 20), scale=0.3, prior={"x1": priors.Flat()}),
    "absolute": lambda: rz.linear(*make(14, 3), prior=priors.Normal(0.3, loc=0.1)),
    "polynomial": lambda: rz.polynomial(*make(16, 1), degree=3),
    "pcr": lambda: rz.pcr(*make(14, 5), components=2),
    **{
        c: lambda c=c: rz.multivariate(*make(16, 2, targets=3), covariance=c) for c in ("full", "diagonal", "isotropic")
    },
    "matrix ridge": lambda: rz.multivariate(
        *make(16, 2, targets=2), prior=priors.Normal(priors.HalfNormal(1), relative=True)
    ),
}


@pytest.mark.parametrize("method", ["exact", "gibbs"])
@pytest.mark.parametrize("name", CONJUGATE)
def test_draws_agree_with_the_closed_form(name, method):
    model = CONJUGATE[name]()
    exact, posterior = rz.closed_form(model), rz.sample(model, 1500, seed=3, method=method)
    assert_agrees(draws_of(posterior, "coef"), exact.mean, exact.sd)
    for parameter, expected in exact.parameters.items():
        mean, _, error, _ = summaries(draws_of(posterior, parameter))
        assert np.all(np.abs(mean - expected) < 4 * error)
    ours, truth = posterior.predict().to_numpy(), exact.predict().to_numpy()
    assert np.abs(ours - truth).max() < 0.06 * (exact.predict()["upper"] - exact.predict()["lower"]).to_numpy().max()


@pytest.mark.parametrize("method", ["exact", "gibbs", "metropolis", "hmc"])
def test_seeds_reproduce_and_idata_is_the_same_whatever_the_method(method):
    model = rz.linear(*make(30, 2))
    first, again, other = (rz.sample(model, 60, 3, seed, method, diagnose=False).idata.posterior for seed in (5, 5, 6))
    assert first.dataset.equals(again.dataset)
    assert not np.array_equal(first["coef"], other["coef"])
    assert {name: values.dims for name, values in first.items()} == {
        "coef": ("chain", "draw", "term"),
        "sigma": ("chain", "draw"),
    }
    assert first["coef"].shape == (3, 60, 3)


def test_an_engine_that_cannot_serve_names_those_that_can():
    with pytest.raises(rz.NoAnswerError, match=r"not conjugate.*'gibbs'"):
        rz.sample(rz.lasso(X, Y), method="exact")


def test_auto_leaves_metropolis_where_it_would_collapse():
    assert rz.sample(rz.logistic(*make(400, 3, kind="binary")), seed=0).method == "metropolis"
    assert rz.sample(rz.logistic(*make(120, 40, kind="binary")), seed=0).method == "hmc"


def test_wide_lasso_with_a_learned_scale_mixes():
    checks = rz.sample(rz.lasso(*make(50, 200)), seed=0).diagnostics
    assert min(checks.ess_bulk, checks.ess_tail) > 600


@pytest.mark.parametrize(("method", "draws"), [("metropolis", 400), ("gibbs", 301)])
def test_diagnostics_are_arviz(method, draws):
    import arviz as az

    posterior = rz.sample(rz.lasso(*make(20, 3), scale=0.3), draws, seed=0, method=method, diagnose=False)
    truth, ours = az.summary(posterior.idata, round_to="none"), posterior.summary()
    for column in ("mean", "sd", "mcse_mean", "ess_bulk", "ess_tail", "r_hat"):
        assert_allclose(ours[column], truth[column], rtol=2e-3 if "ess" in column or "mcse" in column else 1e-9)


def test_bad_chains_are_reported_in_words():
    with pytest.warns(rz.ConvergenceWarning, match="chains disagree.*independent ones"):
        posterior = rz.sample(rz.logistic(*make(120, 40, kind="binary")), 200, seed=0, method="metropolis")
    assert not posterior.diagnostics.ok
    assert posterior.diagnostics.r_hat == pytest.approx(array_stats.rhat(draws_of(posterior, "coef")).max())
