"""What a report says, section by section."""

import warnings
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pandas as pd

from regzoo import plots
from regzoo.inference.results.diagnostics import LARGEST_R_HAT, LEAST_ESS
from regzoo.inference.results.effects import smooth_terms
from regzoo.inference.results.posterior import Posterior
from regzoo.inference.workflow.comparison import Comparison
from regzoo.inference.workflow.loo import loo
from regzoo.models.errors import LimitError, NoAnswerError
from regzoo.models.likelihoods import Gaussian
from regzoo.models.model import Model
from regzoo.models.types import Array
from regzoo.plots.checks import replicated
from regzoo.plots.groups import MOST_NAMED
from regzoo.plots.variables import all_groups, encoded_parts, group_columns
from regzoo.reporting.findings import MOST_TARGETS, findings
from regzoo.reporting.measures import MOST_LOO_VALUES, smoothness_to_show
from regzoo.reporting.parts import Part, listing, picture, picture_of_rows, table, text, until_refused
from regzoo.reporting.reading import reading_coefficients

MOST_PATH_TERMS = 200
_LONG_TABLE = 40


def sections(comparison: Comparison, points: bool) -> dict[str, list[Part]]:
    writers: dict[str, Callable[[Comparison], Iterator[Part]]] = {
        "Findings": findings,
        "Fit": partial(_fit, points=points),
        "Answers": _answers,
        "Model": _model,
        "Diagnostics": _diagnostics,
        "Predictive checks": _predictive,
        "Leave-one-out": _leave_one_out,
    }
    return {title: until_refused(write(comparison)) for title, write in writers.items()}


def _posterior(comparison: Comparison) -> Posterior:
    if comparison.posterior is None:
        raise NoAnswerError(f"There are no draws. {comparison.reasons['posterior']}")
    return comparison.posterior


def _each_target(comparison: Comparison) -> list[tuple[str | None, str]]:
    """The `target=` of each target that gets plots, and the words that tell it from the others."""
    targets = comparison.model.targets
    if len(targets) == 1:
        return [(None, "")]
    return [(name, f" for {name}") for name in targets[:MOST_TARGETS]]


def _model(comparison: Comparison) -> Iterator[Part]:
    model = comparison.model
    yield listing(repr(model).split("\n\n", 1)[1])
    if model.selection is not None:
        yield picture("The leave-one-out curve", plots.selection, model)
    if model.coordinates.axes.components is not None:
        yield picture("Variance by component", plots.scree, model)
        yield picture("Loadings of the components", plots.loadings, model)


def _answers(comparison: Comparison) -> Iterator[Part]:
    model, (_, (answers,), notes) = comparison.model, comparison.contents()
    yield text(
        "The MLE uses the data alone. The MAP is the peak of the posterior, which adds the prior. "
        "The posterior column is the mean of the draws."
    )
    yield text(" ".join(reading_coefficients(model)))
    yield table(answers, f"All {len(answers):,} rows" if len(answers) > _LONG_TABLE else "")
    if smooth_terms(model):
        yield table(smoothness_to_show(comparison))
        notes.append("edf: a smooth's effective degrees of freedom. A straight line has 1.")
    if "gap/MCSE" in answers:
        notes.append("gap/MCSE: the draws' mean less the closed form's, in Monte Carlo standard errors.")
    yield from (text(note, "small") for note in notes)
    if not (comparison.posterior or comparison.closed_form or comparison.map or comparison.mle):
        return
    columns = model.coef_columns
    first = columns[0] if columns is not None and len(columns) > 3 * MOST_TARGETS else None
    yield picture("The answers for each coefficient", plots.coefficients, comparison, target=first)
    if len(model.terms) > model.intercept + 1:
        for target, which in _each_target(comparison):
            yield picture(f"Standardized weights{which}", plots.weights, comparison, 20, target=target)
    mode = comparison.map
    # Only under Gaussian noise does a path need no further passes over the rows.
    cheap = isinstance(model.likelihood, Gaussian) and model.size <= MOST_PATH_TERMS and not model.predictor.effects
    if cheap and mode and np.all(mode.penalty > 0):
        yield picture("The MAP as the penalty grows", plots.path, comparison)


def _diagnostics(comparison: Comparison) -> Iterator[Part]:
    posterior = _posterior(comparison)
    checks = posterior.diagnostics
    yield from [text(problem, "bad") for problem in checks.problems] or [text(str(checks), "good")]
    yield text(
        f"R-hat compares the chains, and is below {LARGEST_R_HAT} when they agree. ESS is how many "
        "independent draws these are worth, for means (bulk) and for intervals (tail); "
        f"{LEAST_ESS} is enough. "
        "They judge the sampler. Whether the model suits the data is for the other sections."
    )
    yield table(posterior.summary(), "Each parameter, with its 89% interval")
    yield picture("The chains", plots.trace, posterior)


def _fit(comparison: Comparison, points: bool) -> Iterator[Part]:
    model, best = comparison.model, comparison.best
    drawn = partial(picture_of_rows, points=points)
    if model.rows.in_memory:
        yield from _rows(comparison, points)
    if smooth_terms(model):
        yield drawn("Each smooth", plots.smooth, best)
    # A level's effect may be one person's, and so is left out with the points.
    if all_groups(model) and points and _has_named_row(model):
        yield text("The groups are not drawn, since one of them is a single row. See plots.effects().", "small")
    elif all_groups(model) and points:
        yield drawn("How the groups differ", plots.effects, best)
        if model.coef_columns is None:
            yield drawn("Each group alone, and partly pooled", plots.pooling, best)
    model.rows.loaded("Drawing the fit")


