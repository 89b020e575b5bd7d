"""The arithmetic of one Newton step, traced once for each dimension and run as straight-line code.

A jet is a function's value, then its gradient, then its Hessian row by row. Lengths are measured
in a metric that follows the curvature, so the scale of a coordinate does not matter.

In a dimension too large to unroll, the same functions run directly. A vector is then a list of one
array, with a row for each coordinate.
"""

from collections.abc import Callable, Sequence
from functools import cache, reduce
from operator import add
from typing import Any

import numpy as np

from thetahat.calculus.graph import Value, lift, variable, where
from thetahat.calculus.lanes import Formula
from thetahat.calculus.shaped import shaped_function
from thetahat.engines.table import Floats

# Past this dimension LAPACK factorises faster than unrolled code can be generated.
MOST_UNROLLED = 8

# A pivot below this share of its diagonal entry is rounding error.
LEAST_FIRMNESS = 1e-13

Vector = Sequence[Value]
Matrix = Sequence[Vector]


def _larger(a: Value, b: Value) -> Value:
    return np.where(a > b, a, b)


def _smaller(a: Value, b: Value) -> Value:
    return np.where(a < b, a, b)


def _over_coordinates(join: Callable[[Value, Value], Value], ufunc: np.ufunc, vector: Vector) -> Value:
    return ufunc.reduce(vector[0]) if type(vector[0]) is np.ndarray else reduce(join, vector)


def _dot(a: Vector, b: Vector) -> Value:
    return sum(p * q for p, q in zip(a, b, strict=True))


def _chunks(values: Vector, size: int) -> list[Vector]:
    return [values[first : first + size] for first in range(0, len(values), size)]


def _factorise(hessian: Matrix, held: Vector) -> tuple[list[list[Value]], list[Value], Value]:
    """L and 1/D of minus the Hessian without its held coordinates, and the least relative pivot."""
    lower: list[list[Value]] = []
    inverse_pivots: list[Value] = []
    firmness: Value = 1.0
    for i, row in enumerate(hessian):
        scaled: list[Value] = []
        for j in range(i):
            scaled.append(where(held[i] | held[j], 0.0, -row[j]) - _dot(scaled, lower[j]))
        lower.append([entry * inverse for entry, inverse in zip(scaled, inverse_pivots, strict=True)])
        diagonal = where(held[i], 1.0, -row[i])
        pivot = diagonal - _dot(scaled, lower[i])
        inverse_pivots.append(where(pivot > 0, 1 / pivot, 0.0))
        firmness = _smaller(where(pivot > 0, pivot / diagonal, 0.0), firmness)
    return lower, inverse_pivots, firmness


def _solve(lower: Matrix, inverse_pivots: Vector, right: Vector) -> list[Value]:
    forward: list[Value] = []
    for row, entry in zip(lower, right, strict=True):
        forward.append(entry - _dot(row, forward))
    solution: list[Value] = []
    for i in reversed(range(len(lower))):
        solution.insert(0, forward[i] * inverse_pivots[i] - _dot([row[i] for row in lower[i + 1 :]], solution))
    return solution


def _drift(point: Vector, step: Vector) -> Value:
    """Above 1, a coordinate more than doubles or a logarithm changes by over 3: too far on a quadratic's word."""
    return _over_coordinates(
        _larger, np.maximum, [abs(s) / _larger(abs(x), 3.0) for x, s in zip(point, step, strict=True)]
    )


def has_converged(decrement: Value, drift: Value, rows: Value, grain: float = 0.0) -> Value:
    """The decrement is the gain still on offer. A runaway offers ever less too, but its steps stay long."""
    return (decrement < 1e-14 * rows + grain) & (drift < 1e-5)


def has_moved(steps: int, decrement: Value, rows: Value) -> Value:
    """Whether the start was not already the maximum to rounding error."""
    return (decrement > 1e-26 * rows) | (steps > 0)


def _move(radius: Value, slope: Value, bend: Value, *vectors: Vector) -> list[Value]:
    """Go as far along a step as is allowed. The vectors are the point, low, high, metric and step.

    `slope` and `bend` are the first derivative and minus the second along it. The results are the
    share of it that trust allows, the share taken, the gain predicted, the length, the largest
    relative change that the whole step would make, and then the point reached.
    """
    point, low, high, metric, step = vectors
    length = np.sqrt(_over_coordinates(add, np.add, [(m * s) ** 2 for m, s in zip(metric, step, strict=True)]))
    drift = _drift(point, step)
    trusted = _smaller(np.where(drift > 1, 1 / drift, 1.0), np.where(length > radius, radius / length, 1.0))
    room = [
        np.where((x + s < a) | (x + s > b), (np.where(s < 0, a, b) - x) / s, 1.0)
        for x, s, a, b in zip(point, step, low, high, strict=True)
    ]
    share = _smaller(_over_coordinates(_smaller, np.minimum, room), trusted)
    # A hair beyond, so that clipping lands exactly on an edge.
    stretch = np.where(share < trusted, share * (1 + 1e-12), share)
    reached = [_smaller(_larger(x + stretch * s, a), b) for x, s, a, b in zip(point, step, low, high, strict=True)]
    return [trusted, share, share * (slope - share * bend / 2), share * length, drift, *reached]


@cache
def _mover(size: int) -> Formula:
    def plan(radius: Value, slope: Value, bend: Value, *inputs: Value) -> list[Value]:
        return _move(radius, slope, bend, *_chunks(inputs, size))

    return Formula.of(plan, 3 + 5 * size)


