"""Mixtures, against likelihoods written out with SciPy."""

import numpy as np
import pytest
from scipy import optimize, stats

import thetahat as th
from thetahat.families.distribution import Distribution

TWO = th.mixture("normal", "normal")
TRUTH = {"weight_1": 0.3, "weight_2": 0.7, "mu_1": 0.0, "sigma_1": 1.0, "mu_2": 5.0, "sigma_2": 1.5}
X = TWO.sample(200, TRUTH, 0)


def blend(method, x, weight, mu_1, sigma_1, mu_2, sigma_2):
    at = getattr(stats.norm, method)
    return weight * at(x, mu_1, sigma_1) + (1 - weight) * at(x, mu_2, sigma_2)


def peak(loglik, start):
    options = {"xatol": 1e-7, "fatol": 1e-10, "maxfev": 5000}
    with np.errstate(invalid="ignore"):
        return -optimize.minimize(lambda p: -loglik(*p), start, method="Nelder-Mead", options=options).fun


@pytest.mark.parametrize("unit", [1.0, 1e-9, -1e7])
def test_two_normals_in_any_units_are_ordered_by_median(unit):
    fit = th.fit(unit * X, TWO)
    expected = peak(lambda *p: np.log(blend("pdf", X, *p)).sum(), [0.3, 0, 1, 5, 1.5])
    assert fit.status == "maximum"
    assert fit.loglik == pytest.approx(expected - len(X) * np.log(abs(unit)), abs=1e-7)
    assert fit.params["mu_1"] < fit.params["mu_2"]
    assert fit.params["weight_1"] + fit.params["weight_2"] == pytest.approx(1)
    assert fit.se["weight_1"] == pytest.approx(fit.se["weight_2"])


def test_censored_and_truncated():
    x = X[X > -0.5]
    ended = x < 6

    def loglik(*p):
        rows = np.where(ended, blend("pdf", x, *p), blend("sf", 6, *p))
        return np.log(rows / blend("sf", -0.5, *p)).sum()

    data = th.Censored(np.minimum(x, 6), np.where(ended, x, np.inf))
    fit = th.fit(data, TWO, truncation=(-0.5, None))
    assert fit.loglik == pytest.approx(peak(loglik, [0.3, 0, 1, 5, 1.5]), abs=1e-6)


@pytest.mark.parametrize("fixed", [{"weight_1": 0.4}, {"weight_2": 0.6}, {"weight_1": 0.4, "weight_2": 0.6}])
def test_fixing_one_weight_of_two_fixes_both(fixed):
    fit = th.fit(X, TWO, fixed=fixed)
    assert (fit.params["weight_1"], fit.params["weight_2"]) == pytest.approx((0.4, 0.6))
    expected = peak(lambda *p: np.log(blend("pdf", X, 0.4, *p)).sum(), [0, 1, 5, 1.5])
    assert fit.loglik == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize(
    "options",
    [
        {"fixed": {"weight_1": 0.5}},
        {"fixed": {"sigma_1": 1.2, "sigma_2": 1.2}},
        {"bounds": {"sigma_1": (0.1, 9), "sigma_2": (0.1, 9)}},
        {"bounds": {"weight_2": (0.05, 0.95)}},
    ],
)
def test_constraints_that_treat_components_alike_leave_one_answer(options):
    fit = th.fit(X, TWO, **options)
    assert fit.status == "maximum"
    assert fit.params["mu_1"] < fit.params["mu_2"]


def test_a_known_component_that_is_absent_has_weight_zero():
    fit = th.fit([-0.3, 0.2, 0.1], TWO, fixed={"mu_1": 0, "sigma_1": 1, "mu_2": 4, "sigma_2": 1})
    assert (fit.status, fit.params["weight_2"]) == ("boundary", 0.0)


def test_weights_count_as_copies():
    x, counts = np.unique(np.round(X), return_counts=True)
    assert th.fit(x, TWO, weights=counts).params == pytest.approx(th.fit(np.round(X), TWO).params, rel=1e-6)


