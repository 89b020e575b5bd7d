"""Families that users declare, held against the built-in ones that they imitate."""

import math
import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.stats
from pytest import approx  # noqa: PT013
from scipy.special import gammaln, ndtr

import thetahat as th

RNG = np.random.default_rng(5)
HOURS = 800 * RNG.weibull(1.7, 60)
COUNTS = RNG.poisson(4.2, 60)
LIFETIME = {"shape": th.positive, "scale": th.positive, "support": th.positive}


@th.family(**LIFETIME)
def wear(x, shape, scale):
    return np.log(shape / scale) + (shape - 1) * np.log(x / scale) - (x / scale) ** shape


@th.family(**LIFETIME, logsf=lambda x, shape, scale: -((x / scale) ** shape))
def wear_with_tail(x, shape, scale):
    return np.log(shape / scale) + (shape - 1) * np.log(x / scale) - (x / scale) ** shape


@th.family(**LIFETIME, normalized=False)
def wear_unnormalised(x, shape, scale):
    return (shape - 1) * np.log(x) - (x / scale) ** shape


@th.family(**LIFETIME)
def wear_by_scipy(x, shape, scale):
    return scipy.stats.weibull_min.logpdf(x, shape, scale=scale)


@th.family(**LIFETIME)
def wear_by_math(x, shape, scale):
    return math.log(shape / scale) + (shape - 1) * math.log(x / scale) - (x / scale) ** shape


@th.family(rate=th.positive, discrete=True)
def events(x, rate):
    return x * np.log(rate) - rate - gammaln(x + 1)


@th.family(rate=th.positive, discrete=True, normalized=False)
def events_unnormalised(x, rate):
    return x * np.log(rate) - gammaln(x + 1)


@th.family(sigma=th.positive)
def bell(x, mu, sigma):
    return -0.5 * ((x - mu) / sigma) ** 2 - np.log(sigma * np.sqrt(2 * np.pi))


WEARS = [wear, wear_with_tail, wear_unnormalised, wear_by_scipy]
SCHEMES = {
    "exact": (HOURS, {}),
    "right": (th.Censored.right(np.minimum(HOURS, 900), event=HOURS < 900), {}),
    "left": (th.Censored.left(np.maximum(HOURS, 300), detected=HOURS > 300), {}),
    "binned": (th.binned([0, 300, 600, 1000, np.inf], [9, 17, 20, 14]), {}),
    "truncated": (HOURS[HOURS > 200], {"truncation": (200, None)}),
    "late entry": (HOURS, {"truncation": (HOURS * np.linspace(0, 0.6, 60), None)}),
    "weighted and fixed": (HOURS, {"weights": np.arange(60) % 3, "fixed": {"shape": 2.0}}),
}


def assert_same(fit, expected, rel=1e-6):
    assert fit.status == expected.status
    assert fit.params == approx(expected.params, rel=rel, abs=0)
    assert fit.se == approx(expected.se, rel=100 * rel, abs=0, nan_ok=True)
    assert fit.loglik == approx(expected.loglik, abs=1e-7)


@pytest.mark.parametrize("scheme", SCHEMES)
@pytest.mark.parametrize("family", WEARS, ids=repr)
def test_any_way_of_observing(family, scheme):
    data, options = SCHEMES[scheme]
    assert_same(th.fit(data, family, **options), th.fit(data, "weibull", **options))


def test_a_density_written_for_one_number_at_a_time():
    fit = th.fit(HOURS, wear_by_math)
    assert_same(fit, th.fit(HOURS, "weibull"))
    assert (fit.details["derivatives"], th.fit(HOURS, wear).details["derivatives"]) == ("numerical", "traced")


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_units_do_not_matter(unit):
    assert_same(th.fit(unit * HOURS, wear), th.fit(unit * HOURS, "weibull"))
    assert_same(th.fit(unit * (1e6 + HOURS), bell), th.fit(unit * (1e6 + HOURS), "normal"))


@pytest.mark.parametrize("family", [events, events_unnormalised], ids=repr)
def test_counts(family):
    assert_same(th.fit(COUNTS, family), th.fit(COUNTS, "poisson"))
    seen = COUNTS[COUNTS > 1]
    capped = th.Censored.right(np.minimum(seen, 6), event=seen <= 6)
    assert_same(*(th.fit(capped, law, truncation=(1, None)) for law in (family, "poisson")))
    with pytest.raises(th.DataError, match="whole numbers"):
        th.fit([1.5, 2], family)


