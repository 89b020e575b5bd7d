"""Families whose maxima lie on edges, corners, circles and whole numbers."""

import mpmath as mp
import numpy as np
import pytest
from scipy import optimize, stats

import thetahat as th


def test_uniform_ends_are_the_extremes_themselves():
    x = 1e9 + np.array([0.3, 0.1, 0.7])
    fit = th.fit(x, "uniform")
    assert (fit.status, fit.params) == ("boundary", {"low": x.min(), "high": x.max()})
    assert np.isnan(fit.cov).all()


def test_a_censored_row_lifts_the_uniform_end_off_the_data():
    fit = th.fit(th.Censored.right([0.1, 0.5, 0.7, 0.9], event=[1, 1, 1, 0]), "uniform", fixed={"low": 0})
    assert (fit.status, fit.params["high"]) == ("maximum", pytest.approx(0.9 * 4 / 3))


def test_an_end_may_rest_on_the_edge_of_a_bin():
    fit = th.fit(th.binned([0, 1, 2, 3, 4], [13, 10, 9, 3]), "uniform")
    assert fit.params == pytest.approx({"low": 0, "high": 3 * 35 / 32}, abs=1e-9)


def test_fixed_ends_must_be_in_order():
    with pytest.raises(th.DataError, match="low must be below mode"):
        th.fit([2, 3], "triangular", fixed={"low": 1, "mode": 0})


def test_pareto_scale_is_the_first_event_and_not_an_earlier_suspension():
    fit = th.fit(th.Censored.right([1, 2, 3, 5, 9], event=[0, 1, 1, 1, 0]), "pareto")
    assert fit.params == pytest.approx({"shape": 3 / np.log(3 * 5 * 9 / 8), "scale": 2})


@pytest.mark.parametrize(
    ("x", "weights", "ends"),
    [
        ([1, 2], None, [1, 2]),
        ([9, 1, 4, 2], None, [2, 4]),
        ([1, 2, 5, 9], [0.1, 0.2, 0.15, 0.15], [2, 5]),
        (th.Censored.right([1, 2, 3, 4, 5, 6], event=[1, 1, 1, 1, 0, 0]), None, [3, 4]),
    ],
)
def test_laplace_reports_both_ends_of_a_level_median(x, weights, ends):
    fit = th.fit(x, "laplace", weights=weights)
    assert fit.status == "not_unique"
    assert [params["loc"] for params in fit.maximizers] == pytest.approx(ends, rel=1e-14)
    assert fit.params["loc"] == pytest.approx(np.mean(ends), rel=1e-14)


def test_laplace_with_tied_middle_values_has_one_maximum():
    fit = th.fit([1, 2, 2, 3], "laplace")
    assert (fit.status, fit.params, fit.se) == ("maximum", {"loc": 2, "scale": 0.5}, {"loc": 0.25, "scale": 0.25})


def best_triangle(x):
    """The highest log-likelihood with any value as the mode, by a general-purpose optimiser."""

    def loss(logs, mode):
        low, high = x.min() - np.exp(logs[0]), x.max() + np.exp(logs[1])
        rising, falling = x[x < mode] - low, high - x[x > mode]
        value = np.log(rising / (mode - low)).sum() + np.log(falling / (high - mode)).sum()
        value += len(x) * np.log(2 / (high - low))
        slopes = [
            ((1 / rising - 1 / (mode - low)).sum() - len(x) / (high - low)),
            ((1 / falling - 1 / (high - mode)).sum() - len(x) / (high - low)),
        ]
        return -value, -np.exp(logs) * slopes

    options = {"jac": True, "bounds": [(-30, 3)] * 2, "tol": 1e-13}
    return max(-optimize.minimize(loss, [-4.0, -4.0], (mode,), **options).fun for mode in np.unique(x))


@pytest.mark.parametrize(("rows", "a", "b"), [(9, 2, 2), (40, 1, 1), (40, 2, 3), (250, 2, 2), (250, 1, 2)])
def test_triangular_finds_the_highest_of_its_peaks(rows, a, b):
    x = np.random.default_rng(rows).beta(a, b, rows)
    assert th.fit(x, "triangular").loglik == pytest.approx(best_triangle(x), abs=1e-6)


