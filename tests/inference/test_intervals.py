"""Estimates of functions, and profile and Wald intervals, against exact formulas and brute force."""

import json
import math
import pickle
from dataclasses import replace

import numpy as np
import pytest
from scipy import optimize, stats

import thetahat as th
from thetahat.fitting.result import Fit

DROP = stats.chi2.ppf(0.95, 1) / 2


def lifetimes(n=40, seed=0):
    rng = np.random.default_rng(seed)
    life, limit = 100 * rng.weibull(2, n), rng.uniform(30, 250, n)
    return np.minimum(life, limit), life <= limit


def weibull_fit(n=40):
    hours, failed = lifetimes(n)
    return th.fit(th.Censored.right(hours, event=failed), "weibull")


def best(function, low, high):
    options = {"xatol": 1e-10}
    return -optimize.minimize_scalar(lambda t: -function(t), bounds=(low, high), options=options).fun


def test_the_delta_method_is_exact_whether_or_not_the_function_traces():
    fit = th.fit([1.0, 2.0, 9.0, 4.0], "exponential")
    assert fit.estimate(lambda rate: 1 / rate).se == pytest.approx(2.0, rel=1e-14)
    assert fit.estimate(lambda rate: math.pow(rate, -1)).se == pytest.approx(2.0, rel=1e-9)
    assert fit.quantile([0.1, 0.5]).se == pytest.approx(-2 * np.log([0.9, 0.5]), rel=1e-9)


def test_normal_intervals_have_their_closed_form():
    x = 1e6 + np.random.default_rng(0).normal(size=12)
    half = x.std() * math.sqrt(math.expm1(2 * DROP / 12))
    assert np.subtract(th.fit(x, "normal").confint()["mu"], x.mean()) == pytest.approx([-half, half], rel=1e-6)


def test_the_profile_of_a_censored_quantile_drops_by_the_cutoff_at_its_limits():
    (hours, failed), fit, shares = lifetimes(), weibull_fit(), [0.001, 0.1, 0.5, 0.99]
    for limits in fit.quantile(shares).confint():
        for share, limit in zip(shares, limits, strict=True):

            def loglik(shape, share=share, limit=limit):
                law = stats.weibull_min(shape, scale=limit / (-np.log1p(-share)) ** (1 / shape))
                return np.where(failed, law.logpdf(hours), law.logsf(hours)).sum()

            assert fit.loglik - best(loglik, 0.5, 6) == pytest.approx(DROP, abs=1e-5)


def test_profile_intervals_follow_a_transform():
    fit = weibull_fit()
    low, high = fit.confint()["shape"]
    assert fit.estimate(lambda shape: math.exp(-shape)).confint() == pytest.approx(np.exp([-high, -low]), rel=1e-6)
    assert fit.sf(fit.quantile(0.1).confint()[0]).confint()[0] == pytest.approx(0.9, rel=1e-6)


def test_the_march_agrees_with_newton(monkeypatch):
    def everything():
        fit = th.fit(stats.genextreme.rvs(-0.1, 10, 2, size=40, random_state=0), "gev")
        return np.concatenate([*fit.confint().values(), fit.quantile(0.99).confint(), fit.sf(25).confint()])

    quick = everything()
    monkeypatch.setattr("thetahat.inference.contour._MOST_STEPS", 0)
    assert everything() == pytest.approx(quick, rel=1e-4)


def test_a_function_with_a_minimum_inside_the_region():
    fit = th.fit([-1.0, 0.3, 0.9, 0.2], "normal", fixed={"sigma": 1.0})
    assert fit.estimate(lambda mu: mu**2).confint() == pytest.approx((0, fit.confint()["mu"][1] ** 2), abs=1e-5)


def test_an_end_of_the_support_gets_the_exact_interval_and_no_wald_or_bootstrap():
    fit = th.fit([0.72540527, 0.48614910, 0.06380247], "uniform", fixed={"low": 0.0})
    exact = np.array([1, 0.05 ** (-1 / 3)]) * 0.72540527
    assert fit.confint()["high"] == pytest.approx(exact, rel=1e-6)
    assert fit.mean().confint() == pytest.approx(exact / 2, rel=1e-5)
    for method in ("wald", "bootstrap"):
        for source in (fit, fit.mean()):
            with pytest.raises(th.DataError, match="end of the support"):
                source.confint(method=method)


