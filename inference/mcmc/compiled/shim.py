"""Stands in for `run.mixes_well`."""

import numpy as np

from regzoo.models.types import Array

from ..run import Progress, Run, Struggling


def mixes_well(values: Array) -> bool:
    try:
        Run(values.shape[1], len(values), np.random.default_rng(0), Progress(False), True).require_mixing(values)
    except Struggling:
        return False
    return True
