"""What users of R type, turned into regzoo's spelling or answered with it. Quoted names are hidden in all texts."""

import ast
import re

from ..errors import FormulaError
from .expressions import Variable, reveal

_STRING = r"""'[^']*'|"[^"]*\""""
_SPELLINGS = {
    r"\bas\.(numeric|integer|double)\(": "Numbers and booleans need no conversion, and labels must be recoded first.",
    r"\bas\.Date\(": "A column of dates needs no conversion: write its name.",
    r"\bis\.na\(": "Make it a column first, with .isna().",
    r"\w::": "Leave out the name of the package.",
    r"\w\$\w": "Name columns alone, without their table: y ~ x.",
    r"%in%": "To pick levels, write I((g == 'a') | (g == 'b')).",
    r"%%|%/%": "Write I(x % 2) for a remainder, and I(x // 2) for a quotient.",
    r"&&|!(?!=)|\|\|": "Inside I(), write & for and, | for or, and ~ for not.",
    r"^[^~]*$": "Write it as 'y ~ x1 + x2'.",
    r"[<>]|[=!]=": "Put a comparison inside I(), as in I(x > 0).",
}
_NAMES = {"pi": "Write np.pi.", "T": "For true, write True.", "F": "For false, write False."}


def spelling_advice(text: str) -> str:
    """For a formula that could not be read."""
    bare = re.sub(_STRING, "''", text)
    advice = (advice for pattern, advice in _SPELLINGS.items() if re.search(pattern, bare))
    return next(advice, "Check its brackets, and put a name with spaces or brackets in `backticks`.")


def missing_column_advice(name: str) -> str | None:
    return spelling_advice(name) if re.search(r"\w\$\w", name) else _NAMES.get(name)


def respell(text: str, binary: bool) -> tuple[str, dict[str, Variable]]:
    """The formula as formulaic reads it, and the trials and weights that its left side gives."""
    text = re.sub(rf"({_STRING})|\bas[._](?:factor|character)\(", lambda found: found[1] or "factor(", text)
    text = re.sub(rf"({_STRING})|\^", lambda found: found[1] or "**", text)
    left, right = _sides(text)
    try:
        response = written = ast.parse(left.strip(), mode="eval").body
    except (SyntaxError, ValueError, RecursionError):
        return text, {}

    extras: dict[str, Variable] = {}
    match response:
        case ast.BinOp(left=before, op=ast.BitOr(), right=after) if _additions(after):
            response = before
            extras = dict(map(_extra, _additions(after)))
            if len(extras) < len(_additions(after)):
                raise FormulaError("The left side gives its trials or its weights twice.")
    if "trials" in extras and not binary:
        raise FormulaError("trials() is for counts of successes. Use logistic().")

    match response:
        case ast.Call(func=ast.Name(id="cbind"), args=[_, _, *_] as columns, keywords=[]) if not binary:
            return f"{' + '.join(map(_term, columns))} ~{right}", extras
        case ast.Call(func=ast.Name(id="cbind"), args=[successes, failures], keywords=[]) if "trials" not in extras:
            extras["trials"] = _variable(_total(successes, failures))
            return f"{_term(successes)} ~{right}", extras
        case ast.Call(func=ast.Name(id="cbind")):
            raise FormulaError("Write cbind(successes, failures) for logistic(), or cbind(y1, y2) for multivariate().")
        case ast.BinOp(op=ast.Add() | ast.Sub()):
            # These are the formula's own: several responses, or a slip that the algebra explains.
            return f"{ast.unparse(response)} ~{right}", extras
        case ast.BinOp() | ast.Compare() | ast.UnaryOp() | ast.BoolOp():
            return f"{_term(response)} ~{right}", extras
    return text if response is written else f"{_term(response)} ~{right}", extras


def _sides(text: str) -> tuple[str, str]:
    """Either side of the ~ that is in no brackets or quotes. With no such ~, there is no left side."""
    depth = 0
    for found in re.finditer(rf"{_STRING}|[(){{}}~]", text):
        if found[0] == "~" and not depth:
            return text[: found.start()], text[found.end() :]
        depth += {"(": 1, "{": 1, ")": -1, "}": -1}.get(found[0], 0)
    return "", text


def _additions(node: ast.expr) -> list[ast.Call]:
    """The calls in `trials(n) + weights(w)`, or none if the node is anything else."""
    match node:
        case ast.Call():
            return [node]
        case ast.BinOp(left=left, op=ast.Add(), right=ast.Call() as last) if _additions(left):
            return [*_additions(left), last]
    return []


def _extra(call: ast.Call) -> tuple[str, Variable]:
    match call:
        case ast.Call(func=ast.Name(id="trials" | "weights" as name), args=[argument], keywords=[]):
            return name, _variable(argument)
    written = reveal(ast.unparse(call), "`")
    raise FormulaError(f"After | on the left side, write trials(n) or weights(w), not {written}.")


def _total(successes: ast.expr, failures: ast.expr) -> ast.expr:
    match failures:
        # From cbind(s, n - s), so that new rows need n alone.
        case ast.BinOp(left=total, op=ast.Sub(), right=taken) if ast.dump(taken) == ast.dump(successes):
            return total
    return ast.BinOp(successes, ast.Add(), failures)


def _variable(node: ast.expr) -> Variable:
    is_column = isinstance(node, ast.Name | ast.Attribute)
    return Variable(reveal(ast.unparse(node), "" if is_column else "`"), is_column)


def _term(node: ast.expr) -> str:
    return ast.unparse(node) if isinstance(node, ast.Name | ast.Attribute | ast.Call) else f"I({ast.unparse(node)})"
