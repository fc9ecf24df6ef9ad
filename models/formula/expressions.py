"""The expressions inside a formula. They are interpreted node by node, and never run as Python."""

import ast
import math
import operator
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from keyword import iskeyword
from typing import Any

import numpy as np
import pandas as pd

from ..data.table import Table
from ..errors import FormulaError, ModelError, suggestion
from .transforms import CONTRASTS, FUNCTIONS, STATEFUL, Labelled, State

_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: np.add, ast.Sub: np.subtract, ast.Mult: np.multiply, ast.Div: np.divide,
    ast.FloorDiv: np.floor_divide, ast.Mod: np.mod, ast.Pow: np.float_power,
    ast.USub: np.negative, ast.UAdd: np.positive, ast.Invert: np.logical_not, ast.Not: np.logical_not,
    ast.BitAnd: np.logical_and, ast.BitOr: np.logical_or,
    ast.Eq: operator.eq, ast.NotEq: operator.ne, ast.Lt: operator.lt, ast.LtE: operator.le,
    ast.Gt: operator.gt, ast.GtE: operator.ge,
}  # fmt: skip
_CONSTANTS = {"np.pi": math.pi, "np.e": math.e}
_CALLABLE = FUNCTIONS | STATEFUL | CONTRASTS
_QUOTED = re.compile(r"""`([^`]*)`|\bQ\((?:'([^']*)'|"([^"]*)")\)|'[^']*'|"[^"]*"|([\w.]*(?![\x00-\x7f])\w[\w.]*)""")
_ALIAS = re.compile(r"_quoted_([0-9a-f]*)_")


def alias(name: str) -> str:
    """A spelling of any column name that both parsers take for a name."""
    plain = all(part.isascii() and part.isidentifier() and not iskeyword(part) for part in name.split("."))
    return name if plain else f"_quoted_{name.encode().hex()}_"


def hide_quoted(text: str) -> str:
    """Replace each `quoted name` and Q("name") by its alias, leaving string literals alone."""

    def hide(found: re.Match[str]) -> str:
        return found[0] if found.lastindex is None else alias(found[found.lastindex])

    return _QUOTED.sub(hide, text)


def quoted(name: str) -> str:
    """A column's name as a formula must spell it."""
    return name if name.isidentifier() else f"`{name}`"


def reveal(text: str, quote: str = "") -> str:
    return _ALIAS.sub(lambda found: quote + bytes.fromhex(found[1]).decode() + quote, text)


