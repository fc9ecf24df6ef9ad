"""Holding the other predictors still while one or two vary."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from regzoo.models.data.block import Block
from regzoo.models.formula.parsing import columns_of
from regzoo.models.model import Model
from regzoo.models.types import Array

from .names import plain
from .variables import all_groups, grouping_columns, is_label

_OCCURS = "(occurs)"
_MOST_OBSERVATIONS = 20_000


def holding_others(model: Model, frame: pd.DataFrame, varied: dict[str, Any]) -> pd.DataFrame:
    """Rows in which only `varied` change. Numbers are held at their median, and labels at the commonest."""
    count = len(next(iter(varied.values())))
    held = {
        name: pd.Categorical([column.mode().iloc[0]] * count)
        if is_label(column)
        else np.full(count, column.quantile(0.5, interpolation="lower"))
        for name, column in frame.items()
    }
    grid, settled = pd.DataFrame(held | varied), set(varied)
    for tied in _tied(model, frame):
        # A nested level exists only within its parent, so they are held together, at the commonest that occurs.
        keys, free = [name for name in tied if name in settled], [name for name in tied if name not in settled]
        cells = (
            frame.groupby(tied, observed=True).size().sort_values(ascending=False, kind="stable").index.to_frame(False)
        )
        if keys:
            chosen = grid[keys].merge(cells.drop_duplicates(keys).assign(**{_OCCURS: True}), "left", keys)
            # Where the varied levels never occur together, a gap makes the prediction a gap.
            grid.loc[chosen[_OCCURS].isna().to_numpy(), keys] = np.nan
        else:
            chosen = cells.iloc[np.zeros(count, int)]
        for name in free:
            grid[name] = chosen[name].array
        settled.update(tied)
    return grid


def _tied(model: Model, frame: pd.DataFrame) -> list[list[str]]:
    """Sets of factors of which only some combinations exist, largest first."""
    terms = [term for encoder in (model.encoder, *model.encoder.further.values()) for term in encoder.terms]
    joint = [part.variable.crossed for term in terms for part in term if part.variable.crossed]
    sets = [columns_of(own) for own in (*joint, *(group.grouping.by for group in all_groups(model)))]
    sets = [own for own in sets if len(own) > 1 and all(is_label(frame[name]) for name in own)]
    return sorted(sets, key=len, reverse=True)


def typical_extras(model: Model, block: Block) -> dict[str, Any]:
    """Frequencies and sampling weights do not bear on a new observation."""
    extras = {
        "offset": block.offset,
        "weights": block.weights if model.likelihood.additive and not model.has_sampling_weights else None,
    }
    return {name: float(np.median(values)) for name, values in extras.items() if values is not None}


def observations(model: Model) -> Array:
    """The positions of the rows, each as often as its frequency. Of very many, evenly spaced ones."""
    frequencies = model.rows.loaded("This plot").block.weights
    if frequencies is None or not model.counts_observations:
        return np.arange(model.n)
    ends = np.cumsum(frequencies)
    count = max(min(round(ends[-1]), _MOST_OBSERVATIONS), model.n)
    return np.searchsorted(ends, (np.arange(count) + 0.5) * ends[-1] / count)


def share(block: Block) -> Array:
    return block.response if block.trials is None else block.response / np.where(block.trials, block.trials, np.nan)


def probability_name(model: Model, label: str) -> str:
    return f"P({plain(model.targets[0], 20)} = {plain(label, 18)})"


def response_name(model: Model, target: int) -> str:
    if model.success:
        return probability_name(model, model.success)
    if model.likelihood.classes:
        return "probability"
    return "probability of success" if model.likelihood.binary else plain(model.targets[target], 44)


def held_note(model: Model, frame: pd.DataFrame, varied: Iterable[str], effects: bool) -> str:
    others = set(frame) - set(varied) - (set() if effects else grouping_columns(model))
    sentences = ["Other predictors are held at their median or commonest level."] if others else []
    if all_groups(model) and not effects:
        sentences.append("Group effects are at zero, as for a typical group.")
    return " ".join(sentences)