@pytest.mark.parametrize("family", [wear, wear_with_tail, wear_unnormalised], ids=repr)
def test_the_fitted_law(family):
    law = th.fit(HOURS, family).distribution
    shape, scale = th.fit(HOURS, "weibull").params.values()
    exact, x, q = scipy.stats.weibull_min(shape, scale=scale), np.array([1, 500, 9000]), np.array([1e-6, 0.5, 0.999])
    for method, at in (("pdf", x), ("cdf", x), ("sf", x), ("ppf", q)):
        assert getattr(law, method)(at) == approx(getattr(exact, method)(at), rel=1e-6, abs=0)
    assert (law.mean(), law.var()) == approx((exact.mean(), exact.var()))
    assert scipy.stats.kstest(law.rvs(5000, random_state=0), exact.cdf).pvalue > 0.01


def test_inference():
    fit, expected = th.fit(HOURS, wear), th.fit(HOURS, "weibull")
    assert fit.confint()["shape"] == approx(expected.confint()["shape"])
    assert fit.quantile(0.1).confint() == approx(expected.quantile(0.1).confint(), rel=1e-5)
    assert fit.sf(500).confint() == approx(expected.sf(500).confint(), rel=1e-5)
    assert fit.covariance("expected") == approx(expected.covariance("expected"), rel=1e-5)
    assert np.std(fit.bootstrap(200).params["shape"]) == approx(expected.se["shape"], rel=0.25)


@pytest.mark.parametrize("family", [wear, wear_by_scipy, wear_unnormalised], ids=repr)
def test_groups(family):
    x, keys = HOURS * np.repeat([1, 1e3, 1e-3], 20), np.repeat([0, 1, 2], 20)
    fits, expected = th.fit_groups(x, family, by=keys), th.fit_groups(x, "weibull", by=keys)
    assert fits.params["scale"] == approx(expected.params["scale"])
    assert fits.se["shape"] == approx(expected.se["shape"], rel=1e-4)


@pytest.mark.parametrize("family", [wear, wear_with_tail], ids=repr)
def test_regression(family):
    table = pd.DataFrame({"load": np.arange(60) % 5, "failed": HOURS < 1200})
    table["hours"] = np.minimum(HOURS, 1200) * np.exp(-0.2 * table.load)
    assert_same(*(th.regress(table, "hours ~ load", law, event="failed") for law in (family, "weibull")))


def test_built_on():
    x = np.concatenate([HOURS, 3000 + HOURS[:30] / 3])
    assert th.fit(x, th.mixture(bell, bell)).loglik == approx(th.fit(x, th.mixture("normal", "normal")).loglik)
    assert th.fit(x, th.mixture(wear, "normal")).loglik == approx(th.fit(x, th.mixture("weibull", "normal")).loglik)
    counts = np.concatenate([COUNTS, np.zeros(20)])
    assert_same(th.fit(counts, th.zero_inflated(events)), th.fit(counts, th.zero_inflated("poisson")))
    assert th.fit(HOURS + 500, th.shifted(wear)).loglik == approx(th.fit(HOURS + 500, th.shifted("weibull")).loglik)
    assert th.compare(HOURS, [wear, "exponential"]).best.family is wear


def test_families_and_their_fits_can_be_pickled():
    local = th.family(lambda x, rate: np.log(rate) - rate * x, rate=th.positive, support=(0, np.inf))
    for family in (wear, local):
        fit = th.fit(HOURS, family)
        assert th.fit(HOURS, pickle.loads(pickle.dumps(family))).params == fit.params
        assert pickle.loads(pickle.dumps(fit)).confint() == fit.confint()


def test_a_support_that_moves():
    @th.family(shape=th.positive, scale=th.positive, support=lambda scale: th.Interval(scale, np.inf))
    def heavy(x, shape, scale):
        return np.log(shape) + shape * np.log(scale) - (shape + 1) * np.log(x)

    assert_same(th.fit(HOURS, heavy), th.fit(HOURS, "pareto"))
    flat = th.family(
        lambda x, mid, half: -np.log(2 * half),
        half=th.positive,
        support=lambda mid, half: th.Interval(mid - half, mid + half),
    )
    assert th.fit(HOURS, flat).params == approx({"mid": (HOURS.max() + HOURS.min()) / 2, "half": np.ptp(HOURS) / 2})

    @th.family(
        scale=th.positive,
        shape=th.Interval(-0.9, 2),
        support=lambda scale, shape: th.Interval(0, -scale / shape if shape < 0 else np.inf),
    )
    def excess(x, scale, shape):
        return -np.log(scale) - (1 + 1 / shape) * np.log1p(shape * x / scale)

    x = scipy.stats.genpareto.rvs(-0.2, scale=30, size=100, random_state=0)
    assert_same(th.fit(x, excess), th.fit(x, "gpd"))


