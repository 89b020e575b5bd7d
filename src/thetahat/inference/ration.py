"""A cap on the work that goes into intervals nobody asked for. It counts, so every machine gives the same answer."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from thetahat.inference.peak import Peak, Wrapper

# A pass over this many rows takes about as long as the rest of a step, and a step of a batch as long as several.
_ROWS_IN_A_PASS, _PASSES_IN_A_BATCH = 2000, 5


class OutOfPassesError(Exception):
    pass


@dataclass
class _Ration:
    left: float
    rows: float


@dataclass
class _Rationed(Wrapper):
    ration: _Ration

    def __call__(self, point: Any) -> Any:
        problems = np.size(point[0]) if len(point) else 1
        self.ration.left -= (_PASSES_IN_A_BATCH if problems > 1 else 1) + problems * self.ration.rows / _ROWS_IN_A_PASS
        if self.ration.left < 0:
            raise OutOfPassesError
        return self.objective(point)


def rationed(peak: Peak, passes: int) -> Peak:
    """The same peak on a surface that raises `OutOfPassesError` after the work of this many small passes."""
    # However many the rows, there is enough for a well-behaved profile.
    rows = min(float(peak.surface.rows), _ROWS_IN_A_PASS * passes / 300)
    return peak.with_objective(_Rationed(peak.surface.objective, _Ration(passes, rows)))
