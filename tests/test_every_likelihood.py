"""Every likelihood, with each parent class, through everything that a user can ask. SciPy is the truth."""

from dataclasses import dataclass
from functools import cache

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pymc as pm
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

import regzoo as rz
from regzoo import likelihoods, priors
from regzoo.models.priors.correlation import correlation_matrix
from tests.support import assert_agrees, draws_of
from tests.table import LIKELIHOODS, Row

ROWS = 120


@dataclass(frozen=True)
class Logistic(likelihoods.Location):
    sigma: float | priors.PositivePrior = priors.Jeffreys()  # noqa: RUF009

    statement = "Logistic(eta, sigma)"

    def observe(self, eta, block, parameters, **shape):
        return pm.Logistic("y", eta, self.spread(block, parameters), observed=block.response, **shape)

    def log_density(self, eta, block, parameters):
        u = (block.response - eta) / self.spread(block, parameters)
        return u - 2 * np.logaddexp(0, u) - np.log(self.spread(block, parameters))

    def draw(self, eta, block, parameters, rng):
        return rng.logistic(eta, self.spread(block, parameters))

    def variance(self, eta, parameters):
        return (np.pi * parameters["sigma"]) ** 2 / 3

    def noise_quantile(self, level, parameters):
        return special.logit(level)


@dataclass(frozen=True)
class Geometric(likelihoods.Discrete):
    statement = "Geometric(mean=exp(eta))"
    mean, link = staticmethod(np.exp), staticmethod(np.log)

    def observe(self, eta, block, parameters, **shape):
        return self.observe_repeated(pm.NegativeBinomial, block, {"mu": pm.math.exp(eta), "alpha": 1}, **shape)

    def log_density(self, eta, block, parameters):
        return self.repeated(block.response * eta - (block.response + 1) * np.logaddexp(0, eta), block)

    def draw(self, eta, block, parameters, rng):
        return rng.geometric(special.expit(-eta)) - 1

    def variance(self, eta, parameters):
        return np.exp(eta) + np.exp(2 * eta)

    def cdf(self, count, eta, block, parameters):
        return 1 - special.expit(eta) ** (count + 1)


@dataclass(frozen=True)
class Exponential(likelihoods.Smooth):
    statement = "Exponential(mean=exp(eta))"
    weights_meaning = "frequencies"
    mean, link = staticmethod(np.exp), staticmethod(np.log)

    def observe(self, eta, block, parameters, **shape):
        return self.observe_repeated(pm.Exponential, block, {"lam": pm.math.exp(-eta)}, **shape)

    def log_density(self, eta, block, parameters):
        return self.repeated(-eta - block.response * np.exp(-eta), block)

    def draw(self, eta, block, parameters, rng):
        return rng.exponential(np.exp(eta))

    def variance(self, eta, parameters):
        return np.exp(2 * eta)

    def score(self, eta, block, parameters):
        return self.repeated(block.response * np.exp(-eta) - 1, block)

    def information(self, eta, block, parameters):
        return self.repeated(np.ones_like(eta), block)


OTHER_PARENTS = [
    Row(Logistic(), lambda eta, sigma: stats.logistic(eta, sigma), {"sigma": 0.7}),
    Row(Geometric(), lambda eta: stats.geom(special.expit(-eta), loc=-1), {}),
    Row(Exponential(), lambda eta: stats.expon(scale=np.exp(eta)), {}),
]


