"""Simulation studies, derivations and information. A peer's loop is timed on a share of the replicates."""

import numpy as np
from harness import Job, Share, process
from scipy import integrate, stats

import thetahat as th

REPS, N = 100_000, 50

_BY_SYMPY = """
import sympy as sp
x, total, n, sigma = sp.symbols("x total n sigma", positive=True)
loglik = -2 * n * sp.log(sigma) - total / (2 * sigma**2)
sp.solve(loglik.diff(sigma), sigma)
density = x / sigma**2 * sp.exp(-x**2 / (2 * sigma**2))
sp.simplify(sp.integrate(-sp.log(density).diff(sigma, 2).simplify() * density, (x, 0, sp.oo)))
"""


def _study(name, law, shape, timed, target):
    """Ours also measures the coverage of profile intervals, which takes two more fits a replicate."""

    def by_scipy():
        samples = law.rvs(shape, scale=2.0, size=(timed, N), random_state=0)
        np.array([law.fit(x, floc=0) for x in samples]).var(0)

    def ours():
        th.study(name, {"shape": shape, "scale": 2.0}, n=N, reps=REPS)

    return Job(f"study: {REPS:,} {name} fits at n = {N}", ours, {"SciPy loop": (Share(by_scipy, timed / REPS), target)})


def _information_by_scipy(shape=1.7, scale=2.0):
    def integrand(x):
        log = np.log(x / scale)
        power = np.exp(shape * log)
        score = np.array([1 / shape + log * (1 - power), shape / scale * (power - 1)])
        return np.outer(score, score) * shape / x * power * np.exp(-power)

    integrate.quad_vec(integrand, 0, np.inf, epsrel=1e-8)


def jobs():
    yield _study("weibull", stats.weibull_min, 1.7, 50, 100)
    yield _study("gamma", stats.gamma, 2.5, 2000, 5)

    def information():
        th.information("weibull", {"shape": 1.7, "scale": 2.0})

    yield Job("weibull information", information, {"SciPy quad_vec, score by hand": (_information_by_scipy, None)})
    yield Job(
        "derive rayleigh, in a new process",
        process("-m", "thetahat", "derive", "rayleigh"),
        {"SymPy solve and integrate, by hand": (process("-c", _BY_SYMPY), None)},
        warm=False,
    )