def test_a_peak_on_a_window_must_be_normalised_there():
    x = RNG.normal(1.0, 1.0, 400)
    x = x[(x > 0) & (x < 3)]
    window = {"sigma": th.positive, "support": th.Interval(0, 3)}

    def peak(x, mu, sigma):
        return -0.5 * ((x - mu) / sigma) ** 2 - np.log(sigma * np.sqrt(2 * np.pi))

    def on_window(x, mu, sigma):
        return peak(x, mu, sigma) - np.log(ndtr((3 - mu) / sigma) - ndtr(-mu / sigma))

    for options in ({}, {"start": {"mu": 1.5, "sigma": 0.1}}, {"penalty": th.Ridge(0.01)}):
        with pytest.raises(th.DataError, match=r"must integrate to 1.*normalized=False"):
            th.fit(x, th.family(peak, **window), **options)
    expected = th.fit(x, "normal", truncation=(0, 3))
    assert_same(th.fit(x, th.family(peak, **window, normalized=False)), expected)
    assert_same(th.fit(x, th.family(on_window, **window)), expected)


@pytest.mark.parametrize(("count", "mu", "sigma"), [(350, 125, 2), (60, 147, 0.3), (80, 108, 0.5)])
def test_a_peak_on_a_background_needs_no_start(count, mu, sigma):
    rng = np.random.default_rng(count)
    x = np.concatenate([rng.normal(mu, sigma, count), rng.uniform(100, 160, 2000)])

    @th.family(share=th.unit, sigma=th.positive, support=th.Interval(100, 160))
    def bump(x, share, mu, sigma):
        inside = ndtr((160 - mu) / sigma) - ndtr((100 - mu) / sigma)
        peak = np.exp(-0.5 * ((x - mu) / sigma) ** 2) / (sigma * np.sqrt(2 * np.pi) * inside)
        return np.log(share * peak + (1 - share) / 60)

    assert th.fit(x, bump).params["mu"] == approx(mu, abs=sigma / 2)


def test_no_maximum():
    with pytest.raises(th.NoMaximumError, match="sigma shrinks to 0"):
        th.fit([2.0, 2.0], bell)
    with pytest.raises(th.NoMaximumError, match="rate shrinks to 0"):
        th.fit([0, 0, 0], events)


def test_its_own_sampler_and_start_are_used():
    seen = []
    family = th.family(
        lambda x, rate: np.log(rate) - rate * x,
        rate=th.positive,
        support=th.nonnegative,
        sample=lambda rng, size, rate: rng.exponential(1 / rate, size),
        start=lambda x: seen.append(len(x)) or {"rate": 1 / x.mean()},
    )
    assert family.sample(5, {"rate": 2.0}, 0) == approx(np.random.default_rng(0).exponential(0.5, 5))
    assert th.fit(HOURS, family).params["rate"] == approx(1 / HOURS.mean())
    assert seen[0] == 60


WAITING = {"rate": th.positive, "support": th.positive}


@pytest.mark.parametrize(
    ("function", "options", "message"),
    [
        (lambda x, rate: rate * np.exp(-rate * x), WAITING, "log of the density"),
        (lambda x, rate: np.log(rate) - rate * x, {"rate": th.positive}, "support="),
        (lambda x, rate: np.sum(np.log(rate) - rate * x), WAITING, "th.maximize"),
        (lambda x, rate: np.log(rate) - rate * x * HOURS[:7], WAITING, "th.maximize|broadcast"),
        (lambda x, rate: np.log(rate) - rate * x, WAITING | {"logcdf": lambda x, rate: -rate * x}, "does not match"),
        (lambda x, rate: 0.0, {"rat": th.positive}, "gives a domain for rat"),
        (lambda x, rate: 0.0, {"rate": "positive"}, "must be a th.Interval"),
        (lambda x, rate: 0.0, {"support": th.unit}, "needs values"),
        (lambda x: 0.0, {}, "at least one parameter"),
    ],
)
def test_mistakes_are_named(function, options, message):
    with pytest.raises(ValueError, match=message):
        th.fit(HOURS, th.family(function, **options))


