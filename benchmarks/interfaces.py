"""The same fit through each interface: the command line from a cold start, formulas, and diagnostics."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from io import StringIO
from pathlib import Path
from typing import Any

import arviz_stats
import numpy as np
import pandas as pd

import regzoo as rz

from .common import Row, data, duration, ratio, timed, verdict

_BAMBI = """
import sys, arviz, bambi, pandas
fit = bambi.Model(sys.argv[2], pandas.read_csv(sys.argv[1])).fit(chains=4, random_seed=1, progressbar=False)
print(arviz.summary(fit, round_to="none")["mean"]["x0"])
"""


def _output(*arguments: str) -> str:
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True, check=True).stdout


def _table(count: int, columns: int) -> pd.DataFrame:
    x, y = data(count, columns)
    return pd.DataFrame(x).add_prefix("x").assign(y=y)


def _row(name: str, own: Any, theirs: Any, target: str, tolerance: float = 1e-9) -> Row:
    (ours, answer), (peer, truth) = timed(own, 4), timed(theirs, 4)
    gap = np.abs(np.asarray(answer, dtype=float) / np.asarray(truth, dtype=float) - 1).max()
    return {
        "workload": name,
        "ours": duration(ours),
        "peer": duration(peer),
        "ratio": ratio(peer / ours),
        "target": target,
        "same answer": verdict(gap < tolerance, f"{gap:.0e}"),
    }


def _cases(file: str) -> Iterator[tuple[Any, ...]]:
    import statsmodels.formula.api as smf

    formula = "y ~ x0 + x1 + x2 + x3 + x4"
    _table(200, 5).to_csv(file, index=False)
    yield (
        "regzoo fit, whole process / bambi script",
        lambda: _posterior_mean(_output("-m", "regzoo", "fit", file, formula, "--seed", "1", "--format", "csv")),
        lambda: _output("-c", _BAMBI, file, formula).split()[-1],
        "3",
        0.05,
    )

    x, y = data(500, 10)
    draws = rz.sample(rz.ridge(x, y), seed=1).idata.posterior.dataset

    def checks() -> float:
        arviz_stats.rhat(draws), arviz_stats.ess(draws, method="tail")
        return min(float(values.min()) for values in arviz_stats.ess(draws).values())

    yield (
        "sample with diagnostics, 500 x 10 / ArviZ's checks alone",
        lambda: rz.sample(rz.ridge(x, y), seed=1).diagnostics.ess_bulk,
        checks,
        "1",
        0.01,
    )

    for count in (500, 200_000):
        table = _table(count, 20).assign(g=lambda frame: np.array(list("abcde"))[np.arange(len(frame)) % 5])
        spelled = "y ~ g + " + " + ".join(table.columns[:20])
        yield (
            f"formula, {count:,} x 20 and a factor / statsmodels",
            lambda table=table, spelled=spelled: rz.mle(rz.linear(spelled, table)).coef,
            lambda table=table, spelled=spelled: smf.ols(spelled, table).fit().params,
            "",
        )
    words = np.random.default_rng(0).choice(["north", "South East", "west 2", "centre"], (len(table), 8))
    labels = pd.DataFrame(words).add_prefix("g").assign(y=table["y"])
    counts = (100 * table.iloc[:, :5].abs()).astype(int).add_prefix("n")
    mixed = pd.concat([table.iloc[:, :5].round(2), counts, labels.iloc[:, 5:]], axis=1)
    for kind, whole in {"fractions": table, "mixed": mixed, "labels": labels}.items():
        for count in (20_000, 200_000):
            whole[:count].to_csv(file, index=False)
            yield (
                f"read_table, {count:,} x {whole.shape[1]}, {kind} / pandas.read_csv",
                lambda: rz.read_table(file)["y"],
                lambda: pd.read_csv(file)["y"],
                "1",
            )


def _posterior_mean(text: str) -> float:
    return float(pd.read_csv(StringIO(text), index_col=0)["posterior_mean"]["x0"])


def rows(wanted: str) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        yield from (_row(*case) for case in _cases(str(Path(folder, "table.csv"))) if wanted in case[0])
