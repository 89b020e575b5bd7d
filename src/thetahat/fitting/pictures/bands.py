"""The shaded areas around a fitted curve. Limits are found at a few nodes, and interpolated between them."""

from contextlib import suppress
from typing import Any

import numpy as np
import scipy
from scipy.special import expit, logit

from thetahat.engines.table import Floats
from thetahat.errors import Error
from thetahat.fitting.pictures.effort import BAND_PASSES, is_quick_to_profile
from thetahat.fitting.result import Fit
from thetahat.inference import profile, targets
from thetahat.inference.estimates import Estimate
from thetahat.inference.ration import OutOfPassesError, rationed
from thetahat.report.plots.canvas import percent
from thetahat.report.plots.law import Band, Curve, Values

_NODES = 19


def _limits(fit: Fit, estimate: Estimate, level: float) -> tuple[str, Floats] | None:
    """A label and the limits: by the profile likelihood where that is quick, or else by normal theory."""
    if not fit.free:
        return None
    if is_quick_to_profile(fit._fitted):
        with suppress(Error, OutOfPassesError):
            peak = rationed(fit._fitted.peak("A confidence band"), BAND_PASSES)
            limits = profile.limits(targets.of_quantity(peak, estimate._quantity, len(estimate.value)), level)
            if not np.isnan(limits).any():
                return f"{percent(level)} profile band", limits
    with suppress(Error):
        if not np.isnan(limits := np.array(estimate.confint(level, "wald"))).any():
            return f"{percent(level)} Wald band", limits
    return None


def quantile_band(fit: Fit, fitted: Curve, level: float, is_positive: bool) -> Band | None:
    """The confidence limits of each quantile along a curve."""
    places = np.arange(len(fitted.x))
    nodes = np.linspace(0, places[-1], _NODES).astype(int)
    if not (found := _limits(fit, fit.quantile(fitted.p[nodes]), level)):
        return None
    label, limits = found
    there, back = Values("", is_positive and bool((limits > 0).all())).maps
    # What is interpolated is the distance from the curve. An infinite limit only has to be out of sight.
    reach = 100 * np.ptp(there(fitted.x))
    gaps = np.nan_to_num(np.clip(there(limits) - there(fitted.x[nodes]), -reach, reach))
    gaps = scipy.interpolate.PchipInterpolator(nodes, gaps, axis=1)(places)
    return Band(label, *(Curve(back(there(fitted.x) + gap), fitted.p) for gap in gaps))


def cdf_band(fit: Fit, fitted: Curve, level: float) -> Band | None:
    """The confidence limits of each probability along a curve. The quantiles of a discrete law would only jump."""
    odds = logit(fitted.p)
    if not np.isfinite(odds).all():
        return None
    nodes = np.unique(np.searchsorted(odds, np.linspace(odds[0], odds[-1], _NODES)).clip(max=len(odds) - 1))
    if not (found := _limits(fit, fit.cdf(fitted.x[nodes]), level)):
        return None
    label, limits = found
    gaps = np.clip(logit(limits[::-1]), -40, 40) - odds[nodes]
    return Band(label, *(Curve(fitted.x, expit(odds + np.interp(odds, odds[nodes], gap))) for gap in gaps))


def share_limits(shares: Floats, sizes: Any, level: float) -> Floats:
    """The range of the true probability below the value at each of some shares of a sample.

    For the k-th of n values, plotted at (k - 1/2) / n, that probability is exactly Beta(k, n + 1 - k).
    """
    tails = np.array([[0.5 - level / 2], [0.5 + level / 2]])
    return np.asarray(scipy.special.betaincinv(sizes * shares + 0.5, sizes * (1 - shares) + 0.5, tails))
