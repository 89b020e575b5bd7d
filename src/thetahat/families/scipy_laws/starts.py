"""Starts for a law of which nothing is known but its density.

Each of a spread of shapes gets the location and scale that match the data's quartiles and cover
their range. The candidates are then ranked by their likelihood.
"""

from collections.abc import Iterator
from functools import lru_cache
from itertools import product
from typing import Any

import numpy as np

from thetahat.calculus.special import expit
from thetahat.families.family import Params
from thetahat.families.scipy_laws.standard import End, StandardLaw, trial_values
from thetahat.families.summary import Summary

_GRID = np.linspace(-1, 1, 121)[:, None]


@lru_cache(maxsize=256)
def _quartiles(
    law: StandardLaw, known: tuple[float | None, ...], loose: tuple[int, ...] = ()
) -> tuple[Any, Any, Any, Any]:
    """Trial shapes, with the two ends and the rough quartiles of each.

    They come from the density on a grid, since many of SciPy's quantiles take a root search each.
    Shapes with a pole at one of the `loose` ends are left out: they lead straight up a spike.
    """
    choices = [trial_values(p.domain) if v is None else [v] for p, v in zip(law.shapes, known, strict=True)]
    shapes = law.trials(choices, 240)
    for side in loose:
        poles = np.broadcast_to(law.has_pole(side, shapes), shapes.shape[1])
        shapes = shapes if poles.all() else shapes[:, ~poles]
    shapes = shapes[:, np.linspace(0, shapes.shape[1] - 1, min(shapes.shape[1], 120)).astype(int)]
    low, high = (np.broadcast_to(law.end_at(side, *shapes), shapes.shape[1]) for side in (0, 1))
    wide = np.sinh(2.5 * _GRID) * 2.5
    z = np.select(
        [np.isfinite(high - low), np.isfinite(low), np.isfinite(high)],
        [low + (high - low) * expit(wide), low + np.exp(wide), high - np.exp(-wide)],
        np.sinh(wide * 0.6),
    )
    mass = np.exp(law.logpdf_at((z[1:] + z[:-1]) / 2, *shapes)) * np.diff(z, axis=0)
    below = np.nan_to_num(mass, posinf=0.0).cumsum(axis=0)
    marks = [np.interp([0.25, 0.5, 0.75], b / b[-1], at[1:]) for b, at in zip(below.T, z.T, strict=True)]
    return shapes, low, high, np.reshape(marks, (-1, 3)).T


def _placed(law: StandardLaw, data: Summary, low: Any, high: Any, marks: Any) -> tuple[Any, Any]:
    """A location and a scale for each trial, given its ends and quartiles."""
    known, (median, spread) = data.known, data.middle()
    spread = spread or 1.0
    room = [abs(data.quantile(share) - end) / 4 for share, end in ((0.1, data.min), (0.9, data.max))]
    room = [0.0 if kind is End.STEP else gap or spread / 20 for kind, gap in zip(law.kinds, room, strict=True)]
    least, greatest = data.min - room[0], data.max + room[1]
    scale = known.get("scale", 2 * spread / (marks[2] - marks[0])) * np.ones_like(low)
    if "loc" in known:
        loc = known["loc"] * np.ones_like(low)
        if "scale" not in known:
            reach = abs(data.quantile(0.25) - loc) + abs(data.quantile(0.75) - loc)
            scale = np.where(reach > 0, reach, spread) / (abs(marks[0]) + abs(marks[2]))
            for end, edge, sign in ((low, least, -1), (high, greatest, 1)):
                touching = np.where((edge - loc) / end > 0, edge - loc, (median - loc) / 1e3) / end
                scale = np.where(sign * end > 0, np.fmax(scale, touching), scale)
                scale = np.where(sign * end < 0, np.fmin(scale, touching), scale)
        return loc, scale
    loc = median - scale * marks[1]
    if "scale" in known:
        first, last = greatest - scale * high, least - scale * low
        tight = (data.max + data.min - scale * (low + high)) / 2
        return np.where(first < last, np.clip(loc, first, last), tight), scale
    begin, end = np.minimum(loc + scale * low, least), np.maximum(loc + scale * high, greatest)
    begin, end = (
        e if kind is not End.STEP else d for e, d, kind in zip((begin, end), (least, greatest), law.kinds, strict=True)
    )
    has_low, has_high = np.isfinite(low), np.isfinite(high)
    scale = np.where(has_high, (end - median + spread / 50) / (high - marks[1]), scale)
    scale = np.where(has_low, (median + spread / 50 - begin) / (marks[1] - low), scale)
    scale = np.where(has_low & has_high, (end - begin) / (high - low), scale)
    return np.where(has_low, begin - scale * low, np.where(has_high, end - scale * high, loc)), scale


