"""What does not exist or cannot be used is refused by name, and what is well posed never is."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linprog

import regzoo as rz
from regzoo import likelihoods, priors
from tests.support import D4, make


def frame(rows=40, kind="normal", seed=0):
    x, y = make(rows, 4, seed, kind)
    return pd.DataFrame(x, columns=list("abcd")).assign(y=y)


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        (lambda d: d.a - 2 * d.c + 1e6, "'a', 'c', 'e' are collinear"),
        (lambda d: d.b * 1.8 + 32, "'b', 'e' are collinear"),
        (lambda d: 0.1, "'e' is constant"),
        (lambda d: "same", r"'e\[same\]' is constant"),
    ],
)
@pytest.mark.parametrize(("preset", "kind"), [(rz.linear, "normal"), (rz.logistic, "binary")])
def test_rank_deficiency_names_only_the_columns_involved(extra, message, preset, kind):
    data = frame(kind=kind).assign(e=extra)
    with pytest.raises(rz.RankError, match=f": {message}"):
        rz.mle(preset("y ~ .", data))
    proper = rz.compare(preset("y ~ .", data, prior=priors.Normal(1)), seed=0)
    assert np.isfinite(proper.table[["map", "posterior_mean"]]).all(axis=None)


def test_too_few_rows():
    with pytest.raises(rz.RankError, match="too few rows, 3, for 5"):
        rz.mle(rz.linear("y ~ .", frame(3)))
    with pytest.raises(rz.ImproperPosteriorError, match="too few rows"):
        rz.sample(rz.linear("y ~ .", frame(5)))
    with pytest.raises(rz.ImproperPosteriorError, match="too few rows"):
        rz.sample(rz.linear("y ~ .", frame(6), sigma=priors.Flat()))
    with pytest.raises(rz.ImproperPosteriorError, match="too few rows"):
        rz.sample(rz.multivariate("y + a + b ~ c", frame(4)))
    for rows, sigma in ((6, priors.Jeffreys()), (5, priors.HalfNormal(1)), (5, 1.0)):
        assert np.isfinite(rz.closed_form(rz.linear("y ~ .", frame(rows), sigma=sigma)).interval()).all(axis=None)


def test_wide_data_and_a_full_covariance_need_a_prior_that_shares_it():
    x, y = make(6, 10, targets=2)
    with pytest.raises(rz.ImproperPosteriorError, match="Normal prior with relative=True"):
        rz.sample(rz.multivariate(x, y, prior=priors.Laplace(1, relative=True)))
    assert rz.sample(rz.multivariate(x, y, prior=priors.Normal(1, relative=True)), seed=0).method == "exact"


def test_exact_fits():
    data = frame().assign(y=lambda d: 2 * d.a - d.b, twice=lambda d: 2 * d.c + d.a, same=3.0)
    improper = [
        rz.ridge("y ~ a + b", data),
        rz.lasso("same ~ a", data, scale=1),
        rz.multivariate("c + twice ~ a", data),
        rz.robust("y ~ a + b", data),
    ]
    for model in improper:
        with pytest.raises(rz.ImproperPosteriorError, match="is zero"):
            rz.sample(model)
    for model in (
        rz.ridge("y ~ a + b", data, scale=1),
        rz.multivariate("c + twice ~ a", data, covariance="diagonal"),
    ):
        assert rz.sample(model, seed=0).diagnostics.ok


def test_separation_by_a_combination_names_it():
    data = frame(3000).assign(
        y=lambda d: d.a / d.a.std() + d.c / d.c.std() > (d.a / d.a.std() + d.c / d.c.std()).median()
    )
    with pytest.raises(rz.SeparationError, match="'a', 'c' together"):
        rz.mle(rz.logistic("y ~ a + c", data))


def test_separation_of_a_rare_level_among_rare_events():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.standard_normal(5000), "rare": np.arange(5000) < 2, "y": rng.random(5000) < 0.002})
    data.loc[data.rare, "y"] = True
    for answer in (rz.mle, rz.sample):
        with pytest.raises(rz.SeparationError, match=": 'rare' picks"):
            answer(rz.logistic("y ~ x + rare", data, prior=priors.Flat()))


@pytest.mark.parametrize("seed", range(40))
def test_the_mle_is_refused_exactly_when_a_linear_program_finds_separation(seed):
    x, y = make(14, 3, seed, "binary")
    x = np.round(x / x.std(axis=0)) if seed % 2 else x
    signed = np.column_stack([np.ones(14), x]) * (2 * y - 1)[:, None]
    # There is overlap if positive weights make the signed rows sum to zero.
    overlap = linprog(np.zeros(14), A_eq=signed.T, b_eq=np.zeros(4), bounds=(1, None)).status == 0
    if overlap:
        assert np.abs(signed.T @ np.abs(y - rz.mle(rz.logistic(x, y)).predict()["mean"])).max() < 1e-6
    else:
        with pytest.raises(rz.SeparationError):
            rz.mle(rz.logistic(x, y))


@pytest.mark.parametrize("preset", [rz.poisson, rz.negative_binomial])
def test_counts_that_are_all_zero(preset):
    data = frame(kind="count").assign(g=list("pq") * 20)
    data.loc[data.g == "q", "y"] = 0
    with pytest.raises(rz.SeparationError, match=r": 'g\[T.q\]'"):
        rz.mle(preset("y ~ a + g", data))
    assert rz.map_estimate(preset("y ~ a + g", data)).coef["g[T.q]"] < -2
    with pytest.raises(rz.SeparationError, match="intercept_prior"):
        rz.sample(preset("y ~ a", data.assign(y=0)))


def test_a_parameter_that_runs_away_is_explained():
    with pytest.raises(rz.NoAnswerError, match="Use poisson"):
        rz.mle(rz.negative_binomial("y ~ a", frame().assign(y=[4, 5] * 20)))
    with pytest.raises(rz.NoAnswerError, match="Use linear"):
        rz.mle(rz.robust("y ~ a", frame().assign(y=np.linspace(0, 1, 40))))
    with pytest.raises(rz.NoAnswerError, match="no useful mode"):
        rz.map_estimate(rz.horseshoe("y ~ .", frame()))


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (["1", "2", "3", "4", "5", "6", "7", "8", "9", "1O", "11", "12"], "mostly numbers.*'1O'"),
        ([f"{at},5" for at in range(12)], "mostly numbers"),
        ([f"${at}" for at in range(12)], "mostly numbers"),
        ([f"{at}.5 mm" for at in range(12)], "mostly numbers"),
        ([f"patient {at}" for at in range(12)], "identifier or free text"),
        ([[1]] * 12, "lists"),
    ],
)
def test_text_never_becomes_categories_silently(column, message):
    with pytest.raises(rz.DataError, match=f"'e'.*{message}"):
        rz.linear("y ~ .", frame(12).assign(e=column))
    assert rz.linear("y ~ . - e", frame(12).assign(e=column)).size == 5


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: rz.linear("progression ~ bim", rz.load_dataset("diabetes")), "Did you mean 'bmi'"),
        (lambda: rz.linear("y ~ . - xx", D4), "Did you mean 'x'"),
        (lambda: rz.linear("x + y", D4), "no response"),
        (lambda: rz.linear("y ~ x + (x - 3)**2", D4), "crossed with itself"),
        (lambda: rz.linear("y ~ x - 3", D4), r"inside I\(\)"),
        (lambda: rz.linear("y - x ~ 1", D4), r"I\(a - b\)"),
        (lambda: rz.linear("y ~ x", D4 * 1e-200), "too small to square"),
        (lambda: priors.Normal(0, 1), "It comes first"),
        (lambda: priors.Custom("Normal", 0, -1), "not a valid distribution"),
        (lambda: rz.linear("y ~ (x", D4), "Cannot read"),
        (lambda: rz.linear("y ~ x + y", D4), "also a predictor"),
        (lambda: rz.linear(D4, D4.y), "also a column of X"),
        (lambda: rz.linear("y ~ (1 | x)", D4), "group-level"),
        (lambda: rz.linear("y ~ x"), "formula and then a table"),
        (lambda: rz.linear(np.ones((3, 2)), [1, 2]), "2 rows and the predictors have 3"),
        (lambda: rz.linear("y ~ x", D4[:0]), "no rows"),
        (lambda: rz.linear("y ~ x", D4.assign(y=list("abab"))), "'y' must be numbers"),
        (lambda: rz.linear("y + x ~ 1", D4), r"multivariate\(\)"),
        (lambda: rz.linear("y ~ x", D4, priors=None), "Did you mean 'prior'"),
        (lambda: rz.linear("y ~ x", D4, prior=priors.HalfNormal(1)), "positive quantities"),
        (lambda: rz.linear("y ~ x", D4, sigma=priors.Normal(1)), "allows negative"),
        (lambda: rz.linear("y ~ x", D4, prior={"z": priors.Flat()}), "not a term"),
        (lambda: rz.linear("y ~ x", D4, weights=[1, -1, 1, 1]), "negative in row 1"),
        (lambda: rz.ridge("y ~ x", D4, scale=0), "must be positive"),
        (lambda: rz.ridge("y ~ x", D4, scale=priors.Jeffreys()), "needs a proper prior"),
        (lambda: rz.ridge("y ~ x", D4, scale=2, prior=priors.Normal(1)), "would be ignored"),
        (lambda: rz.poisson("y ~ x", D4 / 2), "0.5 in row 0.*whole numbers"),
        (lambda: rz.poisson("y ~ x", D4, sigma=1), "no single sigma"),
        (lambda: rz.logistic("y ~ x", D4, trials=2), "outnumber"),
        (lambda: rz.pcr("y ~ x", D4, components=2), "only 1 independent"),
        (lambda: rz.regression("y ~ x", D4, likelihood=likelihoods.Poisson), "instances"),
        (lambda: priors.Custom("Poisson", mu=1), "not a continuous"),
        (lambda: rz.map_estimate(rz.linear("y ~ x", D4), penalty=1), "A penalty needs"),
        (lambda: rz.sample(rz.linear("y ~ x", D4), method="nut"), "Did you mean 'nuts'"),
        (lambda: rz.sample(rz.linear("y ~ x", D4), draws=0), "at least 1"),
        (lambda: rz.loo(rz.linear("y ~ x", D4)), "Expected Posterior"),
        (lambda: rz.mle(rz.linear("y ~ x", D4)).predict(D4, prob=95), "between 0 and 1"),
        (lambda: rz.mle(rz.linear("y ~ x", D4)).predict(np.ones((2, 3))), "needs 1 column"),
        (lambda: rz.mle(rz.poisson("y ~ x", D4, offset=D4.x)).predict(D4), "Pass offset="),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(rz.ModelError, match=message):
        call()


@pytest.mark.parametrize(
    "term",
    [
        "I(open('made', 'w'))", "I(__import__('os').mkdir('made'))", "np.save('made', x)", "I(x.to_csv('made'))",
        "I(x.__class__)", "{[v for v in x]}", "I((lambda: x)())", "I(x[0])", "log(x, x)", "bs(x, _state={})",
        "I(9**9**9**9)", "I('a' * 10**10)", "bs(x, df=10**9)", "lag(x)", "I(f'{x}')",
    ],
)  # fmt: skip
def test_formulas_are_data(term, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(rz.ModelError):
        rz.linear(f"y ~ {term}", D4)
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(sys.platform != "linux", reason="needs an address-space limit")
def test_limits_refuse_before_taking_the_memory():
    script = """
import resource
import numpy as np, pandas as pd, regzoo as rz
data = pd.DataFrame({"y": np.arange(200_000.0), "x": np.arange(200_000.0) % 7, "g": np.arange(200_000) % 20_000})
wide = pd.DataFrame(np.ones((3, 60))).add_prefix("c")
small = rz.linear("y ~ x", data)
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 2**29, used + 2**29))
for call in (
    lambda: rz.linear("y ~ C(g) + C(h)", data.assign(h=data.index // 10)),
    lambda: rz.linear("c0 ~ (.)**8", wide),
    lambda: rz.polynomial("y ~ x", data, degree=10**6),
    lambda: rz.sample(small, draws=10**9),
    lambda: rz.posterior_predictive(rz.sample(small), draws=1000),
):
    try:
        call()
    except rz.LimitError as error:
        print(error)
"""
    lines = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout.splitlines()
    assert len(lines) == 5
    assert all("limit" in line and ("GB" in line or "MB" in line) for line in lines)