def test_triangular_surveys_its_peaks_when_rows_are_censored():
    x = np.random.default_rng(3).beta(2, 2, 60)
    # A row that is censored below every value adds nothing, but takes the closed form away.
    rows = th.Censored.right([*x, -5.0], event=[1] * 60 + [0])
    assert th.fit(rows, "triangular").loglik == pytest.approx(best_triangle(x), abs=1e-6)


def test_binned_triangular_data_recover_the_law():
    edges = np.array([-np.inf, 2.9, 3.5, 4.0, 4.7, 5.7, np.inf])
    counts = 100 * np.diff(stats.triang(0.26, 2, 5).cdf(edges))
    fit = th.fit(th.binned(edges, counts), "triangular")
    assert fit.params == pytest.approx({"low": 2, "mode": 3.3, "high": 7}, rel=1e-6)


def test_a_right_angled_triangle_is_a_boundary_and_its_mirror_image_ties():
    fit = th.fit([1, 1.1, 1.3, 2, 4], "triangular")
    assert (fit.status, fit.params["low"], fit.params["mode"]) == ("boundary", 1, 1)
    fit = th.fit([1, 2], "triangular")
    assert fit.status == "not_unique"
    found = [list(params.values()) for params in fit.maximizers]
    assert np.array(sorted(found)) == pytest.approx(np.array([[0.5, 2, 2], [1, 1, 2.5]]))


def test_angles_wrap():
    x = np.random.default_rng(0).vonmises(3.0, 4.0, 50)
    turns = 2 * np.pi * np.random.default_rng(1).integers(-3, 4, 50)
    assert th.fit(x + turns, "von_mises").params == pytest.approx(th.fit(x, "von_mises").params)


def test_an_arc_may_pass_the_far_pole():
    edges = np.linspace(0, 2 * np.pi, 7)
    fit = th.fit(th.binned(edges, 100 * np.diff(stats.vonmises(1.5, -0.4).cdf(edges))), "von_mises")
    assert fit.params == pytest.approx({"mu": -0.4, "kappa": 1.5}, rel=1e-7)


def test_evenly_spread_angles_have_no_direction():
    assert th.fit(np.arange(8) * np.pi / 4, "von_mises").status == "not_unique"
    assert th.fit([3.0, 3.1], "von_mises", fixed={"mu": 0}).params["kappa"] == 0


@pytest.mark.parametrize(
    ("family", "x", "fixed", "edge"),
    [
        ("poisson", [0, 0], {}, {"rate": 0}),
        ("poisson", th.Censored.left([0, 2], detected=[1, 0]), {}, {"rate": 0}),
        ("negative_binomial", [0, 0], {}, {"mean": 0}),
        ("binomial", [5, 5], {"trials": 5}, {"p": 1}),
        ("binomial", th.Censored.right([2, 2], event=[0, 0]), {"trials": 5}, {"p": 1}),
        ("binomial", [3, 5], {"p": 0.95}, {"trials": 5}),
        ("geometric", [1, 1], {}, {"p": 1}),
        ("logseries", [1, 1], {}, {"p": 0}),
        ("zipf", [1, 1], {}, {"a": np.inf}),
        ("beta_binomial", [2, 2, 3], {"trials": 5}, {"a": np.inf, "b": np.inf}),
        ("beta_binomial", [0, 0, 5], {"trials": 5}, {"a": 0, "b": 0}),
        ("discrete_uniform", [-5, 1e15], {}, {"low": -5, "high": 1e15}),
    ],
)
def test_counts_reach_their_edges(family, x, fixed, edge):
    fit = th.fit(x, family, fixed=fixed)
    assert (fit.status, {name: fit.params[name] for name in edge}) == ("boundary", edge)


def test_counts_that_rise_up_to_a_limit_have_no_geometric_estimate():
    with pytest.raises(th.NoMaximumError, match="p shrinks to 0"):
        th.fit([1, 2, 3, 3, 3], "geometric", truncation=(None, 3))