def _has_named_row(model: Model) -> bool:
    """Whether a plot of the groups would put a name beside the value of one row."""
    if not model.rows.in_memory:
        return any(len(group.cells) <= MOST_NAMED and 2 * len(group.cells) > model.n for group in all_groups(model))
    groups = (own for part in encoded_parts(model, model.rows.loaded("").block) for own in group_columns(*part))
    return any(len(group.cells) <= MOST_NAMED and np.bincount(level).min() == 1 for group, level, _ in groups)


def _rows(comparison: Comparison, points: bool) -> Iterator[Part]:
    model, drawn = comparison.model, partial(picture_of_rows, points=points)
    if len(model.targets) > MOST_TARGETS:
        yield text(f"Plots are of the first {MOST_TARGETS} of {len(model.targets):,} targets.", "small")
    if not points:
        groups = " and the effects of single groups" if all_groups(model) else ""
        yield text(f"The points of single rows{groups} are left out.", "small")
    only_groups = all_groups(model) and not model.encoder.reader.formula.population_factors
    for target, which in _each_target(comparison):
        if not only_groups:
            yield drawn(f"The fitted curve{which}", plots.fit, comparison, target=target)
        yield drawn(f"Residuals{which}, which should show no pattern", plots.residuals, comparison.best, target=target)
    if len(model.targets) > 1:
        yield drawn("How the targets' residuals vary together", plots.whitening, model)


def _predictive(comparison: Comparison) -> Iterator[Part]:
    posterior, model = _posterior(comparison), comparison.model
    tree = replicated(posterior)
    observed = np.asarray(tree["observed_data"]["y"]).reshape(-1, len(model.targets))
    made = np.asarray(tree["posterior_predictive"]["y"]).reshape(-1, *observed.shape)
    yield text(f"The fitted model made {len(made):,} new responses for each row. They should resemble the real ones.")
    if model.rows.loaded("").block.censoring is not None:
        yield text("They were censored as the real ones were.")
    for at, (target, which) in enumerate(_each_target(comparison)):
        real, copies = _statistics(model, observed[:, at]), _statistics(model, made[:, :, at])
        rows = {name: [value, *np.quantile(copies[name], [0.055, 0.945])] for name, value in real.items()}
        missed = [name for name, (value, lower, upper) in rows.items() if not lower <= value <= upper]
        if missed:
            yield text(
                f"Outside the middle 89% of the replicates{which}: {', '.join(missed)}. A near miss may be "
                "chance; a wide one is a feature of the data that the model lacks.",
                "bad",
            )
        else:
            yield text(f"Each summary{which} is within the middle 89% of the replicates.", "good")
        yield table(pd.DataFrame(rows, ["observed", "replicates from", "to"]).T)
        yield picture_of_rows(
            f"Observed and replicated responses{which}", plots.predictive, posterior, target=target, points=False
        )


def _statistics(model: Model, y: Array) -> dict[str, Array]:
    """Along the last axis. Percentiles stand in for the extremes, each of which would be a training row."""
    if model.success:
        return {"mean": y.mean(axis=-1)}
    if classes := model.likelihood.classes:
        return {f"share of {label}": (y == at).mean(axis=-1) for at, label in enumerate(classes)}
    low, high = np.quantile(y, [0.05, 0.95], axis=-1)
    found = {"mean": y.mean(axis=-1), "sd": y.std(axis=-1), "5th percentile": low, "95th percentile": high}
    return found | ({"share of zeros": (y == 0).mean(axis=-1)} if y.dtype.kind in "iu" else {})


def _leave_one_out(comparison: Comparison) -> Iterator[Part]:
    posterior, model = _posterior(comparison), comparison.model
    model.rows.loaded("Leave-one-out")
    draws = len(posterior.flat_theta)
    if draws < 100:
        raise NoAnswerError(f"Leave-one-out needs at least 100 draws, and there are {draws}.")
    if model.n * draws > MOST_LOO_VALUES:
        raise LimitError(f"Left out, since {model.n:,} rows by {draws:,} draws is slow. Run loo(posterior) for it.")
    # The page gives the same warning in its own words.
    with warnings.catch_warnings(action="ignore"):
        found = loo(posterior)
    yield text(
        "The elpd scores how well each row is predicted by a fit to the others. It means little alone: "
        "of two models of the same rows, the one with the higher elpd predicts better."
    )
    values = {"elpd": found.elpd, "standard error": found.se, "effective parameters": found.p}
    yield table(pd.DataFrame({"value": values}, dtype=float))
    if unreliable := int((found.pareto_k > found.good_k).sum()):
        yield text(
            f"The estimate is unreliable for {unreliable:,} of {model.n:,} rows, which sway the fit too much "
            f"(Pareto k above {found.good_k:.2f}). Look for outliers in loo(posterior).pareto_k.",
            "bad",
        )
    else:
        yield text(f"The estimate is reliable: no row has a Pareto k above {found.good_k:.2f}.", "good")
