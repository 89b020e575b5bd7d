"""A user's likelihood, continued level beyond where it loses its digits, so that no profile climbs its noise."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from thetahat.engines.table import Floats
from thetahat.estimate.rounding import last_sound_place
from thetahat.inference.peak import Peak, Wrapper
from thetahat.solve.newton import Ascent, Stop

# As a logarithm. Half the digits of a float are left when two terms of this relative size are added.
_MOST_GROWTH = 20.0


@dataclass
class _Levelled(Wrapper):
    low: Floats
    high: Floats
    wall: Floats
    """Beyond this a point is impossible."""

    def __call__(self, point: Any) -> Any:
        asked = np.array(np.broadcast_arrays(*point), float)
        if asked.ndim == 1 and (self.low < asked).all() and (asked < np.minimum(self.high, self.wall)).all():
            return self.objective(point)
        sound = np.clip(asked.T, self.low, self.high).T
        jet = np.array(self.objective(list(sound) if sound.ndim > 1 else sound.tolist()))
        jet[0] = np.where((self.wall < asked.T).any(-1), -np.inf, jet[0])
        moves = (sound == asked).reshape(len(asked), -1)
        kept = np.vstack([np.ones_like(moves[:1]), moves, (moves[:, None] & moves).reshape(-1, moves.shape[1])])
        return jet * kept if jet.ndim > 1 else (jet * kept[:, 0]).tolist()


def levelled(peak: Peak) -> Peak:
    surface = peak.surface
    if not surface.may_lose_digits or any(coordinate.domain.whole for coordinate in surface.coordinates):
        return peak
    top, axes = Ascent(peak.point.tolist(), peak.top, peak.jet, Stop.CONVERGED, 1.0, True), range(len(peak.point))
    low, high = (np.array([last_sound_place(surface, top, index, side) for index in axes]) for side in (-1, 1))
    # Along a ridge several parameters grow together, which no look along one of them shows.
    wall = peak.point + [_MOST_GROWTH if coordinate.logarithmic else np.inf for coordinate in surface.coordinates]
    return peak.with_objective(_Levelled(surface.objective, low, high, np.where(high < wall, np.inf, wall)))
