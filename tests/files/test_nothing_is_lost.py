"""Rows keep their place, labels their spelling, and an index stays an index."""

import subprocess
import sys
import zipfile

import dask.dataframe as dd
import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from regzoo.files import read_partitioned, read_table
from regzoo.models.errors import DataError, DataWarning

pytestmark = pytest.mark.filterwarnings("error::regzoo.models.errors.DataWarning")


@pytest.fixture
def csv(tmp_path):
    def csv(content, **options):
        (tmp_path / "data.csv").write_bytes(content.encode())
        return read_table(tmp_path / "data.csv", **options)

    return csv


@pytest.fixture
def sheet(tmp_path):
    def sheet(rows, merged=(), **options):
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        for cells in merged:
            book.active.merge_cells(cells)
        book.save(tmp_path / "data.xlsx")
        return read_table(tmp_path / "data.xlsx", **options)

    return sheet


def in_partitions(path, **options):
    return read_partitioned(path, **options).compute(scheduler="sync")


def cells(column):
    return [None if pd.isna(value) else value for value in column]


@pytest.mark.parametrize(
    ("content", "x"),
    [
        ("x\n500\n\n1000\n2000\n\n", [500, None, 1000, 2000]),
        ('x\r\n""\r\n0.5\r\n""\r\n', [None, 0.5, None]),
        ("x,g\n,\n500,a\n\n,\n2000,b\n,\n", [None, 500, None, 2000, None]),
        ('x, g\n500, "a"\n , \n2000, "b"\n', [500, None, 2000]),
        ("x\nNew York\n\nLos Angeles\n", ["New York", None, "Los Angeles"]),
    ],
)
def test_empty_rows_keep_their_place(csv, content, x):
    assert cells(csv(content)["x"]) == x


def test_empty_rows_of_a_sheet_keep_their_place(sheet):
    assert cells(sheet([["x"], [500], [], [1000], [2000]])["x"]) == [500, None, 1000, 2000]


@pytest.mark.parametrize("last", ["Total,6", "Made by some hand,"])
def test_empty_rows_that_set_a_footer_apart_go_with_it(csv, last):
    with pytest.warns(DataWarning, match="Left out"):
        assert cells(csv(f"g,x\na,1\n,\nb,5\n,\n{last}\n")["x"]) == [1, None, 5]


@pytest.mark.parametrize("last", ["New South Wales", "2024-01-01 10:30"])
def test_a_last_record_with_only_its_first_cell_is_no_note(csv, last):
    assert csv(f"g,x\nNew South Wales,1\nb,2\n{last},\n")["g"].iloc[-1] == last


def test_codes_are_labels_but_padded_measurements_are_numbers(csv):
    frame = csv(f"code,serial,x,n\n007,{10**20 + 1},05,0\n07,{10**20 + 2},01.5,10\nNA,,2,0\n7,1,3,1\n")
    assert cells(frame["code"]) == ["007", "07", None, "7"]
    assert cells(frame["serial"]) == [str(10**20 + 1), str(10**20 + 2), None, "1"]
    assert list(frame.select_dtypes("category")) == ["code", "serial"]
    assert frame[["x", "n"]].to_dict("list") == {"x": [5, 1.5, 2, 3], "n": [0, 10, 0, 1]}
    assert list(csv(",x\n007,1\n07,2\n").index) == ["007", "07"]


def test_named_labels_are_kept_as_written(csv, sheet, tmp_path):
    written = ["1.1", "1.10", "NA", None, "1,234"]
    content = pd.DataFrame({"code": written, "x": 0.5}).to_csv(index=False)
    frames = [csv(content, labels=["code"]), in_partitions(tmp_path / "data.csv", labels="code", partition_bytes=10)]
    frames.append(sheet([["code", "x"], *([code, 0.5] for code in written)], labels=["code"]))
    for frame in frames:
        assert frame["code"].dtype == "category" and cells(frame["code"]) == written
    assert list(csv("n\n10\n2\n", labels=["n"])["n"].cat.categories) == ["2", "10"]
    with pytest.raises(DataError, match="Did you mean 'code'"):
        csv(content, labels=["cod"])


