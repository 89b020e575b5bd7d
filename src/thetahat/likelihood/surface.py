"""A log-likelihood as the search sees it: a function of coordinates in a box, with what is known of its shape."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Iterator, Sequence
from typing import Any, NamedTuple

from thetahat.calculus.lanes import Lane
from thetahat.engines.table import Floats
from thetahat.families.family import Params
from thetahat.likelihood.coordinates import Coordinate

Point = Sequence[Lane]


class Edge(NamedTuple):
    """One side of the box."""

    source: str
    """What put it there: the parameter's `domain`, the user's `bound`, or the `support`."""
    closed: bool
    value: Any
    """The parameter there, in the user's units."""


class Surface(ABC):
    """Whatever is maximised: a family on a sample, a user's function, or a regression.

    Use it with floating-point warnings silenced.
    """

    name: str
    """What messages call it."""
    coordinates: Sequence[Coordinate]
    free: tuple[str, ...]
    """The estimated parameters, as the user names them."""
    objective: Any
    """From a point to the value, gradient and Hessian, as `solve.newton.Objective` describes."""
    low: Point
    high: Point
    rows: Lane
    """The number of observations, or 1 where that is unknown."""
    spikes = False
    """Whether the value is unbounded along a degenerate edge, so that an interior peak is preferred."""
    kinked: int | None = None
    """The coordinate, if any, that has a corner at each of `knots()`."""
    may_lose_digits = False
    """Whether the formula is a user's, and so may be mostly rounding error at extreme parameters."""
    max_steps = 200
    advice = "If you know {names}, give it in fixed= or limit it with bounds=; otherwise use a simpler family."
    """What to do when there is no maximum."""

    @abstractmethod
    def params(self, point: Point) -> Params:
        """Every parameter, in the user's terms. It is plain NumPy, so the point may be traced."""

    @abstractmethod
    def point(self, params: Params) -> Point:
        """The inverse of `params`."""

    @abstractmethod
    def report(self, point: Point, inverse_curvature: Any, held: Point, at_start: Lane) -> tuple[Params, Params, Any]:
        """The parameters, and the standard errors and covariance (row by row) of the free ones.

        Whatever depends on a `held` coordinate has a NaN error. `at_start` says that the point is
        `start()`, whose parameters can then be given without a round trip through coordinates.
        """

    @abstractmethod
    def edge(self, index: int, side: int) -> Edge:
        """What lies at the low (0) or high (1) side of a coordinate's range."""

    @abstractmethod
    def start(self) -> Point: ...

    def restarts(self) -> Iterator[Point]:
        """Further starts, for when the first leaves doubt."""
        return iter(())

    def may_have_other_peaks(self, point: Point) -> Lane:
        return False

    def scan(self) -> tuple[int, list[Point]] | None:
        """A coordinate, and starts at rising values of it between which peaks are looked for."""
        return None

    def coarser(self) -> "Surface | None":
        """The same surface on a small share of the rows, if there are enough for that to save time."""
        return None

    def guides(self, point: Point) -> "Generator[Surface, Point, None] | None":
        """Where a pass is dear, cheap surfaces whose peaks close in on this one's. Each is sent the last peak."""
        return None

    def knots(self) -> Floats:
        """The corners of the kinked coordinate, in rising order."""
        raise NotImplementedError

    def kink_curvature(self, point: Point) -> Lane:
        """Minus the second derivative that the corners of the kinked coordinate add up to, or NaN."""
        return float("nan")

    def canonical(self, point: Point) -> Point | None:
        """The customary one among points that mean the same, if there are several."""
        return None

    def degenerate(self, point: Point) -> str | None:
        """If the point is on a spike and is no estimate, what has happened, as a clause."""
        return None

    def is_saturated(self, value: float) -> bool:
        """Whether this value says that every row is certain, which no member of the family can mean."""
        return False

    def irregularity(self, point: Point) -> str | None:
        """If normal theory fails at this interior maximum, where that is so, as a clause."""
        return None

    def reason_for_no_maximum(self) -> str:
        """What about the data leaves no maximum, as sentences, where that can be told."""
        return ""
