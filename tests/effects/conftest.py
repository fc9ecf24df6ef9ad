import pytest

from regzoo.models.threads import serial_blas


@pytest.fixture(autouse=True)
def one_thread():
    """The dense matrices that these tests take as truth are too small to gain from more."""
    with serial_blas():
        yield