class Case:
    """A row of the table with data and a model. Coefficients are term by target, in the user's units."""

    def __init__(self, row):
        self.row, self.likelihood = row, row.likelihood
        self.x, self.response = row.data(ROWS)
        self.design, self.y = np.column_stack([np.ones(ROWS), self.x]), self.response.reshape(ROWS, -1)
        self.model = self.declare(priors.Flat())
        self.sample = cache(lambda method: rz.sample(self.model, seed=1, method=method, diagnose=False))

    def posterior(self, method="auto"):
        return self.sample(method)

    def declare(self, prior, **options):
        return rz.regression(self.x, self.response, prior=prior, likelihood=self.likelihood, **options)

    def truth(self, coef, parameters):
        """By row and target."""
        return self.row.truth(self.design @ np.reshape(coef, (3, -1)), **parameters)

    def log_density(self, coef, parameters):
        """Of each row."""
        truth = self.truth(coef, parameters)
        if "corr" in parameters:
            cov = correlation_matrix(parameters["corr"]) * np.outer(parameters["sigma"], parameters["sigma"])
            return stats.multivariate_normal(cov=cov).logpdf(self.y - truth.mean())
        return log_density(truth, self.y).sum(axis=1)

    def at_draws(self, posterior, step):
        """The distribution of the first target, by draw and row, at every so many draws."""
        draws = {name: draws_of(posterior, name)[0].ravel()[::step, None] for name in posterior.parameters}
        coef = draws_of(posterior, "coef").reshape(3, self.row.targets, -1)[:, 0, ::step]
        return self.row.truth(coef.T @ self.design.T, **draws)

    def first_target(self, table):
        return table.xs(self.model.targets[0], axis=1, level=-1) if self.row.targets > 1 else table


def log_density(distribution, y):
    return distribution.logpmf(y) if hasattr(distribution.dist, "pmf") else distribution.logpdf(y)


def assert_maximum(function, at):
    slope = optimize.approx_fprime(at, function, 1e-6) + optimize.approx_fprime(at, function, -1e-6)
    assert np.abs(slope).max() < 5e-3


@pytest.fixture(scope="module", params=LIKELIHOODS + OTHER_PARENTS, ids=repr)
def case(request):
    return Case(request.param)


def test_mle_map_and_path_are_maxima(case):
    mle = rz.mle(case.model)
    coef, parameters = mle.coef.to_numpy().ravel(), mle.mode.parameters
    assert_maximum(lambda at: case.log_density(at, parameters).sum(), coef)
    for name, value in parameters.items():
        assert_maximum(lambda by: case.log_density(coef, parameters | {name: value * by}).sum(), np.ones(1))  # noqa: B023

    ridge = case.declare(priors.Normal(0.2))
    mode = rz.map_estimate(ridge)

    def log_posterior(at):
        slopes = at.reshape(3, -1)[1:] * case.x.std(axis=0)[:, None]
        return case.log_density(at, mode.mode.parameters).sum() + stats.norm(0, 0.2).logpdf(slopes).sum()

    assert_maximum(log_posterior, mode.coef.to_numpy().ravel())
    path = rz.path(case.declare(priors.Laplace(1.0)), [1e4, 1e-7]).coef.to_numpy()
    assert not path[0, case.row.targets :].any()
    assert_allclose(
        path[1], coef, atol=2e-2 if parameters and not isinstance(case.likelihood, likelihoods.Gaussian) else 1e-5
    )


def importance_sampled(case, count=4000):
    """The mean and sd of each coefficient and parameter under SciPy's density, and their standard errors."""
    names, draws = [own.name for own in case.model.learned], case.posterior()
    # Any proposal gives the same answer, so the draws may shape it.
    free = np.vstack([draws_of(draws, "coef"), *(np.log(draws_of(draws, name)) for name in names)])
    free = free.reshape(len(free), -1)
    proposal = stats.multivariate_t(free.mean(axis=1), 1.2 * np.cov(free), df=6, seed=0)
    points = proposal.rvs(count)
    values = np.hstack([points[:, :3], np.exp(points[:, 3:])])
    truth = case.row.truth(points[:, :3] @ case.design.T, **{n: values[:, [at]] for at, n in enumerate(names, 3)})
    height = log_density(truth, case.response).sum(axis=1) + points[:, 3:].sum(axis=1) - proposal.logpdf(points)
    height += sum(own.log_prior(values[:, [at]]) for at, own in enumerate(case.model.learned, 3))
    weights = special.softmax(height)
    mean = weights @ values
    squares = (values - mean) ** 2
    sd = np.sqrt(weights @ squares)
    return mean, sd, np.sqrt(weights**2 @ squares), np.sqrt(weights**2 @ (squares - sd**2) ** 2) / (2 * sd)


