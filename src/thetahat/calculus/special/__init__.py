"""Stable primitives: special functions whose values and derivatives hold far into the tails."""

from thetahat.calculus.special.gamma import (
    betaln,
    digamma,
    digamma_gap,
    gammaln,
    log_gamma_ratio,
    polygamma,
    stirling_remainder,
)
from thetahat.calculus.special.logs import expit, log1mexp, log1mexp_exp, logaddexp, softplus, xlog1py, xlogy
from thetahat.calculus.special.normal import log_ndtr, ndtr, ndtri, reversed_hazard
from thetahat.calculus.special.shaped import log1pmx, shaped_exp, shaped_log, shaped_log_excess

__all__ = [
    "betaln",
    "digamma",
    "digamma_gap",
    "expit",
    "gammaln",
    "log1mexp",
    "log1mexp_exp",
    "log1pmx",
    "log_gamma_ratio",
    "log_ndtr",
    "logaddexp",
    "ndtr",
    "ndtri",
    "polygamma",
    "reversed_hazard",
    "shaped_exp",
    "shaped_log",
    "shaped_log_excess",
    "softplus",
    "stirling_remainder",
    "xlog1py",
    "xlogy",
]
