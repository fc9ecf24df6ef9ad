"""Every prior and likelihood is tied to the PyMC graph. A new one needs a row in tests/table.py."""

from dataclasses import replace

import numpy as np
import pymc as pm
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import regzoo as rz
from regzoo import bases, likelihoods, priors
from regzoo.inference.density import joint as density
from regzoo.models.data.block import Block
from regzoo.models.graph import graph_by_term
from tests.responses.kinds import KINDS, table
from tests.table import LIKELIHOODS, POSITIVE_PRIORS, PRIORS

SCALAR_LIKELIHOODS = [row for row in LIKELIHOODS if row.targets == 1]


def having(capability):
    return pytest.mark.parametrize(
        "prior", [p for p in PRIORS + POSITIVE_PRIORS if isinstance(p, capability)], ids=repr
    )


def test_every_export_has_a_row():
    covered = {
        type(row) for row in [*PRIORS, *POSITIVE_PRIORS, *(row.likelihood for row in LIKELIHOODS), priors.Horseshoe()]
    }
    covered |= {type(kind.model(table()).likelihood) for kind in KINDS}
    exported = {getattr(module, name) for module in (priors, likelihoods) for name in module.__all__}
    assert {kind for kind in exported if "__dataclass_fields__" in vars(kind)} <= covered


@pytest.mark.parametrize("prior", PRIORS, ids=repr)
@pytest.mark.parametrize("row", LIKELIHOODS, ids=repr)
def test_our_log_density_is_the_graphs_up_to_a_constant(prior, row):
    rng, likelihood = np.random.default_rng(0), row.likelihood
    x, y = row.data(14)
    rows = {"weights": rng.integers(1, 4, 14), "offset": rng.normal(0, 0.2, 14)}
    options = rows if PRIORS.index(prior) % 2 else {"intercept_prior": priors.Normal(4, loc=1)}
    if getattr(prior, "relative", False) and "sigma" not in likelihood.parameters:
        with pytest.raises(rz.ModelError, match="has no sigma"):
            rz.regression(x, y, prior=prior, likelihood=likelihood)
        return
    model = rz.regression(x, y, prior=prior, likelihood=likelihood, **options)

    graph = graph_by_term(model, centred=True)
    names = ["theta", "coef", *(own.name for own in model.learned)]
    outputs = [graph.logp(jacobian=False), *graph.replace_rvs_by_values([graph[name] for name in names])]
    evaluate = pm.compile(graph.value_vars, outputs, mode="FAST_COMPILE", on_unused_input="ignore")
    shapes = [[len(graph.coords[dim]) for dim in graph.named_vars_to_dims.get(v.name, ())] for v in graph.free_RVs]
    theirs, theta, coef, *rest = map(
        np.array, zip(*(evaluate(*(rng.normal(0, 0.5, s) for s in shapes)) for _ in range(5)), strict=True)
    )

    theta = np.swapaxes(theta.reshape(5, model.size, -1), 1, 2)
    points = rz.Posterior(model, "given", theta[None], {name: v[None] for name, v in zip(names[2:], rest, strict=True)})
    assert_allclose(points.idata.posterior["coef"][0], coef)
    # The graph writes correlations in coordinates where their prior is flat.
    ours = sum(v for name, v in rz.log_prior(points).log_prior.items() if name != "corr") + rz.log_likelihood(
        points
    ).log_likelihood["y"].sum("obs")
    assert np.ptp(ours[0].to_numpy() - theirs) < 1e-8

    if density.obstacle(model) is None:
        target = density.LogPosterior(model)
        free = [own.constraint.unconstrain(v.reshape(5, -1)) for own, v in zip(model.learned, rest, strict=True)]
        logs = [u for own, u in zip(model.learned, free, strict=True) if own.name != "corr"]
        at = np.hstack([theta.reshape(5, -1), *free])
        assert np.ptp(target(at) - sum(u.sum(axis=1) for u in logs) - theirs) < 1e-8
        steps = 1e-6 * np.eye(at.shape[1])
        assert_allclose(
            target.gradient(at[:1])[0],
            (target(at[0] + steps) - target(at[0] - steps)) / 2e-6,
            rtol=1e-4,
            atol=1e-5,
        )


