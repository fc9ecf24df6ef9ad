"""`regzoo fit`."""

from collections.abc import Mapping
from typing import Annotated, Any, cast

import typer

from regzoo.inference.answers.routes import METHODS
from regzoo.inference.workflow.comparison import ANSWERS, Comparison, compare
from regzoo.models.errors import ModelError, NoAnswerError
from regzoo.zoo import PRESETS

from . import flags, formats, screen, sources, terminal
from .declare import declaration
from .destinations import Destinations
from .flags import Format, option, switch
from .questions import Findings, Questions
from .specs import LIKELIHOODS, number_or_word
from .wording import in_flags

Text = str | None  # not a type statement, which Typer cannot see through

_MODELS = ", ".join(name.replace("_", "-") for name in PRESETS)


def fit(
    context: typer.Context,
    data: flags.Data,
    formula: Annotated[str, typer.Argument(metavar="FORMULA", help="Such as 'y ~ x1 + x2', or 'y ~ .'.")],
    model: Annotated[str, option("NAME", f"One of {_MODELS}. The first is the default.")] = "linear",
    prior: Annotated[Text, option("PRIOR", "On the slopes: flat, weak, laplace, 'normal(2.5)'...")] = None,
    term_prior: Annotated[
        list[str] | None, option("TERM=PRIOR", "On one term, as 'age=flat' or '1|g=normal(2)'. May be repeated.")
    ] = None,
    intercept_prior: Annotated[Text, option("PRIOR", "On the intercept; flat by default.")] = None,
    scale: Annotated[Text, option("X|PRIOR", "The prior's scale. A prior on it learns it.")] = None,
    sigma: Annotated[Text, option("X|PRIOR|FORMULA", "The noise's sd: fixed, learned, or varying as in '~ x'.")] = None,
    sigma_prior: Annotated[list[str] | None, option("[TERM=]PRIOR", "On the terms of --sigma's formula.")] = None,
    zero: Annotated[Text, option("FORMULA", "For counts: the log odds of an extra zero, as '~ 1'.")] = None,
    zero_prior: Annotated[list[str] | None, option("[TERM=]PRIOR", "On the terms of --zero.")] = None,
    censored: Annotated[Text, option("COLUMN", "Says left, right or none. The response holds the bound.")] = None,
    degree: Annotated[Text, option("N|auto", "polynomial: the highest power; 2 by default.")] = None,
    components: Annotated[Text, option("N|X|auto", "pcr: a count, or a share of the variance.")] = None,
    covariance: Annotated[Text, option("KIND", "multivariate: full, diagonal or isotropic.")] = None,
    l1_ratio: Annotated[float | None, option("X", "elastic-net: the lasso's share of the penalty.")] = None,
    expected: Annotated[float | None, option("X", "horseshoe: how many real effects to expect.")] = None,
    nu: Annotated[Text, option("X|PRIOR", "robust: the degrees of freedom.")] = None,
    dispersion: Annotated[Text, option("X|PRIOR", "negative-binomial, gamma: the dispersion.")] = None,
    precision: Annotated[Text, option("X|PRIOR", "beta: how closely shares follow their mean.")] = None,
    link: Annotated[Text, option("NAME", "logistic, ordinal: logit, probit or cloglog.")] = None,
    order: Annotated[Text, option("A,B,...", "ordinal: the levels, from the lowest to the highest.")] = None,
    likelihood: Annotated[Text, option("NAME", f"One of {', '.join(LIKELIHOODS)}.")] = None,
    weights: Annotated[Text, option("COLUMN", "Observation weights: a column or an expression.")] = None,
    sampling_weights: Annotated[Text, option("COLUMN", "Survey or inverse-probability weights.")] = None,
    offset: Annotated[Text, option("COLUMN", "Added to the linear predictor, as in 'log(years)'.")] = None,
    trials: Annotated[Text, option("COLUMN", "logistic: the response counts successes in these.")] = None,
    success: Annotated[Text, option("LABEL", "logistic: the label that counts as 1.")] = None,
    standardize: Annotated[bool, typer.Option(help="Put priors on standardized coefficients.")] = True,
    missing: Annotated[Text, option("drop|raise", "For rows with a missing value; drop by default.")] = None,
    penalty: Annotated[Text, option("X|cv|posterior", "The MAP's penalty, in place of the scale.")] = None,
    stderr: Annotated[Text, option("model|robust", "robust shows sandwich errors for the MLE.")] = None,
    cluster: Annotated[Text, option("COLUMN", "The same, allowing for dependence within these clusters.")] = None,
    reml: Annotated[bool, switch("--reml", "Estimate group sds and smoothness by REML, not ML.")] = False,
    method: Annotated[str, option("NAME", f"The sampler: auto, {', '.join(METHODS)}.")] = "auto",
    draws: Annotated[int, typer.Option(metavar="N", help="Draws in each chain.")] = 1000,
    chains: Annotated[int, typer.Option(metavar="N", help="How many chains.")] = 4,
    seed: Annotated[int | None, option("N", "The same seed gives the same draws.")] = None,
    contrast: Annotated[
        list[str] | None, option("INPUT[=A,B]", "The average change between its levels or values. May be repeated.")
    ] = None,
    slopes: Annotated[bool, switch("--slopes", "The average slope in each numeric input.")] = False,
    output: flags.Output = Format.table,
    save: Annotated[Text, option("FIT", "Save the fit as a netCDF file, for 'regzoo predict'.")] = None,
    save_data: Annotated[bool, switch("--save-data", "Keep the training rows in the saved fit.")] = False,
    report: Annotated[Text, option("PAGE", "Write a self-contained HTML report.")] = None,
    no_points: Annotated[bool, switch("--no-points", "Draw no single rows in the report.")] = False,
    overwrite: Annotated[bool, switch("--overwrite", "Replace a file that is not a fit or a report.")] = False,
    sep: flags.Sep = None,
    decimal: flags.Decimal = None,
    thousands: flags.Thousands = None,
    encoding: flags.Encoding = None,
    sheet: flags.Sheet = None,
    skip: flags.Skip = None,
    labels: flags.Labels = None,
    scheduler: flags.Scheduler = None,
) -> None:
    """Fit one model, and show its answers side by side."""
    formats.prepare(output)
    declare = declaration(context.params)
    destinations = Destinations(save, report, save_data, no_points, overwrite)
    destinations.check(sources.files_of(data))
    with sources.for_fitting(data, formula, context.params) as frame:
        with terminal.status("Fitting (a first run may compile for 20 s)"):
            declared = declare(formula, frame)
            if reml and not declared.predictor.effects:
                raise ModelError("--reml does not apply to a model without group effects or smooths.")
            questions = Questions.of(declared, contrast or (), slopes)
            comparison = compare(
                declared,
                seed,
                method=method,
                draws=draws,
                chains=chains,
                penalty=None if penalty is None else number_or_word(penalty),
                stderr=cast(Any, stderr),
                cluster=sources.column_or_index(frame, cluster),
                reml=reml,
            )
        _require_answers(comparison, context.params)
        findings = Findings()
        # Files first, so that a closed pipe cannot lose them; a failed file or question must not lose the answers.
        try:
            destinations.write(comparison)
            findings = questions.answered(comparison)
        finally:
            _show(comparison, findings, output)


def _require_answers(comparison: Comparison, options: Mapping[str, Any]) -> None:
    """An option is never ignored because the answer that it is for does not exist."""
    reasons = comparison.reasons
    if all(getattr(comparison, answer) is None for answer in ANSWERS):
        raise NoAnswerError(reasons["posterior"])
    for name, answer in {"penalty": "map", "stderr": "mle", "cluster": "mle", "reml": "mle"}.items():
        if options[name] and answer in reasons:
            raise ModelError(f"--{name} cannot be used here. {reasons[answer]}")
    if options["method"] != "auto" and "posterior" in reasons:
        raise ModelError(f"--method {options['method']} cannot be used here. {reasons['posterior']}")


def _show(comparison: Comparison, findings: Findings, output: Format) -> None:
    if output is Format.json:
        print(formats.to_json(formats.fit_document(comparison, findings), indent=2))
    elif output is Format.csv:
        formats.write_csv(formats.fit_table(comparison, findings))
        for note in comparison.notes:
            terminal.tell(in_flags(note))
    else:
        screen.show_model(comparison.model)
        terminal.show()
        screen.show_answers(comparison)
        terminal.show()
        screen.show_findings(findings)
        screen.show_notes(comparison.notes)
