import numpy as np
import pytest
import scipy.optimize
import scipy.stats

import thetahat as th

INF = np.inf
TWO_PARAMETER = ["normal", "lognormal", "gamma", "weibull", "logistic", "loglogistic", "gumbel"]
WEIBULL = np.random.default_rng(0).weibull(2.0, 50)


@pytest.mark.parametrize("family", [*TWO_PARAMETER, "student_t", "gev"])
@pytest.mark.parametrize(
    ("data", "reason"),
    [
        ([3.3] * 6, "All the values are equal"),
        ([3.3], "only one value"),
        (th.Censored([1, 2, 3], INF), "At least one event"),
        (th.Censored(-INF, [1, 2, 3]), "At least one measured value"),
        (th.Censored([1, 2, 3], [5, 6, 4]), "single value 4"),
        (th.Censored.right([1, 2, 3, 4], event=[0, 0, 0, 1]), "single value 4"),
    ],
    ids=["constant", "one", "no events", "no detections", "a shared point", "the last fails"],
)
def test_data_without_spread_have_no_maximum(family, data, reason):
    with pytest.raises(th.NoMaximumError, match=reason):
        th.fit(data, family)


@pytest.mark.parametrize("family", TWO_PARAMETER)
@pytest.mark.parametrize("counts", [(3, 5), (400, 7), (1, 1)])
def test_two_bins_have_no_maximum(family, counts):
    with pytest.raises(th.NoMaximumError):
        th.fit(th.binned([1, 2, 3], counts), family)


@pytest.mark.parametrize("family", TWO_PARAMETER)
@pytest.mark.parametrize("counts", [(3, 5), (400, 7), (1, 1)])
def test_one_inspection_leaves_a_ridge(family, counts):
    fit = th.fit(th.Censored([-INF, 2], [2, INF]), family, weights=counts)
    assert fit.status == "not_unique"
    assert fit.distribution.cdf(2) == pytest.approx(counts[0] / sum(counts), rel=1e-4)
    assert np.isnan(fit.cov).all()


@pytest.mark.parametrize("family", TWO_PARAMETER)
def test_failures_only_at_early_inspections_have_no_maximum(family):
    with pytest.raises(th.NoMaximumError, match="keeps rising"):
        th.fit(th.Censored([-INF, -INF, 2, 3], [1, 1.5, INF, INF]), family)


@pytest.mark.parametrize("family", TWO_PARAMETER)
def test_one_early_failure_is_enough(family):
    assert th.fit(th.Censored.right([1, 2, 3, 4], event=[0, 0, 1, 0]), family).status == "maximum"


def test_the_runaway_is_named():
    with pytest.raises(th.NoMaximumError, match=r"shape grows without limit.*fixed="):
        th.fit([2.0, 2.0], "weibull")
    with pytest.raises(th.NoMaximumError, match="sigma shrinks to 0"):
        th.fit([2.0, 2.0], "normal")


@pytest.mark.parametrize(
    ("data", "family", "params"),
    [
        ([0, 0], "poisson", {"rate": 0.0}),
        ([0, 0], "bernoulli", {"p": 0.0}),
        ([1, 1], "bernoulli", {"p": 1.0}),
    ],
)
def test_a_closed_edge_is_reached_and_has_no_error(data, family, params):
    fit = th.fit(data, family)
    assert (fit.status, fit.params, fit.loglik) == ("boundary", params, 0.0)
    assert np.isnan(fit.cov).all()


def test_a_limit_law_takes_over():
    x = np.linspace(0, 1, 40)
    fit, normal = th.fit(x, "student_t"), th.fit(x, "normal")
    assert (fit.status, fit.params["df"], fit.loglik) == ("boundary", INF, normal.loglik)
    assert np.isnan(fit.se["df"])
    assert fit.se["scale"] == pytest.approx(normal.se["sigma"])
    assert fit.aic == pytest.approx(normal.aic + 2)
    assert fit.distribution.family.name == "normal"
    assert "normal distribution with mu = 0.5" in fit.message


def test_a_bound_rules_out_the_limit():
    fit = th.fit(np.linspace(0, 1, 40), "student_t", bounds={"df": (1, 30)})
    assert (fit.status, fit.params["df"]) == ("boundary", 30.0)


@pytest.mark.parametrize(
    ("family", "name", "bound"), [("weibull", "shape", (None, 1.2)), ("gamma", "scale", (1.1, None))]
)
def test_a_binding_bound_is_the_same_as_fixing(family, name, bound):
    edge = bound[0] or bound[1]
    bounded, fixed = (
        th.fit(WEIBULL, family, bounds={name: bound}),
        th.fit(WEIBULL, family, fixed={name: edge}),
    )
    assert (bounded.status, bounded.params[name]) == ("boundary", edge)
    assert bounded.params == pytest.approx(fixed.params, rel=1e-8)
    assert np.isnan(bounded.se[name])


def test_an_open_bound_that_binds_leaves_no_maximum():
    with pytest.raises(th.NoMaximumError, match=r"shape rises to 1\.2"):
        th.fit(WEIBULL, "weibull", bounds={"shape": th.Interval(0, 1.2, "neither")})