@pytest.mark.parametrize("read", [read_table, in_partitions])
def test_stored_strings_are_labels(tmp_path, read):
    frame = pd.DataFrame({"code": ["3.1", "3.10", "NA"], "land": ["NA", "ZA", None], "n": pd.Categorical([3, 1, 2])})
    frame.to_parquet(tmp_path / "a[1].parquet")
    found = read(tmp_path / "a[1].parquet")
    assert list(found.select_dtypes("category")) == ["code", "n"]
    assert [cells(found[name]) for name in frame] == [cells(frame[name]) for name in frame]
    assert cells(read(tmp_path / "a[1].parquet", decimal=".")["code"]) == [3.1, 3.1, None]


def test_a_sheet_keeps_text_as_text_and_numbers_as_written(sheet):
    frame = sheet([["code", "dose", "version"], ["3.1", 0.5, "2.10"], ["3.10", "low", "3"], ["NA", 1.234, "3"]])
    assert frame["code"].dtype == "category"
    assert frame.to_dict("list") == {
        "code": ["3.1", "3.10", "NA"],
        "dose": ["0.5", "low", "1.234"],
        "version": ["2.10", "3", "3"],
    }


@pytest.mark.parametrize(
    "index",
    [
        pd.Index([7, 3, 5], name="id"),
        pd.RangeIndex(10, 13, name="id"),
        pd.MultiIndex.from_arrays([["a", "a", "b"], [1, 2, 1]], names=["site", None]),
    ],
)
def test_a_stored_index_is_the_index(tmp_path, index):
    frame = pd.DataFrame({"x": [0.5, 1.5, 2.5]}, index)
    frame.to_parquet(tmp_path / "a.parquet")
    pd.testing.assert_frame_equal(read_table(tmp_path / "a.parquet"), frame)
    lazy = in_partitions(tmp_path / "a.parquet")
    assert lazy.to_dict("list") == frame.to_dict("list")


def test_what_dask_wrote_has_its_index_and_its_folders(tmp_path):
    frame = pd.DataFrame({"x": [0.5, 1.5, 2.5, 3.5], "site": ["07", "07", "7", "7"]})
    dd.from_pandas(frame, npartitions=2).to_parquet(tmp_path, partition_on="site")
    pd.testing.assert_frame_equal(read_table(tmp_path / "site=7" / "part.1.parquet"), frame[["x"]][2:])
    found = in_partitions(tmp_path)
    assert found["site"].dtype == "category" and found.to_dict() == frame.to_dict()


@pytest.mark.parametrize("read", [read_table, in_partitions])
def test_levels_come_in_the_order_that_they_had_in_memory(tmp_path, read):
    sizes, file = ["mid", "low", "top"], tmp_path / "a.parquet"
    ordered = pa.DictionaryArray.from_arrays([2, 0, 1], sizes, ordered=True)
    for write, levels in [
        (pl.DataFrame({"g": pl.Series(sizes, dtype=pl.Categorical)}).write_parquet, sorted(sizes)),
        (pl.DataFrame({"g": pl.Series(sorted(sizes), dtype=pl.Enum(sizes))}).write_parquet, sizes),
        (lambda file: pq.write_table(pa.table({"g": ordered}), file), sizes),
        (pd.DataFrame({"g": pd.Categorical(sorted(sizes), sizes)}).to_parquet, sizes),
        (pd.DataFrame({"g": pd.arrays.ArrowExtensionArray(ordered)}).to_parquet, sizes),
    ]:
        write(file)
        assert list(read(file)["g"].cat.categories) == levels


def test_merged_cells_fill_their_range(tmp_path, sheet):
    index = pd.MultiIndex.from_product([["a", "b"], [1, 2, 3]], names=["site", "visit"])
    frame = pd.DataFrame({"y": np.arange(6) / 4}, index)
    frame.to_excel(tmp_path / "a.xlsx")
    pd.testing.assert_frame_equal(read_table(tmp_path / "a.xlsx"), frame.reset_index())
    frame.rename_axis([None, None]).to_excel(tmp_path / "a.xlsx")
    with pytest.warns(DataWarning, match="column_2"):
        assert list(read_table(tmp_path / "a.xlsx").index) == list("aaabbb")
    rows = [["A title"], ["g", "h", "x"], ["a", None, 1], ["b", "c", 2], ["Source: a survey"]]
    with pytest.warns(DataWarning, match="Source"):
        found = sheet(rows, merged=["A1:C1", "A3:B3", "A5:C5"])
    assert found.to_dict("list") == {"g": ["a", "b"], "h": ["a", "c"], "x": [1, 2]}


