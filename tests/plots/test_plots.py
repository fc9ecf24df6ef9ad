"""What the plots draw, against values worked out without regzoo."""

import copy

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from matplotlib.figure import Figure
from matplotlib.text import Text
from scipy import stats
from scipy.special import expit
from sklearn.decomposition import PCA
from sklearn.linear_model import Lasso

import regzoo as rz
from regzoo import plots
from regzoo.plots.plane import Plane

N = 200

pytestmark = pytest.mark.usefixtures("without_pyplot")


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(5)
    x, z, w, time = rng.uniform(1, 9, N), rng.normal(size=N), rng.normal(size=N), rng.uniform(1, 4, N)
    z += 0.2 * x
    y = 1 + 0.5 * x + 0.1 * z + rng.normal(size=N)
    return pd.DataFrame(
        {
            "x": x, "z": z, "w": w, "time": time, "y": y, "y2": 3 * y + rng.normal(size=N),
            "group": rng.choice(["a", "b", "c"], N, p=[0.2, 0.6, 0.2]),
            "hit": rng.binomial(1, expit(x - 6 + z)), "wins": rng.binomial(8, expit(0.4 * x - 2)), "games": 8,
            "count": rng.poisson(time * np.exp(0.2 * x)),
        }
    )  # fmt: skip


@pytest.fixture(scope="module")
def linear(data):
    return rz.compare(rz.sample(rz.linear("y ~ x + z", data), seed=1))


def drawn(ax, name):
    (artist,) = (child for child in ax.get_children() if name in (child.get_label(), child.get_gid()))
    return artist


def vertices(artist):
    return np.vstack([path.vertices for path in artist.get_paths()])


def standardized(frame):
    return ((frame - frame.mean()) / frame.std(ddof=0)).to_numpy()


def test_coefficients_draw_least_squares_and_its_student_t(data, linear):
    ols = smf.ols("y ~ x + z", data).fit()
    (ax,) = plots.coefficients(linear.posterior, "x").axes
    exact = stats.t(ols.df_resid, ols.params["x"], ols.bse["x"])
    grid, density = drawn(ax, "Closed form").get_data()
    heights, edges, _ = drawn(ax, "Posterior draws").get_data()
    np.testing.assert_allclose(density, exact.pdf(grid), rtol=1e-6)
    np.testing.assert_allclose(np.cumsum(heights * np.diff(edges)), exact.cdf(edges[1:]), atol=0.03)
    assert drawn(ax, "MLE").get_xdata()[0] == pytest.approx(ols.params["x"])
    assert drawn(ax, "MLE").get_color() == plots.COLORS["mle"]


def test_many_terms_become_a_forest_of_standardized_slopes():
    rng = np.random.default_rng(1)
    x, y = rng.normal(size=(300, 100)) * np.arange(1, 101), rng.normal(size=300)
    figure = plots.coefficients(rz.mle(rz.linear(x, y)))
    slopes = np.concatenate([drawn(ax, "MLE").get_xdata() for ax in figure.axes])
    np.testing.assert_allclose(slopes, sm.OLS(y, sm.add_constant(x)).fit().params[1:] * x.std(axis=0))
    assert [t.get_text() for ax in figure.axes for t in ax.get_yticklabels()] == [f"x{i}" for i in range(100)]


@pytest.mark.parametrize(("answer", "tolerance"), [("mle", 1e-8), ("closed_form", 1e-6), ("posterior", 0.015)])
def test_weights_are_ranked_with_their_intervals(data, linear, answer, tolerance):
    ax = plots.weights(getattr(linear, answer))
    ols = sm.OLS(data.y.to_numpy(), sm.add_constant(standardized(data[["x", "z"]]))).fit()
    np.testing.assert_allclose([bar.get_width() for bar in ax.containers[0]], ols.params[1:], atol=tolerance)
    np.testing.assert_allclose(
        np.array(ax.collections[0].get_segments())[..., 0], ols.conf_int(0.11)[1:], atol=tolerance
    )


def test_lasso_contours_touch_at_a_corner(data):
    z, y = standardized(data[["x", "z"]]), (data.y - data.y.mean()).to_numpy()
    mode = Lasso(80 / N, tol=1e-12).fit(z, y).coef_
    ax = plots.contours(rz.lasso("y ~ x + z", data), penalty=80).axes[-1]
    assert mode[1] == 0
    np.testing.assert_allclose(drawn(ax, "MAP").get_xydata()[0], mode, atol=1e-8)
    np.testing.assert_allclose(drawn(ax, "MLE").get_xydata()[0], np.linalg.lstsq(z, y)[0])
    np.testing.assert_allclose(np.abs(vertices(drawn(ax, "prior at the MAP"))).sum(axis=1), mode[0])
    squares = ((y - vertices(drawn(ax, "likelihood at the MAP")) @ z.T) ** 2).sum(axis=1)
    np.testing.assert_allclose(squares, ((y - z @ mode) ** 2).sum(), rtol=1e-3)


