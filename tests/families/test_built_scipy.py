"""SciPy's distributions as families."""

import pickle

import numpy as np
import pytest
from scipy import optimize, stats
from scipy.stats._distr_params import distcont, distdiscrete

import thetahat as th
from thetahat.families.distribution import Distribution
from thetahat.families.scipy_laws import adapt
from thetahat.families.scipy_laws.densities import DENSITIES, TAILS
from thetahat.families.scipy_laws.twins import SAME_FORMULAS, TWINS
from thetahat.likelihood.model import Model

SHAPES = {name: shapes for name, shapes in (*distcont, *distdiscrete) if isinstance(name, str)}
GENERIC = ["genlogistic", "maxwell", "truncexpon", "anglit", "genhalflogistic", "skellam", "boltzmann"]


def example(name):
    family = adapt(getattr(stats, name))
    placing = (2.0,) if family.discrete else (0.4, 1.0 if family.period else 1.7)
    return family, dict(zip(family.names, map(float, (*SHAPES[name], *placing)), strict=True))


def frozen(name, params):
    return getattr(stats, name)(**params)


@pytest.mark.parametrize("name", [*TWINS, *SAME_FORMULAS, *GENERIC])
def test_it_is_the_same_law(name):
    family, params = example(name)
    ours, theirs = Distribution(family, params), frozen(name, params)
    shares = np.array([0.03, 0.41, 0.93])
    x = theirs.ppf(shares)
    np.testing.assert_allclose(ours.logpdf(x), (theirs.logpmf if family.discrete else theirs.logpdf)(x), 1e-9)
    if not family.period:
        np.testing.assert_allclose(ours.cdf(x), theirs.cdf(x), rtol=1e-8)
        np.testing.assert_allclose(ours.sf(x), theirs.sf(x), rtol=1e-8, atol=1e-15)
        np.testing.assert_allclose(ours.ppf(shares), x, rtol=1e-7)
    if family.working:
        with np.errstate(all="ignore"):
            inner = family.to_working(**params)
            assert family.from_working(**inner) == pytest.approx(params)
            np.testing.assert_allclose(family.working.logpdf(x, **inner), ours.logpdf(x), rtol=1e-9)
        assert all(inner[key] == pytest.approx(params[key]) for key in inner.keys() & params.keys())


@pytest.mark.parametrize("name", ["genlogistic", "maxwell", "beta", "nakagami", "genhalflogistic", "moyal"])
def test_no_nearby_point_is_higher(name):
    law = getattr(stats, name)
    shapes = {"beta": (2.5, 4.0), "genhalflogistic": (0.3,)}.get(name, SHAPES[name])
    x = law.rvs(*shapes, 5000, 20, size=300, random_state=0)
    fit = th.fit(x, law)
    assert list(fit.params) == [*(law.shapes or "").replace(",", " ").split(), "loc", "scale"]
    assert fit.loglik == pytest.approx(law.logpdf(x, **fit.params).sum(), abs=1e-8)
    for start in (list(fit.params.values()), [*shapes, 5000, 20]):
        assert optimize.minimize(law.nnlf, start, (x,), method="Nelder-Mead").fun > -fit.loglik - 1e-8


def test_numerical_standard_errors_match_exact_ones():
    class Weibull(stats.rv_continuous):
        def _pdf(self, x, c):
            return c * x ** (c - 1) * np.exp(-(x**c))

        def _cdf(self, x, c):
            return -np.expm1(-(x**c))

    x = stats.weibull_min.rvs(2.5, 10, 3, size=200, random_state=0)
    data = th.Censored(np.minimum(x, 14), np.where(x < 14, x, np.inf))
    found, exact = th.fit(data, Weibull(a=0, name="mine")), th.fit(data, stats.weibull_min)
    assert found.params == pytest.approx(exact.params, rel=1e-7)
    # Each fit takes its Hessian a millionth of a standard error short of the peak, on a side of its own.
    assert found.se == pytest.approx(exact.se, rel=1e-5)
    with np.errstate(all="ignore"):
        surfaces = (Model(fit._task, plain=True) for fit in (found, exact))
        differenced, derived = (surface.objective(surface.point(exact.params))[4:] for surface in surfaces)
    assert differenced == pytest.approx(derived, rel=1e-8)


@pytest.mark.parametrize("fixed", [{"loc": 0}, {"scale": 2.5}, {"a": 3}, {"loc": 0, "scale": 2.5}])
def test_fixed_values_under_scipy_names(fixed):
    x = stats.gamma.rvs(3, 0.5, 2, size=100, random_state=0)
    theirs = stats.gamma.fit(x, **{f"f{name}": value for name, value in fixed.items()})
    fit = th.fit(x, stats.gamma, fixed=fixed)
    assert list(fit.params.values()) == pytest.approx(theirs, rel=2e-3, abs=1e-3)
    assert fit.loglik > -stats.gamma.nnlf(theirs, x) - 1e-9


@pytest.mark.parametrize("name", ["uniform", "truncexpon", "bradford", "pareto"])
def test_an_end_on_a_data_value_still_covers_it(name):
    for seed in range(8):
        x = frozen(name, example(name)[1]).rvs(200, seed)
        fit = th.fit(x, getattr(stats, name))
        assert fit.status == "boundary"
        assert fit.distribution.support()[0] == pytest.approx(x.min())
        assert fit.distribution.logpdf(x).sum() == pytest.approx(fit.loglik)


