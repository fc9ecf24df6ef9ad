"""The examples in the README and the manual run, page by page."""

import re
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import regzoo as rz

ROOT = Path(__file__).parent.parent
EXAMPLE = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [
    page for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))) if EXAMPLE.search(page.read_text("utf-8"))
]
# A reader may copy any one example, except from the tutorial, where each builds on those above it.
EACH_ALONE = {page.name for page in PAGES} - {"tutorial.md"}


@pytest.mark.filterwarnings("error::regzoo.ConvergenceWarning", "ignore::FutureWarning")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    examples = EXAMPLE.findall(page.read_text("utf-8"))
    for program in examples if page.name in EACH_ALONE else ["\n".join(examples)]:
        exec(compile(program, page.name, "exec"), {"__name__": __name__, "rz": rz})
    plt.close("all")


def test_translated_models_give_the_answers_of_lme4_and_mgcv():
    # From lmer(log(invest) ~ log(value) + (1 | firm)), and gam(volume ~ s(year, bs = "cr", k = 20), method = "REML").
    firms = rz.mle(rz.linear("log(invest) ~ log(value) + (1 | firm)", rz.load_dataset("grunfeld")), reml=True)
    assert [*firms.coef, *firms.group_sd] == pytest.approx([-1.76152, 0.934005, 0.67474], abs=1e-4)
    river = rz.mle(rz.linear("volume ~ s(year)", rz.load_dataset("nile")), reml=True)
    assert river.edf.item() == pytest.approx(3.38875, abs=1e-3)


def test_the_reference_lists_every_public_name_but_the_errors():
    listed = set(re.findall(r"^::: regzoo\.(\w+)", (ROOT / "docs/api.md").read_text("utf-8"), re.MULTILINE))
    assert {name for name in rz.__all__ if not name.endswith(("Error", "Warning"))} <= listed