def least_squares(case):
    """The Student-t posterior of the coefficients under the Jeffreys prior on the noise."""
    coef, squares = np.linalg.lstsq(case.design, case.y)[:2]
    targets, covariance = case.row.targets, case.likelihood.covariance
    dof = {"full": ROWS - 3 - targets + 1, "diagonal": ROWS - 3, "isotropic": (ROWS - 3) * targets}[covariance]
    noise = (np.full(targets, squares.sum()) if covariance == "isotropic" else squares) / (dof - 2)
    return coef, np.sqrt(np.outer(np.diagonal(np.linalg.inv(case.design.T @ case.design)), noise))


def test_every_posterior_is_the_true_one_or_is_refused(case):
    several, gaussian = case.row.targets > 1, isinstance(case.likelihood, likelihoods.Gaussian)
    truth = least_squares(case) if several else importance_sampled(case)
    mean, sd = (np.ravel(values)[: 3 * case.row.targets] for values in truth[:2])
    for method in ("auto", "gibbs", "metropolis", "hmc"):
        posterior = case.posterior(method)
        names = ["coef"] if several else ["coef", *(own.name for own in case.model.learned)]
        assert_agrees(np.vstack([draws_of(posterior, name) for name in names]), *truth)

    comparison = rz.compare(case.posterior())
    answers = [rz.laplace_approximation(case.model), comparison.posterior]
    if gaussian:
        assert case.posterior().method == "exact"
        answers.append(comparison.closed_form)
    else:
        with pytest.raises(rz.NoAnswerError, match="closed form"):
            rz.closed_form(case.model)
        with pytest.raises(rz.NoAnswerError, match="'exact' cannot"):
            case.posterior("exact")
    assert_allclose(comparison.mle.coef, rz.mle(case.model).coef)
    for answer in answers:
        assert np.abs((np.ravel(answer.mean) - mean) / sd).max() < 0.4
        assert_allclose(np.ravel(answer.sd), sd, rtol=0.2)


def test_predictions_are_quantiles_of_the_true_distribution(case):
    truth = case.at_draws(case.posterior(), 16)
    for fit, slack in [(case.posterior(), 0.03), (rz.mle(case.model), 0.04)]:
        table = case.first_target(fit.predict(case.x, prob=0.8))
        assert np.abs((table["mean"] - truth.mean().mean(axis=0)) / truth.mean().std(axis=0)).max() < 0.5
        for level, bound in [(0.1, table["lower"].to_numpy()), (0.9, table["upper"].to_numpy())]:
            assert truth.cdf(bound).mean(axis=0).min() > level - slack
            assert truth.cdf(bound - 1e-9).mean(axis=0).max() < level + slack


def assert_drawn_from(distribution, y):
    below, level = distribution.cdf(y - 1e-9), distribution.cdf(y)
    levels = below + np.random.default_rng(7).random(level.shape) * (level - below)
    assert stats.kstest(levels.ravel(), "uniform").pvalue > 1e-3


def test_simulations_come_from_the_true_distribution(case):
    coef, targets = rz.mle(case.model).coef, case.row.targets
    values = {"cov": 0.7**2 * np.eye(targets)} if targets > 1 else case.row.values
    fake = [rz.simulate(case.model, coef, seed=seed, **values).to_numpy().reshape(ROWS, -1) for seed in range(20)]
    assert_drawn_from(case.truth(coef.to_numpy(), case.row.values), np.array(fake))

    copies = rz.posterior_predictive(case.posterior(), 10, seed=1).posterior_predictive["y"].to_numpy()
    assert_drawn_from(case.at_draws(case.posterior(), 100), copies.reshape(40, ROWS, -1)[..., 0])

    tree = rz.prior_predictive(case.declare(priors.Normal(0.3), intercept_prior=priors.Normal(0.5)), 20, seed=1)
    pinned = {"sigma": np.sqrt(case.y.var(axis=0).mean()) if targets > 1 else case.y.std()}
    values = {n: tree.prior[n].to_numpy().T if n in tree.prior else pinned[n] for n in case.row.values}
    eta = tree.prior["coef"].to_numpy().reshape(20, 3, -1)[..., 0] @ case.design.T
    assert_drawn_from(
        case.row.truth(eta, **values), tree.prior_predictive["y"].to_numpy().reshape(20, ROWS, -1)[..., 0]
    )


