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
