"""The textbook facts about finding an estimate, each through the public interface."""

from pathlib import Path

import numpy as np
import pytest
import scipy.special
import scipy.stats
from pytest import approx  # noqa: PT013

import thetahat as th

NORMAL_50 = np.loadtxt(Path(__file__).parents[2] / "examples/data/normal-50.csv", skiprows=1)
UNIFORM_3 = np.array([0.72540527, 0.48614910, 0.06380247])


@th.family(mean=th.real, variance=th.positive)
def gaussian(x, mean, variance):
    return -0.5 * np.log(2 * np.pi * variance) - (x - mean) ** 2 / (2 * variance)


def cauchy(x):
    return lambda loc: -np.log(np.pi * (1 + (x - loc) ** 2))


def separated(a, b):
    x, y = np.array([-2.0, -1.0, -0.5, 0.5, 1.0, 3.0]), np.array([0, 0, 0, 1, 1, 1])
    return y * (a + b * x) - np.logaddexp(0, a + b * x)


def test_the_estimate_maximises_the_sum_of_log_densities():
    fit = th.fit(NORMAL_50, gaussian)
    whole = th.maximize(
        lambda mean, variance: scipy.stats.norm.logpdf(NORMAL_50, mean, np.sqrt(variance)),
        {"mean": 1.0, "variance": 3.0},
        bounds={"variance": th.positive},
    )
    for found in (fit, whole):
        assert found.params == approx({"mean": NORMAL_50.mean(), "variance": NORMAL_50.var()}, rel=1e-7, abs=1e-9)
        assert found.loglik == approx(scipy.stats.norm.logpdf(NORMAL_50, NORMAL_50.mean(), NORMAL_50.std()).sum())
        assert (found.status, found.n) == ("maximum", 50)


@pytest.mark.parametrize("starts", [None, 1])
@pytest.mark.parametrize("opaque", [float, lambda value: value], ids=["numerical", "traced"])
def test_a_start_at_a_saddle_or_a_minimum_is_not_returned(opaque, starts):
    saddle = th.maximize(lambda a, b: -((opaque(a) ** 2 - 1) ** 2) - b**2, {"a": 0.0, "b": 0.0}, starts=starts)
    pit = th.maximize(lambda a: -((opaque(a) ** 2 - 1) ** 2), {"a": 0.0}, starts=starts)
    assert (abs(saddle.params["a"]), abs(pit.params["a"])) == approx((1, 1))


def test_gradient_ascent_does_not_call_a_minimum_the_estimate():
    with pytest.raises(th.ConvergenceError, match="saddle or a minimum"):
        th.maximize(lambda a: -((a**2 - 1) ** 2), {"a": 0.0}, method=th.GradientAscent())


def test_closed_forms_equal_the_numeric_path():
    flips, x = np.array([1, 0, 0]), NORMAL_50
    coin = th.maximize(lambda p: np.log(np.where(flips, p, 1 - p)), {"p": 0.5}, bounds={"p": th.unit})
    assert (coin.params["p"], th.fit(flips, "bernoulli").params["p"]) == approx((1 / 3, 1 / 3), rel=1e-10)
    assert th.fit(x, "normal").params["sigma"] ** 2 == approx(th.fit(x, gaussian).params["variance"], rel=1e-10)
    assert th.maximize(lambda level: -((x - level) ** 2) / 2, {"level": 9.0}).params["level"] == approx(x.mean())
    waits = th.maximize(lambda rate: np.log(rate) - rate * x**2, {"rate": 5.0})
    assert (waits.params["rate"], th.fit(x**2, "exponential").params["rate"]) == approx([1 / np.mean(x**2)] * 2)


