"""Separation: a direction in which coefficients can run for ever while no row's likelihood falls.

A row whose likelihood only rises with its predictor (a success, a right-censored time) lets the
predictor rise; a row with a peak lets it go nowhere. Whether some direction suits every row is a
linear program (Albert and Anderson 1984; Konis 2007), so no threshold on an estimate decides it.
"""

from itertools import pairwise
from typing import Any

import numpy as np
import scipy

from thetahat.engines.matrix import BlockMatrix
from thetahat.engines.table import Floats
from thetahat.estimate.wording import listed
from thetahat.likelihood.regression.links import IDENTITY
from thetahat.likelihood.regression.surface import Regression
from thetahat.likelihood.surface import Point

_ON_A_LOG_SCALE = (-60.0, -20.0, -8.0, -3.0, -1.0, 0.0, 1.0, 3.0, 8.0, 20.0, 60.0)
_ON_A_PLAIN_SCALE = (-1e5, -1e3, -30.0, -3.0, -1.0, 0.0, 1.0, 3.0, 30.0, 1e3, 1e5)

# On standardised columns, an overlap between the outcomes below this is rounding error.
_OVERLAP = 1e-10
_ROWS_AT_A_TIME = 2000
# A change of this much in a logarithm of spread is a runaway, if the rows are also fitted exactly.
_RUN_FAR = 8.0
_SATURATED = 1e-6
_MOST_NAMED, _MOST_PRUNED = 8, 30


def _leanings(surface: Regression, a: int, point: Floats) -> tuple[Any, Any]:
    """Which rows lose nothing as predictor `a` rises without limit, and which as it falls."""
    grid = _ON_A_PLAIN_SCALE if surface.task.predictors[a].link is IDENTITY else _ON_A_LOG_SCALE
    by_row = surface.loglik.evaluator(point)

    def of_block(index: int) -> Any:
        etas = surface.loglik.etas(index, point)
        tried = ([*etas[:a], np.full(len(etas[a]), eta), *etas[a + 1 :]] for eta in grid)
        values = np.array([by_row(index, each)[0] for each in tried])
        # A formula may overflow once a row's probability has reached 1, where it stays.
        for ordered in (values, values[::-1]):
            for before, after in pairwise(ordered):
                after[np.isnan(after) & (np.abs(before) < 1e-15)] = 0.0
        values = np.nan_to_num(values, nan=-1e300, neginf=-1e300)
        within = [*etas[:a], etas[a].clip(grid[0], grid[-1]), *etas[a + 1 :]]
        here, slack = by_row(index, within)[0], 1e-9 * (1 + np.abs(values))
        return [
            ((v[1:] + s[1:]) >= v[:-1] - s[:-1]).all(0) & (v[-1] > -1e300) & ~(v[-1] + s[-1] < here)
            for v, s in ((values, slack), (values[::-1], slack[::-1]))
        ]

    rising, falling = np.concatenate(surface.loglik.over_blocks(of_block, list), axis=1)
    return rising, falling


