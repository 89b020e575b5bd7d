"""Likelihoods that users write, against iminuit and statsmodels."""

import math
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import scipy.special
import scipy.stats
from harness import Job, duration

import thetahat as th

START = {"share": 0.2, "mu": 4.5, "sigma": 0.7, "slope": 0.2}
BOUNDS = {"share": th.unit, "sigma": th.positive, "slope": th.positive}
LIMITS = [(0, 1), (None, None), (1e-9, None), (1e-9, None)]


def peak_sample(size):
    """A normal peak on an exponential background, seen between 0 and 10."""
    rng = np.random.default_rng(0)
    background = -np.log1p(rng.random(size) * np.expm1(-3.0)) / 0.3
    return np.where(rng.random(size) < 0.3, rng.normal(5, 0.5, size), background)


def peak_loglik(x):
    def loglik(share, mu, sigma, slope):
        inside = scipy.special.ndtr((10 - mu) / sigma) - scipy.special.ndtr(-mu / sigma)
        peak = np.exp(-0.5 * ((x - mu) / sigma) ** 2) / (sigma * np.sqrt(2 * np.pi) * inside)
        background = slope * np.exp(-slope * x) / -np.expm1(-10 * slope)
        return np.log(share * peak + (1 - share) * background)

    return loglik


def numba_cost(x):
    import numba

    @numba.njit(fastmath=True, parallel=True, error_model="numpy")
    def cost(x, share, mu, sigma, slope):
        inside = (math.erf((10 - mu) / sigma / math.sqrt(2)) + math.erf(mu / sigma / math.sqrt(2))) / 2
        a, b = share / (sigma * math.sqrt(2 * math.pi) * inside), (1 - share) * slope / -math.expm1(-10 * slope)
        total = 0.0
        for i in numba.prange(len(x)):
            total += math.log(a * math.exp(-0.5 * ((x[i] - mu) / sigma) ** 2) + b * math.exp(-slope * x[i]))
        return -total

    return lambda *values: cost(x, *values)


def ours(loglik, start=START, bounds=BOUNDS):
    return th.maximize(loglik, start, bounds=bounds).loglik


def minuit(cost):
    """MIGRAD, and then HESSE, since our time includes the standard errors."""
    from iminuit import Minuit

    fitter = Minuit(cost, *START.values(), name=tuple(START))
    fitter.errordef, fitter.limits = Minuit.LIKELIHOOD, LIMITS
    return -fitter.migrad().hesse().fval


def minuit_on(loglik):
    return minuit(lambda *values: -loglik(*values).sum())


def first_fit(side):
    """The least time, in three new processes, of a side's first fit once its library is imported."""
    code = f"""
import time, iminuit, speed_custom as jobs
jobs.th.maximize
loglik = jobs.peak_loglik(jobs.peak_sample(1000))
began = time.perf_counter()
jobs.{side}(loglik)
print(time.perf_counter() - began)
"""
    return min(
        float(subprocess.check_output([sys.executable, "-c", code], cwd=Path(__file__).parent)) for _ in range(3)
    )


def student_rows(x, df, loc, scale):
    return scipy.stats.t.logpdf(x, df, loc, scale)


def gamma_rows(x, shape, scale):
    return scipy.stats.gamma.logpdf(x, shape, scale=scale)


def statsmodels_fit(rows, x, start, **options):
    from statsmodels.base.model import GenericLikelihoodModel

    class Model(GenericLikelihoodModel):
        def loglikeobs(self, params):
            return rows(self.endog, *params)

    fit = Model(x, extra_params_names=list(start)).fit(start_params=list(start.values()), disp=False, **options)
    return fit.llf if np.isfinite(fit.bse).all() else -np.inf


def jobs():
    x = peak_sample(1_000_000)
    peers = {"iminuit, parallel Numba cost": (partial(minuit, numba_cost(x)), 5)}
    yield Job("peak on a background, n = 1,000,000", partial(ours, peak_loglik(x)), peers)
    loglik = peak_loglik(peak_sample(1000))
    peers = {"iminuit, same function": (partial(minuit_on, loglik), 2)}
    yield Job("peak on a background, n = 1,000, warm", partial(ours, loglik), peers)

    rng = np.random.default_rng(0)
    for size in (1000, 50_000):
        for name, rows, x, start in (
            ("t", student_rows, 10 + 2 * rng.standard_t(4, size), {"df": 5.0, "loc": 9.0, "scale": 1.0}),
            ("gamma", gamma_rows, rng.gamma(3, 2, size), {"shape": 1.0, "scale": 1.0}),
        ):
            bounds = {key: th.positive for key in start if key != "loc"}
            peers = {
                "statsmodels": (partial(statsmodels_fit, rows, x, start), 2),
                "statsmodels, BFGS": (partial(statsmodels_fit, rows, x, start, method="bfgs"), None),
            }
            yield Job(
                f"through scipy.stats.{name}, n = {size:,}", partial(ours, partial(rows, x), start, bounds), peers
            )


def figures():
    own, theirs = first_fit("ours"), first_fit("minuit_on")
    yield (
        f"Peak on a background, n = 1,000, first call in a process: {duration(own)} against iminuit's "
        f"{duration(theirs)}, so {theirs / own:.2g} times as fast. Target 2: {'met' if theirs > 2 * own else 'MISSED'}."
    )
