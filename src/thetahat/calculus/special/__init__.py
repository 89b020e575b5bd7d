"""Stable primitives: special functions whose values and derivatives hold far into the tails."""

from thetahat.calculus.special import traceable  # noqa: F401 (it registers SciPy's names)
from thetahat.calculus.special.bessel import bessel_ratio, log_i0_sqrt, log_i0e
from thetahat.calculus.special.gamma import (
    betaln,
    digamma,
    digamma_gap,
    gammaln,
    log_gamma_ratio,
    log_rising,
    polygamma,
    stirling_remainder,
)
from thetahat.calculus.special.incomplete_beta import log_betainc, log_betaincc
from thetahat.calculus.special.incomplete_gamma import log_gamma_kernel, log_gammainc, log_gammaincc
from thetahat.calculus.special.limits import (
    negative_binomial_logcdf,
    negative_binomial_logsf,
    student_t_logcdf,
    student_t_logsf,
)
from thetahat.calculus.special.logs import expit, log1mexp, log1mexp_exp, logaddexp, softplus, xlog1py, xlogy
from thetahat.calculus.special.normal import log_ndtr, ndtr, ndtri, reversed_hazard
from thetahat.calculus.special.shaped import log1pmx, shaped_exp, shaped_log, shaped_log_excess

__all__ = [
    "bessel_ratio",
    "betaln",
    "digamma",
    "digamma_gap",
    "expit",
    "gammaln",
    "log1mexp",
    "log1mexp_exp",
    "log1pmx",
    "log_betainc",
    "log_betaincc",
    "log_gamma_kernel",
    "log_gamma_ratio",
    "log_gammainc",
    "log_gammaincc",
    "log_i0_sqrt",
    "log_i0e",
    "log_ndtr",
    "log_rising",
    "logaddexp",
    "ndtr",
    "ndtri",
    "negative_binomial_logcdf",
    "negative_binomial_logsf",
    "polygamma",
    "reversed_hazard",
    "shaped_exp",
    "shaped_log",
    "shaped_log_excess",
    "softplus",
    "stirling_remainder",
    "student_t_logcdf",
    "student_t_logsf",
    "xlog1py",
    "xlogy",
]