@dataclass(frozen=True)
class Variable:
    """A column, or an expression in columns, as the formula spells it."""

    text: str
    is_column: bool = True

    @cached_property
    def _tree(self) -> ast.expr:
        try:
            tree = ast.parse(hide_quoted(self.text).strip(), mode="eval").body
        except (SyntaxError, ValueError, RecursionError) as error:
            raise FormulaError(f"Cannot read {self.text!r}. Put an awkward column name in `backticks`.") from error
        return tree

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """The columns that it reads. Asking also checks that it does nothing else."""
        return (self.text,) if self.is_column else tuple(dict.fromkeys(self._columns(self._tree)))

    @property
    def calls(self) -> list[str]:
        """The functions that it calls, outermost first."""
        return [] if self.is_column else [_function(n) for n in ast.walk(self._tree) if isinstance(n, ast.Call)]

    @property
    def learns(self) -> bool:
        """Whether its columns depend on the training rows as a whole."""
        return any(call in STATEFUL or call in ("C", "where") for call in self.calls)

    @property
    def label_column(self) -> str | None:
        """The column x, if this is C(x, ...)."""
        tree = None if self.is_column else self._tree
        if isinstance(tree, ast.Call) and _function(tree) == "C" and tree.args:
            return _dotted(tree.args[0])
        return None

    def _columns(self, node: ast.expr) -> Iterator[str]:
        children: list[ast.expr]
        match node:
            case ast.Constant(value=bool() | int() | float() | str() | None):
                children = []
            case ast.Name() | ast.Attribute() if (name := _dotted(node)) is not None:
                children = []
                if name not in _CONSTANTS and not (name in CONTRASTS and "C" in self.calls):
                    yield name
            case ast.BinOp(op=ast.BitXor()):
                raise FormulaError(f"In {self.text!r}, write ** for a power.")
            case ast.BinOp(left=left, op=op, right=right) | ast.Compare(left=left, ops=[op], comparators=[right]) if (
                type(op) in _OPERATORS
            ):
                children = [left, right]
            case ast.UnaryOp(operand=operand):
                children = [operand]
            case ast.List(elts=items) | ast.Tuple(elts=items):
                children = items
            case ast.Call() if _function(node) in _CALLABLE:
                if any(not word.arg or word.arg.startswith("_") or word.arg == "state" for word in node.keywords):
                    raise FormulaError(f"{self.text!r} passes an argument that formulas may not.")
                children = [*node.args, *(word.value for word in node.keywords)]
            case ast.Call(func=ast.Attribute(attr="mean" | "std" | "var" | "median" | "min" | "max" | "sum")):
                raise FormulaError(
                    f"{self.text!r} takes a summary of a column, which would change with the rows being "
                    "predicted. Use center(x) or scale(x), which remember the training rows, or write the number."
                )
            case ast.Call():
                name = _function(node)
                raise FormulaError(f"Formulas cannot call {name!r}. {suggestion(name, [*FUNCTIONS, *STATEFUL])}")
            case _:
                raise FormulaError(
                    f"{self.text!r} is not allowed: formulas hold columns, numbers, arithmetic, comparisons and "
                    "the documented transforms. Compute anything else as a column first."
                )
        for child in children:
            yield from self._columns(child)

    def evaluate(self, table: Table, states: dict[str, State]) -> Any:
        """Its numbers (a vector or a matrix) or its labels. An empty state is learned from these rows."""
        if self.is_column:
            value = table[self.text]
            return Labelled(value) if isinstance(value, pd.Categorical) else value
        assert self.columns is not None
        try:
            with np.errstate(all="ignore"):
                value = _evaluate(self._tree, table, states)
            if isinstance(value, Labelled | pd.Categorical):
                return value if isinstance(value, Labelled) else Labelled(value)
            if np.asarray(value).dtype.kind == "U":
                return FUNCTIONS["C"](value)
            value = np.asarray(value, dtype=float)
            value = np.broadcast_to(value, (len(table), *value.shape[1:2]))
        except ModelError:
            raise
        except (TypeError, ValueError, IndexError, OverflowError, RuntimeError) as error:
            text = [name for name in self.columns if isinstance(table[name], pd.Categorical)]
            cause = f"column {text[0]!r} holds labels, not numbers" if text else str(error).rstrip(".")
            raise FormulaError(f"Cannot compute {self.text!r}: {cause}.") from error
        broken = ~np.isfinite(value if value.ndim == 1 else value.sum(axis=1))
        table.refuse(broken, f"{self.text!r} is infinite or undefined", "Drop such rows, or change the transform.")
        return value


def _dotted(node: ast.expr) -> str | None:
    """A name such as Sepal.Length, which is one column and not an attribute."""
    if isinstance(node, ast.Name):
        return reveal(node.id)
    if isinstance(node, ast.Attribute) and (owner := _dotted(node.value)) is not None:
        return f"{owner}.{node.attr}"
    return None


def _function(call: ast.Call) -> str:
    return (_dotted(call.func) or ast.unparse(call.func)).removeprefix("np.").removeprefix("numpy.")


def _evaluate(node: ast.expr, table: Table, states: dict[str, State]) -> Any:
    def value(child: ast.expr) -> Any:
        return _evaluate(child, table, states)

    def number(child: ast.expr) -> Any:
        """Floats, so that True + True is 2 and no integer or string can grow without bound."""
        found = value(child)
        if isinstance(found, pd.Categorical):
            raise TypeError("labels are not numbers")
        return np.asarray(found, dtype=float)

    match node:
        case ast.Constant():
            return node.value
        case ast.BinOp():
            return _OPERATORS[type(node.op)](number(node.left), number(node.right))
        case ast.UnaryOp():
            return _OPERATORS[type(node.op)](number(node.operand))
        case ast.Compare():
            left, right = value(node.left), value(node.comparators[0])
            if isinstance(left, pd.Categorical | str) != isinstance(right, pd.Categorical | str):
                raise FormulaError(f"{reveal(ast.unparse(node))!r} compares text with numbers.")
            return _OPERATORS[type(node.ops[0])](np.asarray(left), np.asarray(right))
        case ast.List() | ast.Tuple():
            return [value(item) for item in node.elts]
        case ast.Call():
            name, named = _function(node), {str(word.arg): value(word.value) for word in node.keywords}
            if name in STATEFUL:
                state = states.setdefault(reveal(ast.unparse(node), "`"), {})
                return STATEFUL[name](number(node.args[0]), *map(value, node.args[1:]), **named, state=state)
            return _CALLABLE[name](*map(value, node.args), **named)
    name = str(_dotted(node))
    if name in table:
        return table[name]
    return _CONSTANTS[name] if name in _CONSTANTS else CONTRASTS[name]()
