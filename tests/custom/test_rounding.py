"""Textbook formulas lose their digits far along a runaway, where rounding must not pass for a peak."""

import numpy as np
import pytest
import scipy.special
import scipy.stats

import thetahat as th


def student(x, df, loc, scale):
    constant = scipy.special.gammaln((df + 1) / 2) - scipy.special.gammaln(df / 2) - np.log(df * np.pi) / 2
    return constant - np.log(scale) - (df + 1) / 2 * np.log1p(((x - loc) / scale) ** 2 / df)


def counts(x, size, mean):
    ways = scipy.special.gammaln(x + size) - scipy.special.gammaln(size) - scipy.special.gammaln(x + 1)
    return ways + size * np.log(size / (size + mean)) + x * np.log(mean / (size + mean))


STUDENT = th.family(df=th.positive, loc=th.real, scale=th.positive)(student)
COUNTS = th.family(size=th.positive, mean=th.positive, discrete=True, support=th.Interval(0, np.inf))(counts)
START, POSITIVE = {"df": 5.0, "loc": 2.0, "scale": 1.0}, {"df": th.positive, "scale": th.positive}
WAYS = {
    "family": lambda x: th.fit(x, STUDENT),
    "function": lambda x: th.maximize(lambda **p: student(x, **p), START, bounds=POSITIVE),
    "closed bounds": lambda x: th.maximize(
        lambda **p: student(x, **p), START, bounds=dict.fromkeys(POSITIVE, (0, None))
    ),
    "untraced": lambda x: th.maximize(lambda df, **p: student(x, float(df), **p), START, bounds=POSITIVE),
}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("seed", [0, 5, 7, 8, 15, 17])
def test_tails_lighter_than_normal_leave_df_without_a_maximum(way, seed):
    x = np.random.default_rng(seed).uniform(0, 5, [15, 60, 400][seed % 3])
    with pytest.raises(th.NoMaximumError, match="df grows without limit"):
        WAYS[way](x)


@pytest.mark.parametrize("way", WAYS)
def test_a_true_peak_is_not_beaten_by_rounding_far_away(way):
    x = scipy.stats.t.ppf((np.arange(400) + 0.5) / 400, 25)
    expected = scipy.stats.t.logpdf(x, *scipy.stats.t.fit(x, 25)).sum()
    assert WAYS[way](x).loglik == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("seed", [0, 7, 15, 16])
def test_counts_without_overdispersion_leave_size_without_a_maximum(seed):
    x = np.random.default_rng(seed).binomial(12, 0.4, [15, 60, 400][seed % 3])
    assert x.var() < x.mean()
    with pytest.raises(th.NoMaximumError, match="size grows without limit"):
        th.fit(x, COUNTS)


def test_a_large_parameter_that_the_data_pin_down_is_kept():
    x = np.random.default_rng(0).gamma(1e6, 1.0, 200)
    gamma = th.family(shape=th.positive, support=th.positive)(
        lambda x, shape: (shape - 1) * np.log(x) - x - scipy.special.gammaln(shape)
    )
    assert scipy.special.digamma(th.fit(x, gamma).params["shape"]) == pytest.approx(np.log(x).mean(), abs=1e-9)


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("seed", [2, 3, 7, 10, 11])
def test_a_profile_that_runs_out_to_the_normal_has_no_upper_limit(way, seed):
    x = 2 + np.random.default_rng(seed).standard_t(12, [15, 60, 400][seed % 3])
    found, expected = WAYS[way](x).confint(), th.fit(x, "student_t").confint()
    assert found["df"][1] == np.inf
    for name, limits in expected.items():
        assert found[name] == pytest.approx(limits, rel=2e-3)


def test_a_profile_along_a_ridge_has_no_upper_limit():
    x = scipy.stats.lomax.ppf((np.arange(20) + 0.5) / 20, 2.5)
    fit = th.maximize(
        lambda shape, scale: np.log(shape) + shape * np.log(scale) - (shape + 1) * np.log(x + scale),
        {"shape": 1.0, "scale": 1.0},
        bounds={"shape": th.positive, "scale": th.positive},
    )
    for name, limits in th.fit(x, "lomax").confint().items():
        assert fit.confint()[name] == pytest.approx((limits[0], np.inf), rel=1e-4)


@pytest.mark.parametrize("scale", [1e-3, 1.0, 300.0])
def test_an_inflection_is_no_peak(scale):
    @th.family(loc=th.real, scale=th.positive, shape=th.real)
    def skewed(x, loc, scale, shape):
        z = (x - loc) / scale
        return np.log(2 / scale) + scipy.stats.norm.logpdf(z) + scipy.stats.norm.logcdf(shape * z)

    x = scale * scipy.stats.skewnorm.ppf((np.arange(500) + 0.5) / 500, 3, 1, 2)
    start = {"loc": x.mean() + 0.1 * x.std(), "scale": x.std(), "shape": -0.15}
    assert th.fit(x, skewed, start=start).params["shape"] == pytest.approx(3, rel=0.05)


@pytest.mark.parametrize("unit", [1.0, 1e8, 1e12])
@pytest.mark.parametrize("count", [15, 400])
def test_no_start_is_taken_where_the_formula_breaks_down(unit, count):
    @th.family(
        scale=th.positive,
        shape=th.real,
        support=lambda scale, shape: th.Interval(0, np.inf if shape >= 0 else -scale / shape),
    )
    def excess(x, scale, shape):
        return -np.log(scale) - (1 + 1 / shape) * np.log(1 + shape * x / scale)

    x = scipy.stats.genpareto.rvs(0.2, 0, 2 * unit, count, random_state=1)
    assert th.fit(x, excess).params == pytest.approx(th.fit(x, "gpd").params, rel=1e-5)


def test_a_function_that_refuses_far_values_still_has_intervals():
    x = np.random.default_rng(0).normal(1, 1, 25)

    def loglik(mu):
        if abs(mu) > 500:
            raise ValueError("out of the calibrated range")
        return -((x - mu) ** 2) / 2

    assert th.maximize(loglik, {"mu": 0.0}).confint()["mu"] == pytest.approx(x.mean() + np.array([-1, 1]) * 0.391993)


def test_a_function_that_is_noisy_everywhere_keeps_its_finite_limits():
    x = np.random.default_rng(0).exponential(900, 60)

    def loglik(scale):
        return (-np.log(float(scale)) - x / scale).astype(np.float32)

    found = th.maximize(loglik, {"scale": 500.0}, bounds={"scale": th.positive}).confint()["scale"]
    assert found == pytest.approx(1 / np.array(th.fit(x, "exponential").confint()["rate"][::-1]), rel=2e-3)
