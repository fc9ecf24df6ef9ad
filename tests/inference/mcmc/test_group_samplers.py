"""The factor-wise Gibbs sampler, HMC whitened given the scales, and thinning of group effects."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import logsumexp
from scipy.stats import multivariate_normal

import regzoo as rz
from regzoo import priors
from regzoo.inference.answers import routes
from regzoo.inference.mcmc.groups import factorwise, hamiltonian
from regzoo.inference.mcmc.groups.families import families
from regzoo.inference.mcmc.run import Progress, Run
from regzoo.inference.results.posterior import Posterior
from regzoo.models import limits
from regzoo.models.errors import LimitError
from regzoo.models.threads import serial_blas
from tests.support import assert_agrees, draws_of, on_grid, summaries


@pytest.fixture(autouse=True)
def one_thread():
    with serial_blas():
        yield


def table(rows=240, seed=0):
    """Pupils in classes in schools, crossed with raters. The labels' order says nothing of the nesting."""
    rng = np.random.default_rng(seed)
    pupil, rater, x = rng.integers(40, size=rows), rng.integers(5, size=rows), rng.normal(size=rows)
    room = rng.permutation(40)[pupil] // 4
    school = rng.permutation(10)[room] // 3
    eta = 0.4 * x + sum(0.5 * rng.normal(size=40)[own] for own in (pupil, room, school, rater))
    columns = {"pupil": pupil, "room": room, "school": school, "rater": rater, "x": x, "seat": np.arange(rows) % 60}
    return pd.DataFrame(columns | {"y": eta + rng.normal(size=rows), "count": rng.poisson(np.exp(eta))})


def by_engine(engine, model, draws=1000):
    with np.errstate(all="ignore"):
        drawn = engine.sampler.draw(model, Run(draws, 4, np.random.default_rng(0), Progress(False), False))
    return Posterior(model, engine.method, drawn.theta, drawn.parameters, drawn.stats)


@pytest.mark.parametrize(
    ("groups", "expected"),
    [
        ("(1|school) + (1|rater) + (x|pupil) + (1|room)", [["pupil", "pupil", "room", "school"], ["rater"]]),
        ("(1|room) + (1|rater) + (1|room:rater)", [["room:rater", "room"], ["room:rater", "rater"]]),
    ],
)
def test_nested_factors_are_one_family(groups, expected):
    model = rz.linear(f"y ~ x + {groups}", table())
    found = families(model, sparse.csr_array(model.least_squares.equations.gram))
    assert [[column.term.factor for column in family] for family in found] == expected


def test_each_block_has_the_density_of_the_rows_with_it_integrated_out():
    formula = "y ~ x + (x|pupil) + (x||room) + (1|school) + (1|seat)"
    model = rz.ridge(formula, table(), intercept_prior=priors.Normal(2, loc=1))
    problem, rng = factorwise.Problem(model), np.random.default_rng(1)
    design = model.coordinates.designed(model.rows.loaded("This").block)
    columns, step = design.columns.matrix.toarray(), 0.3 * rng.normal(size=(1, model.size))
    free = problem.start + 0.5 * rng.normal(size=(3, 1, len(problem.start)))

    def by_definition(block, point):
        parameters, cov = problem.unconstrained.point(point), np.zeros((model.size, model.size))
        for term in model.predictor.terms:
            if term in problem.grouped:
                own = np.kron(term.covariance(parameters), np.eye(len(term.by_level)))
            else:
                own = np.eye(len(term)) * term.spread(parameters) ** 2
            cov[np.ix_(term.index, term.index)] = own
        held, theta = np.isin(np.arange(model.size), block.outside), model.predictor.loc.copy()
        theta[held] = step[0, held]
        noise = columns[:, ~held] @ cov[~held][:, ~held] @ columns[:, ~held].T
        noise += parameters["sigma"] ** 2 * np.eye(model.n)
        total = multivariate_normal.logpdf(design.response, columns @ theta, noise)
        total += multivariate_normal.logpdf(theta[held], cov=cov[held][:, held])
        return total + problem.unconstrained.log_prior(point, problem.unconstrained.values(point))

    blocks = [factorwise.Block(problem, family) for family in families(model, problem.gram)]
    assert {type(block.elimination).__name__ for block in blocks} == {"BySize", "ByLevel"}
    for block in blocks:
        block.condition(step)
        expected = [by_definition(block, point[0]) for point in free]
        np.testing.assert_allclose(np.diff(block.log_density(free)[0][:, 0]), np.diff(expected), atol=1e-6)


