"""Every verb at three sizes, on parameters and samples that are new each run, beside its fastest peer."""

import tempfile
from pathlib import Path

import minuit_costs
import numpy as np
from harness import Job, Share, process
from iminuit import Minuit
from scipy import stats

import thetahat as th

SIZES = (30, 3_000, 300_000)
rng = np.random.default_rng()


def _weibull(rows):
    truth = {"shape": rng.uniform(0.8, 3), "scale": rng.uniform(1, 100)}
    return truth, th.FAMILIES["weibull"].sample(rows, truth, rng)


def _loop(count, rows, once):
    """A peer's loop over `count` samples, of which it does only as many as take about a second."""
    done = min(count, max(20_000 // rows, 1), 100)
    return Share(lambda: [once(i) for i in range(done)] and None, done / count)


def fit_groups(rows):
    groups = 3_000_000 // rows // 10 or 1
    truth, x = _weibull((groups + 2, rows))
    by_minuit = minuit_costs.fitter("weibull", truth)
    peers = {"iminuit + Numba loop": (_loop(len(x), rows, lambda i: by_minuit(x[i])), 2)}
    return lambda: th.fit_groups(x, "weibull").se and None, peers


def maximize(rows):
    x = rng.logistic(rng.uniform(-5, 5), rng.uniform(0.5, 2), rows)

    def loglik(loc, scale):
        z = (x - loc) / scale
        return np.sum(-z - 2 * np.log1p(np.exp(-z))) - len(x) * np.log(scale)

    def by_minuit():
        minuit = Minuit(lambda loc, scale: -loglik(loc, scale), loc=0.0, scale=1.0)
        minuit.errordef, minuit.limits["scale"] = Minuit.LIKELIHOOD, (1e-9, None)
        return -minuit.migrad().hesse().fval

    start, bounds = {"loc": 0.0, "scale": 1.0}, {"scale": th.positive}
    return lambda: th.maximize(loglik, start, bounds=bounds).loglik, {"iminuit": (by_minuit, 2)}


def regress(rows):
    import statsmodels.api as sm

    design = np.column_stack([np.ones(rows), rng.normal(size=(rows, 2))])
    y = rng.negative_binomial(3, 3 / (3 + np.exp(design @ rng.uniform(0.3, 1, 3)))).astype(float)
    peers = {"statsmodels": (lambda: sm.NegativeBinomial(y, design).fit(disp=0).llf, 2)}
    return lambda: th.regress(y, design, "negative_binomial").loglik, peers


def compare(rows):
    _, x = _weibull(rows)
    laws = {"weibull": stats.weibull_min, "gamma": stats.gamma, "lognormal": stats.lognorm, "loglogistic": stats.fisk}

    def by_scipy():
        return max(law.logpdf(x, *law.fit(x, floc=0)).sum() for law in laws.values())

    return lambda: th.compare(x, list(laws)).best.loglik, {"SciPy": (by_scipy, 2)}


def confint(rows):
    truth, x = _weibull(rows)
    cost = minuit_costs.compiled("weibull", rows > 1000)

    def by_minos():
        minuit = Minuit(lambda shape, scale: cost(x, shape, scale), **truth)
        minuit.errordef, minuit.limits = Minuit.LIKELIHOOD, (1e-9, None)
        minuit.migrad().minos(cl=0.95)

    return lambda: th.fit(x, "weibull").confint() and None, {"iminuit + Numba, MINOS": (by_minos, 2)}


def _refits(truth, rows, count):
    by_minuit = minuit_costs.fitter("weibull", truth, parallel=rows > 1000)
    draw = np.random.default_rng(0).weibull
    return {
        "iminuit + Numba loop": (
            _loop(count, rows, lambda _: by_minuit(truth["scale"] * draw(truth["shape"], rows))),
            2,
        )
    }


def bootstrap(rows):
    truth, x = _weibull(rows)
    fit, reps = th.fit(x, "weibull"), 1000 if rows < 100_000 else 50
    return lambda: fit.bootstrap(reps).se and None, _refits(truth, rows, reps)


def study(rows):
    truth, reps = _weibull(1)[0], {30: 10_000, 3_000: 1000}.get(rows, 50)
    return lambda: th.study("weibull", truth, n=rows, reps=reps, estimators=["ml"]) and None, _refits(truth, rows, reps)


def command(rows):
    folder = tempfile.TemporaryDirectory()
    file = str(Path(folder.name) / "lives.csv")
    np.savetxt(file, _weibull(rows)[1], "%.6g", header="hours", comments="")
    script = f"import pandas, scipy.stats as s; print(s.weibull_min.fit(pandas.read_csv({file!r}).hours, floc=0))"
    ours = process("-m", "thetahat", "fit", file, "--family", "weibull")
    return lambda keep_alive=folder: ours(), {"pandas + SciPy": (process("-c", script), 2)}


def jobs():
    for verb in (fit_groups, maximize, regress, compare, confint, bootstrap, study, command):
        for rows in SIZES:
            yield Job(f"{verb.__name__}, n = {rows:,}", *verb(rows), first=verb is not command)