@pytest.mark.parametrize("basis", [bases.Polynomial(2), bases.PrincipalComponents(2)], ids=repr)
@pytest.mark.parametrize("prior", [priors.Jeffreys(), priors.Normal(0.5), priors.Laplace(0.5)], ids=repr)
@pytest.mark.parametrize("row", [LIKELIHOODS[at] for at in (0, 2, 5, 7)], ids=repr)
def test_every_basis_reports_coefficients_that_reproduce_its_predictions(basis, prior, row):
    likelihood = row.likelihood
    x, y = row.data(60, 3)
    fit = rz.map_estimate(rz.regression(x, y, basis=basis, prior=prior, likelihood=likelihood))
    raw = np.column_stack([np.ones(60), *(x[:, int(term[1])] ** int(term[3:] or 1) for term in fit.coef.index[1:])])
    assert_allclose(likelihood.mean(raw @ fit.coef.to_numpy()), fit.predict(x)["mean"], rtol=1e-7)


@having(priors.Density)
def test_density_is_pymcs(prior):
    x = np.array([0.05, 0.8, 3.0])
    assert_allclose(prior.log_density(x), priors.Prior.log_density(prior, x), rtol=1e-6)


@having(priors.Differentiable)
def test_score_and_penalty_are_the_slope_of_the_density(prior):
    u = np.array([-2.0, 0.3, 1.1])
    assert_allclose(prior.score(u), (prior.log_density(u + 1e-6) - prior.log_density(u - 1e-6)) / 2e-6, atol=1e-7)


@having(priors.ScaleMixture)
def test_latent_step_keeps_the_prior_that_pymc_draws_from(prior):
    rng, count = np.random.default_rng(0), 20_000
    with pm.Model():
        truth = 0.6 * pm.draw(prior.standard_variable("u", shape=count), random_seed=1, mode="FAST_COMPILE")
    latent, coef = prior.initial_latent(count), np.zeros(count) + 0.1
    for _ in range(30):
        latent = prior.latent_kernel(coef, latent, 0.6, prior.constants, rng)
        coef = np.sqrt(prior.variance_kernel(latent, 0.6, prior.constants)) * rng.standard_normal(count)
    assert stats.ks_2samp(coef, truth).pvalue > 1e-3


def test_horseshoe_step_keeps_the_prior_that_pymc_draws_from():
    prior, rng, kept = priors.Horseshoe(scale=0.8, slab_scale=0.7), np.random.default_rng(0), []
    with pm.Model():
        truth = pm.draw(prior.distribution("b", 0.0, 0.8, shape=2), 1500, random_seed=1, mode="FAST_COMPILE")
    latent = prior.initial_latent(2)
    for _ in range(15_000):
        kept.append(np.sqrt(prior.variance_kernel(latent, 0.8, prior.constants)) * rng.standard_normal(2))
        latent = prior.latent_kernel(kept[-1], latent, 0.8, prior.constants, rng)
    assert stats.ks_2samp(np.abs(kept)[::10].ravel(), np.abs(truth).ravel()).pvalue > 1e-3


@pytest.mark.parametrize("row", SCALAR_LIKELIHOODS, ids=repr)
def test_draws_score_information_and_cdf_agree(row):
    likelihood = row.likelihood
    count, given = 40_000, {name: {"nu": 9.0, "precision": 5.0}.get(name, 0.7) for name in likelihood.parameters}
    eta, empty = np.full(count, 0.4), Block(np.zeros((count, 0)), np.zeros((count, 1)))
    y = likelihood.draw(eta, empty, given, np.random.default_rng(0)).astype(float)
    block = replace(empty, y=y[:, None])
    score = likelihood.score(eta, block, given)
    checks = [(y, likelihood.mean(0.4)), (score, 0), (score**2, likelihood.information(eta, block, given)[0])]
    checks.append(((y - likelihood.mean(0.4)) ** 2, np.mean(likelihood.variance(eta, given))))
    if type(likelihood).cdf is not likelihoods.Likelihood.cdf:
        bound = 0.0 if likelihood.discrete else 0.3
        checks.append((y <= bound, likelihood.cdf(np.full(count, bound), eta, block, given)[0]))
    if isinstance(likelihood, likelihoods.Location):
        checks.append((y <= 0.4 + 0.7 * likelihood.noise_quantile(0.9, given), 0.9))
    for values, expected in checks:
        assert abs(values.mean() - expected) < 4 * values.std() / np.sqrt(count)


@pytest.mark.parametrize(("eta", "size"), [(1e-4, 1), (1.5, 1), (-5, 3), (80, 1)])
def test_polya_gamma_has_its_laplace_transform(eta, size):
    drawn = likelihoods.Bernoulli.precision_kernel(
        np.full(20_000, eta), np.full(20_000, size), np.random.default_rng(0)
    )
    for t in (0.5, 12):
        values, expected = (
            np.exp(-t * drawn),
            (np.cosh(eta / 2) / np.cosh(np.sqrt(eta**2 / 4 + t / 2))) ** size,
        )
        assert abs(values.mean() - expected) < 4 * values.std() / np.sqrt(len(values))
