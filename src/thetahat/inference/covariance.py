"""Covariances other than the observed one: expected, sandwich and clustered."""

from collections.abc import Callable, Sized
from typing import Any

import numpy as np

from thetahat.data.keys import group_rows
from thetahat.data.partitions.excerpt import require_rows
from thetahat.engines.table import Floats
from thetahat.errors import ConvergenceError, DataError, unknown_name
from thetahat.estimate.slices import moved
from thetahat.inference.fitted import Fitted, Peak, refuse_at_support_edge
from thetahat.likelihood.expectation import moments, row_jets
from thetahat.likelihood.model import Model

KINDS = ("observed", "expected", "sandwich")
_CHUNK = 100_000


def _differenced_scores(peak: Peak, row_values: Callable[[list[float]], Floats]) -> Floats:
    """By differences of order 4, a hundredth of a coordinate's width apart."""
    scores = []
    for index, room in enumerate(np.minimum(peak.point - peak.box[0], peak.box[1] - peak.point)):
        step = min(peak.widths[index] / 100, room / 3)
        far_below, below, above, far_above = (
            np.array(row_values(moved(peak.point.tolist(), index, peak.point[index] + k * step)))
            for k in (-2, -1, 1, 2)
        )
        scores.append((8 * (above - below) - (far_above - far_below)) / (12 * step))
    return np.transpose(scores)


def row_scores(fitted: Fitted, peak: Peak) -> tuple[Floats, Floats]:
    """Each row's gradient in the coordinates, as a line, and each row's weight."""
    surface, point = peak.surface, peak.point.tolist()
    sample = getattr(fitted.task, "sample", fitted.task)
    if isinstance(surface, Model):
        require_rows(surface.sample, "A sandwich covariance")
        parts = np.array_split(np.arange(len(sample)), len(sample) // _CHUNK + 1)
        scores = np.hstack([row_jets(surface, point, sample.take(rows))[0] for rows in parts]).T
    elif hasattr(surface, "scores"):
        scores = np.asarray(surface.scores(point))
    elif hasattr(surface, "row_values") and fitted.result.n:
        scores = _differenced_scores(peak, surface.row_values)
    else:
        raise DataError("This needs the log-likelihood of each row, which this fit does not give.")
    weights = getattr(sample, "weights", None)
    return scores, np.ones(len(scores)) if weights is None else weights


def expected_information(peak: Peak, point: Floats) -> Floats:
    """In the coordinates."""
    surface = peak.surface
    if isinstance(surface, Model):
        require_rows(surface.sample, "The expected information")
        try:
            return moments(surface, point.tolist()).information
        except ConvergenceError:
            raise DataError("The expected information is not finite at these parameters.") from None
    if hasattr(surface, "expected_information"):
        return np.asarray(surface.expected_information(point.tolist()))
    raise DataError("The expected information needs a law to average over, which this fit does not give.")


def loose_inverse(matrix: Floats, held: Any) -> Floats:
    """The inverse over the coordinates that are not held, with zeros for those that are."""
    inverse, loose = np.zeros(matrix.shape), np.ix_(~held, ~held)
    scale = abs(matrix[loose].diagonal()) ** -0.5
    scales = scale * scale[:, None]
    try:
        inverse[loose] = np.linalg.inv(matrix[loose] * scales) * scales
    except np.linalg.LinAlgError:
        inverse[loose] = np.nan
    return inverse


def _cluster_totals(fitted: Fitted, weighted: Floats, clusters: Any) -> Floats:
    origin = getattr(getattr(fitted.task, "sample", None), "origin", None)
    # Labels may be given for the user's rows, of which some have since been dropped.
    covers_dropped = origin is not None and isinstance(clusters, Sized) and len(clusters) > origin.max()
    given = len(clusters) if covers_dropped else len(weighted)
    try:
        _, order, offsets = group_rows(clusters, given, False)
    except DataError as error:
        raise DataError(str(error).replace("by=", "clusters="), error.index) from None
    codes = np.empty(given, np.int64)
    codes[order] = np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))
    codes = codes if given == len(weighted) else codes[origin]
    if (codes == codes[0]).all():
        raise DataError("A clustered covariance needs at least two clusters, and is sound only with dozens.")
    return np.array([np.bincount(codes, column) for column in weighted.T], dtype=float).T


@np.errstate(all="ignore")
def covariance(fitted: Fitted, kind: str, clusters: Any) -> Floats:
    result = fitted.result
    if kind not in KINDS:
        raise unknown_name("kind of covariance", kind, KINDS)
    if clusters is not None and kind == "expected":
        raise DataError("clusters= goes with the sandwich covariance, not the expected one.")
    if (kind == "observed" and clusters is None) or not result.free:
        return result.cov.copy()
    peak = fitted.peak(f"The {'expected' if kind == 'expected' else 'sandwich'} covariance")
    surface, blank = peak.surface, np.isnan(result.cov)
    held = peak.held | [result.edges.get(c.name) == "whole" for c in surface.coordinates]
    if blank.all() or result.point is None:
        refuse_at_support_edge(result, "A covariance")
        raise DataError(f"Normal theory gives no covariance here. {result.message}")
    if kind == "expected":
        if fitted.is_penalised:
            raise DataError("The expected covariance is for plain maximum likelihood, without a penalty or a prior.")
        spread = loose_inverse(expected_information(peak, peak.point), held)
    else:
        scores, weights = row_scores(fitted, peak)
        scores = np.where(held, 0.0, scores)
        # Under a penalty the scores do not sum to zero.
        scores = scores - np.average(scores, 0, weights) * fitted.is_penalised
        weighted = scores * weights[:, None]
        if clusters is not None:
            scores = weighted = _cluster_totals(fitted, weighted, clusters)
        bread = loose_inverse(
            peak.curvature if surface.kinked is None else expected_information(peak, peak.point), held
        )
        spread = bread @ (weighted.T @ scores) @ bread
    entries = surface.report(peak.point.tolist(), spread.ravel().tolist(), held.tolist(), False)[2]
    return np.where(blank, np.nan, np.reshape(entries, blank.shape))