def test_merged_cells_of_an_opendocument_sheet_fill_their_range(tmp_path):
    def cell(text, down=1, across=1):
        spans = f'table:number-rows-spanned="{down}" table:number-columns-spanned="{across}"'
        return f'<table:table-cell office:value-type="string" {spans}><text:p>{text}</text:p></table:table-cell>'

    def table(name, *rows):
        body = "".join(f'<table:table-row table:number-rows-repeated="{n}">{row}</table:table-row>' for n, row in rows)
        return f'<table:table table:name="{name}">{body}</table:table>'

    margin, covered = '<table:table-cell table:number-columns-repeated="2"/>', "<table:covered-table-cell/>"
    sheets = table("Other", (1, cell("z", 9, 9))) + table(
        "Data",
        (3, margin),
        (1, margin + cell("g") + cell("h") + cell("k")),
        (1, margin + cell("a", down=3) + cell("p") + cell("u")),
        (2, margin + covered + cell("q") + cell("v")),
        (1, margin + cell("b") + cell("r", across=2) + covered),
    )
    spaces = (
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"' for name in ("office", "table", "text")
    )
    with zipfile.ZipFile(tmp_path / "a.ods", "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest/>")
        book.writestr(
            "content.xml",
            f"<office:document-content {' '.join(spaces)}><office:body><office:spreadsheet>{sheets}"
            "</office:spreadsheet></office:body></office:document-content>",
        )
    found = read_table(tmp_path / "a.ods", sheet="Data")
    assert found.to_dict("list") == {"g": list("aaab"), "h": list("pqqr"), "k": list("uvvr")}


def test_a_hidden_sheet_is_read_only_by_name(tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        pd.DataFrame({"x": [1, 2], "y": 0}).to_excel(book, sheet_name="Old", index=False)
        pd.DataFrame({"x": [3, 4], "y": 0}).to_excel(book, sheet_name="New", index=False)
        book.sheets["Old"].sheet_state = "hidden"
    assert read_table(tmp_path / "a.xlsx")["x"].tolist() == [3, 4]
    assert read_table(tmp_path / "a.xlsx", sheet="Old")["x"].tolist() == [1, 2]


def test_a_formula_with_no_value_is_refused_unless_it_is_left_out(sheet):
    with pytest.raises(DataError, match="B2 is a formula with no stored value"):
        sheet([["x", "y"], [1, "=A2*2"], [2, "=A3*2"]])
    with pytest.warns(DataWarning, match="Total"):
        assert sheet([["g", "y"], ["a", 1], ["b", 2], ["Total", "=SUM(B2:B3)"]])["y"].tolist() == [1, 2]


@pytest.mark.parametrize("line", ["words; and; more", 'a ""quote"", ' + "w" * 1000, "1,2,3"], ids=len)
@pytest.mark.parametrize("padding", ["", " "])
def test_a_long_quoted_cell_is_one_cell(csv, line, padding):
    note = "\n".join([line] * 250)
    frame = csv(f'x,note,y\n1,{padding}"{note}",2\n3,b,4\n5,"{note}",6\n')
    assert frame["note"].tolist() == [note.replace('""', '"'), "b", note.replace('""', '"')]
    assert frame["y"].tolist() == [2, 4, 6]


def test_a_header_alone_ends_the_command_with_its_error(tmp_path):
    (tmp_path / "a.csv").write_text("x,y\n")
    command = [sys.executable, "-m", "regzoo", "fit", tmp_path / "a.csv", "y ~ x"]
    ended = subprocess.run(command, capture_output=True, text=True)
    assert ended.returncode == 1 and "no rows" in ended.stderr


def test_labels_are_mistaken_neither_for_separators_nor_for_names(csv):
    assert csv("g\na|b\na|b\nc\na|b\n")["g"].tolist() == ["a|b", "a|b", "c", "a|b"]
    assert cells(csv(",g\np,A1\nq,007\nr,07\ns,7\n")["g"]) == ["A1", "007", "07", "7"]
    assert cells(csv("g\n\nA1\n007\nA1\n07\n7\n7\n")["g"]) == [None, "A1", "007", "A1", "07", "7", "7"]
