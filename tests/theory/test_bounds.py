"""Information, bounds and expected scores against exact formulas."""

import math

import mpmath as mp
import numpy as np
import pytest
from families.examples import EXAMPLES
from scipy import integrate, special, stats

import thetahat as th

EULER = np.euler_gamma


def trigamma(a):
    return special.polygamma(1, a)


def assert_information(found, exact, tolerance=1e-8):
    exact = np.atleast_2d(np.array(exact, dtype=float))
    sizes = np.outer(np.sqrt(np.diag(exact)), np.sqrt(np.diag(exact)))
    np.testing.assert_allclose(found / sizes, exact / sizes, rtol=0, atol=tolerance)


def of_beta(a, b):
    return np.diag([trigamma(a), trigamma(b)]) - trigamma(a + b)


def of_weibull(shape, scale):
    mixed = -(1 - EULER) / scale
    return [[((1 - EULER) ** 2 + np.pi**2 / 6) / shape**2, mixed], [mixed, (shape / scale) ** 2]]


FORMULAS = {
    "exponential": lambda rate: 1 / rate**2,
    "normal": lambda mu, sigma: np.diag([1, 2]) / sigma**2,
    "laplace": lambda loc, scale: np.eye(2) / scale**2,
    "cauchy": lambda loc, scale: np.eye(2) / (2 * scale**2),
    "gamma": lambda shape, scale: [[trigamma(shape), 1 / scale], [1 / scale, shape / scale**2]],
    "beta": of_beta,
    "weibull": of_weibull,
    "gpd": lambda scale, shape: np.array([[1 + shape, 1], [1, 2]]) / ((1 + shape) * (1 + 2 * shape)),
    "bernoulli": lambda p: 1 / (p * (1 - p)),
    "poisson": lambda rate: 1 / rate,
    "geometric": lambda p: 1 / (p**2 * (1 - p)),
    "zipf": lambda a: float(mp.zeta(a, 1, 2) / mp.zeta(a) - (mp.zeta(a, 1, 1) / mp.zeta(a)) ** 2),
}


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("exponential", [2.0]),
        *(("normal", values) for values in ([3, 2], [1e9, 1e-3], [0, 1e-100])),
        ("laplace", [3, 2]),
        ("cauchy", [3, 2]),
        *(("gamma", [shape, 3]) for shape in (0.001, 2.5, 1e6)),
        *(("beta", values) for values in ([2, 5], [0.05, 0.05], [2, 0.5])),
        *(("weibull", [shape, 2]) for shape in (0.01, 1.7, 500)),
        *(("gpd", [1, shape]) for shape in (-0.49, -0.3, 0, 2)),
        *(("bernoulli", [p]) for p in (1e-7, 0.3)),
        *(("poisson", [rate]) for rate in (1e-6, 6.5, 1e6, 1e12)),
        *(("geometric", [p]) for p in (1e-7, 1e-3, 0.4)),
        ("zipf", [1.5]),
    ],
    ids=str,
)
def test_information_equals_its_formula(name, values):
    params = dict(zip(th.FAMILIES[name].names, values, strict=True))
    assert_information(th.information(name, params, n=7) / 7, FORMULAS[name](**params))


@pytest.mark.parametrize("name", [name for name, family in th.FAMILIES.items() if not family.multivariate])
def test_information_is_the_mean_square_of_scipys_score(name):
    example = EXAMPLES[name]
    if name in ("uniform", "triangular", "pareto", "discrete_uniform"):
        with pytest.raises(th.DataError, match=r"do not apply: the support of \w+ moves"):
            th.crlb(name, example.params, 10)
        return
    law, t = example.scipy(**example.params), np.linspace(-3, 3, 1200)
    if th.FAMILIES[name].discrete:
        x = np.arange(law.support()[0], min(law.support()[1], 2e4) + 1)
        x = x[law.pmf(x) > 1e-200]
        weights = law.pmf(x)
    else:
        # The trapezoid rule after a change of variable that is quick to invert.
        (low, high), median = law.support(), law.median()
        low, high = (median - np.pi, median + np.pi) if th.FAMILIES[name].period else (low, high)
        s = np.sinh(t) * 2
        if np.isfinite(low):
            x = low + ((high - low) * special.expit(s) if np.isfinite(high) else (median - low) * np.exp(s))
        else:
            x = median + np.sinh(s)
        with np.errstate(all="ignore"):
            weights = law.pdf(x) * np.gradient(x)
        x, weights = x[weights > 1e-9], weights[weights > 1e-9]

    def logpdf(key, step):
        moved = example.scipy(**example.params | {key: example.params[key] + step})
        return moved.logpmf(x) if th.FAMILIES[name].discrete else moved.logpdf(x)

    free = [key for key in th.FAMILIES[name].names if key not in example.fixed]
    scores = np.array([(logpdf(key, 1e-7) - logpdf(key, -1e-7)) / 2e-7 for key in free])
    assert_information(th.information(name, example.params, fixed=example.fixed), scores * weights @ scores.T, 1e-3)


