import io
import json
import re
import socket
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf

import regzoo as rz
from regzoo import priors
from regzoo.cli import sources
from regzoo.cli.declare import declaration
from regzoo.cli.specs import parse
from regzoo.cli.wording import in_flags
from regzoo.zoo import PRESETS

DOCS = Path(__file__).parents[2] / "docs"
MANUAL = (DOCS / "command-line.md").read_text(encoding="utf-8")
LOSS = 'stackloss "stackloss ~ ."'


@pytest.fixture
def data(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=90), "g": rng.choice(["a", "b"], 90)})
    frame["w"] = rng.integers(1, 9, 90)
    frame["y"] = 1 + 2 * frame.x + rng.normal(size=90)
    frame["k"] = rng.binomial(frame.w, 1 / (1 + np.exp(-frame.x)))
    frame["b"] = np.minimum(frame.k, 1)
    frame.to_csv(tmp_path / "d.csv", index=False)
    (tmp_path / "parts").mkdir()
    for at in range(3):
        frame[30 * at : 30 * at + 30].to_parquet(tmp_path / "parts" / f"{at}.parquet", index=False)
    return frame


def table(output):
    return pd.read_csv(io.StringIO(output.out), index_col=0)


@pytest.mark.parametrize("block", re.findall(r"```console\n(.*?)```", MANUAL, re.DOTALL), ids=lambda b: b[9:40])
def test_the_manuals_examples_run(run, block):
    for line in block.splitlines():
        assert run(line.removeprefix("$ regzoo ")).out


def test_the_manual_names_every_option(run):
    options = set(re.findall(r"--[a-z][a-z1-]+", run("fit --help").out + run("predict --help").out))
    for_reading = (DOCS / "files.md").read_text(encoding="utf-8")
    assert options - set(re.findall(r"--[a-z][a-z1-]+", MANUAL + for_reading)) == {"--standardize"}


