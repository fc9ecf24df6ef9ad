"""How far off eta may be, where leave-one-out chose the degree or the components."""

import numpy as np

from regzoo.models.data.block import Block
from regzoo.models.data.columns import Columns
from regzoo.models.model import Model
from regzoo.models.types import Array


def rival_gaps(model: Model, design: Block) -> Array:
    """By rival, target or predictor, and row. A further predictor has no basis to choose, and so no gaps."""
    if model.rivals is None or design.encoded is None:
        return np.zeros((0, len(model.targets) * model.predictor.copies + len(design.further), len(design)))
    dense = np.column_stack([np.ones(len(design)), model.rivals.basis.features(design.encoded)])
    gaps = Columns(dense, design.indexed).times(model.rivals.gaps)
    return np.pad(gaps, ((0, 0), (0, len(design.further)), (0, 0)))


def rival_errors(draws: int, rivals: int) -> Array:
    """The same for every setting of the inputs, and centred so that they move no mean."""
    errors = np.random.default_rng(0).standard_normal((draws, rivals))
    return errors - errors.mean(axis=0)


def with_rivals(eta: Array, gaps: Array) -> Array:
    """Draws of eta, each with an error along the gaps."""
    return eta + np.tensordot(rival_errors(len(eta), len(gaps)), gaps, 1).reshape(eta.shape) if len(gaps) else eta