def move(radius: Floats, slope: Floats, bend: Floats, *vectors: Floats) -> Floats:
    """The last results of `_move`, whose five vectors have a row for each coordinate and a column a problem."""
    size, count = vectors[0].shape
    if size > MOST_UNROLLED:
        return np.vstack(_move(radius, slope, bend, *([vector] for vector in vectors))[2:])
    inputs = np.concatenate([(radius, slope, bend), *vectors])
    if count == 1:
        return np.array(_mover(size).single(*inputs[:, 0].tolist())[2:])[:, None]
    return np.array(_mover(size).batch(*inputs)[2:])


def next_metric(x: Value, metric: Value, slope: Value, curvature: Value) -> Value:
    """The slope stands in where there is no curvature, and the past where it collapses at once."""
    steepness = _larger(abs(curvature), abs(slope) / _larger(abs(x), 3.0))
    return _larger(np.sqrt(steepness), _larger(metric / 2, 1e-100))


@cache
def planner(size: int) -> Formula:
    """Plans a pure Newton step from the radius, point, low, high, metric and jet, end to end.

    The results are the new metric; whether the step is usable, its decrement and the firmness;
    and the last results of `_move`.
    """

    def plan(radius: Value, *inputs: Value) -> list[Any]:
        point, low, high, metric = _chunks(inputs[: 4 * size], size)
        gradient, *hessian = _chunks(inputs[4 * size + 1 :], size)
        metric = list(map(next_metric, point, metric, gradient, [row[i] for i, row in enumerate(hessian)]))
        sides = zip(point, low, high, gradient, strict=True)
        held = [((x <= a) & (g <= 0)) | ((x >= b) & (g >= 0)) for x, a, b, g in sides]
        lower, inverse_pivots, firmness = _factorise(hessian, held)
        pull = [where(stays, 0.0, g) for stays, g in zip(held, gradient, strict=True)]
        step = _solve(lower, inverse_pivots, pull)
        decrement = _dot(pull, step)
        trusted, share, *rest = _move(radius, decrement, decrement, point, low, high, metric, step)
        return [*metric, (firmness > LEAST_FIRMNESS) & (trusted > 0.2) & (share > 0), decrement, firmness, *rest]

    return Formula.of(plan, 2 + 5 * size + size * size)


@cache
def free_planner(size: int, sides: tuple[tuple[int, int], ...] = ()) -> Callable[..., Any]:
    """For one problem, the plan where no edge and no trust radius is in the way, from the point, box and jet.

    `sides` pairs any coordinates that must be pressed against the box with their side, 0 or 1.
    The results are whether that is so; the decrement, the firmness and the drift; and the point reached.
    """
    lengths = {"point": size, "box": 2 * size, "jet": 1 + size + size * size}
    point, box, jet = ([variable(f"{name}{i}") for i in range(length)] for name, length in lengths.items())
    gradient, *hessian = _chunks(jet[1:], size)
    pressed = dict(sides)
    lower, inverse_pivots, firmness = _factorise(hessian, [lift(float(i in pressed)) for i in range(size)])
    pull = [0.0 if i in pressed else slope for i, slope in enumerate(gradient)]
    step = _solve(lower, inverse_pivots, pull)
    reached, drift = [x + s for x, s in zip(point, step, strict=True)], _drift(point, step)
    usable = (firmness > LEAST_FIRMNESS) & (drift <= 1)
    for i, (x, a, b, slope) in enumerate(zip(reached, box[:size], box[size:], gradient, strict=True)):
        on_side = (x <= a) & (slope < 0), (x >= b) & (slope > 0)
        usable &= on_side[pressed[i]] if i in pressed else (a < x) & (x < b)
    return shaped_function([point, box, jet], (usable, _dot(pull, step), firmness, drift, reached))


@cache
def inverter(size: int) -> Formula:
    def invert(*inputs: Value) -> list[Value]:
        held = [flag > 0 for flag in inputs[:size]]
        lower, inverse_pivots, _ = _factorise(_chunks(inputs[size:], size), held)
        columns = [_solve(lower, inverse_pivots, [float(i == j) for i in range(size)]) for j in range(size)]
        return [where(held[i] | held[j], 0.0, columns[max(i, j)][min(i, j)]) for i in range(size) for j in range(size)]

    return Formula.of(invert, size + size * size)


@cache
def _firmness(size: int) -> Formula:
    def measure(*inputs: Value) -> list[Value]:
        return [_factorise(_chunks(inputs[size:], size), [flag > 0 for flag in inputs[:size]])[2]]

    return Formula.of(measure, size + size * size)


def firmness_without(jet: Any, held: Vector) -> Any:
    """The firmness of the coordinates that are not held; 0 if they are too many to tell cheaply."""
    size = len(held)
    return _firmness(size)(*held, *jet[1 + size :])[0] if size <= MOST_UNROLLED else 0.0


def inverse_curvature(jet: Any, held: Vector) -> Any:
    """The inverse of minus a definite Hessian, row by row, with zeros for the held coordinates."""
    size = len(held)
    if not size:
        return ()
    if size <= MOST_UNROLLED:
        invert = inverter(size).batch if np.ndim(jet[0]) else inverter(size).single
        return invert(*held, *jet[1 + size :])
    curvature = -np.moveaxis(np.reshape(jet[1 + size :], (size, size, -1)), -1, 0)
    loose = ~np.array(np.broadcast_arrays(*held), bool).reshape(size, -1).T
    both = loose[:, :, None] & loose[:, None, :]
    curvature = np.where(both, curvature, np.eye(size))
    scale = np.abs(np.einsum("bii->bi", curvature)) ** -0.5
    scales = scale[:, :, None] * scale[:, None, :]
    inverse = np.linalg.inv(curvature * scales) * scales * both
    return np.moveaxis(inverse, 0, -1).reshape(size * size, *np.shape(jet[0]))
