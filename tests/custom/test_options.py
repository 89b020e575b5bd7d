"""Penalties, priors and the methods that a user may ask for."""

import numpy as np
import pytest
import scipy.special
import scipy.stats
from pytest import approx  # noqa: PT013

import thetahat as th

X = np.random.default_rng(2).normal(3.0, 2.0, 25)
START, POSITIVE = {"mu": 0.0, "sigma": 1.0}, {"sigma": th.positive}


def normal(mu, sigma):
    return -0.5 * ((X - mu) / sigma) ** 2 - np.log(sigma * np.sqrt(2 * np.pi))


def through_scipy(mu, sigma):
    return scipy.stats.norm.logpdf(X, mu, sigma)


@pytest.fixture(params=[None, normal, through_scipy], ids=["family", "traced", "numerical"])
def fit_normal(request):
    if request.param is None:
        return lambda **options: th.fit(X, "normal", **options)
    return lambda **options: th.maximize(request.param, START, bounds=POSITIVE, **options)


@pytest.mark.parametrize(
    "option",
    [
        {"penalty": th.Ridge(2.0)},
        {"penalty": lambda mu: 2 * mu**2},
        {"penalty": lambda mu, sigma: 2 * float(mu) ** 2},
        {"prior": {"mu": scipy.stats.norm(0, 0.5)}},
    ],
    ids=["ridge", "function", "untraceable function", "prior"],
)
def test_shrinkage_of_a_mean(fit_normal, option):
    fit = fit_normal(fixed={"sigma": 2.0}, **option)
    precision = 25 / 4 + 4
    assert (fit.params["mu"], fit.se["mu"]) == approx((X.sum() / 4 / precision, precision**-0.5))
    assert fit.loglik == approx(normal(**fit.params).sum())
    assert fit.confint()["mu"] == approx(fit.confint(method="wald")["mu"])


def test_a_prior_has_no_jacobian(fit_normal):
    fit = fit_normal(prior={"sigma": scipy.stats.pareto(2, scale=0.1)})
    assert fit.params["sigma"] == approx((25 * X.var() / 28) ** 0.5)


def test_a_prior_limits_the_range(fit_normal):
    fit = fit_normal(prior={"mu": scipy.stats.uniform(5, 2)})
    assert (fit.status, fit.params["mu"]) == ("boundary", 5)


@pytest.mark.parametrize("strength", [5.0, 30.0])
def test_a_penalty_with_a_corner(fit_normal, strength):
    fit = fit_normal(fixed={"sigma": 2.0}, penalty=lambda mu: strength * abs(mu))
    assert fit.params["mu"] == approx(max(X.mean() - 4 * strength / 25, 0), abs=1e-7)


def test_firth_adds_a_half_to_each_cell_of_a_table():
    x, y = np.repeat([0, 1], [6, 5]), np.repeat([0, 1, 1], [4, 2, 5])
    fit = th.maximize(lambda a, b: y * (a + b * x) - np.logaddexp(0, a + b * x), {"a": 0, "b": 0}, penalty=th.Firth())
    assert fit.params == approx({"a": np.log(2.5 / 4.5), "b": np.log(5.5 / 0.5 * 4.5 / 2.5)})
    assert th.fit(y[:5], "bernoulli", penalty=th.Firth()).params["p"] == approx(1.5 / 6)
    assert th.fit(X**2, "exponential", penalty=th.Firth()).params["rate"] == approx(24 / (X @ X))


def test_nelder_mead_gets_the_same_verdict_and_errors(fit_normal):
    fit, expected = fit_normal(method="nelder-mead"), fit_normal()
    assert (fit.status, fit.details["method"]) == ("maximum", "nelder-mead")
    assert fit.params == approx(expected.params)
    assert fit.se == approx(expected.se, rel=1e-5)


def test_backtracking_never_loses_height(fit_normal):
    fit = fit_normal(method=th.GradientAscent(gtol=1e-5))
    assert fit.params == approx({"mu": X.mean(), "sigma": X.std()}, abs=1e-5)
    assert np.all(np.diff(fit.details["path"]["loglik"]) > -1e-12)


def test_a_step_that_is_too_long_says_so():
    with pytest.raises(th.ConvergenceError, match="smaller step"):
        th.maximize(normal, START, fixed={"sigma": 1.0}, method=th.GradientAscent(step=1.0))


def test_a_grid_holds_every_value_and_skips_the_impossible(fit_normal):
    mu, sigma = np.linspace(0, 2, 9), np.linspace(-1, 4, 11)
    fit = fit_normal(method=th.Grid(sigma=sigma, mu=mu))
    expected = [[normal(m, s).sum() if s > 0 else -np.inf for m in mu] for s in sigma]
    assert fit.details["grid"] == approx(np.array(expected))
    assert (fit.status, fit.loglik) == ("approximate", approx(np.max(expected)))
    assert "end of the values for mu" in fit.message
    assert np.isnan(fit.se["mu"])


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: th.Grid(a=range(5000), b=range(5000)), "limit is 10,000,000"),
        (lambda: th.Grid(a=[]), "at least one"),
        (lambda: th.fit(X, "normal", method=th.Grid(mu=[1, 2])), "no values for sigma"),
        (lambda: th.fit(X, "normal", method=th.Grid(mu=[1], sgma=[1])), "Did you mean 'sigma'"),
        (lambda: th.GradientAscent(step=-1), "step="),
        (lambda: th.GradientAscent(max_steps=1.5), "whole number"),
        (lambda: th.Ridge(-1), "at least 0"),
        (lambda: th.fit(X, "normal", penalty=lambda mean: mean), "penalty function"),
        (lambda: th.fit(X, "normal", prior={"sigma": scipy.stats.uniform(-2, 1)}), "no weight"),
    ],
)
def test_mistakes_are_named(attempt, message):
    with pytest.raises(th.DataError, match=message):
        attempt()
