"""What `regzoo fit` says beyond the coefficients: R², contrasts and slopes."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import pandas as pd

from regzoo.inference.questions.averages import contrast, slopes
from regzoo.inference.workflow.comparison import Comparison
from regzoo.models.errors import LimitError, ModelError, NoAnswerError, suggestion
from regzoo.models.formula.parsing import columns_of
from regzoo.models.model import Model
from regzoo.reporting.measures import explained

from .specs import number_or_word


@dataclass(frozen=True)
class Findings:
    """Each is None if it was not asked for, or for `r2` if it does not exist."""

    r2: pd.DataFrame | None = None
    contrasts: pd.DataFrame | None = None
    slopes: pd.DataFrame | None = None


@dataclass(frozen=True)
class Questions:
    """`contrasts` holds inputs, each with the values to compare if any were given."""

    contrasts: list[tuple[str, list[str] | None]]
    slopes: bool

    @classmethod
    def of(cls, model: Model, contrasts: Sequence[str], slopes: bool) -> "Questions":
        """Checked before the fit, which may take long."""
        inputs, asked = columns_of(model.encoder.reader.formula.factors), []
        if (contrasts or slopes) and not model.rows.in_memory:
            raise ModelError("--contrast and --slopes average over the rows, and need DATA in one file, in memory.")
        for typed in contrasts:
            name, _, values = (typed, "", "") if typed in inputs else typed.partition("=")
            if name not in inputs:
                raise ModelError(f"--contrast: the model has no input {name!r}. {suggestion(name, inputs)}")
            asked.append((name, [value.strip() for value in values.split(",")] if values else None))
        return cls(asked, slopes)

    def answered(self, comparison: Comparison) -> Findings:
        shares = None
        with suppress(NoAnswerError, LimitError):
            shares = explained(comparison).rename_axis("target")
        tables = [contrast(comparison, name, _typed(comparison.model, name, values)) for name, values in self.contrasts]
        names = [name for name, _ in self.contrasts]
        contrasts = pd.concat(tables, keys=names, names=["input"]) if tables else None
        return Findings(shares, contrasts, slopes(comparison) if self.slopes else None)


def _typed(model: Model, name: str, values: list[str] | None) -> Sequence[object] | None:
    if values is None or name in model.encoder.reader.label_columns:
        return values
    return [number_or_word(value) for value in values]
