"""The numbers in each picture, read back from its figure."""

import io
import runpy
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import optimize, stats

import thetahat as th

EXAMPLES = Path(__file__).parents[2] / "examples"
KINDS = ("density", "cdf", "survival", "qq", "probability", "return_level")
ODD_TEXT = "_cost in $ or $\\frac{ <b>"


def columns(name):
    return np.genfromtxt(EXAMPLES / "data" / f"{name}.csv", delimiter=",", skip_header=1, filling_values=np.inf).T


def axes():
    return Figure().subplots()


def drawn(fit, kind, **options):
    ax = axes()
    assert fit.plot(kind, ax=ax, **options) is ax.figure
    return ax


def line(ax, label):
    (found,) = (each for each in ax.lines if each.get_label() == label)
    return np.array(found.get_data(), dtype=float)


def shading(ax):
    """The label of the band, and its two sides."""
    (patch,) = ax.patches
    outline = patch.get_xy()[:-1].T
    return patch.get_label(), outline[:, : outline.shape[1] // 2], np.fliplr(outline[:, outline.shape[1] // 2 :])


def bars(ax):
    return np.array([(bar.get_x(), bar.get_width(), bar.get_height()) for bar in ax.patches]).T


def steps_at(ax, label, x):
    values, shares = line(ax, label)
    return shares[np.searchsorted(values, x, "right") - 1]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="module")
def fans():
    hours, failed = columns("generator_fans")
    return th.fit(th.Censored.right(hours, event=failed), "weibull")


def test_weighted_rows_are_drawn_as_copies(rng):
    x, counts = rng.gamma(3, 2, 60), rng.integers(0, 4, 60)
    fit, copies = th.fit(x, "gamma", weights=counts), np.repeat(x, counts)
    left, width, height = bars(drawn(fit, "density"))
    edges = np.r_[left, left[-1] + width[-1] * (1 + 1e-12)]
    assert height == pytest.approx(np.histogram(copies, edges, density=True)[0])
    assert steps_at(drawn(fit, "cdf"), "data", copies) == pytest.approx(stats.ecdf(copies).cdf.evaluate(copies))


def test_censored_rows_give_the_kaplan_meier_estimate(fans):
    hours, failed = columns("generator_fans")
    truth = stats.ecdf(stats.CensoredData.right_censored(hours, failed == 0)).sf.evaluate(hours)
    assert steps_at(drawn(fans, "survival"), "Kaplan-Meier", hours) == pytest.approx(truth)


def test_late_entry_enters_the_risk_set_late(rng):
    life, entry = rng.weibull(2, 400), rng.choice([0.2, 0.5, 0.9], 400)
    life, entry = life[life > entry], entry[life > entry]
    seen, ended = np.minimum(life, 1.6), life < 1.6
    fit = th.fit(th.Censored.right(seen, event=ended), "weibull", truncation=(entry, None))
    times = np.sort(seen[ended])
    truth = np.cumprod([1 - 1 / ((entry < t) & (seen >= t)).sum() for t in times])
    ax = drawn(fit, "survival")
    assert steps_at(ax, "Kaplan-Meier", times) == pytest.approx(truth)
    x, fitted = line(ax, "weibull")
    law = stats.weibull_min(fit.params["shape"], scale=fit.params["scale"])
    assert fitted == pytest.approx(law.sf(x) / law.sf(0.2))
    # On paper the hidden share is put back, so the points follow the whole law.
    x, shares = line(drawn(fit, "probability"), "Kaplan-Meier")
    assert shares[0] > law.cdf(0.2)
    assert shares == pytest.approx(law.cdf(x), abs=0.06)


def test_one_inspection_each_gives_isotonic_regression(rng):
    times = np.sort(rng.uniform(0.1, 3, 80))
    failed = rng.weibull(2, 80) < times
    fit = th.fit(th.Censored(np.where(failed, 0, times), np.where(failed, times, np.inf)), "weibull")
    truth = optimize.isotonic_regression(failed * 1.0).x
    values, shares = line(drawn(fit, "cdf"), "Turnbull")
    assert np.interp(times, values, shares) == pytest.approx(truth, abs=2e-3)


