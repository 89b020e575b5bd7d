"""Series, sums and quadratures, and their derivatives, against mpmath."""

from itertools import product

import mpmath as mp
import numpy as np
import pytest
from calculus.mpmath_reference import check

from thetahat.calculus.special.circular import log_circular_mills
from thetahat.calculus.special.masses import log_negative_binomial_mass, log_poisson_mass
from thetahat.calculus.special.series import lerch_sum, log_zeta
from thetahat.calculus.special.sums import log_partial_sum


@pytest.mark.parametrize("first", [1.0, 7.0, 1e9])
def test_log_zeta(first):
    check(lambda s: log_zeta(s, first), lambda s: mp.log(mp.zeta(s, first)), [1.0001, 1.5, 4, 12, 60])


@pytest.mark.parametrize("first", [2, 30, 400])
def test_lerch_sum(first):
    def exact(p):
        with mp.extradps(first * 5):
            return (-mp.log1p(-p) - mp.fsum(p**k / k for k in range(1, first))) / p**first

    check(lambda p: lerch_sum(p, float(first)), exact, [1e-4, 0.01, 0.3, 0.87, 0.9, 1 - 1e-9], slack=10)


@pytest.mark.parametrize(("angle", "kappa"), list(product([0.0, 0.3, 3.1], [0.0, 2.0, 22.0, 1e4])))
def test_circular_mills(angle, kappa):
    with mp.workdps(20):
        places = angle + (mp.pi - angle) * np.array([0, 1e-4, 1e-3, 1e-2, 0.03, 0.1, 1])

        def moment(n):
            return mp.quad(lambda t: (fall := mp.cos(t) - mp.cos(angle)) ** n * mp.exp(kappa * fall), places)

        total, first, second = map(moment, range(3))
        expected = [mp.log(total), first / total, second / total - (first / total) ** 2]
    found = [log_circular_mills(angle, kappa, order=order) for order in range(3)]
    assert found == pytest.approx(list(map(float, expected)), rel=1e-9, abs=0)


@pytest.mark.parametrize("last", [1.0, 25.0])
def test_log_partial_sum(last):
    partial_sum = log_partial_sum(lambda k, c, a, b: c * np.sin(a * k) - b * b * k, 1, 2)
    check(
        lambda a, b: partial_sum(last, 2.0, a, b),
        lambda a, b: mp.log(mp.fsum(mp.exp(2 * mp.sin(a * k) - b * b * k) for k in range(int(last) + 1))),
        [(0.3, 0.2), (1.1, 0.7)],
    )


@pytest.mark.parametrize("x", [0.0, 3.0, 1e6, 1e13])
def test_masses_of_large_counts(x):
    means = [0.7 * x + 2, 1.00001 * x + 0.5, 9 * x + 1]
    check(lambda rate: log_poisson_mass(x, rate), lambda r: x * mp.log(r) - r - mp.loggamma(x + 1), means, slack=100)
    for mean, excess in product(means, [1e-12, 1e-3, 5.0]):
        with mp.workdps(60):
            size = 1 / mp.mpf(excess)
            expected = mp.log(mp.binomial(x + size - 1, x)) - size * mp.log1p(mean / size) - x * mp.log1p(size / mean)
        assert log_negative_binomial_mass(x, mean, excess) == pytest.approx(float(expected), rel=1e-10)
