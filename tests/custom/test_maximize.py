"""Whole log-likelihoods: verdicts, awkward surfaces, sources of derivatives, and mistakes."""

import math
import pickle

import numpy as np
import pytest
import scipy.special
import scipy.stats
import statsmodels.api as sm
from pytest import approx  # noqa: PT013

import thetahat as th

RNG = np.random.default_rng(1)
X = RNG.normal(2.0, 1.5, 80)
DESIGN = np.column_stack([np.ones(200), RNG.normal(size=(200, 24))])
YES = (RNG.random(200) < scipy.special.expit(DESIGN[:, :3] @ [0.3, 1.0, -0.5])).astype(float)
START, POSITIVE = {"mu": 0.0, "sigma": 1.0}, {"sigma": th.positive}
NORMAL = th.fit(X, "normal")


def normal(mu, sigma, x=X):
    return -0.5 * ((x - mu) / sigma) ** 2 - np.log(sigma * np.sqrt(2 * np.pi))


def untraceable(loglik):
    return lambda **params: loglik(**{name: np.asarray(value)[()] for name, value in params.items()})


def as_total(loglik):
    return lambda **params: np.sum(untraceable(loglik)(**params))


@pytest.fixture(params=[lambda loglik: loglik, untraceable, as_total], ids=["traced", "rows", "total"])
def maximize(request):
    """`th.maximize` by each route to the derivatives."""
    return lambda loglik, *args, **options: th.maximize(request.param(loglik), *args, **options)


def assert_same(fit, expected, rel=1e-6):
    assert fit.params == approx(expected.params, rel=rel)
    assert fit.se == approx(expected.se, rel=10 * rel)
    assert fit.loglik == approx(expected.loglik, abs=1e-7)


@pytest.mark.parametrize("bounds", [POSITIVE, None, {"sigma": (0, None)}, {"mu": (-5, 5), "sigma": (0.1, 50)}])
def test_bounds_that_do_not_bind_change_nothing(maximize, bounds):
    assert_same(maximize(normal, START, bounds=bounds), NORMAL)


@pytest.mark.parametrize(("shift", "unit"), [(0, 1e-9), (0, 1e9), (1e6, 1), (1e-3, 1e-7)])
@pytest.mark.parametrize("near", [True, False], ids=["a fair start", "a start of 0 and 1"])
def test_units_do_not_matter(maximize, shift, unit, near):
    x = shift + unit * X
    start = {"mu": shift + unit, "sigma": 3 * unit} if near else START
    fit = maximize(lambda mu, sigma: normal(mu, sigma, x), start, bounds=POSITIVE)
    assert fit.status == "maximum"
    assert (fit.params["mu"] - shift, fit.params["sigma"]) == approx(unit * np.array([X.mean(), X.std()]), 1e-6, 0)
    assert list(fit.se.values()) == approx([unit * se for se in NORMAL.se.values()], rel=1e-4, abs=0)


def test_strongly_correlated_parameters(maximize):
    year = np.linspace(2000, 2020, 80)
    fit = maximize(lambda a, b, c: -((X - a - b * year - c * year**2) ** 2) / 2, dict.fromkeys("abc", 0.0))
    centred = np.vander(year - 2010, 3)
    assert fit.params["c"] == approx(np.linalg.lstsq(centred, X)[0][0], rel=1e-5)
    assert fit.se["c"] == approx(np.linalg.inv(centred.T @ centred)[0, 0] ** 0.5, rel=1e-3)


@pytest.mark.parametrize("size", [20, 20_000])
@pytest.mark.parametrize("name", ["gamma", "weibull", "student_t"])
def test_standard_errors_through_scipy_stats(name, size):
    rows = {
        "gamma": lambda shape, scale: scipy.stats.gamma.logpdf(x, shape, scale=scale),
        "weibull": lambda shape, scale: scipy.stats.weibull_min.logpdf(x, shape, scale=scale),
        "student_t": lambda df, loc, scale: scipy.stats.t.logpdf(x, df, loc, scale),
    }[name]
    x = np.random.default_rng(3).lognormal(1, 0.7, size)
    exact = th.fit(x, name)
    fit = th.maximize(rows, dict.fromkeys(exact.params, 1.0), bounds=dict.fromkeys(exact.params, th.positive))
    assert fit.details["derivatives"] == "numerical"
    assert_same(fit, exact)


