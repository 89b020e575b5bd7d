"""Covariances other than the observed one: expected, sandwich and clustered."""

from collections.abc import Sized
from typing import Any

import numpy as np

from thetahat.data.keys import group_rows
from thetahat.data.partitions.excerpt import require_rows
from thetahat.engines.table import Floats
from thetahat.errors import ConvergenceError, DataError, unknown_name
from thetahat.inference.fitted import Fitted, refuse_at_support_edge
from thetahat.inference.offers import HasInformation, HasScores
from thetahat.inference.peak import Peak
from thetahat.likelihood.expectation import moments, row_jets
from thetahat.likelihood.model import Model

KINDS = ("observed", "expected", "sandwich")
_CHUNK = 100_000


def row_scores(fitted: Fitted, peak: Peak) -> tuple[Floats, Floats]:
    """Each row's gradient in the coordinates, as a line, and each row's weight."""
    surface, point = peak.surface, peak.point.tolist()
    if isinstance(surface, Model):
        require_rows(surface.sample, "A sandwich covariance")
        sample = surface.task.sample
        parts = np.array_split(np.arange(len(sample)), len(sample) // _CHUNK + 1)
        scores = np.hstack([row_jets(surface, point, sample.take(rows))[0] for rows in parts]).T
    elif isinstance(surface, HasScores):
        scores = np.asarray(surface.scores(point))
    else:
        raise DataError("This needs the log-likelihood of each row, which this fit does not give.")
    return scores, np.ones(len(scores)) if fitted.weights is None else fitted.weights


def expected_information(peak: Peak, point: Floats) -> Floats:
    """In the coordinates."""
    surface = peak.surface
    if isinstance(surface, Model):
        require_rows(surface.sample, "The expected information")
        try:
            return moments(surface, point.tolist()).information
        except ConvergenceError:
            raise DataError("The expected information is not finite at these parameters.") from None
    if isinstance(surface, HasInformation):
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
    origin = None if fitted.sample is None else fitted.sample.origin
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