def test_left_censoring_mirrors_kaplan_meier(rng):
    x, limit = rng.normal(size=80), rng.choice([-1.0, -0.2], 80)
    seen, below = np.maximum(x, limit), x < limit
    fit, exact = th.fit(th.Censored.left(seen, censored=below), "normal"), np.sort(seen[~below])
    truth = stats.ecdf(stats.CensoredData.right_censored(-seen, below)).sf.evaluate(-exact - 1e-9)
    assert steps_at(drawn(fit, "cdf"), "Turnbull", exact) == pytest.approx(truth, abs=1e-4)


@pytest.mark.parametrize("scheme", ["inspected", "windows"])
def test_many_rows_on_a_grid_still_give_the_true_law(scheme, rng):
    x, a = rng.normal(size=60_000), rng.uniform(-2, 1, 60_000)
    if scheme == "inspected":
        fit = th.fit(th.Censored(np.where(x < a, -np.inf, a), np.where(x < a, a, np.inf)), "normal")
    else:
        a = 2 * a - 1.5
        seen = (x > a) & (x <= a + 3)
        fit = th.fit(x[seen], "normal", truncation=(a[seen], a[seen] + 3))
    values, shares = line(drawn(fit, "probability"), "Turnbull")
    assert shares == pytest.approx(stats.norm.cdf(values), abs=0.04)


def test_bins_are_drawn_as_they_are():
    lower, upper, counts = columns("turbine_cracks")
    fit = th.fit(th.Censored(lower, upper), "weibull", weights=counts)
    left, width, height = bars(drawn(fit, "density"))
    assert left == pytest.approx(lower[:-1])
    assert width * height == pytest.approx(counts[:-1] / counts.sum())
    points = line(drawn(fit, "probability"), "data")
    assert points == pytest.approx(np.array([upper[:-1], counts.cumsum()[:-1] / counts.sum()]))


def test_counts_get_a_bar_each_and_truncation_rescales_the_law():
    x = np.repeat([1, 2, 3, 5], [30, 14, 5, 1])
    fit = th.fit(x, "poisson", truncation=(0, None))
    ax, law = drawn(fit, "density"), stats.poisson(fit.params["rate"])
    assert bars(ax)[2] == pytest.approx(np.bincount(x)[1:] / 50)
    assert line(ax, "poisson")[1] == pytest.approx(law.pmf([1, 2, 3, 4, 5]) / law.sf(0))


def test_rounded_values_do_not_make_a_comb(rng):
    height = bars(drawn(th.fit(rng.integers(0, 100, 20_000) / 10, "normal"), "density"))[2][:-1]
    assert height.max() < 1.2 * height.min()


def test_the_shading_of_a_qq_plot_is_that_of_order_statistics(rng):
    x = rng.normal(size=20)
    fit, ranks = th.fit(x, "normal"), np.arange(1, 21)
    ax, law = drawn(fit, "qq", level=0.9), stats.norm(x.mean(), x.std())
    assert line(ax, "data") == pytest.approx(np.array([law.ppf((ranks - 0.5) / 20), np.sort(x)]))
    for side, share in zip(shading(ax)[1:], (0.05, 0.95), strict=True):
        assert side[1] == pytest.approx(law.ppf(stats.beta(ranks, 21 - ranks).ppf(share)))


def test_a_weibull_fit_is_on_weibull_paper(fans):
    ax, shares = drawn(fans, "probability"), np.array([0.01, 0.05, 0.1, 0.3])
    heights = ax.yaxis.get_transform().transform(shares)
    assert ax.get_xscale() == "log"
    assert np.diff(heights) * fans.params["shape"] == pytest.approx(np.diff(np.log(-np.log1p(-shares))), rel=1e-3)


def test_the_return_level_band_is_the_profile_interval():
    ax = drawn(fit := th.fit(columns("port_pirie")[1], "gev"), "return_level")
    label, *sides = shading(ax)
    assert label == "95% profile band"
    flood = fit.quantile(0.99)
    at_100 = [np.interp(100, *curve) for curve in (line(ax, "gev"), *sides)]
    assert at_100 == pytest.approx([flood.value, *flood.confint()], abs=0.002)


def test_many_rows_give_few_points_with_the_extremes_among_them(rng):
    x = rng.gumbel(size=300_000)
    fit = th.fit(x, "gumbel")
    observed = line(drawn(fit, "qq"), "data")[1]
    assert len(observed) < 1000
    assert (observed[0], observed[-1]) == (x.min(), x.max())
    assert shading(drawn(fit, "return_level"))[0] == "95% Wald band"


