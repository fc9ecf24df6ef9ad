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
    np.testing.assert_allclose(diabetes, load_diabetes(scaled=False, as_frame=True).frame, rtol=1e-15)
    np.testing.assert_array_equal(load_dataset("linnerud"), load_linnerud(as_frame=True).frame)


@pytest.mark.parametrize("name", ["engel", "grunfeld", "longley", "nile", "stackloss", "strikes"])
def test_copies_equal_statsmodels(name):
    from statsmodels import datasets

    original = getattr(datasets, name).load_pandas().data
    assert list(load_dataset(name)) == list(original.columns.str.lower())
    np.testing.assert_array_equal(load_dataset(name), original)


def test_the_election_is_an_extract_of_statsmodels():
    from statsmodels.datasets import anes96

    ours, original = load_dataset("election"), anes96.load_pandas().data
    np.testing.assert_array_equal(ours.pop("vote") == "Dole", original["vote"])
    np.testing.assert_array_equal(ours, original[["PID", "selfLR", "age", "educ", "income", "TVnews"]])


def test_travel_has_each_travellers_choice():
    from statsmodels.datasets import modechoice

    ours, original = load_dataset("travel"), modechoice.load_pandas().data.query("choice == 1")
    ours["mode"] = ours["mode"].map({"air": 1, "train": 2, "bus": 3, "car": 4})
    np.testing.assert_array_equal(ours, original[["mode", "hinc", "psize"]])


def test_visits_are_every_tenth_row():
    from statsmodels.datasets import randhie

    ours, original = load_dataset("visits"), randhie.load_pandas().data.iloc[::10]
    np.testing.assert_array_equal(ours[["visits", "deductible", "diseases"]], original[["mdvis", "idp", "disea"]])
    np.testing.assert_allclose(np.log1p(ours["coinsurance"]), original["lncoins"], atol=1e-5)
    for level in ("good", "fair", "poor"):
        np.testing.assert_array_equal(ours["health"] == level, original[f"hlth{level[0]}"])


def test_penguins_keep_their_missing_values():
    penguins = load_dataset("penguins")
    assert len(penguins) == 344
    assert penguins[["body_mass_g", "sex"]].isna().sum().tolist() == [2, 11]


def test_an_unknown_name_suggests_the_nearest():
    with pytest.raises(ModelError, match="Did you mean 'penguins'"):
        load_dataset("Pengins")
