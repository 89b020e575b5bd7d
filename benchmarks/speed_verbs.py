"""Every verb at three sizes, on parameters and samples that are new each run, beside its fastest peer.

Each side imports its library when it is called, so that a first call in a new process counts that too.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from harness import Job, Share, duration, process, ratio_text

import thetahat as th

SIZES = (30, 3_000, 300_000)
rng = np.random.default_rng()


def _weibull(rows):
    truth = {"shape": rng.uniform(0.8, 3), "scale": rng.uniform(1, 100)}
    return truth, truth["scale"] * rng.weibull(truth["shape"], rows)


def _by_minuit(truth, x):
    import minuit_costs

    return minuit_costs.fitter("weibull", truth, parallel=len(x) > 1000)(x)


def _loop(count, rows, once):
    """A peer's loop over `count` samples, of which it does only as many as take about a second."""
    done = min(count, max(20_000 // rows, 1), 100)
    return Share(lambda: [once(i) for i in range(done)] and None, done / count)


def fit_groups(rows):
    groups = 3_000_000 // rows // 10 or 1
    truth, x = _weibull((groups + 2, rows))
    peers = {"iminuit + Numba loop": (_loop(len(x), rows, lambda i: _by_minuit(truth, x[i])), 2)}
    return lambda: th.fit_groups(x, "weibull").se and None, peers


def maximize(rows):
    x = rng.logistic(rng.uniform(-5, 5), rng.uniform(0.5, 2), rows)

    def loglik(loc, scale):
        z = (x - loc) / scale
        return np.sum(-z - 2 * np.log1p(np.exp(-z))) - len(x) * np.log(scale)

    def by_minuit():
        from iminuit import Minuit

        minuit = Minuit(lambda loc, scale: -loglik(loc, scale), loc=0.0, scale=1.0)
        minuit.errordef, minuit.limits["scale"] = Minuit.LIKELIHOOD, (1e-9, None)
        return -minuit.migrad().hesse().fval

    start, bounds = {"loc": 0.0, "scale": 1.0}, {"scale": (0, None)}
    return lambda: th.maximize(loglik, start, bounds=bounds).loglik, {"iminuit": (by_minuit, 2)}


def regress(rows):
    design = np.column_stack([np.ones(rows), rng.normal(size=(rows, 2))])
    y = rng.negative_binomial(3, 3 / (3 + np.exp(design @ rng.uniform(0.3, 1, 3)))).astype(float)

    def by_statsmodels():
        from statsmodels.discrete.discrete_model import NegativeBinomial

        return NegativeBinomial(y, design).fit(disp=0).llf

    return lambda: th.regress(y, design, "negative_binomial").loglik, {"statsmodels": (by_statsmodels, 2)}


def compare(rows):
    _, x = _weibull(rows)
    names = ["weibull", "gamma", "lognormal", "loglogistic"]

    def by_scipy():
        from scipy import stats

        laws = stats.weibull_min, stats.gamma, stats.lognorm, stats.fisk
        return max(law.logpdf(x, *law.fit(x, floc=0)).sum() for law in laws)

    return lambda: th.compare(x, names).best.loglik, {"SciPy": (by_scipy, 2)}


def confint(rows):
    truth, x = _weibull(rows)

    def by_minos():
        import minuit_costs
        from iminuit import Minuit

        cost = minuit_costs.compiled("weibull", rows > 1000)
        minuit = Minuit(lambda shape, scale: cost(x, shape, scale), **truth)
        minuit.errordef, minuit.limits = Minuit.LIKELIHOOD, (1e-9, None)
        minuit.migrad().minos(cl=0.95)

    return lambda: th.fit(x, "weibull").confint() and None, {"iminuit + Numba, MINOS": (by_minos, 2)}


def _refits(truth, rows, count):
    def once(_):
        _by_minuit(truth, truth["scale"] * rng.weibull(truth["shape"], rows))

    return {"iminuit + Numba loop": (_loop(count, rows, once), 2)}


def bootstrap(rows):
    truth, x = _weibull(rows)
    reps = 1000 if rows < 100_000 else 50
    return lambda: th.fit(x, "weibull").bootstrap(reps).se and None, _refits(truth, rows, reps)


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


VERBS = {verb.__name__: verb for verb in (fit_groups, maximize, regress, compare, confint, bootstrap, study)}


def jobs():
    for name, verb in (VERBS | {"command": command}).items():
        for rows in SIZES:
            yield Job(f"{name}, n = {rows:,}", *verb(rows))


def first_call(name, rows, side):
    """The seconds that one side takes in a process that has done nothing yet."""
    ours, peers = VERBS[name](rows)
    function = ours if side == "ours" else next(iter(peers.values()))[0]
    began = time.perf_counter()
    function()
    first = time.perf_counter()
    if isinstance(function, Share):
        function()
        began -= (time.perf_counter() - first) * (1 / function.share - 1)
    return first - began


def figures():
    def anew(*arguments):
        return float(subprocess.check_output([sys.executable, "-W", "ignore", __file__, *map(str, arguments)]))

    lines = [
        f"| first call: our time, and times faster | {' | '.join(f'n = {n:,}' for n in SIZES)} |",
        "|---" * 4 + "|",
    ]
    for name in VERBS:
        times = [(anew(name, rows, "ours"), anew(name, rows, "peer")) for rows in SIZES]
        lines.append(f"| {name} | {' | '.join(f'{duration(a)}, {ratio_text(b / a)}' for a, b in times)} |")
    yield "\n".join(lines)


if __name__ == "__main__":
    print(first_call(sys.argv[1], int(sys.argv[2]), sys.argv[3]))
