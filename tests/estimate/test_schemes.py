"""Verdicts on coarse and truncated samples, against SciPy's laws under a simplex."""

import numpy as np
import pytest
from scipy import optimize, stats

import thetahat as th

INF = np.inf


def highest(law, start, lower, upper, weights=1, window=(-INF, INF)):
    """The maximum that a simplex reaches from a start near it. `law` makes a frozen distribution."""
    lower, upper = np.asarray(lower, float), np.asarray(upper, float)

    def loss(values):
        frozen = law(*values)
        density = frozen.pmf if hasattr(frozen, "pmf") else frozen.pdf
        chances = np.where(lower == upper, density(lower), frozen.sf(lower) - frozen.sf(upper))
        total = (weights * np.log(chances / (frozen.sf(window[0]) - frozen.sf(window[1])))).sum()
        return -total if np.isfinite(total) else 1e300

    with np.errstate(all="ignore"):
        return -optimize.minimize(loss, start, method="Nelder-Mead", options={"xatol": 1e-6, "fatol": 1e-9}).fun


@pytest.mark.parametrize(
    ("family", "fixed"), [("beta_binomial", {"trials": 1}), (th.zero_inflated("bernoulli"), {})], ids=str
)
def test_zeros_and_ones_fix_only_one_parameter(family, fixed):
    fit = th.fit([0, 1, 1, 0, 1], family, fixed=fixed)
    assert fit.status == "not_unique"
    assert fit.distribution.pmf(1) == pytest.approx(0.6)


@pytest.mark.parametrize(
    "family", ["laplace", "lomax", "gompertz", "rice", "burr", "student_t", "skew_normal", "negative_binomial"]
)
def test_a_limit_that_ties_on_two_bins_is_not_the_estimate(family):
    fit = th.fit(th.Censored([-INF, 3], [3, INF]), family, weights=[12, 20])
    assert fit.status == "not_unique"
    assert fit.loglik == pytest.approx(12 * np.log(3 / 8) + 20 * np.log(5 / 8))
    assert fit.distribution.cdf(3) == pytest.approx(3 / 8, rel=1e-4)


@pytest.mark.parametrize("family", ["johnson_su", "exgaussian", th.shifted("weibull")], ids=str)
def test_three_bins_leave_three_parameters_a_ridge(family):
    fit = th.fit(th.binned([-INF, 3, 5, INF], [12, 20, 9]), family)
    assert fit.status == "not_unique"
    assert fit.distribution.cdf([3, 5]) == pytest.approx([12 / 41, 32 / 41], rel=1e-4)


@pytest.mark.parametrize(("seed", "shape"), [(0, -0.2), (4, 0.0)])
def test_a_truncated_gev_can_be_all_tail(seed, shape):
    x = stats.genextreme.rvs(-shape, size=600, random_state=np.random.default_rng(seed))
    x = x[x > (floor := np.quantile(x, 0.85))]
    fit = th.fit(x, "gev", truncation=(floor, None))
    assert fit.status == "boundary"
    assert "gpd" in fit.message
    assert fit.loglik == pytest.approx(highest(lambda c, s: stats.genpareto(c, floor, s), [0.1, 1], x, x), abs=1e-6)


@pytest.mark.parametrize("side", [1, -1])
def test_a_window_of_angles_with_one_end_reaches_the_far_pole(side):
    x = stats.vonmises.ppf(np.linspace(0.21, 0.995, 80), 3.0, 1.0)
    fit = th.fit(side * x, "von_mises", truncation=(side * 0.5, None)[::side])

    def fall(p):
        return len(x) * np.log(stats.vonmises.sf(0.5, p[1], p[0])) - stats.vonmises.logpdf(x, p[1], p[0]).sum()

    assert fit.loglik == pytest.approx(-optimize.minimize(fall, [1.0, 3.0], method="Nelder-Mead").fun, abs=1e-5)


def test_widely_spread_angles_need_both_ends_of_their_window():
    with pytest.raises(th.DataError, match="needs both ends"):
        th.fit(np.linspace(-2.9, 3.1, 40), "von_mises", truncation=(-3.0, None))


def test_a_truncated_beta_binomial_has_a_peak_or_a_runaway():
    rng, trials, verdicts = np.random.default_rng(3), 12, set()
    k = np.arange(trials + 1)
    grid = np.exp(np.linspace(-9, 5, 57))
    masses = stats.betabinom.pmf(k, trials, grid[:, None, None], grid[:, None])
    for high in [trials, trials - 1] * 8:
        x = stats.betabinom.rvs(trials, 0.3, 0.6, size=50, random_state=rng)
        x, seen = x[(x > 0) & (x <= high)], masses[..., 1 : high + 1].sum(-1)
        heights = np.log(masses[..., x]).sum(-1) - len(x) * np.log(seen)
        try:
            fit = th.fit(x, "beta_binomial", fixed={"trials": trials}, truncation=(0, high))
        except th.NoMaximumError:
            verdicts.add("none")
            assert max(heights[0].max(), heights[:, 0].max()) > heights.max() - 1e-3
        else:
            verdicts.add(fit.status)
            assert fit.loglik > heights.max() - 1e-6
    assert verdicts == {"none", "maximum"}


