"""Simulation-based calibration: if a sampler is right, the truth is uniformly ranked among its draws.

`python -m tests.calibration [replications]` runs the long version, and then that of `tests.coverage`.
"""

import sys

import numpy as np
from scipy import special, stats

import regzoo as rz
from regzoo import likelihoods, priors
from tests import coverage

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
KEPT, THIN = 19, 4


def ranks(kind, family, method, replications):
    """Replication by quantity: each parameter, and the log likelihood, which sees errors that they miss."""
    rng, found = np.random.default_rng(0), []
    x = rng.standard_normal((5, 8) if kind == "wide" else (12, 2))
    learned = family == "laplace" and method == "gibbs"
    while len(found) < replications:
        scale, sigma = abs(rng.normal()) if learned else 0.8, rng.gamma(4, 1 / 4)
        coef = np.r_[rng.normal(), scale * getattr(rng, family)(size=x.shape[1])]
        likelihood, noise = {
            "binary": (likelihoods.Bernoulli(), lambda eta, sigma: stats.bernoulli(special.expit(eta))),
            "count": (likelihoods.Poisson(), lambda eta, sigma: stats.poisson(np.exp(eta))),
            "robust": (
                likelihoods.StudentT(4, priors.Gamma(4, 4)),
                lambda eta, sigma: stats.t(4, eta, sigma),
            ),
        }.get(kind, (likelihoods.Normal(priors.Gamma(4, 4)), stats.norm))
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
        heights = [(fit.logpmf if kind in ("binary", "count") else fit.logpdf)(y).sum(axis=-1) for fit in fits]
        found.append(
            np.hstack(
                [
                    *((drawn[name] < truth[name]).sum("draw") for name in drawn),
                    (heights[0] < heights[1]).sum(),
                ]
            )
        )
    return np.array(found)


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
        print(f"{' '.join(case):<28} p = {p:.3f}", flush=True)
    failed |= not coverage.report(coverage.CASES, max(count // 8, 100))
    sys.exit(int(failed))
