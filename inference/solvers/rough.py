"""A point near the middle of the posterior and the curvature there, from which samplers start."""

from dataclasses import dataclass

import numpy as np

from regzoo.models.coordinates import Factor
from regzoo.models.model import Model, remembered
from regzoo.models.types import Array, Parameters

from ..density import LogPosterior, obstacle, spread_of
from ..existence import IMPROPER, flat_index, prior_loc
from ..row_sums import sums_for
from ..separation import refuse_separation
from .newton import ascend, newton
from .penalty import Weights
from .smooth import initial_values


@dataclass(frozen=True, eq=False)
class Rough:
    theta: Array
    given: Parameters
    information: Factor
    precision: Array


@remembered
def rough_fit(model: Model) -> Rough:
    """Each proper prior is stood in for by a Normal that has the same slope near the present point."""
    sums, (theta, given) = sums_for(model), initial_values(model)
    known = obstacle(model) is None
    posterior = LogPosterior(model, sums)
    if model.learned:
        given |= {"scale": 10.0}
    precision = _stand_in(model, None, given)
    for _ in range(6):
        weights = Weights(np.zeros(model.size), precision, prior_loc(model))
        theta, information = newton(
            sums,
            weights,
            theta,
            given,
            answer=IMPROPER,
            volume=model.has_volume_prior,
            tolerance=0.05 / np.sqrt(model.n),
        )
        before = posterior.join(theta, given)[model.size :]
        if group := model.learned:
            size = np.sqrt(np.mean((theta[group.span] - group.prior.loc) ** 2))
            given |= {"scale": max(size / spread_of(group, given | {"scale": 1.0}), 1e-4)}
        logs = posterior.join(theta, given)[model.size :]
        if known and len(logs):
            for _ in range(2):
                logs = ascend(
                    lambda at, theta=theta: posterior(np.hstack([np.tile(theta, (len(at), 1)), at])), logs
                )  # type: ignore[misc]
            given |= dict(zip(posterior.names, np.exp(logs).tolist(), strict=True))
        previous, precision = precision, _stand_in(model, theta, given)
        data = np.einsum("ij,ij->j", information.root, information.root)
        if np.all(np.abs(precision - previous) <= 0.01 * (previous + data)) and np.all(
            np.abs(logs - before) < 0.05
        ):
            break
    return Rough(theta, given, information, precision)


def _stand_in(model: Model, theta: Array | None, given: Parameters) -> Array:
    precision = np.zeros(model.size)
    for group in model.groups:
        if group.prior.proper:
            spread, score = spread_of(group, given), getattr(group.prior, "score", np.negative)
            u = (
                1.0
                if theta is None
                else np.maximum(np.abs(theta[group.span] - group.prior.loc) / spread, 0.7)
            )
            precision[group.span] = -score(u) / u / spread**2
    return precision


def require_overlap(model: Model) -> None:
    """Raise if flat-prior coefficients of a discrete likelihood can run to infinity."""
    flat = flat_index(model)
    if model.intercept and flat.tolist() == [0]:
        if not np.isfinite(model.likelihood.link(float(model.response_mean[0]))):
            refuse_separation(model, flat, IMPROPER)
    elif len(flat):
        # Newton's method checks for separation when it is slow to converge.
        rough_fit(model)
