"""The von Mises law, for angles."""

import math
from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np

from thetahat.calculus import graph
from thetahat.calculus.derive import Derivative
from thetahat.calculus.graph import Value
from thetahat.calculus.lanes import Formula, Lane, larger, smaller
from thetahat.calculus.special import log1mexp, log_i0e
from thetahat.calculus.special.circular import log_circular_mills, tail_nodes
from thetahat.families.domains import Parameter, nonnegative
from thetahat.families.family import Family, Params
from thetahat.families.summary import Summary

_TURN = 2 * math.pi


def _wrapped(angle: Value) -> Value:
    """The same direction from -pi to pi. Both ends are kept, even if rounding has put them just beyond."""
    return np.where(abs(angle) <= math.pi + 1e-14, angle, angle - _TURN * np.floor(angle / _TURN + 0.5))


def _versine(angle: Value) -> Value:
    """`1 - cos(angle)`, which keeps its digits for a small angle."""
    return 2 * np.sin(angle / 2) ** 2


def _centred_logpdf(angle: Value, kappa: Value) -> Value:
    return -kappa * _versine(angle) - log_i0e(kappa) - math.log(_TURN)


def _log_outer_tail(distance: Value, kappa: Value) -> Value:
    return _centred_logpdf(distance, kappa) + log_circular_mills(distance, kappa)


def _centred_logsf(angle: Value, kappa: Value) -> Value:
    outer = _log_outer_tail(np.where(angle < 0, -angle, angle), kappa)
    return np.where(angle < 0, log1mexp(outer), outer)


@cache
def _refine_kappa() -> Formula:
    """A Newton step towards the kappa at which the versine has a given mean, whose inverse is near linear."""
    kappa, spread = graph.variable("kappa"), graph.constant("spread")
    slope = Derivative(kappa)
    miss = -1 / slope(log_i0e(kappa)) - 1 / spread
    return Formula([kappa, spread], [kappa - miss / slope(miss)])


class VonMises(Family):
    """Directions, in radians, gathered round `mu`. A large `kappa` is like a normal's `1 / sigma**2`.

    Angles wrap, so the data may lie on any turn. The estimate of `mu` is between -pi and pi, and
    the fitted law lives on `mu - pi` to `mu + pi`. An interval is the arc from its lower end upwards,
    and a truncation window with one end reaches to that side of the law.

    >>> round(th.fit(np.radians([350, 20, 5]), "von_mises").params["mu"], 4)
    0.0873
    """

    name = "von_mises"
    parameters = (Parameter("mu"), Parameter("kappa", nonnegative))
    period = _TURN
    closed_form = True
    # An arc that is open on one side ends at the far pole, and so moves with mu.
    spikes = True

    def logpdf(self, x: Value, mu: Value, kappa: Value) -> Value:
        return _centred_logpdf(x - mu, kappa)

    def logcdf(self, x: Value, mu: Value, kappa: Value) -> Value:
        return _centred_logsf(-_wrapped(x - mu), kappa)

    def logsf(self, x: Value, mu: Value, kappa: Value) -> Value:
        return _centred_logsf(_wrapped(x - mu), kappa)

    def quantile(self, logp: Value, logq: Value, mu: Value, kappa: Value) -> Value:
        wanted = np.minimum(logp, logq)
        low = np.zeros(np.broadcast(wanted, kappa).shape)
        # The versine is at least 2 (angle / pi)**2, which bounds the distance.
        width = np.minimum(math.pi, math.pi * np.sqrt(-wanted / (2 * kappa)) * 1.5) + low
        for _ in range(54):
            width = width / 2
            low = np.where(_log_outer_tail(low + width, kappa) >= wanted, low + width, low)
        return mu + np.where(logp < logq, -low, low)

    def mean(self, mu: Value, kappa: Value) -> Value:
        return mu

    def variance(self, mu: Value, kappa: Value) -> Value:
        distance, _, weights = tail_nodes(np.float64(0), kappa)
        return (weights * distance**2).sum(-1) / weights.sum(-1)

    def draw(self, rng: np.random.Generator, size: Any, mu: Value, kappa: Value) -> Any:
        return mu + rng.vonmises(0.0, kappa, size)

    def start(self, data: Summary) -> Params:
        mu = data.known["mu"] if "mu" in data.known else np.arctan2(data.mean(np.sin), data.mean(np.cos))
        spread = data.mean(lambda x, mu: _versine(x - mu), mu)
        spread = smaller(spread, 1.0) if data.complete else smaller(larger(spread, 1e-12), 0.99)
        # The guess of Banerjee and others (2005), in the length 1 - spread of the mean vector.
        kappa = (1 - spread) * (1 + 1 / (spread * (2 - spread)))
        for _ in range(4):
            (kappa,) = _refine_kappa()(kappa, spread)
        return {"mu": mu, "kappa": larger(kappa, 0.0)}

    def may_have_other_peaks(self, data: Summary, params: Params) -> Lane:
        return not data.complete

    def restarts(self, data: Summary) -> Iterator[Params]:
        start = self.start(data)
        turns = (-1.0, 1.0) if data.complete else (-0.25, 0.25, 0.5)
        return ({"mu": start["mu"] + turn * _TURN, "kappa": min(start["kappa"], 1.0)} for turn in turns)

    def degenerate(self, data: Summary, params: Params) -> str | None:
        if data.complete or "kappa" in data.known or params["kappa"] * _versine(data.x - params["mu"]).min() < 1e3:
            return None
        return "kappa grows while mu stays clear of every value"

    def canonical(self, params: Params) -> Params | None:
        return params | {"mu": _wrapped(params["mu"])} if np.any(abs(params["mu"]) > math.pi) else None


von_mises = VonMises()
