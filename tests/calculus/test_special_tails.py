"""The log distribution functions against mpmath, in both tails, with three derivatives."""

import math
from itertools import product

import mpmath as mp
import numpy as np
import pytest
from calculus.mpmath_reference import check

from thetahat.calculus import graph, special
from thetahat.calculus.derive import partials
from thetahat.calculus.primitive import CALL, lower
from thetahat.calculus.source import evaluator

DIGITS = 130


def continued(first, term):
    """`first + a1 / (b1 + a2 / (b2 + ...))`, by Lentz's method, where `term(n)` is `(an, bn)`."""
    value = c = first
    d, n, settled = 0, 0, 0
    while settled < 2:
        n += 1
        a, b = term(n)
        d, c = 1 / (b + a * d), b + a / c
        value *= c * d
        settled = settled + 1 if abs(c * d - 1) < 1000 * mp.eps else 0
    return value


def both_tails(log_p, is_lower):
    other = mp.log1p(-mp.exp(log_p))
    return (log_p, other) if is_lower else (other, log_p)


def gamma_tails(a, x):
    """From DLMF 8.5.1 and 8.9.2."""
    kernel = a * mp.log(x) - x - mp.loggamma(a)
    if x < a + 20 + 10 * mp.sqrt(a):
        return both_tails(kernel + mp.log(mp.hyp1f1(1, a + 1, x, maxterms=10**6) / a), True)
    return both_tails(kernel - mp.log(continued(x + 1 - a, lambda n: (n * (a - n), x + 2 * n + 1 - a))), False)


def beta_tails(a, b, x, y):
    """From DLMF 8.17.22."""
    x, y = x / (x + y), y / (x + y)
    if x > (a + 1) / (a + b + 2):
        return beta_tails(b, a, y, x)[::-1]

    def term(n):
        m = n // 2
        return (-(a + m) * (a + b + m) if n % 2 else m * (b - m)) * x / ((a + n - 1) * (a + n)), 1

    kernel = a * mp.log(x) + b * mp.log(y) + mp.loggamma(a + b) - mp.loggamma(a) - mp.loggamma(b)
    return both_tails(kernel - mp.log(a * continued(mp.mpf(1), term)), True)


def student_tails(z, t):
    return both_tails(beta_tails(1 / (2 * t), mp.mpf(0.5), 1, t * z * z)[0] - mp.log(2), z < 0)


def count_tails(k, mean, t):
    return beta_tails(1 / t, k + 1, 1, mean * t)


def check_both(functions, exact, points, **options):
    points, known = list(points), {}

    def tail(side):
        def value(*point):
            if point not in known:
                known[point] = exact(*point)
            return known[point][side]

        return value

    for side, function in enumerate(functions):
        check(
            function,
            tail(side),
            points,
            **{"digits": DIGITS, "floor": 0, "scales": lambda *point: point} | options,
        )


GAMMA = (special.log_gammainc, special.log_gammaincc)
BETA = (special.log_betainc, special.log_betaincc)
STUDENT = (special.student_t_logcdf, special.student_t_logsf)


def test_incomplete_gamma():
    points = product([1e-6, 0.09, 0.7, 3.2, 12, 400], [1e-20, 0.2, 2.9, 3.1, 11, 450, 1e5])
    check_both(GAMMA, gamma_tails, points)


def test_incomplete_gamma_at_large_shapes():
    points = [(a, a + z * math.sqrt(a)) for a, z in [(1e4, -0.3), (1e4, 2), (1e8, 30), (1e12, 400)]]
    check_both(GAMMA, gamma_tails, [*points, (1e12, 4), (1e6, 9e5)])


def uniform_gamma_tails(a, x):
    """Temme's expansion (DLMF 8.12.3-8), whose next term is `a**-1.5`."""
    eta = mp.sign(x - a) * mp.sqrt(2 * (x / a - 1 - mp.log(x / a)))
    correction = mp.npdf(eta * mp.sqrt(a)) / mp.sqrt(a) * (a / (x - a) - 1 / eta)
    return mp.log(mp.ncdf(eta * mp.sqrt(a)) - correction), mp.log(mp.ncdf(-eta * mp.sqrt(a)) + correction)


def test_incomplete_gamma_near_the_middle_of_a_huge_shape():
    # One rounding of x moves these tails by 1e-10.
    points = [(1e12, 1e12 + z * 1e6) for z in (-6, -0.5, 0.01, 3)]
    check_both(GAMMA, uniform_gamma_tails, points, scales=lambda a, x: (1e6, 1e6), slack=100)


def at_odds(function):
    return lambda a, b, odds: function(a, b, odds, 1.0)


def test_incomplete_beta():
    points = [
        *product([1e-6, 0.6, 3.3, 70], [1e-5, 2, 6.5], [1e-9, 0.3, 0.99, 40]),
        *[(300, 500, 0.62), (1e5, 2e5, 0.05), (2, 1e12, 1e-12), (1e12, 3.5, 1e11), (0.01, 1e9, 1e-4)],
    ]
    check_both(map(at_odds, BETA), lambda a, b, odds: beta_tails(a, b, odds, 1), points)


