"""The written-out special functions against mpmath."""

import mpmath as mp
import numpy as np
import pytest
import scipy.special

from thetahat.calculus import graph
from thetahat.calculus.elementary import LibraryOp
from thetahat.calculus.source import evaluator
from thetahat.calculus.special.inlined import inlined

EXACT = {
    "erfcx": lambda x: mp.erfc(x) * mp.exp(x * x),
    "log_ndtr": lambda z: mp.log(mp.ncdf(z)) if z < 0 else mp.log1p(-mp.ncdf(-z)),
    "i0e": lambda x: mp.besseli(0, x) * mp.exp(-abs(x)),
    "i1e": lambda x: mp.besseli(1, x) * mp.exp(-abs(x)),
}


def written_out(name):
    x = graph.variable("x")
    roots = inlined([getattr(scipy.special, name)(x)], {x})
    assert not any(isinstance(f.op, LibraryOp) for f in graph.walk(roots))
    return np.errstate(all="ignore")(lambda values: evaluator([x], roots)(values)[0])


@pytest.mark.parametrize("name", EXACT)
def test_values(name):
    sizes = np.concatenate([np.linspace(0, 20, 161), np.geomspace(1e-12, 1e12, 49)])
    x = np.concatenate([sizes, -sizes])
    with mp.workdps(60):
        exact = np.array([float(EXACT[name](mp.mpf(at))) for at in x])
    found, finite = written_out(name)(x), np.isfinite(exact)
    # Rounding x * x costs the normal functions this much.
    growth = 1 + np.minimum(x * x, 800) * (x < 0 if name == "erfcx" else x > 0 if name == "log_ndtr" else 0)
    assert np.all(abs(found[finite] - exact[finite]) <= (2e-15 * growth * abs(exact))[finite] + 1e-300)
    assert np.array_equal(found[~finite], exact[~finite])


@pytest.mark.parametrize("name", EXACT)
def test_infinities_and_nan(name):
    x = np.array([-np.inf, np.inf, np.nan])
    np.testing.assert_array_equal(written_out(name)(x), getattr(scipy.special, name)(x))
