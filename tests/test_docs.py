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


@pytest.mark.filterwarnings("error::regzoo.ConvergenceWarning", "ignore::FutureWarning")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    exec(compile("\n".join(EXAMPLE.findall(page.read_text("utf-8"))), page.name, "exec"), {"__name__": __name__})
    plt.close("all")


def test_the_reference_lists_every_public_name_but_the_errors():
    listed = set(re.findall(r"^::: regzoo\.(\w+)", (ROOT / "docs/api.md").read_text("utf-8"), re.MULTILINE))
    assert {name for name in rz.__all__ if not name.endswith(("Error", "Warning"))} <= listed
