"""Any surface's free parameters as a flat list, and slopes in them rather than in its coordinates."""

from collections.abc import Callable
from typing import Any

import numpy as np

from thetahat.calculus import graph
from thetahat.calculus.derive import Derivative
from thetahat.calculus.source import evaluator
from thetahat.engines.table import Floats
from thetahat.families.family import Params
from thetahat.likelihood.function.layout import entry_names
from thetahat.likelihood.function.traced import coordinate_symbols
from thetahat.likelihood.surface import Point, Surface


def _places(surface: Surface, params: Params) -> list[tuple[str, tuple[int, ...]]]:
    """For each of `surface.free`, its parameter and its index within it."""
    places: dict[str, tuple[str, tuple[int, ...]]] = {name: (name, ()) for name in params}
    for name in {free.partition("[")[0] for free in surface.free if free not in params}:
        shape = params[name].shape
        places.update(zip(entry_names(name, shape), ((name, i) for i in np.ndindex(shape)), strict=True))
    return [places[name] for name in surface.free]


def free_entries(surface: Surface, params: Params) -> list[Any]:
    """The values, plain or traced, in the order of `surface.free`."""
    return [params[name][index] if index else params[name] for name, index in _places(surface, params)]


def with_entries(surface: Surface, params: Params, entries: Any) -> Params:
    """`params` with other values for the free entries."""
    changed = {name: np.array(value, float) if np.ndim(value) else value for name, value in params.items()}
    for (name, index), entry in zip(_places(surface, params), entries, strict=True):
        if index:
            changed[name][index] = entry
        else:
            changed[name] = entry
    return changed


def jacobian_of(surface: Surface) -> Callable[[Point], Floats]:
    """From a point to the slope of each free entry (a row) in each coordinate (a column)."""
    symbols = coordinate_symbols(len(surface.coordinates))
    entries = list(map(graph.lift, free_entries(surface, surface.params(symbols))))
    slopes = list(map(Derivative, symbols))
    evaluate = evaluator(symbols, [slope(entry) for entry in entries for slope in slopes])
    return lambda point: np.reshape(evaluate(*point), (len(entries), len(symbols)))
