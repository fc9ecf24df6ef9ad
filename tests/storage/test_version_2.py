"""Files of format 2 open, and give the answers that they gave when they were saved."""

import json

import pytest
from numpy.testing import assert_allclose

import regzoo as rz

from .version_2.make import FOLDER, answers

SAVED = json.loads((FOLDER / "answers.json").read_text())


@pytest.mark.parametrize("name", SAVED)
def test_a_saved_fit_gives_its_answers(name):
    for part, values in answers(rz.load(FOLDER / f"{name}.nc")).items():
        assert_allclose(values, SAVED[name][part], rtol=1e-7, atol=1e-10)
