"""Data with group effects and a curve, and their marginal likelihood written out densely."""

import numpy as np
import pandas as pd
from scipy import stats


def grouped(rows=120, seed=0):
    rng = np.random.default_rng(seed)
    g, h = rng.integers(8, size=rows), rng.integers(4, size=rows)
    data = pd.DataFrame(
        {
            "x": rng.normal(1, 1, rows),
            "z": rng.uniform(0, 6, rows),
            "g": np.array(list("abcdefgh"))[g],
            "h": h,
            "c": rng.choice(["u", "v"], rows),
            "w": rng.integers(1, 4, rows),
            "shift": rng.normal(0, 0.2, rows),
        }
    )
    level = rng.normal(size=8)[g] + rng.normal(0, 0.6, 4)[h] + rng.normal(0, 0.5, (8, 4))[g, h]
    eta = level + (0.5 + rng.normal(0, 0.5, 8)[g]) * (data["x"] - 1) + np.sin(data["z"])
    return data.assign(
        y=eta + rng.normal(0, 0.5, rows),
        b=rng.binomial(1, 1 / (1 + np.exp(-eta))),
        k=rng.poisson(np.exp(eta / 2) * rng.gamma(2, 0.5, rows)),
    )


def same(labels):
    labels = np.asarray(labels)
    return (labels[:, None] == labels).astype(float)


def dense_fit(y, x, cov):
    """Generalised least squares: the coefficients, their covariance, the log likelihood, and the restricted one."""
    information = x.T @ np.linalg.solve(cov, x)
    coef = np.linalg.solve(information, x.T @ np.linalg.solve(cov, y))
    height = stats.multivariate_normal(x @ coef, cov).logpdf(y)
    return coef, np.linalg.inv(information), height, height - np.linalg.slogdet(information / (2 * np.pi))[1] / 2


DATA = grouped()
