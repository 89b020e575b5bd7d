"""Peaks on a background, and densities in pieces, as physicists write them."""

import numpy as np
import pytest
from scipy import optimize, special, stats

import thetahat as th


@th.family(share=th.unit, sigma=th.positive, slope=th.positive, support=th.Interval(100, 160))
def bump(x, share, mu, sigma, slope):
    inside = special.ndtr((160 - mu) / sigma) - special.ndtr((100 - mu) / sigma)
    peak = np.exp(-0.5 * ((x - mu) / sigma) ** 2) / (sigma * np.sqrt(2 * np.pi) * inside)
    return np.log(share * peak + (1 - share) * slope * np.exp(-slope * (x - 100)) / -np.expm1(-60 * slope))


def spectra(count, size, share, mu, sigma, slope):
    rng = np.random.default_rng(0)
    background = stats.truncexpon(60 * slope, 100, 1 / slope).rvs((count, size), rng)
    return np.where(rng.random((count, size)) < share, rng.normal(mu, sigma, (count, size)), background)


def peak_above(x, truth):
    """The log-likelihood at the peak that lies above the true parameters."""

    def cost(values):
        share, mu, sigma, slope = values
        peak = stats.norm.pdf(x, mu, sigma)
        return -np.log(share * peak + (1 - share) * slope * np.exp(-slope * (x - 100)) / -np.expm1(-60 * slope)).sum()

    with np.errstate(all="ignore"):
        return -optimize.minimize(cost, truth, method="Nelder-Mead", options={"fatol": 1e-5, "xatol": 1}).fun


@pytest.mark.parametrize("truth", [(0.1, 125, 1.5, 0.04), (0.04, 135, 0.4, 0.04)])
def test_a_peak_on_a_falling_background_is_found_alone_and_in_a_batch(truth):
    x = spectra(8, 1000, *truth)
    expected = [peak_above(row, truth) for row in x]
    assert th.fit_groups(x, bump).loglik == pytest.approx(expected, abs=0.02)
    assert [th.fit(row, bump).loglik for row in x[:4]] == pytest.approx(expected[:4], abs=0.02)


def test_a_crystal_ball_gets_exact_derivatives_of_its_normalising_constant():
    @th.family(sigma=th.positive, alpha=th.positive, n=th.Interval(1, 50), support=th.Interval(0, 7), normalized=False)
    def ball(x, mu, sigma, alpha, n):
        z = (x - mu) / sigma
        return np.where(
            z > -alpha, -z * z / 2, n * np.log(n / alpha) - alpha**2 / 2 - n * np.log(n / alpha - alpha - z)
        )

    x = stats.crystalball(1.5, 4, 5, 0.3).rvs(1000, np.random.default_rng(1))
    x = x[(x > 0) & (x < 7)]

    def loglik(mu, sigma, alpha, n):
        law = stats.crystalball
        return law.logpdf(x, alpha, n, mu, sigma) - np.log(np.diff(law.cdf([0, 7], alpha, n, mu, sigma)))

    fit = th.fit(x, ball)
    by_scipy = th.maximize(loglik, fit.params, starts=1)
    assert fit.details["derivatives"] == "traced"
    assert fit.params == pytest.approx(by_scipy.params, rel=1e-5)
    assert fit.se == pytest.approx(by_scipy.se, rel=1e-3)


def test_branches_that_meet_at_a_corner_are_not_taken_for_smooth():
    @th.family(rate=th.positive, support=th.Interval(0, 10), normalized=False)
    def shoulder(x, knee, rate):
        return np.where(x < 2 * knee + 1, 0.0, -rate * (x - 2 * knee - 1))

    assert shoulder.derivatives == "numerical"


@pytest.mark.parametrize("density", [lambda x, a: a * x, lambda x, a: np.log1p(np.exp(-((x - a) ** 2))) + 1])
def test_a_density_that_cannot_be_normalised_is_refused_by_name(density):
    with pytest.raises(th.DataError, match="cannot be normalised"):
        th.fit([0.3, 1.0, 2.5], th.family(normalized=False)(density))


def test_quantiles_keep_their_digits_beside_the_ends_of_a_window():
    @th.family(slope=th.positive, support=th.Interval(100, 160))
    def falling(x, slope):
        return np.log(slope) - slope * (x - 100) - np.log(-np.expm1(-60 * slope))

    q = np.array([1e-300, 1e-12, 1e-5, 0.5, 1 - 1e-5, 1 - 1e-12])
    found = th.fit([101.0, 110.0, 130.0], falling, fixed={"slope": 0.04}).distribution.ppf(q)
    assert found == pytest.approx(100 - np.log1p(q * np.expm1(-2.4)) / 0.04, abs=1e-11, rel=0)


def test_a_level_for_each_group_is_traced():
    rng = np.random.default_rng(0)
    group, y = rng.integers(0, 3, 90), rng.normal(size=90)
    fit = th.maximize(lambda level: -((y - level[group]) ** 2) / 2, {"level": np.zeros(3)})
    assert fit.details["derivatives"] == "traced"
    assert fit.params["level"] == pytest.approx(np.bincount(group, y) / np.bincount(group))
    assert fit.se["level"] == pytest.approx(np.bincount(group) ** -0.5)


@pytest.mark.parametrize(("size", "share"), [(60, 0.2), (200, 0.1)])
def test_a_narrow_peak_is_found_among_few_rows(size, share):
    truth = share, 135, 0.4, 0.04
    for x in spectra(3, size, *truth):
        assert th.fit(x, bump).loglik > peak_above(x, truth) - 0.02


def test_many_censored_rows_need_no_tails():
    @th.family(shape=th.positive, scale=th.positive, support=th.Interval(0, np.inf))
    def wear(x, shape, scale):
        return np.log(shape / scale) + (shape - 1) * np.log(x / scale) - (x / scale) ** shape

    rng = np.random.default_rng(0)
    life, end = 100 * rng.weibull(1.7, 4000), rng.uniform(0, 200, 4000)
    data = th.Censored.right(np.minimum(life, end), event=life < end)
    found, wanted = th.fit(data, wear), th.fit(data, "weibull")
    assert found.loglik == pytest.approx(wanted.loglik, rel=1e-12)
    assert found.params == pytest.approx(wanted.params, rel=1e-8)