@pytest.mark.parametrize(
    ("method", "status"),
    [
        (th.GradientAscent(step=0.01), "maximum"),
        (th.GradientAscent(step=0.01, gtol=0, xtol=1e-10), "maximum"),
        (th.GradientAscent(), "maximum"),
    ],
    ids=["small score", "small move", "backtracking"],
)
def test_gradient_ascent_reaches_the_normal_estimate(method, status):
    fit = th.fit(NORMAL_50, gaussian, start={"mean": 0.5, "variance": 0.5}, method=method)
    assert fit.params == approx({"mean": 0.00424893, "variance": 1.06586958}, abs=1e-7)
    assert fit.status == status
    path = fit.details["path"]
    assert (path["mean"][0], path["variance"][0]) == approx((0.5, 0.5))
    assert (path["mean"][-1], path["loglik"][-1]) == approx((fit.params["mean"], fit.loglik))


def test_a_fixed_step_follows_the_total_score():
    method = th.GradientAscent(step=0.01, max_steps=1)
    fit = th.fit(NORMAL_50, gaussian, start={"mean": 0.5, "variance": 0.5}, method=method)
    z = NORMAL_50 - 0.5
    assert fit.params == approx({"mean": 0.5 + 0.02 * z.sum(), "variance": 0.5 + 0.01 * (2 * z @ z - 50)})
    assert fit.status == "approximate"


def test_grid_search():
    grid = th.Grid(mean=np.linspace(-1, 1, 40), variance=np.linspace(0.01, 2, 40))
    fit = th.fit(NORMAL_50, gaussian, method=grid)
    assert fit.params == approx({"mean": 0.02564103, "variance": 1.08153846}, abs=1e-8)
    assert fit.status == "approximate"


@pytest.mark.parametrize("size", [7, 101])
def test_a_laplace_location_is_the_median(size):
    x = np.random.default_rng(size).laplace(3, 2, size)

    @th.family(scale=th.positive)
    def laplace(x, loc, scale):
        return -np.abs(x - loc) / scale - np.log(2 * scale)

    start, bounds = {"loc": 0.0, "scale": 1.0}, {"scale": th.positive}
    fits = [
        th.fit(x, laplace),
        th.maximize(lambda loc, scale: -np.abs(x - loc) / scale - np.log(2 * scale), start, bounds=bounds),
        th.maximize(lambda loc, scale: scipy.stats.laplace.logpdf(x, loc, scale), start, bounds=bounds),
    ]
    for fit in fits:
        assert fit.status == "maximum"
        assert fit.params == approx({"loc": np.median(x), "scale": np.abs(x - np.median(x)).mean()}, rel=1e-7)


def test_a_whole_number_parameter():
    counts = np.array([16, 18, 22, 25, 27])
    best = max(range(27, 200), key=lambda n: scipy.stats.binom.logpmf(counts, n, 0.3).sum())

    @th.family(n=th.integer, discrete=True, support=lambda n: th.Interval(0, n))
    def trials(x, n):
        ways = scipy.special.gammaln(n + 1) - scipy.special.gammaln(x + 1) - scipy.special.gammaln(n - x + 1)
        return ways + x * np.log(0.3) + (n - x) * np.log(0.7)

    whole = th.maximize(lambda n: scipy.stats.binom.logpmf(counts, n, 0.3), {"n": 30}, bounds={"n": th.integer})
    assert whole.params["n"] == th.fit(counts, trials).params["n"] == best
    assert th.fit(counts, "binomial", fixed={"p": 0.3}).params["trials"] == best
    assert list(th.fit([3, 19, 7], "discrete_uniform").params.values()) == [3, 19]


@pytest.mark.parametrize("start", [-20.0, 0.0, 3.0, 50.0])
def test_the_highest_of_several_peaks_is_kept(start):
    x = np.array([-20.2, -19.9, 0.1, 0.3, 30.0, 30.2, 30.3])
    line = np.linspace(-25, 35, 60_001)
    best = line[cauchy(x[:, None])(line).sum(0).argmax()]
    assert th.maximize(cauchy(x), {"loc": start}).params["loc"] == approx(best, abs=1e-3)
    assert th.fit(x, "cauchy", fixed={"scale": 1}, start={"loc": start}).params["loc"] == approx(best, abs=1e-3)


