"""Time and memory at ten times the rows."""

from collections.abc import Iterator
from functools import partial

import regzoo as rz

from .common import Row, data, duration, peak_bytes, timed

_SAMPLE = partial(rz.sample, seed=1, diagnose=False, progress=False)
CASES = {
    "least squares": (rz.linear, rz.mle, 200_000, 100, "normal"),
    "lasso MAP by cross-validation": (rz.lasso, rz.map_estimate, 200_000, 100, "normal"),
    "logistic MLE": (rz.logistic, rz.mle, 200_000, 100, "binary"),
    "ridge posterior": (rz.ridge, _SAMPLE, 10_000, 50, "normal"),
    "lasso posterior": (rz.lasso, _SAMPLE, 10_000, 50, "normal"),
    "logistic posterior": (rz.logistic, _SAMPLE, 10_000, 50, "binary"),
}


def rows(wanted: str) -> Iterator[Row]:
    for name, (declare, answer, count, columns, kind) in CASES.items():
        if wanted not in name:
            continue
        row = {"workload": f"{name}, {count:,} x {columns}"}
        for label, factor in (("", 1), (" at 10x", 10)):
            x, y = data(count * factor, columns, kind)

            def run(x: object = x, y: object = y, declare: object = declare, answer: object = answer) -> object:
                return answer(declare(x, y))

            row |= {
                f"time{label}": duration(timed(run)[0]),
                f"X, extra MB{label}": f"{x.nbytes / 1e6:,.0f}, {peak_bytes(run) / 1e6:,.0f}",
            }
        yield row
