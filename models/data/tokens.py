"""How people write numbers, truth values, names and "no value"."""

import re
from keyword import iskeyword

NUMBER = re.compile(r"[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity)")
TRUTH = {"false": 0, "true": 1}

# Matched after trimming and case folding, in a column whose other cells are numbers.
MISSING_NUMBER = frozenset(
    {
        "",
        "?",
        ".",
        "-",
        "--",
        "na",
        "n/a",
        "n.a.",
        "nan",
        "null",
        "none",
        "missing",
        "<na>",
        "#n/a",
        "#div/0!",
    }
)

# In a column of labels, "None" or "-" can be a real level, so fewer spellings count.
MISSING_LABEL = frozenset({"", "?"})


def quoted(name: str) -> str:
    """A column's name as a formula must spell it."""
    return name if name.isidentifier() and not iskeyword(name) else f"`{name}`"
