"""Profile limits where the plausible region is far from an ellipse, against SciPy's laws and brute force."""

import time

import numpy as np
import pytest
from scipy import optimize, stats

import thetahat as th
from thetahat.inference import profile
from thetahat.inference.ration import OutOfPassesError, rationed

DROP = stats.chi2.ppf(0.95, 1) / 2


@pytest.mark.parametrize("mean", [0.05, 0.4, 0.68, -0.6])
def test_a_ratio_whose_denominator_may_be_zero_has_no_limits(mean):
    fit = th.fit(stats.zscore(np.random.default_rng(0).normal(size=25)) * 1.75 + mean, "normal")
    assert np.prod(fit.confint()["mu"]) < 0
    assert fit.estimate(lambda mu, sigma: sigma / mu).confint() == (-np.inf, np.inf)
    assert 0 <= fit.estimate(lambda mu: mu**2).confint()[0] < 1e-12


def test_quantile_limits_among_corners_are_the_extremes_of_a_fine_grid():
    x, shares = np.random.default_rng(1).laplace(1, 2, 60), np.array([0.05, 0.5, 0.8])
    x = x[x > -2]
    fit = th.fit(x, "laplace", truncation=(-2, None))
    loc, scale = np.meshgrid(np.linspace(-2, 3, 500), np.linspace(1, 4, 500))
    law = stats.laplace(loc, scale)
    inside = sum(map(law.logpdf, x)) - len(x) * law.logsf(-2) >= fit.loglik - DROP
    quantiles = loc[inside] + scale[inside] * stats.laplace.ppf(shares)[:, None]
    low, high = fit.quantile(shares).confint()
    gaps = np.array([quantiles.min(1) - low, high - quantiles.max(1)])
    assert ((gaps > -1e-6) & (gaps < 0.02)).all()


def test_quantile_limits_at_a_limit_law_drop_by_the_cutoff():
    x = abs(np.random.default_rng(0).normal(size=25))
    fit = th.fit(x, "skew_normal")
    assert fit.params["shape"] == np.inf
    for limit in fit.quantile(0.9).confint():

        def loglik(scale, shape, limit=limit):
            return stats.skewnorm.logpdf(x, shape, limit - scale * stats.norm.ppf(0.95), scale).sum()

        # From a shape of 5 up, the 0.9 quantile is the half-normal's to 1e-12.
        best = min(
            optimize.minimize_scalar(lambda s, a=a: -loglik(s, a), bounds=(0.3, 3), options={"xatol": 1e-12}).fun
            for a in np.geomspace(5, 1e7, 40)
        )
        assert fit.loglik + best == pytest.approx(DROP, abs=0.01)


def test_a_level_profile_is_not_ended_by_rounding():
    data = th.binned([-np.inf, 6.6, 7.3, 7.9, 8.5, 9.2, 9.9, 11.0, np.inf], [10] * 8)
    fit = th.fit(data, th.shifted("gamma"))
    assert fit.loglik - th.fit(data, "normal").loglik < DROP
    limits = fit.confint()
    assert (limits["shape"][1], limits["scale"][0], limits["loc"][0]) == (np.inf, 0, -np.inf)


def test_a_quantile_follows_a_plausible_ridge_to_its_end():
    x = np.array([3.5, 3.9, 4.6, 5.2, 6.0, 7.1, 8.3, 9.9, 11.0, 12.4, 15.0, 19.0])
    fit = th.fit(x, "gamma", truncation=(3, None))
    assert fit.status == "maximum"
    assert fit.loglik - th.fit(x, "gamma", truncation=(3, None), fixed={"shape": 1e-6}).loglik < DROP
    assert fit.quantile(0.99).confint()[0] == 0


def test_a_summary_does_not_depend_on_the_clock(monkeypatch):
    ticks = iter(range(0, 10**12, 1000))
    monkeypatch.setattr(time, "process_time", lambda: next(ticks))
    fit = th.fit([1.0, 2.0, 4.0, 9.0], "weibull")
    assert "profile" in str(fit)
    with pytest.raises(OutOfPassesError):
        profile.of_parameters(rationed(fit._fitted.peak("A test"), 3), fit.free, 0.95)


