"""Numerical derivatives against exact ones."""

import math
from itertools import combinations_with_replacement

import numpy as np
import pytest
import scipy

from thetahat.calculus import graph
from thetahat.calculus.derive import partials
from thetahat.calculus.lanes import Formula
from thetahat.calculus.special import gammaln
from thetahat.calculus.special.numerical import numerical


def jet(function, *args):
    symbols = [graph.variable(f"a{i}") for i in range(len(args))]
    value = function(*symbols)
    outputs = list(partials(value, symbols, 2).values())
    with np.errstate(all="ignore"):
        return np.array(np.broadcast_arrays(*Formula(symbols, outputs)(*args)))


@pytest.mark.parametrize("unit", [1e-9, 1.0, 1e9])
def test_derivatives_hold_in_any_units_and_beside_the_end_of_the_support(unit):
    def exact(x, shape, scale):
        return (shape - 1) * np.log(x / scale) - x / scale - gammaln(shape) - np.log(scale)

    found = numerical(lambda x, shape, scale: scipy.stats.gamma.logpdf(x, shape, scale=scale))
    args = np.array([1e-7, 0.3, 2.0, 40.0]) * unit, 2.5, 1.7 * unit
    # Changes for a relative change in each argument, which is how a search sees them.
    indices = [index for order in range(3) for index in combinations_with_replacement(range(3), order)]
    sizes = [math.prod((args[i] for i in index), start=np.ones(4)) for index in indices]
    np.testing.assert_allclose(jet(found, *args) * sizes, jet(exact, *args) * sizes, rtol=1e-7, atol=1e-7)


def test_a_narrow_feature_far_from_zero_is_resolved():
    def exact(x, loc):
        return -np.log1p((x - loc) ** 2)

    args = 1e6 + np.array([-3.0, 0.2, 5.0]), 1e6
    np.testing.assert_allclose(jet(numerical(exact), *args), jet(exact, *args), rtol=1e-6)


def test_on_the_end_of_a_domain_the_derivatives_are_one_sided():
    def exact(x, p):
        return np.log1p(p * x)

    found = numerical(lambda x, p: exact(x, p) if p >= 0 else np.nan * x)
    args = np.array([0.5, 2.0]), 0.0
    np.testing.assert_allclose(jet(found, *args), jet(exact, *args), rtol=1e-4, atol=1e-6)
