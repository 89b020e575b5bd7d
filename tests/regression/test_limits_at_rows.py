"""Profile limits of a regression's law at given covariates, against SciPy's laws and a constrained search."""

import numpy as np
import pytest
from scipy import optimize, special, stats

import thetahat as th

DROP = stats.chi2.ppf(0.95, 1) / 2


def _greatest(function, loglik, cutoff, start, bounds):
    plausible = {"type": "ineq", "fun": lambda p: loglik(*p) - cutoff}
    found = optimize.minimize(lambda p: -function(*p), start, constraints=plausible, bounds=bounds, tol=1e-10)
    return -found.fun


@pytest.fixture
def light_tailed():
    rng = np.random.default_rng(0)
    x = rng.normal(size=50)
    return {"x": x, "y": np.exp(0.5 * x) * rng.weibull(1.1, 50)}


def test_a_limit_law_that_wins_leaves_the_rest_of_the_family_plausible(light_tailed):
    x, y = light_tailed.values()
    fit = th.regress(light_tailed, "y ~ x", "lomax")
    assert fit.status == "boundary"
    high = _greatest(
        lambda a, b, tail: a + b + np.log(stats.genpareto.ppf(0.99, tail)),
        lambda a, b, tail: stats.genpareto.logpdf(y, tail, scale=np.exp(a + b * x)).sum(),
        fit.loglik - DROP,
        [np.log(np.mean(y * np.exp(-0.5 * x))), 0.5, 0.02],
        [(-2, 2), (-2, 2), (0, 1)],
    )
    assert fit.at({"x": 1}).quantile(0.99).confint()[1] == pytest.approx(np.exp(high), rel=1e-4)


def test_a_limit_law_can_win_with_a_slope_fixed(light_tailed):
    x, y = light_tailed.values()
    fit = th.regress(light_tailed, "y ~ x", "lomax", fixed={"scale:x": 0.4})
    assert (fit.status, fit.params["scale:x"], fit.params["shape"]) == ("boundary", 0.4, np.inf)
    scale = np.exp(0.4 * x) * np.mean(y * np.exp(-0.4 * x))
    assert fit.loglik == pytest.approx(stats.expon.logpdf(y, scale=scale).sum())


def test_a_quantile_of_counts_has_the_whole_limits_that_its_cdf_allows():
    rng = np.random.default_rng(0)
    x = rng.normal(size=40)
    y = rng.poisson(np.exp(1 + 0.3 * x))
    fit, places = th.regress({"x": x, "y": y}, "y ~ x", "poisson"), np.array([0.0, 1.0, 4.0])

    def loglik(a, b):
        return stats.poisson.logpmf(y, np.exp(a + b * x)).sum()

    rates = [
        [
            s * _greatest(lambda a, b, s=s, t=t: s * (a + b * t), loglik, fit.loglik - DROP, [1, 0.3], None)
            for t in places
        ]
        for s in (-1, 1)
    ]
    estimate = fit.at({"x": places}).quantile(0.9)
    assert np.array_equal(estimate.confint(), stats.poisson.ppf(0.9, np.exp(rates)))
    assert np.isnan(estimate.se).all()


def test_a_quantile_with_no_formula_has_limits_at_each_row():
    rng = np.random.default_rng(1)
    x, site = rng.normal(size=80), rng.choice(["a", "b"], 80)
    y = x + rng.normal(size=80) + rng.exponential(2, 80)
    fit = th.regress({"x": x, "y": y, "site": site}, "y ~ x + site", "exgaussian")
    high = _greatest(
        lambda a, b, c, sigma, tau: stats.exponnorm.ppf(0.9, tau / sigma, a + 2 * b + c, sigma),
        lambda a, b, c, sigma, tau: stats.exponnorm.logpdf(y, tau / sigma, a + b * x + c * (site == "b"), sigma).sum(),
        fit.loglik - DROP,
        [0, 1, 0, 1, 2],
        [(None, None)] * 3 + [(0.3, 5)] * 2,
    )
    assert fit.at({"x": [0, 2], "site": ["a", "b"]}).quantile(0.9).confint()[1][1] == pytest.approx(high, rel=1e-4)


@pytest.mark.parametrize(("seed", "status"), [(0, "boundary"), (6, "maximum")])
def test_a_slope_has_the_limits_that_a_rival_limit_law_allows(seed, status):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=40)
    y = x + stats.skewnorm(3).rvs(40, random_state=rng)
    fit, shapes = th.regress({"x": x, "y": y}, "y ~ x", "skew_normal"), np.sinh(np.arange(-1.0, 5))

    def profile(slope):
        """The best of the half-normal, which has a closed form, and of climbs from a spread of shapes."""
        e = y - slope * x
        heights = [stats.halfnorm.logpdf(e, e.min(), np.sqrt(np.mean((e - e.min()) ** 2))).sum()]

        def loss(p):
            z = (e - p[0]) / np.exp(p[1])
            return np.sum(z * z / 2 + p[1] + np.log(np.pi / 2) / 2 - special.log_ndtr(p[2] * z))

        return max(*heights, *(-optimize.minimize(loss, [0, 0, a], method="Nelder-Mead").fun for a in shapes))

    assert fit.status == status
    assert [fit.loglik - profile(limit) for limit in fit.confint()["loc:x"]] == pytest.approx([DROP] * 2, abs=2e-3)
