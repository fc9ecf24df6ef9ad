"""Dates and durations are numbers of days."""

import io

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import regzoo as rz

DAYS = np.array([0, 3, 20, 45, 400])
DATES = pd.Series(pd.Timestamp("2020-01-02") + pd.to_timedelta(DAYS, "D"))
Y = 1 + 0.5 * DAYS + np.array([0.1, -0.2, 0.3, 0, -0.1])
SLOPE, START = np.polyfit(DAYS, Y, 1)
FORMATS = ["%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %B %Y", "%b %d, %Y", "%Y-%m-%dT%H:%M:%SZ"]
TYPED = [DATES, DATES.dt.as_unit("s"), DATES.dt.date, DATES.dt.tz_localize("UTC"), DATES.astype("date32[pyarrow]")]


@pytest.mark.parametrize("dates", [*TYPED, *(DATES.dt.strftime(spelling) for spelling in FORMATS)])
def test_a_date_gets_a_slope_per_day(dates):
    fit = rz.mle(rz.linear("y ~ .", {"date": dates, "y": Y}))
    assert fit.coef["date"] == pytest.approx(SLOPE)
    assert "slope is per day" in fit.model.encoder.notes[0]
    # Alone, the first two dates do not say whether the day or the month comes first.
    for new in (dates[:2], DATES[:2], ["2020-01-02", "2020-01-05"]):
        assert_allclose(fit.predict({"date": new})["mean"], START + SLOPE * DAYS[:2])


@pytest.mark.parametrize("term", ["date", "length", "I(date > '2020-02-01')", "C(day)", "poly(date, 2)"])
def test_a_saved_fit_predicts_the_same_from_csv(term, tmp_path):
    data = pd.DataFrame({"date": DATES.dt.tz_localize("CET"), "length": DATES - DATES[0], "day": DATES, "y": Y})
    fit = rz.closed_form(rz.ridge(f"y ~ {term}", data, scale=1))
    rz.save(fit, tmp_path / "fit.nc")
    assert_allclose(rz.load(tmp_path / "fit.nc").predict(pd.read_csv(io.StringIO(data.to_csv()))), fit.predict())


def test_a_missing_date_keeps_its_row_and_a_year_is_not_a_date():
    fit = rz.mle(rz.linear("y ~ date", dd.from_pandas(pd.DataFrame({"date": DATES, "y": Y}), 2)))
    for new in (["2020-01-02", "NA"], [DATES[0], pd.NaT]):
        assert_allclose(fit.predict({"date": new})["mean"], [START, np.nan])
    with pytest.raises(rz.DataError, match="read as dates"):
        fit.predict({"date": [2020]})


@pytest.mark.parametrize(
    ("dates", "message"),
    [
        (["01/02/2020", "03/02/2020", "01/04/2020"], "do not settle"),
        (["13/02/2020", "02/13/2020", "01/04/2020"], "do not settle"),
        (["2020-01-01", "2020-02-30", "2020-03-01"], "'2020-02-30'"),
        (["2020-01-01", "soon", "2020-03-01"], "'soon'"),
    ],
)
def test_doubtful_dates_are_refused(dates, message):
    with pytest.raises(rz.DataError, match=message):
        rz.linear("y ~ date", {"date": dates, "y": Y[:3]})