def test_no_successes_give_a_one_sided_interval():
    assert th.fit(np.zeros(20), "bernoulli").confint()["p"] == pytest.approx((0, -math.expm1(-DROP / 20)), abs=1e-7)


@pytest.mark.parametrize(("family", "name"), [("student_t", "df"), ("lomax", "shape"), ("lomax", "scale")])
def test_a_limit_law_gives_an_infinite_limit(family, name):
    x = np.random.default_rng(1).uniform(size=40)
    fit = th.fit(x, family)
    low, high = fit.confint()[name]
    assert high == np.inf
    assert fit.loglik - th.fit(x, family, fixed={name: low}).loglik == pytest.approx(DROP, abs=1e-4)


def test_a_mean_that_may_not_exist_has_no_upper_limit():
    fit = th.fit(stats.genpareto.ppf((np.arange(25) + 0.5) / 25, 0.7), "gpd")
    assert fit.params["shape"] < 1 < fit.confint()["shape"][1]
    assert fit.mean().confint()[1] == np.inf


def test_a_kinked_likelihood():
    x = np.random.default_rng(2).laplace(size=21)
    fit = th.fit(x, "laplace")
    for limit in fit.confint()["loc"]:
        assert 21 * math.log(abs(x - limit).mean() / fit.params["scale"]) == pytest.approx(DROP, abs=1e-4)


def test_equal_peaks_share_one_interval():
    low, high = th.fit([-5.0, 5.0], "cauchy", fixed={"scale": 1.0}).confint()["loc"]
    assert low == pytest.approx(-high)
    assert high > 5


def test_a_discrete_quantile_has_whole_limits():
    fit = th.fit(np.random.default_rng(0).poisson(20, 8), "poisson")
    assert fit.quantile(0.9).confint() == tuple(stats.poisson.ppf(0.9, fit.confint()["rate"]))


def test_a_higher_point_is_an_error_and_not_an_interval():
    x = np.array([-3.1, -3.0, 1.0, 1.1, 1.2])
    lesser = th.fit(x, "cauchy", fixed={"scale": 1.0}, bounds={"loc": (-9, -2.2)})
    assert lesser.status == "maximum"
    with pytest.raises(th.ConvergenceError, match="higher"):
        Fit(lesser._result, replace(lesser._task, bounds={})).confint()


def test_wald_limits_stay_in_the_domain():
    fit = th.fit([1, 0, 0, 0, 0, 0], "bernoulli")
    reach = stats.norm.ppf(0.975) * math.sqrt(1 + 1 / 5)
    assert fit.confint(method="wald")["p"] == pytest.approx(1 / (1 + 5 * np.exp([reach, -reach])))


def test_the_profile_curve_matches_refits():
    hours, failed = lifetimes()
    data, values = th.Censored.right(hours, event=failed), [3.0, 0.5, 2.0]
    refits = [th.fit(data, "weibull", fixed={"shape": value}).loglik for value in values]
    assert weibull_fit().profile("shape", values).loglik == pytest.approx(refits, abs=1e-8)
    assert weibull_fit().profile("shape", [-1.0]).loglik[0] == -np.inf


def test_a_users_own_likelihood_with_a_vector():
    rng = np.random.default_rng(0)
    design = np.column_stack([np.ones(30), rng.normal(size=30)])
    y = design @ [1.0, 2.0] + rng.normal(size=30)
    fit = th.maximize(lambda beta: -((y - design @ beta) ** 2) / 2, start={"beta": np.zeros(2)})
    spread, z = np.linalg.inv(design.T @ design), np.array([-1, 1]) * math.sqrt(2 * DROP)
    beta = spread @ design.T @ y
    assert fit.confint()["beta[1]"] == pytest.approx(beta[1] + z * spread[1, 1] ** 0.5, rel=1e-5)
    total = fit.estimate(lambda beta: beta.sum())
    assert total.se == pytest.approx(spread.sum() ** 0.5, rel=1e-5)
    assert total.confint() == pytest.approx(beta.sum() + z * total.se, rel=1e-5)
    scores = design * (y - design @ beta)[:, None]
    assert fit.covariance("sandwich") == pytest.approx(spread @ scores.T @ scores @ spread, rel=1e-4)
    assert fit.test({"beta": [1.0, 2.0]}).statistic == pytest.approx(((design @ (beta - [1, 2])) ** 2).sum(), rel=1e-6)


