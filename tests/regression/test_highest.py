"""Regressions whose best fit is not where a plain climb ends: a limit law, a step, or another vertex."""

from itertools import combinations, product

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import optimize, special, stats

import thetahat as th


@pytest.mark.parametrize("by_row", [False, True])
def test_counts_with_no_extra_spread_give_the_binomial_regression(by_row):
    rng = np.random.default_rng(3)
    x, trials = rng.normal(size=60), rng.integers(10, 20, 60) if by_row else np.full(60, 12)
    y = np.round(trials * special.expit(0.5 * x) + rng.uniform(-1, 1, 60))
    table = {"y": y, "x": x, "n": trials}
    fit = th.regress(table, "y ~ x", "beta_binomial", fixed={"trials": "n" if by_row else 12})
    peer = sm.GLM(np.column_stack([y, trials - y]), sm.add_constant(x), sm.families.Binomial()).fit()
    assert (fit.status, fit.params["a:Intercept"], fit.params["b"]) == ("boundary", np.inf, np.inf)
    assert (fit.loglik, fit.params["a:x"], fit.se["a:x"]) == pytest.approx((peer.llf, peer.params[1], peer.bse[1]))
    assert fit.predict(table) == pytest.approx(trials * peer.predict())


@pytest.mark.parametrize("terms", ["x + site", "x + site - 1"])
def test_a_limit_law_takes_the_offset_and_needs_no_column_for_an_intercept(terms, tmp_path):
    rng = np.random.default_rng(3)
    x, offset, site = rng.normal(size=60), rng.normal(size=60), rng.choice(["a", "b"], 60)
    y = np.exp(0.5 * x + offset) * rng.weibull(1.3, 60)
    table = {"y": y, "x": x, "site": site, "o": offset}
    fit = th.regress(table, f"y ~ {terms}", "lomax", offset="o")
    design, law = np.column_stack([np.ones(60), x, site == "b"]), sm.families.Gamma(sm.families.links.Log())
    means = sm.GLM(y, design, law, offset=offset).fit(tol=1e-14).predict()
    assert (fit.status, fit.params["shape"]) == ("boundary", np.inf)
    assert fit.loglik == pytest.approx(stats.expon.logpdf(y, scale=means).sum())
    fit.save(tmp_path / "fit.json")
    for each in (fit, th.load(tmp_path / "fit.json")):
        assert each.predict(table) == pytest.approx(means, rel=1e-6)


def test_positive_counts_with_a_long_tail_give_the_logseries_regression():
    rng = np.random.default_rng(1)
    x = rng.normal(size=80)
    y = rng.logseries(special.expit(1 + 0.5 * x + rng.normal(size=80)))
    fit = th.regress({"x": x, "y": y}, "y ~ x", "negative_binomial", truncation=(0, None))
    peer = optimize.minimize(lambda t: -stats.logser.logpmf(y, special.expit(t[0] + t[1] * x)).sum(), [1, 0])
    assert (fit.status, fit.params["size"]) == ("boundary", 0)
    assert (fit.loglik, fit.params["mean:x"]) == pytest.approx((-peer.fun, peer.x[1]), abs=1e-5)


def _zero_inflated_loss(t, x, y):
    zero, rate = special.expit(t[2] + t[3] * x), np.exp(t[0] + t[1] * x)
    return -np.log(zero * (y == 0) + (1 - zero) * stats.poisson.pmf(y, rate) + 1e-300).sum()


@pytest.mark.parametrize("seed", range(12))
def test_a_peak_of_a_zero_inflated_regression_stands_only_above_every_step(seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=50)
    y = rng.poisson(np.exp(0.3 + 0.4 * x)) * (rng.random(50) > 0.12)
    # A step at either end leaves a plain Poisson regression on the other rows.
    kept = (x >= x[y > 0].min(), x <= x[y > 0].max())
    step = max(sm.Poisson(y[rows], sm.add_constant(x[rows])).fit(disp=0).llf for rows in kept)
    starts = ([0.3, 0.4, -2 - abs(slope), slope] for slope in (0, -2, 2))
    peak = max(-optimize.minimize(_zero_inflated_loss, start, (x, y)).fun for start in starts)
    arguments = {"x": x, "y": y}, "y ~ x", th.zero_inflated("poisson")
    if peak > step + 1e-4:
        assert th.regress(*arguments, on={"zero": "~ x"}).loglik == pytest.approx(peak, abs=1e-5)
    else:
        with pytest.raises(th.NoMaximumError, match="zero:"):
            th.regress(*arguments, on={"zero": "~ x"})


@pytest.mark.parametrize("base", ["poisson", "negative_binomial"])
def test_levels_with_no_extra_zeros_are_runaways(base):
    counts = np.repeat(np.arange(6), [3, 9, 10, 7, 4, 2])
    table = {"y": np.concatenate([counts, counts, counts, np.zeros(15)]), "g": np.repeat(list("abc"), [35, 35, 50])}
    with pytest.raises(th.NoMaximumError, match="zero:"):
        th.regress(table, "y ~ 1", th.zero_inflated(base), on={"zero": "~ g"})


@pytest.mark.parametrize("seed", range(6))
def test_a_truncated_median_regression_finds_its_highest_vertex(seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=16)
    y = 0.4 * x + rng.laplace(size=16)
    floor = np.minimum(y - 0.05, rng.normal(-1, 1, 16))
    lines = np.array([np.polyval(np.polyfit(x[[*two]], y[[*two]], 1), x) for two in combinations(range(16), 2)])

    def loglik(loc, scale):
        z = (floor - loc) / scale
        seen = np.where(z > 0, -z - np.log(2), np.log1p(-np.exp(-np.abs(z)) / 2))
        return (-np.abs(y - loc) / scale - np.log(2 * scale) - seen).sum(-1)

    best = max(-optimize.minimize_scalar(lambda s, m=m: -loglik(m, s), bounds=(0.05, 9)).fun for m in lines)
    fit = th.regress({"x": x, "y": y}, "y ~ x", "laplace", truncation=(floor, None))
    assert fit.loglik == pytest.approx(best, abs=1e-6)


@pytest.mark.parametrize("seed", [5, 6, 28, 69, 113])
def test_so_does_one_with_a_formula_for_its_scale(seed):
    rng = np.random.default_rng(seed)
    (u, y), level, slopes = rng.laplace(size=(2, 12)), np.arange(12) % 3, np.linspace(-4, 4, 4001)
    medians = np.array(list(product(*y.reshape(4, 3).T)))[:, level]
    scales = np.abs(y - medians) @ np.exp(-np.outer(u, slopes)) / 12
    fit = th.regress({"level": level, "u": u, "y": y}, "y ~ C(level)", "laplace", on={"scale": "~ u"})
    assert fit.loglik == pytest.approx((-12 * np.log(2 * scales) - slopes * u.sum() - 12).max(), abs=1e-4)