def test_the_classical_bounds():
    normal = {"mu": 1.0, "sigma": 3.0}
    assert th.crlb("exponential", {"rate": 2.0}, 50) == pytest.approx(4 / 50, rel=1e-12)
    assert th.crlb("normal", normal, 50, of="mu") == pytest.approx(9 / 50, rel=1e-12)
    assert th.crlb("normal", normal, 50, of=lambda mu, sigma: sigma**2) == pytest.approx(2 * 81 / 50, rel=1e-12)


@pytest.mark.parametrize("n", [1, 1e12])
def test_a_function_that_cannot_be_traced_gets_the_same_bound(n):
    found = th.crlb("bernoulli", {"p": 1e-7}, n, of={"traced": lambda p: 1 / p, "not": lambda p: 1 / float(p)})
    assert found == pytest.approx(dict.fromkeys(found, (1 - 1e-7) / 1e-21 / n), rel=1e-8)


def test_a_function_may_have_several_values():
    times = np.array([1.0, 2.0])
    found = th.crlb("exponential", {"rate": 0.5}, 1, of=lambda rate: np.exp(-rate * times))
    assert found == pytest.approx((0.5 * times * np.exp(-0.5 * times)) ** 2, rel=1e-8)


def test_a_nuisance_parameter_costs_what_knowing_it_saves():
    assert th.crlb("gamma", {"shape": 2, "scale": 3}, 1, "shape") == pytest.approx(2 / (2 * trigamma(2) - 1))
    assert th.crlb("gamma", {"shape": 2}, 1, "shape", fixed={"scale": 3}) == pytest.approx(1 / trigamma(2))
    assert th.crlb("gamma", {"shape": 2, "scale": 3}, 1, "shape", fixed="scale") == pytest.approx(1 / trigamma(2))


@pytest.mark.parametrize(
    ("scheme", "exact"),
    [
        ({"censoring": (None, 3)}, -4 * math.expm1(-1.5)),
        ({"censoring": (None, 3), "truncation": (1, None)}, -4 * math.expm1(-1)),
        ({"truncation": (5000, None)}, 4),
        ({"truncation": (None, 2)}, 4 - 4 * math.e / math.expm1(1) ** 2),
        ({"bins": [2]}, 4 / math.expm1(1)),
    ],
    ids=str,
)
def test_planned_censoring_truncation_and_bins(scheme, exact):
    assert_information(th.information("exponential", {"rate": 0.5}, **scheme), exact)


def test_limits_move_with_a_far_location():
    found = th.information("normal", {"mu": 1e9}, fixed={"sigma": 1}, bins=[1e9])
    assert_information(found, 2 / np.pi)


def test_a_moving_end_is_regular_if_smooth_or_unseen():
    shifted = th.shifted("weibull")
    for shape in (2.05, 4):
        found = th.information(shifted, {"loc": 5}, fixed={"shape": shape, "scale": 1})
        assert_information(found, (shape - 1) ** 2 * special.gamma(1 - 2 / shape))
    with pytest.raises(th.DataError, match="moves with loc"):
        th.information(shifted, {"loc": 5, "shape": 2, "scale": 1})
    assert_information(th.information("uniform", {"high": 2}, fixed={"low": 0}, censoring=(None, 1)), 1 / 4)