def test_a_negative_binomial_without_its_zeros_may_be_the_logseries():
    x = [1] * 9 + [2, 50]
    fit = th.fit(x, "negative_binomial", truncation=(0, None))
    assert (fit.status, fit.distribution.family.name) == ("boundary", "logseries")
    assert fit.loglik == pytest.approx(stats.logser(fit.distribution.params["p"]).logpmf(x).sum())


def test_trials_are_estimated_when_p_is_known():
    x, candidates = [3, 5, 4], np.arange(5, 60)
    best = candidates[np.argmax([stats.binom(n, 0.3).logpmf(x).sum() for n in candidates])]
    assert th.fit(x, "binomial", fixed={"p": 0.3}).params["trials"] == best
    assert [params["trials"] for params in th.fit([3], "binomial", fixed={"p": 0.5}).maximizers] == [5, 6]


@pytest.mark.parametrize("family", ["binomial", "beta_binomial"])
def test_trials_may_differ_by_row_of_censored_counts(family):
    rng = np.random.default_rng(0)
    trials = rng.integers(4, 30, 80)
    x = rng.binomial(trials, rng.beta(2, 5, 80))
    fit = th.fit(th.Censored(np.minimum(x, 6), np.where(x > 6, np.inf, x)), family, fixed={"trials": trials})
    law = (stats.binom if "p" in fit.params else stats.betabinom)(trials, *(fit.params[n] for n in fit.free))
    assert fit.loglik == pytest.approx(np.where(x > 6, law.logsf(6), law.logpmf(x)).sum())


@pytest.mark.parametrize(
    ("family", "x", "fixed", "mass"),
    [
        ("poisson", [1e15, 1e15 + 3e7], {}, lambda x, rate: rate**x * mp.exp(-rate) / mp.factorial(x)),
        (
            "binomial",
            [5e11, 5e11 + 1e6],
            {"trials": 2e12},
            lambda x, n, p: mp.binomial(n, x) * p**x * (1 - p) ** (n - x),
        ),
        (
            "negative_binomial",
            [0, 3, 1e12, 1.3e12],
            {},
            lambda x, m, s: mp.binomial(x + s - 1, x) * (s / (s + m)) ** s * (m / (s + m)) ** x,
        ),
        (
            "negative_binomial",
            [1e12, 1.1e12, 1.3e12],
            {},
            lambda x, m, s: mp.binomial(x + s - 1, x) * (s / (s + m)) ** s * (m / (s + m)) ** x,
        ),
    ],
)
def test_huge_counts_keep_their_digits(family, x, fixed, mass):
    fit = th.fit(x, family, fixed=fixed)
    with mp.workdps(50):
        expected = sum(mp.log(mass(mp.mpf(k), *map(mp.mpf, fit.params.values()))) for k in x)
    assert (fit.status, fit.loglik) == ("maximum", pytest.approx(float(expected), abs=1e-8))
    assert fit.distribution.mean() == pytest.approx(np.mean(x), rel=1e-9)


@pytest.mark.parametrize("name", ["gamma", "inverse_gamma", "nakagami", "beta", "gompertz"])
def test_rounding_never_makes_a_peak_of_equal_values(name):
    rng = np.random.default_rng(0)
    for value, count in zip(rng.uniform(0.1, 0.9, 25), rng.integers(2, 40, 25), strict=True):
        with pytest.raises(th.NoMaximumError, match="All the values are equal"):
            th.fit([value] * count, name)


def test_the_gpd_with_shape_minus_one_is_a_uniform():
    fit = th.fit([0.4, 1.1, 2.5], "gpd", fixed={"shape": -1})
    assert (fit.status, fit.params["scale"]) == ("boundary", 2.5)
    assert fit.loglik == pytest.approx(-3 * np.log(2.5))


