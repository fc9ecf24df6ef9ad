"""The terms that formulaic's algebra does not know: group effects such as (x | g), and smooths such as s(x)."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass

from ..data.tokens import quoted
from ..errors import FormulaError
from ..limits import positive_number, whole_number
from .expressions import Variable, reveal

MOST_KNOTS = 200
_QUOTED_OR_MARK = re.compile(r"""'[^']*'|"[^"]*"|\|\||[-+|()\[\]{}~/:]""")
_GROUP = "A group term stands alone in brackets, joined to the others by +, as in y ~ x + (1 | g) or y ~ x + (x || g)."
_SMOOTH = "Write s(x), s(x, k=30), s(x, by=g) or s(x, period=12), joined to the other terms by +."


@dataclass(frozen=True)
class Grouping:
    """(terms | by), where an effect for each of the terms' columns varies over the combinations of `by`."""

    text: str
    by: tuple[Variable, ...]
    terms: tuple[tuple[Variable, ...], ...]
    intercept: bool
    correlated: bool

    @property
    def name(self) -> str:
        return ":".join(variable.label_column or variable.text for variable in self.by)


@dataclass(frozen=True)
class Smoothing:
    """s(x, k=knots, by=by, period=period)."""

    text: str
    x: Variable
    knots: int = 20
    by: Variable | None = None
    period: float | None = None

    @property
    def variables(self) -> list[Variable]:
        return [self.x, self.by] if self.by else [self.x]


def split(text: str, marks: tuple[str, ...]) -> Iterator[tuple[str, str]]:
    """The pieces between those marks that are outside all brackets and quotes, each after the mark before it."""
    depth, start, before = 0, 0, ""
    for found in _QUOTED_OR_MARK.finditer(text):
        depth += (found[0] in "([{") - (found[0] in ")]}")
        if not depth and found[0] in marks:
            yield before, text[start : found.start()].strip()
            start, before = found.end(), found[0]
    yield before, text[start:].strip()


def set_apart(text: str) -> tuple[str, list[tuple[str, bool, str]], list[Smoothing]]:
    """The formula with only the smooths' straight parts; the left, the kind and the right of each bar; the smooths."""
    left, tilde, right = text.partition("~")
    kept, bars, smooths = [], [], []
    for sign, summand in split(right, ("+", "-")):
        inside = list(split(summand[1:-1], ("|", "||"))) if summand[:1] + summand[-1:] == "()" else []
        is_smooth = re.match(r"s\s*\(", summand) is not None
        if len(inside) < 2 and not is_smooth:
            if re.search(r"(?<![\w.])s\s*\(", summand):
                raise FormulaError(f"{reveal(summand, '`')!r} combines a smooth with another term. {_SMOOTH}")
            kept.append(f"{sign} {summand}")
        elif sign == "-" or len(inside) > 2 or (inside and not all(piece for _, piece in inside) and not is_smooth):
            raise FormulaError(f"Cannot read {reveal(summand, '`')!r}. {_SMOOTH if is_smooth else _GROUP}")
        elif is_smooth:
            smooth, straight = _smoothing(summand)
            smooths.append(smooth)
            kept += [f"+ {term}" for term in straight]
        else:
            bars.append((inside[0][1], inside[1][0] == "|", inside[1][1]))
    if not (bars or smooths):
        return text, bars, smooths
    return (
        f"{left}{tilde} 1 {' '.join(own if own[0] in '+-' else f'+{own}' for own in kept if own.strip())}",
        bars,
        smooths,
    )


def misplaced_bar(text: str) -> FormulaError:
    return FormulaError(f"Cannot read the | in {text!r}. {_GROUP}")


def grouping_factors(text: str) -> list[tuple[Variable, ...]]:
    """a/b stands for a and then a:b. Each column is labels, whatever its type."""
    nested: list[tuple[Variable, ...]] = []
    for _, level in split(text, ("/",)):
        names = [re.sub(r"^(?:C|factor|as\.factor)\((.*)\)$", r"\1", name) for _, name in split(level, (":",))]
        if not all(re.fullmatch(r"[\w.]+", name) for name in names):
            raise FormulaError(f"After the bar come columns, as in g, a:b or a/b, and not {reveal(text, '`')!r}.")
        own = [Variable(f"C({quoted(reveal(name))})", is_column=False) for name in names]
        nested.append(tuple(dict.fromkeys([*(nested[-1] if nested else ()), *own])))
    return nested


def _smoothing(text: str) -> tuple[Smoothing, list[str]]:
    """And the terms of its part that is not penalised, which are ordinary ones."""
    shown = reveal(text, "`")
    try:
        call = ast.parse(text, mode="eval").body
    except SyntaxError as error:
        raise FormulaError(f"Cannot read {shown!r}. {_SMOOTH}") from error
    if not isinstance(call, ast.Call) or not isinstance(call.func, ast.Name) or len(call.args) != 1:
        raise FormulaError(f"{shown!r} is not a smooth of one column. {_SMOOTH}")
    options = {str(word.arg): word.value for word in call.keywords}
    for unknown in options.keys() - {"k", "by", "period"}:
        raise FormulaError(f"A smooth takes no {unknown}=. {_SMOOTH}")
    if any(isinstance(node, ast.Constant) for node in (call.args[0], options.get("by"))):
        raise FormulaError(f"In {shown!r}, name each column as it is, with no quotes. {_SMOOTH}")
    numbers = {name: _literal(node) for name, node in options.items()}
    knots = whole_number("k of a smooth", numbers.get("k", Smoothing.knots), least=3)
    if knots > MOST_KNOTS:
        raise FormulaError(f"k of a smooth is limited to {MOST_KNOTS}.")
    period = positive_number("period", numbers["period"]) if "period" in numbers else None
    (x, x_term), (by, by_term) = _variable(call.args[0]), _variable(options["by"]) if "by" in options else (None, "")
    straight = [by_term] if by else []
    if period is None:
        straight.append(f"{by_term}:{x_term}" if by else x_term)
    return Smoothing(shown, x, knots, by, period), straight


def _literal(node: ast.expr) -> object:
    """Or else its text, for an error to show."""
    try:
        return ast.literal_eval(node)
    except (ValueError, TypeError):
        return ast.unparse(node)


def _variable(node: ast.expr) -> tuple[Variable, str]:
    """And its spelling as a term."""
    text = ast.unparse(node)
    if isinstance(node, ast.Name | ast.Attribute):
        return Variable(reveal(text)), text
    text = text if isinstance(node, ast.Call) else f"I({text})"
    return Variable(reveal(text, "`"), is_column=False), text
