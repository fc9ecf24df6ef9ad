"""What `fit` writes and replaces, and priors that say their units."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import regzoo as rz
from regzoo import priors
from regzoo.cli.declare import declaration

FIT = "fit stackloss 'stackloss ~ .' --method exact --draws 200 --seed 0"


@pytest.mark.parametrize("option", ["--save", "--report"])
def test_another_file_is_not_replaced(run, option):
    Path("other.csv").write_text("a,b\n")
    output = run(f"{FIT} {option} other.csv", 1)
    assert "pass --overwrite" in " ".join(output.err.split())
    assert not output.out
    assert Path("other.csv").read_text() == "a,b\n"


def test_rows_are_saved_only_when_asked(run):
    Path("fit.nc").write_text("notes")
    run(f"{FIT} --save fit.nc --overwrite")
    with pytest.raises(rz.NoAnswerError):
        rz.load("fit.nc").predict()
    run(f"{FIT} --save fit.nc --save-data")
    assert len(rz.load("fit.nc").predict()) == 21
    assert "needs --save" in run(f"{FIT} --save-data", 1).err


def test_a_term_prior_says_its_units_and_the_rest_stay_weak():
    declare = declaration({"model": "poisson", "term_prior": ["airflow=normal(0.1, loc=0.6, per=unit)"]})
    prior = declare("stackloss ~ .", rz.load_dataset("stackloss")).prior
    assert prior == priors.PerTerm({"airflow": priors.Normal(0.1, loc=0.6, per="unit")}, priors.Weak())


def test_sampling_weights_give_the_weighted_mean(run):
    table = rz.load_dataset("stackloss")
    output = run("fit stackloss 'stackloss ~ 1' --sampling-weights airflow --format csv --save fit.nc")
    assert pd.read_csv(io.StringIO(output.out))["mle"][0] == pytest.approx(
        np.average(table.stackloss, weights=table.airflow)
    )
    assert rz.load("fit.nc").model.has_sampling_weights
