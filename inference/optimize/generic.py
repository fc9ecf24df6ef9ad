"""The mode under any smooth prior, through PyTensor's gradients of the model's own graph."""

from itertools import compress
from typing import Any

import numpy as np
import pymc as pm
import pytensor
from pymc.pytensorf import join_nonshared_inputs
from scipy.optimize import minimize

from regzoo.models.errors import NoAnswerError
from regzoo.models.graph import graph_by_term
from regzoo.models.likelihoods import Normal, Poisson
from regzoo.models.likelihoods.censored import Censored
from regzoo.models.model import Model
from regzoo.models.parameters import Positive
from regzoo.models.types import Array

from .graph_start import starting_values
from .initial import initial_point
from .mode import Mode
from .penalty import loss_unit
from .sampler_starts import highest_points, may_have_several_modes

# Compiling would take longer than the whole search.
_INTERPRETED = pytensor.compile.get_mode("FAST_COMPILE").including("stabilize")


def generic_mode(model: Model) -> Mode:
    graph = graph_by_term(model, centred=True)
    names = ["theta", *(own.name for own in model.learned)]
    reported = graph.replace_rvs_by_values([graph[name] for name in names])
    positive = [own.constraint == Positive() for own in model.learned]
    logs = sum(pm.math.log(value).sum() for value in compress(reported[1:], positive))
    # The mode is taken relative to the Jeffreys measure of the noise, which is flat in log sigma.
    loss = -(graph.logp(jacobian=False) + logs)

    points = highest_points(model) if may_have_several_modes(model) else []
    values = [starting_values(model, graph, point) for point in points or [initial_point(model)]]
    starts = [_point(graph, own) for own in [{}, *values]]
    (loss, *reported), x = join_nonshared_inputs(starts[0], [loss, *reported], graph.value_vars)
    # The slope of most tail probabilities is a series for each row, which is too slow to interpret.
    has_series = isinstance(model.likelihood, Censored) and not isinstance(model.likelihood.family, Normal | Poisson)
    with_slope = pm.compile([x], [loss, pytensor.grad(loss, x)], mode=None if has_series else _INTERPRETED)
    flat = [np.concatenate([np.ravel(start[v.name]) for v in graph.value_vars]) for start in starts]
    # One start may be all but zero throughout, and so no guide to the size of a step.
    size = float(np.abs(flat).max()) or 1.0
    with np.errstate(all="ignore"):
        found = [
            fit for start in flat if np.isfinite(with_slope(start)[0]) and (fit := _descend(with_slope, start, size))
        ]
    if not found:
        raise NoAnswerError(
            "The search for the mode did not reach a point of zero slope. The prior may have a kink or a pole "
            "there, as Laplace has at zero. Use priors.Laplace for that, or sample()."
        )
    best = min(found, key=lambda fit: fit[0])[1]
    return _as_mode(model, dict(zip(names, pm.compile([x], reported, mode=_INTERPRETED)(best), strict=True)))


def _point(graph: pm.Model, values: dict[str, Array]) -> dict[str, Array]:
    make = pm.initial_point.make_initial_point_fn(model=graph, overrides=values, jitter_rvs=set())
    return make(0)


def _descend(with_slope: Any, x: Array, size: float) -> tuple[float, Array] | None:
    """Quasi-Newton runs, each in coordinates whitened where the last one ended."""

    def whitener(at: Array) -> Array:
        steps = np.diag(1e-6 * np.maximum(np.abs(at), 1e-3 * max(np.abs(at).max(), size)))
        curvature = np.array([with_slope(at + h)[1] - with_slope(at - h)[1] for h in steps]) / (2 * np.diagonal(steps))
        unit = np.abs(np.diagonal(curvature)).clip(1e-200) ** -0.5
        lengths, directions = np.linalg.eigh(np.nan_to_num((curvature + curvature.T) / 2 * unit * unit[:, None]))
        return unit[:, None] * directions / np.sqrt(np.abs(lengths).clip(1e-12))

    for _ in range(8):
        axes, origin = whitener(x), x
        value, slope = with_slope(x)
        if np.abs(slope @ axes).max() < 1e-4:
            return float(value), x - axes @ (slope @ axes)

        def whitened(z: Array, axes: Array = axes, origin: Array = origin) -> tuple[float, Array]:
            value, slope = with_slope(origin + axes @ z)
            return (float(value), slope @ axes) if np.isfinite(value) else (1e300, np.zeros_like(z))

        options = {"gtol": 1e-6, "ftol": 1e-15, "maxiter": 300}
        x = origin + axes @ minimize(whitened, np.zeros_like(x), jac=True, method="L-BFGS-B", options=options).x
    return None


def _as_mode(model: Model, values: dict[str, Array]) -> Mode:
    theta = np.atleast_2d(values.pop("theta").T)
    parameters = model.fixed | {name: value if value.ndim else float(value) for name, value in values.items()}
    curvature = np.zeros_like(theta)
    for term in model.predictor.terms:
        spread = term.spread(parameters)
        u = term.deviation(theta) / spread
        h = 1e-4 * (np.abs(u) + 0.1 * (np.abs(u).max() if np.abs(u).max() > 1e-7 else 1.0))
        down, here, up = term.prior.log_density(np.array([u - h, u, u + h]))
        curvature[:, term.span] = np.nan_to_num((2 * here - up - down) / (h * spread) ** 2, posinf=np.inf).clip(0)
    return Mode(theta, parameters, curvature * loss_unit(model, parameters)[:, None])
