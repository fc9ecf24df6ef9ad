"""Simulation-based calibration: if a sampler is right, the truth is uniformly ranked among its draws.

`python -m tests.calibration [replications]` runs the long version, and then that of `tests.coverage`.
"""

import sys

import numpy as np
import pandas as pd
from scipy import special, stats

import regzoo as rz
from regzoo import likelihoods, priors
from tests import coverage
from tests.effects.tables import DATA
from tests.support import assert_agrees, draws_of, summaries

CASES = [
    ("normal", "normal", "exact"),
    ("normal", "laplace", "gibbs"),
    ("wide", "laplace", "gibbs"),
    ("binary", "normal", "metropolis"),
    ("binary", "normal", "hmc"),
    ("binary", "laplace", "gibbs"),
    ("count", "normal", "metropolis"),
    ("robust", "normal", "hmc"),
]
LONG_ONLY = [("normal", "laplace", "nuts")]
GROUP_CASES = [
    ("normal", "(1 | g)", "exact"),
    ("normal", "(x | g)", "metropolis"),
    ("normal", "(1 | g) + (1 | h)", "gibbs"),
    ("normal", "(1 | g/h)", "auto"),
    ("binary", "(1 | g) + (1 | h)", "auto"),
    ("count", "(x | g)", "auto"),
    ("robust", "(1 | g)", "auto"),
]
KEPT, THIN = 19, 4


def _noise(kind):
    """The likelihood, and the same as a SciPy distribution."""
    return {
        "binary": (likelihoods.Bernoulli(), lambda eta, sigma: stats.bernoulli(special.expit(eta))),
        "count": (likelihoods.Poisson(), lambda eta, sigma: stats.poisson(np.exp(eta))),
        "robust": (
            likelihoods.StudentT(4, priors.Gamma(4, 4)),
            lambda eta, sigma: stats.t(4, eta, sigma),
        ),
    }.get(kind, (likelihoods.Normal(priors.Gamma(4, 4)), stats.norm))


def _log_likelihood(distribution, y):
    return (distribution.logpmf if y.dtype.kind == "i" else distribution.logpdf)(y).sum(axis=-1)


def ranks(kind, family, method, replications):
    """Replication by quantity: each parameter, and the log likelihood, which sees errors that they miss."""
    rng, found = np.random.default_rng(0), []
    x = rng.standard_normal((5, 8) if kind == "wide" else (12, 2))
    learned = family == "laplace" and method == "gibbs"
    while len(found) < replications:
        scale, sigma = abs(rng.normal()) if learned else 0.8, rng.gamma(4, 1 / 4)
        coef = np.r_[rng.normal(), scale * getattr(rng, family)(size=x.shape[1])]
        likelihood, noise = _noise(kind)
        y = noise(coef[0] + x @ coef[1:], sigma).rvs(random_state=rng)
        prior = getattr(priors, family.capitalize())(priors.HalfNormal(1) if learned else scale)
        options = {"trials": 1} if kind == "binary" else {}
        model = rz.regression(
            x,
            y,
            prior=prior,
            likelihood=likelihood,
            intercept_prior=priors.Normal(1),
            standardize=False,
            **options,
        )
        drawn = rz.sample(model, KEPT * THIN, 1, rng, method, diagnose=False).idata.posterior.isel(
            chain=0, draw=slice(0, None, THIN)
        )
        truth = {"coef": coef, "sigma": sigma, "scale": scale}
        own = drawn["coef"].to_numpy()
        sigmas = drawn["sigma"].to_numpy()[:, None] if "sigma" in drawn else sigma
        fits = [noise(eta, s) for eta, s in ((own[:, :1] + own[:, 1:] @ x.T, sigmas), (coef[0] + x @ coef[1:], sigma))]
        heights = [_log_likelihood(fit, y) for fit in fits]
        found.append(
            np.hstack(
                [
                    *((drawn[name] < truth[name]).sum("draw") for name in drawn),
                    (heights[0] < heights[1]).sum(),
                ]
            )
        )
    return np.array(found)