@pytest.mark.parametrize(
    ("family", "sign", "options"),
    [
        (th.shifted("weibull"), 1, {"fixed": {"shape": 1}}),
        (th.shifted("gamma"), 1, {"bounds": {"shape": (1, None)}}),
        (stats.weibull_max, -1, {"fixed": {"c": 1}}),
        ("gev", -1, {"fixed": {"shape": -1}}),
        ("pearson3", 1, {"bounds": {"skew": (-2, 2)}}),
    ],
)
def test_a_shape_kept_from_the_spike_gives_the_shifted_exponential(family, sign, options):
    x = 5 + np.random.default_rng(0).gamma(0.6, 2, 40)
    fit = th.fit(sign * x, family, **options)
    assert fit.status == "boundary"
    assert fit.loglik == pytest.approx(stats.expon(*stats.expon.fit(x)).logpdf(x).sum())


@pytest.mark.parametrize("options", [{"fixed": {"tau": 2.0}}, {"bounds": {"tau": (2, 4)}}])
def test_a_limit_keeps_a_constraint_on_the_reciprocal_of_its_parameter(options):
    x = 5 + np.random.default_rng(0).gamma(0.6, 2, 40)
    fit = th.fit(x, "exgaussian", **options)
    assert fit.params == {"mu": x.min(), "sigma": 0.0, "tau": 2.0}
    assert fit.loglik == pytest.approx(stats.expon(x.min(), 2).logpdf(x).sum())


@pytest.mark.parametrize("fixed", [None, {"shape": 2}])
def test_with_no_failure_it_is_the_scale_that_runs_away(fixed):
    with pytest.raises(th.NoMaximumError, match="rising as scale grows without limit"):
        th.fit(th.Censored.right([5, 7], event=[0, 0]), "weibull", fixed=fixed)


@pytest.mark.parametrize("seed", range(4))
def test_a_truncated_laplace_finds_the_highest_of_its_corners(seed):
    x = np.sort(np.random.default_rng(seed).laplace(size=40))
    floor, x = x[9], x[10:]
    law = stats.laplace(x[:, None, None], np.geomspace(0.3, 3, 400)[:, None])
    best = (law.logpdf(x) - law.logsf(floor)).sum(-1).max()
    assert th.fit(x, "laplace", truncation=(floor, None)).loglik >= best - 1e-9


@pytest.mark.parametrize("x", [[0.7101659038866516, 183.35078052677116], [4.935883933953163, 64.02373753905468]])
def test_two_cauchy_values_leave_a_semicircle_of_estimates(x):
    fit = th.fit(x, "cauchy")
    assert fit.status == "not_unique"
    assert np.hypot(fit.params["loc"] - np.mean(x), fit.params["scale"]) == pytest.approx(np.ptp(x) / 2, rel=1e-4)


@pytest.mark.parametrize("unit", [1e-9, 1.0, 1e9])
def test_a_cauchy_has_no_maximum_when_most_values_are_equal(unit):
    # With k of n values tied, the likelihood at the tie goes as scale ** (n - 2 * k).
    with pytest.raises(th.NoMaximumError, match="scale shrinks"):
        th.fit(np.array([1, 1, 1, 2, 5]) * unit, "cauchy")


def test_outliers_do_not_hide_a_rice_signal():
    x = stats.rice(3.2).rvs(900, np.random.default_rng(0))
    x[:3] = [19.0, 20.0, 21.0]
    best = optimize.minimize(lambda p: stats.rice.nnlf([p[0], 0, p[1]], x), [3.0, 1.0], method="Nelder-Mead")
    assert (x**4).mean() > 2 * (x**2).mean() ** 2, "pure noise must be a peak too"
    assert th.fit(x, "rice").loglik == pytest.approx(-best.fun, abs=1e-4)


@pytest.mark.parametrize("seed", [24, 46, 82])
def test_no_neighbouring_mode_beats_the_triangular_fit_of_a_long_sample(seed):
    rng = np.random.default_rng(seed)
    x = np.sort(th.FAMILIES["triangular"].sample(3000, {"low": 0, "mode": rng.uniform(0.5, 2.5), "high": 3}, rng))
    fit = th.fit(x, "triangular")
    low, high = fit.params["low"], fit.params["high"]
    near = x[np.argsort(abs(x - fit.params["mode"]))[:300]]
    heights = [stats.triang.logpdf(x, (mode - low) / (high - low), low, high - low).sum() for mode in near]
    assert fit.loglik >= max(heights) - 1e-9
