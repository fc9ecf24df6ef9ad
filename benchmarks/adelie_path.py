"""Time one lasso path in adelie, which needs an older NumPy and so runs in an environment of its own.

`python -m benchmarks.adelie_path problem.npz answer.npz`
"""

import sys

import adelie
import numpy as np

from .common import timed


def main(problem: str, answer: str) -> None:
    given = np.load(problem)
    x, y, penalties = np.asfortranarray(given["x"]), given["y"], given["penalties"]
    family = adelie.glm.binomial if given["binary"] else adelie.glm.gaussian
    options = {"lmda_path": penalties / len(y), "tol": 1e-9, "early_exit": False, "progress_bar": False}
    seconds, state = timed(lambda: adelie.grpnet(x, family(y), **options))
    np.savez(answer, seconds=seconds, coef=np.column_stack([state.intercepts, state.betas.toarray()]))


if __name__ == "__main__":
    main(*sys.argv[1:])