BINNED = {
    "rounding far out must not beat a peak": (
        ("laplace", {}, stats.laplace, [-6, 25]),
        ([-39.1, -37.4, -17.6, -16.3, -7.67, -6.76, 0.61, 6.83, 8.28, 13.6], [1, 7, 2, 5, 3, 4, 6, 2, 2]),
    ),
    "a mode inside a bin": (
        ("triangular", {}, stats.triang, [0.15, -0.5, 36]),
        ([-INF, 2.5382, 12.2266, 16.7327, 18.4529, 20.2764, INF], [5, 45, 18, 4, 5, 21]),
    ),
    "a fixed scale that puts the threshold far away": (
        (th.shifted("loglogistic"), {"scale": 2.932}, lambda c, loc: stats.fisk(c, loc, 2.932), [24, 0.1]),
        ([2.576, 2.9135, 3.0385, 3.1018, 3.153, 3.1633, 3.584], [4, 2, 2, 2, 1, 3]),
    ),
    "a bump at the brink of a plateau": (
        (th.shifted("exponential"), {}, stats.expon, [-1.17, 4.9]),
        ([-1.496, -0.521, -0.306, 0.986, 1.139, 3.974, 5.502, 7.284, INF], [2, 1, 2, 1, 5, 1, 1, 3]),
    ),
}


@pytest.mark.parametrize(("model", "bins"), BINNED.values(), ids=BINNED)
def test_bins_that_fill_their_window(model, bins):
    (family, fixed, law, start), (edges, counts) = model, bins
    window = edges[0], edges[-1]
    fit = th.fit(th.binned(edges, counts), family, fixed=fixed, truncation=window)
    assert fit.status == "maximum"
    assert fit.loglik == pytest.approx(highest(law, start, edges[:-1], edges[1:], np.array(counts), window), abs=1e-5)


def test_a_truncated_count_may_start_below_its_window():
    x, counts = np.arange(3, 10), np.array([72, 71, 54, 33, 17, 8, 4])
    fit = th.fit(x, th.shifted("poisson"), weights=counts, truncation=(2, None))
    best = max(
        highest(lambda m, loc=loc: stats.poisson(m, loc), [4 - loc], x, x, counts, (2, INF)) for loc in range(-4, 4)
    )
    assert fit.loglik == pytest.approx(best, abs=1e-6)


def test_a_whole_end_is_found_at_the_brink_of_its_plateau():
    data = th.Censored([-INF, -2], [-2, 1])
    fit = th.fit(data, "discrete_uniform", weights=[50, 50], fixed={"low": -3}, truncation=(None, 1))
    assert fit.params["high"] == 0
    assert "do not determine low" in th.fit([5, 6, 9, 7], "discrete_uniform", truncation=(4, None)).message


def test_a_shifted_pareto_reaches_its_exponential_limit():
    rng = np.random.default_rng(0)
    for _ in range(10):
        x = 100 + rng.weibull(1.2, 200)
        fit = th.fit(x, th.shifted("pareto"))
        assert fit.loglik == pytest.approx(-200 * (1 + np.log(x.mean() - x.min())))


@pytest.mark.parametrize("seed", range(4))
def test_the_end_of_a_support_may_rest_on_a_limit(seed):
    rng = np.random.default_rng(seed)
    x = 10 - rng.exponential(1, 30)
    lower, upper = x - rng.random(30), x + rng.random(30)
    fit = th.fit(th.Censored(lower, upper), "gpd")
    # With the end at 1, the logarithm of the upper tail is `power * log(1 - x)`.
    ends = np.append(np.linspace(lower.max(), upper.max(), 200)[1:], upper[upper > lower.max()])[:, None, None]
    powers = np.geomspace(0.01, 2, 400)[:, None]
    chances = (1 - lower / ends) ** powers - np.maximum(1 - upper / ends, 0) ** powers
    assert fit.status == "maximum"
    assert -1e-6 < fit.loglik - np.log(chances).sum(-1).max() < 0.01


def test_groups_on_a_ridge_that_ends_at_a_limit_are_not_unique():
    outcomes = np.random.default_rng(0).integers(0, 2, (8, 20))
    assert set(th.fit_groups(outcomes, "beta_binomial", fixed={"trials": 1}).status) == {"not_unique"}
