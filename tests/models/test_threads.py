"""How many threads regzoo starts."""

import os

import pytest

from regzoo.models import threads


@pytest.mark.parametrize(
    ("asked", "cores"), [("1", 1), (" 3 ", 3), ("4,2", 4), ("64", 8), ("", 8), ("0", 8), ("-2", 8), ("many", 8)]
)
def test_omp_num_threads_is_a_ceiling(asked, cores, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda process: range(8), raising=False)
    monkeypatch.setenv("OMP_NUM_THREADS", asked)
    assert threads._cores() == cores
