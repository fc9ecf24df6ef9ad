"""The probability of a statement about the coefficients."""

import ast
import re
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from regzoo.models.beside import CUTPOINTS, beside_coef
from regzoo.models.data.table import Table
from regzoo.models.errors import DataError, FormulaError, ModelError, suggestion
from regzoo.models.formula.expressions import Variable
from regzoo.models.model import Model
from regzoo.models.types import Array, Parameters

from ..results.expectation import slopes_in_parameters
from ..results.fit import Fit
from ..results.posterior import Posterior
from .quantity import Quantity, as_fit, coefficient_labels

_LONGEST = 2000
_SIGNS: dict[type, np.ufunc] = {ast.Gt: np.greater, ast.GtE: np.greater_equal, ast.Lt: np.less, ast.LtE: np.less_equal}


def probability(fit: Any, statement: str) -> float:
    """The probability of a statement such as `"bmi > 2 * bp"` or `"0 < group[b] < 1 and sigma < 3"`.

    It may hold the labels of `fit.summary()`, numbers, arithmetic, the functions of formulas, comparisons, and
    `and`, `or` and `not`. It is interpreted, and never run as Python. For a point estimate the probability is under
    the distribution that its intervals come from.

    Raises:
        FormulaError: If the statement cannot be read, or is not a comparison.
    """
    fit = as_fit(fit)
    if not isinstance(statement, str) or len(statement) > _LONGEST:
        raise ModelError(f"The statement must be text such as 'x > 0', of at most {_LONGEST:,} characters.")
    labels = fit.labels if isinstance(fit, Posterior) else coefficient_labels(fit)
    try:
        tree, named = _parse(statement, labels)
        draws = _draws(fit, named)
        holds = _holds(tree, draws)
    except (RecursionError, MemoryError) as error:
        raise FormulaError("The statement is nested too deeply.") from error
    except ModelError as error:
        cause = re.sub(r"_label_(\d+)_", lambda found: labels[int(found[1])], str(error))
        raise FormulaError(f"Cannot give the probability of {statement!r}. {cause}") from None
    exact = None if fit._answers_by_draws(linear=True) else _exactly(fit, tree, named, draws)
    return float(holds.mean()) if exact is None else exact


def _parse(statement: str, labels: list[str]) -> tuple[ast.expr, dict[str, int]]:
    """With a plain name in place of each label, and for each such name the label's position."""
    tidied = _tidy(statement)
    positions = {_tidy(label): at for at, label in enumerate(labels) if _tidy(label) in tidied}
    if len(positions) < sum(_tidy(label) in tidied for label in labels):
        # Labels that differ only in their spaces must be spelled exactly.
        tidied, positions = statement, {label: at for at, label in enumerate(labels) if label in statement}
    named = {}

    def plain(found: re.Match[str]) -> str:
        label = found[0][1:-1] if found[0] not in positions else found[0]
        if label not in positions:
            raise ModelError(f"The fit has no {label!r}. {suggestion(label, labels)}")
        named[f"_label_{positions[label]}_"] = positions[label]
        return f" _label_{positions[label]}_ "

    # The longest first, so that `a:b` is not read as `a`. A label that looks like a number needs backticks.
    spelled = sorted((label for label in positions if not re.fullmatch(r"[\d.]*", label)), key=len, reverse=True)
    pattern = "|".join([*map(_as_a_whole, spelled), "`[^`]*`"])
    # & and | bind more tightly than a comparison in Python, which nobody means.
    text = re.sub(pattern, plain, tidied).replace("^", "**")
    text = re.sub(r"\|\|?", " or ", re.sub("&&?", " and ", text)).strip()
    try:
        tree = ast.parse(text, mode="eval").body
    except (SyntaxError, ValueError) as error:
        raise ModelError(f"Write a comparison of the fit's labels, as in '{labels[-1]} > 0'.") from error
    for node in ast.walk(tree):
        # I(...) can only be meant as a term.
        if isinstance(node, ast.Subscript) or (isinstance(node, ast.Call) and ast.unparse(node.func) == "I"):
            raise ModelError(f"The fit has no {ast.unparse(node)!r}. {suggestion(ast.unparse(node), labels)}")
        if isinstance(node, ast.Compare):
            for side in (node.left, *node.comparators):
                for name in set(_expression(side).columns) - set(named):
                    raise ModelError(f"The fit has no {name!r}. {suggestion(name, labels)}")
    return tree, named


def _tidy(text: str) -> str:
    """One spelling for `I(x**2)`, `I(x ** 2)` and `I(x^2)`."""
    return re.sub(r" *([-+*/^<>=,:&|]) *", r"\1", text.replace("**", "^"))


def _as_a_whole(label: str) -> str:
    """A pattern that does not find the label inside a longer name."""
    return rf"(?<![\w.]){re.escape(label)}(?![\w.(\[])"


def _expression(node: ast.expr) -> Variable:
    return Variable(ast.unparse(node), is_column=False)


