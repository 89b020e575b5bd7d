"""A user's likelihood, continued level beyond where it loses its digits, so that no profile climbs its noise."""

import copy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from thetahat.engines.table import Floats, Indices
from thetahat.estimate.rounding import last_sound_place
from thetahat.inference.peak import Peak
from thetahat.solve.newton import Ascent, Stop


@dataclass
class _Levelled:
    objective: Any
    low: Floats
    high: Floats

    @property
    def grain(self) -> float:
        return getattr(self.objective, "grain", 0.0)

    def __call__(self, point: Any) -> Any:
        asked = np.array(np.broadcast_arrays(*point), float)
        sound = np.clip(asked.T, self.low, self.high).T
        jet = np.array(self.objective(list(sound) if sound.ndim > 1 else sound.tolist()))
        moves = (sound == asked).reshape(len(asked), -1)
        kept = np.vstack([np.ones_like(moves[:1]), moves, (moves[:, None] & moves).reshape(-1, moves.shape[1])])
        return jet * kept if jet.ndim > 1 else (jet * kept[:, 0]).tolist()

    def subset(self, chosen: Indices) -> "_Levelled":
        return replace(self, objective=self.objective.subset(chosen))


def levelled(peak: Peak) -> Peak:
    surface = peak.surface
    if not surface.may_lose_digits or any(coordinate.domain.whole for coordinate in surface.coordinates):
        return peak
    top, axes = Ascent(peak.point.tolist(), peak.top, peak.jet, Stop.CONVERGED, 1.0, True), range(len(peak.point))
    low, high = (np.array([last_sound_place(surface, top, index, side) for index in axes]) for side in (-1, 1))
    if np.isinf([low, high]).all():
        return peak
    surface = copy.copy(surface)
    surface.objective = _Levelled(surface.objective, low, high)
    return replace(peak, surface=surface)
