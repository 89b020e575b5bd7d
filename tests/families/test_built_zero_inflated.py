"""Counts with extra zeros."""

import numpy as np
import pytest
from scipy import optimize, stats

import thetahat as th
from thetahat.families.distribution import Distribution

ZIP = th.zero_inflated("poisson")


@pytest.mark.parametrize("rate", [0.8, 6.0, 2000.0])
def test_the_poisson_estimate_solves_the_known_equations(rate):
    x = ZIP.sample(600, {"rate": rate, "zero": 0.4}, 0)
    best = optimize.brentq(lambda r: r / -np.expm1(-r) - x[x > 0].mean(), 1e-3, 1e4, xtol=1e-13)
    assert th.fit(x, ZIP).params == pytest.approx({"rate": best, "zero": 1 - x.mean() / best}, rel=1e-7)


@pytest.mark.parametrize("x", [[0, 1, 1, 1, 2, 2, 1, 3], [1990, 2000, 2050]])
def test_too_few_zeros_put_zero_exactly_on_its_edge(x):
    fit = th.fit(x, ZIP)
    assert (fit.status, fit.params["zero"]) == ("boundary", 0.0)
    assert fit.params["rate"] == pytest.approx(np.mean(x))


def test_a_base_that_has_no_zeros_makes_a_hurdle():
    fit = th.fit([0, 0, 0, 1, 2, 5, 4], th.zero_inflated("geometric"))
    assert fit.params == pytest.approx({"p": 1 / 3, "zero": 3 / 7})


def test_the_negative_binomial_reaches_the_poisson():
    x = [0] * 20 + [4, 5, 6, 5, 5, 4, 6] * 3
    fit = th.fit(x, th.zero_inflated("negative_binomial"))
    assert (fit.status, fit.params["size"]) == ("boundary", np.inf)
    assert fit.loglik == pytest.approx(th.fit(x, ZIP).loglik, abs=1e-9)


def test_a_top_class_that_is_open():
    counts = np.array([50, 9, 14, 12, 15])

    def loglik(rate, zero):
        chances = (1 - zero) * np.append(stats.poisson.pmf(range(4), rate), stats.poisson.sf(3, rate))
        return counts @ np.log(chances + zero * (np.arange(5) == 0))

    fit = th.fit(th.Censored([0, 1, 2, 3, 3], [0, 1, 2, 3, np.inf]), ZIP, weights=counts)
    best = optimize.minimize(lambda p: -loglik(*p), [2.5, 0.4], method="Nelder-Mead", tol=1e-11)
    assert fit.loglik == pytest.approx(-best.fun, abs=1e-8)


def test_the_law():
    law, x = Distribution(ZIP, {"rate": 3.0, "zero": 0.25}), np.arange(60)
    chances = 0.75 * stats.poisson.pmf(x, 3) + 0.25 * (x == 0)
    np.testing.assert_allclose(law.pmf(x), chances, rtol=1e-12)
    np.testing.assert_allclose(law.cdf(x), chances.cumsum(), rtol=1e-12)
    np.testing.assert_allclose(law.sf(x), 0.75 * stats.poisson.sf(x, 3), rtol=1e-11)
    assert (law.mean(), law.var()) == pytest.approx((chances @ x, chances @ (x - chances @ x) ** 2))
    assert law.ppf([0.2, 0.3, 0.9]).tolist() == np.searchsorted(chances.cumsum(), [0.2, 0.3, 0.9]).tolist()


def test_a_continuous_base_is_refused_with_what_to_do():
    with pytest.raises(th.DataError, match="fit 'bernoulli' to x == 0"):
        th.zero_inflated("gamma")