def test_the_demo_shows_every_preset_in_80_columns_without_warnings(run, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    output = run("demo")
    assert output.err == ""
    in_full, in_brief = output.out.split("== more responses")
    shown = re.findall(r"--model (\S+) .*--seed", in_full) + re.findall(r"^(\w+): ", in_brief, re.MULTILINE)
    assert shown[: len(PRESETS)] == [name.replace("_", "-") for name in PRESETS]
    assert len(in_brief.splitlines()) <= 20
    assert max(map(len, output.out.splitlines())) <= 80
    slope = smf.ols("foodexp ~ income + I(income**2)", rz.load_dataset("engel")).fit().params.iloc[2]
    assert re.search(rf"income\^2 +{slope:.3e}", output.out)


def test_a_narrow_terminal_loses_no_number(run, monkeypatch):
    found = []
    for columns in (200, 50):
        monkeypatch.setenv("COLUMNS", str(columns))
        text = run('fit longley "totemp ~ I(gnp * 1000) + year" --seed 1').out
        assert max(map(len, text.splitlines())) <= columns
        found.append(sorted(re.findall(r"\d[\d,]*[.,]\d+(?:e[-+]\d+)?", text)))
    assert len(found[0]) > 20 and found[0] == found[1]


@pytest.mark.parametrize(
    ("arguments", "oracle"),
    [
        ('d.csv "y ~ x + g"', lambda d: smf.ols("y ~ x + g", d).fit()),
        ('parts "y ~ x + g"', lambda d: smf.ols("y ~ x + g", d).fit()),
        ('d.csv "y ~ x" --weights w', lambda d: smf.wls("y ~ x", d, weights=d.w).fit()),
        ('d.csv "y ~ x" --model polynomial --degree 2', lambda d: smf.ols("y ~ x + I(x**2)", d).fit()),
        ('d.csv "b ~ x" --model logistic --success 0', lambda d: smf.logit("I(1 - b) ~ x", d).fit(disp=0)),
        (
            'd.csv "k ~ x" --model logistic --trials w',
            lambda d: smf.glm("k + I(w - k) ~ x", d, family=sm.families.Binomial()).fit(),
        ),
        (
            'd.csv "k ~ x" --model poisson --offset "log(w)"',
            lambda d: smf.poisson("k ~ x", d, exposure=d.w).fit(disp=0),
        ),
    ],
)
def test_the_mle_is_statsmodels(run, data, arguments, oracle):
    found, expected = table(run(f"fit {arguments} --format csv"))["mle"], oracle(data).params
    np.testing.assert_allclose(np.sort(found), np.sort(expected), rtol=1e-7)


def test_json_is_strict_and_gives_reasons(run):
    Path("s.csv").write_text("x,y\n1,0\n2,0\n3,1\n4,1\n?,1\n")
    output = run('fit s.csv "y ~ x" --model logistic --format json --seed 1')
    document = json.loads(output.out, parse_constant=pytest.fail)
    assert document["coefficients"][1]["mle"] is None and document["coefficients"][1]["map"] > 0
    assert "separat" in document["reasons"]["mle"]
    assert (document["rows"], document["dropped_rows"], document["diagnostics"]["chains"]) == (4, 1, 4)
    assert output.err.startswith("Warning: Dropped 1 row")
    assert "separat" in run('fit s.csv "y ~ x" --model logistic --prior flat', 1).err


@pytest.mark.parametrize(
    ("text", "prior"),
    [
        ("Jeffreys", priors.Jeffreys()),
        ("Normal(1e-3, loc=-2, relative=True)", priors.Normal(1e-3, loc=-2, relative=True)),
        ("normal(halfcauchy(1))", priors.Normal(priors.HalfCauchy(1))),
        ("student-t(2, nu=4)", priors.StudentT(2, 4)),
    ],
)
def test_priors_are_typed_as_in_python(text, prior):
    assert parse(text).build() == prior


def test_custom_priors_name_a_distribution():
    assert parse("custom(Cauchy, 0, beta=2.5)").args == ("Cauchy", 0)


@pytest.mark.parametrize("model", [name for name in PRESETS if name != "multivariate"])
def test_any_model_takes_a_prior_and_a_scale(data, model):
    response = "I(0.25 + b / 2)" if model in ("gamma", "beta") else "b"
    declared = declaration({"model": model, "prior": "normal", "scale": "2"})(f"{response} ~ x + w", data)
    assert declared.prior == priors.Normal(2, relative=model in ("ridge", "lasso", "elastic_net"))


def test_a_flat_term_escapes_the_penalty(run, data):
    fit = table(run('fit d.csv "y ~ x + w" --model ridge --scale 1e-6 --term-prior x=flat --format csv'))
    np.testing.assert_allclose(fit["map"], [*smf.ols("y ~ x", data).fit().params, 0], atol=1e-8)


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (f"{LOSS} --model laso", "Did you mean 'lasso'"),
        (f"{LOSS} --degree 3", "--degree does not apply to --model linear"),
        (f"{LOSS} --scale 3", "Add a --prior"),
        (f"{LOSS} --prior flat --scale 3", "does not apply to the Flat prior"),
        (f"{LOSS} --prior 'normal(1)' --scale 3", "Give it once"),
        (f"{LOSS} --prior 'normal(1, 2, 3, 4)'", "takes 'scale'"),
        (f"{LOSS} --prior \"open('made', 'w').close()\"", "Cannot read the prior"),
        (f"{LOSS} --model horseshoe --expected 1 --scale 1", "Give one of them"),
        (f"{LOSS} --model poisson --sigma 1", "Drop --sigma"),
        (f"{LOSS} --model poisson --likelihood normal", "--likelihood does not apply"),
        (f"{LOSS} --model ridge --term-prior airflo=flat", "Did you mean 'airflow'"),
        (f"{LOSS} --penalty 1", "A penalty needs"),
        (f"{LOSS} --model poisson --method exact", "--method exact"),
        (f"{LOSS} --sep ';'", "bundled"),
        ('diabetis "y ~ x"', "bundled 'diabetes'"),
        ('d.csv "y ~ xx"', "Did you mean 'x'"),
        ('d.csv "y ~ x" --sheet one', "--sheet does not apply"),
        ('d.csv "y ~ x" --save parts/../d.csv', "would overwrite the data"),
        ('parts "y ~ x" --report parts/1.parquet', "would overwrite the data"),
        ('d.csv "y ~ x" --save out --report out', "both name"),
        ('d.csv "y ~ absent" --save nowhere/fit.nc', "Cannot write --save"),
        ('penguins "body_mass_g ~ sex" --missing raise', "--missing drop"),
    ],
)
def test_a_mistake_gets_one_line_and_writes_nothing(run, data, arguments, said):
    def files():
        return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}

    before, output = files(), run(f"fit {arguments}", 1)
    assert said in output.err and output.err.count("\n") == 1
    assert output.out == "" and files() == before


