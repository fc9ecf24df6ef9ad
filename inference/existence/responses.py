"""What censoring, further predictors and cutpoints can do to an answer."""

import numpy as np

from regzoo.models.data.block import Block
from regzoo.models.errors import NoAnswerError
from regzoo.models.likelihoods.base import SIGMA
from regzoo.models.likelihoods.censored import Censored
from regzoo.models.likelihoods.extra_zeros import ZERO
from regzoo.models.likelihoods.ordinal import GAPS
from regzoo.models.model import Model, remembered
from regzoo.models.types import Array

from ..density.row_sums import RowSums, design_block
from ..optimize.mode import Mode
from .collinearity import without_priors
from .separation import looks_separated, refuse_separation

# A sigma this small beside the response's sd is on its way to zero.
# Rounding errors can stop a search before that, so less is proof once it has failed.
_NO_NOISE, _NO_NOISE_IF_FAILED = 1e-7, 1e-4
# No row falls on the wrong side of a gap this wide, on the scale of eta, so it may be on its way to infinity.
_WIDE_GAP = 6.0
# Log odds that are on their way to minus infinity, if a search has failed there.
_NO_ZEROS = -15.0


@remembered
def rows_by_censoring(model: Model) -> Array:
    """How many are censored on the left, seen, and censored on the right."""
    if not isinstance(model.likelihood, Censored):
        return np.array([0, model.n, 0])
    return model.rows.reduce(lambda block: np.bincount(block.censoring.astype(int) + 1, minlength=3))  # type: ignore[union-attr]


def refuse_one_sided(model: Model, answer: str, error: type[NoAnswerError] = NoAnswerError) -> None:
    left, seen, right = rows_by_censoring(model)
    if not (seen or (left and right)):
        raise error(
            f"{answer}: every row is censored on the {'left' if left else 'right'}, so the data bound "
            f"{model.targets[0]!r} on one side only. A posterior needs a proper intercept_prior=, and proper priors "
            "on the noise."
        )


def refuse_vanished_sigma(model: Model, theta: Array | None, answer: str, failed: bool = False) -> None:
    """Where sigma has a formula. `theta` is where a search ended."""
    if SIGMA not in model.likelihood.further or theta is None:
        return

    least = np.log((_NO_NOISE_IF_FAILED if failed else _NO_NOISE) * model.fixed[SIGMA])

    def vanished(tile: Block) -> Array:
        return model.predictor.eta(tile, theta)[1] < least

    if not (count := RowSums(model).over_tiles(lambda tile: vanished(tile).sum())):
        return
    rows = f"{count:,} rows"
    if model.rows.in_memory:
        labels = model.rows.unchecked("").index[vanished(design_block(model))]
        rows = f"the rows {', '.join(map(str, labels[:6]))}{f' and {count - 6:,} more' if count > 6 else ''}"
    raise NoAnswerError(
        f"{answer}: sigma runs to zero in {rows}, which the model fits exactly, and to which sigma= gives a scale of "
        "their own. Merge their group with another, use fewer terms in sigma=, or give sigma_prior= a narrower prior."
    )


def refuse_boundary(model: Model, mode: Mode, answer: str) -> None:
    """Raise if the search for the MLE ended only because the likelihood levels off, or has no top."""
    refuse_vanished_sigma(model, mode.theta, answer)
    plain, predictor = without_priors(model), model.predictor
    determined = np.setdiff1d(predictor.population, predictor.redundant)
    has_wide_gap = np.max(mode.parameters.get(GAPS, 0)) > _WIDE_GAP
    if has_wide_gap or (mode.information and looks_separated(model, mode.information, determined)):
        refuse_separation(plain, plain.predictor.population, answer, with_gaps=True)
    of_zeros = predictor.index(lambda term: term.predictor == ZERO and not term.integrated)
    if mode.information and looks_separated(model, mode.information, of_zeros):
        raise _zeros_run_off(model, answer)


def _zeros_run_off(model: Model, answer: str) -> NoAnswerError:
    return NoAnswerError(
        f"{answer}: in all rows or in some, {model.targets[0]!r} has no more zeros than its counts explain, so the "
        "log odds of an extra zero run to minus infinity. Use fewer terms in zero=, or drop it. The model's prior "
        "prevents this in the MAP and the posterior."
    )


def explain_failure(model: Model, failure: Exception, answer: str) -> NoAnswerError:
    """Raise the cause of a failed search for the MLE if it can be found, and otherwise give the error to raise."""
    plain, theta = without_priors(model), getattr(failure, "theta", None)
    refuse_vanished_sigma(model, theta, answer, failed=True)
    if model.likelihood.separable:
        refuse_separation(plain, plain.predictor.population, answer, with_gaps=True)
    if ZERO in model.likelihood.further and theta is not None:
        least = RowSums(model).over_tiles(lambda tile: model.predictor.eta(tile, theta)[1].min(), np.minimum)
        if not least > _NO_ZEROS:
            return _zeros_run_off(model, answer)
    return NoAnswerError(f"{answer}: {failure}")