def test_log_likelihood_and_loo(case):
    posterior = case.posterior()
    ours = rz.log_likelihood(posterior).log_likelihood["y"].to_numpy().reshape(-1, ROWS)
    first = {name: values[0, 0] for name, values in posterior.variables.items()}
    assert_allclose(ours[0], case.log_density(first.pop("coef"), first))
    # With no influential row, plain importance sampling is leave-one-out.
    assert_allclose(rz.loo(posterior).elpd, (np.log(len(ours)) - special.logsumexp(-ours, axis=0)).sum(), atol=0.2)


def test_pymc_takes_the_draws_with_weights_and_offsets(case):
    weights, offset = np.arange(ROWS) % 3 + 1.0, np.linspace(-0.2, 0.2, ROWS)
    model, draws = case.declare(priors.Flat(), weights=weights, offset=offset), case.posterior()
    posterior = rz.Posterior(model, "given", draws.theta[:1, :2], {n: v[:1, :2] for n, v in draws.parameters.items()})
    options = {"progressbar": False, "compile_kwargs": {"mode": "FAST_COMPILE"}}
    theirs = pm.compute_log_likelihood(posterior.idata.copy(), model=model.to_pymc(), **options)
    assert_allclose(theirs.log_likelihood["y"], rz.log_likelihood(posterior).log_likelihood["y"], rtol=1e-6)


def test_plots(case):
    plt.switch_backend("agg")
    posterior, mle, plots = case.posterior(), rz.mle(case.model), rz.plots
    truth = case.truth(mle.coef.to_numpy(), mle.mode.parameters)
    fitted, left = plots.residuals(mle).collections[0].get_offsets().T
    assert_allclose(fitted, truth.mean()[:, 0])
    if case.likelihood.additive:
        assert_allclose(left, case.y[:, 0] - fitted)
    else:
        # A class without `cdf` gets a simulated one.
        assert np.all(special.ndtr(left) > truth.cdf(case.y - 1e-9)[:, 0] - 0.08)
        assert np.all(special.ndtr(left) < truth.cdf(case.y)[:, 0] + 0.08)

    ridge = case.declare(priors.Normal(0.2))
    drawn = [plot(posterior) for plot in (plots.coefficients, plots.fit, plots.predictive, plots.trace, plots.weights)]
    drawn += [plots.contours(mle), plots.path(rz.path(ridge, 4), mark=False)]
    drawn += [plots.boundary(posterior)] if case.likelihood.binary else []
    drawn += [plots.whitening(mle)] if case.likelihood.multivariate else []
    for own in drawn:
        assert any(ax.has_data() for ax in own.figure.axes)
    plt.close("all")


def test_saving(case, tmp_path):
    for fit in (case.posterior(), rz.mle(case.model)):
        if type(case.likelihood).__module__.startswith("regzoo"):
            rz.save(fit, tmp_path / "fit.nc")
            pd.testing.assert_frame_equal(rz.load(tmp_path / "fit.nc").predict(case.x[:3]), fit.predict(case.x[:3]))
        else:
            with pytest.raises(rz.ModelError, match="your own class"):
                rz.save(fit, tmp_path / "fit.nc")


@pytest.mark.parametrize("unit", [1e-9, 1e12])
def test_a_class_without_a_score_is_fitted_in_any_units(unit):
    x, y = OTHER_PARENTS[0].data(ROWS)
    plain, scaled = (rz.mle(rz.regression(x, y * by, likelihood=Logistic())) for by in (1, unit))
    assert_allclose(scaled.coef / unit, plain.coef, rtol=1e-4)
    assert_allclose(scaled.stderr / unit, plain.stderr, rtol=1e-4)
