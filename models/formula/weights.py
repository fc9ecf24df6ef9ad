"""What each row stands for: so many observations, or a share of a population."""

from dataclasses import replace

import numpy as np

from ..data.table import Table
from ..types import Array
from .learned import State
from .parsing import Formula

SAMPLING = "sampling_weights"


def with_positive_weights(formula: Formula, table: Table) -> Table:
    for name in formula.extras.keys() & {"weights", SAMPLING}:
        weights = formula.extras[name].evaluate(table, {})
        table.refuse(weights < 0, "The weight is negative", "Weights are zero or more.")
        table = table if weights.all() else table.take(weights > 0)
    return table


def counted(formula: Formula, table: Table, frequencies: bool) -> Table:
    """The table, knowing how many observations each row holds. `frequencies` says whether weights count them."""
    counts = None
    if frequencies and "weights" in formula.extras:
        raw = _numbers(formula, "weights", table)
        # A count that was computed, as a share times a total, is whole only to rounding.
        counts = np.round(raw)
        table.refuse(
            np.abs(raw - counts) > 1e-9 * raw,
            "The weight is not a whole number",
            "Under this likelihood weights= are frequencies: a row of weight 3 counts as three rows. For survey or "
            "inverse-probability weights, use sampling_weights=. For successes out of so many attempts, use trials=.",
        )
    if "trials" in formula.extras:
        # Negative trials are refused when the rows are encoded.
        trials = _numbers(formula, "trials", table).clip(0)
        counts = trials if counts is None else counts * trials
    return table if counts is None or not counts.any() else replace(table, counts=counts)


def _numbers(formula: Formula, name: str, table: Table) -> Array:
    """Ones stand in for anything else, which the encoder refuses."""
    values = formula.extras[name].evaluate(table, {})
    return values if isinstance(values, np.ndarray) and values.ndim == 1 else np.ones(len(table))


def sampling_state(formula: Formula, table: Table) -> State:
    """The mean sampling weight of an observation, as a rule of one node, so that those of partitions merge."""
    mean = np.average(_numbers(formula, SAMPLING, table), weights=table.counts)
    return {"nodes": [float(mean)], "weights": [float(table.observations)]}


def as_weights(extras: dict[str, Array], states: dict[str, State]) -> dict[str, Array]:
    """Sampling weights become the rows' weights, with a mean of 1: their scale says nothing of the sample's size."""
    if SAMPLING not in extras:
        return extras
    mean = np.average(states[SAMPLING]["nodes"], weights=states[SAMPLING]["weights"])
    others = {name: values for name, values in extras.items() if name != SAMPLING}
    return others | {"weights": extras[SAMPLING] / mean}
