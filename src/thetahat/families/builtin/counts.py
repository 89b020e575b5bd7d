"""What the families of counts from 0 share."""

from functools import cached_property

from thetahat.families.domains import nonnegative
from thetahat.families.family import Family

# A plain log probability subtracts terms the size of x log x, which costs 1e-10 a row from here up.
_LARGE = 1e5


class Counts(Family):
    support = nonnegative
    discrete = True
    is_careful = False
    """Whether to use the formula that keeps its digits for any count, at the cost of a logarithm a row."""

    @cached_property
    def _careful(self) -> Family:
        twin = type(self)()
        twin.is_careful = True
        return twin

    def suited_to(self, greatest: float) -> Family:
        return self._careful if greatest > _LARGE else self