@pytest.mark.parametrize(
    ("data", "family", "options"),
    [
        ([3.0], "exponential", {}),
        ([0, 0, 0], "poisson", {}),
        ([1, 0, 0], "bernoulli", {}),
        ([2.0, 2.0, 2.0], "normal", {"fixed": {"sigma": 1}}),
        ([0.7, 0.5, 0.1], "uniform", {"fixed": {"low": 0, "high": 1}}),
        ([6.2, 0.1, 0.3, -0.4], "von_mises", {"fixed": {"mu": 0, "kappa": 2}}),
        ([1, 1, 1, 2, 3, 9, 400], "zipf", {}),
        (th.Censored([0, 5], [5, np.inf]), "exponential", {}),
        (th.Censored([-np.inf, 5], [5, np.inf]), "normal", {"fixed": {"sigma": 1}}),
        (th.Censored([-1, 2, 4], [2, 4, np.inf]), "poisson", {}),
        (1e-200 * np.array([1.0, 2, 5]), "gamma", {}),
    ],
)
def test_every_kind_draws_for_awkward_fits(data, family, options):
    fit, figure = th.fit(data, family, **options), Figure()
    for kind, ax in zip(KINDS, figure.subplots(2, 3).flat, strict=True):
        fit.plot(kind, ax=ax)
        assert np.isfinite([ax.get_xlim(), ax.get_ylim()]).all()
        assert ax.has_data()


def test_a_limit_that_wins_is_the_law_drawn():
    fit = th.fit([0.2, 0.5, 0.6, 0.9], "lomax")
    x, density = line(drawn(fit, "density"), "exponential")
    assert density == pytest.approx(stats.expon(scale=0.55).pdf(x))
    assert "infinity" in fit.plot_likelihood("shape").axes[0].get_legend().get_texts()[1].get_text()


def test_the_likelihood_curve_is_the_likelihood():
    x, ax = np.array([0.72540527, 0.48614910, 0.06380247]), axes()
    th.fit(x, "uniform", fixed={"low": 0}).plot_likelihood(truth={"high": 1}, ax=ax)
    high, loglik = ax.lines[0].get_data()
    assert loglik == pytest.approx(np.where(high >= x.max(), -3 * np.log(abs(high)), -np.inf))
    assert ax.lines[1].get_ydata()[0] == pytest.approx(-3 * np.log(x.max() / 0.05 ** (1 / 3)))
    assert (line(ax, "estimate")[0], line(ax, "truth")[0, 0]) == (x.max(), 1)
    assert line(ax, "data")[0] == pytest.approx(np.sort(x))


def test_a_search_that_stopped_on_an_endless_slope_is_drawn():
    fit = th.maximize(lambda a: -np.log1p(np.exp(-a)), {"a": 0.0}, method=th.GradientAscent(0.5, max_steps=20))
    (ax,) = fit.plot_likelihood().axes
    a, loglik = line(ax, "log-likelihood")
    assert loglik == pytest.approx(-np.log1p(np.exp(-a)))
    assert line(ax, "path")[0][[0, -1]] == pytest.approx([0, fit.params["a"]])


def rim_95(fit, *names):
    ax = axes()
    fit.plot_likelihood(*names, ax=ax)
    return ax.collections[1].get_paths()[2].vertices.T


@pytest.mark.parametrize("n", [5, 50, 100_000])
def test_contours_lie_at_the_chi_square_drop(n, rng):
    x = rng.normal(size=n)
    mu, sigma = rim_95(th.fit(x, "normal"))
    fall = n * (np.log(sigma / x.std()) + (x.var() + (mu - x.mean()) ** 2) / sigma**2 / 2 - 0.5)
    assert fall == pytest.approx(stats.chi2.ppf(0.95, 2) / 2, rel=0.03)


def test_contours_maximise_over_the_other_parameters(rng):
    x = rng.uniform(3, 4, 25)
    y = 1 + 2 * x + rng.normal(size=25)
    a, b = rim_95(th.regress({"x": x, "y": y}, "y ~ x", "normal"), "mu:Intercept", "mu:x")
    squares = ((y - a[:, None] - b[:, None] * x) ** 2).sum(1)
    fall = 12.5 * np.log(squares / np.polyfit(x, y, 1, full=True)[1])
    assert fall == pytest.approx(stats.chi2.ppf(0.95, 2) / 2, rel=0.06)


