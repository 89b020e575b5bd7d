"""Many small fits in one call. A peer's loop is timed on a share of the groups, and scaled up."""

import math

import minuit_costs
import numba
import numpy as np
from harness import Job, Share
from scipy import stats

import thetahat as th

GROUPS = 100_000


@numba.njit(parallel=True, fastmath=True, error_model="numpy")
def _newton_loop(logs, offsets):
    """The practical limit: Newton's method on the Weibull's profile equation, with no checks or errors."""
    total = 0.0
    for group in numba.prange(len(offsets) - 1):
        y = logs[offsets[group] : offsets[group + 1]]
        mean, n = y.mean(), len(y)
        shape, step, s0 = 1.28 / y.std(), 1.0, 0.0
        while abs(step) > 1e-8 * shape:
            s0 = s1 = s2 = 0.0
            for value in y:
                power = math.exp(shape * (value - mean))
                s0, s1, s2 = s0 + power, s1 + power * (value - mean), s2 + power * (value - mean) ** 2
            step = (1 / shape - s1 / s0) / (1 / shape**2 + s2 / s0 - (s1 / s0) ** 2)
            shape += step
        total += n * (math.log(shape) - math.log(s0 / n) - mean - 1)
    return total


def jobs():
    rng = np.random.default_rng(3)
    keys = rng.permutation(np.repeat(np.arange(GROUPS), rng.integers(15, 46, GROUPS)))
    x = 3 * rng.weibull(1.7, len(keys))
    some = [x[keys == key] for key in range(200)]
    by_minuit = minuit_costs.fitter("weibull", {"shape": 1.7, "scale": 3.0})

    def by_scipy():
        fits = [stats.weibull_min.fit(rows, floc=0) for rows in some]
        return lambda: sum(stats.weibull_min.logpdf(rows, *fit).sum() for rows, fit in zip(some, fits, strict=True))

    def by_hand():
        order = np.sort(keys << 32 | np.arange(len(keys))) & 0xFFFFFFFF
        logs, offsets = np.log(x[order]), np.concatenate(([0], np.bincount(keys).cumsum()))
        _newton_loop(logs, offsets)
        return lambda: _newton_loop(logs, offsets[: len(some) + 1])

    yield Job(
        f"{GROUPS:,} shuffled weibull groups of 15 to 45 rows",
        lambda: th.fit_groups(x, "weibull", by=keys).loglik[: len(some)].sum(),
        {
            "SciPy loop": (Share(by_scipy, len(some) / GROUPS), 300),
            "iminuit + Numba loop": (Share(lambda: sum(map(by_minuit, some)), len(some) / GROUPS), 20),
            "hand-written Numba Newton loop": (by_hand, None),
        },
    )
