"""Lasso paths, cross-validation and many levels, against the libraries that are built for each."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

import regzoo as rz

from .common import Row, clock, data, duration, ratio, timed, verdict

ROOT = Path(__file__).parents[1]


def _row(ours: float, peer: float, exact: bool, detail: str) -> Row:
    return {
        "ours": duration(ours),
        "peer": duration(peer),
        "ratio": ratio(peer / ours),
        "as good an answer": verdict(exact, detail),
    }


def _worst_condition(x: Any, residual: Any, slopes: Any, penalties: Any) -> float:
    """How far a lasso's optimality conditions are from holding, as a share of the penalty."""
    pull = residual @ x / np.reshape(penalties, (-1, 1))
    return float(np.where(slopes != 0, np.abs(pull - np.sign(slopes)), np.abs(pull) - 1).max())


def _adelie(**problem: Any) -> tuple[float, Any] | None:
    """Its time and its coefficients. `uv run` names its own executable in UV."""
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, name) for name in ("problem.npz", "answer.npz")]
        np.savez(files[0], **problem)
        command = [os.environ.get("UV", "uv"), "run", "--isolated", "--no-project", "--python", "3.12"]
        command += ["--with", "adelie", "python", "-m", "benchmarks.adelie_path", *files]
        try:
            subprocess.run(command, cwd=ROOT, check=True, capture_output=True, text=True)
        except (OSError, subprocess.CalledProcessError) as error:
            print(f"Skipped, since uv could not run adelie: {getattr(error, 'stderr', error)}", file=sys.stderr)
            return None
        with np.load(files[1]) as answer:
            return float(answer["seconds"]), answer["coef"]


def _path(count: int, columns: int, kind: str) -> Row | None:
    x, y = data(count, columns, kind)
    x, binary = np.asfortranarray((x - x.mean(axis=0)) / x.std(axis=0)), kind == "binary"
    preset = partial(rz.logistic, prior=rz.priors.Laplace()) if binary else rz.lasso
    ours, path = timed(lambda: rz.path(preset(x, y)))
    if not (theirs := _adelie(x=x, y=y, penalties=path.penalties, binary=binary)):
        return None

    def eta(coef: Any) -> Any:
        return coef[:, :1] + coef[:, 1:] @ x.T

    def objective(coef: Any) -> Any:
        losses = np.logaddexp(0, eta(coef)) - y * eta(coef) if binary else (y - eta(coef)) ** 2 / 2
        return losses.sum(axis=1) + path.penalties * np.abs(coef[:, 1:]).sum(axis=1)

    coef = path.coef.to_numpy()
    worst = _worst_condition(x, y - (expit(eta(coef)) if binary else eta(coef)), coef[:, 1:], path.penalties)
    as_low = np.all(objective(coef) <= objective(theirs[1]) * (1 + 1e-12))
    return _row(ours, theirs[0], as_low and worst < 1e-5, f"conditions hold to {worst:.0e}")


def _cross_validated(count: int, columns: int) -> Row:
    from sklearn.linear_model import LassoCV

    x, y = data(count + 5000, columns)
    (new_x, x), (new_y, y) = np.split(x, [5000]), np.split(y, [5000])
    x = (x - x.mean(axis=0)) / x.std(axis=0)
    ours, fit = timed(lambda: rz.map_estimate(rz.lasso(x, y)))
    peer, theirs = clock(lambda: LassoCV(cv=10).fit(x, y))
    coef = fit.coef.to_numpy()
    worst = _worst_condition(x, y - coef[0] - x @ coef[1:], coef[1:], fit.penalty)
    errors = np.mean((new_y - coef[0] - new_x @ coef[1:]) ** 2) / np.mean((new_y - theirs.predict(new_x)) ** 2)
    return _row(ours, peer, errors < 1.01 and worst < 1e-5, f"{errors:.3f} of its error on new rows")


def _many_levels(count: int = 100_000, penalty: float = 10.0) -> Row:
    from glum import GeneralizedLinearRegressor

    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.standard_normal((count, 3)), columns=["u", "v", "w"])
    eta = table.to_numpy() @ [0.2, -0.1, 0.1]
    for name, levels in (("a", 300), ("b", 50)):
        codes = rng.integers(levels, size=count)
        table[name], eta = pd.Categorical(codes), eta + 0.3 * rng.standard_normal(levels)[codes]
    y = rng.poisson(np.exp(eta))
    counts = table.assign(y=y)
    model = partial(rz.poisson, "y ~ u + v + w + a + b", counts, prior=rz.priors.Normal(), standardize=False)
    options = {"family": "poisson", "alpha": penalty / count, "l1_ratio": 0, "drop_first": True, "gradient_tol": 1e-8}
    ours, fit = timed(lambda: rz.map_estimate(model(), penalty))
    peer, theirs = timed(lambda: GeneralizedLinearRegressor(**options).fit(table, y))
    gap = np.abs(fit.predict(table[:2000])["mean"] / theirs.predict(table[:2000]) - 1).max()
    return _row(ours, peer, gap < 1e-4, f"means within {gap:.0e}")


def rows(wanted: str) -> Iterator[Row]:
    cases = {
        "cross-validated lasso / LassoCV(cv=10), 5,000 x 1,000": partial(_cross_validated, 5000, 1000),
        "cross-validated lasso / LassoCV(cv=10), 10,000 x 2,000": partial(_cross_validated, 10_000, 2000),
        "logistic lasso path / adelie, 300 x 3,000": partial(_path, 300, 3000, "binary"),
        "logistic lasso path / adelie, 20,000 x 100": partial(_path, 20_000, 100, "binary"),
        "Gaussian lasso path / adelie, 220 x 4,500": partial(_path, 220, 4500, "normal"),
        "Poisson MAP / glum, 100,000 rows, factors of 300 and 50 levels": _many_levels,
    }
    for name, measure in cases.items():
        if wanted in name and (row := measure()):
            yield {"workload": name, **row}
