"""Coverage: under default settings, intervals hold the truth about as often as they say.

`python -m tests.coverage [replications] [case ...]` runs the long version.
"""

import sys

import numpy as np
import pandas as pd
from scipy.special import expit

import regzoo as rz
from regzoo import likelihoods, priors

LEVEL, TOLERANCE, NEW_ROWS = 0.89, 0.07, 100


def linear(rows, columns, slopes, noise="normal", shared=0.0):
    """A maker of x, the coefficients, the mean and y, for so many rows and `NEW_ROWS` more."""

    def make(rng):
        x = rng.standard_normal((rows + NEW_ROWS, columns)) + shared * rng.standard_normal((rows + NEW_ROWS, 1))
        coef = np.r_[slopes, np.zeros(columns - len(slopes))]
        eta = 1 + x @ coef
        if noise == "count":
            return x, coef, np.exp(eta), rng.poisson(np.exp(eta))
        if noise == "dispersed":
            return x, coef, np.exp(eta), rng.poisson(rng.gamma(1.5, np.exp(eta) / 1.5))
        if noise == "binomial":
            return x, coef, expit(eta), rng.binomial(20, expit(eta))
        return x, coef, eta, eta + (rng.standard_t(3, len(x)) if noise == "heavy" else rng.standard_normal(len(x)))

    return make


def curve(rows, function):
    def make(rng):
        x = rng.uniform(-2, 2, rows + NEW_ROWS)
        return x[:, None], None, function(x), function(x) + 0.5 * rng.standard_normal(len(x))

    return make


def fitted(answer, preset, **options):
    return lambda x, y: answer(preset(x, y, **options))


def surveyed(x, y):
    return rz.mle(rz.linear(x, y, sampling_weights=np.exp(x[:, 1] / 2)))


WIDE = linear(50, 200, [1] * 5)
CASES = {
    "lasso": (WIDE, fitted(rz.map_estimate, rz.lasso)),
    "elastic net": (WIDE, fitted(rz.map_estimate, rz.elastic_net)),
    "ridge": (WIDE, fitted(rz.map_estimate, rz.ridge)),
    "lasso, square": (linear(30, 25, [0.4] * 10), fitted(rz.map_estimate, rz.lasso)),
    "lasso, tall": (linear(100, 8, [0.3] * 3), fitted(rz.map_estimate, rz.lasso)),
    "ridge, tall": (linear(100, 8, [0.3]), fitted(rz.map_estimate, rz.ridge)),
    "lasso, counts": (
        linear(50, 60, [0.5] * 4, "count"),
        fitted(rz.map_estimate, rz.poisson, prior=priors.Laplace()),
    ),
    "lasso, trials": (
        linear(40, 60, [0.5] * 4, "binomial"),
        fitted(rz.map_estimate, rz.logistic, prior=priors.Laplace(), trials=20),
    ),
    "lasso, robust": (
        linear(60, 20, [1] * 3, "heavy"),
        fitted(rz.map_estimate, rz.lasso, likelihood=likelihoods.StudentT()),
    ),
    "counts": (linear(40, 3, [0.5], "count"), fitted(rz.map_estimate, rz.poisson)),
    "dispersed counts": (linear(25, 3, [0.5], "dispersed"), fitted(rz.map_estimate, rz.negative_binomial)),
    "robust MLE": (linear(20, 1, [1], "heavy"), fitted(rz.mle, rz.robust)),
    "robust MLE, 4 slopes": (linear(20, 4, [1], "heavy"), fitted(rz.mle, rz.robust)),
    "robust MAP": (linear(20, 4, [1], "heavy"), fitted(rz.map_estimate, rz.robust)),
    "robust MAP, Normal noise": (linear(12, 2, [1]), fitted(rz.map_estimate, rz.robust)),
    "degree": (curve(40, np.sin), fitted(rz.mle, rz.polynomial, degree="auto")),
    "degree, closed form": (curve(40, np.sin), fitted(rz.closed_form, rz.polynomial, degree="auto")),
    "degree, line": (curve(40, lambda x: x), fitted(rz.mle, rz.polynomial, degree="auto")),
    "degree, bump": (curve(80, lambda x: np.exp(-2 * x**2)), fitted(rz.mle, rz.polynomial, degree="auto")),
    "components": (linear(50, 10, [0.5, -0.3], shared=1), fitted(rz.mle, rz.pcr, components="auto")),
    "components, weak": (linear(50, 10, [0.25, 0.1], shared=1), fitted(rz.closed_form, rz.pcr, components="auto")),
    "components, small": (linear(40, 4, [0.4, -0.3], shared=3), fitted(rz.mle, rz.pcr, components="auto")),
    "sampling weights": (linear(150, 2, [1]), surveyed),
}


def coverage(case, replications):
    """The share of slopes, means and new observations inside their intervals, or NaN where there are none."""
    (make, fit), rng, found = CASES[case], np.random.default_rng(0), []
    while len(found) < replications:
        x, coef, mean, y = make(rng)
        try:
            result = fit(x[:-NEW_ROWS], y[:-NEW_ROWS])
        except rz.NoAnswerError:
            # Often the robust MLE's nu is infinite.
            continue
        slopes, table, y = result.interval(LEVEL).iloc[1:], result.predict(x[-NEW_ROWS:], LEVEL), y[-NEW_ROWS:]
        assert table[["lower", "upper"]].notna().all(axis=None)
        found.append(
            {
                "slopes": np.nan if coef is None else _inside(coef, slopes["lower"], slopes["upper"]),
                "mean": _inside(mean[-NEW_ROWS:], table["mean_lower"], table["mean_upper"]),
                "count" if result.model.likelihood.discrete else "y": _inside(y, table["lower"], table["upper"]),
            }
        )
    return pd.DataFrame(found).mean()


def _inside(truth, lower, upper):
    return np.nan if lower.isna().all() else np.mean((lower <= truth) & (truth <= upper))


def misses(shares, tolerance=TOLERANCE):
    """An interval of whole numbers cannot help holding more than its level."""
    gaps = shares.dropna() - LEVEL
    return gaps[(gaps < -tolerance) | ((gaps > tolerance) & (gaps.index != "count"))]


def report(cases, replications):
    """Print each case's coverage, and say whether all are near enough."""
    passed = True
    for case in cases:
        shares = coverage(case, replications)
        passed &= misses(shares).empty
        print(f"{case:<28}", *(f"{name} {share:.1%} " for name, share in shares.dropna().items()), flush=True)
    return passed


if __name__ == "__main__":
    sys.exit(int(not report(sys.argv[2:] or CASES, int(sys.argv[1]) if len(sys.argv) > 1 else 250)))
