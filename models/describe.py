"""The generative model in words, with the priors really in force: as text, and as LaTeX."""

import re
import textwrap

import numpy as np

from .declaration import Declaration
from .errors import printable
from .formula.censoring import CENSORED
from .formula.weights import SAMPLING
from .likelihoods import MvNormal
from .likelihoods.base import SIGMA
from .parameters import Parameter
from .priors import LKJ, PositivePrior
from .terms.effects import Effects, Grouped
from .terms.term import Term

type Statement = tuple[str, str, str]

_WIDTH = 96
_MOST_NAMES = 12
# Stands for a space inside a name until the lines are wrapped.
_GLUE = "\u2423"
_WEIGHTS = {
    True: "precisions: a row of weight w has noise of scale sigma / sqrt(w)",
    False: "frequencies: a row of weight w counts as w identical rows",
}
# Only letters whose names are those that the notes and the tables use.
_SYMBOLS = {
    "sigma": r"\sigma", "Sigma": r"\Sigma", "eta": r"\eta", "nu": r"\nu", "beta": r"\beta",
    "~": r"\sim", "*": r"\,", "@": r"\,", "∝": r"\propto", "^": "^",
}  # fmt: skip
# What cannot stand inside \text{} in every renderer, spelled in math mode.
_ESCAPES = {
    "\\": r"\backslash ", "^": r"{}^{\wedge}", "~": r"\sim ", "<": r"\lt ", ">": r"\gt ", "`": "'",
    **{character: "\\" + character for character in "#$%&_{}"},
}  # fmt: skip


def heading(model: Declaration) -> str:
    predictors = ", ".join(model.terms[int(model.intercept) :][:4]) + (", ..." if len(model.terms) > 5 else "")
    further = "".join(f", {name} {own.text}" for name, own in model.encoder.reader.formula.further.items())
    return f"Bayesian {model.name}: {model.formula or f'{" + ".join(model.targets)} on {predictors}'}{further}"


def statements(model: Declaration) -> list[Statement]:
    """Left side, relation and right side, in the order in which the model generates its data."""
    likelihood, extras = model.likelihood, model.encoder.reader.formula.extras
    lines = _noise(model)
    if SIGMA in likelihood.further and not any(term.relative for term in model.predictor.terms):
        lines = [line for line in lines if line[0] != SIGMA]
    lines += [_positive(own) for term in model.predictor.terms for own in term.parameters]
    lines += [(term.name, "~", _prior(model, term)) for term in model.predictor.terms]
    if likelihood.holds_intercept:
        lines.append(("cutpoints", "=", "centred(cumsum(gaps)) - intercept" if model.noise else "-intercept"))
    lines += [(f"{name}_eta" if name else "eta", "=", _sum(model, name)) for name in ("", *likelihood.further)]
    observation = likelihood.statement
    if "trials" in extras:
        observation = observation.replace("Bernoulli(", "Binomial(trials, ")
    return [*lines, ("y", "~", observation)]


def _sum(model: Declaration, predictor: str) -> str:
    """The summands of the first predictor, or of a further one."""
    terms, prefix = (
        [term for term in model.predictor.terms if term.predictor == predictor],
        predictor and f"{predictor}_",
    )
    summands = [term.name for term in terms if term.is_intercept and not model.likelihood.holds_intercept]
    if any(not (term.is_intercept or term.integrated) for term in terms):
        summands.append(f"{prefix}Z @ {prefix}beta")
    summands += [f"{prefix}Z @ {term.name}" for term in terms if term.integrated]
    if not predictor and "offset" in model.encoder.reader.formula.extras:
        summands.append("offset")
    return " + ".join(summands) or "0"


def _noise(model: Declaration) -> list[Statement]:
    if not isinstance(model.likelihood, MvNormal):
        return [_positive(parameter) for parameter in model.noise]
    if model.likelihood.covariance == "full":
        return [("Sigma", "~", "Jeffreys() ∝ |Sigma|^(-(m+1)/2)")]
    diagonal = model.likelihood.covariance == "diagonal"
    return [_positive(model.noise[0]), ("Sigma", "=", "diag(sigma^2)" if diagonal else "sigma^2 * I")]


def _positive(parameter: Parameter) -> Statement:
    name, value = parameter.name, parameter.value
    if isinstance(value, LKJ):
        return name, "~", f"LKJ({value.eta:g})"
    if not isinstance(value, PositivePrior):
        return name, "=", f"{value:g}"
    density = f" ∝ 1/{name}" if getattr(value, "invariant", False) else ""
    return name, "~", value.describe_positive() + density


def _prior(model: Declaration, term: Term) -> str:
    prior = term.prior
    if model.has_firth_prior and not prior.proper:
        return "Jeffreys() ∝ |Z'WZ|^(1/2)"
    scale = term.scale_name if term.learned else "s" if np.ndim(term.unit) else f"{prior.scale:g}"
    if not np.ndim(term.unit) and term.unit != 1:
        scale = f"{term.unit:.4g} * {scale}"
    if term.correlated:
        return f"MvNormal(0, sd={scale}{' * sigma' if term.relative else ''}, corr={term.name}_corr)"
    if model.predictor.shares_covariance(term):
        return f"MvNormal({prior.loc:g}, {scale}^2 * Sigma)"
    description = prior.describe(f"{scale} * sigma" if term.relative else scale)
    return f"{description} ∝ 1" if prior.invariant else description


