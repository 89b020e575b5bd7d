"""The careful way to a profile limit: walk outwards along the profile until it drops far enough."""

import math
from typing import NamedTuple

import numpy as np

from thetahat.engines.table import Floats
from thetahat.errors import ConvergenceError
from thetahat.estimate import wording
from thetahat.estimate.ascend import ascend
from thetahat.inference.peak import Peak
from thetahat.inference.slicing import Slice, Slicer, step

_MOST_STEPS, _MOST_LOST = 80, 12
# A profile that has levelled off once a coordinate has grown by this logarithm never drops. Following it
# much farther would only lose it to rounding, and so find a limit where there is none.
_FADING, _FAR, _FAR_LOGARITHM, _OVERFLOWING = 4.0, 7.0, 11.0, 300.0
_LONGEST_LOG_STEP = 3.0
_CLOSE, _LOST = 1e-7, 1e7
# After this many halvings in a row with no sign of a crossing, the slice below the cutoff is tried again.
_DOUBTED = (2, 5, 10)


class Limit(NamedTuple):
    point: Floats
    place: float
    """Infinite if the profile never drops far enough."""


def check_height(peak: Peak, found: Slice) -> None:
    """Refuse to go on if a profile has found a better estimate than the fit's."""
    surface = peak.surface
    # Far enough along a level ridge, a gain is only rounding error.
    if found.value > peak.top + 1e-5 + 1e-9 * abs(peak.top) and abs(found.point - peak.point).max() < _LOST:
        higher = ascend(surface, found.point.tolist())
        # A likelihood with spikes is known to be higher along them; they are not estimates.
        if higher.is_attained or not surface.spikes:
            params = {k: v for k, v in surface.params(higher.ascent.point).items() if not np.ndim(v)}
            raise ConvergenceError(
                f"The profile found a log-likelihood higher by {higher.value - peak.top:.3g} than the fit's, at "
                f"{wording.settings(params)}, so the fit is not the maximum. Fit again with that as start=."
            )


def is_far_out(peak: Peak, point: Floats) -> bool:
    """Whether some coordinate has grown as it does only along a ridge without end."""
    return bool(np.log1p(abs(point) / (1 + abs(peak.point))).max() > _FAR)


def march(peak: Peak, slicer: Slicer, start: Floats, side: int, drop: float) -> Limit:
    """The limit on one side (-1 or 1) of a point that lies within the contour."""
    cutoff, end = peak.top - drop, slicer.ends[side > 0]
    inner = Slice(start, slicer.place_of(start), float(peak.surface.objective(start.tolist())[0]), 0.0, True)
    if inner.value < cutoff - 1e-3:
        raise ConvergenceError(
            "The profile has no start near the estimate, which is a limit. Fit the limit law itself."
        )
    origin, last_fall, is_fading, lost = inner, math.inf, False, 0
    reach = first = peak.reach_of(slicer.gradient(start)) * math.sqrt(drop)
    if not reach > 0:
        return Limit(start, inner.place)
    for _ in range(_MOST_STEPS):
        if inner.place == end:
            return Limit(inner.point, end)
        place = inner.place + side * (max(round(reach), 1) if slicer.whole else reach)
        found = step(peak, slicer, min(place, end) if side > 0 else max(place, end), inner, reach)
        check_height(peak, found)
        # So far out that no climb settles, a profile that is still plausible cannot be told from one without end.
        lost += not found.settled and is_far_out(peak, found.point)
        if lost > _MOST_LOST:
            return Limit(inner.point, end)
        if not found.value >= cutoff:
            if is_fading and not found.settled:
                # What looks like a cliff so far out, after so gentle a slope, is the end of the floats' digits.
                return Limit(inner.point, end)
            limit, inner = _close_in(peak, slicer, inner, found, cutoff)
            if limit:
                return limit
            reach /= 4
            continue
        advance = side * (found.place - inner.place)
        if not advance > 1e-10 * abs(found.place - origin.place) + 1e-7 * reach:
            if found.settled or reach < 1e-6 * first:
                return Limit(found.point, _tidied(found.place, origin.place))
            reach /= 8
            continue
        # The next step is twice as long in the coordinates, however the function stretches them.
        stride = float(abs(slicer.gradient(found.point) @ (found.point - inner.point)))
        stride = min(stride, 10 * advance) if stride > 0 else advance
        fall, margin = inner.value - found.value, found.value - cutoff
        is_level = fall < min(max(last_fall, 1e-6 * drop), margin / 100) and last_fall < margin / 10
        growth = np.log1p(abs(found.point) / (1 + abs(start))).max()
        log_growth = (abs(found.point) - abs(start))[_logarithmic(peak)].max(initial=0)
        is_far = growth > _FAR or log_growth > _FAR_LOGARITHM or abs(found.place - origin.place) > 1e9 * first
        keeps_pace = stride > 0.9 * advance
        if keeps_pace and ((is_far and is_level) or log_growth > _OVERFLOWING):
            return Limit(found.point, end)
        # The flatter the profile, the less far it must have gone for a failed climb to be put down to rounding.
        flatness, gone = abs(found.slope) * advance / max(margin, 1e-12), max(growth, log_growth)
        has_faded = (flatness < 1e-2 and gone > _FADING) or (flatness < 1e-4 and gone > _FADING / 2 and found.settled)
        is_fading = keeps_pace and fall <= last_fall and has_faded
        # A user's formula may give out a few steps beyond where the profile shows itself level.
        log_stride = abs(found.point - inner.point)[_logarithmic(peak)].max(initial=0)
        growing = min(2.0, _LONGEST_LOG_STEP / log_stride) if peak.surface.may_lose_digits and log_stride else 2.0
        inner, reach, last_fall = found, growing * stride, fall
    raise ConvergenceError("The profile could not be followed to its limit. Try method='bootstrap' or 'wald'.")


