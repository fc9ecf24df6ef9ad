"""Small real data sets that come with the package."""

from dataclasses import dataclass
from importlib.resources import as_file, files
from typing import TYPE_CHECKING

from regzoo.files import read_table
from regzoo.models.errors import ModelError, suggestion

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Dataset:
    """What a bundled data set holds, and whom to thank for it."""

    description: str
    credit: str


DATASETS = {
    "diabetes": Dataset(
        "Disease progression after a year in 442 patients, with ten baseline measurements in raw units.",
        "Efron, Hastie, Johnstone and Tibshirani (2004), by way of scikit-learn.",
    ),
    "election": Dataset(
        "Expected vote, party, ideology, age, education and income of 944 US voters in 1996.",
        "The American National Election Studies, by way of statsmodels. Public domain.",
    ),
    "engel": Dataset(
        "Yearly food expenditure and income of 235 Belgian households.",
        "Koenker and Bassett (1982), by way of statsmodels. Public domain.",
    ),
    "grunfeld": Dataset(
        "Investment, market value and capital of 11 US firms in each year from 1935 to 1954.",
        "Grunfeld's thesis, as recovered by Kleiber and Zeileis, by way of statsmodels. Public domain.",
    ),
    "linnerud": Dataset(
        "Three exercises and three physiological measurements of 20 men at a fitness club.",
        "Tenenhaus (1998), by way of scikit-learn.",
    ),
    "longley": Dataset(
        "US employment from 1947 to 1962, with six nearly collinear economic series.",
        "Longley (1967), by way of statsmodels. Public domain.",
    ),
    "nile": Dataset(
        "The flow of the Nile at Aswan in each year from 1871 to 1970.",
        "Cobb (1978), by way of statsmodels. Public domain.",
    ),
    "penguins": Dataset(
        "Species, island, sex and size of 344 Antarctic penguins, with some missing values.",
        "Gorman, Williams and Fraser (2014) and Palmer Station LTER; tidied by Horst, Hill and Gorman. CC0.",
    ),
    "stackloss": Dataset(
        "Ammonia lost by a chemical plant in 21 runs, with three operating conditions.",
        "Brownlee (1965), by way of statsmodels. Public domain.",
    ),
    "strikes": Dataset(
        "Days that each of 62 US manufacturing strikes lasted, with unanticipated industrial production.",
        "Kennan (1985), by way of statsmodels. Public domain.",
    ),
    "travel": Dataset(
        "Whether each of 210 Australian travellers went by air, train, bus or car, with income and party size.",
        "Greene and Hensher (1997), by way of statsmodels. Public domain.",
    ),
    "visits": Dataset(
        "Visits to a doctor in 2,019 person-years, many of them zero, with insurance plan and health.",
        "The RAND Health Insurance Experiment, by way of statsmodels. Public domain.",
    ),
}


def load_dataset(name: str) -> "pd.DataFrame":
    """Return a fresh copy of a bundled data set. `DATASETS` lists them."""
    if name not in DATASETS:
        raise ModelError(f"No bundled data set is called {name!r}. {suggestion(str(name), DATASETS)}")
    with as_file(files("regzoo") / "data" / f"{name}.csv") as path:
        return read_table(path)
