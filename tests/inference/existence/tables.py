"""A small table, to which each test adds what is wrong with it."""

import pandas as pd

from tests.support import make


def frame(rows=40, kind="normal", seed=0):
    x, y = make(rows, 4, seed, kind)
    return pd.DataFrame(x, columns=list("abcd")).assign(y=y)
