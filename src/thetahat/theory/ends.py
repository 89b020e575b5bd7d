"""The finite ends of a law's support, which decide whether the Cramér-Rao bound applies."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from thetahat.families.family import Family, Params
from thetahat.likelihood.windows import log_tails

_TINIEST = 1e-300


@dataclass(frozen=True)
class End:
    """Use it with floating-point warnings silenced."""

    family: Family
    params: Params
    value: float
    inward: int
    """1 at the lower end, and -1 at the upper."""
    movers: tuple[str, ...]
    """The free parameters that it moves with."""

    @cached_property
    def reach(self) -> float:
        """The distance within which nearly all the values lie."""
        far = self.family.quantile(*np.log([0.99, 0.01])[:: self.inward], **self.params)
        return max(float(abs(far - self.value)), 1e-4 * abs(self.value))

    def _log_chance(self, distance: float) -> float:
        return float(log_tails(self.family, self.value + self.inward * distance, self.params)[self.inward < 0])

    @cached_property
    def power(self) -> float:
        """The power of the distance at which the probability within it falls: 1 for a cliff."""
        if self.family.discrete:
            return 1.0
        near, nearer = (self._log_chance(share * self.reach) for share in (1e-6, 1e-7))
        return (near - nearer) / math.log(10) if nearer > -math.inf else math.inf

    @cached_property
    def unresolved(self) -> float:
        """About what share of the information is in values that floats cannot tell from the end."""
        if self.family.discrete:
            return 0.0
        if self.value == 0 and not self.movers:
            return float(np.exp(self._log_chance(_TINIEST)) * math.log(_TINIEST) ** 2)
        share = 1e-16 * max(abs(self.value) / self.reach, 1.0)
        chance = np.exp(self._log_chance(1e-7 * self.reach) + self.power * math.log(share / 1e-7))
        # The score grows as the inverse of the distance from an end that moves, and else as its logarithm.
        return float(chance * (share**-2 if self.movers else math.log(share) ** 2))


def finite_ends(family: Family, params: Params, free: tuple[str, ...]) -> Iterator[End]:
    def both(at: Params) -> tuple[float, float]:
        ends = family.ends(**at)
        return float(ends.low), float(ends.high)

    params = {name: np.float64(value) for name, value in params.items()}
    nudged = {name: both(params | {name: params[name] * 1.001 + math.copysign(1e-3, params[name])}) for name in free}
    for side, value in enumerate(both(params)):
        if math.isfinite(value):
            movers = tuple(name for name in free if nudged[name][side] != value)
            yield End(family, params, value, 1 - 2 * side, movers)
