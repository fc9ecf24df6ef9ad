"""Words for the scale that a linear predictor is on."""

from typing import NamedTuple


class LinkScale(NamedTuple):
    """In each text, `{}` stands for the response.

    Attributes:
        name: What eta is, short enough for an axis.
        multiplied: What exp(coefficient) multiplies, if there is such a thing.
    """

    name: str
    multiplied: str | None = None


LOG_MEAN = LinkScale("log mean {}", "the mean")