def test_ridge_posterior_is_shaded_at_its_conditional_sds(data):
    model = rz.linear("y ~ x + z + w", data, prior=rz.priors.Normal(0.1), sigma=2.0)
    z = standardized(data[["x", "z", "w"]])
    precision = z.T @ z / 4 + np.eye(3) / 0.01
    mean = np.linalg.solve(precision, z.T @ data.y / 4)
    inner = drawn(plots.contours(model, ["x", "z"]).axes[-1], "posterior").get_paths()[-1].vertices - mean[:2]
    np.testing.assert_allclose((inner @ precision[:2, :2] * inner).sum(axis=1), 1, atol=0.02)


@pytest.mark.parametrize(
    "make",
    [
        lambda d: rz.elastic_net("y ~ x + z + w", d, scale=0.05),
        lambda d: rz.ridge("y ~ x + z + w", d, prior={"z": rz.priors.Laplace(0.1, per="sd")}),
        lambda d: rz.robust("y2 ~ x + z", d, nu=4, prior=rz.priors.Normal(0.3)),
        lambda d: rz.logistic("hit ~ x + z", d.head(40), prior=rz.priors.Jeffreys()),
        lambda d: rz.poisson("count ~ x + z + offset(log(time))", d, prior=rz.priors.Laplace(0.05)),
        lambda d: rz.multivariate("y + y2 ~ x + z", d),
    ],
)
def test_prior_times_likelihood_peaks_at_the_map(data, make):
    plane = Plane(rz.map_estimate(make(data)), [1, 2])
    prior, likelihood = plane.surfaces(*(plane.mode[:, None] + plane.sd[:, None] * np.linspace(-0.1, 0.1, 21)))
    assert np.unravel_index((prior + likelihood).argmax(), prior.shape) == (10, 10)


def test_path_is_the_lasso_at_each_penalty_with_its_scale(data):
    penalties, z = [3.0, 30.0, 100.0], standardized(data[["x", "z"]])
    ax = plots.path(rz.path(rz.lasso("y ~ x + z", data, sigma=2.0), penalties), mark=False)
    expected = [Lasso(penalty / N, tol=1e-12).fit(z, data.y).coef_[1] for penalty in penalties]
    np.testing.assert_allclose(drawn(ax, "z").get_data(), [penalties, expected], atol=1e-7)
    assert [t.get_text() for t in ax.child_axes[0].get_xticklabels()] == [f"{2 / p:.2g}" for p in penalties]


@pytest.mark.filterwarnings("ignore:Dropped 3 rows")
@pytest.mark.parametrize("term", ["x", "np.log(x)", "bs(x, df=4)", "x + I(x ** 2)"])
def test_fit_has_the_classical_bands_and_partial_residuals(data, term):
    gappy, formula = data.assign(y=data.y.mask(data.index < 3)), f"y ~ {term} + group"
    ols = smf.ols(formula, gappy.dropna()).fit()
    ax = plots.fit(rz.mle(rz.linear(formula, gappy)), "x", data=gappy if "bs" in term else None)
    grid, curve = drawn(ax, "MLE").get_data()
    grid = grid.clip(data.x[3:].min(), data.x[3:].max())
    expected = ols.get_prediction(pd.DataFrame({"x": grid, "group": "b"})).summary_frame(0.11)
    np.testing.assert_allclose(curve, expected["mean"])
    for name, prefix in (("89% for the mean", "mean_ci"), ("89% for a new observation", "obs_ci")):
        band = pd.DataFrame(vertices(drawn(ax, name))).groupby(0)[1].agg(["min", "max"])
        np.testing.assert_allclose(band, expected[[f"{prefix}_lower", f"{prefix}_upper"]], atol=1e-6)
    partial = ols.resid + ols.predict(gappy.dropna().assign(group="b"))
    np.testing.assert_allclose(drawn(ax, "rows").get_offsets(), np.column_stack([data.x[3:], partial]))


def test_fit_by_level_and_with_no_predictor(data):
    by_level = drawn(plots.fit(rz.mle(rz.linear("y ~ group", data))), "MLE")
    np.testing.assert_allclose(by_level.get_ydata(), data.groupby("group").y.mean())
    np.testing.assert_allclose(drawn(plots.fit(rz.mle(rz.linear("y ~ 1", data))), "MLE").get_ydata(), data.y.mean())


