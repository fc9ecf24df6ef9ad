"""A ridge posterior from Parquet files larger than the workers' memory, against merely reading them."""

import resource
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Client, LocalCluster

import regzoo as rz

from .common import Row, duration, ratio, timed, verdict

_ROWS_PER_FILE, _COLUMNS = 250_000, 20
_COEF = np.linspace(-1, 1, _COLUMNS - 1)


def _write(folder: Path, count: int) -> list[str]:
    rng, files = np.random.default_rng(0), [str(folder / f"{at:03}.parquet") for at in range(count)]
    for file in files:
        x = rng.standard_normal((_ROWS_PER_FILE, _COLUMNS - 1))
        pd.DataFrame(x).add_prefix("x").assign(y=x @ _COEF + rng.standard_normal(len(x))).to_parquet(file)
    return files


def _peak_megabytes() -> float:
    status = Path("/proc/self/status")
    if status.exists():
        # Linux carries ru_maxrss over from the parent process.
        return int(status.read_text().partition("VmHWM:")[2].split()[0]) / 1e3
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def _measure(files: list[str]) -> Row:
    def read() -> int:
        return sum(dask.compute(*map(dask.delayed(len), dd.read_parquet(files).to_delayed())))

    def fit() -> rz.Posterior:
        return rz.sample(rz.ridge("y ~ .", dd.read_parquet(files)), seed=1)

    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "memory_limit": "1GB",
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
    }
    with LocalCluster(**options, silence_logs=60) as cluster, Client(cluster) as client:
        (reading, count), (fitting, posterior) = timed(read), timed(fit)
        peak = max(client.run(_peak_megabytes).values())
    gap = np.abs((posterior.mean[1:] - _COEF) / posterior.sd[1:]).max()
    return {
        "rows x 20": f"{count:,}",
        "reading": duration(reading),
        "ridge posterior": duration(fitting),
        "times reading (target 2)": ratio(fitting / reading),
        "worker peak MB": f"{peak:,.0f}",
        "recovers the truth": verdict(gap < 4.5 and posterior.model.n == count, f"{gap:.1f} sd"),
    }


def rows(wanted: str) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        files = _write(Path(folder), 80)
        yield from (_measure(files[:count]) for count in (8, 24, 80))