def _direction(matrix: BlockMatrix, signs: Floats, barred: Floats, limits: Any) -> tuple[Floats, Any] | None:
    """A direction that moves rows only the way of their signs, with the rows that it moves.

    It is at right angles to each line of `barred`.
    """
    gain, leaning = matrix.against(signs) / matrix.rows, np.flatnonzero(signs)
    # Few rows decide the answer, so start with some, and add those that a trial direction harms.
    rows = leaning[:: -(-len(leaning) // _ROWS_AT_A_TIME)]
    while True:
        solution = scipy.optimize.linprog(
            -gain / (np.abs(gain).max() or 1.0),
            matrix.take(rows).multiply(-signs[rows, None]),
            np.zeros(len(rows)),
            *((barred, np.zeros(len(barred))) if len(barred) else ()),
            bounds=limits,
            options={"primal_feasibility_tolerance": _OVERLAP},
        )
        if not solution.success:
            return None
        margins = matrix.times(solution.x) * signs
        harmed = np.setdiff1d(np.flatnonzero(margins < -10 * _OVERLAP), rows)
        if not len(harmed):
            holds = margins.min() >= -10 * _OVERLAP and margins.max() > 1e-6
            return (solution.x, margins > 1e-6) if holds else None
        rows = np.union1d(rows, harmed[margins[harmed].argsort()[:_ROWS_AT_A_TIME]])


def separation(surface: Regression, point: Point) -> str | None:
    """Why no maximum exists, if the reason is separation. `point` supplies the other parameters."""
    for a, (coefficients, part) in enumerate(zip(surface.coefficients, surface.parts, strict=True)):
        if part.start == part.stop:
            continue
        rising, falling = _leanings(surface, a, np.array(point, float))
        matrix, signs, pinned = surface.linears[a].matrix, 1.0 * rising - falling, ~(rising | falling)
        strengths, axes = np.linalg.eigh(matrix.gram(pinned * 1.0))
        barred = axes[:, strengths > 1e-12 * max(strengths[-1], 1.0)].T
        limits = np.isinf([surface.low[part], surface.high[part]]).T * [-1.0, 1.0]
        found = signs.any() and len(barred) < matrix.width and _direction(matrix, signs, barred, limits)
        if not found or np.abs(matrix.times(found[0])[pinned]).max(initial=0) > 1e-8:
            continue
        # Where most rows are separated any term can run a little too, so leave out those not needed.
        if found[1].mean() > 0.5 and matrix.width <= _MOST_PRUNED:
            lines = coefficients.transform * coefficients.basis.sizes[:, None]
            for j in np.abs(lines @ found[0]).argsort():
                if j != coefficients.basis.intercept and lines[j].any():
                    trial = np.vstack([barred, lines[j] / np.abs(lines[j]).max()])
                    fewer = _direction(matrix, signs, trial, limits)
                    if fewer and fewer[1].sum() > max(0.8 * found[1].sum(), matrix.rows / 2):
                        found, barred = fewer, trial
        return explained(surface, a, coefficients.transform @ found[0], found[1])
    return _collapse(surface, np.array(point, float))


def _collapse(surface: Regression, point: Floats) -> str | None:
    """The reason, if a spread has run away on rows that are fitted exactly, and can do so on those alone."""
    for a, part in enumerate(surface.parts[1:], 1):
        run = point[part] - np.array(surface.start())[part]
        moved = np.abs(surface.linears[a].matrix.times(run)) > _RUN_FAR
        is_exact = moved.any() and not surface.task.bounds and surface.starts.passes_through(moved)
        if is_exact and (reason := _running_alone(surface, a, run, moved)):
            return reason
    return None


def saturation(surface: Regression, point: Point) -> str | None:
    """The reason, if a second parameter of counts has all but reached an end on some rows, and can go on there alone.

    So it is with a level that has no extra zeros, or no extra spread. Some of its rows gain and others lose,
    so no linear program shows it.
    """
    for a, part in enumerate(surface.parts[1:], 1):
        link, position = surface.task.predictors[a].link, np.array(point[part], float)
        is_open = np.isinf([surface.low[part], surface.high[part]]).all()
        if surface.task.family.discrete and is_open and link.reach.low == 0:
            matrix, offset = surface.linears[a]
            value = link.value(matrix.times(position) + (0.0 if offset is None else offset))
            moved = np.min([value, 1 / value, link.reach.high - value], axis=0) < _SATURATED
            if moved.any() and (reason := _running_alone(surface, a, position, moved)):
                return reason
    return None


def _running_alone(surface: Regression, a: int, run: Floats, moved: Any) -> str | None:
    """The part of a run that moves no other rows than these, in words, if there is one."""
    strengths, axes = np.linalg.eigh(surface.linears[a].matrix.gram(np.where(moved, 0.0, 1.0)))
    loose = axes[:, strengths <= 1e-12 * max(strengths[-1], 1.0)]
    course = surface.coefficients[a].transform @ loose @ (run @ loose)
    return explained(surface, a, course, moved) if course.any() else None


def explained(surface: Regression, a: int, course: Floats, moved: Any) -> str:
    coefficients, sample = surface.coefficients[a], surface.task.sample
    effects = np.abs(course) * coefficients.basis.sizes
    running = np.flatnonzero(effects > 1e-7 * effects.max()).tolist()
    # Where the rows split in two the intercept only places the cut. It matters when the first level runs away.
    terms = [j for j in running if j != coefficients.basis.intercept or moved.mean() <= 0.5] or running
    names = [f"{coefficients.names[j]} {'grows' if course[j] > 0 else 'falls'}" for j in terms[:_MOST_NAMED]]
    names += [f"{len(terms) - _MOST_NAMED} more terms move"] * (len(terms) > _MOST_NAMED)
    count, first = int(moved.sum()), int(moved.argmax())
    lower, upper = sample.lower[moved], sample.upper[moved]
    rows = f"{count} of the {len(sample)} rows" if count > 1 else f"one of the {len(sample)} rows"
    rows += f" ({'first ' * (count > 1)}at index {first if sample.origin is None else sample.origin[first]})"
    advice = "Use penalty=th.Firth() for finite estimates, or drop the term or merge its levels."
    if a:
        name = surface.task.predictors[a].parameter
        cause = f"The terms single out {rows} that are fitted best with {name} at the end of its range."
        advice = "Drop the term or merge its levels."
        advice += " Or use penalty=th.Firth() for finite estimates." * surface.task.family.discrete
    elif (upper == np.inf).all() or (lower == -np.inf).all():
        cause = f"The terms single out {rows} that are all censored, with no measured value among them."
    elif lower.min() == upper.max():
        cause = f"The terms single out {rows} whose response is always {lower[0]:g}, which is separation."
    else:
        cause = "The terms split the outcomes with no overlap, which is separation."
    return (
        f"Cannot fit {surface.name}: no maximum exists. The likelihood keeps rising as {listed(names)} without "
        f"limit. {cause} {advice}"
    )