def test_own_and_scipy_families():
    @th.family(variance=th.positive)
    def gaussian(x, mean, variance):
        return stats.norm.logpdf(x, mean, np.sqrt(variance))

    assert_information(th.information(gaussian, {"mean": 1, "variance": 4}), np.diag([1 / 4, 1 / 32]))
    assert_information(th.information(stats.hypsecant, {"loc": 3}, fixed={"scale": 2}), 1 / 8)
    assert_information(th.information(stats.poisson, {"mu": 4}), 1 / 4)


def test_a_mixture_leaves_out_its_last_weight():
    family = th.mixture("normal", "normal")
    params = {"weight_1": 0.3, "weight_2": 0.7, "mu_1": 0, "sigma_1": 1, "mu_2": 3, "sigma_2": 2}
    known = ("mu_1", "sigma_1", "mu_2", "sigma_2")
    one, two = stats.norm(0, 1).pdf, stats.norm(3, 2).pdf
    exact = integrate.quad(lambda x: (one(x) - two(x)) ** 2 / (0.3 * one(x) + 0.7 * two(x)), -20, 25)[0]
    assert_information(th.information(family, params, fixed=known), exact)
    assert th.crlb(family, params, 1, "weight_2", fixed=known) == pytest.approx(1 / exact, rel=1e-8)
    apart = th.crlb(family, params | {"mu_2": 60}, 1)
    assert_information(apart, np.diag([0.21, 1 / 0.3, 0.5 / 0.3, 4 / 0.7, 2 / 0.7]))


@pytest.mark.parametrize("name", ["multivariate_normal", "dirichlet", "multivariate_t"])
def test_vector_bounds_are_the_covariance_of_a_large_fit(name):
    rows = th.FAMILIES[name].sample(40_000, EXAMPLES[name].params, 0)
    fit = th.fit(rows, name)
    assert_information(th.crlb(name, fit.params, len(rows)), fit.cov, 0.03 if "df" in fit.params else 1e-7)


def test_functions_of_vector_parameters_and_labels():
    params = {"mean": [0, 1], "cov": [[2, 0.5], [0.5, 1]]}
    found = th.crlb("multivariate_normal", params, 1, lambda cov: cov[0, 1] / np.sqrt(cov[0, 0] * cov[1, 1]))
    assert found == pytest.approx((1 - 0.125) ** 2, rel=1e-8)
    shares = {"a": 0.2, "b": 0.3, "c": 0.5}
    assert_information(th.crlb("categorical", shares, 1), [[0.16, -0.06], [-0.06, 0.21]])
    assert th.crlb("categorical", shares, 1, "c") == pytest.approx(0.25)
    assert th.expected_score("categorical", shares, {"a": 0.4, "b": 0.1}) == pytest.approx([-0.5, 2])


def test_the_expected_score_of_a_normal_vector_matches_the_scalar_one():
    found = th.expected_score("multivariate_normal", {"mean": [1], "cov": [[4]]}, {"mean": [0], "cov": [[9]]})
    scalar = th.expected_score("normal", {"mu": 1, "sigma": 2}, {"mu": 0, "sigma": 3})
    assert found == pytest.approx(scalar / [1, 6], rel=1e-10)


def test_the_expected_score_changes_sign_at_the_truth():
    for rate in (0.5, 2.0, 7.0):
        found = th.expected_score("exponential", {"rate": 2.0}, {"rate": rate})
        assert found == pytest.approx([1 / rate - 1 / 2], abs=1e-12)
    truth = {"shape": 1.5, "scale": 2.0}
    assert th.expected_score("weibull", truth, truth, censoring=(0.5, 3)) == pytest.approx([0, 0], abs=1e-12)
    assert th.expected_score("uniform", {"high": 1}, {"high": 2}, fixed={"low": 0}) == pytest.approx([-0.5])


def test_the_expected_score_keeps_its_digits_at_a_singular_end():
    true, at = np.array([2, 0.1]), np.array([1, 0.3])
    exact = special.psi(true) - special.psi(true.sum()) - special.psi(at) + special.psi(at.sum())
    assert th.expected_score("beta", {"a": 2, "b": 0.1}, {"a": 1, "b": 0.3}) == pytest.approx(exact, rel=1e-8)
    assert th.expected_score("dirichlet", {"alpha": true}, {"alpha": at}) == pytest.approx(exact, rel=1e-12)


