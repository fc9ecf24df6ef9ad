"""Data and clocks."""

import statistics
import time
import tracemalloc
from collections.abc import Callable
from typing import Any

import numpy as np

type Row = dict[str, str]


def data(rows: int, columns: int, kind: str = "normal", effects: int = 10, seed: int = 0) -> tuple[Any, Any]:
    """Neighbouring columns correlated 0.7, and up to so many true effects."""
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((columns, rows))
    for at in range(1, columns):
        x[at] = 0.7 * x[at - 1] + np.sqrt(1 - 0.7**2) * x[at]
    x = np.ascontiguousarray(x.T)
    coef, count = np.zeros(columns), min(effects, columns)
    sizes = rng.choice([-1, 1], count) * rng.uniform(1.5, 3, count) if kind == "sparse" else rng.standard_normal(count)
    coef[rng.choice(columns, count, replace=False)] = sizes
    eta = x @ coef
    if kind == "binary":
        return x, (eta / 2 + rng.logistic(size=rows) > 0).astype(float)
    if kind in ("poisson", "overdispersed"):
        mixing = rng.gamma(2, 0.5, rows) if kind == "overdispersed" else 1
        return x, rng.poisson(np.exp(1 + eta / 5) * mixing).astype(float)
    if kind == "targets":
        return x, eta[:, None] * [1, 0.5, -1] + rng.standard_normal((rows, 3)) + rng.standard_normal((rows, 1))
    return x, eta + (rng.standard_t(4, rows) if kind == "heavy" else rng.standard_normal(rows))


def clock(function: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = function()
    return time.perf_counter() - start, result


def timed(function: Callable[[], Any], budget: float = 2.0) -> tuple[float, Any]:
    """The median time after one warm-up call, over as many calls as fit the budget, and the result."""
    first, result = clock(function)
    # Let another library's BLAS threads stop spinning.
    time.sleep(0.2)
    return statistics.median(clock(function)[0] for _ in range(min(max(int(budget / first), 2), 50))), result


def peak_bytes(function: Callable[[], Any]) -> int:
    """The most that Python and NumPy allocate at once during a call."""
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 1 else f"{1000 * seconds:.3g} ms"


def ratio(value: float) -> str:
    return f"{value:,.0f}" if value >= 10 else f"{value:.1f}" if value >= 1 else f"{value:.2f}"


def verdict(agrees: object, detail: str) -> str:
    return f"{'yes' if agrees else 'NO'} ({detail})"
