"""Links: how a linear predictor, which may be any number, gives a parameter."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
import scipy

from thetahat.calculus import graph
from thetahat.calculus.elementary import FUNCTIONS
from thetahat.calculus.graph import Expr, Value
from thetahat.calculus.special import expit, log1mexp_exp, log_ndtr, softplus, xlog1py, xlogy
from thetahat.errors import DataError, unknown_name
from thetahat.families.domains import Interval, Parameter, open_unit, positive, real
from thetahat.likelihood.coordinates import coordinate_for


@dataclass(frozen=True, eq=False)
class Link:
    name: str
    value: Callable[[Value], Value]
    """The parameter at a value of the predictor."""
    position: Callable[[Value], Value]
    reach: Interval
    """The values that it can give."""
    log: Callable[[Value], Value] | None = None
    """The logarithm of the parameter."""
    log_complement: Callable[[Value], Value] | None = None
    """The logarithm of 1 less the parameter."""

    def __reduce__(self) -> tuple[Any, ...]:
        return (_named, (self.name,)) if self.name in LINKS else (_usual, (self.reach,))

    def steadied(self, roots: Sequence[Expr], eta: Expr) -> list[Expr]:
        """The expressions with each logarithm of the parameter, or of 1 less it, taken from `eta` itself.

        A probability rounds to 1 from a logit of 37, long before the logarithm of its complement is large.
        """
        value = graph.lift(self.value(eta))
        logs = {value: self.log(eta)} if self.log else {}
        if self.log_complement:
            logs[1 - value] = self.log_complement(eta)
        done: dict[Expr, Expr] = {}
        for f in graph.walk(roots, logs.__contains__):
            args = tuple(done.get(arg, arg) for arg in f.args)
            plain = f.op is graph.LOG or f.op is xlogy
            if (plain or f.op is FUNCTIONS["log1p"] or f.op is xlog1py) and not any(f.static or ()):
                inner = f.args[-1] if plain else 1 + f.args[-1]
                if inner in logs:
                    done[f] = logs[inner] * (args[0] if len(args) == 2 else 1.0)
            if f not in done:
                is_complement = f in logs and f is not value
                done[f] = np.exp(logs[f]) if is_complement else graph.rebuild(f, args)
        return [done[root] for root in roots]


IDENTITY = Link("identity", lambda eta: eta, lambda value: value, real)
LOG = Link("log", np.exp, np.log, positive, lambda eta: eta)
LOGIT = Link(
    "logit",
    expit,
    lambda p: np.log(p) - np.log1p(-p),
    open_unit,
    lambda eta: -softplus(-eta),
    lambda eta: -softplus(eta),
)
PROBIT = Link(
    "probit",
    lambda eta: np.exp(log_ndtr(eta)),
    lambda p: scipy.special.ndtri(p),
    open_unit,
    log_ndtr,
    lambda eta: log_ndtr(-eta),
)
CLOGLOG = Link(
    "cloglog",
    lambda eta: -np.expm1(-np.exp(eta)),
    lambda p: np.log(-np.log1p(-p)),
    open_unit,
    log1mexp_exp,
    lambda eta: -np.exp(np.minimum(eta, 700.0)),
)
INVERSE = Link("inverse", lambda eta: 1 / eta, lambda value: 1 / value, real)
LINKS = {link.name: link for link in (IDENTITY, LOG, LOGIT, PROBIT, CLOGLOG, INVERSE)}


def _named(name: str) -> Link:
    return LINKS[name]


@lru_cache(maxsize=256)
def _usual(domain: Interval) -> Link:
    for link in (IDENTITY, LOG, LOGIT):
        if (link.reach.low, link.reach.high) == (domain.low, domain.high):
            return link
    reach = replace(domain, closed="neither")
    coordinate = coordinate_for("", reach)
    name = "scaled logit" if np.isfinite(domain.high - domain.low) else "shifted log"
    return Link(name, coordinate.value, coordinate.position, reach)


def link_for(parameter: Parameter, name: str | None) -> Link:
    """The named link, or the one whose reach is the parameter's domain."""
    if parameter.domain.whole:
        raise DataError(f"{parameter.name} takes only whole values, so no formula can drive it.")
    if name is None:
        return _usual(parameter.domain)
    if name not in LINKS:
        raise unknown_name("link", name, LINKS)
    link = LINKS[name]
    if link.reach.high <= parameter.domain.low or link.reach.low >= parameter.domain.high:
        raise DataError(
            f"The {name} link cannot give {parameter.name}, which takes values {parameter.domain.describe()}."
        )
    return link