def test_student_t():
    points = product([-400, -6, -0.4, 0, 1.5], [0, 1e-9, 1e-3, 0.019, 0.021, 0.3, 1, 50])
    check_both(STUDENT, student_tails, points, scales=lambda z, t: (1 + abs(z), t + 1 / (1 + z * z)))


@pytest.mark.parametrize("k", [0, 1, 7, 300])
def test_negative_binomial(k):
    functions = (special.negative_binomial_logcdf, special.negative_binomial_logsf)
    check_both(
        [lambda mean, t, function=function: function(k, mean, t) for function in functions],
        lambda mean, t: count_tails(k, mean, t),
        product([1e-3, 0.9, 6, 280, 1e5], [0, 1e-9, 1e-3, 0.015, 0.03, 4]),
        scales=lambda mean, t: (mean, t + 1 / (1 + k + mean)),
    )


def test_incomplete_beta_near_the_middle_of_huge_shapes():
    a, b, odds = 1e12, 3e11, 1e12 / 3e11 * (1 - 2e-6)
    with mp.workdps(40):
        a, b, v = mp.mpf(a), mp.mpf(b), mp.log(odds)
        constant = mp.loggamma(a + b) - mp.loggamma(a) - mp.loggamma(b)
        span = mp.linspace(v - 3e-5, v, 8)
        truth = mp.log(mp.quad(lambda u: mp.exp(constant + a * u - (a + b) * mp.log1p(mp.exp(u))), span))
    assert special.log_betainc(float(a), float(b), odds, 1.0) == pytest.approx(float(truth), rel=1e-9)


def test_the_upper_beta_tail_is_the_lower_one_mirrored():
    def mirrored(a, b, x):
        return special.log_betainc(b, a, 1 - x, x)

    points = [(2.5, 40, 0.01), (2.5, 40, 0.3), (0.3, 0.2, 0.5), (9, 9, 0.75)]
    check(mirrored, lambda a, b, x: beta_tails(a, b, x, 1 - x)[1], points, digits=DIGITS)


def test_the_ends_of_the_support_are_certain_and_flat():
    t = graph.variable("t")
    x = graph.column("x")
    cases = [
        (special.log_gammainc(t, x), special.log_gammaincc(t, x), [0, np.inf]),
        (special.log_betainc(t, 2.0, x, 1 - x), special.log_betaincc(t, 2.0, x, 1 - x), [0, 1]),
        (special.student_t_logcdf(x, t), special.student_t_logsf(x, t), [-np.inf, np.inf]),
        (
            special.negative_binomial_logcdf(x, 2.0, t),
            special.negative_binomial_logsf(x, 2.0, t),
            [-1, np.inf],
        ),
    ]
    for lower_tail, upper_tail, ends in cases:
        for tail, values in ((lower_tail, [-np.inf, 0]), (upper_tail, [0, -np.inf])):
            found = evaluator([x, t], list(partials(tail, [t], 2).values()))(ends, 0.7)
            np.testing.assert_array_equal(found, [values, [0, 0], [0, 0]])


def test_both_tails_and_all_their_derivatives_are_one_call():
    inputs = [graph.variable("a"), graph.variable("x")]
    outputs = [output for tail in GAMMA for output in partials(tail(*inputs), inputs, 2).values()]
    assert sum(node.op is CALL for node in graph.walk(lower(outputs))) == 1


@pytest.mark.parametrize(
    ("function", "parameters"),
    [
        (lambda x, a: special.log_gammaincc(a, x), [0.05, 4, 900]),
        (lambda x, a: special.log_betainc(a, 7.0, x, 3.0), [0.05, 4, 900]),
        (lambda x, t: special.student_t_logcdf(x - 3, t), [0, 0.01, 2]),
        (lambda x, t: special.negative_binomial_logcdf(np.floor(x), 4.0, t), [0, 0.01, 2]),
    ],
)
def test_a_batch_of_long_columns_agrees_with_single_numbers(function, parameters):
    inputs = [graph.column("x"), graph.variable("parameter")]
    run = evaluator(inputs, list(partials(function(*inputs), inputs[1:], 2).values()))
    x = np.random.default_rng(0).lognormal(1, 1.5, 1000)
    batch = np.array(run(x, np.array(parameters)[:, None]))
    np.testing.assert_allclose(function(x, np.array(parameters)[:, None]), batch[0], rtol=1e-10)
    for (i, parameter), row in product(enumerate(parameters), range(0, 1000, 111)):
        np.testing.assert_allclose(batch[:, i, row], run(x[row], parameter), rtol=1e-8)


def test_nan_and_empty_columns_pass_through():
    for function in (*GAMMA, *STUDENT):
        assert np.isnan(function(np.array([np.nan, 1.0]), np.array([1.0, np.nan]))).all()
        assert function(np.empty(0), 2.0).shape == (0,)


def test_the_gamma_tail_reaches_the_largest_numbers():
    assert special.log_gammaincc(2.0, 1e300) == pytest.approx(-1e300, rel=1e-15)
