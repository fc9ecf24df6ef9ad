from importlib.resources import files

import numpy as np
import pytest

from regzoo.datasets import DATASETS, load_dataset
from regzoo.models.errors import ModelError


def test_every_bundled_file_is_listed_and_credited():
    folder = files("regzoo") / "data"
    bundled = {file.name for file in folder.iterdir() if file.name.endswith(".csv")}
    assert bundled == {f"{name}.csv" for name in DATASETS}
    credits = (folder / "README.md").read_text(encoding="utf-8")
    assert all(f"`{name}`" in credits for name in bundled)


def test_copies_equal_scikit_learns():
    from sklearn.datasets import load_diabetes, load_linnerud

    diabetes = load_dataset("diabetes")
    assert diabetes.columns[-1] == "progression"
    np.testing.assert_array_equal(diabetes, load_diabetes(scaled=False, as_frame=True).frame)
    np.testing.assert_array_equal(load_dataset("linnerud"), load_linnerud(as_frame=True).frame)


@pytest.mark.parametrize("name", ["engel", "longley", "stackloss", "strikes"])
def test_copies_equal_statsmodels(name):
    from statsmodels import datasets

    original = getattr(datasets, name).load_pandas().data
    assert list(load_dataset(name)) == list(original.columns.str.lower())
    np.testing.assert_array_equal(load_dataset(name), original)


def test_penguins_keep_their_missing_values():
    penguins = load_dataset("penguins")
    assert len(penguins) == 344
    assert penguins[["body_mass_g", "sex"]].isna().sum().tolist() == [2, 11]


def test_an_unknown_name_suggests_the_nearest():
    with pytest.raises(ModelError, match="Did you mean 'penguins'"):
        load_dataset("Pengins")
