"""Shifted and mirrored families."""

import pickle

import numpy as np
import pytest
from scipy import optimize, stats

import thetahat as th
from thetahat.families.distribution import Distribution
from thetahat.families.mirrored import mirrored
from thetahat.families.shifted_far import FAR

LAWS = {"weibull": (stats.weibull_min, 2.2), "gamma": (stats.gamma, 4.0), "lognormal": (stats.lognorm, 0.6)}


@pytest.mark.parametrize("name", LAWS)
@pytest.mark.parametrize(("offset", "unit"), [(5.0, 1.0), (1e5, 1.0), (-3e-9, 1e-9)])
def test_the_estimate_is_the_interior_peak(name, offset, unit):
    law, shape = LAWS[name]
    z = law.rvs(shape, size=150, random_state=1)
    peak = optimize.minimize(
        law.nnlf, [shape, -0.01, 1.0], (z,), method="Nelder-Mead", options={"xatol": 1e-9, "fatol": 1e-12}
    )
    fit = th.fit(offset + unit * z, th.shifted(name))
    assert fit.status == "maximum"
    assert fit.loglik == pytest.approx(-peak.fun - len(z) * np.log(unit), abs=1e-6)
    assert (fit.params["loc"] - offset) / unit == pytest.approx(peak.x[1], abs=1e-5)


def test_a_j_shaped_sample_has_no_maximum():
    x = stats.gamma.rvs(0.5, 3, size=80, random_state=0)
    with pytest.raises(th.NoMaximumError, match="loc closes on the smallest value"):
        th.fit(x, th.shifted("gamma"))


@pytest.mark.parametrize(("name", "limit"), [("gamma", stats.norm), ("weibull", stats.gumbel_l)])
def test_left_skewed_data_reach_the_limit(name, limit):
    x = -stats.lognorm.rvs(0.6, size=100, random_state=3)
    fit = th.fit(x, th.shifted(name))
    assert (fit.status, fit.params["loc"]) == ("boundary", -np.inf)
    assert fit.loglik == pytest.approx(-limit.nnlf(limit.fit(x), x), abs=1e-7)


def test_a_density_that_starts_with_a_step_puts_loc_on_the_smallest_value():
    x = np.array([3.1, 4.0, 11.0, 5.5])
    fit = th.fit(x, th.shifted("exponential"))
    assert (fit.status, fit.params["loc"]) == ("boundary", 3.1)
    assert fit.params["rate"] == pytest.approx(1 / (x.mean() - 3.1))


def test_a_base_whose_lower_end_moves():
    x = stats.pareto.rvs(2.5, -7, 3, size=300, random_state=0)
    fit, lomax = th.fit(x, th.shifted("pareto")), th.fit(x - x.min(), "lomax")
    assert fit.loglik == pytest.approx(lomax.loglik, abs=1e-8)
    assert fit.params["loc"] + fit.params["scale"] == pytest.approx(x.min())


def test_a_fixed_threshold_is_a_subtraction():
    x = stats.gamma.rvs(0.5, 3, size=80, random_state=0)
    fit = th.fit(x, th.shifted("gamma"), fixed={"loc": 3})
    assert fit.params == pytest.approx(th.fit(x - 3, "gamma").params | {"loc": 3})


def test_suspensions_below_the_threshold_change_nothing():
    x = stats.weibull_min.rvs(2.5, 100, 30, size=80, random_state=0)
    data = th.Censored([20.0, 50.0, *x], [np.inf, np.inf, *x])
    family = th.shifted("weibull")
    assert th.fit(data, family).params == pytest.approx(th.fit(x, family).params, rel=1e-6)


def test_a_whole_shift_for_counts():
    x = stats.poisson.rvs(3.0, 40, size=300, random_state=0)
    best = max(range(20, x.min() + 1), key=lambda loc: stats.poisson.logpmf(x, x.mean() - loc, loc).sum())
    assert th.fit(x, th.shifted("poisson")).params == pytest.approx({"rate": x.mean() - best, "loc": best})


def test_groups_agree_with_single_fits():
    x = stats.weibull_min.rvs(2.0, 5, 3, size=(4, 100), random_state=0)
    fits = th.fit_groups(x.ravel(), th.shifted("weibull"), by=np.repeat(range(4), 100))
    expected = [th.fit(row, th.shifted("weibull")).loglik for row in x]
    np.testing.assert_allclose(fits.loglik, expected, atol=1e-7)


def test_the_mirror_image_of_gumbel():
    ours, theirs = Distribution(mirrored("gumbel"), {"loc": 2.0, "scale": 3.0}), stats.gumbel_l(2, 3)
    for method, at in (("logpdf", -4.0), ("cdf", 1.0), ("logsf", 9.0), ("ppf", 0.1)):
        assert getattr(ours, method)(at) == pytest.approx(getattr(theirs, method)(at))
    assert ours.mean() == pytest.approx(theirs.mean())


@pytest.mark.parametrize(
    "build",
    [
        lambda: th.shifted("weibull"),
        lambda: mirrored(th.shifted("gamma")),
        lambda: th.zero_inflated("poisson"),
        lambda: th.mixture("normal", th.shifted("gamma")),
        lambda: th.mixture(stats.maxwell, stats.gamma),
    ],
)
def test_a_built_family_is_one_object(build):
    assert build() is build()
    assert pickle.loads(pickle.dumps(build())) is build()


@pytest.mark.parametrize(("name", "words"), [("normal", "has a location"), ("von_mises", "angles")])
def test_what_cannot_be_shifted(name, words):
    with pytest.raises(th.DataError, match=words):
        th.shifted(name)


@pytest.mark.parametrize("name", [name for name, far in FAR.items() if far.params])
@pytest.mark.parametrize("loc", [-0.4, -30.0])
def test_centre_and_spread_describe_the_same_law(name, loc):
    family, x, centred = th.shifted(name), np.array([-0.39, 0.2, 1.0, 4.0]), {"centre": 0.7, "spread": 0.8, "loc": loc}
    params = family.from_working(**centred)
    assert family.to_working(**params) == pytest.approx(centred)
    for method in ("logpdf", "logcdf", "logsf"):
        expected = getattr(family, method)(x, **params)
        np.testing.assert_allclose(getattr(family.working, method)(x, **centred), expected, rtol=1e-10)


@pytest.mark.parametrize(("name", "distance"), [("lognormal", 1), ("inverse_gaussian", 1), ("gamma", 2 / 3)])
def test_a_threshold_thousands_of_deviations_away(name, distance):
    # So near the normal, the estimate is the threshold whose skewness matches the sample's.
    x = np.expm1(3e-4 * stats.norm.ppf(np.arange(0.5, 400) / 400)) / 3e-4
    fit = th.fit(x, th.shifted(name))
    assert fit.status == "maximum"
    assert fit.params["loc"] == pytest.approx(-3 * distance / stats.skew(x), rel=0.06)
