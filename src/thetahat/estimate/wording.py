"""Verdicts as sentences in the user's terms."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from thetahat.estimate.finding import Finding, Kind
from thetahat.likelihood.surface import Edge, Point, Surface

FOUND = "Maximum found."


def listed(parts: Iterable[str]) -> str:
    *first, last = list(parts) or [""]
    return f"{', '.join(first)} and {last}" if first else last


def settings(params: Mapping[str, Any]) -> str:
    return listed(f"{name} = {value:.6g}" for name, value in params.items())


def _free_at(surface: Surface, point: Point) -> dict[str, float]:
    size = len(point)
    params = surface.report(point, [0.0] * (size * size), [True] * size, False)[0]
    entries = {
        name + (f"[{','.join(map(str, index))}]" if index else ""): float(entry)
        for name, value in params.items()
        if name in surface.free or (np.ndim(value) and any(free.startswith(f"{name}[") for free in surface.free))
        for index, entry in np.ndenumerate(value)
    }
    return {name: entries[name] for name in surface.free}


def _changing(surface: Surface, a: Point, b: Point) -> dict[str, tuple[float, float]]:
    """The parameters that differ notably between two points, with both values."""
    before, after = _free_at(surface, a), _free_at(surface, b)
    own = {
        c.name: abs(y - x) / (1.0 if c.logarithmic else 1 + min(abs(x), abs(y)))
        for c, x, y in zip(surface.coordinates, a, b, strict=True)
    }
    change = {
        name: own.get(name, abs(after[name] - value) / (min(abs(value), abs(after[name])) + 1e-300))
        for name, value in before.items()
    }
    least = 0.05 * min(max(np.nan_to_num(list(change.values()), nan=1.0)), 10.0)
    return {name: (before[name], after[name]) for name in before if not change[name] <= least}


_WHY_AN_EDGE = {
    "domain": "the end of its range",
    "bound": "the bound that you gave",
    "support": "as far as the data allow",
}


def on_edge(places: Iterable[tuple[str, float, str]]) -> str:
    """From each parameter's name, its value, and the source of its edge."""
    parts = [f"{name} = {value:.6g}, {_WHY_AN_EDGE[source]}" for name, value, source in places]
    return f"The maximum is on an edge, where no standard error applies: {'; '.join(parts)}."


def peak(surface: Surface, finding: Finding, edges: Mapping[int, Edge], irregularity: str | None) -> str:
    if edges:
        return on_edge((surface.coordinates[i].name, edge.value, edge.source) for i, edge in edges.items())
    if irregularity:
        return f"Maximum found, but normal theory fails {irregularity}, so there are no standard errors."
    if not finding.regular:
        return "Maximum found, but it has no curvature in one direction, so there are no standard errors."
    if corners := [surface.coordinates[i].name for i, reason in finding.pinned.items() if reason == "kink"]:
        return f"Maximum found, at a corner of the likelihood in {listed(corners)}."
    return FOUND if surface.free else "Every parameter is fixed, so nothing was estimated."


def not_unique(surface: Surface, finding: Finding) -> str:
    changing = _changing(surface, finding.points[0], finding.points[-1])
    if finding.kind is Kind.SEVERAL:
        return f"{len(finding.points)} separate maxima are equally high, and differ in {listed(changing)}."
    if finding.kind is Kind.STRETCH:
        ranges = listed(f"{name} from {a:.6g} to {b:.6g}" for name, (a, b) in changing.items())
        return f"The likelihood is equally high all along {ranges}; the middle is reported."
    if len(changing) == 1:
        return f"The data do not determine {listed(changing)}: other values are equally likely."
    return f"The data do not separate {listed(changing)}: a ridge of values is equally likely, so fix one of them."


def _course(surface: Surface, name: str, before: float, after: float, points: list[Point]) -> str:
    rising, (origin, point) = after > before, points
    limit = np.inf if rising else 0.0 if after > 0 else -np.inf
    for i, coordinate in enumerate(surface.coordinates):
        if coordinate.name == name:
            # Far out, the two values can be equal in floats.
            rising = (point[i] > origin[i]) == coordinate.rising
            edge = surface.edge(i, int(rising == coordinate.rising))
            reached = not surface.low[i] < point[i] < surface.high[i]
            limit = edge.value if reached or edge.source == "domain" else limit
            if reached or (np.isfinite(limit) and limit):
                return f"{name} {'rises' if rising else 'falls'} to {limit:.6g}, which it may not reach"
    if np.isinf(limit):
        return f"{name} {'grows' if rising else 'falls'} without limit"
    return f"{name} {'rises' if rising else 'shrinks'} to 0"


def no_maximum(surface: Surface, finding: Finding, reason: str) -> str:
    rise, names = finding.note, [name for name in surface.free if finding.note.startswith(name)]
    if finding.kind is Kind.RUNAWAY and not rise:
        changing = _changing(surface, *finding.points)
        names = list(changing)
        rise = listed(_course(surface, name, *ends, finding.points) for name, ends in changing.items())
    parts = [
        f"Cannot fit {surface.name}: no maximum exists.",
        rise and f"The likelihood keeps rising as {rise}.",
        reason,
        surface.advice.format(names=" or ".join(names) or "a parameter"),
    ]
    return " ".join(filter(None, parts))


def unresolved(surface: Surface, finding: Finding, impossible: bool) -> str:
    if impossible:
        return (
            f"Cannot fit {surface.name}: the log-likelihood is not finite at any point that was tried. "
            "Check that the fixed values and bounds allow these data, or give start= where it is finite."
        )
    return (
        f"The search for the maximum of {surface.name} stopped at {settings(_free_at(surface, finding.ascent.point))} "
        "without showing that it is one. Try start= or bounds=."
    )
