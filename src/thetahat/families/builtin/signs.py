"""Signs that a search has ended on a spike, or that a limit law with a sharp end may be better."""

import numpy as np

from thetahat.calculus.lanes import Lane
from thetahat.engines.table import Floats
from thetahat.families.family import Family, Params
from thetahat.families.summary import Summary


def singles_out_a_value(distances: Floats, mode: float = np.inf) -> bool:
    """Whether an end of the support, at these distances from the values, is closing on one of them.

    `mode` is the distance from the end to the highest density. At a true peak some value lies short
    of it, since otherwise all of them would pull the end nearer.
    """
    nearest = distances.min()
    second = distances.min(where=distances > nearest, initial=np.inf)
    return bool(nearest < (1e-3 if nearest > mode else 1e-8) * second)


def stop_short(data: Summary, family: Family, params: Params, side: int) -> Lane:
    """Whether this law expects several values beyond the smallest (side 0) or the largest (side 1)."""
    beyond = family.logsf(data.max, **params) if side else family.logcdf(data.min, **params)
    return data.count * np.exp(beyond) > 3
