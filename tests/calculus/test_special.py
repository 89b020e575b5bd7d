"""Each primitive against mpmath: its value and three derivatives, called plainly and traced."""

import subprocess
import sys
from itertools import product

import mpmath as mp
import numpy as np
import pytest
from calculus.mpmath_reference import check, exact_partial, on_floats
from scipy import special as sc

from thetahat.calculus import graph, special
from thetahat.calculus.derive import partials
from thetahat.calculus.primitive import primitive
from thetahat.calculus.source import evaluator

SHAPES = [0, 1e-12, -1e-8, 1e-4, -0.011, 0.019, 0.021, -0.1, 0.3]


def test_a_wrong_slope_is_noticed():
    with pytest.raises(AssertionError, match=r"order \[1\]"):
        check(primitive(lambda x: 1.000001 * np.exp(x))(lambda x: np.exp(x)), mp.exp, [1.0])


def test_shaped_log():
    points = [*product([-3, 0.3, 2.4, 2.8, 9], SHAPES), (1e10, 2), (1e6, 1e-7)]
    check(special.shaped_log, lambda z, s: mp.log1p(s * z) / s, points, floor=1e-3)


def test_shaped_exp():
    points = [*product([-30, 0.3, 2.4, 2.8, 200], SHAPES), (1e6, 1e-7)]
    check(special.shaped_exp, lambda z, s: mp.expm1(s * z) / s, points, floor=1e-3)


def test_log1pmx():
    points = [-1 + 1e-12, -0.11, -0.09, -1e-9, 1e-30, 1e-3, 0.099, 0.101, 4, 1e12]
    check(special.log1pmx, lambda u: mp.log1p(u) - u, points, floor=0, digits=300)


def test_log1mexp():
    points = [-1e-30, -1e-9, -0.6, -0.8, -40, -600, -1e5]
    check(special.log1mexp, lambda a: mp.log1p(-mp.exp(a)), points, floor=0)


@pytest.mark.parametrize(
    ("function", "exact"),
    [(special.softplus, lambda z: mp.log1p(mp.exp(z))), (special.expit, lambda z: 1 / (1 + mp.exp(-z)))],
)
def test_logistic_functions(function, exact):
    check(function, exact, [-800, -300, -40, -1, 0.01, 3, 40, 300, 800], floor=0, digits=500)
    check(function, exact, [0], floor=1e-10)


def test_logaddexp():
    points = [(0.5, 0.5), (-1, 2), (-1e5, -1e5 + 30), (3, -60), (900, 0), (-900, 1)]
    check(special.logaddexp, lambda a, b: mp.log(mp.exp(a) + mp.exp(b)), points)


def test_logaddexp_ignores_an_impossible_term():
    a, b = inputs = [graph.variable("a"), graph.variable("b")]
    run = evaluator(inputs, list(partials(special.logaddexp(a, b), inputs, 2).values()))
    assert run(-np.inf, -3.0) == (-3, 0, 1, 0, 0, 0)
    assert run(-3.0, -np.inf) == (-3, 1, 0, 0, 0, 0)
    assert run(-np.inf, -np.inf)[0] == -np.inf


def test_log1mexp_exp():
    def exact(z):
        return mp.log1p(-mp.exp(-mp.exp(z))) if z > 0 else mp.log(-mp.expm1(-mp.exp(z)))

    points = [-800, -100, -39, -20, -7.7, -7.5, -1, 0, 2, 6]
    check(special.log1mexp_exp, exact, points, floor=0, digits=500)
    check(special.log1mexp_exp, lambda z: 0, [7.5, 800], floor=0)


def test_products_with_logs():
    check(special.xlogy, lambda x, y: x * mp.log(y), product([-2, 3e5], [1e-20, 0.4, 1e9]))
    check(special.xlog1py, lambda x, y: x * mp.log1p(y), product([-2, 3e5], [-0.999, 1e-10, 1e9]))


