"""A cap on the work that goes into intervals nobody asked for. It counts, so every machine gives the same answer."""

import copy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from thetahat.engines.table import Indices
from thetahat.inference.peak import Peak

# A pass over this many rows takes about as long as the rest of a step, and a step of a batch as long as several.
_ROWS_IN_A_PASS, _PASSES_IN_A_BATCH = 2000, 5


class OutOfPassesError(Exception):
    pass


@dataclass
class _Ration:
    left: float
    rows: float


@dataclass
class _Rationed:
    objective: Any
    ration: _Ration

    @property
    def grain(self) -> float:
        return getattr(self.objective, "grain", 0.0)

    def __call__(self, point: Any) -> Any:
        problems = np.size(point[0]) if len(point) else 1
        self.ration.left -= (_PASSES_IN_A_BATCH if problems > 1 else 1) + problems * self.ration.rows / _ROWS_IN_A_PASS
        if self.ration.left < 0:
            raise OutOfPassesError
        return self.objective(point)

    def subset(self, chosen: Indices) -> "_Rationed":
        return _Rationed(self.objective.subset(chosen), self.ration)


def rationed(peak: Peak, passes: int) -> Peak:
    """The same peak on a surface that raises `OutOfPassesError` after the work of this many small passes."""
    surface = copy.copy(peak.surface)
    # However many the rows, there is enough for a well-behaved profile.
    rows = min(float(surface.rows), _ROWS_IN_A_PASS * passes / 300)
    surface.objective = _Rationed(surface.objective, _Ration(passes, rows))
    return replace(peak, surface=surface)
