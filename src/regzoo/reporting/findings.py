"""What was found, in sentences for a reader who is no statistician."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import ndtr

from regzoo.inference.results.effects import grouped_terms
from regzoo.inference.results.fit import Fit
from regzoo.inference.workflow.comparison import Comparison
from regzoo.models.beside import beside_coef
from regzoo.models.data.dates import DURATION
from regzoo.models.errors import NoAnswerError
from regzoo.models.formula.censoring import CENSORED
from regzoo.models.formula.parsing import columns_of
from regzoo.models.likelihoods.base import SIGMA
from regzoo.models.model import Model
from regzoo.plots.predictors import LinearPredictor, linear_predictors
from regzoo.plots.variables import all_groups
from regzoo.reporting.changes import Change, changes
from regzoo.reporting.measures import explained
from regzoo.reporting.parts import Part, bullets, text
from regzoo.reporting.reading import listed, scale_in_words

MOST_TARGETS = 4
MOST_SENTENCES = 8
# An input is named if chance alone would give as clear a change less often than this.
_NAMED = 0.05
# It is firm if that holds at this rate for all the inputs together.
_FIRM = 0.01
# Rows times the leave-one-out R² is about the likelihood-ratio statistic less twice the coefficients.
# Noise passes this less than once in a hundred fits.
_BEYOND_CHANCE = 4.0


def findings(comparison: Comparison) -> Iterator[Part]:
    fit, targets = comparison.best, comparison.model.targets
    try:
        shares = explained(comparison)
    except NoAnswerError:
        if not _is_censored(fit.model):
            raise
        shares = pd.DataFrame(np.nan, targets, ["r2", "loo_r2"])
    for at, target in enumerate(targets[:MOST_TARGETS]):
        yield from _of_target(fit, at, shares.loc[target])
    for predictor in linear_predictors(fit.model):
        if predictor.further:
            yield from _of_further(fit, predictor)
    if len(targets) > MOST_TARGETS:
        yield text(f"These are the first {MOST_TARGETS} of {len(targets):,} targets.", "small")


def _of_target(fit: Fit, target: int, shares: pd.Series) -> Iterator[Part]:
    model, reason = fit.model, ""
    try:
        found, left_out = changes(fit, target)
    except NoAnswerError:
        found, left_out = [], []
        reason = "What each input does is not put in words, since the rows are not at hand. See the answers below."
    firm = [change for change in found if change.chance * len(found) < _FIRM]
    beats_average = not shares["loo_r2"] * model.observations <= _BEYOND_CHANCE
    # An offset predicts by itself, and a share that is not known says nothing.
    through_inputs = beats_average and np.isfinite(shares["loo_r2"]) and not _has_offset(model)
    outcome = _outcome(model, target)

    if not model.encoder.reader.formula.factors:
        what = "the share of each class" if model.likelihood.classes else "the average"
        yield text(f"The model has no inputs, so it only estimates {what} of {model.targets[target]}.", "lead")
        return
    if not (firm or through_inputs or (beats_average and (reason or left_out or all_groups(model)))):
        start, what = (
            ("", f"the average of {outcome}") if model.likelihood.further else ("Nothing was found. ", outcome)
        )
        yield text(f"{start}No input shows a link with {what} that chance could not explain.", "lead bad")
        yield text(
            f"{_prediction(model, target, shares, beats_average)} A link too small for these rows may still exist."
        )
        if hints := [change for change in found if change.chance * len(found) < _NAMED]:
            yield text("There is a hint, too weak to rely on:")
            yield bullets([_sentence(model, outcome, change, firm=False) for change in hints])
        return
    yield text(_prediction(model, target, shares, beats_average), "lead" if beats_average else "lead bad")
    named = [change for change in found if change.chance < _NAMED]
    sentences = [_sentence(model, outcome, change, change in firm) for change in named[:MOST_SENTENCES]]
    if sentences := sentences + list(_groups(fit)):
        yield bullets(sentences)
    if rest := named[MOST_SENTENCES:]:
        yield text(f"Smaller links: {listed([change.name for change in rest])}.")
    if unclear := [change.name for change in found if change.chance >= _NAMED]:
        yield text(f"No clear link on average, given the other inputs: {listed(unclear)}.")
    if left_out:
        yield text(f"Not summarised here: {listed(left_out)}. See the answers below.")
    if reason:
        yield text(reason, "missing")
    if named:
        group = " in a typical group" if all_groups(model) else ""
        yield text(
            f"Each change is an average over the rows{group}, with the other inputs as they are. "
            "The true change is in its range with probability 89%. "
            "A number goes from a low value in the data to a high one. A link need not be a cause.",
            "small",
        )


def _of_further(fit: Fit, predictor: LinearPredictor) -> Iterator[Part]:
    """Its terms multiply sigma, or the odds of an extra zero."""
    what = "the spread of the noise" if predictor.further == SIGMA else "the odds of an extra zero"
    smoothed = columns_of([spline.smoothing.x for spline in predictor.encoder.splines])
    rows = fit.summary().loc[beside_coef(fit.model)[predictor.further].rows].set_axis(predictor.terms)
    # The slope of a smoothed input is only its straight part.
    rows = rows.iloc[predictor.slopes].drop(smoothed, errors="ignore")
    is_clear = 2 * ndtr(-(rows["mean"] / rows["sd"]).abs()) < _NAMED
    sentences = []
    for term, (times, lower, upper) in rows.loc[is_clear, ["mean", "lower", "upper"]].map(_multiplier).iterrows():
        sentences.append((str(term), f"one unit of it multiplies {what} by {times} (between {lower} and {upper})."))
    sentences += [(name, f"its link with {what} is a curve, which is drawn below.") for name in smoothed]
    if sentences:
        yield bullets(sentences[:MOST_SENTENCES])
    if rest := [name for name, _ in sentences[MOST_SENTENCES:]]:
        yield text(f"Also linked with {what}: {listed(rest)}.")
    if unclear := list(rows.index[~is_clear]):
        yield text(f"No clear link with {what}: {listed(unclear)}.")


def _multiplier(log: float) -> str:
    """With enough digits to tell it from 1."""
    digits = int(np.clip(2 - np.floor(np.log10(abs(log) or 1.0)), 3, 15))
    return f"{np.exp(log):.{digits}g}" if abs(log) < 700 else f"exp({log:.3g})"


def _is_censored(model: Model) -> bool:
    return CENSORED in model.encoder.reader.formula.extras


def _has_offset(model: Model) -> bool:
    return "offset" in model.encoder.reader.formula.extras


def _outcome(model: Model, target: int) -> str:
    name = model.targets[target]
    if model.success:
        return f"the chance that {name} is {model.success}"
    return f"the chance of {name}" if model.likelihood.binary else name


def _prediction(model: Model, target: int, shares: pd.Series, beats_average: bool) -> str:
    name, fitted, held_out = model.targets[target], shares["r2"], shares["loo_r2"]
    if np.isnan(fitted):
        return f"Some rows hold only a bound on {name}, so there is no R². What follows is of {name} before censoring."
    if np.isnan(held_out):
        return (
            f"The model accounts for {_percent(fitted)} of the variation in {name} in the rows that it was fitted to. "
            "How well it predicts other rows could not be measured."
        )
    measures = f"(R² {held_out:z.2f} by leave-one-out, and {fitted:z.2f} on the rows that it was fitted to)"
    if not beats_average:
        better = "no better" if held_out <= 0 else "not clearly better"
        return f"For a row that it has not seen, the model predicts {name} {better} than the average does {measures}."
    rows = "new rows from the same groups" if all_groups(model) else "rows that it has not seen"
    subject = "the model, with its offset," if _has_offset(model) else "the model"
    return f"In {rows}, {subject} predicts {_percent(held_out)} of the variation in {name} {measures}."


def _percent(share: float) -> str:
    return "under 1%" if share < 0.01 else "over 99%" if share > 0.99 else f"{share:.0%}"


def _sentence(model: Model, outcome: str, change: Change, firm: bool) -> tuple[str, str]:
    """The input's name, and what it does."""
    is_chance = model.likelihood.binary or change.label is not None
    scale, unit = (100.0, " percentage points") if is_chance else (1.0, "")
    if change.label is not None:
        outcome = f"the chance that {outcome} is {change.label}"
    sign = 1.0 if change.mean > 0 else -1.0
    size, (least, most) = sign * scale * change.mean, sorted(sign * scale * end for end in (change.lower, change.upper))
    amount = f"{_rounded(size)}{unit} {'higher' if sign > 0 else 'lower'}"
    start, end = (_value(model, change.name, value) for value in (change.start, change.end))
    where = f"for {end} than for {start}" if isinstance(change.start, str) else f"at {end} than at {start}"
    words = f"{outcome} is {amount} {where} (between {_rounded(least)} and {_rounded(most)})"
    if change.turns:
        words = f"the link rises and falls. For one, {words}"
    elif not isinstance(change.start, str) and change.end - change.start != 1:
        per = "day" if change.name in model.encoder.reader.dates else "unit"
        words += f", or {_rounded(size / (change.end - change.start))} for each {per} on average"
    sure = "over 99.9%" if change.sure > 0.999 else f"{change.sure:.1%}"
    verdict = "The direction is all but certain" if firm else "The direction is likely, though chance is not ruled out"
    return change.name, f"{words}. {verdict} (probability {sure})."


def _value(model: Model, name: str, value: str | float) -> str:
    if isinstance(value, str):
        return value
    if model.encoder.reader.dates.get(name, DURATION) != DURATION:
        return str(np.datetime64(round(value), "D"))
    return f"{value:.12g}"


def _rounded(value: float) -> str:
    return f"{value:,.0f}" if 100 <= abs(value) < 1e12 else f"{value:.3g}"


def _groups(fit: Fit) -> Iterator[tuple[str, str]]:
    model, sds = fit.model, fit.group_sd
    for term in grouped_terms(model):
        predictor = next(own for own in linear_predictors(model) if own.further == term.predictor)
        levels, scale, widening = len(term.by_level) // model.predictor.copies, scale_in_words(predictor), 1.0
        if predictor.is_class:
            # Each class has an effect with this sd, and log odds are the difference of two.
            scale, widening = "in log odds of one class against another", 2**0.5
        for column in term.columns:
            own = column.removeprefix(f"{term.predictor}: ")
            what = "their baseline" if own == "Intercept" else f"the slope of {own}"
            size = _rounded(widening * sds[f"{column}|{term.factor}"])
            yield term.factor, f"its {levels:,} levels typically differ from the average by {size} in {what} ({scale})."
