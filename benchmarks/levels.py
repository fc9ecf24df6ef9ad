"""Factors with many levels, from a frame to the answer."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

import regzoo as rz

from .common import Row, clock, duration, peak_bytes

_SAMPLE = partial(rz.sample, seed=1, diagnose=False, progress=False)
CASES = [
    ("logistic posterior", rz.logistic, _SAMPLE, 20_000, 1_000),
    ("ridge MAP", rz.ridge, rz.map_estimate, 20_000, 3_000),
    ("least squares", rz.linear, rz.mle, 200_000, 10_000),
    ("logistic MAP", rz.logistic, rz.map_estimate, 200_000, 10_000),
    ("ridge posterior", rz.ridge, _SAMPLE, 200_000, 10_000),
]


def table(count: int, levels: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    level, x = rng.integers(levels, size=count), rng.standard_normal(count)
    eta = 0.5 * x + 0.7 * rng.standard_normal(levels)[level]
    y, label = eta + rng.standard_normal(count), eta + rng.logistic(size=count) > 0
    return pd.DataFrame({"x": x, "g": pd.Categorical(level), "y": y, "label": label})


def rows(wanted: str) -> Iterator[Row]:
    for name, declare, answer, count, levels in CASES:
        if wanted not in name:
            continue
        model = partial(declare, "label ~ x + g" if declare is rz.logistic else "y ~ x + g", table(count, levels))

        def run(model: partial[rz.Model] = model, answer: object = answer) -> object:
            return answer(model())

        peak = peak_bytes(run)
        yield {
            "workload": f"{name}, {count:,} rows, {levels:,} levels",
            "time": duration(clock(run)[0]),
            "peak MB": f"{peak / 1e6:,.0f}",
        }
