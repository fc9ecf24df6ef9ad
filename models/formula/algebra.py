"""A formula's syntax tree: the checks on it, and its expansion by formulaic."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from ..errors import DataError, FormulaError, LimitError, suggestion
from ..limits import MAX_COLUMNS, memory
from .additions import misplaced_bar
from .expressions import Variable, reveal
from .habits import missing_column_advice


@cache
def _parser() -> Any:
    from formulaic.parser import DefaultFormulaParser

    return DefaultFormulaParser()


class Algebra:
    """A formula that has been read and checked. `text` is how the user wrote it."""

    def __init__(self, hidden: str, columns: Sequence[str], text: str) -> None:
        # formulaic notes in this which variables are on the left.
        self._context: dict[str, Any] = {}
        tokens = list(_parser().get_tokens_from_formula(hidden, context=self._context))
        if any(token.token == "|" for token in tokens):
            raise misplaced_bar(text)
        self._root = _parser().get_ast_from_tokens(tokens, context=self._context)
        _check_algebra(self._root, set(columns), text)
        self._has_dot = any(token.token == "." for token in tokens)
        self.named = self._expanded([])

    def _expanded(self, available: list[str]) -> Any:
        context = self._context | {"__formulaic_variables_available__": available}
        return _parser().get_terms_from_ast(self._root, context=context)

    def terms(self, available: list[str]) -> Any:
        """With `.` standing for these columns. In `named` it stands for none."""
        return self._expanded(available) if self._has_dot else self.named


def _check_algebra(root: Any, columns: set[str], text: str) -> None:
    """Refuse what the algebra would drop in silence or take too long to expand."""
    if root is not None and (terms := _size(root, columns)) > 30 * MAX_COLUMNS:
        raise LimitError(
            f"The formula {text!r} expands to some {float(terms):.2g} terms, and each thousand rows would need "
            f"{memory(1000 * terms)}. The limit is {MAX_COLUMNS:,} columns. Use fewer interactions."
        )
    if root is not None:
        _check_offsets(root)


def token_variable(token: Any) -> Variable:
    is_column = token.kind.value == "name"
    return Variable(reveal(token.token, "" if is_column else "`"), is_column)


def _check_offsets(root: Any) -> None:
    """An offset can only be added, as a term of its own."""
    pending = [(root, True)]
    while pending:
        node, added = pending.pop()
        symbol = _symbol(node)
        if symbol == "+":
            pending += [(argument, added) for argument in node.args]
        elif symbol == "-" and len(node.args) == 2:
            pending += [(node.args[0], added), (node.args[1], False)]
        elif symbol == "~":
            pending += [(argument, argument is node.args[-1]) for argument in node.args]
        elif symbol is not None:
            pending += [(argument, False) for argument in node.args]
        elif node.kind.value == "python":
            variable = token_variable(node)
            allowed = 1 if added and variable.function == "offset" else 0
            if variable.calls.count("offset") > allowed:
                raise FormulaError(
                    f"An offset can only be added to the right side as a term of its own, and {variable.text} is not. "
                    "Put any sign or arithmetic inside it, as in y ~ x + offset(-log(e))."
                )


def _symbol(node: Any) -> str | None:
    return node.operator.symbol if hasattr(node, "operator") else None


def _leaves(node: Any) -> list[Any]:
    return [leaf for argument in node.args for leaf in _leaves(argument)] if _symbol(node) else [node]


def _has_dot(node: Any) -> bool:
    return _symbol(node) == "." or any(map(_has_dot, getattr(node, "args", ())))


def _size(node: Any, columns: set[str]) -> float:
    """A bound on the number of terms, checking each node on the way."""
    symbol, sizes = _symbol(node), []
    if symbol is None:
        _check_token(node, columns)
        return 1
    if symbol in ("**", "*", ":"):
        _check_crossing(symbol, *node.args)
    if symbol == "**":
        power = int(node.args[1].token) if str(getattr(node.args[1], "token", "")).isdigit() else 1
        return _size(node.args[0], columns) ** min(power, 20) * power
    if symbol == "~" and len(node.args) == 2 and _symbol(node.args[0]) == "-":
        raise FormulaError("In a formula, - removes a term. For a difference as the response, write I(a - b).")
    # A long sum is a deep tree, so walk down its left side in a loop.
    while symbol in ("+", "-") and len(node.args) == 2 and _symbol(node.args[0]) in ("+", "-"):
        sizes.append(_size(node.args[1], columns))
        node = node.args[0]
    sizes += [_size(argument, columns) for argument in node.args]
    if symbol in ("*", ":", "/", "in"):
        return (sizes[0] + 1) * (sizes[1] + 1)
    return len(columns) if symbol == "." else sum(sizes)


def _check_token(token: Any, columns: set[str]) -> None:
    kind = token.kind.value
    if kind == "value" and token.token not in ("0", "1"):
        raise FormulaError(
            f"A formula does no arithmetic with {token.token}, except inside I(): write I(x - 3) or I(2 * x)."
        )
    if kind in ("name", "python"):
        for name in token_variable(token).columns:
            if name not in columns:
                advice = missing_column_advice(name) or suggestion(name, sorted(set(columns) - {"_"}))
                raise DataError(f"The data have no column {name!r}. {advice}")


def _check_crossing(symbol: str, left: Any, right: Any) -> None:
    """A term crossed with itself is just that term, so the algebra would lose the power that was meant."""
    names = [leaf.token for leaf in _leaves(left) if leaf.kind.value != "value"]
    if symbol == "**":
        repeated, power = names if len(names) == 1 and not _has_dot(left) else [], getattr(right, "token", 2)
    else:
        repeated, power = [name for name in names if _symbol(left) != "+" and name == getattr(right, "token", None)], 2
    if repeated:
        name = reveal(repeated[0], "`")
        raise FormulaError(
            f"In a formula, {symbol} makes interactions, and {name} crossed with itself is just {name}. "
            f"For a power, write I({name}**{power}) or use polynomial()."
        )