def test_equal_peaks_are_all_reported():
    x = np.array([-5.0, 5.0])
    fits = [
        th.fit(x, "cauchy", fixed={"scale": 1}),
        th.fit(x, th.family(lambda x, loc: cauchy(x)(loc))),
        th.maximize(cauchy(x), {"loc": 0.0}),
        th.maximize(lambda loc: scipy.stats.cauchy.logpdf(x, loc), {"loc": 1.0}),
    ]
    for fit in fits:
        assert fit.status == "not_unique"
        assert [peak["loc"] for peak in fit.maximizers] == approx([-(24**0.5), 24**0.5])


def test_separated_data_need_a_penalty_or_an_early_stop():
    start = {"a": 0.0, "b": 0.0}
    with pytest.raises(th.NoMaximumError, match="b grows without limit"):
        th.maximize(separated, start)
    fit = th.maximize(separated, start, penalty=th.Ridge(0.1))
    best = scipy.optimize.minimize(lambda v: 0.1 * v @ v - separated(*v).sum(), [0, 0], tol=1e-12).x
    assert list(fit.params.values()) == approx(best, abs=1e-6)
    assert fit.loglik == approx(separated(*best).sum(), abs=1e-6)
    early = th.maximize(separated, start, method=th.GradientAscent(step=0.1, max_steps=50))
    assert (early.status, len(early.details["path"]["b"])) == ("approximate", 51)


def test_invariance():
    fit = th.fit(NORMAL_50, gaussian)
    deviation = fit.estimate(lambda variance: np.sqrt(variance))
    assert deviation.value == approx(NORMAL_50.std())
    assert deviation.confint() == approx(np.sqrt(fit.confint()["variance"]))


@pytest.mark.parametrize(("a", "b", "k"), [(2, 2, 3), (5, 1.5, 0), (1, 1, 3), (3, 7, 10)])
def test_map_of_a_probability(a, b, k):
    flips, prior = np.arange(10) < k, {"p": scipy.stats.beta(a, b)}
    own = th.maximize(lambda p: scipy.stats.bernoulli.logpmf(flips, p), {"p": 0.5}, prior=prior)
    for fit in (own, th.fit(flips, "bernoulli", prior=prior)):
        assert fit.params["p"] == approx((k + a - 1) / (10 + a + b - 2), rel=1e-7)
        assert fit.loglik == approx(scipy.stats.bernoulli.logpmf(flips, fit.params["p"]).sum())


def up_to_theta(closed):
    support = lambda theta: th.Interval(0, theta, closed)  # noqa: E731
    return th.family(lambda x, theta: -np.log(theta), theta=th.positive, support=support)


def test_uniform_on_a_closed_range():
    whole = th.maximize(lambda theta: scipy.stats.uniform.logpdf(UNIFORM_3, 0, theta), {"theta": 2.0})
    for fit in (th.fit(UNIFORM_3, up_to_theta("both")), whole):
        assert (fit.status, fit.params["theta"]) == ("boundary", approx(0.72540527, rel=1e-14))
        assert np.isnan(fit.se["theta"])
        assert fit.confint()["theta"] == approx((0.72540527, 0.72540527 / 0.05 ** (1 / 3)))


def test_uniform_on_an_open_range():
    with pytest.raises(th.NoMaximumError, match=r"theta falls to 0\.725405"):
        th.fit(UNIFORM_3, up_to_theta("neither"))


def test_uniform_on_a_window_of_width_one():
    window = th.family(lambda x, theta: 0.0, support=lambda theta: th.Interval(theta, theta + 1))
    whole = th.maximize(lambda theta: scipy.stats.uniform.logpdf(UNIFORM_3, theta, 1), {"theta": 0.0})
    for fit in (th.fit(UNIFORM_3, window), whole):
        assert fit.status == "not_unique"
        assert [end["theta"] for end in fit.maximizers] == approx([UNIFORM_3.max() - 1, UNIFORM_3.min()])
        assert fit.params["theta"] == approx((UNIFORM_3.max() - 1 + UNIFORM_3.min()) / 2)
