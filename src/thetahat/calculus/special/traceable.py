"""The primitives that stand in for NumPy and `scipy.special` functions in a user's own density.

A function recorded as `exp` of its logarithm costs nothing to take the logarithm of, so
`np.log(gammaincc(a, x))` holds in the far tail. SciPy's functions that are called as they are
register themselves where `library` wraps them.
"""

import numpy as np

from thetahat.calculus.elementary import library
from thetahat.calculus.graph import TRACEABLE
from thetahat.calculus.special.bessel import bessel_ratio, log_i0_sqrt, log_i0e
from thetahat.calculus.special.gamma import betaln
from thetahat.calculus.special.incomplete_beta import log_betainc, log_betaincc
from thetahat.calculus.special.incomplete_gamma import log_gammainc, log_gammaincc
from thetahat.calculus.special.logs import expit, logaddexp, softplus, xlog1py, xlogy
from thetahat.calculus.special.shaped import shaped_exp

library("logit", lambda p: 1 / (p * (1 - p)))

TRACEABLE.update(
    logaddexp=logaddexp,
    expit=expit,
    log_expit=lambda z: -softplus(-z),
    xlogy=xlogy,
    xlog1py=xlog1py,
    exprel=lambda u: shaped_exp(1.0, u),
    boxcox=lambda x, power: shaped_exp(np.log(x), power),
    betaln=betaln,
    beta=lambda a, b: np.exp(betaln(a, b)),
    gammainc=lambda a, x: np.exp(log_gammainc(a, x)),
    gammaincc=lambda a, x: np.exp(log_gammaincc(a, x)),
    betainc=lambda a, b, x: np.exp(log_betainc(a, b, x, 1 - x)),
    betaincc=lambda a, b, x: np.exp(log_betaincc(a, b, x, 1 - x)),
    i0=lambda x: np.exp(log_i0_sqrt(x * x)),
    i0e=lambda x: np.exp(log_i0e(x)),
    i1=lambda x: bessel_ratio(x) * np.exp(log_i0_sqrt(x * x)),
    i1e=lambda x: bessel_ratio(x) * np.exp(log_i0e(x)),
)