@pytest.mark.parametrize("start", [{"shape": 3.0}, {"shape": -5.0}, {"loc": 1e6}, {"scale": 1e-9}])
def test_a_bad_start_changes_nothing(start):
    assert th.fit(WEIBULL, "gev", start=start).params == pytest.approx(th.fit(WEIBULL, "gev").params, rel=1e-7)


def test_a_short_tail_says_that_normal_theory_fails():
    fit = th.fit(th.FAMILIES["gpd"].sample(400, {"scale": 1, "shape": -0.7}, 0), "gpd")
    assert fit.status == "maximum"
    assert "normal theory fails" in fit.message
    assert np.isnan(fit.cov).all()


def test_tiny_weights_change_no_estimate():
    assert th.fit(WEIBULL, "gev", weights=np.full(50, 1e-12)).params == pytest.approx(th.fit(WEIBULL, "gev").params)


def _by_simplex(height, start):
    found = scipy.optimize.minimize(lambda p: -height(*p), start, method="Nelder-Mead", tol=1e-12)
    return found.x, -found.fun


@pytest.mark.parametrize(
    ("options", "cost"),
    [
        ({"penalty": th.Ridge(0.01)}, lambda mu, tau: 0.01 * (mu**2 + tau**2)),
        ({"penalty": lambda tau: 0.2 * tau}, lambda mu, tau: 0.2 * tau),
        ({"prior": {"tau": scipy.stats.norm(2, 1)}}, lambda mu, tau: -scipy.stats.norm(2, 1).logpdf(tau)),
        ({"method": "nelder-mead"}, lambda mu, tau: 0.0),
    ],
)
def test_a_limit_law_competes_under_a_penalty_a_prior_or_the_simplex(options, cost):
    x = 4 + 3 * scipy.stats.expon.ppf((np.arange(25) + 0.5) / 25)
    (tau,), _ = _by_simplex(lambda tau: scipy.stats.expon.logpdf(x, x.min(), tau).sum() - cost(x.min(), tau), [3.0])
    fit = th.fit(x, "exgaussian", **options)
    assert fit.status == "boundary"
    assert fit.params == pytest.approx({"mu": x.min(), "sigma": 0.0, "tau": tau}, rel=1e-6)
    assert fit.loglik == pytest.approx(scipy.stats.expon.logpdf(x, x.min(), tau).sum(), abs=1e-6)
    low, high = fit.confint()["tau"]
    assert low < tau < high


def test_a_penalty_that_is_infinite_in_a_limit_rules_it_out():
    x = scipy.stats.halfnorm.ppf((np.arange(30) + 0.5) / 30)
    assert th.fit(x, "skew_normal").status == "boundary"
    fit = th.fit(x, "skew_normal", penalty=th.Ridge(0.01))

    def height(loc, scale, shape):
        return scipy.stats.skewnorm.logpdf(x, shape, loc, scale).sum() - 0.01 * (loc**2 + scale**2 + shape**2)

    assert list(fit.params.values()) == pytest.approx(_by_simplex(height, [0.0, 1.0, 5.0])[0], rel=1e-5)


def test_the_mean_of_a_law_that_has_shrunk_to_one_value():
    assert th.fit([1, 1, 1], "zipf").mean().value == 1


def test_a_search_may_pass_an_edge_at_which_a_formula_divides_by_zero():
    x = 1 + scipy.stats.rayleigh.ppf((np.arange(40) + 0.5) / 40)
    fit = th.fit(x, th.shifted("rice"), fixed={"sigma": 1.5})
    assert fit.loglik >= scipy.stats.rayleigh.logpdf(x, 0.8, 1.5).sum()


@pytest.mark.parametrize(
    ("x", "family", "bounds", "expected"),
    [
        ([1, 1, 1], "bernoulli", {"p": (0.3, None)}, 1.0),
        ([1, 1, 1], "bernoulli", {"p": (0.3, 2.0)}, 1.0),
        ([0, 0, 0], "bernoulli", {"p": (None, 0.5)}, 0.0),
        ([0, 0, 0], "poisson", {"rate": (-1.0, 5.0)}, 0.0),
    ],
)
def test_a_bound_beyond_the_domain_is_not_the_estimate(x, family, bounds, expected):
    fit, fits = th.fit(x, family, bounds=bounds), th.fit_groups([x] * 8, family, bounds=bounds)
    (name,) = bounds
    assert (fit.status, fit.params[name], fits.params[name][0]) == ("boundary", expected, expected)
    assert "the end of its range" in fit.message


def test_a_whole_parameter_stops_short_of_a_fractional_bound():
    assert th.fit([3, 4, 5], "discrete_uniform", bounds={"high": (7.5, 20)}).params["high"] == 8
    assert th.fit([3, 4, 5], "discrete_uniform", bounds={"high": th.Interval(7, 20, "neither")}).params["high"] == 8


def test_a_bound_with_no_end_leaves_a_regression_its_edge():
    rng = np.random.default_rng(0)
    table = {"y": rng.uniform(size=40), "z": rng.normal(size=40)}
    fit = th.regress(table, "y ~ z", "student_t", bounds={"df": (2, None)})
    assert (fit.status, fit.params["df"]) == ("boundary", np.inf)
    assert fit.loglik == pytest.approx(th.regress(table, "y ~ z", "normal").loglik)
