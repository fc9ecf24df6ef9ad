"""The first posterior after installing, when nothing has been compiled: a whole process, against a bambi script."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import pandas as pd

from .common import Row, clock, data, duration, ratio, verdict

_FORMULA = "y ~ " + " + ".join(f"x{at}" for at in range(10))
_OURS = """
import sys, pandas, regzoo
posterior = regzoo.sample(regzoo.{preset}(sys.argv[2], pandas.read_csv(sys.argv[1])), seed=1)
print(posterior.summary()["mean"]["sigma"])
"""
_BAMBI = """
import sys, arviz, bambi, pandas
from bambi import Prior
model = bambi.Model(sys.argv[2], pandas.read_csv(sys.argv[1]), priors={{"common": {prior}}})
fit = model.fit(chains=4, random_seed=1, progressbar=False)
print(arviz.summary(fit, round_to="none")["mean"]["sigma"])
"""
# bambi gives each term a scale of its own, so these are the nearest priors that it can say in a line.
_PRIORS = {
    "lasso": 'Prior("Laplace", mu=0, b=0.3)',
    "horseshoe": 'Prior("Normal", mu=0, sigma=Prior("HalfCauchy", beta=0.1))',
}


def _sigma(script: str, table: Path, cache: Path) -> float:
    caches = {"NUMBA_CACHE_DIR": str(cache), "PYTENSOR_FLAGS": f"base_compiledir={cache}"}
    command = [sys.executable, "-c", script, str(table), _FORMULA]
    finished = subprocess.run(command, capture_output=True, text=True, check=True, env=os.environ | caches)
    return float(finished.stdout.split()[-1])


def rows(wanted: str) -> Iterator[Row]:
    x, y = data(200, 10, effects=3)
    with tempfile.TemporaryDirectory() as folder:
        table = Path(folder) / "table.csv"
        pd.DataFrame(x).add_prefix("x").assign(y=y).to_csv(table, index=False)
        for preset, prior in _PRIORS.items():
            if wanted not in preset:
                continue
            ours, sigma = clock(partial(_sigma, _OURS.format(preset=preset), table, Path(folder) / preset))
            theirs = partial(_sigma, _BAMBI.format(prior=prior), table, Path(folder) / f"bambi_{preset}")
            peer, their_sigma = clock(theirs)
            yield {
                "workload": f"first {preset}, 200 x 10",
                "ours": duration(ours),
                "bambi": duration(peer),
                "ratio": ratio(peer / ours),
                "bambi's second run": duration(clock(theirs)[0]),
                "target": "1",
                "same answer": verdict(abs(sigma / their_sigma - 1) < 0.05, f"sigma {sigma:.3f}, {their_sigma:.3f}"),
            }