def test_fit_with_an_offset_and_with_trials(data):
    a, b = smf.poisson("count ~ x", data, exposure=data.time).fit(disp=0).params
    grid, curve = drawn(plots.fit(rz.mle(rz.poisson("count ~ x", data, offset=np.log(data.time)))), "MLE").get_data()
    np.testing.assert_allclose(curve, np.exp(a + b * grid + np.log(data.time).median()), rtol=1e-6)
    a, b = smf.glm("wins + I(games - wins) ~ x", data, family=sm.families.Binomial()).fit().params
    ax = plots.fit(rz.mle(rz.logistic("wins ~ x", data, trials="games")))
    np.testing.assert_allclose(drawn(ax, "MLE").get_ydata(), expit(a + b * grid), rtol=1e-6)
    np.testing.assert_allclose(drawn(ax, "rows").get_offsets()[:, 1], data.wins / 8)


def test_boundary_is_where_the_log_odds_are_zero(data):
    a, *b = smf.logit("hit ~ x + z", data).fit(disp=0).params
    ax = plots.boundary(rz.mle(rz.logistic("hit ~ x + z", data)), ["x", "z"])
    np.testing.assert_allclose(a + vertices(drawn(ax, "boundary")) @ b, 0, atol=1e-3)


def test_residuals_are_plain_or_by_quantile(data, linear):
    ols = smf.ols("y ~ x + z", data).fit()
    np.testing.assert_allclose(
        drawn(plots.residuals(linear.mle), "rows").get_offsets().T, [ols.fittedvalues, ols.resid]
    )
    mean, left = drawn(plots.residuals(rz.mle(rz.poisson("count ~ x", data))), "rows").get_offsets().T
    assert np.all(stats.poisson.cdf(data["count"] - 1, mean) <= stats.norm.cdf(left) + 1e-9)
    assert np.all(stats.norm.cdf(left) <= stats.poisson.cdf(data["count"], mean) + 1e-9)


def test_whitening_goes_from_the_residual_covariance_to_the_identity(data):
    cov = np.cov([smf.ols(f"{y} ~ x", data).fit().resid for y in ("y", "y2")], ddof=0)
    axes = plots.whitening(rz.multivariate("y + y2 ~ x", data)).axes
    for ax, expected in zip(axes, [cov, np.diag(np.linalg.eigvalsh(cov)[::-1]), np.eye(2)], strict=True):
        np.testing.assert_allclose(np.cov(drawn(ax, "rows").get_offsets().T, ddof=0), expected, atol=1e-9)
        ellipse = drawn(ax, "2 sd").get_xydata()
        np.testing.assert_allclose((ellipse @ np.linalg.inv(expected) * ellipse).sum(axis=1), 4)


def test_scree_and_loadings_are_those_of_pca(data):
    model, pca = rz.pcr("y ~ x + z + w", data, components=2), PCA().fit(standardized(data[["x", "z", "w"]]))
    kept, dropped = plots.scree(model).containers
    np.testing.assert_allclose([*kept.datavalues, *dropped.datavalues], pca.explained_variance_ratio_)
    assert len(kept) == 2
    np.testing.assert_allclose(abs(plots.loadings(model).images[0].get_array()), abs(pca.components_[:2].T))


def test_selection_draws_leave_one_out_and_circles_the_best(data):
    x, y = data.x[:40].to_numpy(), (data.w + (data.x - 5) ** 2)[:40].to_numpy()

    def elpd(degree):
        ols = sm.OLS(y, np.vander(x - 5, degree + 1)).fit().get_influence()
        scale = np.sqrt(ols.sigma2_not_obsi / (1 - ols.hat_matrix_diag))
        return stats.t.logpdf(ols.resid_press, len(y) - degree - 2, scale=scale).sum()

    expected = [elpd(degree) for degree in range(1, 11)]
    ax = plots.selection(rz.polynomial(x[:, None], y, degree="auto"))
    np.testing.assert_allclose(ax.lines[0].get_ydata(), expected, rtol=1e-5)
    assert drawn(ax, "chosen").get_xdata()[0] == np.argmax(expected) + 1


def test_predictive_densities_have_the_spread_of_their_source(data, linear):
    def sd(curve):
        return np.sqrt(np.cov(curve[:, 0], aweights=curve[:, 1], ddof=0))

    ax = plots.predictive(linear)
    assert sd(drawn(ax, "Observed").get_xydata()) == pytest.approx(data.y.std(), rel=0.08)
    assert np.mean([sd(curve) for curve in ax.collections[0].get_segments()]) == pytest.approx(data.y.std(), rel=0.08)