def test_counts_keep_loc_at_zero():
    x = stats.nbinom.rvs(2.5, 0.3, size=300, random_state=0)
    fit, ours = th.fit(x, stats.nbinom), th.fit(x, "negative_binomial")
    assert (fit.params["loc"], fit.params["n"]) == (0, pytest.approx(ours.params["size"]))
    x = stats.dlaplace.rvs(0.7, size=300, random_state=0)
    assert th.fit(x, stats.dlaplace).params["a"] == pytest.approx(np.arcsinh(1 / np.abs(x).mean()))


def test_whole_shapes():
    x = stats.zipfian.rvs(1.2, 12, size=500, random_state=0)
    assert th.fit(x, stats.zipfian).params["n"] == x.max()
    x = stats.erlang.rvs(4, 0, 2, size=200, random_state=0)
    best = max(range(1, 12), key=lambda a: stats.gamma.logpdf(x, a, 0, x.mean() / a).sum())
    assert th.fit(x, stats.erlang, fixed={"loc": 0}).params["a"] == best


def test_a_peak_between_every_two_values():
    x = stats.dweibull.rvs(2.0, 1, 3, size=100, random_state=4)
    assert th.fit(x, stats.dweibull).loglik > stats.dweibull.logpdf(x, 2.0, 1, 3).sum()


def test_it_pickles():
    assert pickle.loads(pickle.dumps(adapt(stats.maxwell))) is adapt(stats.maxwell)


@pytest.mark.parametrize(
    ("given", "words"),
    [(stats.gamma(2.0), "frozen"), (stats.multivariate_normal, "one variable"), (stats.poisson_binom, "list")],
)
def test_refusals(given, words):
    with pytest.raises(th.DataError, match=words):
        th.fit([1.0, 2.0], given)


def test_a_limit_that_is_higher_than_an_interior_peak_wins():
    x = stats.loggamma.rvs(1.0, size=12, random_state=10)
    fit = th.fit(x, stats.loggamma)
    assert fit.status == "boundary"
    assert fit.loglik == pytest.approx(stats.expon(*stats.expon.fit(-x)).logpdf(-x).sum())


@pytest.mark.parametrize("name", DENSITIES)
def test_a_rewritten_density_is_scipys(name):
    law, shapes = getattr(stats, name), SHAPES[name]
    x = law.ppf([0.01, 0.3, 0.6, 0.99], *shapes)
    theirs = law.logpmf if isinstance(law, stats.rv_discrete) else law.logpdf
    assert DENSITIES[name](x, *map(np.float64, shapes)) == pytest.approx(theirs(x, *shapes), abs=1e-9)


@pytest.mark.parametrize("name", TAILS)
def test_rewritten_tails_are_scipys(name):
    family, params = example(name)
    shares, ours, theirs = np.array([1e-3, 0.02, 0.3, 0.999]), family.law(params), frozen(name, params)
    x = theirs.ppf(shares)
    assert ours.cdf(x) == pytest.approx(theirs.cdf(x))
    assert ours.sf(x) == pytest.approx(theirs.sf(x))
    assert ours.ppf(shares) == pytest.approx(x)


def test_a_corner_that_moves_with_two_parameters_is_followed():
    x = stats.loglaplace(3.0, 5.0, 2.0).rvs(101, np.random.default_rng(0))
    fit = th.fit(x, stats.loglaplace)
    # Given the threshold, the logarithms are a Laplace sample, whose estimate is known.
    logs = np.log(x - (x.min() - np.geomspace(0.01, 10, 4000))[:, None])
    spread = np.abs(logs - np.median(logs, axis=1)[:, None]).mean(axis=1)
    best = (-len(x) * (np.log(2 * spread) + 1) - logs.sum(axis=1)).max()
    assert fit.status == "maximum"
    assert fit.loglik == pytest.approx(best, abs=1e-5)


def test_a_shape_that_ceases_to_matter_is_a_limit():
    x = stats.crystalball(1.0, 100).rvs(300, np.random.default_rng(1))
    fit = th.fit(x, stats.crystalball)
    assert (fit.status, fit.params["m"]) == ("boundary", np.inf)
    assert fit.loglik > stats.crystalball.logpdf(x, *stats.crystalball.fit(x)).sum() - 1e-6
    assert fit.distribution.logpdf(x).sum() == pytest.approx(fit.loglik, abs=1e-2)
    assert fit.distribution.cdf(fit.distribution.ppf(0.01)) == pytest.approx(0.01, rel=1e-3)


@pytest.mark.parametrize("given", [{"fixed": {"c": -1}}, {"bounds": {"c": (-1, None)}}])
def test_genpareto_at_shape_minus_one_is_the_uniform(given):
    x = np.random.default_rng(0).uniform(3, 5, 30)
    fit = th.fit(x, stats.genpareto, **given)
    assert fit.status == "boundary"
    assert fit.params == pytest.approx({"c": -1, "loc": x.min(), "scale": np.ptp(x)})
    assert fit.loglik == pytest.approx(-30 * np.log(np.ptp(x)))


def test_an_urn_has_one_count_estimated_at_a_time():
    x = stats.hypergeom(21, 18, 11).rvs(200, np.random.default_rng(1))
    with pytest.raises(th.DataError, match="needs to know"):
        th.fit(x, stats.hypergeom)
    best = max(range(18, 60), key=lambda total: stats.hypergeom.logpmf(x, total, 18, 11).sum())
    assert th.fit(x, stats.hypergeom, fixed={"n": 18, "N": 11}).params["M"] == best
