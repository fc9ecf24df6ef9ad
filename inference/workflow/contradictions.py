"""Whether the other answers show that the draws are wrong, however well their chains agree."""

from dataclasses import replace

import numpy as np

from ..density.joint import LogPosterior, obstacle
from ..optimize.newton import NotConverged
from ..optimize.settle import settle
from ..results.closed_form import ClosedForm
from ..results.estimate import Estimate
from ..results.fit import stacked
from ..results.posterior import Posterior

# With fewer effective draws, their standard errors are too rough to judge by.
_LEAST_ESS = 100
# A mode that is so far below another in log mass may go unvisited.
_LIGHT = 3.0


def contradictions(posterior: Posterior, mode: Estimate | None, exact: ClosedForm | None) -> list[str]:
    if exact and len(exact.mean) and (term := _disagreement(posterior, exact)):
        return [
            f"The answers contradict each other: the draws of {term!r} are further from the closed form than "
            "chance allows. Trust the closed form."
        ]
    with np.errstate(all="ignore"):
        if mode and not exact and _misses(posterior, mode):
            return [
                "The answers contradict each other: the MAP is at a mode that holds much of the mass, and the "
                "draws never go there. Do not trust the draws."
            ]
    return []


def _disagreement(posterior: Posterior, exact: ClosedForm) -> str | None:
    """The coefficient whose draws are the furthest from the closed form, in mean or in either tail, if too far."""
    mean = stacked(exact.mean).to_numpy()
    checks = posterior.diagnostics.table.iloc[: len(mean)]
    ess = np.minimum(checks["ess_bulk"], checks["ess_tail"]).to_numpy()
    gap = np.abs(stacked(posterior.mean).to_numpy() - mean) / checks["mcse_mean"].to_numpy()
    gap = np.where(np.isfinite(stacked(exact.sd).to_numpy()), gap, 0)

    if exact.model.rivals is not None:
        # The draws are of the chosen degree or components alone, so the intervals must be too.
        exact = ClosedForm(replace(exact.model, rivals=None))
    bounds, first = exact.interval(0.8).to_numpy(), 0
    for batch in posterior.batches():
        own = slice(first, first + len(batch))
        if first < len(mean):
            for share in (batch < bounds[own, 0, None, None], batch > bounds[own, 1, None, None]):
                # On this scale a share's standard error is the same everywhere.
                angle = np.arcsin(np.sqrt(share.mean(axis=(1, 2)))) - np.arcsin(np.sqrt(0.1))
                gap[own] = np.fmax(gap[own], 2 * np.abs(angle) * np.sqrt(ess[own]))
        first = own.stop
    gap = np.where(ess >= _LEAST_ESS, np.nan_to_num(gap), 0)
    # Five standard errors, and more where there are many chances to exceed them.
    return posterior.labels[gap.argmax()] if gap.max() ** 2 > 25 + 2 * np.log(len(gap)) else None


def _misses(posterior: Posterior, estimate: Estimate) -> bool:
    """Whether the MAP leads to a mode that no draw is near, and that is about as heavy as theirs, or heavier."""
    model = posterior.model
    # With effects the MAP is a mode of the marginal posterior, which the search below cannot judge.
    if model.predictor.effects:
        return False
    if obstacle(model) or model.predictor.width > 1 or len(posterior.flat_theta) < _LEAST_ESS:
        return False
    theta, peak = posterior.flat_theta[:, 0], estimate.mode.theta[0]
    direction = model.least_squares.gram_times(peak - theta.mean(axis=0))
    among = np.all((theta.min(axis=0) <= peak) & (peak <= theta.max(axis=0)))
    if among and peak @ direction <= np.max(theta @ direction):
        return False
    density = LogPosterior(model)
    medians = {name: np.median(draws, axis=(0, 1)) for name, draws in posterior.parameters.items()}
    try:
        found = settle(density, (peak[None], estimate.mode.parameters))
        drawn = settle(density, (np.median(theta, axis=0)[None], model.fixed | medians))
    except NotConverged:
        return False
    unvisited = found.squared_distance(theta).min() > 2 * model.size + 4
    return bool(unvisited and found.is_apart_from(drawn) and found.log_mass > drawn.log_mass - _LIGHT)
