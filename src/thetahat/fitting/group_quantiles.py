"""A quantile of each group's fitted law, such as the B10 life of each part number."""

from contextlib import suppress

import numpy as np

from thetahat.engines.table import Floats, Indices
from thetahat.errors import Error
from thetahat.estimate.result import Status
from thetahat.families.family import Family, Params
from thetahat.fitting.groups import Fits
from thetahat.inference.links import wald_limits
from thetahat.inference.quantities import feature_of
from thetahat.progress import tracked

# Central differences at this share of a standard error leave about 7 digits in the slope.
_STEP = 1e-4


def group_quantiles(fits: Fits, family: Family, q: float, level: float, method: str | None) -> Floats:
    """Four rows, with a column for each group: the estimate, its standard error and its two limits.

    They are what `fits[key].quantile(q)` gives, and NaN where that refuses.
    """
    found = np.full((4, len(fits)), np.nan)
    alone = ~np.isnan(fits.loglik)
    if method in ("wald", None) and not family.discrete:
        together = np.flatnonzero((fits.status == Status.MAXIMUM) & np.isfinite(fits.cov).all(axis=(1, 2)))
        value, error = _by_delta_method(fits, family, q, together)
        found[:2, together] = value, error
        if method is not None:
            found[2:, together] = wald_limits(value, error, family.support.low, family.support.high, level)
        alone &= np.isnan(found[1])
    rest = np.flatnonzero(alone)
    for index in tracked(rest, len(rest), "Finding quantiles"):
        with suppress(Error):
            estimate = fits[fits.keys[index]].quantile(q)
            found[:2, index] = estimate.value, estimate.se
            if method is not None:
                found[2:, index] = estimate.confint(level, method)
    return found


@np.errstate(all="ignore")
def _by_delta_method(fits: Fits, family: Family, q: float, groups: Indices) -> tuple[Floats, Floats]:
    params = {name: values[groups] for name, values in fits.params.items()}

    def quantile(moved: Params) -> Floats:
        return np.broadcast_to(feature_of(family, "quantile", q, params | moved), len(groups))

    slopes = np.empty((len(groups), len(fits.free)))
    for j, name in enumerate(fits.free):
        above, below = (params[name] + sign * _STEP * fits.se[name][groups] for sign in (1, -1))
        slopes[:, j] = (quantile({name: above}) - quantile({name: below})) / (above - below)
    return quantile({}), np.sqrt(np.einsum("gi,gij,gj->g", slopes, fits.cov[groups], slopes))
