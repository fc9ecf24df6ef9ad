"""Text that is not a set of labels is refused."""

import pytest

import regzoo as rz
from tests.inference.existence.tables import frame


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (["1", "2", "3", "4", "5", "6", "7", "8", "9", "1O", "11", "12"], "mostly numbers.*'1O'"),
        ([f"{at},5" for at in range(12)], "mostly numbers"),
        ([f"${at}" for at in range(12)], "mostly numbers"),
        ([f"{at}.5 mm" for at in range(12)], "mostly numbers"),
        ([f"patient {at}" for at in range(12)], "identifier or free text"),
        ([[1]] * 12, "lists"),
    ],
)
def test_text_never_becomes_categories_silently(column, message):
    with pytest.raises(rz.DataError, match=f"'e'.*{message}"):
        rz.linear("y ~ .", frame(12).assign(e=column))
    assert rz.linear("y ~ . - e", frame(12).assign(e=column)).size == 5
