import sys

import numpy as np
import pandas as pd
import pytest

from regzoo.files import is_partitioned, read_partitioned, read_table
from regzoo.models.errors import DataError, DataWarning, ModelError


@pytest.fixture
def folder(tmp_path):
    def folder(*contents):
        for number, content in enumerate(contents):
            (tmp_path / f"part-{number}.csv").write_text(content, encoding="utf-8")
        return tmp_path

    return folder


def gathered(lazy):
    return lazy.compute(scheduler="sync").reset_index(drop=True)


def test_folders_and_globs_are_partitioned_but_files_are_not(tmp_path):
    (tmp_path / "a[1].csv").touch()
    assert is_partitioned(str(tmp_path))
    assert is_partitioned(str(tmp_path / "*.csv"))
    assert not is_partitioned(str(tmp_path / "a[1].csv"))
    assert not is_partitioned(str(tmp_path / "absent.csv"))


@pytest.mark.filterwarnings("ignore:Left out the notes")
@pytest.mark.parametrize("seed", range(6))
def test_any_partitioning_gives_the_whole_files_table(tmp_path, seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"x": rng.normal(size=40), "n": rng.integers(9, size=40), "é": rng.choice(["a", "b;c"], 40)})
    frame.loc[rng.choice(40, 5), "x"] = np.nan
    text = frame.to_csv(sep=";", decimal=",", index=False, na_rep="?", lineterminator="\r\n")
    file = tmp_path / "one.csv"
    file.write_bytes(f"\ufeffA title\r\n{text}Source: none\r\n".encode())
    lazy = read_partitioned(file, partition_bytes=int(rng.integers(30, 200)))
    assert lazy.npartitions > 3
    pd.testing.assert_frame_equal(read_table(file), frame, check_exact=True)
    pd.testing.assert_frame_equal(gathered(lazy), frame.astype({"n": float}), check_dtype=False, check_exact=True)


def test_csv_files_may_differ_in_type_order_and_emptiness(folder):
    lazy = read_partitioned(folder("x,g\n", "x,g\n1,a\n", "", "g,x\n7,2.5\n", "x,g\n?,NA\n"))
    frame = gathered(lazy)
    assert lazy.dtypes["x"] == frame.dtypes["x"] == "float64"
    np.testing.assert_array_equal(frame["x"], [1, 2.5, np.nan])
    assert frame["g"].fillna("gone").tolist() == ["a", "7", "gone"]
    assert lazy.shape[0].compute(scheduler="sync") == 3


def test_one_files_decimal_comma_settles_anothers(folder):
    assert gathered(read_partitioned(folder("x;y\n0,5;1\n", "x;y\n1,234;2\n")))["x"].tolist() == [0.5, 1.234]


def test_junk_in_a_later_file_arrives_as_text_and_spares_other_columns(folder):
    lazy = read_partitioned(folder("x,y\n1,1\n", "x,y\n2,2\noops,3\n"))
    assert gathered(lazy.partitions[1])["x"].tolist() == ["2", "oops"]
    assert gathered(lazy["y"]).tolist() == [1, 2, 3]


def test_later_rows_are_not_read_until_needed(folder):
    lazy = read_partitioned(folder("x,y\n1,1\n", "x,y\n2,2\n3,3\n4,4,4\n5,5\n"))
    with pytest.raises(DataError, match=r"part-1\.csv: line 4 has 3 cells"):
        gathered(lazy)


def test_cells_that_span_lines_are_never_cut(folder):
    lazy = read_partitioned(folder("x,note\n" + '1,"a\n2,b"\n' * 20), partition_bytes=16)
    assert gathered(lazy)["note"].tolist() == ["a\n2,b"] * 20


def test_parquet_files_with_mixed_types_and_columns_in_folder_names(tmp_path):
    for year, x in {2020: [1, 2, 3, 4], 2021: [0.5], 2022: ["6", "?"]}.items():
        (tmp_path / f"year={year}").mkdir()
        pd.DataFrame({"x": x}).to_parquet(tmp_path / f"year={year}" / "part.parquet", row_group_size=2)
    (tmp_path / "_SUCCESS").write_text("done")
    lazy = read_partitioned(tmp_path, partition_bytes=1)
    assert lazy.npartitions == 4
    expected = pd.DataFrame({"x": [1, 2, 3, 4, 0.5, 6, np.nan], "year": [2020.0] * 4 + [2021, 2022, 2022]})
    pd.testing.assert_frame_equal(gathered(lazy), expected)
    pd.testing.assert_series_equal(gathered(lazy["year"]), expected["year"])


def test_files_that_do_not_belong_are_named(folder):
    path = folder("x,y\n1,2\n", "x,z\n1,2\n")
    (path / "notes.txt").write_text("hello")
    with (
        pytest.warns(DataWarning, match="notes.txt"),
        pytest.raises(DataError, match="only one has 'y', 'z'"),
    ):
        read_partitioned(path)
    with pytest.raises(DataError, match="Found no"):
        read_partitioned(path / "*.parquet")


def test_without_dask_the_extra_is_named(folder, monkeypatch):
    monkeypatch.setitem(sys.modules, "dask.dataframe", None)
    with pytest.raises(ModelError, match=r"\[dask\]"):
        read_partitioned(folder("x\n1\n"))