def _columns(model: Declaration, term: Term) -> str:
    if isinstance(term, Grouped):
        levels = len(term.by_level) // model.predictor.copies
        per_sd = "" if np.array_equal(term.to_effects, np.eye(len(term.columns))) else ", with slopes per sd"
        return f"{term.name} is ({term.label}), for each of {levels:,} levels{per_sd}."
    if isinstance(term, Effects):
        return f"{term.name} is the curved part of {term.label}, on {len(term)} columns."
    # Each class has the same columns, and the first's come first.
    every = model.predictor.first.names if model.likelihood.classes else model.coordinates.names
    index = term.index[term.index < len(every)]
    names = [every[at].removeprefix(f"{term.predictor}: ").replace(" ", _GLUE) for at in index[:_MOST_NAMES]]
    rest = f", and {len(index) - len(names):,} more" if len(index) > len(names) else ""
    if not np.ndim(term.unit):
        return f"{term.name} is for {', '.join(names)}{rest}."
    scales = (f"{name}{_GLUE}{scale:.3g}" for name, scale in zip(names, term.spread({}), strict=False))
    return f"{term.name} has the Weak prior, whose scale s is: {', '.join(scales)}{rest}."


def notes(model: Declaration) -> list[str]:
    extras = model.encoder.reader.formula.extras
    response = ", ".join(model.targets)
    if classes := model.likelihood.classes:
        between = " < " if model.likelihood.holds_intercept else ", "
        response += f", one of {between.join(classes[:_MOST_NAMES])}{', ...' if classes[_MOST_NAMES:] else ''}"
    elif outcomes := model.encoder.outcomes:
        response = f"1 (success) where {response} is {outcomes[1]!r}, and 0 where it is {outcomes[0]!r}"
    lines = [f"y is {response}; {model.n:,} rows."]
    if model.predictor.slopes:
        lines.append(f"Z holds {model.coordinates.axes.meaning}.")
    if model.encoder.indexed:
        lines.append(f"The columns of {', '.join(model.encoder.indexed)} are indexed by level, and not centred.")
    lines += [_columns(model, term) for term in model.predictor.terms if not term.is_intercept]
    if model.coef_columns is not None and model.likelihood.classes:
        lines.append("Each class has coefficients of its own under these priors; results give them less the first's.")
    if SIGMA in model.likelihood.further and any(term.relative for term in model.predictor.terms):
        lines.append("sigma is the sd of y, which serves only as the unit of relative priors.")
    lines += model.encoder.notes
    if model.coordinates.intercept and (model.predictor.first.centre != model.predictor.first.origin).any():
        lines.append("The intercept above is at the predictors' means; results give it at zero, in your units.")
    for name, variable in extras.items():
        source = "as given" if variable.text == f"({name})" else variable.text
        meaning = f"; they are {_WEIGHTS[model.likelihood.additive]}" if name == "weights" else ""
        meaning = "; they are scaled to a mean of 1, and errors are sandwich errors" if name == SAMPLING else meaning
        meaning = "; there y is known only to be at most, or at least, the response" if name == CENSORED else meaning
        lines.append(f"{name.capitalize().replace('_', ' ')}: {source}{meaning}.")
    if model.selection is not None:
        curve = model.selection["elpd"]
        points = ", ".join(f"{value}: {elpd:,.1f}" for value, elpd in curve.items())
        lines.append(f"Leave-one-out chose {curve.index.name}={curve.idxmax()}. Its elpd was {points}.")
        if model.rivals is not None:
            lines.append("Intervals are widened for the error of that choice.")
    if model.dropped.rows:
        lines.append(f"Dropped {model.dropped}.")
    return lines


def _wrapped(lines: list[str], indent: str = "") -> list[str]:
    wrapper = textwrap.TextWrapper(_WIDTH, indent, indent + "  ", break_on_hyphens=False)
    return [part.replace(_GLUE, " ") for line in lines for part in wrapper.wrap(printable(line))]


def as_text(model: Declaration) -> str:
    lines = statements(model)
    width = max(len(left) for left, _, _ in lines)
    body = [f"  {left:>{width}} {relation} {right}".replace(" ∝ ", ", density ") for left, relation, right in lines]
    return "\n".join([*_wrapped([heading(model)]), "", *body, "", *_wrapped(notes(model), "  ")])


def as_latex(model: Declaration) -> str:
    mathematics = [f"{_math(left)} &{_math(relation)} {_math(right)}" for left, relation, right in statements(model)]
    prose = [f"&{_text(line)}" for line in _wrapped(notes(model))]
    title = [f"&{_text(line)}" for line in _wrapped([heading(model)])]
    return "$$\\begin{aligned}\n" + " \\\\\n".join([*title, *mathematics, *prose]) + "\n\\end{aligned}$$"


def _math(text: str) -> str:
    def spell(found: re.Match[str]) -> str:
        word = found[0]
        if word in _SYMBOLS:
            return _SYMBOLS[word] + " "
        return word if len(word) == 1 else r"\mathrm{" + word.replace("_", r"\_") + "}"

    text = re.sub(r"\^\((.*)\)$", r"^{\1}", text.replace("()", ""))
    return re.sub(r"(?<![\d.])[A-Za-z]\w*|[~*@∝]", spell, text)


def _text(text: str) -> str:
    """Names from the data, as text and nothing else."""
    pieces = re.split(f"([{re.escape(''.join(_ESCAPES))}])", text)
    return "".join(_ESCAPES.get(piece) or rf"\text{{{piece}}}" for piece in pieces if piece)