def test_a_limit_law_of_truncated_counts_has_no_say_without_truncation():
    fit = th.fit(
        th.Censored([-np.inf, 1, 2, 3, 5], [1, 2, 3, 5, np.inf]),
        th.zero_inflated("negative_binomial"),
        weights=[4, 3, 3, 3, 2],
    )
    low = fit.confint()["mean"][0]
    assert 0 < low < fit.params["mean"]


def test_a_curved_level_ridge_has_no_limit():
    x = stats.genextreme(0.1).rvs(70, random_state=0)
    x = x[x > 0]
    fit, excesses = th.fit(x, "gev", truncation=(0, None)), th.fit(x, "gpd")
    # The truncated law tends to a generalised Pareto as loc falls without end.
    assert fit.loglik - excesses.loglik < DROP
    assert fit.confint()["loc"][0] == -np.inf


def _burr_profile(x, share, quantile):
    """The best of a fine grid that reaches from the Weibull to the Pareto, with one quantile held."""
    c, index = np.geomspace(0.5, 1e5, 600)[:, None, None], np.geomspace(0.3, 300, 900)[:, None]
    hazard = -np.log1p(-share) * c / index
    y = c * np.log(x / quantile) + hazard + np.log(-np.expm1(-hazard))
    return (np.log(index / x) - np.logaddexp(0, -y) - index / c * np.logaddexp(0, y)).sum(-1).max()


@pytest.mark.parametrize(("seed", "share", "side"), [(5, 0.9, 1), (37, 0.05, 1)])
def test_quantile_limits_take_in_a_separate_plausible_region(seed, share, side):
    rng = np.random.default_rng(seed)
    x = stats.burr12(rng.choice([1.5, 3, 6]), rng.choice([0.3, 1, 3]), scale=2).rvs(20, random_state=rng)
    fit = th.fit(x, "burr")
    limit = fit.quantile(share).confint()[side]
    assert _burr_profile(x, share, limit * 1.002) < fit.loglik - DROP < _burr_profile(x, share, limit * 0.98)


def test_a_quantile_has_no_limit_where_truncation_hides_an_end_of_the_support():
    x = stats.triang(0.4, -2, 6).rvs(30, random_state=30)
    x = x[x > -0.8]
    fit = th.fit(x, "triangular", truncation=(-0.8, None))
    far = stats.triang(1 - 3.4 / 1e6, 4.28 - 1e6, 1e6)
    assert far.logpdf(x).sum() - len(x) * far.logsf(-0.8) > fit.loglik - DROP
    assert fit.quantile(0.9).confint()[0] == -np.inf


def _two_normals(seed, n, mu, sigma):
    rng = np.random.default_rng(seed)
    return np.where(rng.random(n) < 0.4, rng.normal(0, 1, n), rng.normal(mu, sigma, n))


def _followed(x, fit, name, value):
    """The profile of a mixture in short steps from the estimate, so that each component stays itself."""
    params = {k: v for k, v in fit.params.items() if k != "weight_2"}
    others = [k for k in params if k != name]

    def loss(values):
        p = params | dict(zip(others, values, strict=True))
        first, second = (np.exp(-(((x - p[f"mu_{i}"]) / p[f"sigma_{i}"]) ** 2) / 2) / p[f"sigma_{i}"] for i in (1, 2))
        return -np.log((p["weight_1"] * first + (1 - p["weight_1"]) * second) / np.sqrt(2 * np.pi)).sum()

    ranges = [{"w": (0, 1), "m": (None, None), "s": (0.01, None)}[k[0]] for k in others]
    for place in np.linspace(fit.params[name], value, 12):
        params[name] = place
        best = optimize.minimize(loss, [params[k] for k in others], bounds=ranges)
        params.update(zip(others, best.x, strict=True))
    return -best.fun


def test_a_mixture_limit_follows_its_own_component():
    x = _two_normals(6, 60, 0.3, 4)
    fit = th.fit(x, th.mixture("normal", "normal"))
    high = fit.confint()["sigma_1"][1]
    assert high < fit.confint()["sigma_2"][0]
    assert fit.loglik - _followed(x, fit, "sigma_1", high) == pytest.approx(DROP, abs=1e-3)
    overlapping = th.fit(_two_normals(1, 150, 2, 1), th.mixture("normal", "normal"))
    assert overlapping.confint()["mu_1"][1] < overlapping.params["mu_2"]