def test_unlike_components_with_different_supports():
    rng = np.random.default_rng(1)
    x = np.concatenate([rng.normal(6, 3, 150), rng.lognormal(0, 0.4, 100)])

    def loglik(w, mu, sigma, log_mu, log_sigma):
        skewed = stats.lognorm.pdf(x, log_sigma, scale=np.exp(log_mu))
        return np.log(w * stats.norm.pdf(x, mu, sigma) + (1 - w) * skewed).sum()

    assert x.min() < 0
    fit = th.fit(x, th.mixture("normal", "lognormal"))
    assert fit.loglik == pytest.approx(peak(loglik, [0.6, 6, 3, 0, 0.4]), abs=1e-7)


def test_three_kinds_of_count():
    x = np.random.default_rng(2).poisson(np.repeat([1.0, 9.0, 30.0], [100, 200, 50]))

    def loglik(a, b, *rates):
        return np.log(stats.poisson.pmf(x[:, None], rates) @ [a, b, 1 - a - b]).sum()

    fit = th.fit(x, th.mixture(*["poisson"] * 3))
    assert fit.loglik == pytest.approx(peak(loglik, [0.3, 0.55, 1, 9, 30]), abs=1e-7)
    assert fit.params["rate_1"] < fit.params["rate_2"] < fit.params["rate_3"]


def test_a_component_on_two_close_values_is_set_aside():
    x = np.concatenate([stats.norm.ppf(np.arange(0.5, 30) / 30, 0, 1), np.linspace(2, 5, 6), [0.3, 0.300001]])
    fit = th.fit(x, TWO)
    spurious = th.fit(x, TWO, fixed={"mu_1": 0.3000005, "sigma_1": 5e-7})
    assert spurious.loglik > fit.loglik
    assert min(fit.params["sigma_1"], fit.params["sigma_2"]) > 0.1


def test_two_distinct_values_have_no_maximum():
    with pytest.raises(th.NoMaximumError):
        th.fit([1.0, 1.0, 1.0, 2.0, 2.0], TWO)


def test_the_law():
    law, x, p = Distribution(TWO, TRUTH), np.array([-12.0, 0.5, 4.0, 25.0]), (0.3, 0, 1, 5, 1.5)
    for method in ("pdf", "cdf", "sf"):
        np.testing.assert_allclose(getattr(law, method)(x), blend(method, x, *p), rtol=1e-11)
    assert law.logcdf(25.0) == pytest.approx(-blend("sf", 25.0, *p), rel=1e-10, abs=0)
    assert blend("cdf", law.ppf(0.3), *p) == pytest.approx(0.3)
    assert (law.mean(), law.var()) == pytest.approx((3.5, 0.3 + 0.7 * 2.25 + 0.21 * 25))
    assert stats.kstest(law.rvs(2000, 0), law.cdf).pvalue > 0.01


def test_bad_requests():
    for call, words in (
        (lambda: th.mixture("normal"), "from 2 to 10"),
        (lambda: th.mixture("normal", "poisson"), "Cannot mix"),
        (lambda: th.mixture("normal", TWO), "list all the components"),
        (lambda: th.fit(X, TWO, fixed={"weight_1": 0.5, "weight_2": 0.7}), "sum to 1"),
    ):
        with pytest.raises(th.DataError, match=words):
            call()


@pytest.mark.parametrize(
    ("parts", "truth"),
    [
        (("normal", "uniform"), {"mu_1": 0.0, "sigma_1": 1.0, "low_2": -10.0, "high_2": 10.0}),
        (("normal", "uniform"), {"mu_1": 0.0, "sigma_1": 3.0, "low_2": 4.0, "high_2": 6.0}),
        (("lognormal", "pareto"), {"mu_1": 0.0, "sigma_1": 0.5, "shape_2": 2.0, "scale_2": 3.0}),
    ],
)
def test_a_component_that_ends_abruptly_is_fitted_with_its_end_on_a_value(parts, truth):
    family, truth = th.mixture(*parts), truth | {"weight_1": 0.7, "weight_2": 0.3}
    x = family.sample(300, truth, 0)
    fit = th.fit(x, family)
    assert fit.loglik > family.logpdf(x, **truth).sum()
    assert fit.loglik == pytest.approx(family.logpdf(x, **fit.params).sum())
    assert np.abs(x - fit.params[list(truth)[3]]).min() < 1e-9
