"""SciPy's busiest functions as plain arithmetic, for compiled loops, which a call keeps from vectorising.

Each polynomial is the Chebyshev interpolant on [-1, 1] of the function named above it, good to 1e-16.
"""

import math
from collections.abc import Callable, Collection, Sequence

import numpy as np

from thetahat.calculus import graph
from thetahat.calculus.elementary import LibraryOp, polynomial
from thetahat.calculus.graph import Expr, Value

# (1 + 2 x) erfcx(x) in (x - 3.75) / (x + 3.75), the variable of Shepherd and Laframboise (1981).
_ERFCX = (
    *(1.2375126308378275, -0.14024059858554702, 0.003585415485479575, 0.08227673849014977),
    *(-0.10880393014246645, 0.09230432116025894, -0.05869339857631061, 0.028362277420377335),
    *(-0.00974657968596217, 0.001755625843431864, 0.000293714390578856, -0.00029015404203352704),
    *(5.164649341002877e-05, 2.2384138525656757e-05, -1.1437980374495534e-05, -9.733875167494142e-07),
    *(1.7419011945194367e-06, -5.741076073013916e-08, -2.4851108650210706e-07, 2.3398534313040898e-08),
    *(3.195398612057818e-08, -3.798189797736207e-09, -2.618520156503145e-09, 3.2052623379289157e-10),
)
# sqrt(x) i0e(x) and sqrt(x) i1e(x) in 32 / x - 1.
_FAR_I0 = (
    *(0.40052897918718267, 0.0016160154003827555, 3.0355013467521555e-05, 1.0944942081118486e-06),
    *(6.02631709425831e-08, 4.569801078911799e-09, 4.5056344285047066e-10, 5.5742662249958974e-11),
    *(8.47417329970367e-12, 1.5519361168912292e-12, 3.1215453810173803e-13, 8.374946422391967e-14),
    *(4.945454665080769e-14, 1.740507221088811e-14),
)
_FAR_I1 = (
    *(0.394220213406121, -0.004770398290913601, -4.976699102618386e-05, -1.5068432513051608e-06),
    *(-7.616857104027238e-08, -5.4886550631112085e-09, -5.230560755752985e-10, -6.315083090910724e-11),
    *(-9.423985509317358e-12, -1.7012433700704588e-12, -3.388065939053205e-13, -8.970953029945164e-14),
    *(-5.23991356206996e-14, -1.8421324551235118e-14),
)


def _erfcx_of_size(x: Value) -> Value:
    size = np.minimum(abs(x), 1e300)
    return polynomial((size - 3.75) / (size + 3.75), _ERFCX) / (1 + 2 * abs(x))


def _erfcx(x: Value) -> Value:
    return np.where(x < 0, 2 * np.exp(x * x) - _erfcx_of_size(x), _erfcx_of_size(x))


def _log_ndtr(z: Value) -> Value:
    # The argument is written as in `reversed_hazard`, so that the two share their work.
    x = -math.sqrt(0.5) * z
    half = _erfcx_of_size(x) / 2
    return np.where(z < 0, np.log(half) - z * z / 2, np.log1p(-half / np.exp(x * x)))


def _scaled_bessel(order: int, far: Sequence[float]) -> Callable[[Value], Value]:
    # The power series (DLMF 10.25.2) has no cancellation, and these terms serve up to 16.
    near = [1 / (math.factorial(k) * math.factorial(k + order)) for k in range(30)]

    def formula(x: Value) -> Value:
        size = abs(x)
        series = polynomial(x * x / 4, near) * np.exp(-size) * (size / 2 if order else 1.0)
        value = np.where(size < 16, series, polynomial(32 / size - 1, far) / np.sqrt(size))
        return np.sign(x) * value if order else value

    return formula


FORMULAS: dict[str, Callable[[Value], Value]] = {
    "erfcx": _erfcx,
    "log_ndtr": _log_ndtr,
    "i0e": _scaled_bessel(0, _FAR_I0),
    "i1e": _scaled_bessel(1, _FAR_I1),
}


def inlined(roots: Sequence[Expr], given: Collection[Expr]) -> list[Expr]:
    """Lowered expressions with these functions written out. The `given` ones are left as they are."""
    done = {f: f for f in given}
    for f in graph.walk(roots, given.__contains__):
        if f not in done:
            args = tuple(done[arg] for arg in f.args)
            formula = FORMULAS.get(f.op.name) if isinstance(f.op, LibraryOp) else None
            done[f] = formula(*args) if formula else graph.rebuild(f, args)
    return [done[root] for root in roots]