def test_predictive_checks_of_discrete_responses(data):
    posterior = rz.sample(rz.logistic("wins ~ x", data, trials="games"), seed=1)
    frequencies = drawn(plots.predictive(rz.posterior_predictive(posterior, 20, seed=1)), "Observed")
    np.testing.assert_allclose(frequencies.get_ydata(), np.bincount(data.wins) / N)
    bins = (expit(posterior.mean["Intercept"] + posterior.mean["x"] * data.x) * 10).astype(int)
    calibration = drawn(plots.predictive(posterior), "Observed")
    np.testing.assert_allclose(calibration.get_ydata(), data.wins.groupby(bins).mean() / 8)


def test_trace_has_a_line_for_each_chain(linear):
    (ax,) = plots.trace(linear, "sigma").axes
    np.testing.assert_array_equal([line.get_ydata() for line in ax.lines], linear.posterior.idata["posterior"]["sigma"])


def test_a_loaded_result_draws_the_same(linear, tmp_path):
    rz.save(linear.posterior, tmp_path / "fit.nc", data=True)
    before, after = (drawn(plots.fit(p), "Posterior") for p in (linear.posterior, rz.load(tmp_path / "fit.nc")))
    np.testing.assert_array_equal(before.get_xydata(), after.get_xydata())


def test_large_data_are_subsampled_and_say_so():
    x = np.random.default_rng(2).normal(size=(100_000, 2))
    ax = plots.fit(rz.mle(rz.linear(x[:, :1], x.sum(axis=1))))
    assert len(drawn(ax, "rows").get_offsets()) == 3000
    assert "3,000 of the 100,000 rows" in drawn(ax, "note").get_text()


@pytest.mark.parametrize("plot", [plots.coefficients, plots.weights, plots.path, plots.contours])
def test_names_stay_plain_text(data, plot):
    x = data[["x", "z"]].set_axis([r"$\bad{a_b$", "_x"], axis=1)
    figure = plot(rz.map_estimate(rz.ridge(x, data.y.rename("$^$" + "long" * 50)))).figure
    figure.draw_without_rendering()
    shown = {text.get_text().strip() for text in figure.findobj(Text)}
    assert {r"\$\bad{a_b\$", "_x"} <= shown


def test_a_given_axes_is_used_and_global_state_is_left_alone(linear):
    settings, figures, ax = dict(mpl.rcParams.copy()), plt.get_fignums(), Figure().add_subplot()
    assert plots.fit(linear, ax=ax) is ax and ax.lines
    assert dict(mpl.rcParams.copy()) == settings and plt.get_fignums() == figures


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda c, d: plots.boundary(c), "logistic"),
        (lambda c, d: plots.effects(c), "no group effects"),
        (lambda c, d: plots.smooth(c), "no smooth"),
        (lambda c, d: plots.fit(c, "x", by="x"), "another predictor"),
        (lambda c, d: plots.residuals(c, "tim"), "Did you mean 'time'"),
        (lambda c, d: plots.predictive(c, stat="mode"), "stat must be"),
        (lambda c, d: plots.contrast(c), "Name the input"),
        (lambda c, d: plots.scree(c), "pcr"),
        (lambda c, d: plots.selection(c), "auto"),
        (lambda c, d: plots.whitening(c), "several targets"),
        (lambda c, d: plots.path(c), "ridge"),
        (lambda c, d: plots.fit(c.model), "needs a result"),
        (lambda c, d: plots.fit(c, "xx"), "Did you mean 'x'"),
        (lambda c, d: plots.trace(c.mle), "needs draws"),
        (lambda c, d: plots.predictive(c.posterior.idata), "no replicates"),
        (lambda c, d: plots.contours(c, ["x"]), "exactly two"),
        (lambda c, d: plots.contours(rz.horseshoe("y ~ x + z + w", d)), "no useful mode"),
        (lambda c, d: plots.weights(rz.mle(rz.linear("y ~ 1", d))), "no slopes"),
        (lambda c, d: plots.fit(rz.mle(copy.deepcopy(rz.linear("y ~ bs(x, df=4)", d)))), "Pass data="),
        (lambda c, d: plots.fit(rz.mle(rz.linear("y ~ scale(x)", d)), data=d.assign(x=d.z)), "model's rows"),
    ],
)
def test_a_plot_that_does_not_apply_says_why(linear, data, attempt, message):
    with pytest.raises(rz.ModelError, match=message):
        attempt(linear, data)
