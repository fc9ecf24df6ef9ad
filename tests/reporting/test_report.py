"""The report, read as a browser would read it."""

import base64
import re
import subprocess
import sys
from html.parser import HTMLParser
from xml.etree import ElementTree

import dask.dataframe as dd
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import regzoo as rz
from regzoo.reporting import sections as report_sections
from regzoo.reporting.page import report
from regzoo.reporting.parts import picture_of_rows

NAMES = ["<script>alert(1)</script>", "$a_b$", '"><img src=x>']


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text, self.section = set(), [], {"": []}, ""
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.links += [value for name, value in attrs if name in ("src", "href")]
        self.section = dict(attrs)["id"] if tag == "section" else self.section

    def handle_data(self, data):
        self.text.setdefault(self.section, []).append(data.strip())

    def words(self, section):
        return " ".join(self.text[section])

    def number_after(self, section, label):
        return float(self.text[section][self.text[section].index(label) + 1].replace(",", ""))


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(4)
    x = pd.DataFrame(rng.normal(size=(150, 3)), [f"patient-{at}" for at in range(150)], NAMES)
    return x, (x.sum(axis=1) + rng.normal(size=150)).rename("<b>y</b>")


@pytest.fixture(scope="module")
def page(data, tmp_path_factory):
    figures = plt.get_fignums()
    path = report(rz.sample(rz.linear(*data), seed=1), tmp_path_factory.mktemp("report") / "fit.html")
    assert plt.get_fignums() == figures
    return Page(path)


def test_the_page_needs_nothing_but_itself(page):
    assert sum(link.startswith("data:image/") for link in page.links) == 6
    assert all(link.startswith(("data:image/", "#")) for link in page.links)


def test_names_stay_text_in_tables_and_pictures(page):
    assert not page.tags & {"script", "b"}
    assert set(NAMES) <= set(page.text["answers"])
    assert set(NAMES) <= set(page.text["findings"])
    pictures = [base64.b64decode(link.split(",")[1]) for link in page.links if link.startswith("data:")]
    assert NAMES[1] in set(ElementTree.fromstring(pictures[2]).itertext())
    assert {NAMES[1], NAMES[2], "<script>ale…)</script>"} <= set(ElementTree.fromstring(pictures[3]).itertext())


def test_the_page_opens_with_the_finding_and_its_text_can_be_read_on_a_phone(page):
    assert list(page.text)[1] == "findings"
    for link in (link for link in page.links if link.startswith("data:")):
        svg = base64.b64decode(link.split(",")[1]).decode()
        points_wide = float(re.search(r'width="([\d.]+)pt"', svg)[1])
        assert min(map(float, re.findall(r"font(?:-size)?: (?:\d+ )?([\d.]+)px", svg))) * 360 / points_wide >= 11


def test_the_numbers_are_right_and_rows_are_not_named(page, data):
    x, y = data
    ols = sm.OLS(y, sm.add_constant(x)).fit()
    assert page.number_after("answers", "$a_b$") == pytest.approx(ols.params["$a_b$"], rel=1e-3)
    assert page.number_after("predictive-checks", "sd") == pytest.approx(y.std(ddof=0), rel=1e-3)
    assert page.number_after("leave-one-out", "elpd") == pytest.approx(ols.llf - 5, abs=1.5)
    assert "All checks passed" in page.words("diagnostics")
    assert not any("patient-" in page.words(section) for section in page.text)


def test_poor_draws_a_poor_model_and_a_costly_loo_are_pointed_out(data, tmp_path, monkeypatch):
    monkeypatch.setattr(report_sections, "MOST_LOO_VALUES", 1000)
    skewed = np.exp(data[1])
    posterior = rz.sample(rz.linear("y ~ 1", skewed.to_frame("y")), draws=40, seed=1, diagnose=False)
    page = Page(report(posterior, tmp_path / "fit.html"))
    assert "failed a check" in page.words("")
    assert "Ask for more draws" in page.words("diagnostics")
    assert "Outside the middle 89% of the replicates: 5th percentile" in page.words("predictive-checks")
    assert "Run loo(posterior)" in page.words("leave-one-out")


