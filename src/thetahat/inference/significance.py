"""Tests that parameters have given values."""

import math
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from thetahat.data.columns import as_numbers
from thetahat.engines.table import Floats
from thetahat.errors import ConvergenceError, DataError, Error, unknown_name
from thetahat.estimate.result import Result
from thetahat.estimate.single import estimate
from thetahat.inference import nesting, profile, targets
from thetahat.inference.covariance import expected_information, loose_inverse
from thetahat.inference.entries import entry, with_entries
from thetahat.inference.fitted import (
    Fitted,
    domains,
    refuse_at_support_edge,
    refuse_collinear,
    support_edges,
    unwrapped,
)
from thetahat.inference.march import check_height
from thetahat.inference.peak import Peak
from thetahat.inference.record import Test
from thetahat.inference.reference import by_chi_square
from thetahat.inference.refits import holding
from thetahat.inference.slicing import Slice, best_holding, best_meeting
from thetahat.likelihood.task import Task, checked_values

NAMES = {"lr": "Likelihood-ratio test", "wald": "Wald test", "score": "Score test"}


def _checked_null(fitted: Fitted, null: Any) -> dict[str, float]:
    result = fitted.result
    if not isinstance(null, Mapping) or not null:
        raise DataError(f"A test takes a dict of values by name, such as {{{(*result.free, 'a')[0]!r}: 1.0}}.")
    values = {}
    for name, given in null.items():
        numbers = as_numbers(given, f"{name} in the test")
        for index, number in np.ndenumerate(numbers):
            values[name + (f"[{','.join(map(str, index))}]" if index else "")] = float(unwrapped(result, name, number))
    for name, value in values.items():
        if name not in result.free:
            raise unknown_name("estimated parameter", name, result.free)
        refuse_collinear(result, name)
        if math.isnan(value):
            raise DataError(f"The value of {name} to test is NaN.")
    family = result.family
    if family and not family.multivariate and set(values) <= set(family.names):
        checked_values(family, values, "null")
    for name, bound in fitted.bounds.items():
        if name in values and not bound.low <= values[name] <= bound.high:
            raise DataError(f"{name} = {values[name]:g} lies outside its bounds {bound}.")
    return values


def _edges_among(fitted: Fitted, null: Mapping[str, float]) -> list[str]:
    """The parameters that the null puts on an edge of their range."""
    ranges = [*domains(fitted.result.family).items(), *fitted.bounds.items()]
    return [name for name, value in null.items() if any(name == k and value in (r.low, r.high) for k, r in ranges)]


def _wald(result: Result, null: Mapping[str, float]) -> float:
    places = [result.free.index(name) for name in null]
    cov = result.cov[np.ix_(places, places)]
    gaps = np.array([entry(result.params, name) - value for name, value in null.items()])
    if not gaps.any():
        return 0.0
    if not np.isfinite(cov).all():
        refuse_at_support_edge(result, "A Wald test")
    statistic = float(gaps @ loose_inverse(cov, np.zeros(len(gaps), bool)) @ gaps)
    if not math.isfinite(statistic):
        raise DataError("A Wald test needs standard errors and finite values, which are lacking here. Use kind='lr'.")
    return statistic


def _best_on_surface(peak: Peak, null: Mapping[str, float]) -> Slice:
    aims = targets.of_parameters(peak, list(null))
    uses = aims.dependence()
    if len(null) == 1:
        return profile.slice_at(peak, *next(iter(null.items())), profile.summit(peak))
    if uses.any(0).sum() > len(null):
        return best_meeting(aims, np.array(list(null.values())), profile.summit(peak))
    point = peak.surface.point(with_entries(peak.surface.params(peak.point.tolist()), null, peak.result.free))
    ascent = best_holding(peak, peak.point, {i: float(point[i]) for i in np.flatnonzero(uses.any(0)).tolist()})
    return Slice(np.array(ascent.point, dtype=float), math.nan, float(ascent.value), 0.0, True)


def _best_under(fitted: Fitted, peak: Peak, null: Mapping[str, float]) -> tuple[Slice, Fitted | None]:
    """The best point under the null; and the fit there, where it has had a search of its own."""
    if not isinstance(fitted.task, Task) or fitted.is_penalised:
        return _best_on_surface(peak, null), None
    task = holding(fitted.task, null)
    try:
        small = Fitted(estimate(task), task)
    except Error:
        return _best_on_surface(peak, null), None
    point = np.array(peak.surface.point(small.result.params), dtype=float)
    searched = Slice(point, math.nan, small.result.loglik, 0.0, True)
    if not peak.has_copies or _edges_among(fitted, null):
        return searched, small
    # A mixture can meet a null by renumbering its components, which says nothing of the one that was meant.
    followed = _best_on_surface(peak, null)
    if peak.surface.canonical(point.tolist()) or searched.value < followed.value < peak.top:
        return followed._replace(settled=True), None
    return searched, small


def _score(peak: Peak, point: Floats, null: Mapping[str, float]) -> float:
    size = len(point)
    jet = np.array(peak.surface.objective(point.tolist()), dtype=float)
    score, information = jet[1 : 1 + size], -jet[1 + size :].reshape(size, size)
    if np.isfinite(jet).all() and "penalty" not in peak.result.details:
        with suppress(DataError):
            information = expected_information(peak, point)
    # A coordinate on an edge that the score pushes against stays there.
    held = ((point <= peak.box[0]) & (score <= 0)) | ((point >= peak.box[1]) & (score >= 0))
    if peak.surface.kinked is not None and peak.surface.coordinates[peak.surface.kinked].name not in null:
        score[peak.surface.kinked] = 0.0
    spread = loose_inverse(information, held)
    if (
        not np.isfinite(spread.sum() + jet.sum())
        or (np.linalg.eigvalsh(spread * np.outer(1 / peak.widths, 1 / peak.widths)) < -1e-9).any()
    ):
        raise DataError("A score test needs positive information under the null, which is lacking here. Use kind='lr'.")
    return float(score @ spread @ score)


@np.errstate(all="ignore")
def of_values(fitted: Fitted, null: Any, kind: str) -> Test:
    if kind not in NAMES:
        raise unknown_name("kind of test", kind, NAMES)
    result, null = fitted.result, _checked_null(fitted, null)
    edges, ends = _edges_among(fitted, null), [name for name in support_edges(result) if name in null]
    df = min(len(null), result.size)
    if len(edges) > 1 and kind != "lr":
        raise DataError("With several parameters on an edge, only kind='lr' has a known reference.")
    if kind == "wald":
        return by_chi_square(NAMES[kind], _wald(result, null), df, on_edge=bool(edges))
    peak = fitted.peak(f"A {NAMES[kind].lower()}")
    if kind == "score" and ends:
        refuse_at_support_edge(result, "A score test")
    found, small = _best_under(fitted, peak, null)
    if np.isfinite(found.point).all():
        check_height(peak, found)
    if not (found.settled or found.value == -math.inf or peak.surface.kinked is not None):
        raise ConvergenceError("No maximum was found under the null, so it cannot be tested.")
    df = result.size - small.result.size if small else df
    if kind == "score":
        return by_chi_square(NAMES[kind], _score(peak, found.point, null), df, on_edge=bool(edges))
    # Where the null leaves some parameter without meaning, as a weight of 0 does, chi-square is no guide.
    if small and edges and (len(edges) > 1 or small.result.status == "not_unique"):
        return nesting.by_bootstrap(small, fitted, df, nesting.REPS, 0)
    return by_chi_square(NAMES[kind], 2 * (peak.top - found.value), df, on_edge=bool(edges), support_ends=len(ends))
