"""Reading a numeric column of a formula as a product of powers of inputs, such as I(x**2 * z)."""

import ast
from collections import Counter

from ..formula.coding import Part
from ..formula.expressions import alias, hide_quoted
from ..limits import MAX_DEGREE

# A constant factor, and the power of each input.
type Monomial = tuple[float, Counter[str]]


def monomials(part: Part) -> list[Monomial]:
    """One for each column. A column that is no product, such as log(x) or a spline's, is an input of its own."""
    variable = part.variable
    if variable.is_column:
        return [(1.0, Counter({alias(variable.text): 1}))]
    tree = ast.parse(hide_quoted(variable.text).replace("^", "**").strip(), mode="eval").body
    if isinstance(tree, ast.Call) and variable.function == "poly" and _is_raw(tree):
        return [_power(_read(tree.args[0]), degree + 1) for degree in range(len(part.names))]
    if len(part.names) == 1:
        return [_read(tree)]
    return [(1.0, Counter({name: 1})) for name in part.names]


def _is_raw(call: ast.Call) -> bool:
    flags = [*call.args[2:], *(word.value for word in call.keywords if word.arg == "raw")]
    return bool(call.args) and any(ast.unparse(flag) in ("True", "TRUE") for flag in flags)


def _read(node: ast.expr) -> Monomial:
    function = ast.unparse(node.func).rpartition(".")[2] if isinstance(node, ast.Call) else None
    match node:
        case ast.Constant(value=int() | float() as number) if number:
            return float(number), Counter()
        case ast.Call(args=[inner]) if function == "I":
            return _read(inner)
        case ast.Call(args=[inner]) if function == "square":
            return _power(_read(inner), 2)
        case ast.Call(args=[base, exponent]) if function == "power":
            return _read(ast.BinOp(base, ast.Pow(), exponent))
        case ast.BinOp(left=base, op=ast.Pow(), right=ast.Constant(value=degree)) if degree in range(1, MAX_DEGREE):
            return _power(_read(base), int(degree))  # type: ignore[arg-type]
        case ast.BinOp(left=left, op=ast.Mult(), right=right):
            return times([_read(left), _read(right)])
        case ast.BinOp(left=left, op=ast.Div(), right=ast.Constant(value=int() | float() as number)) if number:
            return times([_read(left), (1 / number, Counter())])
    return 1.0, Counter({ast.unparse(node).replace("np.", ""): 1})


def _power(base: Monomial, degree: int) -> Monomial:
    return times([base] * degree)


def times(factors: list[Monomial]) -> Monomial:
    constant, powers = 1.0, Counter[str]()
    for own_constant, own_powers in factors:
        constant *= own_constant
        powers += own_powers
    return constant, powers
