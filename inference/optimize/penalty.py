"""A prior as a penalty: l1 |b - loc| + l2 (b - loc)^2 / 2, coefficient by coefficient."""

from dataclasses import dataclass

import numpy as np

from regzoo.models.errors import ModelError
from regzoo.models.model import Group, Model
from regzoo.models.priors import Penalty
from regzoo.models.types import Array, Parameters

from ..density.joint import spread_of
from ..existence.proper import prior_loc


@dataclass(frozen=True, eq=False)
class Weights:
    l1: Array
    l2: Array
    loc: Array

    def __call__(self, theta: Array) -> float:
        gap = theta - self.loc
        return float(self.l1 @ np.abs(gap) + self.l2 @ gap**2 / 2)

    def curvature(self, theta: Array) -> Array:
        """Of the parabola that touches the penalty at theta. It is infinite at a kink."""
        gap = np.abs(theta - self.loc)
        with np.errstate(divide="ignore", invalid="ignore"):
            return self.l2 + np.where(self.l1 > 0, self.l1 / gap, 0.0)


def has_solver(model: Model) -> bool:
    return all(isinstance(group.prior, Penalty) for group in model.groups)


def tuned_group(model: Model) -> Group:
    """The group that `penalty=` and paths act on: the one with a learned scale, or else the largest."""
    slopes = [group for group in model.groups[int(model.intercept) :] if group.prior.proper]
    if not slopes or not has_solver(model):
        raise ModelError(
            "A penalty needs slopes with a Normal, Laplace or ElasticNet prior, and no other kind but flat. "
            "Use ridge(), lasso() or elastic_net(), or pass prior=."
        )
    return model.learned or max(slopes, key=lambda group: len(group.index))


def l1_l2(group: Group) -> tuple[float, float]:
    assert isinstance(group.prior, Penalty)
    return group.prior.l1_l2


def weights_for(model: Model, parameters: Parameters, penalty: float | None = None, unit: float = 1.0) -> Weights:
    """The negative log prior times `unit`, with `penalty` in place of the tuned group's scale."""
    l1, l2 = np.zeros((2, model.size))
    tuned = None if penalty is None else tuned_group(model)
    for group in model.groups:
        if penalty is not None and group is tuned:
            l1[group.span], l2[group.span] = np.multiply(penalty, l1_l2(group))
        elif group.prior.proper:
            spread, (first, second) = spread_of(group, parameters), l1_l2(group)
            l1[group.span], l2[group.span] = unit * first / spread, unit * second / spread**2
    return Weights(l1, l2, prior_loc(model))


def no_weights(model: Model) -> Weights:
    return Weights(*np.zeros((3, model.size)))
