"""Minimum-variance unbiased estimators."""

import itertools

import numpy as np
import pytest
from scipy import special, stats

import thetahat as th

X = np.array([2.0, 1.0, 5.0, 1.0, 3.0])


def test_the_textbook_estimators():
    assert th.mvu(X, "exponential") == pytest.approx({"rate": 4 / 12, "mean": 2.4, "variance": 144 / 30})
    sigma = X.std(ddof=1) * np.sqrt(2) * special.gamma(2) / special.gamma(2.5)
    assert th.mvu(X, "normal") == pytest.approx({"mu": 2.4, "sigma": sigma, "mean": 2.4, "variance": X.var(ddof=1)})
    assert th.mvu(X, "normal", {"mu": 0})["variance"] == pytest.approx(8)
    assert th.mvu(X, "uniform", {"low": 0})["high"] == pytest.approx(6 / 5 * 5)
    assert th.mvu(X, "poisson") == pytest.approx({"rate": 2.4, "mean": 2.4, "variance": 2.4})
    assert th.mvu([1, 0, 0], "bernoulli") == pytest.approx({"p": 1 / 3, "mean": 1 / 3, "variance": 1 / 3})


def test_an_offset_costs_no_digits():
    assert th.mvu(X + 1e9, "normal")["variance"] == pytest.approx(X.var(ddof=1), rel=1e-10)
    assert th.mvu(X + 1e9, "normal", {"mu": 1e9})["variance"] == pytest.approx(8, rel=1e-10)
    assert th.mvu(X + 1e9, "uniform", {"low": 1e9})["variance"] == pytest.approx(25 * 7 / 5 / 12, rel=1e-6)


def test_a_law_is_known_by_its_density_and_not_its_name():
    @th.family(v=th.positive)
    def mine(x, m, v):
        return -0.5 * np.log(2 * np.pi * v) - (x - m) ** 2 / (2 * v)

    @th.family(rate=th.positive, support=th.positive)
    def normal(x, rate):
        return np.log(rate) - rate * x

    assert th.mvu(X, mine) == pytest.approx({"m": 2.4, "v": 2.8, "mean": 2.4, "variance": 2.8})
    assert th.mvu(X, normal) == pytest.approx(th.mvu(X, "exponential"))
    assert th.mvu(X, stats.norm)["scale"] == pytest.approx(th.mvu(X, "normal")["sigma"])


@pytest.mark.parametrize(
    ("family", "truth", "known", "expected"),
    [
        ("normal", {"mu": 1, "sigma": 2}, (), "mu sigma mean variance"),
        ("lognormal", {"mu": 1, "sigma": 0.4}, (), "mu sigma mean variance"),
        ("lognormal", {"mu": 1, "sigma": 0.4}, "mu", "sigma mean variance"),
        ("lognormal", {"mu": 1, "sigma": 0.4}, "sigma", "mu mean variance"),
        ("uniform", {"low": 1, "high": 3}, (), "low high mean variance"),
        ("uniform", {"low": 1, "high": 3}, "high", "low mean variance"),
        ("pareto", {"shape": 3, "scale": 2}, (), "shape scale"),
        ("pareto", {"shape": 6, "scale": 2}, "shape", "scale mean variance"),
        ("gamma", {"shape": 3, "scale": 2}, "shape", "scale mean variance"),
        ("weibull", {"shape": 1.7, "scale": 2}, "shape", "scale mean variance"),
        ("rayleigh", {"sigma": 2}, (), "sigma mean variance"),
        ("inverse_gaussian", {"mean": 2, "shape": 5}, (), "mean shape"),
        ("geometric", {"p": 0.3}, (), "p mean variance"),
        ("discrete_uniform", {"low": 1, "high": 9}, "low", "high mean"),
        (th.shifted("exponential"), {"rate": 2, "loc": 1}, (), "rate loc mean variance"),
    ],
    ids=str,
)
def test_every_estimate_is_unbiased(family, truth, known, expected):
    family = th.FAMILIES[family] if isinstance(family, str) else family
    fixed = {known: truth[known]} if known else {}
    assert list(th.mvu(family.sample(8, truth, 0), family, fixed)) == expected.split()
    moments = {name: getattr(family, name) for name in ("mean", "variance") if name in expected and name not in truth}
    for row in th.study(family, truth, 8, 100_000, "mvu", moments, fixed).rows:
        assert abs(row["bias"]) < 4 * row["bias_se"] < 0.03 * row["truth"]


