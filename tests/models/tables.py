"""A small table with columns of every kind, and least squares to compare with."""

import numpy as np
import pandas as pd

RNG = np.random.default_rng(0)
DATA = pd.DataFrame(
    {
        "y": RNG.standard_normal(60),
        "x": RNG.uniform(1, 5, 60),
        "mass (g)": RNG.uniform(1, 5, 60),
        "a.b": RNG.random(60),
        "größe": RNG.random(60),
        "g": RNG.choice(list("pqr"), 60),
        "h": RNG.choice(["u", "v"], 60),
        "k": RNG.choice([4, 10, 6], 60),
    }
)


def least_squares(design, y):
    """The fitted values, whatever the rank of the design."""
    design = np.asarray(design, dtype=float)
    return design @ np.linalg.lstsq(design, y)[0]
