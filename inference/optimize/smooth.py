"""The mode under a likelihood that is not Gaussian: Newton steps in theta, and in its own parameters."""

import numpy as np

from regzoo.models.errors import NoAnswerError
from regzoo.models.likelihoods import Location
from regzoo.models.model import Model
from regzoo.models.types import Array, Parameters

from ..density.joint import coefficient_log_prior
from ..density.row_sums import RowSums
from ..existence.proper import prior_loc
from .mode import Mode
from .newton import ascend, is_costly, newton, starting_point, warm_start
from .penalised import solve
from .penalty import Weights, no_weights, tuned_group, weights_for

# A parameter that has moved this many e-folds from its start is on its way to zero or infinity.
_RUNAWAY = {True: 8.0, False: 13.0}


def least_squares_start(model: Model) -> tuple[Array, float]:
    """A lightly ridged fit and its residual sd, which need no pass over the rows."""
    factor = model.factor
    ridge = np.einsum("ij,ij->j", factor.root, factor.root) * (1e-8 if model.n > 2 * model.size else 0.1) + 1e-100
    ridge[: int(model.intercept)] = 0
    weights = Weights(np.zeros(model.size), ridge, prior_loc(model))
    theta = np.array([solve(target, weights) for target in factor.by_target()])
    return theta.reshape(model.shape), float(np.sqrt(np.mean((factor.residual(theta) ** 2).sum(axis=1)) / model.n))


def initial_values(model: Model) -> tuple[Array, Parameters]:
    likelihood = model.likelihood
    theta, sd = least_squares_start(model) if isinstance(likelihood, Location) else (starting_point(model), 1.0)
    learned = {name: likelihood.initial(name, sd) for name in likelihood.parameters if name in model.positives}
    return theta, likelihood.parameters | learned


def smooth_mode(model: Model, penalty: float | None, *, with_prior: bool, answer: str) -> tuple[Mode, Weights]:
    theta, parameters = initial_values(model)
    if not isinstance(model.likelihood, Location) or "sigma" not in model.positives:
        return _climb(model, theta, parameters, penalty, with_prior, answer)[1:]
    # Heavy tails can give a second mode, which ignores points that pull least squares their way.
    found, failure = [], None
    for start in (parameters, parameters | {"sigma": parameters["sigma"] / 10}):
        try:
            found.append(_climb(model, theta, start, penalty, with_prior, answer))
        except NoAnswerError as error:
            failure = failure or error
    if failure and not found:
        raise failure
    return max(found, key=lambda fit: fit[0])[1:]


def _climb(
    model: Model, theta: Array, parameters: Parameters, penalty: float | None, with_prior: bool, answer: str
) -> tuple[float, Mode, Weights]:
    sums, volume = RowSums(model), with_prior and model.has_volume_prior
    names = [name for name in model.positives if name != "scale"]
    tuned = None if penalty is None else tuned_group(model)

    def height(logs: Array) -> Array:
        """As a function of the logs of the likelihood's parameters, at the present theta."""
        own = parameters | {name: np.exp(logs[:, [at]]) for at, name in enumerate(names)}
        thetas = np.broadcast_to(theta, (len(logs), len(theta)))
        total = sums.value(thetas, own) + (sums.log_volume(thetas, own) if volume else 0)
        if with_prior:
            total += sum(coefficient_log_prior(group, thetas, own) for group in model.groups if group is not tuned)
            total += sum(model.positives[name].positive_log_density(own[name][:, 0]) for name in names) + logs.sum(1)
        return total

    first = logs = np.log([parameters[name] for name in names])
    for count in range(500):
        weights = weights_for(model, parameters, penalty) if with_prior else no_weights(model)
        theta = theta if count else warm_start(model, weights, theta, parameters)
        try:
            theta, information = newton(sums, weights, theta, parameters, answer=answer, volume=volume)
        except NoAnswerError:
            # On its way to zero, a parameter can defeat Newton's method before it reaches the limit below.
            _refuse_runaway(model, names, logs - first, 0.25, answer)
            raise
        previous, logs = logs, ascend(height, logs) if names else logs
        if np.abs(logs - previous).max(initial=0) < 1e-7:
            parameters |= dict(zip(names, np.exp(logs).tolist(), strict=True))
            mode = Mode(
                theta[None], parameters, weights.curvature(theta)[None], None if is_costly(model) else information
            )
            return (
                float(height(logs[None])[0]) - weights(theta) * bool(tuned) if names else 0.0,
                mode,
                weights,
            )
        _refuse_runaway(model, names, logs - first, 1.0, answer)
        parameters = parameters | dict(zip(names, np.exp(logs).tolist(), strict=True))
    raise NoAnswerError(f"{answer}: the search over {', '.join(names)} did not settle. Fix them at chosen values.")


def _refuse_runaway(model: Model, names: list[str], moves: Array, patience: float, answer: str) -> None:
    for name, moved in zip(names, moves.tolist(), strict=True):
        if abs(moved) > patience * _RUNAWAY[moved > 0]:
            where = "infinity" if moved > 0 else "zero"
            raise NoAnswerError(f"{answer}: {name} runs to {where}. {model.likelihood.unbounded(name, moved > 0)}")