def test_binomial_estimates_are_exactly_unbiased():
    outcomes = list(itertools.product(range(4), repeat=2))
    chances = stats.binom.pmf(outcomes, 3, 0.3).prod(1)
    estimates = [list(th.mvu(x, "binomial", {"trials": 3}).values()) for x in outcomes]
    assert chances @ estimates == pytest.approx([0.3, 0.9, 0.63], rel=1e-12)


def test_other_functions_get_their_own_estimators_or_none():
    found = th.mvu(X, "exponential", of={"square": lambda rate: rate**2, "wave": lambda rate: np.sin(rate)})
    assert found["square"] == pytest.approx(4 * 3 / 144)
    assert "wave" not in found
    assert "rate" not in th.mvu([2.0], "exponential")


def test_rao_blackwell_estimators_of_probabilities():
    assert th.mvu(X, "poisson", of={"none": lambda rate: np.exp(-rate)})["none"] == pytest.approx(0.8**12)
    found = th.mvu(X, "exponential", of={"3": lambda rate: np.exp(-3 * rate), "20": lambda rate: np.exp(-20 * rate)})
    assert (found["3"], found["20"]) == pytest.approx((0.75**4, 0))
    survival = {"survival": lambda shape, scale: np.exp(-((2 / scale) ** shape))}
    assert th.mvu(X, "weibull", {"shape": 2}, of=survival)["survival"] == pytest.approx(0.9**4)
    study = th.study("gamma", {"scale": 2}, 3, 50_000, "mvu", {"g": lambda scale: np.exp(-5 / scale)}, {"shape": 2.5})
    assert abs(study["mvu", 3, "g"]["bias"]) < 4 * study["mvu", 3, "g"]["bias_se"]


def test_vectors_and_labels():
    rows = np.column_stack((X, X**2))
    assert th.mvu(rows, "multivariate_normal")["cov"] == pytest.approx(np.cov(rows.T))
    assert th.mvu(rows, "multivariate_normal", {"mean": [0, 0]})["cov"] == pytest.approx(rows.T @ rows / 5)
    assert th.mvu(list("abaa"), "categorical") == {"a": 0.75, "b": 0.25}


@pytest.mark.parametrize(
    ("data", "family", "message"),
    [
        (X, "cauchy", "No complete sufficient statistic"),
        (X, "weibull", "No complete sufficient statistic"),
        (X / 6, "beta", "no unbiased estimator in closed form"),
        (-X, "exponential", "index 0"),
        (th.Censored.right(X, event=[1, 0, 1, 1, 1]), "exponential", "every value exactly"),
    ],
)
def test_elsewhere_the_error_is_clear(data, family, message):
    with pytest.raises(th.DataError, match=message):
        th.mvu(data, family)


def test_the_moments_of_a_custom_law_with_a_moving_end():
    @th.family(theta=th.real, support=lambda theta: th.Interval(theta, np.inf))
    def delayed(x, theta):
        return theta - x

    @th.family(theta=th.positive, support=lambda theta: th.Interval(0, theta))
    def flat(x, theta):
        return -np.log(theta)

    x = [2.5, 3.1, 4.0, 7.5, 2.2]
    assert th.mvu(x, delayed) == pytest.approx({"theta": 2.0, "mean": 3.0, "variance": 1.0})
    assert th.mvu(x, flat) == pytest.approx({"theta": 9.0, "mean": 4.5, "variance": 7 / 5 * 7.5**2 / 12})
