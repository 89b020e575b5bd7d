"""From a statistic to its p-value: by chi-square, a mixture of two, or simulation."""

import numpy as np
import scipy

from thetahat.engines.table import Floats
from thetahat.errors import ConvergenceError
from thetahat.inference.record import Test

# Past this share of failed refits, those that are left no longer stand for the rest.
MOST_FAILED = 0.25


def _tail(statistic: float, df: int) -> float:
    return float(scipy.special.chdtrc(df, statistic)) if df else float(statistic <= 0)


def by_chi_square(name: str, statistic: float, df: int, *, on_edge: bool = False, support_ends: int = 0) -> Test:
    """With one parameter on an edge, half of all samples put its estimate there (Self and Liang 1987).

    An end of the support counts for two degrees of freedom, since its error is exponential.
    """
    statistic, count = (statistic if statistic > 1e-9 else 0.0), df + support_ends
    if on_edge:
        pvalue = (_tail(statistic, count - 1) + _tail(statistic, count)) / 2
        return Test(name, statistic, df, pvalue, f"half chi-square({count - 1}) and half chi-square({count})")
    return Test(name, statistic, df, _tail(statistic, count), f"chi-square({count})")


def by_simulation(name: str, statistic: float, df: int | None, simulated: Floats) -> Test:
    """NaN among the simulated statistics marks a sample that had no estimate."""
    usable = simulated[~np.isnan(simulated)]
    failed = len(simulated) - len(usable)
    if failed > MOST_FAILED * len(simulated):
        raise ConvergenceError(
            f"{failed} of the {len(simulated)} simulated samples have no estimate, which is too many to leave out."
        )
    # Discrete data give ties, which rounding must not break.
    reached = int((usable >= statistic * (1 - 1e-9) - 1e-9).sum())
    return Test(name, statistic, df, (reached + 1) / (len(usable) + 1), f"{len(usable)} simulated samples", failed)