@pytest.mark.parametrize(("function", "edge"), [(special.xlogy, 0.0), (special.xlog1py, -1.0)])
def test_a_zero_count_makes_the_edge_reachable(function, edge):
    x, y = graph.column("x"), graph.variable("y")
    outputs = list(partials(function(x, y), [y], 3).values())
    assert evaluator([x, y], outputs)(0.0, edge) == on_floats([x, y], outputs)(0.0, edge) == (0, 0, 0, 0)
    assert function(1.0, edge) == -np.inf


def test_gamma_functions():
    points = [1e-12, 1e-3, 0.7, 3, 7.9, 40, 1e6, 1e12]
    check(special.gammaln, mp.loggamma, points, floor=0)
    check(special.digamma, mp.digamma, points, floor=0)


def test_betaln():
    points = product([1e-12, 0.02, 2.5, 150, 1e6, 1e12], [1e-9, 0.6, 30, 1e9])
    check(special.betaln, lambda a, b: mp.loggamma(a) + mp.loggamma(b) - mp.loggamma(a + b), points, floor=0)


def test_stirling_remainder():
    def exact(t):
        return mp.loggamma(1 / t) + (1 / t - 0.5) * mp.log(t) + 1 / t - mp.log(2 * mp.pi) / 2

    check(special.stirling_remainder, exact, [1e-12, 1e-3, 0.124, 0.126, 0.5, 3, 1e4, 1e12], floor=0)
    check(special.stirling_remainder, exact, [0], floor=1e-10)


def exact_ratio(x, t):
    return mp.loggamma(1 / t + x) - mp.loggamma(1 / t) + x * mp.log(t)


def test_log_gamma_ratio():
    def floor(x, t, in_x, in_t):
        # The size that the derivative has at x near 1, for those that pass through 0 there.
        size = t if t < 0.01 and not in_t else 1
        return 0.1 * (size + 1e-9 * (not t)) * (1 + t) ** -in_t * (1 + x) ** -in_x

    ts = [1e-13, 1e-7, 0.015, 0.12, 0.13, 2, 1e8]
    check(special.log_gamma_ratio, exact_ratio, product([1e12], ts), floor=0, scales=lambda *point: point)
    points = product([0, 0.5, 3, 250, 1e6], ts)
    check(special.log_gamma_ratio, exact_ratio, [*points, (0.5, 0), (40, 0)], floor=floor, digits=220)


@pytest.mark.parametrize("t", [0.0, 1e-9, 0.3, 1e6])
def test_log_gamma_ratio_of_counts(t):
    x, v = graph.column("x"), graph.variable("t")
    counts = np.array([7.0, 0, 1, 2, 900])
    found = evaluator([x, v], list(partials(special.log_gamma_ratio(x, v), [v], 3).values()))(counts, t)
    with mp.workdps(180):
        truth = [[float(exact_partial(exact_ratio, (k, t), (0, n))) for k in counts] for n in range(4)]
    np.testing.assert_allclose(found, truth, rtol=1e-12, atol=1e-14)


def test_log_ndtr():
    points = [-1e6, -1e3, -101, -99, -30, -12.1, -11.9, -3, 0, 2, 9, 30]
    check(special.log_ndtr, lambda z: mp.log(mp.ncdf(z)), points, floor=0, digits=350)


def test_ndtr_and_its_inverse():
    check(special.ndtr, mp.ncdf, [-30, -2, 0.5, 6], floor=0)
    check(special.ndtri, lambda p: mp.sqrt(2) * mp.erfinv(2 * p - 1), [1e-12, 0.1, 0.6, 0.999], floor=0)


def log_i0(x):
    return mp.log(mp.besseli(0, x))


def test_bessel_functions():
    points = [1e-9, 0.19, 0.21, 3, 99, 101, 1e5, 1e12]
    check(special.log_i0e, lambda x: log_i0(x) - abs(x), [0, -0.1, -7, -300, *points], floor=1e-12)
    check(special.log_i0e, lambda x: log_i0(x) - x, points, floor=0)
    check(special.log_i0_sqrt, lambda s: log_i0(mp.sqrt(s)), np.square(points), floor=0)
    check(special.log_i0_sqrt, lambda s: log_i0(mp.sqrt(s)), [0], floor=1e-12)
    check(special.bessel_ratio, lambda x: mp.besseli(1, x) / mp.besseli(0, x), [-2, *points], floor=0)


