"""Tables from other libraries."""

import dask.dataframe as dd
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

import regzoo as rz
from tests.models.tables import DATA


def test_polars_gives_the_pandas_answer():
    table, truth = pl.from_pandas(DATA), rz.mle(rz.linear("y ~ x + g", DATA))
    for model in (
        rz.linear("y ~ x + g", table),
        rz.linear(table["x", "g"], table["y"]),
        rz.linear("y ~ x + g", table.lazy()),
    ):
        assert_allclose(rz.mle(model).predict(table), truth.predict(DATA))


def test_categories_from_other_readers():
    table = pl.from_pandas(DATA.sort_values("g", ascending=False)).cast({"g": pl.Categorical})
    assert list(rz.linear("y ~ g", table).terms) == ["Intercept", "g[T.q]", "g[T.r]"]
    with pytest.warns(rz.DataWarning, match="Dropped 1 row"):
        assert rz.linear("y ~ x", DATA.assign(x=pd.Categorical(["?", *DATA.x[1:].astype(str)]))).size == 2


def test_one_row_can_be_a_series():
    fit = rz.mle(rz.linear("y ~ x + g", DATA))
    assert fit.predict(DATA.iloc[3]).equals(fit.predict(DATA.iloc[[3]]))


def test_integers_too_wide_for_arrow():
    table = pl.from_pandas(DATA).with_columns(pl.col("k").cast(pl.Int128), many=pl.lit([1], pl.List(pl.Int128)))
    for formula in ("y ~ x", "y ~ k"):
        assert_allclose(rz.mle(rz.linear(formula, table)).coef, rz.mle(rz.linear(formula, DATA)).coef)
    assert_allclose(rz.mle(rz.linear(table[["x"]], table["k"])).coef, rz.mle(rz.linear("k ~ x", DATA)).coef)


@pytest.mark.parametrize(("ordered", "terms"), [(True, ["g[T.p]", "g[T.q]"]), (False, ["g[T.q]", "g[T.r]"])])
def test_arrow_dictionaries_keep_a_declared_order(ordered, terms):
    table = pa.Table.from_pandas(DATA.assign(g=pd.Categorical(DATA.g, list("rpq"), ordered)))
    for data in (table, table.to_pandas(types_mapper=pd.ArrowDtype)):
        assert list(rz.linear("y ~ g", data).terms[1:]) == terms
    assert_allclose(rz.mle(rz.linear(table.select(["x"]), table["y"])).coef, rz.mle(rz.linear("y ~ x", DATA)).coef)


def test_x_and_y_from_separate_files(tmp_path):
    def read(name, cut):
        folder = tmp_path / f"{name}{cut}"
        folder.mkdir()
        for at, part in enumerate([DATA[:cut], DATA[cut:]] if cut else [DATA]):
            part[[name]].to_csv(folder / f"{at}.csv", index=False)
        return dd.read_csv(folder / "*.csv")

    x = read("x", 25)
    assert_allclose(rz.mle(rz.linear(x, read("y", 25).y)).coef, rz.mle(rz.linear("y ~ x", DATA)).coef)
    for cut in (30, 0):
        with pytest.raises(rz.DataError, match="cannot be paired"):
            rz.linear(x, read("y", cut))