@pytest.mark.parametrize(
    ("error", "status", "said"),
    [
        (MemoryError(), 1, "Out of memory"),
        (KeyboardInterrupt(), 130, "Interrupted"),
        (OSError("bad"), 1, "bad"),
    ],
)
def test_failures_from_outside_end_in_a_message(run, monkeypatch, error, status, said):
    def fail(*_, **__):
        raise error

    monkeypatch.setattr(import_module("regzoo.cli.fit"), "compare", fail)
    assert said in run(f"fit {LOSS}", status).err


def test_names_stay_text(run, data):
    names = {"x": "[bold]x[/]", "w": "=1+1", "k": "k\x1b[2J"}
    data[["y", *names]].rename(columns=names).to_csv("odd.csv", index=False)
    shown, written = run('fit odd.csv "y ~ ."'), run('fit odd.csv "y ~ ." --format csv')
    assert "[bold]x[/]" in shown.out and "\x1b" not in "".join([*shown, *written])
    assert list(table(written).index) == ["Intercept", "[bold]x[/]", "'=1+1", r"k\x1b[2J"]


def test_remedies_are_worded_as_flags_but_names_are_left_alone():
    python = "Column 'scale=' in bs(x, degree=2): pass prior=Normal(1, relative=True), or use elastic_net()."
    remedy = 'pass --prior "Normal(1, relative=True)", or use --model elastic-net.'
    assert in_flags(python) == f"Column 'scale=' in bs(x, degree=2): {remedy}"


def test_a_saved_fit_predicts_as_statsmodels_does(run, data):
    run('fit d.csv "y ~ x + g" --seed 1 --save fit.nc')
    whole = table(run("predict fit.nc d.csv --prob 0.5 --format csv"))
    expected = smf.ols("y ~ x + g", data).fit().get_prediction().summary_frame(alpha=0.5)
    columns = ["mean", "mean_ci_lower", "mean_ci_upper", "obs_ci_lower", "obs_ci_upper"]
    np.testing.assert_allclose(whole, expected[columns], atol=0.08)
    pd.testing.assert_frame_equal(table(run("predict fit.nc parts --prob 0.5 --format csv")), whole)
    streamed = json.loads(run("predict fit.nc 'parts/*.parquet' --prob 0.5 --format json").out)
    np.testing.assert_allclose(pd.DataFrame(streamed), whole.reset_index())
    assert "not a saved regzoo fit" in run("predict d.csv d.csv", 1).err


def test_several_targets_predict_under_flat_names(run):
    run('fit linnerud "weight + waist ~ situps" --model multivariate --method exact --save fit.nc')
    assert list(table(run("predict fit.nc linnerud --format csv")))[:2] == ["mean[weight]", "mean[waist]"]


def test_a_cluster_gives_the_same_answer(run, data):
    from distributed import LocalCluster

    local = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(
        n_workers=1, processes=False, protocol="tcp", scheduler_kwargs={"dashboard": False}, **local
    ) as cluster:
        found = table(run(f'fit parts "y ~ x" --format csv --scheduler {cluster.scheduler_address}'))
        assert cluster.scheduler.n_tasks > 3
    np.testing.assert_allclose(found["mle"], smf.ols("y ~ x", data).fit().params, rtol=1e-10)


def test_an_absent_scheduler_is_named(run, data, monkeypatch):
    monkeypatch.setattr(sources, "CONNECT_SECONDS", 0.2)
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{bound.getsockname()[1]}"
        assert f"Cannot reach a Dask scheduler at '{address}'" in run(f'fit parts "y ~ x" --scheduler {address}', 1).err


def test_a_small_fit_imports_nothing_heavy_and_a_closed_pipe_is_quiet(data, tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "regzoo", "fit", "d.csv", "y ~ x"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        process.stdout.close()
        lines = process.stderr.read().splitlines()
    assert process.returncode == 1
    assert [line for line in lines if not line.startswith("import time:")] == []
    imported = {line.rpartition("|")[2].strip() for line in lines}
    assert "formulaic" in imported
    assert not imported & {"pymc", "pytensor", "numba", "arviz", "matplotlib", "dask", "xarray"}
