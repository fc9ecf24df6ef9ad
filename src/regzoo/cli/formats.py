"""Results for programs: CSV and strict JSON, at full precision."""

import io
import json
import math
import sys
from typing import Any

import numpy as np
import pandas as pd

from regzoo.inference.workflow.comparison import Comparison
from regzoo.models.beside import beside_coef
from regzoo.models.errors import printable
from regzoo.reporting.measures import smoothness

from .flags import Format
from .questions import Findings


def prepare(output: Format) -> None:
    """Output for programs is UTF-8 with line feeds, whatever the locale."""
    if output is not Format.table and isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n")


def write_csv(table: pd.DataFrame, header: bool = True) -> None:
    """Write a table and its index to stdout."""
    if not pd.api.types.is_numeric_dtype(table.index.dtype):
        table = table.rename(index=_inert)
    table = table.assign(**{name: table[name].map(_inert) for name in table.select_dtypes(["object", "string"])})
    table.rename(columns=_inert).rename_axis(index=_inert).to_csv(sys.stdout, header=header, lineterminator="\n")


def _inert(label: Any) -> Any:
    """A leading apostrophe keeps a spreadsheet from running a name as a formula."""
    if not isinstance(label, str):
        return label
    text = printable(label)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def to_json(value: Any, indent: int | None = None) -> str:
    """JSON that any parser accepts: what is not a finite number is null."""
    return json.dumps(_plain(value), indent=indent, allow_nan=False, default=str)


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, pd.Series):
        value = value.to_dict()
    if isinstance(value, dict):
        return {key: _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [_plain(each) for each in value]
    return value


def records(table: pd.DataFrame) -> list[dict[str, Any]]:
    """An object for each row, with its labels first."""
    return table.reset_index().to_dict("records")


def coefficients(comparison: Comparison) -> pd.DataFrame:
    """The comparison's table, with a name for the column of terms."""
    table = comparison.table
    return table if isinstance(table.index, pd.MultiIndex) else table.rename_axis("term")


def _with_further(comparison: Comparison) -> pd.DataFrame:
    """The coefficients, and under them those of further predictors, and cutpoints."""
    table = coefficients(comparison)
    rows = [row for own in beside_coef(comparison.model).values() for row in own.rows]
    if not rows:
        return table
    return pd.concat([table, comparison.parameters.reindex(rows, columns=table.columns)]).rename_axis("term")


def fit_table(comparison: Comparison, findings: Findings) -> pd.DataFrame:
    """The one table that CSV can hold: the contrasts and slopes if any were asked for, and else the coefficients."""
    tables = [] if findings.contrasts is None else [findings.contrasts.reset_index()]
    if findings.slopes is not None:
        tables.append(findings.slopes.reset_index().assign(contrast="slope"))
    if not tables:
        return _with_further(comparison)
    table = pd.concat(tables)
    return table.set_index([name for name in ("input", "contrast", "target", "class") if name in table])


def fit_document(comparison: Comparison, findings: Findings) -> dict[str, Any]:
    """Everything that a fit found, and why anything is missing."""
    model, posterior = comparison.model, comparison.posterior
    return {
        "model": model.name,
        "formula": model.formula,
        "description": str(model),
        "rows": model.n,
        "dropped_rows": model.dropped.rows,
        "coefficients": records(coefficients(comparison)),
        "parameters": records(comparison.parameters.rename_axis("parameter")),
        "edf": records(smoothness(comparison)),
        **{name: None if table is None else records(table) for name, table in vars(findings).items()},
        "penalty": comparison.map and comparison.map.penalty,
        "posterior": posterior and records(posterior.summary().rename_axis("parameter")),
        "diagnostics": posterior and {"method": posterior.method, **_checks(posterior.diagnostics)},
        "reasons": comparison.reasons,
        "notes": comparison.notes,
    }


def _checks(diagnostics: object) -> dict[str, Any]:
    names = ("chains", "draws", "ok", "r_hat", "ess_bulk", "ess_tail", "divergences", "problems")
    return {name: getattr(diagnostics, name) for name in names}
