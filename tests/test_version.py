"""The package knows its version."""

import tomllib
from pathlib import Path

import regzoo as rz


def test_the_version_is_that_of_the_project():
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    assert rz.__version__ == project["version"]