def test_partitioned_data_leave_reasons(data, tmp_path):
    frame = pd.DataFrame({"x": data[0].iloc[:, 0].to_numpy(), "y": data[1].to_numpy()})
    page = Page(report(rz.sample(rz.linear("y ~ x", dd.from_pandas(frame, 2)), seed=1), tmp_path / "fit.html"))
    assert page.number_after("answers", "x") == pytest.approx(np.polyfit(frame.x, frame.y, 1)[0], rel=1e-3)
    for section in ("fit", "predictive-checks", "leave-one-out"):
        assert "needs the rows in memory" in page.words(section)


def test_a_model_with_no_answers_says_why(tmp_path):
    separated = pd.DataFrame({"x": np.arange(10.0), "y": np.arange(10) > 4})
    comparison = rz.compare(rz.logistic("y ~ x", separated, prior=rz.priors.Flat()))
    page = Page(report(comparison, tmp_path / "fit.html"))
    assert comparison.reasons["posterior"] in page.words("diagnostics")


def test_a_failure_leaves_the_old_file_whole(data, tmp_path, monkeypatch):
    model, path = rz.linear(*data), tmp_path / "fit.html"
    path.write_text("old")
    with pytest.raises(rz.ModelError, match="Posterior or a Comparison"):
        report(model, path)
    with pytest.raises(rz.ModelError, match="Cannot write"):
        report(rz.sample(model, seed=1), tmp_path / "absent" / "fit.html")
    monkeypatch.setattr(report_sections, "sections", lambda *arguments: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        report(rz.sample(model, seed=1), path, overwrite=True)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_importing_it_loads_neither_matplotlib_nor_jinja():
    code = "import sys, regzoo.reporting; sys.exit(bool({'matplotlib', 'jinja2'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def drawn(posterior, points):
    part = picture_of_rows("", rz.plots.fit, posterior, points=points)
    return ElementTree.fromstring(base64.b64decode(part["image"]))


def test_a_plot_gives_back_no_values_and_can_leave_out_the_points():
    table = rz.load_dataset("engel")
    posterior = rz.sample(rz.linear("foodexp ~ income", table), 100, seed=0, diagnose=False)
    nudged = table.assign(income=table.income + np.random.default_rng(0).uniform(0, 0.5, len(table)))
    other = rz.sample(rz.linear("foodexp ~ income", nudged), 100, seed=0, diagnose=False)
    pictures = [drawn(posterior, True), drawn(other, True), drawn(posterior, False)]
    shapes = [
        [(own.get("d"), own.get("x"), own.get("y")) for own in svg.iter() if "image" not in own.tag] for svg in pictures
    ]
    assert shapes[0] == shapes[1]
    pixels = [sum(len(str(own.attrib)) for own in svg.iterfind(".//{*}image")) for svg in pictures]
    assert pixels[2] < 0.8 * pixels[0]


def test_the_page_draws_no_row_as_a_shape(page, data):
    for link in (link for link in page.links if link.startswith("data:")):
        assert base64.b64decode(link.split(",")[1]).count(b"<use") < len(data[1])


def test_only_a_report_is_replaced(data, tmp_path, monkeypatch):
    monkeypatch.setattr(report_sections, "sections", lambda *arguments: {})
    posterior, path = rz.sample(rz.linear(*data), seed=1), tmp_path / "index.html"
    path.write_text("<!doctype html><p>mine")
    with pytest.raises(rz.ModelError, match=r"not a regzoo report.*overwrite=True"):
        report(posterior, path)
    assert path.read_text().endswith("mine")
    report(posterior, path, overwrite=True)
    assert "150 rows" in Page(report(posterior, path)).words("")
