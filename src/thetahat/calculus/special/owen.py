"""The standard skew normal law, whose tails are made of Owen's T function (Azzalini 1985)."""

import math
from collections.abc import Sequence

import numpy as np
import scipy

from thetahat.calculus.graph import Value
from thetahat.calculus.primitive import Order, opaque
from thetahat.calculus.special import tails
from thetahat.calculus.special.gamma import HALF_LOG_TWO_PI
from thetahat.calculus.special.normal import log_ndtr, reversed_hazard
from thetahat.calculus.special.pieces import across, either, in_blocks


def logpdf(z: Value, shape: Value) -> Value:
    return log_ndtr(shape * z) - z * z / 2 + (math.log(2) - HALF_LOG_TWO_PI)


def _over_tails(log_slope: Value, z: Value, shape: Value) -> Value:
    odds = log_odds(z, shape)
    return np.exp(log_slope - tails.log_lower(odds) - tails.log_upper(odds))


def _slope_in_z(z: Value, shape: Value) -> Value:
    return _over_tails(logpdf(z, shape), z, shape)


def _slope_in_shape(z: Value, shape: Value) -> Value:
    stretch = 1 + shape * shape
    return -_over_tails(-z * z * stretch / 2, z, shape) / (math.pi * stretch)


@in_blocks
def _thin_by_quadrature(orders: Sequence[Order], h: Value, a: Value) -> list[Value]:
    # The log density's curvature is at least 1 + a**2 * 2 / pi on this side.
    slope, bend = h + a * reversed_hazard(-a * h), 1 + a * a * (2 / math.pi)
    reach = 2 * tails.DEPTH / (slope + np.hypot(slope, np.sqrt(2 * tails.DEPTH * bend)))
    nodes, weights = tails.legendre_rule(32)
    s = across(reach) * nodes
    scaled = scipy.special.erfcx(across(a) * (across(h) + s) * math.sqrt(0.5))
    heights = scaled * np.exp(-across(1 + a * a) * s * (across(h) + s / 2))
    return [np.log(heights @ weights) + np.log(reach) - h * h * (1 + a * a) / 2 - HALF_LOG_TWO_PI]


def _thin_by_owen(orders: Sequence[Order], h: Value, a: Value) -> list[Value]:
    return [np.log(scipy.special.ndtr(-h) - 2 * scipy.special.owens_t(h, a))]


def _inside(orders: Sequence[Order], z: Value, shape: Value) -> list[Value]:
    h, a = abs(z), abs(shape)
    # The mass beyond h on the thin side. Within these bounds the difference loses under three digits.
    (thin,) = either((a * h < 2) & (a < 20) & (h < 20), _thin_by_owen, _thin_by_quadrature, orders, h, a)
    both = math.log(2) + log_ndtr(-h)
    thick = both + np.log1p(-np.exp(thin - both))
    within = np.log(scipy.special.erf(h * math.sqrt(0.5)) + np.exp(thin))
    outer_odds = np.where(z * shape > 0, thick - within, tails.log_odds_of(thin))
    return [np.where(np.where(z == 0, shape >= 0, z < 0), outer_odds, -outer_odds)]


@opaque(_slope_in_z, _slope_in_shape)
def log_odds(orders: Sequence[Order], z: Value, shape: Value) -> Sequence[Value]:
    """The log odds of the lower tail."""
    with np.errstate(all="ignore"):
        return either(abs(z) > 1e140, tails.at_an_end(lambda z, shape: z), _inside, orders, z, shape)