def _draws(fit: Fit, named: dict[str, int]) -> Table:
    """A table with a row for each draw."""
    if isinstance(fit, Posterior):
        values: dict[str, Array] = {}
        start = 0
        for batch in fit.batches():
            values |= {name: batch[at - start].flatten() for name, at in named.items() if 0 <= at - start < len(batch)}
            start += len(batch)
        return _table(values, len(fit.flat_theta))
    sample = fit._sample
    to_labels, targets = _to_labels(fit.model, named)
    values = {name: (to_labels[[at]] @ sample.theta[:, targets[at]].T)[0] for at, name in enumerate(named)}
    gaps = _of_gaps(fit.model, named, sample.parameters)
    return _table({name: values[name] + gaps[..., at] for at, name in enumerate(named)}, len(sample.theta))


def _to_labels(model: Model, named: dict[str, int]) -> tuple[sparse.csr_array, Array]:
    """For each named label, the row that takes theta to it, and the target whose theta that is."""
    maps = [model.coordinates.to_coef, *(own.linear for own in beside_coef(model).values())]
    rows, targets = np.divmod(np.array(list(named.values()), int), len(model.targets))
    return sparse.vstack([own.as_sparse() for own in maps], "csr")[rows], targets


def _of_gaps(model: Model, named: dict[str, int], parameters: Parameters) -> Array:
    """Along the last axis, what each named label has beside its map of theta. Only a cutpoint has anything."""
    if (cutpoints := beside_coef(model).get(CUTPOINTS)) is None:
        return np.zeros(len(named))
    places = np.array(list(named.values()), int) - len(model.terms)
    return np.where(places >= 0, cutpoints(np.zeros((1, model.size)), parameters)[..., places.clip(0)], 0.0)


def _table(values: dict[str, Any], count: int) -> Table:
    return Table(pd.RangeIndex(count), np.zeros((count, 0)), {}, values)


def _value(node: ast.expr, draws: Table) -> Array:
    try:
        value = _expression(node).evaluate(draws, {})
    except DataError as error:
        raise ModelError(f"{ast.unparse(node)} is infinite or undefined in some draws.") from error
    if not isinstance(value, np.ndarray) or value.ndim != 1:
        raise ModelError(f"{ast.unparse(node)} is not a number.")
    return value


def _holds(node: ast.expr, draws: Table) -> Array:
    match node:
        case ast.BoolOp(op=joint, values=parts):
            return (np.all if isinstance(joint, ast.And) else np.any)([_holds(part, draws) for part in parts], axis=0)
        case ast.UnaryOp(op=ast.Not() | ast.Invert(), operand=operand):
            return ~_holds(operand, draws)
        case ast.Compare(left=left, ops=signs, comparators=others):
            if not all(type(sign) in _SIGNS for sign in signs):
                raise ModelError("Compare with < or >. An exact value has probability 0: ask for abs(a - b) < 0.1.")
            sides = [_value(side, draws) for side in (left, *others)]
            pairs = zip(signs, sides, sides[1:], strict=False)
            return np.all([_SIGNS[type(sign)](first, second) for sign, first, second in pairs], axis=0)
    raise ModelError("It must be a comparison, such as 'x > 0'.")


def _exactly(fit: Fit, tree: ast.expr, named: dict[str, int], draws: Table) -> float | None:
    """With no Monte Carlo error, if it is one comparison of sums of one target's coefficients."""
    model, parameters = fit.model, fit._weighted_parameters()[1]
    to_labels, targets = _to_labels(model, named)
    if not isinstance(tree, ast.Compare) or len(tree.ops) > 1 or len(set(targets)) != 1:
        return None
    # Cutpoints are in order in every draw, which their Normal approximation does not know.
    if model.likelihood.holds_intercept and sum(at >= len(model.terms) for at in named.values()) > 1:
        return None
    larger, smaller = tree.left, tree.comparators[0]
    if isinstance(tree.ops[0], ast.Lt | ast.LtE):
        larger, smaller = smaller, larger
    gap = _value(larger, draws) - _value(smaller, draws)
    coef = np.column_stack([draws[name] for name in named])
    centre, spread = coef.mean(axis=0), coef.std(axis=0)
    if not spread.all():
        return None
    weights = np.linalg.lstsq((coef - centre) / spread, gap - gap.mean())[0] / spread
    if np.abs(gap - gap.mean() - (coef - centre) @ weights).max() > 1e-9 * gap.std():
        return None
    estimates = to_labels @ fit.theta_centre[targets[0]] + _of_gaps(model, named, parameters)
    in_parameters = slopes_in_parameters(model, lambda moved: _of_gaps(model, named, moved), parameters)
    gradient = np.concatenate([weights @ to_labels, in_parameters @ weights])
    linear = Quantity(np.array([[gap.mean() + weights @ (estimates - centre)]]), sparse.csr_array(gradient[None]))
    return float(linear.summary(fit, targets[0], 0.5)["p_positive"].iloc[0])
