"""Each response with several predictors, cutpoints or censoring, and its log likelihood in SciPy."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy import special, stats

import regzoo as rz


def table(rows=60, seed=0, levels=6, effects=0.0):
    rng = np.random.default_rng(seed)
    x, g = rng.standard_normal(rows), np.arange(rows) % levels
    eta = 0.8 * x + effects * rng.standard_normal(levels)[g]
    y = eta + np.exp(0.3 * x) * rng.standard_normal(rows)
    count = rng.poisson(np.exp(1.2 + eta / 2)) * (rng.random(rows) > special.expit(-0.6 + 0.5 * x))
    utility = np.outer(eta, [0, 1, -1]) + rng.gumbel(size=(rows, 3))
    return pd.DataFrame(
        {
            "x": x,
            "g": g,
            "party": np.array(["a", "b", "c"])[utility.argmax(axis=1)],
            "rating": np.digitize(eta + rng.logistic(size=rows), [-1, 0.2, 1.3]),
            "y": y,
            "clipped": y.clip(-0.7, 1.5),
            "side": np.select([y < -0.7, y > 1.5], ["left", "right"], "none"),
            "count": count,
            "capped": count.clip(max=5),
            "cap": np.where(count >= 5, "right", "none"),
        }
    )


def _line(d, intercept, slope):
    return intercept[..., None] + slope[..., None] * d.x.to_numpy()


def _softmax(d, a_b, a_c, b_b, b_c, shift=0.0):
    eta = np.stack([0 * _line(d, a_b, b_b), _line(d, a_b, b_b), _line(d, a_c, b_c)])
    return sum(
        own * (d.party == label).to_numpy() for own, label in zip(special.log_softmax(eta, 0), "abc", strict=True)
    )


def _ordered(noise):
    def log_density(d, slope, *cutpoints, shift=0.0):
        edges = np.stack([0 * slope - np.inf, *cutpoints, 0 * slope + np.inf], axis=-1)
        eta, level = _line(d, 0 * slope, slope) + shift, d.rating.to_numpy()
        mass = noise.cdf(edges[..., level + 1] - eta) - noise.cdf(edges[..., level] - eta)
        return np.log(mass.clip(1e-300))

    return log_density


def _clipped(d, normal):
    y = d.clipped.to_numpy()
    return np.where(d.side == "left", normal.logcdf(y), np.where(d.side == "right", normal.logsf(y), normal.logpdf(y)))


def _inflated(d, a, b, zero_a, zero_b, shift=0.0, zero_shift=0.0, response="count"):
    counts, extra = stats.poisson(np.exp(_line(d, a, b) + shift)), special.expit(_line(d, zero_a, zero_b) + zero_shift)
    y = d[response].to_numpy()
    of_counts = np.where((d.cap == "right") & (response == "capped"), counts.sf(y - 1), counts.pmf(y))
    return np.log(extra * (y == 0) + (1 - extra) * of_counts + 1e-300)


@dataclass(frozen=True)
class Kind:
    """`log_density(table, *values)` is by row. Its values are the rows of a summary, and then `parameters`."""

    name: str
    preset: Callable
    response: str
    log_density: Callable
    options: dict = field(default_factory=dict)
    parameters: tuple = ()

    def __repr__(self):
        return self.name

    def model(self, d, right="x", **options):
        return self.preset(f"{self.response} ~ {right}", d, **self.options | options)

    def values(self, fit):
        return np.append(fit.summary()["mean"], [fit.parameters[name] for name in self.parameters])


KINDS = [
    Kind("categorical", rz.categorical, "party", _softmax),
    Kind("ordinal", rz.ordinal, "rating", _ordered(stats.logistic)),
    Kind("ordinal probit", rz.ordinal, "rating", _ordered(stats.norm), {"link": "probit"}),
    Kind("ordinal cloglog", rz.ordinal, "rating", _ordered(stats.gumbel_l), {"link": "cloglog"}),
    Kind(
        "sigma",
        rz.linear,
        "y",
        lambda d, a, b, c, e, shift=0.0: stats.norm(_line(d, a, b) + shift, np.exp(_line(d, c, e))).logpdf(d.y),
        {"sigma": "~ x"},
    ),
    Kind(
        "robust sigma",
        rz.robust,
        "y",
        lambda d, a, b, c, e, shift=0.0: stats.t(4, _line(d, a, b) + shift, np.exp(_line(d, c, e))).logpdf(d.y),
        {"sigma": "~ x", "nu": 4},
    ),
    Kind("zero", rz.poisson, "count", _inflated, {"zero": "~ x"}),
    Kind(
        "censored",
        rz.linear,
        "clipped",
        lambda d, a, b, sigma, shift=0.0: _clipped(d, stats.norm(_line(d, a, b) + shift, sigma[..., None])),
        {"censored": "side"},
        ("sigma",),
    ),
    Kind(
        "censored sigma",
        rz.linear,
        "clipped",
        lambda d, a, b, c, e, shift=0.0: _clipped(d, stats.norm(_line(d, a, b) + shift, np.exp(_line(d, c, e)))),
        {"censored": "side", "sigma": "~ x"},
    ),
    Kind(
        "censored zero",
        rz.poisson,
        "capped",
        lambda *values, shift=0.0: _inflated(*values, shift=shift, response="capped"),
        {"censored": "cap", "zero": "~ x"},
    ),
]
BY_NAME = {kind.name: kind for kind in KINDS}
