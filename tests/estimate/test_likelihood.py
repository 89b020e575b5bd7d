"""Fits against a likelihood written out with SciPy's distributions."""

import numpy as np
import pytest
from scipy import differentiate, stats

import thetahat as th

INF = np.inf


def _mixed_rows(rng, x):
    kind, width = rng.integers(0, 4, len(x)), rng.uniform(0.1, 0.6, len(x))
    lower = np.choose(kind, [x, x * (1 - width), np.full_like(x, -INF), x * (1 - width)])
    return lower, np.choose(kind, [x, np.full_like(x, INF), x * (1 + width), x * (1 + width)])


@pytest.mark.parametrize(
    "options", [{}, {"fixed": {"shape": 2.0}}, {"bounds": {"shape": (0.1, 50)}}, {"start": {"scale": 1e6}}]
)
@pytest.mark.parametrize(("family", "law"), [("weibull", stats.weibull_min), ("gamma", stats.gamma)])
def test_every_kind_of_row_at_once(family, law, options):
    rng = np.random.default_rng(0)
    x = law(1.8, scale=40).rvs(120, random_state=rng)
    (lower, upper), weights = _mixed_rows(rng, x), rng.integers(1, 4, 120)
    entry, exit_ = x * rng.uniform(0, 0.7, 120), np.where(rng.random(120) < 0.5, INF, 3 * x)

    def loglik(shape, scale):
        frozen = law(shape, scale=scale)
        inside = frozen.cdf(np.minimum(upper, exit_)) - frozen.cdf(np.maximum(lower, entry))
        seen = np.where(lower == upper, frozen.pdf(x), inside)
        return weights @ np.log(seen / (frozen.cdf(exit_) - frozen.cdf(entry)))

    fit = th.fit(th.Censored(lower, upper), family, weights=weights, truncation=(entry, exit_), **options)
    assert (fit.status, fit.n) == ("maximum", weights.sum())
    assert fit.loglik == pytest.approx(loglik(**fit.params), abs=1e-8)
    errors = np.array([fit.se[name] for name in fit.free])

    def in_errors(steps):
        return loglik(**fit.params | {k: fit.params[k] + s for k, s in zip(fit.free, steps * errors, strict=True)})

    def vectorised(steps):
        return np.apply_along_axis(in_errors, 0, steps)

    accuracy = {"initial_step": 0.1, "maxiter": 1, "order": 4}
    origin = np.zeros(len(errors))
    assert differentiate.jacobian(vectorised, origin, **accuracy).df == pytest.approx(origin, abs=1e-5)
    hessian = differentiate.hessian(vectorised, origin, **accuracy).ddf
    assert fit.cov == pytest.approx(np.linalg.inv(-hessian) * errors * errors[:, None], rel=1e-4)


def test_closed_forms_are_exact():
    assert th.fit([1, 0, 0], "bernoulli").params == {"p": 1 / 3}
    assert th.fit([1, 2, 6], "poisson").params == {"rate": 3.0}
    assert th.fit([1.0, 3.0], "normal", fixed={"mu": 1.0}).params == {"mu": 1.0, "sigma": np.sqrt(2)}
    assert th.fit([3, 4], "binomial", fixed={"trials": [4, 6]}).params["p"] == pytest.approx(0.7, rel=1e-15)
    censored = th.fit(th.Censored.right([1.0, 2.0, 5.0], event=[1, 1, 0]), "exponential")
    assert (censored.params["rate"], censored.se["rate"]) == pytest.approx((0.25, 0.25 / np.sqrt(2)))


def test_the_criteria_count_only_what_was_estimated():
    fit = th.fit([1.0, 2.0, 4.0, 7.0, 8.0], "gamma", fixed={"shape": 2.0})
    assert (fit.aic, fit.aicc, fit.bic) == pytest.approx(np.array([2, 2 + 4 / 3, np.log(5)]) - 2 * fit.loglik)


def test_with_everything_fixed_the_likelihood_is_evaluated():
    fit = th.fit([1.0, 2.0], "gamma", fixed={"shape": 2.0, "scale": 3.0})
    assert (fit.free, fit.loglik) == ((), pytest.approx(stats.gamma.logpdf([1, 2], 2, scale=3).sum()))


def test_a_very_narrow_interval_counts_as_its_density():
    x = np.random.default_rng(0).gamma(3.0, size=30)
    upper = x + 1e-12
    narrow, exact = th.fit(th.Censored(x, upper), "gamma"), th.fit(x, "gamma")
    assert narrow.params == pytest.approx(exact.params, rel=1e-9)
    assert narrow.loglik == pytest.approx(exact.loglik + np.log(upper - x).sum(), abs=1e-8)


def test_an_interval_far_in_the_upper_tail_keeps_its_probability():
    fit = th.fit(th.Censored([50.0], [51.0]), "normal", fixed={"mu": 0.0, "sigma": 1.0})
    assert fit.loglik == pytest.approx(stats.norm.logsf(50))


def test_bins_are_weighted_intervals():
    edges, counts = [0, 1, 2, 4, INF], [5, 9, 0, 3]
    fit = th.fit(th.binned(edges, counts), "weibull")
    assert fit.n == 17
    assert fit.loglik == pytest.approx(counts @ np.log(np.diff(fit.distribution.cdf(edges))))


@pytest.mark.parametrize("unit", [1e-300, 1e-9, 14_000, 1e300])
def test_units_do_not_matter(unit):
    x = th.FAMILIES["gev"].sample(60, {"loc": 10, "scale": 2, "shape": 0.1}, 0)
    plain, scaled = th.fit(x, "gev"), th.fit(x * unit, "gev")
    for name, factor in {"loc": unit, "scale": unit, "shape": 1}.items():
        assert scaled.params[name] / factor == pytest.approx(plain.params[name], rel=1e-9)
        assert scaled.se[name] / factor == pytest.approx(plain.se[name], rel=1e-6)


@pytest.mark.parametrize("family", ["gev", "weibull", "student_t", "gamma", "negative_binomial"])
def test_a_large_sorted_sample_is_its_tally(family):
    x = np.sort(np.random.default_rng(0).negative_binomial(5, 0.2, 60_000) + 1.0)
    values, counts = np.unique(x, return_counts=True)
    large, small = th.fit(x, family), th.fit(values, family, weights=counts)
    assert large.params == pytest.approx(small.params, rel=1e-8)
    assert large.loglik == pytest.approx(small.loglik, abs=1e-6)


@pytest.mark.parametrize("weighted", [False, True])
def test_rows_that_share_their_limits_count_in_full(weighted):
    rng = np.random.default_rng(5)
    life = 3 * rng.weibull(1.7, 3000)
    lower, upper = np.minimum(np.floor(life), 4), np.where(life < 4, np.floor(life) + 1, np.inf)
    lower[:50] = upper[:50] = life[:50]
    weights = rng.uniform(0.5, 2, 3000) if weighted else None
    entry = np.where(lower >= 2, rng.choice([0.5, 1.0], 3000), 0.0)
    fit = th.fit(th.Censored(lower, upper), "weibull", weights=weights, truncation=(entry, None))
    law = stats.weibull_min(fit.params["shape"], scale=fit.params["scale"])
    rows = np.log(np.where(lower == upper, law.pdf(life), law.sf(lower) - law.sf(upper))) - law.logsf(entry)
    assert fit.loglik == pytest.approx(rows.sum() if weights is None else weights @ rows, rel=1e-11)
