"""The search among SciPy's distributions, where their ends, corners and limits make it hard."""

import pickle
from itertools import combinations_with_replacement

import mpmath as mp
import numpy as np
import pytest
from scipy import optimize, stats

import thetahat as th
from thetahat.calculus import graph
from thetahat.calculus.derive import Derivative
from thetahat.calculus.source import evaluator
from thetahat.families.scipy_laws.densities import DENSITIES


def drawn(law, *params, size=200, seed=0):
    return law(*params).rvs(size, np.random.default_rng(seed))


def highest(cost, start):
    options = {"xatol": 1e-9, "fatol": 1e-11, "maxfev": 5000}
    return -optimize.minimize(cost, start, method="Nelder-Mead", options=options).fun


def exact_ncx2(x, df, nc):
    kernel = (x / 2) ** (df / 2 - 1) * mp.exp(-(x + nc) / 2)
    return kernel / 2 / mp.gamma(df / 2) * mp.hyp0f1(df / 2, nc * x / 4)


def exact_ncf(x, dfn, dfd, nc):
    a, b, share = dfn / 2, dfd / 2, dfn * x / (dfd + dfn * x)
    return share**a * (1 - share) ** b / x / mp.beta(a, b) * mp.exp(-nc / 2) * mp.hyp1f1(a + b, a, nc * share / 2)


def exact_nct(x, df, nc):
    y = nc * x / mp.sqrt(df + x * x)
    integral = mp.gamma(df + 1) * mp.exp(y * y / 4) * mp.pcfd(-df - 1, -y)
    constant = 2 * (df / 2) ** (df / 2) / mp.gamma(df / 2) / mp.sqrt(2 * mp.pi)
    return constant * mp.exp(-nc * nc / 2) * (df + x * x) ** (-(df + 1) / 2) * integral


def exact_gausshyper(x, a, b, c, z):
    return x ** (a - 1) * (1 - x) ** (b - 1) / (1 + z * x) ** c / mp.beta(a, b) / mp.hyp2f1(c, a, a + b, -z)


@pytest.mark.parametrize(
    ("name", "exact", "args"),
    [
        ("ncx2", exact_ncx2, (3.0, 2.5, 1.5)),
        ("ncx2", exact_ncx2, (900.0, 0.3, 800.0)),
        ("ncf", exact_ncf, (2.0, 3.0, 9.0, 4.0)),
        ("ncf", exact_ncf, (1e9, 0.2, 0.5, 3.0)),
        ("nct", exact_nct, (-2.0, 4.5, 3.0)),
        ("nct", exact_nct, (20.0, 1.5, 6.0)),
        ("gausshyper", exact_gausshyper, (0.7, 55.6, 23.1, 15.2, -0.99)),
        ("gausshyper", exact_gausshyper, (0.1, 0.2, 0.6, -3.3, 40.0)),
    ],
)
def test_sums_and_integrals_with_their_derivatives(name, exact, args):
    symbols = [graph.variable(f"v{i}") for i in range(len(args))]
    last = len(args) - 1
    for moved in [(), (0,), (1,), (last,), (0, last), (1, 1), (last - 1, last), (1, last, last)]:
        formula = DENSITIES[name](*symbols)
        for i in moved:
            formula = Derivative(symbols[i])(formula)
        with mp.workdps(30):
            truth = mp.diff(lambda *v: mp.log(exact(*v)), args, [moved.count(i) for i in range(len(args))])
        assert evaluator(symbols, [formula])(*args)[0] == pytest.approx(float(truth), rel=1e-6, abs=1e-8)


def test_an_end_that_moves_with_the_scale_alone():
    x = drawn(stats.anglit, 0, 6.5, size=2000)
    best = highest(lambda scale: stats.anglit.nnlf((0, *scale), x), [7.0])
    assert th.fit(x, stats.anglit, fixed={"loc": 0}).loglik == pytest.approx(best, abs=1e-7)


@pytest.mark.parametrize(("name", "shapes"), [("truncnorm", (0.1, 2)), ("truncweibull_min", (2.5, 0.25, 1.75))])
def test_a_cut_law_with_loc_known_ends_on_the_extremes(name, shapes):
    law = getattr(stats, name)
    x = drawn(law, *shapes, 0, 3)
    ends = np.array([x.min() - 1e-12, x.max() + 1e-12])
    best = highest(lambda p: law.nnlf((*p[:-1], *ends / p[-1], 0, p[-1]), x), [*shapes[:-2], 3])
    assert th.fit(x, law, fixed={"loc": 0}).loglik == pytest.approx(best, abs=1e-7)


def test_loguniform_with_loc_known():
    x = drawn(stats.loguniform, 0.1, 30)
    fit = th.fit(x, stats.loguniform, fixed={"loc": 0})
    assert fit.status == "not_unique"
    assert fit.loglik == pytest.approx(stats.loguniform.logpdf(x, x.min(), x.max()).sum())


