"""Single fits of the main families. Ours always include standard errors and the verdict."""

import subprocess
import sys

import minuit_costs
import numpy as np
from harness import PEAK_MEMORY, Job, process
from scipy import stats

import thetahat as th

# The truth, and SciPy's equal with what must be held for it to be the same model.
LAWS = {
    "weibull": ({"shape": 1.7, "scale": 3.0}, stats.weibull_min, {"floc": 0}),
    "gev": ({"loc": 10.0, "scale": 2.0, "shape": 0.15}, stats.genextreme, {}),
    "student_t": ({"df": 4.0, "loc": 1.0, "scale": 2.0}, stats.t, {}),
    "gpd": ({"scale": 2.0, "shape": 0.2}, stats.genpareto, {"floc": 0}),
    "loglogistic": ({"shape": 3.0, "scale": 2.0}, stats.fisk, {"floc": 0}),
    "logistic": ({"loc": 1.0, "scale": 2.0}, stats.logistic, {}),
    "gumbel": ({"loc": 10.0, "scale": 2.0}, stats.gumbel_r, {}),
    "beta": ({"a": 2.0, "b": 5.0}, stats.beta, {"floc": 0, "fscale": 1}),
    "normal": ({"mu": 1.0, "sigma": 2.0}, stats.norm, {}),
    "lognormal": ({"mu": 1.0, "sigma": 0.5}, stats.lognorm, {"floc": 0}),
    "gamma": ({"shape": 2.5, "scale": 3.0}, stats.gamma, {"floc": 0}),
}
SPECIAL_CASED = ("normal", "lognormal", "gamma")


def _job(family, n, scipy_target, minuit_target=None, pool=None):
    """A small fit is timed on 20 samples in turn, so that no one lucky sample sets the figure."""
    truth, law, held = LAWS[family]
    samples = th.FAMILIES[family].sample((20 if n < 1000 else 1, n), truth, 1)

    def by_scipy():
        fits = [law.fit(x, **held) for x in samples]
        return lambda: sum(law.logpdf(x, *fit).sum() for x, fit in zip(samples, fits, strict=True))

    peers = {"SciPy": (by_scipy, scipy_target)}
    if minuit_target:
        by_minuit = minuit_costs.fitter(family, truth, parallel=n > 1000)
        peers["iminuit + Numba"] = (lambda: sum(map(by_minuit, samples)), minuit_target)
    name = f"{family}, n = {n:,}"
    return Job(name, lambda: sum(th.fit(x, family).loglik for x in samples), peers, pool, calls=len(samples))


def _censored_job(n):
    import lifelines
    import surpyval

    rng = np.random.default_rng(2)
    life, stop = 3 * rng.weibull(1.7, n), rng.uniform(1, 6, n)
    time, failed = np.minimum(life, stop), life <= stop
    flags = (~failed).astype(int)

    def by_surpyval():
        model = surpyval.Weibull.fit(time, flags)
        law = stats.weibull_min(model.params[1], scale=model.params[0])
        return lambda: law.logpdf(time[failed]).sum() + law.logsf(time[~failed]).sum()

    return Job(
        f"right-censored weibull, n = {n:,}",
        lambda: th.fit(th.Censored.right(time, event=failed), "weibull").loglik,
        {
            "surpyval": (by_surpyval, 20),
            "lifelines": (lambda: lifelines.WeibullFitter().fit(time, failed).log_likelihood_, 20),
        },
        warm_peers=n < 1000,
    )


def jobs():
    for family in LAWS:
        if family not in SPECIAL_CASED:
            yield _job(family, 100, 20, 0.5, pool="n = 100")
    for family in ("weibull", "gev", "student_t"):
        yield _job(family, 1_000_000, 100, 20)
    yield _censored_job(100)
    yield _censored_job(1_000_000)
    for family in SPECIAL_CASED:
        yield _job(family, 100, 1 / 3)
        yield _job(family, 1_000_000, 1)
    data = "import numpy as np; x = np.random.default_rng(0).gumbel(10, 2, 50)"
    yield Job(
        "a new process with one small gev fit",
        process("-c", f"{data}; import thetahat as th; th.fit(x, 'gev')"),
        {"SciPy": (process("-c", f"{data}; from scipy import stats; stats.genextreme.fit(x)"), 2)},
    )


_MEMORY = """
import sys, numba, numpy as np, thetahat as th
x = np.empty(10_000_000)
np.random.default_rng(0).standard_gamma(3.0, out=x)
th.fit(x[:100], sys.argv[1], engine=sys.argv[2])
before = peak_megabytes()
th.fit(x, sys.argv[1], engine=sys.argv[2])
print(peak_megabytes() - before)
"""


def figures():
    for engine in ("numpy", "numba"):
        command = [sys.executable, "-c", PEAK_MEMORY + _MEMORY]
        used = {
            family: float(subprocess.check_output([*command, family, engine]))
            for family in ("weibull", "gev", "student_t", "gamma")
        }
        listed = ", ".join(f"{family} {megabytes:.0f} MB" for family, megabytes in used.items())
        yield f"Memory beyond the data and the imports at n = 10,000,000 (target: under 100 MB), {engine}: {listed}."
