"""Whether the Cramér-Rao bound applies at some parameters, and if not, why."""

import math
from collections.abc import Iterable

import numpy as np

from thetahat.families.family import Family, Params

_FAR, _FARTHER = math.log(1e-8), math.log(1e-10)


def _tail_power(family: Family, params: Params, end: float, upper: bool) -> float:
    """The power of the distance from an end at which the probability beyond falls: 1 for a cliff."""
    if family.discrete:
        return 1.0
    far, farther = (
        abs(family.quantile(*(-math.exp(log), log)[:: 1 if upper else -1], **params) - end) for log in (_FAR, _FARTHER)
    )
    return float((_FAR - _FARTHER) / np.log(far / farther)) if farther > 0 else 1.0


@np.errstate(all="ignore")
def edge_power(family: Family, params: Params, name: str, seen: tuple[float, float] = (-math.inf, math.inf)) -> float:
    """The least `_tail_power` of the ends that move with a parameter, among those inside `seen`."""
    params = {key: np.float64(value) for key, value in params.items()}
    ends, spoiled = family.ends(**params), family.ends(**params | {name: params[name] * 1.001 + 1e-3})
    pairs = ((ends.low, spoiled.low, False), (ends.high, spoiled.high, True))
    powers = (
        _tail_power(family, params, end, upper)
        for end, moved, upper in pairs
        if end != moved and np.isfinite(end) and seen[0] <= end <= seen[1]
    )
    return min(powers, default=math.inf)


def obstacle(
    family: Family, params: Params, free: Iterable[str], seen: tuple[float, float] = (-math.inf, math.inf)
) -> str | None:
    """A clause that says why the information is undefined, or None. Only values in `seen` are exact."""
    for parameter in family.parameters:
        name, domain = parameter.name, parameter.domain
        if name not in free:
            continue
        # The information is finite only if the tail falls faster than a square (Smith 1985).
        if edge_power(family, params, name, seen) < 2.001:
            return (
                f"the support of {family.name} moves with {name}, and the density does not fall smoothly "
                "to 0 there. An estimate can then beat any such bound, as th.study shows"
            )
        if domain.whole:
            return f"{name} takes only whole numbers, so the likelihood has no slope in it"
        if params[name] in (domain.low, domain.high):
            return f"{name} = {params[name]:g} is on the edge of its range"
    return None
