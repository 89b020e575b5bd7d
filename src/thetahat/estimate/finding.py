"""What a search has shown about one place on a surface."""

from dataclasses import dataclass, field
from enum import Enum, auto

from thetahat.likelihood.surface import Point
from thetahat.solve.newton import Ascent


class Kind(Enum):
    PEAK = auto()
    """An isolated maximum, perhaps on a closed edge or at a corner."""
    SEVERAL = auto()
    """Separate peaks of equal height."""
    STRETCH = auto()
    """A level stretch with two ends."""
    RIDGE = auto()
    """A level ridge without end."""
    RUNAWAY = auto()
    """The value keeps rising towards something that is not a point of the surface."""
    SPIKE = auto()
    """A place that the family declares degenerate."""
    UNRESOLVED = auto()


@dataclass(slots=True)
class Finding:
    kind: Kind
    ascent: Ascent
    pinned: dict[int, str] = field(default_factory=dict)
    """Coordinates at a `kink`, or `whole`, where the Hessian says nothing."""
    points: list[Point] = field(default_factory=list)
    """The several peaks; the ends of a stretch; or for a ridge or runaway, two points along it in order."""
    note: str = ""
    regular: bool = True
    """False for a peak so flat that its Hessian is singular."""

    @property
    def value(self) -> float:
        return float(self.ascent.value)

    @property
    def is_attained(self) -> bool:
        return self.kind in (Kind.PEAK, Kind.SEVERAL, Kind.STRETCH, Kind.RIDGE)
