"""The generative model in words, with the priors really in force: as text, and as LaTeX."""

import re
import textwrap

import numpy as np

from .declaration import Declaration
from .errors import printable
from .formula.weights import SAMPLING
from .likelihoods import MvNormal
from .parameters import Parameter
from .priors import PositivePrior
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
_SYMBOLS = {
    "sigma": r"\sigma", "Sigma": r"\Sigma", "eta": r"\eta", "nu": r"\nu", "beta": r"\beta", "intercept": r"\alpha",
    "scale": r"\tau", "dispersion": r"\phi", "~": r"\sim", "*": r"\,", "@": r"\,", "∝": r"\propto", "^": "^",
}  # fmt: skip
# What cannot stand inside \text{} in every renderer, spelled in math mode.
_ESCAPES = {
    "\\": r"\backslash ", "^": r"{}^{\wedge}", "~": r"\sim ", "<": r"\lt ", ">": r"\gt ", "`": "'",
    **{character: "\\" + character for character in "#$%&_{}"},
}  # fmt: skip


def heading(model: Declaration) -> str:
    predictors = ", ".join(model.terms[int(model.intercept) :][:4]) + (", ..." if len(model.terms) > 5 else "")
    return f"Bayesian {model.name}: {model.formula or f'{" + ".join(model.targets)} on {predictors}'}"


def statements(model: Declaration) -> list[Statement]:
    """Left side, relation and right side, in the order in which the model generates its data."""
    likelihood, extras = model.likelihood, model.encoder.reader.formula.extras
    lines = _noise(model)
    lines += [_positive(term.scale) for term in model.predictor.learned]
    lines += [(term.name, "~", _prior(model, term)) for term in model.predictor.terms]
    summands = {"intercept": model.intercept, "Z @ beta": model.predictor.slopes, "offset": "offset" in extras}
    observation = "Binomial(trials, logistic(eta))" if "trials" in extras else likelihood.statement
    return [*lines, ("eta", "=", " + ".join(name for name in summands if summands[name])), ("y", "~", observation)]


def _noise(model: Declaration) -> list[Statement]:
    if not isinstance(model.likelihood, MvNormal):
        return [_positive(parameter) for parameter in model.noise]
    if model.likelihood.covariance == "full":
        return [("Sigma", "~", "Jeffreys() ∝ |Sigma|^(-(m+1)/2)")]
    diagonal = model.likelihood.covariance == "diagonal"
    return [_positive(model.noise[0]), ("Sigma", "=", "diag(sigma^2)" if diagonal else "sigma^2 * I")]


def _positive(parameter: Parameter) -> Statement:
    name, value = parameter.name, parameter.value
    if not isinstance(value, PositivePrior):
        return name, "=", f"{value:g}"
    density = f" ∝ 1/{name}" if getattr(value, "invariant", False) else ""
    return name, "~", value.describe_positive() + density


def _prior(model: Declaration, term: Term) -> str:
    prior = term.prior
    if model.has_firth_prior and not prior.proper:
        return "Jeffreys() ∝ |Z'WZ|^(1/2)"
    scale = term.scale_name if term.learned else "s" if np.ndim(term.unit) else f"{prior.scale:g}"
    if model.predictor.shares_covariance(term):
        return f"MvNormal({prior.loc:g}, {scale}^2 * Sigma)"
    description = prior.describe(f"{scale} * sigma" if term.relative else scale)
    return f"{description} ∝ 1" if prior.invariant else description


def _columns(model: Declaration, term: Term) -> str:
    names = [model.coordinates.names[at].replace(" ", _GLUE) for at in term.index[:_MOST_NAMES]]
    rest = f", and {len(term) - len(names):,} more" if len(term) > len(names) else ""
    if not np.ndim(term.unit):
        return f"{term.name} is for {', '.join(names)}{rest}."
    scales = (f"{name}{_GLUE}{scale:.3g}" for name, scale in zip(names, term.spread({}), strict=False))
    return f"{term.name} has the Weak prior, whose scale s is: {', '.join(scales)}{rest}."


def notes(model: Declaration) -> list[str]:
    extras = model.encoder.reader.formula.extras
    response = ", ".join(model.targets)
    if outcomes := model.encoder.outcomes:
        response = f"1 (success) where {response} is {outcomes[1]!r}, and 0 where it is {outcomes[0]!r}"
    lines = [f"y is {response}; {model.n:,} rows."]
    if model.size > model.intercept:
        lines.append(f"Z holds {model.coordinates.axes.meaning}.")
    if model.encoder.indexed:
        lines.append(f"The columns of {', '.join(model.encoder.indexed)} are indexed by level, and not centred.")
    lines += [_columns(model, term) for term in model.predictor.slopes]
    lines += model.encoder.notes
    if model.intercept and (model.coordinates.centre != model.coordinates.origin).any():
        lines.append("The intercept above is at the predictors' means; results give it at zero, in your units.")
    for name, variable in extras.items():
        source = "as given" if variable.text == f"({name})" else variable.text
        meaning = f"; they are {_WEIGHTS[model.likelihood.additive]}" if name == "weights" else ""
        meaning = "; they are scaled to a mean of 1, and errors are sandwich errors" if name == SAMPLING else meaning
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
        if numbered := re.fullmatch(r"(beta|scale)_(\d+)", word):
            return f"{_SYMBOLS[numbered[1]]}_{{{numbered[2]}}}"
        if word in _SYMBOLS:
            return _SYMBOLS[word] + " "
        return word if len(word) == 1 else r"\mathrm{" + word.replace("_", r"\_") + "}"

    text = re.sub(r"\^\((.*)\)$", r"^{\1}", text.replace("()", ""))
    return re.sub(r"(?<![\d.])[A-Za-z]\w*|[~*@∝]", spell, text)


def _text(text: str) -> str:
    """Names from the data, as text and nothing else."""
    pieces = re.split(f"([{re.escape(''.join(_ESCAPES))}])", text)
    return "".join(_ESCAPES.get(piece) or rf"\text{{{piece}}}" for piece in pieces if piece)
