"""`regzoo predict`."""

from collections.abc import Iterable, Iterator
from typing import Annotated, Any

import pandas as pd
import typer

from regzoo.inference.results.effects import grouped_terms
from regzoo.inference.results.fit import Fit
from regzoo.inference.workflow.comparison import Comparison
from regzoo.models.errors import ModelError
from regzoo.models.formula.censoring import CENSORED
from regzoo.storage.netcdf import load

from . import flags, formats, screen, sources, terminal
from .flags import Format, switch


def predict(
    context: typer.Context,
    fit: Annotated[str, typer.Argument(metavar="FIT", help="A file from 'regzoo fit --save' or rz.save.")],
    data: flags.Data,
    prob: Annotated[float, typer.Option(metavar="X", help="The probability of each interval.")] = 0.89,
    new_levels: Annotated[bool, switch("--new-levels", "Allow groups that the fit never saw.")] = False,
    no_effects: Annotated[bool, switch("--no-effects", "Set all group effects to zero.")] = False,
    output: flags.Output = Format.table,
    sep: flags.Sep = None,
    decimal: flags.Decimal = None,
    thousands: flags.Thousands = None,
    encoding: flags.Encoding = None,
    sheet: flags.Sheet = None,
    skip: flags.Skip = None,
    labels: flags.Labels = None,
    scheduler: flags.Scheduler = None,
) -> None:
    """Predict each row of DATA from a saved fit."""
    formats.prepare(output)
    saved = load(fit)
    if not isinstance(saved, Comparison | Fit):
        raise ModelError(f"{fit!r} holds a {type(saved).__name__}, which cannot predict. Save a fit of it.")
    if new_levels and no_effects:
        raise ModelError("--new-levels draws effects for new groups, and --no-effects leaves all out. Give one.")
    if (new_levels or no_effects) and not grouped_terms(saved.model):
        given = "--new-levels" if new_levels else "--no-effects"
        raise ModelError(f"{given} does not apply to a model without group effects, such as (1 | g).")
    with sources.for_predicting(data, saved.model, context.params) as frame:
        predictions = _partitions(saved.predict(frame, prob, new_levels=new_levels, effects=not no_effects))
        tables = map(_of_classes if saved.model.likelihood.classes else _flat, predictions)
        if output is Format.json:
            _stream_json(tables)
        elif output is Format.csv:
            for at, table in enumerate(tables):
                formats.write_csv(table, header=not at)
        else:
            for table in tables:
                screen.show_table(table)
            terminal.show()
            terminal.show(terminal.wrapped(_legend(saved, prob)))


def _partitions(predictions: Any) -> Iterator[pd.DataFrame]:
    """One partition at a time, so that memory does not grow with the rows."""
    if isinstance(predictions, pd.DataFrame):
        yield predictions
        return
    done = 0
    for partition in predictions.to_delayed():
        table = partition.compute()
        if table.index.identical(pd.RangeIndex(len(table))):  # each partition counts from zero
            table.index += done
        done += len(table)
        if len(table):
            yield table


def _flat(table: pd.DataFrame) -> pd.DataFrame:
    names = [name if isinstance(name, str) else "{}[{}]".format(*name) for name in table.columns]
    levels = [name or f"row_{at + 1}" for at, name in enumerate(table.index.names)]
    return table.set_axis(names, axis="columns").rename_axis(levels if len(levels) > 1 else "row")


def _of_classes(table: pd.DataFrame) -> pd.DataFrame:
    """The most probable class stands in for the interval of a new observation, which is of zeros and ones."""
    probabilities = table["mean"]
    likeliest = probabilities.columns[probabilities.fillna(0).to_numpy().argmax(axis=1)]
    flat = _flat(table[["mean", "mean_lower", "mean_upper"]])
    flat.insert(0, "likeliest", likeliest.where(probabilities.notna().all(axis=1)))
    return flat


def _stream_json(tables: Iterable[pd.DataFrame]) -> None:
    before = "["
    for table in tables:
        for record in formats.records(table):
            print(before, formats.to_json(record), sep="\n", end="")
            before = ","
    print("[]" if before == "[" else "\n]")


def _legend(saved: Comparison | Fit, prob: float) -> str:
    model = saved.model
    meaning = f"the probability of {model.success!r}" if model.success else "the expected response"
    if model.likelihood.classes:
        return (
            f"mean is the probability of each class, with its {100 * prob:g}% interval from mean_lower to mean_upper. "
            "likeliest is the most probable class."
        )
    if CENSORED in model.encoder.reader.formula.extras:
        meaning += " before any censoring"
    return (
        f"mean is {meaning}, with its {100 * prob:g}% interval from mean_lower to mean_upper. "
        "lower and upper are the interval for a new observation."
    )