def test_an_error_in_the_density_reaches_its_author():
    @th.family
    def broken(x, mu):
        return undefined(x - mu)  # noqa: F821

    with pytest.raises(NameError) as caught:
        th.fit(HOURS, broken)
    assert caught.traceback[-1].name == "broken"


@pytest.mark.parametrize(
    "logpmf", [lambda x, p: x * np.log(p) + (1 - x) * np.log(1 - p), lambda x, p: np.log(p**x * (1 - p) ** (1 - x))]
)
def test_a_probability_reaches_its_edges(logpmf):
    coin = th.family(logpmf, p=th.unit, discrete=True, support=(0, 1))
    for flips in ([0, 0, 0], [1, 1], [1, 0, 0]):
        assert_same(th.fit(flips, coin), th.fit(flips, "bernoulli"))


def test_an_angle_is_reported_once():
    @th.family(kappa=th.positive, support=(-np.pi, np.pi), normalized=False)
    def wind(x, mu, kappa):
        return kappa * np.cos(x - mu)

    x = np.random.default_rng(0).vonmises(3, 2, 100)
    assert_same(th.fit(x, wind), th.fit(x, "von_mises"))


def test_heavy_tails():
    law = th.family(lambda x, m: -np.log(np.pi * (1 + (x - m) ** 2))).law({"m": 1.0})
    assert law.ppf([0, 1e-12, 0.9]) == approx(scipy.stats.cauchy(1).ppf([0, 1e-12, 0.9]))
    assert np.isnan(law.mean())
    counts = events.law({"rate": 4.0})
    assert (*counts.ppf([0.01, 0.5, 0.99]), counts.var()) == approx((0, 4, 9, 4))


def test_a_constant_that_is_integrated_has_exact_derivatives():
    fit, expected = th.fit(HOURS, wear_unnormalised), th.fit(HOURS, "weibull")
    assert fit.details["derivatives"] == "traced"
    assert fit.cov == approx(expected.cov, rel=1e-8)
    assert fit.bias_corrected() == approx(expected.bias_corrected())
    heavy = th.family(lambda x, a: -a * np.log(x), a=(1.01, 9), discrete=True, normalized=False, support=(1, np.inf))
    sizes = np.random.default_rng(0).zipf(1.8, 200)
    assert_same(th.fit(sizes, heavy), th.fit(sizes, "zipf"))
    corner = th.family(lambda x, loc, scale: -np.abs(x - loc) / scale, scale=th.positive, normalized=False)
    assert th.fit(HOURS[:15], corner).params == approx(th.fit(HOURS[:15], "laplace").params)


@pytest.mark.parametrize("log", [scipy.stats.norm.logpdf, lambda z: -(z**2 + np.log(2 * np.pi)) / 2])
def test_a_formula_that_works_in_place_leaves_the_data_alone(log):
    @th.family(sigma=th.positive)
    def thrifty(x, mu, sigma):
        x -= mu
        x /= sigma
        return log(x) - np.log(sigma)

    x = HOURS.copy()
    assert_same(th.fit(x, thrifty), th.fit(HOURS, "normal"))
    assert np.array_equal(x, HOURS)


def test_a_power_of_a_value_of_zero():
    @th.family(shape=th.positive, scale=th.positive, support=th.nonnegative)
    def stretched(x, shape, scale):
        return -((x / scale) ** shape) - np.log(scale) - gammaln(1 + 1 / shape)

    assert_same(th.fit(np.append(HOURS, 0), stretched), th.fit(np.append(HOURS, 1e-200), stretched))


@pytest.mark.parametrize("power", [0.8, 1.5, 3.0])
def test_a_power_of_a_distance(power):
    @th.family(shape=th.positive, scale=th.positive)
    def general(x, shape, loc, scale):
        return np.log(shape / (2 * scale)) - gammaln(1 / shape) - (np.abs(x - loc) / scale) ** shape

    x = scipy.stats.gennorm.rvs(power, 5, 2, size=200, random_state=1)
    fit, peer = th.fit(x, general), scipy.stats.gennorm.fit(x)
    assert fit.loglik == approx(scipy.stats.gennorm.logpdf(x, *fit.params.values()).sum())
    assert fit.loglik > scipy.stats.gennorm.logpdf(x, *peer).sum() - 1e-9