def test_differences_at_a_tiny_step():
    points = list(product([1e-6, 1, 40, 1e9], [1e-12, 0.09, 5]))
    check(special.log_rising, lambda a, b: mp.loggamma(a + b) - mp.loggamma(a), points, floor=0)
    check(special.digamma_gap, lambda a, b: mp.digamma(a + b) - mp.digamma(a), points, floor=0)


LINE = [-2.3, -0.1, 0.7, 4.5]
PAIRS = [(0.4, 0.2), (2.5, 7)]
USERS_FUNCTIONS = [
    (np.logaddexp, lambda a, b: mp.log(mp.exp(a) + mp.exp(b)), PAIRS),
    (np.i0, lambda x: mp.besseli(0, x), LINE),
    (sc.gammaln, lambda x: mp.log(abs(mp.gamma(x))), [*LINE, -20.4]),
    (sc.loggamma, mp.loggamma, [0.7, 300]),
    (sc.gamma, mp.gamma, LINE),
    (sc.digamma, mp.digamma, LINE),
    (sc.betaln, lambda a, b: mp.log(mp.beta(a, b)), PAIRS),
    (sc.beta, mp.beta, PAIRS),
    (sc.expit, lambda z: 1 / (1 + mp.exp(-z)), LINE),
    (sc.log_expit, lambda z: -mp.log1p(mp.exp(-z)), LINE),
    (sc.logit, lambda p: mp.log(p / (1 - p)), [1e-9, 0.4, 0.999]),
    (sc.erf, mp.erf, LINE),
    (sc.erfc, mp.erfc, LINE),
    (sc.erfcx, lambda x: mp.erfc(x) * mp.exp(x * x), [*LINE, -20, 0, 1e6]),
    (sc.ndtr, mp.ncdf, LINE),
    (sc.log_ndtr, lambda z: mp.log(mp.ncdf(z)), LINE),
    (sc.ndtri, lambda p: mp.sqrt(2) * mp.erfinv(2 * p - 1), [0.2]),
    (sc.xlogy, lambda x, y: x * mp.log(y), PAIRS),
    (sc.xlog1py, lambda x, y: x * mp.log1p(y), PAIRS),
    (sc.i0, lambda x: mp.besseli(0, x), [*LINE, 0]),
    (sc.i1, lambda x: mp.besseli(1, x), [*LINE, 0]),
    (sc.i0e, lambda x: mp.besseli(0, x) * mp.exp(-abs(x)), [*LINE, 1e4]),
    (sc.i1e, lambda x: mp.besseli(1, x) * mp.exp(-abs(x)), [*LINE, 1e4]),
    (sc.gammainc, lambda a, x: mp.gammainc(a, 0, x, regularized=True), PAIRS),
    (sc.gammaincc, lambda a, x: 1 - mp.gammainc(a, 0, x, regularized=True), PAIRS),
    (sc.betainc, lambda a, b, x: mp.betainc(a, b, 0, x, regularized=True), [(2, 0.5, 0.3), (9, 20, 0.4)]),
    (sc.betaincc, lambda a, b, x: 1 - mp.betainc(a, b, 0, x, regularized=True), [(2, 0.5, 0.3)]),
    (sc.exprel, lambda u: mp.expm1(u) / u, [*LINE, 0, 1e-7]),
    (sc.boxcox, lambda x, power: (x**power - 1) / power, [*PAIRS, (3, 0), (3, -1e-6)]),
]


@pytest.mark.parametrize(
    ("function", "exact", "points"), USERS_FUNCTIONS, ids=[case[0].__name__ for case in USERS_FUNCTIONS]
)
def test_functions_that_users_call_are_traced(function, exact, points):
    check(function, exact, points, floor=1e-12)


def test_importing_leaves_scipy_special_alone():
    code = "import sys, thetahat.calculus.special; sys.exit('scipy.special' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