@pytest.mark.parametrize("sign", [1, -1])
def test_truncnorm_tends_to_a_cut_exponential(sign):
    x = drawn(stats.truncpareto, 1, 9)
    fit = th.fit(sign * x, stats.truncnorm)
    best = highest(lambda p: stats.truncexpon.nnlf((np.ptp(x) / p[0] + 1e-12, x.min(), p[0]), x), [2.0])
    assert (fit.status, fit.params["a"]) == ("boundary", sign * np.inf)
    assert fit.loglik == pytest.approx(best, abs=1e-7)


@pytest.mark.parametrize("seed", range(4))
def test_the_trapezoid_has_the_best_pair_of_corners(seed):
    x = np.sort(drawn(stats.trapezoid, 0.45, 0.55, size=9, seed=seed))

    def cost(logs, c, d):
        low, high = x[0] - np.exp(logs[0]), x[-1] + np.exp(logs[1])
        with np.errstate(all="ignore"):
            heights = np.where(x < c, (x - low) / (c - low), np.where(x > d, (high - x) / (high - d), 1.0))
            return -np.log(2 * heights / (high - low + d - c)).sum()

    pairs = combinations_with_replacement(x, 2)
    best = max(-optimize.minimize(cost, [-2.0, -2.0], pair, tol=1e-8).fun for pair in pairs)
    fit = th.fit(x, stats.trapezoid)
    assert fit.loglik == pytest.approx(best, abs=1e-5)
    assert pickle.loads(pickle.dumps(fit)).distribution.logpdf(x).sum() == pytest.approx(best, abs=1e-5)


def test_a_fixed_shape_rules_out_a_part_of_the_family():
    x = drawn(stats.uniform, size=40)
    for law, fixed in ((stats.trapezoid, {"c": 0.3}), (stats.tukeylambda, {"lam": 0.5})):
        fit = th.fit(x, law, fixed=fixed)
        assert fit.loglik == pytest.approx(law.logpdf(x, **fit.params).sum(), abs=1e-3)


def test_tukeylambda_rests_on_the_extremes():
    x = drawn(stats.tukeylambda, 4.0)
    centre, half = (x.max() + x.min()) / 2, np.ptp(x) / 2 * (1 + 1e-12)
    best = highest(lambda p: stats.tukeylambda.nnlf((p[0], centre, p[0] * half), x), [4.0])
    assert th.fit(x, stats.tukeylambda).loglik == pytest.approx(best, abs=1e-6)


def test_a_cusp_rests_on_the_best_value():
    x = drawn(stats.gennorm, 0.6, size=300)
    beta = np.linspace(0.4, 0.9, 51)
    spread = np.array([(np.abs(x - x[:, None]) ** b).mean(1).min() for b in beta])
    scale = (beta * spread) ** (1 / beta)
    best = (len(x) * (stats.gennorm.logpdf(0, beta, 0, scale) - 1 / beta)).max()
    fit = th.fit(x, stats.gennorm)
    assert best <= fit.loglik < best + 0.01
    assert np.abs(x - fit.params["loc"]).min() < 1e-12


def test_a_hole_in_a_far_gap_is_no_estimate():
    for seed in range(3):
        with pytest.raises(th.NoMaximumError, match="closes on a value"):
            th.fit(drawn(stats.dgamma, 0.17, seed=seed), stats.dgamma)


def test_betanbinom_takes_a_real_n():
    x = drawn(stats.betanbinom, 8, 7.0, 1.7, size=2000)
    fit = th.fit(x, stats.betanbinom)
    assert fit.loglik > highest(lambda p: -stats.betanbinom.logpmf(x, 8, *p).sum(), [7.0, 1.7])
    assert fit.distribution.logpmf(x).sum() == pytest.approx(fit.loglik)
    assert fit.distribution.mean() == pytest.approx(x.mean(), rel=0.02)


def test_irwinhall():
    x = drawn(stats.irwinhall, 3, 0, 2, size=100)
    best = highest(lambda scale: stats.irwinhall.nnlf((3, 0, *scale), x), [2.1])
    fit = th.fit(x, stats.irwinhall, fixed={"loc": 0})
    assert (fit.params["n"], fit.loglik) == (3, pytest.approx(best))


def test_a_hole_finds_the_best_gap():
    for seed in range(12):
        x = np.sort(drawn(stats.dweibull, 2.0, seed=seed))
        best = max(
            highest(lambda p, x=x: stats.dweibull.nnlf(p, x), [2, loc, 1]) for loc in (x[97:102] + x[98:103]) / 2
        )
        assert th.fit(x, stats.dweibull).loglik > best - 1e-7


def test_powerlognorm_tends_to_the_weibull():
    x = drawn(stats.weibull_min, 2.0, seed=1)
    fit = th.fit(x, stats.powerlognorm)
    assert fit.loglik > -stats.weibull_min.nnlf(stats.weibull_min.fit(x), x) - 1e-7
    assert fit.distribution.logpdf(x).sum() == pytest.approx(fit.loglik)
