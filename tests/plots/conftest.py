import pytest

from regzoo.plots.style import detached


@pytest.fixture
def without_pyplot():
    with detached():
        yield
