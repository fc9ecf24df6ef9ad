"""Machine code is reused between runs, never when any of its source has changed, and need not be kept at all."""

import importlib
import sys
from typing import NamedTuple

import numba
import pytest
from numba.core import caching

from regzoo.inference.linalg.compiling import compiled, compiled_for

IMPORT = "import numba\nfrom regzoo.inference.linalg.compiling import kernel\n"
SOURCES = {
    "tiny_top": "import tiny_middle\ndef top(x):\n    return tiny_middle.middle(x)\n",
    "tiny_middle": IMPORT + "from tiny_leaf import SHIFT, leaf\n@kernel\ndef middle(x):\n    return leaf(x) + SHIFT\n",
    "tiny_leaf": IMPORT + "SHIFT = 100\n@numba.njit\ndef leaf(x, power=1):\n    return 2 * x**power\n",
}


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Imports the three modules afresh, as a new process would."""

    def forget():
        for name in SOURCES:
            sys.modules.pop(name, None)

    def load():
        forget()
        return compiled(importlib.import_module("tiny_top").top)

    for name, source in SOURCES.items():
        (tmp_path / f"{name}.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    yield load
    forget()


def edit(path, old, new):
    path.write_text(path.read_text().replace(old, new))


def test_unchanged_code_is_not_compiled_again(load):
    first, second = load(), load()
    assert first(3) == second(3) == 106
    assert (first.stats.cache_hits.total(), second.stats.cache_hits.total()) == (0, 1)


@pytest.mark.parametrize(
    ("old", "new", "answer"), [("2 * x", "5 * x", 115), ("2 * x", "2 + x", 105), ("100", "200", 206), ("=1", "=2", 118)]
)
def test_a_change_two_files_away_is_seen(load, tmp_path, old, new, answer):
    assert load()(3) == 106
    edit(tmp_path / "tiny_leaf.py", old, new)
    assert load()(3) == answer


def test_a_process_that_outlives_an_upgrade_leaves_no_old_code_behind(load, tmp_path):
    running = load()
    edit(tmp_path / "tiny_leaf.py", "2 * x", "5 * x")
    assert running(3) == 106
    assert load()(3) == 115


def first_of(pair):
    return pair.first


def test_a_new_order_of_fields_is_seen(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    for names in (["first", "second"], ["second", "first"]):
        pair = NamedTuple("Pair", [(name, int) for name in names])(first=1, second=2)
        assert compiled.__wrapped__(first_of)(pair) == 1


def test_it_works_with_no_folder_to_write_in(load, tmp_path, monkeypatch):
    # A file in place of each folder stops even a user whom permissions do not.
    (tmp_path / "__pycache__").touch()
    monkeypatch.setattr(caching.AppDirs, "user_cache_dir", str(tmp_path / "__pycache__" / "numba"))
    top = load()
    assert top(3) == 106
    assert top.stats.cache_path is None


def test_it_works_if_the_folder_fails_later(load, tmp_path):
    top = load()
    (tmp_path / "__pycache__").rmdir()
    (tmp_path / "__pycache__").touch()
    assert top(3) == 106


def test_a_function_with_no_file_is_compiled():
    assert compiled(eval("lambda x: x + 1"))(1) == 2


def test_notice_is_given_only_when_something_is_compiled(load):
    notices = []
    for compiles in (True, False):
        notices.clear()
        assert compiled_for(load().py_func, (3,), (), lambda: notices.append("compiling"))() == 106
        assert bool(notices) == compiles
