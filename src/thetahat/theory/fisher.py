"""One row's Fisher information, and its inverse."""

from dataclasses import dataclass

import numpy as np

from thetahat.engines.table import Floats
from thetahat.errors import DataError
from thetahat.families.family import Params

# Quadrature is good to about this much, so an eigenvalue that is less may be 0.
_SINGULAR = 1e-12


def independent_rows(slopes: Floats) -> list[int]:
    """The parameters that those before them do not determine, as they do a mixture's last weight."""
    kept = list(range(len(slopes)))
    scaled = slopes / np.maximum(abs(slopes).max(1, keepdims=True), np.finfo(float).tiny)
    while len(kept) > slopes.shape[1]:
        # The rows are dependent, so the last left singular vector combines some of them to nothing.
        tied = abs(np.linalg.svd(scaled[kept])[0][:, -1]) > 1e-9
        del kept[np.flatnonzero(tied)[-1]]
    return kept


@dataclass(frozen=True)
class Fisher:
    params: Params
    free: tuple[str, ...]
    curvature: Floats
    """The information in whatever coordinates suit the family."""
    slopes: Floats
    """Of each free parameter along each coordinate."""

    def information(self) -> Floats:
        """Over the `independent_rows`."""
        back = np.linalg.inv(self.slopes[independent_rows(self.slopes)])
        matrix = back.T @ self.curvature @ back
        return np.asarray((matrix + matrix.T) / 2)

    def root_of_bound(self) -> Floats:
        """A line for each free parameter. Times its own transpose, it is their Cramér-Rao bound."""
        sizes = np.sqrt(np.diag(self.curvature))
        # Coordinates are of order 1, so a score this much smaller than the others is rounding error.
        sizes = np.where(sizes > 1e-14 * sizes.max(), sizes, np.inf)
        values, vectors = np.linalg.eigh(self.curvature / sizes / sizes[:, None])
        if not values[0] > _SINGULAR:
            moved = abs(self.slopes) @ (abs(vectors[:, 0]) > 1e-4) > 0
            raise DataError(
                "There is no finite bound: the information is singular, since some change in "
                f"{', '.join(np.array(self.free)[moved])} leaves the law of what is seen the same to first order. "
                "Hold a parameter with fixed=."
            )
        return np.asarray((self.slopes / sizes) @ (vectors / np.sqrt(values)))