def test_without_the_data_wald_works_and_the_rest_says_why_not():
    whole = weibull_fit()
    fit = Fit(whole._result)
    assert fit.confint(method="wald") == whole.confint(method="wald")
    assert fit.quantile(0.1).to_dict()["method"] == "wald"
    assert "Wald" in str(fit)
    for call in (fit.confint, fit.bootstrap, fit.bias_corrected, fit.goodness_of_fit):
        with pytest.raises(th.DataError, match="needs the data"):
            call()


def test_data_changed_after_the_fit_are_noticed():
    x = np.random.default_rng(0).normal(size=200_001)
    fit = th.fit(x, "normal", engine="numpy")
    x *= 2
    with pytest.raises(th.DataError, match="changed since the fit"):
        fit.confint()


def test_results_print_serialise_and_pickle():
    fit = weibull_fit()
    assert "profile likelihood" in str(fit)
    assert "profile likelihood" in str(fit.quantile(0.1))
    record = json.loads(json.dumps(fit.quantile([0.1, 0.5]).to_dict(), allow_nan=False))
    assert record["low"] == fit.quantile([0.1, 0.5]).confint()[0].tolist()
    assert pickle.loads(pickle.dumps(fit)).confint() == fit.confint()


@pytest.mark.parametrize(
    "call",
    [
        lambda fit: fit.confint(95),
        lambda fit: fit.confint(method="exact"),
        lambda fit: fit.quantile(10),
        lambda fit: fit.estimate(lambda shap: shap),
        lambda fit: fit.profile("rate"),
        lambda fit: fit.test({"shape": -1}),
        lambda fit: fit.bootstrap(0),
        lambda fit: fit.covariance("sandwich", clusters=[1, 2]),
    ],
)
def test_bad_arguments(call):
    with pytest.raises(th.DataError):
        call(weibull_fit())


def test_a_limit_is_that_of_the_highest_branch():
    x = th.FAMILIES["skew_normal"].sample(25, {"loc": 0, "scale": 1, "shape": 2}, 0)
    fit = th.fit(x, "skew_normal")
    for limit in fit.confint()["scale"]:
        assert fit.loglik - th.fit(x, "skew_normal", fixed={"scale": limit}).loglik == pytest.approx(DROP, abs=1e-4)


def test_a_function_of_a_parameter_without_a_limit_has_none():
    fit = th.fit(np.linspace(2.8, 6.9, 30), "uniform", truncation=(2.7, None))
    assert fit.confint()["low"][0] == fit.quantile(0.1).confint()[0] == -np.inf
    assert fit.sf(4.0).confint()[0] == 0


def test_the_expected_covariance_of_distant_components_is_that_of_separate_samples():
    half = stats.norm.ppf((np.arange(20) + 0.5) / 20)
    fit = th.fit(np.concatenate((half, half + 14)), th.mixture("normal", "normal"))
    variances = dict(zip(fit.free, fit.covariance("expected").diagonal(), strict=True))
    assert (variances["weight_1"], variances["mu_2"]) == pytest.approx((0.25 / 40, half.var() / 20), rel=1e-6)


def test_limits_when_the_threshold_has_run_to_infinity():
    x, family = 10 - stats.gamma.ppf((np.arange(20) + 0.5) / 20, 50, scale=0.1), th.shifted("lognormal")
    fit = th.fit(x, family)
    low, high = fit.confint()["sigma"]
    assert (fit.status, low) == ("boundary", 0)
    assert fit.loglik - th.fit(x, family, fixed={"sigma": high}).loglik == pytest.approx(DROP, abs=1e-4)
