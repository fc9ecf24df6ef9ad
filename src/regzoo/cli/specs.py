"""Priors and likelihoods as they are typed, such as `normal(halfcauchy(1))`. They are parsed, never run."""

import ast
import inspect
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, is_dataclass, replace
from typing import Any

from regzoo.models import likelihoods, priors
from regzoo.models.errors import ModelError, listing, suggestion

type Catalogue = Mapping[str, Callable[..., Any]]


def _catalogue(module: Any) -> Catalogue:
    """The classes that a module exports and that can be made, by their names in snake case."""
    kinds = {
        re.sub("(?<!^)(?=[A-Z])", "_", name.replace("CLogLog", "Cloglog")).lower(): getattr(module, name)
        for name in module.__all__
    }
    return {name: kinds[name] for name, kind in kinds.items() if is_dataclass(kind) and kind is not priors.PerTerm}


PRIORS, LIKELIHOODS = _catalogue(priors), _catalogue(likelihoods)
_WORDS = {"true": True, "false": False, "none": None}
_TAKE_WORDS = ("covariance", "per", "link_name")
_LONGEST = 500  # Python's parser can run out of stack on deep nesting


@dataclass(frozen=True)
class Spec:
    """A class and its arguments, to which other options may still add."""

    kind: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: dict[str, Any]

    def takes(self, name: str) -> bool:
        return name in inspect.signature(self.kind).parameters

    def has(self, name: str) -> bool:
        return name in inspect.signature(self.kind).bind_partial(*self.args, **self.kwargs).arguments

    def adding(self, **kwargs: Any) -> "Spec":
        return replace(self, kwargs=self.kwargs | kwargs)

    def build(self) -> Any:
        return self.kind(*self.args, **self.kwargs)


def look_up(what: str, name: str, catalogue: Mapping[str, object]) -> str:
    """The catalogue's spelling of a name, whatever its case, hyphens and underscores."""

    def bare(word: str) -> str:
        return re.sub("[-_]", "", word).casefold()

    for known in catalogue:
        if bare(known) == bare(name):
            return known
    raise ModelError(f"There is no {what} {name!r}. {suggestion(name, catalogue)}")


def parse(text: str, what: str = "prior", catalogue: Catalogue = PRIORS) -> Spec:
    """Read `name` or `name(arguments)`."""
    # A hyphen between letters is part of a name. In 1e-3 it is not.
    source = re.sub("(?<=[A-Za-z])-(?=[A-Za-z])", "_", text.strip())
    try:
        if len(source) > _LONGEST:
            raise SyntaxError
        return _spec(ast.parse(source, mode="eval").body, what, catalogue)
    except SyntaxError:
        raise ModelError(
            f"Cannot read the {what} {text!r}. Write a name, with any arguments in brackets, as in "
            "normal, 'student_t(3)' or 'normal(half_cauchy(1))'. Arguments are plain values or priors."
        ) from None


def number_or_prior(text: str) -> Any:
    """What a positive quantity takes: a number fixes it, and a prior learns it."""
    value = number_or_word(text)
    return parse(value).build() if isinstance(value, str) else value


def number_or_word(text: str) -> int | float | str:
    """A number if the text is one. Any other word is left for the library to accept or refuse."""
    for kind in (int, float):
        try:
            return kind(text)
        except ValueError:
            pass
    return text


def _spec(node: ast.expr, what: str, catalogue: Catalogue) -> Spec:
    call = node if isinstance(node, ast.Call) else ast.Call(node, [], [])
    if not isinstance(call.func, ast.Name):
        raise SyntaxError
    name = look_up(what, call.func.id, catalogue)
    kind = catalogue[name]
    family = [_word(first) for first in call.args[:1] if kind is priors.Custom]
    args = (*family, *map(_value, call.args[len(family) :]))
    kwargs = {
        str(keyword.arg): (_word if keyword.arg in _TAKE_WORDS else _value)(keyword.value) for keyword in call.keywords
    }
    if len(kwargs) < len(call.keywords):
        raise SyntaxError
    signature = inspect.signature(kind)
    try:
        signature.bind(*args, **kwargs)
    except TypeError as error:
        takes = listing(signature.parameters) or "no arguments"
        raise ModelError(f"The {what} {name} takes {takes}: {error}.") from None
    return Spec(kind, args, kwargs)


def _word(node: ast.expr) -> str:
    match node:
        case ast.Name(word) | ast.Constant(str(word)):
            return word
    raise SyntaxError


def _value(node: ast.expr) -> Any:
    match node:
        case ast.Constant(int() | float() | str() | None):
            return node.value
        case ast.UnaryOp(ast.USub(), ast.Constant(int(number) | float(number))):
            return -number
        case ast.Name(word) if word.casefold() in _WORDS:
            return _WORDS[word.casefold()]
    return _spec(node, "prior", PRIORS).build()
