"""The same questions through bambi's `interpret`, on 4,000 draws of a logistic regression of 3,000 rows."""

import logging
from collections.abc import Iterator

import numpy as np
import pandas as pd

import regzoo as rz

from .common import Row, data, duration, ratio, timed, verdict

_FORMULA = "y ~ x0 * g + x1"


def rows(wanted: str) -> Iterator[Row]:
    import bambi

    logging.disable(logging.INFO)
    x, y = data(3000, 3, "binary")
    frame = pd.DataFrame({"x0": x[:, 0], "x1": x[:, 1], "g": np.where(x[:, 2] > 0, "b", "a"), "y": y.astype(int)})
    ours = rz.sample(rz.logistic(_FORMULA, frame), seed=1, progress=False)
    model = bambi.Model(_FORMULA, frame, family="bernoulli")
    theirs = model.fit(chains=4, random_seed=1, progressbar=False)
    questions = {
        "average contrast": (
            lambda: rz.contrast(ours, "g"),
            lambda: bambi.interpret.comparisons(model, theirs, contrast="g", average_by="all"),
        ),
        "average slope": (
            lambda: rz.slopes(ours, inputs="x0"),
            lambda: bambi.interpret.slopes(model, theirs, wrt="x0", average_by="all"),
        ),
        "average prediction": (
            lambda: rz.average(ours),
            lambda: bambi.interpret.predictions(model, theirs, average_by="all"),
        ),
    }
    for name, (ask_ours, ask_theirs) in questions.items():
        if wanted in name:
            (own_time, own), (peer_time, peer) = timed(ask_ours), timed(ask_theirs)
            gap = abs(own["mean"].item() - peer.summary["estimate"].item()) / own["sd"].item()
            yield {
                "question": name,
                "ours": duration(own_time),
                "bambi": duration(peer_time),
                "ratio": ratio(peer_time / own_time),
                "agrees": verdict(gap < 0.2, f"{gap:.2f} sd apart"),
            }