def test_factorwise_draws_agree_with_those_of_all_effects_at_once():
    scale = priors.Normal(priors.HalfNormal(1))
    prior = {f"1 | {factor}": scale for factor in ("pupil", "room", "seat")}
    model = rz.linear("y ~ x + (1|pupil) + (1|room) + (1|seat)", table(), prior=prior)
    own, other = by_engine(routes.FACTORWISE, model), by_engine(routes.GIBBS, model, 500)
    for name in ("theta", "sigma", "group_sd"):
        assert_agrees(draws_of(own, name), *summaries(draws_of(other, name)))


@pytest.mark.parametrize(
    ("preset", "formula"),
    [
        (rz.negative_binomial, "count ~ x + (1|pupil) + (1|room) + (1|rater)"),
        (rz.poisson, "count ~ s(x, k=5) + (1|pupil) + (x + I(x**2)|rater)"),
    ],
)
def test_the_whitened_density_is_the_posterior_times_the_jacobian_and_has_its_gradient(preset, formula):
    model, rng = preset(formula, table()), np.random.default_rng(0)
    target = hamiltonian._first_target(model, rng)
    points = rng.normal(size=(2, model.size + len(target.centre)))
    nudges, exact = 1e-5 * np.eye(points.shape[1]), []
    for point in points:
        slope = (target.log_density(point + nudges) - target.log_density(point - nudges)) / 2e-5
        np.testing.assert_allclose(target.gradient(point[None])[0], slope, atol=2e-3)
        z, free = target.split(point[None])
        theta, parameters = target.theta(z, free), target.layout.unconstrained.values(free)
        jacobian = target.theta(z + np.eye(model.size), free.repeat(model.size, axis=0)) - theta
        height = target.sums.value(theta, parameters) + target.layout.unconstrained.log_prior(free, parameters)
        height += sum(term.log_density(theta[:, None], parameters) for term in model.predictor.terms if term.proper)
        exact.append(height[0] + np.linalg.slogdet(jacobian)[1])
    np.testing.assert_allclose(np.diff(target.log_density(points)), np.diff(exact), atol=1e-6)


def test_hmc_matches_quadrature_on_few_groups_whose_sd_may_be_zero():
    totals = np.array([3, 9, 5, 6, 12])
    model = rz.poisson("y ~ 1 + (1|g)", pd.DataFrame({"y": totals, "g": list("abcde")}))

    def log_density(mean, log_sd):
        # Each group's standardized effect is summed over a fine grid.
        z = np.linspace(-6, 6, 241)
        eta = mean[..., None] + np.exp(log_sd)[..., None] * z
        groups = sum(logsumexp(y * eta - np.exp(eta) - z**2 / 2, axis=-1) for y in totals)
        return groups - (np.exp(log_sd) / 2.5) ** 2 / 2 + log_sd

    moments = on_grid(log_density, mean=np.linspace(-2, 5.5, 95), log_sd=np.linspace(-8, 2, 50))
    posterior = rz.sample(model, draws=2000, seed=0)
    assert posterior.method == "hmc"
    assert_agrees(draws_of(posterior, "coef"), *moments(lambda mean, log_sd: mean))
    assert_agrees(draws_of(posterior, "group_sd"), *moments(lambda mean, log_sd: np.exp(log_sd)))


def test_effects_past_the_limit_are_thinned_and_summaries_use_every_draw(monkeypatch, tmp_path):
    rows = table()
    model = rz.linear("y ~ x + (1|pupil) + (1|seat)", rows)
    # Under 300 draws, chains are not run in pieces, so the two runs are the same.
    whole = rz.sample(model, draws=200, seed=0, method="gibbs", diagnose=False)
    monkeypatch.setattr(limits, "MAX_DRAWN_VALUES", 50_000)
    thinned = rz.sample(model, draws=200, seed=0, diagnose=False)
    np.testing.assert_array_equal(thinned.theta, whole.theta[:, ::9])
    np.testing.assert_array_equal(draws_of(thinned, "sigma"), draws_of(whole, "sigma")[..., ::9])

    rz.save(thinned, tmp_path / "fit.nc")
    for fit in (thinned, rz.load(tmp_path / "fit.nc")):
        pd.testing.assert_frame_equal(fit.summary(), whole.summary())
        pd.testing.assert_frame_equal(fit.effects["pupil"], whole.effects["pupil"])
        pd.testing.assert_series_equal(fit.group_sd, whole.group_sd)
        pd.testing.assert_series_equal(fit.sd, whole.sd)
        assert fit.diagnostics.draws == 200
        assert "thinned set of 92" in " ".join(str(fit).split())
        np.testing.assert_allclose(fit.predict(rows[:9])["mean"], whole.predict(rows[:9])["mean"], atol=0.2)
    with pytest.raises(LimitError, match="Ask for fewer"):
        rz.sample(model, draws=200, method="nuts")
