"""Point estimates, against scikit-learn at the same accuracy."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from sklearn import linear_model as sk

import regzoo as rz

from .common import Row, data, duration, peak_bytes, ratio, timed, verdict

RAW = {"standardize": False}


def _row(name: str, x: Any, own: Callable[[], Any], theirs: Callable[[], Any], target: str, gap_of: Any = None) -> Row:
    (ours, answer), (peer, truth) = timed(own), timed(theirs)
    gap = gap_of(answer, truth) if gap_of else np.abs(answer - truth).max()
    return {
        "workload": f"{name}, {x.shape[0]:,} x {x.shape[1]:,}",
        "ours": duration(ours),
        "peer": duration(peer),
        "ratio": ratio(peer / ours),
        "target": target,
        "extra memory / X": f"{peak_bytes(own) / x.nbytes:.2f}",
        "same answer": verdict(gap < 1e-6, f"{gap:.0e}"),
    }


def _point_estimates(count: int, columns: int, targets: list[str]) -> Iterator[tuple[Any, ...]]:
    x, y = data(count, columns)
    labels, penalty = data(count, columns, "binary")[1], 0.01 * count

    def least_squares() -> Any:
        return rz.mle(rz.linear(x, y)).coef.to_numpy()[1:]

    yield (
        "least squares / LinearRegression",
        x,
        least_squares,
        lambda: sk.LinearRegression().fit(x, y).coef_,
        targets[0],
    )
    if targets[1]:
        centred = x - x.mean(axis=0)
        yield (
            "least squares / bare X'X",
            x,
            least_squares,
            lambda: centred.T @ centred,
            targets[1],
            lambda coef, gram: np.abs(coef - np.linalg.solve(gram, centred.T @ y)).max(),
        )
        skewed = x.copy()
        skewed[:, 1] = skewed[:, 0] + 1e-5 * skewed[:, 1]
        yield (
            "ill-conditioned / LinearRegression",
            x,
            lambda: rz.mle(rz.linear(skewed, y)).coef.to_numpy()[1:],
            lambda: sk.LinearRegression(tol=0).fit(skewed, y).coef_,
            "",
            lambda a, b: np.abs(a - b).max() / np.abs(b).max(),
        )
    yield (
        "ridge / Ridge",
        x,
        lambda: rz.map_estimate(rz.ridge(x, y, **RAW), penalty).coef.to_numpy()[1:],
        lambda: sk.Ridge(penalty).fit(x, y).coef_,
        "",
    )
    yield (
        "lasso / Lasso(precompute)",
        x,
        lambda: rz.map_estimate(rz.lasso(x, y, **RAW), penalty).coef.to_numpy()[1:],
        lambda: sk.Lasso(0.01, precompute=True, tol=1e-9).fit(x, y).coef_,
        targets[2],
    )
    yield (
        "logistic / newton-cholesky",
        x,
        lambda: rz.mle(rz.logistic(x, labels)).coef.to_numpy()[1:],
        lambda: sk.LogisticRegression(alpha=0, solver="newton-cholesky", tol=1e-8).fit(x, labels).coef_[0],
        targets[3],
    )


def _path() -> Iterator[tuple[Any, ...]]:
    x, y = data(200, 5000)
    x, y = np.asfortranarray((x - x.mean(axis=0)) / x.std(axis=0)), y - y.mean()
    penalties = rz.path(rz.lasso(x, y)).penalties

    def objective(coef: Any) -> Any:
        return ((y - coef @ x.T) ** 2).sum(axis=1) / 2 + penalties * np.abs(coef).sum(axis=1)

    def shortfall(own: Any, theirs: Any) -> float:
        return max((objective(own) / objective(theirs) - 1).max(), 0)

    # The peer stops short of the minimum at either tolerance, so ours must be at least as low everywhere.
    for label, options, target in (("tol 1e-8", {"tol": 1e-8, "max_iter": 10**5}, "8"), ("default tol", {}, "")):
        yield (
            f"path of 100 / lasso_path, {label}",
            x,
            lambda: rz.path(rz.lasso(x, y)).coef.to_numpy()[:, 1:],
            lambda options=options: sk.lasso_path(x, y, alphas=penalties / len(y), **options)[1].T,
            target,
            shortfall,
        )


def rows(wanted: str) -> Iterator[Row]:
    for source in (
        _point_estimates(200_000, 100, ["5", "0.33", "1.5", "2"]),
        _path(),
        _point_estimates(5_000, 20, [""] * 4),
        _point_estimates(500, 10, [""] * 4),
    ):
        yield from (_row(*case) for case in source if wanted in case[0])