@pytest.mark.parametrize("width", [3, 25])
def test_a_vector_of_parameters(maximize, width):
    design = DESIGN[:, :width]
    fit = maximize(lambda beta: YES * (design @ beta) - np.logaddexp(0, design @ beta), {"beta": np.zeros(width)})
    expected = sm.Logit(YES, design).fit(disp=False, tol=1e-12)
    assert fit.params["beta"] == approx(expected.params, abs=1e-7)
    assert fit.se["beta"] == approx(expected.bse, rel=1e-5)
    assert fit.free[:2] == ("beta[0]", "beta[1]")


def test_a_vector_indexed_by_group_and_a_matrix():
    group = np.arange(80) % 4
    means = [X[group == k].mean() for k in range(4)]
    fit = th.maximize(lambda mu, sigma: normal(mu[group], sigma), {"mu": [0] * 4, "sigma": 1}, bounds=POSITIVE)
    assert fit.params["mu"] == approx(means)
    fit = th.maximize(lambda mu: normal(mu[group // 2, group % 2], 1.0), {"mu": np.zeros((2, 2))})
    assert fit.params["mu"] == approx(np.reshape(means, (2, 2)))
    assert fit.free[1] == "mu[0,1]"


def test_fixed_parameters(maximize):
    fit = maximize(normal, START, fixed={"mu": 1.0})
    assert_same(fit, th.fit(X, "normal", fixed={"mu": 1.0}))
    assert maximize(normal, {}, fixed=START).loglik == approx(normal(**START).sum())


def test_a_closed_bound_is_reached_and_an_open_one_is_not(maximize):
    fit = maximize(normal, START, bounds={"mu": (-1, 1), **POSITIVE})
    assert (fit.status, fit.params["mu"]) == ("boundary", 1)
    assert np.isnan(fit.se["mu"])
    assert fit.params["sigma"] == approx(np.mean((X - 1) ** 2) ** 0.5)
    with pytest.raises(th.NoMaximumError, match="mu rises to 1"):
        maximize(normal, START, bounds={"mu": th.Interval(-1, 1, "neither"), **POSITIVE})


@pytest.mark.parametrize("outcome", [0, 1])
def test_a_probability_on_its_edge_where_the_formula_has_no_value(maximize, outcome):
    k = np.full(9, outcome)
    for loglik in (lambda p: np.log(p**k * (1 - p) ** (1 - k)), lambda p: k * np.log(p) + (1 - k) * np.log(1 - p)):
        fit = maximize(loglik, {"p": 0.5}, bounds={"p": th.unit})
        assert (fit.status, fit.params["p"], fit.loglik) == ("boundary", outcome, approx(0))
        assert np.ptp(fit.confint()["p"]) == approx(1 - np.exp(-scipy.stats.chi2.ppf(0.95, 1) / 18), rel=1e-4)


def test_a_peak_without_curvature():
    fit = th.maximize(lambda a: -((a - 1) ** 4), {"a": 0.0})
    assert fit.params["a"] == approx(1, abs=1e-5)
    assert np.isnan(fit.se["a"])


def test_an_end_of_the_support_is_found_from_an_impossible_start(maximize):
    x = 9 * X**2
    fit = maximize(lambda end: np.where(x <= end, -np.log(end), -np.inf), {"end": 1.0}, bounds={"end": th.positive})
    assert (fit.status, fit.params["end"]) == ("boundary", approx(x.max(), rel=1e-12))


def test_a_value_in_single_precision():
    x = X.astype(np.float32)
    fit = th.maximize(lambda mu, sigma: normal(np.float32(mu), np.float32(sigma), x).astype(np.float32).sum(), START)
    assert fit.params == approx(NORMAL.params, rel=1e-4)
    assert fit.se == approx(NORMAL.se, rel=1e-2)


def test_a_change_point():
    counts, time = np.concatenate([RNG.poisson(2, 15), RNG.poisson(9, 25)]), np.arange(40)

    def loglik(k, before, after):
        return scipy.stats.poisson.logpmf(counts, np.where(time < k, before, after))

    best = max(range(1, 40), key=lambda k: loglik(k, counts[:k].mean(), counts[k:].mean()).sum())
    bounds = {"k": th.Interval(1, 39, whole=True), "before": th.positive, "after": th.positive}
    fit = th.maximize(loglik, {"k": 35, "before": 1, "after": 1}, bounds=bounds)
    assert (fit.params["k"], fit.se["after"]) == approx((best, counts[best:].sum() ** 0.5 / (40 - best)), rel=1e-5)


def test_a_component_that_collapses_on_a_row_is_set_aside():
    x = np.concatenate([X[:30], X[30:45] + 6, [15.0]])

    def loglik(w, m1, s1, m2, s2):
        return np.log(w * np.exp(normal(m1, s1, x)) + (1 - w) * np.exp(normal(m2, s2, x)))

    start, bounds = (
        {"w": 0.9, "m1": 3, "s1": 3, "m2": 15, "s2": 0.3},
        {"w": th.unit, "s1": th.positive, "s2": th.positive},
    )
    fit = th.maximize(loglik, start, bounds=bounds)
    assert min(fit.params["s1"], fit.params["s2"]) > 0.1
    assert "set aside" in fit.message


@pytest.mark.parametrize("mean", [lambda a, b: a + b, lambda a, b: a * b, lambda a, b: a], ids=["+", "*", "unused"])
def test_a_ridge_is_not_unique(maximize, mean):
    fit = maximize(lambda a, b: normal(mean(a, b), 1.0), {"a": 1.0, "b": 0.5})
    assert fit.status == "not_unique"
    assert mean(**fit.params) == approx(X.mean())
    assert np.isnan(fit.se["b"])


UNBOUNDED = {
    "one value": (lambda mu, sigma: normal(mu, sigma, np.full(3, 1.7)), START, POSITIVE, "sigma shrinks to 0"),
    "a line": (lambda a: a * X, {"a": 0.0}, None, "a grows without limit"),
    "levelling off": (lambda a: -np.exp(-a) * X**2, {"a": 0.0}, None, "a grows without limit"),
    "no events": (lambda rate: -rate * X**2, {"rate": 1.0}, {"rate": th.positive}, "rate shrinks to 0"),
    "the wrong sign": (lambda mu, sigma: -normal(mu, sigma), START, POSITIVE, "no maximum"),
    "separated": (lambda b: -np.logaddexp(0, -b * np.abs(X)), {"b": 0.0}, None, "b grows without limit"),
}


@pytest.mark.parametrize("name", UNBOUNDED)
def test_no_maximum(maximize, name):
    loglik, start, bounds, message = UNBOUNDED[name]
    with pytest.raises(th.NoMaximumError, match=message):
        maximize(loglik, start, bounds=bounds)


def test_an_even_number_of_rows_leaves_the_median_open(maximize):
    fit = maximize(lambda loc: -np.abs(X - loc), {"loc": 0.0})
    assert fit.status == "not_unique"
    assert [end["loc"] for end in fit.maximizers] == approx(np.sort(X)[39:41])


def test_least_absolute_deviations(maximize):
    design, y = DESIGN[:80, :3], X + DESIGN[:80, 1]
    dual = scipy.optimize.linprog(-y, A_eq=design.T, b_eq=np.zeros(3), bounds=(-1, 1))
    fit = maximize(lambda beta: -np.abs(y - design @ beta), {"beta": np.zeros(3)})
    assert (fit.status, fit.loglik) == ("maximum", approx(dual.fun, abs=1e-7))
    assert np.isnan(fit.se["beta"]).all()


def test_a_start_where_the_likelihood_is_zero(maximize):
    assert_same(maximize(normal, {"mu": 0.0, "sigma": -1.0}), NORMAL)
    with pytest.raises(th.Error, match="not finite"):
        maximize(lambda mu: normal(mu, 1.0, np.append(X, np.nan)), {"mu": 0.0})


@pytest.mark.parametrize("bounded", [True, False])
def test_the_frequency_of_a_sinusoid(maximize, bounded):
    t = np.arange(100.0)
    y = np.cos(2 * np.pi * 0.31 * t + 1) + np.random.default_rng(2).normal(0, 0.7, 100)

    def loglik(f, a, b):
        return -((y - a * np.cos(2 * np.pi * f * t) - b * np.sin(2 * np.pi * f * t)) ** 2)

    fit = maximize(loglik, {"f": 0.1, "a": 1.0, "b": 0.0}, bounds={"f": (0, 0.5)} if bounded else None)
    assert fit.loglik == approx(th.maximize(loglik, {"f": 0.31, "a": 0.5, "b": -0.8}, starts=1).loglik)


def test_a_phase_is_one_peak_however_many_turns_away(maximize):
    fit = maximize(lambda phase: 2 * np.cos(X - phase), {"phase": 1.0})
    assert (fit.status, fit.params["phase"]) == ("maximum", approx(np.angle(np.exp(1j * X).sum())))


def test_a_mixture_written_by_hand(maximize):
    x = np.concatenate([X, X[:40] / 2 + 8])

    def loglik(w, m1, s1, m2, s2):
        return np.log(w * np.exp(normal(m1, s1, x)) + (1 - w) * np.exp(normal(m2, s2, x)))

    start, bounds = {"w": 0.5, "m1": 1, "s1": 1, "m2": 5, "s2": 1}, {"w": th.unit, "s1": th.positive, "s2": th.positive}
    assert maximize(loglik, start, bounds=bounds).loglik == approx(th.fit(x, th.mixture("normal", "normal")).loglik)


def test_many_rows_give_the_exact_estimate():
    x = np.random.default_rng(0).gumbel(3, 2, 150_000)

    def loglik(loc, scale):
        return -(x - loc) / scale - np.exp(-(x - loc) / scale) - np.log(scale)

    assert_same(th.maximize(loglik, {"loc": 0, "scale": 1}, engine="numpy"), th.fit(x, "gumbel", engine="numpy"))


def score(mu, sigma):
    z = (X - mu) / sigma
    return {"mu": z.sum() / sigma, "sigma": (z @ z - 80) / sigma}


def curvature(mu, sigma):
    z = (X - mu) / sigma
    return -np.array([[80, 2 * z.sum()], [2 * z.sum(), 3 * z @ z - 80]]) / sigma**2


@pytest.mark.parametrize("hessian", [None, curvature])
@pytest.mark.parametrize("gradient", [score, lambda **params: np.array(list(score(**params).values()))])
@pytest.mark.parametrize("fixed", [None, {"mu": 1.0}])
def test_the_users_own_derivatives(gradient, hessian, fixed):
    fit = th.maximize(normal, START, bounds=POSITIVE, fixed=fixed, gradient=gradient, hessian=hessian)
    assert fit.details["derivatives"] == "supplied"
    assert_same(fit, th.fit(X, "normal", fixed=fixed))


def test_wrong_derivatives_are_refused():
    with pytest.raises(th.DataError, match="gradient= is not the slope of the log-likelihood in sigma"):
        th.maximize(normal, START, gradient=lambda mu, sigma: [score(mu, sigma)["mu"], -score(mu, sigma)["sigma"]])
    with pytest.raises(th.DataError, match="hessian="):
        th.maximize(normal, START, gradient=score, hessian=lambda mu, sigma: 2 * curvature(mu, sigma))
    with pytest.raises(th.DataError, match=r"shape \(2,\)"):
        th.maximize(normal, START, gradient=lambda mu, sigma: np.ones(3))


def test_a_function_written_in_jax():
    jax = pytest.importorskip("jax")
    fit = th.maximize(lambda mu, sigma: jax.scipy.stats.norm.logpdf(X, mu, sigma), START, bounds=POSITIVE)
    assert fit.details["derivatives"] == "jax"
    assert_same(fit, NORMAL, rel=1e-10)
    assert not jax.config.jax_enable_x64
    converted = th.maximize(lambda mu, sigma: float(jax.scipy.stats.norm.logpdf(X, mu, sigma).sum()), START)
    assert_same(converted, NORMAL)


def test_an_error_in_the_function_reaches_its_author():
    def loglik(mu):
        return -((mu - 2) ** 2) if mu < 1 else {}["missing"]

    for start in (0.0, 1.5):
        with pytest.raises(KeyError, match="missing") as caught:
            th.maximize(loglik, {"mu": start})
        assert caught.traceback[-1].name == "loglik"
        assert "mu=" in caught.value.__notes__[0]


def test_a_step_outside_the_domain_of_math_or_of_a_factorisation_is_only_impossible():
    by_math = th.maximize(lambda rate: 80 * math.log(rate) - rate * X @ X, {"rate": 3.0})
    assert by_math.params["rate"] == approx(80 / (X @ X))
    pairs = np.column_stack([X - 2, X - 2 + 0.1 * DESIGN[:80, 1]]) / 1.5

    def correlated(r):
        root = np.linalg.cholesky([[1, r], [r, 1]])
        return -0.5 * (np.linalg.solve(root, pairs.T) ** 2).sum(0) - np.log(root[1, 1])

    expected = th.maximize(correlated, {"r": 0.0}, bounds={"r": th.Interval(-1, 1, "neither")})
    assert_same(th.maximize(correlated, {"r": 0.0}), expected)


@pytest.mark.parametrize(
    ("loglik", "options", "message"),
    [
        (normal, {"start": [0, 1]}, "takes a dict"),
        (normal, {"start": {"mu": 0}}, "sigma"),
        (normal, {"start": {"mu": np.nan, "sigma": 1}}, "finite"),
        (normal, {"bounds": {"sigm": th.positive}}, "Did you mean 'sigma'"),
        (normal, {"bounds": {"mu": th.positive}}, "mu takes values above 0"),
        (normal, {"starts": 0}, "starts="),
        (normal, {"method": "bfgs"}, "Unknown method"),
        (normal, {"hessian": curvature}, "needs gradient="),
        (normal, {"penalty": 0.1}, "penalty= takes"),
        (normal, {"prior": {"mu": scipy.stats.norm}}, "parameters given"),
        (lambda mu, sigma: None, {}, "must return a real number"),
        (lambda beta: 0.0, {"start": {"beta": np.zeros(1001)}}, "limit is 1,000"),
        (3.0, {}, "must be a function"),
    ],
)
def test_mistakes_are_named(loglik, options, message):
    with pytest.raises(th.DataError, match=message):
        th.maximize(loglik, **{"start": START} | options)


def test_inference_on_a_function(maximize):
    fit = maximize(normal, START, bounds=POSITIVE)
    assert fit.confint()["sigma"] == approx(NORMAL.confint()["sigma"], rel=1e-5)
    assert fit.profile("mu", [1.0, 2.5]).loglik == approx(NORMAL.profile("mu", [1.0, 2.5]).loglik)
    ratio, expected = (f.estimate(lambda mu, sigma: mu / sigma) for f in (fit, NORMAL))
    assert (ratio.se, *ratio.confint()) == approx((expected.se, *expected.confint()), rel=1e-5)
    assert "sigma" in str(fit)


def test_a_fit_can_be_pickled():
    fit = pickle.loads(pickle.dumps(th.maximize(normal, START, bounds=POSITIVE)))
    assert fit.confint()["mu"] == approx(NORMAL.confint()["mu"])


@pytest.mark.parametrize("limits", [{"mu": (100, 160), "sigma": (0.3, 10)}, POSITIVE], ids=["bounded", "open"])
@pytest.mark.parametrize("start", [105.0, 140.0, 150.0])
def test_a_peak_on_a_background_is_found_from_afar(start, limits):
    rng = np.random.default_rng(0)
    x = np.concatenate([rng.normal(125, 1, 100), rng.uniform(100, 160, 1000)])

    def loglik(share, mu, sigma):
        return np.log(share * np.exp(normal(mu, sigma, x)) + (1 - share) / 60)

    fit = th.maximize(loglik, {"share": 0.05, "mu": start, "sigma": 1}, bounds={"share": th.unit, **limits})
    assert (fit.status, fit.params["mu"]) == ("maximum", approx(125, abs=0.5))


def test_one_entry_of_a_vector_can_be_bounded():
    fit = th.maximize(lambda b: -((b - np.array([3, 5])) ** 2), {"b": [0, 0]}, bounds={"b[1]": (-1, 2)})
    assert fit.params["b"] == approx([3, 2])
    with pytest.raises(th.DataError, match=r"as 'b\[0\]'"):
        th.maximize(lambda b: -(b**2), {"b": [0, 0]}, bounds={"b": ([0, 0], [2, 2])})


def test_a_function_that_draws_new_random_numbers_is_refused():
    rng = np.random.default_rng(0)
    with pytest.raises(th.DataError, match="for the same parameters"):
        th.maximize(lambda mu: normal(mu, 1.0).sum() + rng.normal(), {"mu": 0.0})
