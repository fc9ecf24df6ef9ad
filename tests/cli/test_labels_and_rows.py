"""The command line reads DATA as the formula or the fit means it."""

import io
import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import regzoo as rz
from regzoo.cli import main

from .test_commands import table


def groups(means):
    """Four rows for each label, around its mean."""
    return pd.DataFrame(
        [(label, mean + e) for label, mean in means.items() for e in (-2, -1, 1, 2)], columns=["g", "y"]
    )


def saved(formula, frame):
    rz.save(rz.mle(rz.linear(formula, frame)), "fit.nc")


@pytest.mark.parametrize(
    "arguments", ['d.csv "y ~ 0 + C(g)"', '"d*.csv" "y ~ 0 + C(g)"', 'd.csv "y ~ 0 + g" --labels g']
)
def test_labels_are_kept_in_fitting(run, arguments):
    groups({"1.1": 1, "1.10": 5, "NA": 9}).to_csv("d.csv", index=False)
    found = table(run(f"fit {arguments} --format csv"))["mle"]
    assert found.rename(lambda term: term.split("[")[1][:-1]).to_dict() == pytest.approx({"1.1": 1, "1.10": 5, "NA": 9})


def test_whole_numbers_with_gaps_are_levels_without_a_point(run):
    groups({2: 1, 10: 5, np.nan: 9}).to_csv("d.csv", index=False)
    assert list(table(run('fit d.csv "y ~ C(g)" --format csv')).index) == ["Intercept", "C(g)[T.10]"]


@pytest.mark.parametrize("name", ["new.csv", "'new*.csv'"])
@pytest.mark.parametrize(
    ("means", "written", "expected"),
    [
        ({"1.1": 1, "1.10": 5, "NA": 9}, "NA 1.10 1.1", [9, 5, 1]),
        ({"007": 1, "7": 5}, "7 NA 7", [5, np.nan, 5]),
        ({0.5: 1, 2: 5}, "0.50 . 2.0", [1, np.nan, 5]),
        ({True: 1, False: 5}, "TRUE False", [1, 5]),
    ],
)
def test_labels_are_read_as_the_levels_of_the_fit(run, name, means, written, expected):
    saved("y ~ C(g)", groups(means))
    Path("new.csv").write_text("\n".join(["g", *written.split()]))
    np.testing.assert_allclose(table(run(f"predict fit.nc {name} --format csv"))["mean"], expected)


@pytest.mark.parametrize("stranger", ["1.10", "01.1"])
def test_a_label_that_only_equals_a_level_as_a_number_is_refused(run, stranger):
    saved("y ~ C(g)", groups({"1.1": 1, "2": 5}))
    Path("new.csv").write_text(f"g\n1.1\n{stranger}\n")
    assert f"never saw, '{stranger}'" in run("predict fit.nc new.csv", 1).err


def test_predictions_line_up_with_their_rows(run):
    saved("y ~ g", groups({0: 0, 100: 1}))
    Path("new.csv").write_text("g\n500\n\n1000\n2000\n")
    found = table(run("predict fit.nc new.csv --format csv"))["mean"]
    np.testing.assert_allclose(found[[0, 1, 2, 3]], [5, np.nan, 10, 20])


def test_a_stored_index_is_a_predictor_only_by_name(run):
    frame = groups({0: 1, 1: 5}).assign(site="a", visit=[0, 1, 3, 4] * 2).set_index(["site", "visit"])
    frame.to_parquet("d.parquet")
    assert table(run('fit d.parquet "y ~ ." --format csv'))["mle"].to_dict() == pytest.approx({"Intercept": 1, "g": 4})
    saved("y ~ g + visit", frame.reset_index())
    found = table(run('fit d.parquet "y ~ g + visit" --format csv'))["mle"]
    assert found.to_dict() == pytest.approx({"Intercept": -1, "g": 4, "visit": 1})
    rows = pd.DataFrame(json.loads(run("predict fit.nc d.parquet --format json").out)).set_index(["site", "visit"])
    pd.testing.assert_series_equal(rows["mean"], frame["y"].astype(float), check_names=False)


@pytest.mark.parametrize("encoding", ["ascii", "cp1252", "utf-16"])
def test_output_for_programs_is_utf8_whatever_the_locale(run, monkeypatch, encoding):
    groups({"a": 1, "é東": 5}).to_csv("d.csv", index=False)
    written = io.BytesIO()
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(written, encoding, newline="\r\n"))
    assert main(["fit", "d.csv", "y ~ g", "--format", "csv"]) == 0
    assert written.getvalue().startswith(b"term,") and "\ng[T.é東],".encode() in written.getvalue()
    assert b"\r" not in written.getvalue()
