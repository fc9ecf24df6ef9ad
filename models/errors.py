"""The errors and warnings that regzoo raises."""

import difflib
import os
import warnings
from collections.abc import Iterable


class ModelError(ValueError):
    """Something is wrong with the data or the model. The message names the cause and the remedy."""


class DataError(ModelError):
    """A file, column or value cannot be used as it is."""


class FormulaError(ModelError):
    """A formula cannot be read, or asks for something that formulas may not do."""


class LimitError(ModelError):
    """The job is past a stated limit."""


class NoAnswerError(ModelError):
    """The answer does not exist for this model, or cannot be had by this route."""


class RankError(NoAnswerError):
    """The data do not determine some coefficients that have a flat prior."""


class SeparationError(NoAnswerError):
    """The likelihood keeps rising as some coefficients run to infinity."""


class ImproperPosteriorError(NoAnswerError):
    """The posterior does not integrate to one."""


class DataWarning(UserWarning):
    """The data were used, but something about them deserves a look."""


class ConvergenceWarning(UserWarning):
    """The draws failed a diagnostic."""


def warn(message: str, category: type[Warning] = DataWarning) -> None:
    """Warn from the caller's own line, however deep in regzoo the cause was found."""
    package = os.path.dirname(os.path.dirname(__file__))
    warnings.warn(message, category, skip_file_prefixes=(package,))


def listing(values: Iterable[object], most: int = 8) -> str:
    """Quote values for a message, cutting a long list short."""
    quoted = [repr(str(value)) for value in values]
    rest = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


def suggestion(name: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest of `choices`, or lists them when none is near."""
    by_folded = {choice.casefold(): choice for choice in choices}
    nearest = difflib.get_close_matches(name.casefold(), by_folded, n=1)
    if nearest:
        return f"Did you mean {by_folded[nearest[0]]!r}?"
    return f"There are: {listing(by_folded.values(), most=12)}."


def printable(text: str) -> str:
    """Spell out control characters, so that a name from the data cannot drive a terminal."""
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text)


def require(value: object, kind: type) -> None:
    """Catch the easy slip of passing a result where a model belongs, or the other way round."""
    if not isinstance(value, kind):
        raise ModelError(f"Expected {kind.__name__}, not {type(value).__name__}.")
