"""What an expert would give iminuit: a hand-written Numba cost, limits, and a start near the truth."""

import math
from functools import cache

import numba
import numpy as np
from iminuit import Minuit


def weibull(x, shape, scale):
    total, log_scale = 0.0, math.log(scale)
    for i in numba.prange(len(x)):
        y = math.log(x[i]) - log_scale
        total += (shape - 1) * y - math.exp(shape * y)
    return -total - len(x) * (math.log(shape) - log_scale)


def gev(x, loc, scale, shape):
    total, outside = 0.0, 0
    for i in numba.prange(len(x)):
        t = 1 + shape * (x[i] - loc) / scale
        outside += t <= 0
        y = math.log(max(t, 1e-300)) / shape
        total += (1 + shape) * y + math.exp(-y)
    return 1e30 if outside else total + len(x) * math.log(scale)


def student_t(x, df, loc, scale):
    total = 0.0
    for i in numba.prange(len(x)):
        total += math.log(1 + ((x[i] - loc) / scale) ** 2 / df)
    constant = math.lgamma((df + 1) / 2) - math.lgamma(df / 2) - math.log(df * math.pi) / 2 - math.log(scale)
    return (df + 1) / 2 * total - len(x) * constant


def gpd(x, scale, shape):
    total, outside = 0.0, 0
    for i in numba.prange(len(x)):
        t = 1 + shape * x[i] / scale
        outside += t <= 0
        total += math.log(max(t, 1e-300))
    return 1e30 if outside else (1 + 1 / shape) * total + len(x) * math.log(scale)


def gumbel(x, loc, scale):
    total = 0.0
    for i in numba.prange(len(x)):
        z = (x[i] - loc) / scale
        total += z + math.exp(-z)
    return total + len(x) * math.log(scale)


def logistic(x, loc, scale):
    total = 0.0
    for i in numba.prange(len(x)):
        z = abs(x[i] - loc) / scale
        total += z + 2 * math.log(1 + math.exp(-z))
    return total + len(x) * math.log(scale)


def loglogistic(x, shape, scale):
    total, log_scale = 0.0, math.log(scale)
    for i in numba.prange(len(x)):
        y = math.log(x[i]) - log_scale
        total += (shape - 1) * y - 2 * math.log(1 + math.exp(shape * y))
    return -total - len(x) * (math.log(shape) - log_scale)


def beta(x, a, b):
    total = 0.0
    for i in numba.prange(len(x)):
        total += (a - 1) * math.log(x[i]) + (b - 1) * math.log(1 - x[i])
    return -total + len(x) * (math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b))


@cache
def compiled(family, parallel):
    return numba.njit(globals()[family], fastmath=True, parallel=parallel, error_model="numpy")


def fitter(family, truth, parallel=False):
    """A function from data to the log-likelihood that MIGRAD reaches, starting 10% from the truth."""
    cost = compiled(family, parallel)
    signed = {"loc", "shape"} if family in ("gev", "gpd") else {"loc"}
    limits = [(None, None) if name in signed else (1e-9, None) for name in truth]
    start = 1.1 * np.array(list(truth.values()))

    def fit(x):
        minuit = Minuit(lambda *values: cost(x, *values), *start, name=tuple(truth))
        minuit.errordef, minuit.limits = Minuit.LIKELIHOOD, limits
        return -minuit.migrad().fval

    return fit