def group_ranks(kind, terms, method, replications, thin=20):
    """As `ranks`, for four groups: the coefficients, sigma, the group sds, a correlation and the log likelihood."""
    rng, found = np.random.default_rng(0), []
    data = pd.DataFrame({"x": rng.standard_normal(24) / 2, "g": np.repeat(range(4), 6), "h": np.tile(range(3), 8)})
    x, g, h = (data[name].to_numpy() for name in "xgh")
    # For each sd, the level of each row and the multiplier of its effect.
    parts, names = {
        "(1 | g)": ([(g, 1)], ["1 | g"]),
        "(x | g)": ([(g, 1), (g, x)], ["x | g"]),
        "(1 | g) + (1 | h)": ([(g, 1), (h, 1)], ["1 | g", "1 | h"]),
        "(1 | g/h)": ([(g, 1), (3 * g + h, 1)], ["1 | g", "1 | g:h"]),
    }[terms]
    prior = {"x": priors.Normal(0.8)} | dict.fromkeys(names, priors.Normal(priors.HalfNormal(1), relative=False))
    if method == "exact":
        likelihood, noise = likelihoods.Normal(1.0), lambda eta, _: stats.norm(eta)
    else:
        likelihood, noise = _noise(kind)
    options = {"intercept_prior": priors.Normal(1), "standardize": False} | ({"trials": 1} if kind == "binary" else {})
    while len(found) < replications:
        coef, sigma, sds = rng.normal(0, [1, 0.8]), rng.gamma(4, 1 / 4), np.abs(rng.normal(size=len(parts)))
        corr, effects = 2 * rng.beta(2, 2) - 1, rng.standard_normal((2, 12))
        if terms == "(x | g)":
            effects[1] = corr * effects[0] + np.sqrt(1 - corr**2) * effects[1]
        eta = coef[0] + coef[1] * x
        for sd, own, (level, multiplier) in zip(sds, effects, parts, strict=False):
            eta += sd * own[level] * multiplier
        y = noise(eta, sigma).rvs(random_state=rng)
        model = rz.regression(f"y ~ x + {terms}", data.assign(y=y), prior=prior, likelihood=likelihood, **options)
        posterior = rz.sample(model, KEPT * thin, 1, rng, method, diagnose=False)
        drawn = {name: values[0, ::thin] for name, values in posterior.variables.items()}
        etas = posterior.theta[0, ::thin, 0] @ model.design().to_numpy().T
        sigmas = np.reshape(drawn.get("sigma", sigma), (-1, 1))
        drawn["height"] = _log_likelihood(noise(etas, sigmas), y)
        truth = {"coef": coef, "sigma": sigma, "group_sd": sds, "group_corr": corr}
        truth["height"] = _log_likelihood(noise(eta, sigma), y)
        found.append(np.hstack([(drawn[name] < truth[name]).sum(axis=0) for name in truth if name in drawn]))
    return np.array(found)


def check_groups_against_nuts():
    model = rz.linear("y ~ x + s(z, k=5) + (x | g)", DATA)
    own, nuts = rz.sample(model, seed=0), rz.sample(model, seed=0, method="nuts", diagnose=False)
    assert own.method != "nuts"
    for name in ("coef", "sigma", "group_sd", "group_corr"):
        assert_agrees(draws_of(own, name), *summaries(draws_of(nuts, name)))
    print("Correlated effects beside a smooth agree with NUTS on the graph.", flush=True)


def least_p_value(found):
    """Of chi-square tests in five bins, corrected for the number of quantities."""
    counts = np.array([np.bincount(column * 5 // (KEPT + 1), minlength=5) for column in found.T])
    return min(stats.chisquare(counts, axis=1).pvalue.min() * len(counts), 1.0)


if __name__ == "__main__":
    count, failed = int(sys.argv[1]) if len(sys.argv) > 1 else 2000, False
    for case in CASES + LONG_ONLY:
        # NUTS compiles each new data set.
        p = least_p_value(ranks(*case, count if case in CASES else max(count // 30, 25)))
        failed |= p < 1e-3
        print(f"{' '.join(case):<32} p = {p:.3f}", flush=True)
    for case in GROUP_CASES:
        p = least_p_value(group_ranks(*case, max(count // 8, 25)))
        failed |= p < 1e-3
        print(f"{' '.join(case):<32} p = {p:.3f}", flush=True)
    check_groups_against_nuts()
    failed |= not coverage.report(coverage.CASES, max(count // 8, 100))
    sys.exit(int(failed))