def _counts(law: StandardLaw, data: Summary) -> tuple[Any, Any, Any]:
    """Trial shapes for a discrete law, some of them as large as the data, and a location and scale."""
    loc = data.known.get("loc", np.floor(data.min) - (law.law.a if np.isfinite(law.law.a) else 0.0))
    (mean, sd), least, top = data.moments(), data.min - loc, np.ceil(data.max - loc)
    sizes = [least, top, top + 1, 2 * top, 4 * top, 20 * top], [abs(mean - loc), sd**2 / 2, 1 / (1 + sd)]
    choices = []
    for parameter in law.shapes:
        domain = parameter.domain
        values = trial_values(domain)[: 2 if domain.whole else 6] + list(sizes[not domain.whole])
        inside = [value for value in dict.fromkeys(values) if domain.holds(value)]
        choices.append([data.known[parameter.name]] if parameter.name in data.known else inside)
    shapes = law.trials(choices, 600)
    return shapes, np.full(shapes.shape[1], loc), np.ones(shapes.shape[1])


def starts_between_values(law: StandardLaw, data: Summary) -> Iterator[Params]:
    """For a law with a hole in its middle, the gaps in the data that suit the hole best."""
    x, half = np.unique(data.x), len(data.x) // 2
    # The values beside a gap decide its height, so none of them may be thinned away.
    short, weights = _thinned(data, 200, range(half - 150, half + 150))
    middle = np.searchsorted(x, data.quantile(0.5))
    near = x[max(middle - 100, 0) : middle + 100]
    places = (near[1:] + near[:-1]) / 2
    known, grid = data.known, np.linspace(-1, 1, 7)

    def heights(loc: Any, scale: Any, *shapes: Any) -> Any:
        logs = law.logpdf_at((short[:, None] - loc) / scale, *shapes) - np.log(scale)
        return np.nan_to_num(weights @ logs, nan=-np.inf)

    def tuned(loc: float, *values: float) -> Any:
        """The best scale and shapes with the hole here. From worse ones, a climb's first step leaps out of the gap."""
        for reach in (0.45, 0.15, 0.05):
            spreads = [values[0] * np.exp(reach * grid), *(1 + (v - 1) * np.exp(3 * reach * grid) for v in values[1:])]
            choices = ([known[name]] if name in known else spread for name, spread in zip(names, spreads, strict=True))
            table = np.array(list(product(*choices)))
            values = table[heights(loc, *table.T).argmax()]
        return values

    names = ("scale", *law.names)
    taken: set[int] = set()
    for value in (1.1, 2.0) if len(places) else ():
        shapes = tuple(float(known.get(name, value)) for name in law.names)
        if not (marks := _quartiles(law, shapes)[3]).size:
            continue
        values = known.get("scale", 2 * data.middle()[1] / (marks[2, 0] - marks[0, 0])), *shapes
        values = tuned(places[heights(places, *values).argmax()], *values)
        for i in sorted(set(np.argsort(-heights(places, *values))[:6].tolist()) - taken):
            taken.add(i)
            yield dict(zip(names, values, strict=True)) | {"loc": places[i]}


def _thinned(data: Summary, most: int, kept: range = range(0)) -> tuple[Any, Any]:
    """About so many values and their weights, which lie closest in the tails, and all those of rank `kept`."""
    x, weights = data.ordered()
    weights = np.ones(len(x)) if weights is None else weights
    if len(x) <= most:
        return x, weights
    edges = np.unique(np.rint(len(x) * np.sin(np.arange(most + 1) * (np.pi / 2 / most)) ** 2).astype(int))
    if kept:
        edges = np.union1d(edges, np.clip(kept, 0, len(x)))
    return x[(edges[:-1] + edges[1:]) // 2], np.add.reduceat(weights, edges[:-1])


def ranked_starts(law: StandardLaw, data: Summary) -> list[Params]:
    """Guesses for one sample, the most likely first."""
    names = (*law.names, "loc", "scale")[: len(law.names) + 2 - law.discrete]
    if law.discrete:
        shapes, loc, scale = _counts(law, data)
    else:
        known = tuple(float(data.known[name]) if name in data.known else None for name in law.names)
        loose = (0, 1) if data.complete and "loc" not in data.known else ()
        shapes, *rest = _quartiles(law, known, tuple(side for side in loose if law.kinds[side] is End.OPEN))
        loc, scale = _placed(law, data, *rest)
    if not len(loc):
        return [dict.fromkeys(names, np.nan)]
    table = np.array([*shapes, loc, scale]).T
    if len(loc) > 1:
        x, weights = _thinned(data, 60)
        z = (x[:, None] - loc) / scale
        logs = law.logpdf_at(z, *shapes) - np.log(scale)
        possible = np.isfinite(logs)
        if data.complete:
            slack, ends = 1e-9 * (1 + abs(z)), law.ends(*shapes)
            possible &= (z >= ends.low - slack) & (z <= ends.high + slack)
        table = table[np.argsort(-weights @ np.where(possible, logs, -1e6), kind="stable")[:64]]
    return [dict(zip(names, row, strict=False)) for row in table]
