"""Tests of parameters and of nested models, and the ranking of families."""

import json

import numpy as np
import pytest
from scipy import stats

import thetahat as th

RNG = np.random.default_rng(0)
X = RNG.gamma(3.0, 2.0, 200)
COUNTS = RNG.negative_binomial(20, 0.85, 100)


def test_the_three_tests_of_a_proportion():
    fit = th.fit([1] * 7 + [0] * 13, "bernoulli")
    ratio = 2 * (stats.binom.logpmf(7, 20, 0.35) - stats.binom.logpmf(7, 20, 0.5))
    for kind, statistic in {"lr": ratio, "wald": 20 * 0.15**2 / (0.35 * 0.65), "score": 20 * 0.15**2 / 0.25}.items():
        test = fit.test({"p": 0.5}, kind)
        assert (test.statistic, test.df, test.pvalue) == pytest.approx((statistic, 1, stats.chi2.sf(statistic, 1)))


@pytest.mark.parametrize(
    ("small", "large"), [("exponential", "weibull"), ("gumbel", "gev"), ("gamma", "generalized_gamma")]
)
def test_an_interior_null_takes_chi_square(small, large):
    test = th.lr_test(th.fit(X, small), th.fit(X[::-1], large))
    assert test.pvalue == pytest.approx(stats.chi2.sf(test.statistic, 1))


def test_a_null_on_an_edge_takes_the_mixture():
    poisson, wider = th.fit(COUNTS, "poisson"), th.fit(COUNTS, "negative_binomial")
    tests = [
        th.lr_test(poisson, wider),
        wider.test({"size": np.inf}),
        th.lr_test(th.fit(COUNTS, "negative_binomial", fixed={"size": np.inf}), wider),
        th.lr_test(poisson, th.fit(np.array(COUNTS), th.zero_inflated("poisson"))),
        th.lr_test(th.fit(X, "normal"), th.fit(X, "student_t")),
    ]
    assert tests[0].statistic > 0
    for test in tests:
        assert test.pvalue == pytest.approx(stats.chi2.sf(test.statistic, 1) / 2 if test.statistic else 1.0)
        assert test.reference.startswith("half")


def test_an_end_of_the_support_takes_the_exact_pvalue():
    fit = th.fit([0.2, 0.5, 0.8], "uniform", fixed={"low": 0})
    assert fit.test({"high": 1.0}).pvalue == pytest.approx(0.8**3)
    assert fit.test({"high": 0.7}).pvalue == 0


def test_the_number_of_components_takes_a_bootstrap():
    x = np.concatenate([RNG.normal(0, 1, 30), RNG.normal(6, 1, 30)])
    test = th.lr_test(th.fit(x, "normal"), th.fit(x, th.mixture("normal", "normal")), reps=19)
    assert "simulated" in test.reference
    assert test.pvalue == 1 / (20 - test.failed)


@pytest.mark.parametrize(
    ("small", "large", "reason"),
    [
        ((X[1:], "exponential"), (X[:-1], "weibull"), "different data"),
        ((X, "weibull"), (X, "exponential"), "fewer"),
        ((X, "exponential"), (X, "lognormal"), "not a special case"),
        ((COUNTS, "poisson"), (COUNTS, "normal"), "densities"),
    ],
)
def test_lr_test_refuses(small, large, reason):
    with pytest.raises(th.DataError, match=reason):
        th.lr_test(th.fit(*small), th.fit(*large))


def test_compare_ranks_by_the_criterion():
    ranking = th.compare(X, ["normal", "gamma", "beta", "exponential", "poisson"], "bic")
    bics = sorted(th.fit(X, name).bic for name in ("normal", "gamma", "exponential"))
    assert ranking.best.family.name == "gamma"
    assert [fit.bic for fit in ranking.fits] == pytest.approx(bics)
    assert ranking.weights[1] / ranking.weights[0] == pytest.approx(np.exp((bics[0] - bics[1]) / 2))
    assert ranking.skipped.keys() == {"beta", "poisson"}
    assert list(ranking.to_pandas()["family"]) == ranking.names
    assert json.loads(json.dumps(ranking.to_dict(), allow_nan=False))["best"] == "gamma"


def test_counts_get_discrete_families_and_the_output_says_so():
    ranking = th.compare(COUNTS)
    assert all(fit.family.discrete for fit in ranking.fits)
    assert "look like counts" in str(ranking)
    assert "trials" in ranking.skipped["binomial"]
    assert th.compare(COUNTS, ["poisson", "normal"], kind="continuous").names == ["normal"]
    assert th.compare(np.round(RNG.normal(170, 7, 300)), ["poisson", "normal"]).names == ["normal"]
