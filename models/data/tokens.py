"""How people write "no value"."""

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