def test_a_mixture_cannot_meet_a_null_by_renumbering():
    x = _two_normals(7, 150, 5, 2)
    fit = th.fit(x, th.mixture("normal", "normal"))
    value = fit.params["sigma_2"]
    loglik = _followed(x, fit, "sigma_1", value)
    assert fit.test({"sigma_1": value}).statistic == pytest.approx(2 * (fit.loglik - loglik), abs=1e-3)
    assert fit.profile("sigma_1", [value]).loglik[0] == pytest.approx(loglik, abs=1e-3)
    assert fit.test({"mu_1": fit.params["mu_2"]}).pvalue < 1e-6


def _gev_sample(seed, n):
    return stats.genextreme(-0.1).rvs(n, random_state=np.random.default_rng(seed))


def test_a_spike_does_not_draw_a_profile_off_the_higher_branch():
    x = _gev_sample(9, 20)
    end = np.quantile(x, 0.75)
    fit = th.fit(th.Censored.right(np.minimum(x, end), event=x < end), "gev")
    scale = fit.confint()["scale"][1]

    def loss(values):
        law = stats.genextreme(-values[1], values[0], scale)
        return -law.logpdf(x[x < end]).sum() - (x >= end).sum() * law.logsf(end)

    assert fit.loglik + optimize.minimize(loss, [0.6, 0.4], method="Nelder-Mead").fun == pytest.approx(DROP, abs=1e-3)


def test_the_law_of_a_tail_sets_no_limit_on_either_side_of_a_scale():
    x = _gev_sample(6, 20)
    floor = np.quantile(x, 0.15)
    x = x[x > floor]
    fit = th.fit(x, "gev", truncation=(floor, None))
    for law in (stats.genextreme(-0.33, -7.07, 0.0067), stats.genextreme(0.19, -2985, 570)):
        assert law.logpdf(x).sum() - len(x) * law.logsf(floor) > fit.loglik - DROP
    assert fit.confint()["scale"] == (0, np.inf)


def test_an_interval_takes_in_a_lesser_peak_that_is_plausible():
    x, grid = np.array([-5, -4.5, 4.6, 5.2]), np.linspace(-8, 8, 160_001)
    fit = th.fit(x, "cauchy", fixed={"scale": 0.3})
    plausible = grid[stats.cauchy.logpdf(x[:, None], grid, 0.3).sum(0) >= fit.loglik - DROP]
    assert fit.confint()["loc"] == pytest.approx(plausible[[0, -1]], abs=2e-4)
    assert fit.quantile(0.5).confint() == pytest.approx(plausible[[0, -1]], abs=2e-3)


def test_inference_about_an_angle_does_not_depend_on_where_the_turn_starts():
    x = np.random.default_rng(0).vonmises(0, 2, 30)
    x -= stats.circmean(x, np.pi, -np.pi)
    plain, turned = th.fit(x, "von_mises"), th.fit(x + 3.1, "von_mises")
    assert turned.test({"mu": 3.3 - 2 * np.pi}, "wald").statistic == pytest.approx((0.2 / plain.se["mu"]) ** 2)
    low, high = (np.array(fit.confint(method="bootstrap", kind="cases", reps=99)["mu"]) for fit in (plain, turned))
    assert high == pytest.approx(low + 3.1)


def test_a_probability_near_the_end_of_the_support_has_its_whole_lower_limit():
    x = stats.genpareto(0.1).rvs(70, random_state=np.random.default_rng(17))
    end = np.quantile(x, 0.75)
    fit = th.fit(th.Censored.right(np.minimum(x, end), event=x < end), "gpd")
    low = fit.cdf(2.089).confint()[0]

    def loss(shape):
        law = stats.genpareto(shape, scale=2.089 / stats.genpareto.ppf(low, shape))
        return -law.logpdf(x[x < end]).sum() - (x >= end).sum() * law.logsf(end)

    assert fit.loglik + optimize.minimize_scalar(loss, bounds=(-0.3, 1)).fun == pytest.approx(DROP, abs=1e-3)


def test_a_component_that_may_be_absent_has_no_limits():
    x = np.repeat(np.arange(8), [3, 9, 13, 13, 10, 6, 3, 3])
    fit = th.fit(x, th.mixture("poisson", "poisson"))
    assert fit.loglik - stats.poisson.logpmf(x, x.mean()).sum() < DROP
    assert fit.confint()["rate_1"] == fit.confint()["rate_2"] == (0, np.inf)
