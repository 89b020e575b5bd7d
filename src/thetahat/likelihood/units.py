"""Standard units. Fits run on centred, scaled data, so that the user's units cannot matter."""

from typing import NamedTuple

import numpy as np

from thetahat.calculus.graph import Value
from thetahat.calculus.lanes import Lane, larger, power_of_two, smaller, where
from thetahat.families.domains import Units
from thetahat.families.family import Family


class Standard(NamedTuple):
    """The user's x is `centre + scale * standard x`. The scale is a power of two."""

    centre: Value = 0.0
    scale: Value = 1.0

    @classmethod
    def of(cls, family: Family, least: Lane, greatest: Lane) -> "Standard":
        """Units for data whose finite values span this range."""
        if family.shifts:
            # The point of the range nearest 0 is smaller than every value, so subtracting it costs no digits.
            centre = larger(least, smaller(greatest, 0.0))
            centre = where(least <= greatest, centre, 0.0)
            return cls(centre, power_of_two(where(least < greatest, greatest / 2 - least / 2, abs(centre))))
        if family.scales:
            size = larger(abs(least), abs(greatest))
            middle = where(least > 0, abs(least) ** 0.5 * size**0.5, size)
            # Across hundreds of decades, keep the largest value's square finite if the smallest survives that.
            return cls(0.0, power_of_two(larger(smaller(size * 1e-30, abs(least) * 1e270), middle)))
        return cls()

    def factor(self, units: Units) -> Value:
        """What one standard unit of a parameter is in the user's units."""
        match units:
            case Units.LOCATION | Units.SCALE:
                return self.scale
            case Units.RATE:
                return 1 / self.scale
            case Units.SQUARE:
                return self.scale * self.scale
        return 1.0

    def _origin(self, units: Units) -> Value:
        return self.centre if units is Units.LOCATION else np.log(self.scale) if units is Units.LOG_SCALE else 0.0

    def to_user(self, units: Units, value: Value) -> Value:
        return self._origin(units) + self.factor(units) * value

    def from_user(self, units: Units, value: Value) -> Value:
        return (value - self._origin(units)) / self.factor(units)
