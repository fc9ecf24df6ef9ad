"""The modes of the posterior that matter, from which samplers start."""

import heapq
from dataclasses import dataclass
from itertools import combinations, count

import numpy as np

from regzoo.models.model import Model, remembered
from regzoo.models.types import Array

from ..density.joint import LogPosterior, obstacle
from .flips import flips, heavy_mask, heavy_terms, pattern_of, point_for, with_stand_ins
from .initial import Point, initial_point
from .newton import NotConverged
from .resistant import may_ignore_rows
from .settle import Start, settle
from .starts import at_the_prior, may_conflict, resistant_points, scales_in_conflict

# A mode this far below the heaviest in log mass does not matter.
_NEGLIGIBLE = 12.0
_MOST_MODES, _MOST_PATTERNS = 32, 120


@dataclass(frozen=True, eq=False)
class Modes:
    """`starts` matter, the heaviest first. `complete` is false if more of them do than the search can list."""

    starts: list[Start]
    collapsed: list[Start]
    complete: bool = True

    @property
    def shares(self) -> Array:
        """Of the mass, by Laplace's approximation."""
        if len(self.starts) == 1:
            return np.ones(1)
        masses = np.exp([start.log_mass - self.starts[0].log_mass for start in self.starts])
        return masses / masses.sum()


def _prior_may_conflict(model: Model) -> bool:
    dense = model.coordinates.levels is None and model.n > model.size
    return may_conflict(model) and dense and not model.predictor.learned and obstacle(model) is None


def _has_heavy_prior(model: Model) -> bool:
    return bool(heavy_terms(model)) and not model.predictor.effects and obstacle(model) is None


def may_have_several_modes(model: Model) -> bool:
    if model.predictor.effects:
        return False
    model = with_stand_ins(model)
    heavy = may_ignore_rows(model) or _has_heavy_prior(model)
    return heavy or _prior_may_conflict(model) or bool(scales_in_conflict(model))


def sampler_starts(model: Model) -> list[Start]:
    """One for each mode that may hold some of the mass, the heaviest first."""
    return posterior_modes(model).starts


@remembered
def posterior_modes(model: Model) -> Modes:
    model = with_stand_ins(model)
    settled = _settled(model)
    collapsed = [start for start in settled if start.collapsed]
    starts = _apart([start for start in settled if not start.collapsed]) or collapsed[:1]
    complete = True
    if _has_heavy_prior(model):
        starts, complete = _with_flips(starts, by_mass=True)
    if len(starts) > 1:
        starts.sort(key=lambda start: -start.log_mass)
        starts = [start for start in starts if start.log_mass > starts[0].log_mass - _NEGLIGIBLE]
    return Modes(starts[:_MOST_MODES], collapsed, complete)


def highest_points(model: Model) -> list[Point]:
    """Near the few highest modes. A narrow one can be the highest and yet hold none of the mass."""
    model = with_stand_ins(model)
    starts = _apart([start for start in _settled(model) if not start.collapsed])
    if starts and _has_heavy_prior(model):
        starts = _with_flips(starts, by_mass=False)[0]
    return [(start.theta, start.parameters) for start in sorted(starts, key=lambda start: -start.height)[:3]]


@remembered
def _settled(model: Model) -> list[Start]:
    """Where each starting point leads."""
    posterior = LogPosterior(model)
    if model.predictor.effects:
        return [settle(posterior, initial_point(model), from_theta=False)]
    points = resistant_points(model, only_far=True)
    if _prior_may_conflict(model):
        points.append(at_the_prior(model))
    from_theta = _prior_may_conflict(model) or _has_heavy_prior(model)
    starts, failures = [], []
    for point, own in [(initial_point(model), from_theta), *((point, True) for point in points)]:
        try:
            starts.append(settle(posterior, point, from_theta=own))
        except NotConverged as failure:
            failures.append(failure)
    if not starts:
        raise failures[0]
    peaks = scales_in_conflict(model)
    for size in range(1, min(len(peaks), 3) + 1):
        for held in map(dict, combinations(peaks.items(), size)):
            fitted = starts[0].theta, starts[0].parameters
            starts.append(settle(posterior, fitted, from_theta=False, held=held))
            if _has_heavy_prior(model):
                starts.append(settle(posterior, initial_point(model), held=held))
    if _has_heavy_prior(model) and not peaks:
        heavy = heavy_mask(model)
        starts += [settle(posterior, point_for(starts[0], pattern)) for pattern in (heavy, np.zeros_like(heavy))]
    return starts


def _apart(starts: list[Start]) -> list[Start]:
    """The highest of those at each mode."""
    if len(starts) < 2:
        return starts
    kept: list[Start] = []
    for start in sorted(starts, key=lambda start: -start.height):
        if all(start.is_apart_from(other) for other in kept):
            kept.append(start)
    return kept


def _with_flips(starts: list[Start], by_mass: bool) -> tuple[list[Start], bool]:
    """A best-first search over patterns, and whether what it left untried is under 1% of the mass."""

    def score(start: Start) -> float:
        return start.log_mass if by_mass else start.height

    found, order = list(starts), count()
    tried = {pattern_of(start).tobytes() for start in starts}
    listed = set(tried)
    waiting: list[tuple[float, int, Start, Array]] = []

    def add_neighbours(start: Start) -> None:
        for gain, pattern in flips(start, by_mass):
            heapq.heappush(waiting, (-score(start) - gain, next(order), start, pattern))

    for start in starts:
        add_neighbours(start)
    # Each pattern costs several factorisations.
    most = _MOST_PATTERNS if starts[0].theta.size <= 200 else _MOST_PATTERNS // 8
    margin = _NEGLIGIBLE if by_mass else 3.0
    while waiting and -waiting[0][0] > max(map(score, found)) - margin and len(tried) < most:
        _, _, origin, pattern = heapq.heappop(waiting)
        if pattern.tobytes() in tried:
            continue
        tried.add(pattern.tobytes())
        held = {name: origin.parameters[name] for name in scales_in_conflict(origin.posterior.model)}
        start = settle(origin.posterior, point_for(origin, pattern), held=held)
        if pattern_of(start).tobytes() not in listed and not start.collapsed and start.is_apart_from(origin):
            listed.add(pattern_of(start).tobytes())
            found.append(start)
            add_neighbours(start)

    scores = np.sort([score(start) for start in found])[::-1]
    untried = {pattern.tobytes(): -guess for guess, _, _, pattern in waiting if pattern.tobytes() not in tried}
    left_out = np.logaddexp.reduce([-np.inf, *scores[_MOST_MODES:], *untried.values()])
    return found, bool(left_out < np.logaddexp.reduce(scores) + np.log(1e-2))