def test_residuals_are_standardised_errors_for_a_normal_model(rng):
    x, y = rng.normal(size=(2, 40))
    fit = th.regress({"x": x, "y": y}, "y ~ x", "normal")
    fitted = np.polyval(np.polyfit(x, y, 1), x)
    points = line(drawn(fit, "residuals"), "data")
    truth = np.array([fitted, (y - fitted) / (y - fitted).std()])
    assert points[:, points[0].argsort()] == pytest.approx(truth[:, fitted.argsort()], abs=1e-6)


def test_the_ranking_is_drawn_best_first():
    ranking = th.compare(columns("ball_bearings"), ["normal", "gamma", "exponential"])
    ranks, laws = ranking.plot().axes
    assert [label.get_text() for label in ranks.get_yticklabels()] == ["gamma", "normal", "exponential"]
    assert ranks.collections[1].get_offsets()[:, 0].tolist() == pytest.approx(ranking.differences)
    x, density = line(laws, "normal")
    assert density == pytest.approx(stats.norm(*ranking["normal"].params.values()).pdf(x))


def test_a_study_shows_the_bound():
    study = th.study("exponential", {"rate": 2.0}, n=[5, 20], reps=500, estimators={ODD_TEXT: "ml"})
    figure = study.plot()
    n, bound = line(figure.axes[1], "Cramér-Rao bound")
    assert bound == pytest.approx(4 / n)
    assert figure.axes[0].containers[0][0].get_ydata().tolist() == [row["bias"] for row in study.rows]
    assert figure.axes[0].get_legend().get_texts()[0].get_text().strip() == ODD_TEXT
    figure.savefig(io.BytesIO())


def test_users_text_is_not_mathematics(fans):
    groups = th.fit_groups([1.0, 2.0, 0.0], "exponential", by=[ODD_TEXT, ODD_TEXT, "$a^$"]).plot()
    labels = th.fit([ODD_TEXT, "$a^$", "$a^$"], "categorical").plot()
    assert {label.get_text().strip() for label in groups.axes[0].get_yticklabels()} == {ODD_TEXT, "$a^$"}
    for figure in (groups, labels, fans.plot("qq", label=ODD_TEXT)):
        figure.savefig(io.BytesIO())  # Mathtext would fail to parse these.


def test_other_fits_have_pictures_too(rng):
    trials = rng.integers(5, 20, 30)
    fits = {
        "Residuals": th.fit(rng.binomial(trials, 0.3), "binomial", fixed={"trials": trials}),
        "Q-Q plot": th.fit(rng.normal(size=(30, 2)), "multivariate_normal"),
        "Likelihood of a": th.maximize(lambda a: -a * a, {"a": 1.0}),
    }
    assert [fit.plot().axes[0].get_title("left") for fit in fits.values()] == list(fits)


def test_mistakes_are_named(fans, tmp_path):
    fans.save(tmp_path / "fit.json")
    changed = th.fit(x := np.arange(1.0, 300_000), "gamma")
    x[0] = 30.0
    for call, words in [
        (lambda: fans.plot("pp"), "probability"),
        (lambda: fans.plot("qq", ax="left"), "Matplotlib axes"),
        (lambda: fans.plot("profiles", ax=axes()), "2 panels"),
        (lambda: fans.plot(level=95), "between 0 and 1"),
        (lambda: fans.plot_likelihood("rate"), "shape"),
        (lambda: fans.plot_likelihood(truth={"shap": 1}), "truth="),
        (lambda: th.load(tmp_path / "fit.json").plot(), "needs the data"),
        (changed.plot, "have changed"),
    ]:
        with pytest.raises(th.DataError, match=words):
            call()


def test_the_theory_pictures_draw():
    script = runpy.run_path(str(EXAMPLES / "theory_pictures.py"))
    figures = {picture.__name__: picture() for picture in script["LIKELIHOODS"]}
    assert line(figures["bernoulli"].axes[0], "estimate")[0] == pytest.approx(1 / 3)
    assert line(figures["two_peaks"].axes[0], "estimate")[0] == pytest.approx([-(24**0.5), 24**0.5])
    path = line(figures["gradient_ascent"].axes[0], "path")
    assert pytest.approx(np.array([[0.5, 0.5], [0.00424893, 1.06586958]]), abs=1e-4) == path[:, [0, -1]].T
