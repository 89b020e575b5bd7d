"""The highest peak of a mixture is found where no even split of the data leads to it."""

import numpy as np
import pytest
from scipy import optimize, stats

import thetahat as th
from thetahat.families import mixture_starts
from thetahat.families.summary import Summary

TWO = th.mixture("normal", "normal")


def peak(loglik, start):
    """The height of the peak beside a start, which a search from many starts found."""
    options = {"xatol": 1e-7, "fatol": 1e-9, "maxfev": 3000}
    with np.errstate(all="ignore"):
        return -optimize.minimize(lambda p: -loglik(*p), start, method="Nelder-Mead", options=options).fun


def blend(method, x, weight, a, b, c, d):
    return weight * method(x, a, b) + (1 - weight) * method(x, c, d)


def test_a_poisson_component_may_have_rate_zero():
    x = np.random.default_rng(5).poisson(3, 60)
    fit = th.fit(x, th.mixture("poisson", "poisson"))
    expected = peak(lambda w, rate: np.log(w * (x == 0) + (1 - w) * stats.poisson.pmf(x, rate)).sum(), [0.1, 3])
    assert (fit.status, fit.params["rate_1"]) == ("boundary", 0.0)
    assert fit.loglik == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("rates", [(2, 12), (900, 1200)])
def test_counts_are_numbered_by_median(rates):
    x = np.random.default_rng(0).poisson(np.repeat(rates, 40))
    fit = th.fit(x, th.mixture("poisson", "poisson"), start={"rate_1": rates[1], "rate_2": rates[0]})
    assert (fit.params["rate_1"], fit.params["rate_2"]) == pytest.approx(rates, rel=0.2)


@pytest.mark.parametrize(("seed", "size", "place"), [(17, 300, -1.8), (21, 60, 2.6), (25, 150, 2.1)])
def test_a_small_component_on_a_clump(seed, size, place):
    rng = np.random.default_rng(seed)
    x = np.where(rng.random(size) < 0.4, rng.normal(0, 1, size), rng.normal(2, 1, size))
    x = np.r_[x, rng.normal(place, 0.03, 14)]
    expected = peak(lambda *p: np.log(blend(stats.norm.pdf, x, *p)).sum(), [0.07, place, 0.03, 1.2, 1.4])
    assert th.fit(x, TWO).loglik == pytest.approx(expected, abs=1e-6)


def test_a_chance_clump_of_a_few_rows_is_set_aside():
    rng = np.random.default_rng(17)
    x = np.where(rng.random(300) < 0.4, rng.normal(0, 1, 300), rng.normal(2, 1, 300))
    fit = th.fit(x, TWO)

    def loglik(*p):
        return np.log(blend(stats.norm.pdf, x, *p)).sum()

    assert fit.loglik == pytest.approx(peak(loglik, [0.4, 0, 1, 2, 1]), abs=1e-6)
    assert fit.loglik < peak(loglik, [0.017, -1.766, 0.021, 1.22, 1.36])


def test_a_clump_so_steep_that_its_tail_overflows():
    rng = np.random.default_rng(22)
    x = np.r_[rng.weibull(3, 400), 1.03 * rng.weibull(1100, 8)]

    def pdf(x, shape, scale):
        z = shape * np.log(x / scale)
        return shape / x * np.exp(z - np.exp(z))

    expected = peak(lambda *p: np.log(blend(pdf, x, *p)).sum(), [0.98, 3, 0.972, 1100, 1.03])
    assert th.fit(x, th.mixture("weibull", "weibull")).loglik == pytest.approx(expected, abs=1e-6)


def test_a_clump_among_left_censored_rows():
    x = 1 / np.random.default_rng(12).weibull(3, 120)

    def loglik(*p):
        density = blend(lambda x, shape, scale: stats.invweibull.pdf(x, shape, scale=scale), x[x >= 0.8], *p)
        below = blend(lambda x, shape, scale: np.exp(-((x / scale) ** -shape)), 0.8, *p)
        return np.log(density).sum() + (x < 0.8).sum() * np.log(below)

    data = th.Censored(np.where(x < 0.8, -np.inf, x), np.maximum(x, 0.8))
    fit = th.fit(data, th.mixture("frechet", "frechet"))
    assert fit.loglik == pytest.approx(peak(loglik, [0.092, 71, 0.993, 2.7, 0.983]), abs=1e-6)


def test_a_clump_among_truncated_rows():
    x = np.random.default_rng(13).normal(size=150)
    x = np.r_[x[x > -1], np.linspace(-0.365, -0.335, 7)]

    def loglik(*p):
        return np.log(blend(stats.norm.pdf, x, *p) / blend(stats.norm.sf, -1, *p)).sum()

    expected = peak(loglik, [0.05, -0.35, 0.012, 0.16, 0.99])
    assert th.fit(x, TWO, truncation=(-1, None)).loglik == pytest.approx(expected, abs=1e-6)


def test_well_separated_components_need_one_start():
    x = np.random.default_rng(0).normal(np.repeat([0, 6], 100))
    with np.errstate(all="ignore"):
        starts = mixture_starts.promising_starts(
            TWO, Summary(x, None, None, 200.0), lambda p: min(p["sigma_1"], p["sigma_2"]) < 0.1, is_bounded=False
        )
        assert len([p for p in starts if min(p["sigma_1"], p["sigma_2"]) >= 0.1]) == 1
