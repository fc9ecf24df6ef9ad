"""The generative model in words, with the priors really in force: as text, and as LaTeX."""

import re
import textwrap

from .errors import printable
from .likelihoods import Gaussian
from .model import Group, Model
from .priors import PositivePrior

type Statement = tuple[str, str, str]

_WIDTH = 96
# Stands for a space inside a name until the lines are wrapped.
_GLUE = "\u2423"
_SYMBOLS = {
    "sigma": r"\sigma", "Sigma": r"\Sigma", "eta": r"\eta", "nu": r"\nu", "beta": r"\beta", "intercept": r"\alpha",
    "scale": r"\tau", "dispersion": r"\phi", "~": r"\sim", "*": r"\,", "@": r"\,", "∝": r"\propto", "^": "^",
}  # fmt: skip
# What cannot stand inside \text{} in every renderer, spelled in math mode.
_ESCAPES = {
    "\\": r"\backslash ", "^": r"{}^{\wedge}", "~": r"\sim ", "<": r"\lt ", ">": r"\gt ", "`": "'",
    **{character: "\\" + character for character in "#$%&_{}"},
}  # fmt: skip


def heading(model: Model) -> str:
    predictors = ", ".join(model.terms[int(model.intercept) :][:4]) + (", ..." if len(model.terms) > 5 else "")
    return f"Bayesian {model.name}: {model.formula or f'{" + ".join(model.targets)} on {predictors}'}"


def statements(model: Model) -> list[Statement]:
    """Left side, relation and right side, in the order in which the model generates its data."""
    likelihood, extras = model.likelihood, model.encoder.reader.formula.extras
    lines = [_positive(name, value) for name, value in likelihood.parameters.items()]
    if likelihood.multivariate and isinstance(likelihood, Gaussian):
        lines = {
            "full": [("Sigma", "~", "Jeffreys() ∝ |Sigma|^(-(m+1)/2)")],
            "diagonal": [*lines, ("Sigma", "=", "diag(sigma^2)")],
            "isotropic": [*lines, ("Sigma", "=", "sigma^2 * I")],
        }[likelihood.covariance]
    if model.learned:
        lines.append(_positive("scale", model.learned.prior.scale))
    lines += [(group.name, "~", _prior(model, group)) for group in model.groups]
    summands = (
        ["intercept"] * model.intercept
        + ["Z @ beta"] * (model.size > model.intercept)
        + ["offset"] * ("offset" in extras)
    )
    observation = "Binomial(trials, logistic(eta))" if "trials" in extras else likelihood.statement
    return [*lines, ("eta", "=", " + ".join(summands)), ("y", "~", observation)]


def _positive(name: str, value: object) -> Statement:
    if not isinstance(value, PositivePrior):
        return name, "=", f"{value:g}"
    return (
        name,
        "~",
        value.describe_positive() + (f" ∝ 1/{name}" if getattr(value, "invariant", False) else ""),
    )


def _prior(model: Model, group: Group) -> str:
    prior = group.prior
    if model.has_volume_prior and not prior.proper:
        return "Jeffreys() ∝ |Z'WZ|^(1/2)"
    scale = "scale" if group.learned else f"{prior.scale:g}"
    if prior.relative and group.gaussian and model.likelihood.multivariate:
        return f"MvNormal({prior.loc:g}, {scale}^2 * Sigma)"
    return prior.describe(f"{scale} * sigma" if prior.relative else scale) + " ∝ 1" * prior.invariant


def notes(model: Model) -> list[str]:
    names, extras = model.coordinates.names, model.encoder.reader.formula.extras
    response = ", ".join(model.targets)
    if outcomes := model.encoder.outcomes:
        response = f"1 (success) where {response} is {outcomes[1]!r}, and 0 where it is {outcomes[0]!r}"
    lines = [f"y is {response}; {model.n:,} rows."]
    if model.size > model.intercept:
        lines.append(f"Z holds {model.coordinates.axes.meaning}.")
    for group in model.groups[int(model.intercept) :]:
        shown = ", ".join(names[at].replace(" ", _GLUE) for at in group.index[:12])
        rest = f", and {len(group.index) - 12:,} more" if len(group.index) > 12 else ""
        lines.append(f"{group.name} is for {shown}{rest}.")
    if model.intercept and (model.coordinates.centre != model.coordinates.origin).any():
        lines.append("The intercept above is at the predictors' means; results give it at zero, in your units.")
    for name, variable in extras.items():
        source = "as given" if variable.text == f"({name})" else variable.text
        meaning = f"; they are {model.likelihood.weights_meaning}" if name == "weights" else ""
        lines.append(f"{name.capitalize()}: {source}{meaning}.")
    if model.selection is not None:
        curve = model.selection["elpd"]
        points = ", ".join(f"{value}: {elpd:,.1f}" for value, elpd in curve.items())
        lines.append(f"Leave-one-out chose {curve.index.name}={curve.idxmax()}. Its elpd was {points}.")
    if model.dropped.rows:
        lines.append(f"Dropped {model.dropped}.")
    return lines


def _wrapped(lines: list[str], indent: str = "") -> list[str]:
    wrapper = textwrap.TextWrapper(_WIDTH, indent, indent + "  ", break_on_hyphens=False)
    return [part.replace(_GLUE, " ") for line in lines for part in wrapper.wrap(printable(line))]


def as_text(model: Model) -> str:
    lines = statements(model)
    width = max(len(left) for left, _, _ in lines)
    body = [f"  {left:>{width}} {relation} {right}".replace(" ∝ ", ", density ") for left, relation, right in lines]
    return "\n".join([*_wrapped([heading(model)]), "", *body, "", *_wrapped(notes(model), "  ")])


def as_latex(model: Model) -> str:
    mathematics = [f"{_math(left)} &{_math(relation)} {_math(right)}" for left, relation, right in statements(model)]
    prose = [f"&{_text(line)}" for line in _wrapped(notes(model))]
    title = [f"&{_text(line)}" for line in _wrapped([heading(model)])]
    return "$$\\begin{aligned}\n" + " \\\\\n".join([*title, *mathematics, *prose]) + "\n\\end{aligned}$$"


def _math(text: str) -> str:
    def spell(found: re.Match[str]) -> str:
        word = found[0]
        if re.fullmatch(r"beta_\d+", word):
            return rf"\beta_{{{word[5:]}}}"
        if word in _SYMBOLS:
            return _SYMBOLS[word] + " "
        return word if len(word) == 1 else r"\mathrm{" + word.replace("_", r"\_") + "}"

    text = re.sub(r"\^\((.*)\)$", r"^{\1}", text.replace("()", ""))
    return re.sub(r"(?<![\d.])[A-Za-z]\w*|[~*@∝]", spell, text)


def _text(text: str) -> str:
    """Names from the data, as text and nothing else."""
    pieces = re.split(f"([{re.escape(''.join(_ESCAPES))}])", text)
    return "".join(_ESCAPES.get(piece) or rf"\text{{{piece}}}" for piece in pieces if piece)
