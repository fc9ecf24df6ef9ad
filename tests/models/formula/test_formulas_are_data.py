"""No formula runs code."""

import pytest

import regzoo as rz
from tests.support import D4


@pytest.mark.parametrize(
    "term",
    [
        "I(open('made', 'w'))", "I(__import__('os').mkdir('made'))", "np.save('made', x)", "I(x.to_csv('made'))",
        "I(x.__class__)", "{[v for v in x]}", "I((lambda: x)())", "I(x[0])", "log(x, x)", "bs(x, _state={})",
        "I(9**9**9**9)", "I('a' * 10**10)", "bs(x, df=10**9)", "lag(x)", "I(f'{x}')",
    ],
)  # fmt: skip
def test_formulas_are_data(term, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(rz.ModelError):
        rz.linear(f"y ~ {term}", D4)
    assert not list(tmp_path.iterdir())