def _logarithmic(peak: Peak) -> list[int]:
    return [i for i, coordinate in enumerate(peak.surface.coordinates) if coordinate.logarithmic]


def _tidied(place: float, origin: float) -> float:
    """A function that has all but reached 0, and can go no further, has the limit 0."""
    return 0.0 if abs(place) < 1e-7 * abs(origin) else place


def _close_in(peak: Peak, slicer: Slicer, inner: Slice, outer: Slice, cutoff: float) -> tuple[Limit | None, Slice]:
    """The crossing between a slice above the cutoff and one below.

    A climb from afar can end low for want of a good start. If that turns out to have happened there is
    no crossing here, and the march goes on from the returned slice.
    """
    span, advances = abs(outer.place - inner.place), 0
    for attempt in range(_MOST_STEPS):
        gap = outer.place - inner.place
        if not abs(gap) > (1.5 if slicer.whole else max(_CLOSE * span, 4 * np.spacing(abs(inner.place)))):
            break
        nearest = outer if outer.settled and cutoff - outer.value < inner.value - cutoff else inner
        share = (nearest.place - inner.place + (cutoff - nearest.value) / (nearest.slope or math.nan)) / gap
        if advances in _DOUBTED and not 0 < share < 1 and (again := _beyond(peak, slicer, inner, outer, cutoff, span)):
            return None, again
        is_rough = not nearest.settled and abs(nearest.value - cutoff) > 0.05
        if is_rough or not 0 < share < 1 or attempt % 6 == 5:
            share = 0.5
        place = inner.place + share * gap
        if slicer.whole:
            place = float(np.clip(round(place), min(inner.place, outer.place) + 1, max(inner.place, outer.place) - 1))
        found = step(peak, slicer, place, nearest, max(abs(place - nearest.place), 0.02 * abs(gap), 1e-3 * span))
        check_height(peak, found)
        if abs(found.value - cutoff) < 2e-5 and not slicer.whole:
            if found.settled and found.slope:
                return Limit(found.point, found.place + (cutoff - found.value) / found.slope), inner
            inner, outer = found, found._replace(place=found.place + math.copysign(1e-3 * span, gap))
            break
        inner, outer, advances = (found, outer, advances + 1) if found.value >= cutoff else (inner, found, 0)
    if again := _beyond(peak, slicer, inner, outer, cutoff, span):
        return None, again
    return Limit(inner.point, inner.place), inner


def _beyond(peak: Peak, slicer: Slicer, inner: Slice, outer: Slice, cutoff: float, span: float) -> Slice | None:
    """A slice past the outer one that is above the cutoff after all, when climbed to from the inner one."""
    if slicer.whole:
        return None
    gap = outer.place - inner.place
    place = float(np.clip(outer.place + gap / 2, *slicer.ends))
    again = step(peak, slicer, place, inner, max(abs(gap) / 4, 1e-3 * span) or 1.0)
    return again if again.value > cutoff + 1e-4 and (again.place - outer.place) * gap >= 0 else None
