"""The log posterior in NumPy, over theta and the logs of the learned positive parameters."""

from typing import Any

import numpy as np

from regzoo.models.likelihoods import Smooth
from regzoo.models.model import Group, Model
from regzoo.models.priors import Density, Differentiable
from regzoo.models.types import Array, Parameters

from ..existence.proper import prior_loc
from .row_sums import RowSums, sums_for

_STEP = 1e-5
_NUDGE = np.exp(_STEP)


def obstacle(model: Model) -> str | None:
    if model.likelihood.multivariate or not isinstance(model.likelihood, Smooth):
        return f"it has no gradient for a {type(model.likelihood).__name__} likelihood"
    for group in model.groups:
        if not isinstance(group.prior, Differentiable):
            return f"it has no gradient for the {type(group.prior).__name__} prior"
    if not all(isinstance(prior, Density) for prior in model.positives.values()):
        return "a Custom prior is known only through PyMC"
    return None


def spread_of(group: Group, parameters: Parameters) -> Any:
    """What multiplies the group's standard variable."""
    scale = parameters["scale"] if group.learned else group.prior.scale
    return scale * parameters["sigma"] if group.prior.relative else scale


def coefficient_log_prior(group: Group, theta: Array, parameters: Parameters) -> Array:
    """Summed over the last axis. A prior with no marginal density adds nothing."""
    spread = spread_of(group, parameters)
    density = group.prior.log_density((theta[..., group.index] - group.prior.loc) / spread)
    return (density - np.log(spread) * isinstance(group.prior, Density)).sum(axis=-1)


class LogPosterior:
    """Points are rows: theta, then the log of each of `names`. The Jacobian of the logs is included."""

    def __init__(self, model: Model, sums: RowSums | None = None) -> None:
        self.model, self.size, self.sums = model, model.size, sums or sums_for(model)
        self.priors = model.positives
        self.names = list(self.priors)
        self.fixed = {name: value for name, value in model.likelihood.parameters.items() if name not in self.priors}
        self.groups = [group for group in model.groups if group.prior.proper]
        self.volume = model.has_volume_prior
        # Fixed Normal priors are one quadratic, which spares a tight loop some calls.
        self.precision, self.loc = np.zeros(self.size), prior_loc(model)
        for group in [group for group in self.groups if group.gaussian and not (group.learned or group.prior.relative)]:
            self.precision[group.span] = spread_of(group, {}) ** -2.0
            self.groups.remove(group)

    def split(self, points: Array) -> tuple[Array, Parameters]:
        if not self.names:
            return points, self.fixed
        positive = np.exp(points[:, self.size :])
        return points[:, : self.size], self.fixed | {name: positive[:, [at]] for at, name in enumerate(self.names)}

    def join(self, theta: Array, parameters: Parameters) -> Array:
        return np.concatenate([theta, np.log([parameters[name] for name in self.names])])

    def __call__(self, points: Array) -> Array:
        theta, parameters = self.split(points)
        total = self.sums.value(theta, parameters) - (theta - self.loc) ** 2 @ self.precision / 2
        if self.volume:
            total = total + self.sums.log_volume(theta, parameters)
        for group in self.groups:
            total = total + coefficient_log_prior(group, theta, parameters)
        for at, (name, prior) in enumerate(self.priors.items(), self.size):
            total = total + prior.positive_log_density(parameters[name][:, 0]) + points[:, at]
        return np.where(np.isnan(total), -np.inf, total)

    def gradient(self, points: Array) -> Array:
        theta, parameters = self.split(points)
        slope = self.sums.gradient(theta, parameters)
        slope -= (theta - self.loc) * self.precision
        if self.volume:
            slope += self.sums.log_volume_gradient(theta, parameters)
        stretch = {}
        for group in self.groups:
            prior: Any = group.prior
            spread, at = spread_of(group, parameters), group.span
            u = (theta[:, at] - prior.loc if prior.loc else theta[:, at]) / spread
            score = prior.score(u)
            slope[:, at] += score / spread
            if group.learned or prior.relative:
                # The slope of this prior in the log of its spread.
                stretch[group] = -np.einsum("ij,ij->i", u, score) - u.shape[1]
        if not self.names:
            return slope
        return np.column_stack(
            [slope, *(self._positive_slope(name, theta, parameters, stretch) for name in self.names)]
        )

    def _positive_slope(self, name: str, theta: Array, parameters: Parameters, stretch: dict[Group, Array]) -> Array:
        """Differenced, so that no likelihood or positive prior has to differentiate in its own parameters."""
        nudged = np.vstack([parameters[name] * _NUDGE, parameters[name] / _NUDGE])
        height = self.priors[name].positive_log_density(nudged[:, 0])
        if name != "scale":
            twice = {key: np.vstack([value, value]) if np.ndim(value) else value for key, value in parameters.items()}
            arguments = np.vstack([theta, theta]), twice | {name: nudged}
            height = height + self.sums.value(*arguments) + (self.sums.log_volume(*arguments) if self.volume else 0)
        slope = (height[: len(theta)] - height[len(theta) :]) / (2 * _STEP) + 1
        for group, own in stretch.items():
            if (name == "scale" and group.learned) or (name == "sigma" and group.prior.relative):
                slope += own
        return slope
