"""How many threads regzoo starts."""

import os

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from regzoo.models import threads


@pytest.mark.parametrize(
    ("asked", "cores"), [("1", 1), (" 3 ", 3), ("4,2", 4), ("64", 8), ("", 8), ("0", 8), ("-2", 8), ("many", 8)]
)
def test_omp_num_threads_is_a_ceiling(asked, cores, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda process: range(8), raising=False)
    monkeypatch.setenv("OMP_NUM_THREADS", asked)
    assert threads._cores() == cores


def test_blas_is_serial_until_the_last_holder_leaves():
    def counts():
        return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}

    with threadpool_limits(2, "blas"):
        with threads.serial_blas():
            with threads.serial_blas():
                assert counts() == {1}
            assert counts() == {1}
        assert counts() == {2}
