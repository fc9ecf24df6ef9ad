"""Reading a formula into its responses and terms. formulaic does the algebra."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import pairwise
from typing import Any

from ..errors import DataError, FormulaError, suggestion
from .additions import Grouping, Smoothing, grouping_factors, set_apart
from .algebra import Algebra, token_variable
from .expressions import Variable, alias, hide_quoted, reveal
from .habits import respell, spelling_advice

_ANSI = re.compile(r"\x1b\[[0-9;]*m")


@dataclass(frozen=True)
class Formula:
    """What to make of a table.

    Attributes:
        extras: The weights, offset and trials, where given.
        swept: The columns that came in through `.` without being named.
        further: By name, the formulas of further predictors, such as that of log sigma.
    """

    responses: tuple[Variable, ...]
    terms: tuple[tuple[Variable, ...], ...]
    intercept: bool
    extras: dict[str, Variable] = field(default_factory=dict)
    swept: tuple[str, ...] = ()
    text: str | None = None
    groups: tuple[Grouping, ...] = ()
    smooths: tuple[Smoothing, ...] = ()
    further: dict[str, "Formula"] = field(default_factory=dict)

    @property
    def predictors(self) -> list["Formula"]:
        """This one, and the further ones."""
        return [self, *self.further.values()]

    @property
    def population_factors(self) -> list[Variable]:
        """The variables of all terms but group effects."""
        variables = [factor for own in self.predictors for term in own.terms for factor in term]
        variables += [variable for own in self.predictors for smooth in own.smooths for variable in smooth.variables]
        return list({variable.text: variable for variable in variables}.values())

    @property
    def factors(self) -> list[Variable]:
        groups = [group for own in self.predictors for group in own.groups]
        grouped = [variable for group in groups for term in (*group.terms, group.by) for variable in term]
        return list(dict.fromkeys([*self.population_factors, *grouped])) if grouped else self.population_factors


def columns_of(variables: Collection[Variable]) -> list[str]:
    return list({name: None for own in variables for name in ((own.text,) if own.is_column else own.columns)})


def label_columns(text: str) -> set[str]:
    """The columns that a formula uses only as labels, which a reader of files should therefore keep as written."""
    from formulaic.errors import FormulaicError
    from formulaic.parser import DefaultFormulaParser

    try:
        rest, bars, _ = set_apart(respell(hide_quoted(text), binary=True)[0])
        tokens = list(DefaultFormulaParser().get_tokens(" + ".join([rest, *(left for left, _, _ in bars)])))
        variables = [token_variable(token) for token in tokens if token.kind.value in ("name", "python")]
        variables += [variable for _, _, right in bars for variable in grouping_factors(right)[-1]]
        as_labels = {variable.label_column for variable in variables}
        # A bare name may be one that the formula takes away, as in `. - g + C(g)`.
        removed = {reveal(token.token) for sign, token in pairwise(tokens) if sign.token == "-"}
        otherwise = set(columns_of([variable for variable in variables if not variable.label_column])) - removed
    except (FormulaicError, FormulaError, SyntaxError, RecursionError):
        # Building the model will say what is wrong.
        return set()
    return {name for name in as_labels - otherwise if name}


def parse(text: str, columns: Sequence[str], extras: dict[str, Variable], intercept: bool, binary: bool) -> Formula:
    return _parse(text, tuple(columns), tuple(extras.items()), intercept, binary)


# Reading a formula takes a quarter of a small fit, and a bootstrap or a simulation reads the same one each time.
@lru_cache(maxsize=16)
def _parse(
    text: str, columns: tuple[str, ...], given: tuple[tuple[str, Variable], ...], intercept: bool, binary: bool
) -> Formula:
    from formulaic.errors import FormulaicError

    extras = dict(given)
    hidden, on_the_left = respell(hide_quoted(text), binary or "trials" in extras)
    for extra in on_the_left.keys() & extras.keys():
        raise FormulaError(f"The formula {text!r} gives the {extra} already. Drop {extra}=.")
    extras = extras | on_the_left
    hidden, bars, smooths = set_apart(hidden)
    groups = tuple(grouping for bar in bars for grouping in _groupings(*bar, columns))
    apart = [*(variable for group in groups for variable in group.by), *(v for own in smooths for v in own.variables)]
    for name in set(columns_of(apart)).difference(columns):
        raise DataError(f"The data have no column {name!r}. {suggestion(name, sorted(columns))}")
    try:
        algebra = Algebra(hidden, columns, text)
        named = algebra.named
        if not hasattr(named, "lhs"):
            raise FormulaError(f"The formula {text!r} has no response. Write it as 'y ~ x1 + x2'.")
        responses = [_term(term) for term in named.lhs]
        offsets = [term[0] for term in map(_term, named.rhs) if _is_offset(term)]
        taken = set(
            columns_of([*(factor for term in responses for factor in term), *offsets, *extras.values(), *apart])
        )
        # Beside C(g), the column g itself would only repeat it.
        taken |= {label for term in map(_term, named.rhs) if len(term) == 1 and (label := term[0].label_column)}
        available = [alias(name) for name in columns if name not in taken]
        parsed = algebra.terms(available)
    except (FormulaicError, SyntaxError, RecursionError) as error:
        cause = reveal(_ANSI.sub("", str(error)).split("\n")[0], "`")
        raise FormulaError(f"Cannot read the formula {text!r}: {cause} {spelling_advice(hidden)}") from error

    if not responses or any(len(term) != 1 for term in responses):
        raise FormulaError(f"The left side of {text!r} must be a response, or several joined by +.")
    if len(offsets) + ("offset" in extras) > 1:
        raise FormulaError("There is more than one offset. Add them up in one: offset(log(a) + log(b)).")
    terms = sorted((term for term in map(_term, parsed.rhs) if not _is_offset(term)), key=len)
    for (response,) in responses:
        if (response,) in terms:
            raise FormulaError(f"The response {response.text!r} is also a predictor. Remove it from the right side.")
    spelled = {factor for term in named.rhs for factor in _term(term)}
    return Formula(
        responses=tuple(term[0] for term in responses),
        terms=tuple(term for term in terms if term),
        intercept=intercept and () in terms,
        extras=extras | ({"offset": offsets[0]} if offsets else {}),
        swept=tuple(dict.fromkeys(factor.text for term in terms for factor in term if factor not in spelled)),
        text=text,
        groups=groups,
        smooths=tuple(dict.fromkeys(smooths)),
    )


def parse_further(name: str, text: str, columns: Sequence[str], main: Formula) -> Formula:
    """A formula with no left side, as in sigma="~ x". Its `.` leaves out the response and the weights."""
    left, tilde, right = text.partition("~")
    if not tilde or left.strip() not in ("", name):
        raise FormulaError(f"{name}= takes a formula with no left side, such as '~ x' or '~ 1', not {text!r}.")
    # As extras they may be named, as an exposure often is, but are not swept up.
    taken = {f"taken {at}": own for at, own in enumerate([*main.responses, *main.extras.values()])}
    formula = parse(f"_ ~ {right}", ["_", *columns], taken, True, False)
    if "offset" in formula.extras:
        raise FormulaError(f"The formula of {name}= takes no offset.")
    if not (formula.intercept or formula.terms or formula.groups or formula.smooths):
        raise FormulaError(f"{name}={text!r} has nothing to estimate. For one value in all rows, write '~ 1'.")
    if set(columns_of(main.responses)) <= set(columns_of(formula.factors)):
        raise FormulaError(f"The response {main.responses[0].text!r} cannot be a predictor in {name}=.")
    return replace(formula, responses=main.responses, extras={}, text=f"~ {right.strip()}")


def _groupings(left: str, correlated: bool, right: str, columns: Sequence[str]) -> list[Grouping]:
    text = reveal(f"{left} {'|' if correlated else '||'} {right}", "`")
    effects = Formula((), (), True)
    if left != "1":
        effects = parse(f"_ ~ {reveal(left, '`')}", ["_", *columns], {}, True, False)
    if effects.groups or effects.smooths or effects.extras or effects.swept or not (effects.terms or effects.intercept):
        raise FormulaError(f"Left of the bar in ({text}) come 1, or the names of the terms whose slopes vary.")
    return [Grouping(text, by, effects.terms, effects.intercept, correlated) for by in grouping_factors(right)]


def _term(term: Any) -> tuple[Variable, ...]:
    """The factors of a term; the intercept has none."""
    variables = []
    for factor in term.factors:
        if factor.eval_method.value == "lookup":
            variables.append(Variable(reveal(factor.expr)))
        elif factor.eval_method.value == "python":
            variables.append(Variable(reveal(factor.expr, "`"), is_column=False))
    return tuple(dict.fromkeys(variables))


def _is_offset(term: tuple[Variable, ...]) -> bool:
    return len(term) == 1 and term[0].function == "offset"