def test_the_skew_normal_has_singular_information_at_shape_zero():
    params, root = {"loc": 0, "scale": 1, "shape": 0}, math.sqrt(2 / np.pi)
    assert_information(th.information("skew_normal", params), [[1, 0, root], [0, 2, 0], [root, 0, root**2]])
    with pytest.raises(th.DataError, match=r"singular, since some change in loc, .*shape"):
        th.crlb("skew_normal", params, 100)


def test_the_sample_size_is_the_least_that_meets_the_bound():
    assert th.sample_size("exponential", {"rate": 2.0}, 0.1) == 400
    assert th.sample_size("bernoulli", {"p": 0.5}, 0.03) == 278
    assert th.sample_size("normal", {"mu": 0, "sigma": 2}, {"mu": 1, "sigma": 0.1}) == 200
    assert th.sample_size("normal", {"mu": 0, "sigma": 2}, 1, of=lambda sigma: sigma**2) == 32
    assert th.sample_size("exponential", {"rate": 2.0}, 0.1, censoring=(None, math.log(2) / 2)) == 800


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: th.crlb("bernoulli", {"p": 0}, 5), "edge of its range"),
        (lambda: th.crlb("binomial", {"trials": 5}, 5, fixed={"p": 0.5}), "moves with trials"),
        (lambda: th.crlb("normal", {"mu": 0}, 5), "no value for sigma"),
        (lambda: th.crlb("normal", {"mu": 0, "sigma": 1}, 0), "n must be one number above 0"),
        (lambda: th.crlb("normal", {"mu": 0, "sigma": 1}, 5, bins=[0.3]), "singular"),
        (lambda: th.crlb("poisson", {"rate": 1}, 5, lambda rat: rat), "Did you mean 'rate'"),
        (lambda: th.crlb("poisson", {"rate": 1}, 5, lambda rate: np.log(rate - 1)), "no finite value"),
        (lambda: th.crlb("exponential", {"rate": 1}, 5, truncation=(None, -1)), "no values between"),
        (lambda: th.crlb("exponential", {"rate": 1}, 5, censoring=3), "takes a pair"),
        (lambda: th.crlb("categorical", {"a": 0.5, "b": 0.6}, 5), "sum to 1"),
        (lambda: th.crlb("multivariate_normal", {"mean": [0, 0], "cov": np.ones((2, 2))}, 5), "positive definite"),
        (lambda: th.expected_score("uniform", {"high": 2}, {"high": 1}, fixed={"low": 0}), "impossible"),
    ],
)
def test_no_number_is_given_where_there_is_none(call, message):
    with pytest.raises(th.DataError, match=message):
        call()


@pytest.mark.parametrize("scheme", [{}, {"censoring": (-3, 4)}, {"truncation": (-1, None)}])
def test_the_expected_score_allows_for_a_corner_away_from_the_truth(scheme):
    left, right = scheme.get("censoring", (-60, 60))
    floor, truth = scheme.get("truncation", (-np.inf,))[0], stats.laplace(0, 1)

    def mean_loglik(loc, scale):
        law, low = stats.laplace(loc, scale), max(left, floor)
        exact = integrate.quad(
            lambda x: truth.pdf(x) * (-abs(x - loc) / scale - np.log(2 * scale)), low, right, points=[0, loc]
        )[0]
        censored = truth.sf(right) * law.logsf(right) + (left > floor) * truth.cdf(left) * law.logcdf(left)
        return (exact + censored) / truth.sf(floor) - law.logsf(floor)

    at = np.array([0.7, 1.5])
    slopes = [(mean_loglik(*(at + step)) - mean_loglik(*(at - step))) / 2e-4 for step in 1e-4 * np.eye(2)]
    found = th.expected_score("laplace", {"loc": 0, "scale": 1}, {"loc": 0.7, "scale": 1.5}, **scheme)
    assert found == pytest.approx(slopes, abs=1e-6)
