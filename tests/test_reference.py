"""Published and certified answers. These skip unless REGZOO_REFERENCE_DATA names their folder."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import regzoo as rz
from regzoo import priors
from tests.support import assert_agrees, draws_of, reference, standardized


def column(rows, key):
    return np.array([row[key] for row in rows])


@pytest.mark.parametrize(
    "name",
    ["Norris", "Pontius", "NoInt1", "NoInt2", "Filip", "Longley", *(f"Wampler{at}" for at in range(1, 6))],
)
def test_nist_to_eleven_digits(name):
    data, certified = reference(f"nist/{name}")
    truth = certified[name]
    degree, options = truth.get("degree", 1), {"intercept": truth["intercept"]}
    fit = rz.mle(rz.polynomial("y ~ x", data, degree=degree) if degree > 1 else rz.linear("y ~ .", data, **options))
    assert_allclose(fit.coef, np.array(truth["coef"], dtype=float), rtol=1e-11)
    assert_allclose(
        fit.stderr,
        np.array(truth["se"], dtype=float),
        rtol=1e-9,
        atol=1e-9 * (name in ("Wampler1", "Wampler2")),
    )


def posteriordb_prior(spec):
    match spec:
        case None:
            return None
        case {"dist": "flat"}:
            return priors.Flat()
        case {"dist": "normal"}:
            return priors.Normal(spec["sd"], loc=spec["mean"])
        case {"dist": "half_normal"}:
            return priors.HalfNormal(spec["sd"])
    return priors.HalfCauchy(spec["scale"])


@pytest.mark.parametrize("method", ["auto", "gibbs", "metropolis", "hmc"])
@pytest.mark.parametrize(
    "name",
    [
        "arK-arK",
        "kidiq-kidscore_interaction",
        "kidiq-kidscore_momiq",
        "kilpisjarvi_mod-kilpisjarvi",
        "mesquite-mesquite",
        "sblrc-blr",
        "GLM_Binomial_data-GLM_Binomial_model",
    ],
)
def test_posteriordb(name, method):
    data, spec = reference(f"posteriordb/{name}")
    given = {key: posteriordb_prior(value) for key, value in spec["priors"].items()}
    options = {
        "prior": given["coef"],
        "intercept_prior": given["intercept"],
        "intercept": spec["intercept"],
        "standardize": False,
    }
    gaussian = spec["family"] == "gaussian"
    model = (
        rz.linear("y ~ .", data, sigma=given["sigma"], **options)
        if gaussian
        else rz.logistic("y ~ .", data, trials="trials", **options)
    )
    posterior, truth = (
        rz.sample(model, seed=1, method=method),
        (spec["reference"] or spec["computed"])["params"],
    )
    rows = [truth[term.replace("Intercept", "intercept")] for term in model.terms] + [truth.get("sigma")] * gaussian
    drawn = np.concatenate([draws_of(posterior, name) for name in ["coef", "sigma"][: 1 + gaussian]])
    errors = column(rows, "mcse_mean")
    assert_agrees(drawn, column(rows, "mean"), column(rows, "sd"), errors, errors)
    if gaussian:
        assert np.abs((rz.closed_form(model).mean - column(rows, "mean")[:-1]) / errors[:-1]).max() < 4


def test_bayesian_lasso_on_diabetes():
    data, answers = reference("tables/diabetes")
    x = standardized(data.drop(columns="y").to_numpy()) / np.sqrt(len(data))
    posterior = rz.sample(rz.lasso(x, data.y, scale=1 / 0.237, standardize=False), 2000, seed=1)
    rows = [answers["computed"]["lambda_0_237"][name] for name in [*answers["terms"], "sigma"]]
    drawn = np.concatenate([draws_of(posterior, "coef")[1:], draws_of(posterior, "sigma")])
    assert_agrees(drawn, column(rows, "mean"), column(rows, "sd"), column(rows, "mcse_mean"), column(rows, "mcse_mean"))


def test_prostate_table_of_the_elements_of_statistical_learning():
    data, answers = reference("tables/prostate")
    x, book, computed = data.iloc[:, :8], answers["published"]["table_3_3"], answers["computed"]
    x, y = ((x - x.mean()) / x.std())[data.train == 1], data.lpsa[data.train == 1]
    assert_allclose(rz.mle(rz.linear(x, y)).coef, book["ls"]["coef"], atol=1e-3)
    assert_allclose(rz.map_estimate(rz.lasso(x, y), 0.2092 * 67).coef, book["lasso"]["coef"], atol=1e-3)
    assert_allclose(
        rz.map_estimate(rz.ridge(x, y, standardize=False), 23.99890784).coef,
        computed["ridge_standard"]["coef"],
        atol=1e-6,
    )
    assert_allclose(
        rz.mle(rz.pcr(x, y, components=7, standardize=False)).coef,
        computed["pcr_standard"]["coef"],
        atol=1e-6,
    )


def test_firth_on_endometrial():
    data, answers = reference("tables/endometrial")
    model, truth = (
        rz.logistic("HG ~ NV + PI + EH", data, prior=priors.Jeffreys()),
        answers["computed"]["posterior"],
    )
    assert_allclose(rz.map_estimate(model).coef, answers["published"]["logistf"]["coef"], atol=1e-6)
    assert_allclose(rz.map_estimate(model).stderr, answers["published"]["brglm2"]["se"], atol=1e-5)
    with pytest.raises(rz.SeparationError, match=": 'NV' picks"):
        rz.mle(model)
    assert_agrees(
        draws_of(rz.sample(model, seed=1), "coef"),
        truth["mean"],
        truth["sd"],
        truth["mcse_mean"],
        truth["mcse_mean"],
    )


@pytest.mark.parametrize("group", ["Hi", "Lo"])
def test_rohwer(group):
    data, answers = reference("tables/rohwer")
    fit = rz.mle(rz.multivariate("SAT + PPVT + Raven ~ n + s + ns + na + ss", data[group == data.SES]))
    assert_allclose(fit.coef, answers["published"]["coef"][group], atol=1e-4)
    assert_allclose(fit.stderr, answers["computed"][group]["se"], rtol=1e-6)
    assert_allclose(fit.cov * fit.model.n, answers["computed"][group]["residual_sscp"], rtol=1e-6)


def test_pcr_on_hitters_and_gasoline():
    data, answers = reference("tables/hitters")
    model = rz.pcr("Salary ~ .", data, components=7)
    assert_allclose(100 * model.explained_variance["cumulative"], answers["published"]["cum_pct_var_x"], atol=0.006)
    scaled = (rz.mle(model).coef * data.std())[answers["terms"]]
    assert_allclose(scaled, answers["computed"]["standardised_coef_by_ncomp"]["7"]["coef"], rtol=1e-6)

    data, answers = reference("tables/gasoline")
    fit = rz.mle(rz.pcr("octane ~ . - train", data[:50], components=4, standardize=False))
    truth = answers["computed"]["coef_by_ncomp"]["4"]
    assert_allclose(fit.coef, [truth["intercept"], *truth["coef"]], rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("method", ["auto", "hmc", "gibbs"])
def test_german_credit(method):
    data, answers = reference("tables/german_credit")
    x, prior = standardized(data.drop(columns="bad").to_numpy()), priors.Normal(1)
    posterior = rz.sample(rz.logistic(x, data.bad, prior=prior, intercept_prior=prior), seed=1, method=method)
    assert_agrees(
        np.roll(draws_of(posterior, "coef"), -1, axis=0),
        answers["published"]["mean"],
        answers["published"]["sd"],
    )


@pytest.mark.parametrize("method", ["auto", "gibbs"])
def test_sonar(method):
    data, answers = reference("tables/sonar")
    x, prior = standardized(data.drop(columns="rock").to_numpy()) / 2, priors.Normal(5)
    model, truth = (
        rz.logistic(x, data.rock, prior=prior, intercept_prior=prior, standardize=False),
        answers["computed"],
    )
    assert_allclose(rz.map_estimate(model).coef, truth["mode"], atol=1e-4)
    assert_allclose(rz.laplace_approximation(model).sd, truth["laplace_sd"], rtol=1e-4)
    with pytest.raises(rz.SeparationError):
        rz.mle(model)
    rows = [truth["posterior"][term] for term in answers["terms"]]
    drawn, errors = draws_of(rz.sample(model, seed=1, method=method), "coef"), column(rows, "mcse_mean")
    assert_agrees(drawn, column(rows, "mean"), column(rows, "sd"), errors, errors)


@pytest.mark.filterwarnings("ignore::regzoo.DataWarning")
@pytest.mark.parametrize("name", ["Auto", "Heart", "penguins_raw", "student-mat", "winequality-red"])
def test_files_as_published(name):
    data, answers = reference(f"files/{name}")
    truth = answers["computed"]
    formula = f"`{truth['response']}` ~ " + " + ".join(f"`{name}`" for name in truth["predictors"])
    fit = rz.mle((rz.linear if truth["model"] == "OLS" else rz.logistic)(formula, data))
    assert fit.model.n == truth["n_used"]
    assert_allclose(fit.coef, list(truth["coef"].values()), rtol=1e-6)
    assert_allclose(fit.stderr, list(truth["se"].values()), rtol=1e-6)
