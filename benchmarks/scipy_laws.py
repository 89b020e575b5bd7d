"""Our fit against SciPy's own, over all of SciPy's continuous distributions.

    python benchmarks/scipy_laws.py                       every law
    python benchmarks/scipy_laws.py gamma beta --seeds 10
    python benchmarks/scipy_laws.py --slice 0/4           a quarter of them

Samples are drawn at the shapes that SciPy's own tests use, with a random location and scale, and
every parameter is left free. SciPy's density scores both answers. The outcomes are:

    same, better    our log-likelihood is within 1e-6 of SciPy's, or above it
    spike           SciPy's is higher, but at a point that is no estimate: see `on_spike`
    no maximum      we refuse, and our search had climbed at least as high as SciPy's answer
    worse           any other lower value, refusal or failure to converge
    SciPy stopped   SciPy's sampler or fit passed the time limit, so there is nothing to compare
    we stopped      our fit passed it
"""

import argparse
import os
import signal
import sys
import time
import warnings
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from functools import partial

import numpy as np
import scipy.stats
from scipy.stats._distr_params import distcont

import thetahat as th
from thetahat.data.sample import Sample
from thetahat.estimate.search import search
from thetahat.families.scipy_laws import adapt
from thetahat.likelihood.task import Task

SHAPES = dict(distcont)


class TooSlow(BaseException):
    """Not an Exception, so that neither side can swallow it."""


@contextmanager
def time_limit(seconds):
    def stop(*_):
        raise TooSlow

    signal.signal(signal.SIGPROF, stop)
    signal.setitimer(signal.ITIMER_PROF, seconds, 0.1)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


def on_spike(law, params, x):
    """Whether the density is unbounded at an end or at `loc`, and a value has all but reached that place."""
    frozen, x = law(*params), np.sort(x)
    # SciPy does not report every support that moves, such as pearson3's.
    ends = adapt(law).ends(**dict(zip(adapt(law).names, np.array(params), strict=True)))
    for place in (ends.low, ends.high, params[-2]):
        first, second = x[np.argsort(abs(x - place))[:2]]
        step = second - first
        near, far = frozen.logpdf(place + step * np.array([1e-5, 1e-3]))
        if abs(first - place) < 1e-3 * abs(step) and near > far + 1e-3:
            return True
    return False


def is_valid(law, params):
    """SciPy's fit may give a fraction for a shape that must be whole."""
    return all(not p.domain.whole or v == round(v) for p, v in zip(adapt(law).parameters, params, strict=True))


def their_fit(law, x):
    try:
        params = law.fit(x)
    except (RuntimeError, ValueError, ArithmeticError):
        return None, -np.inf
    value = law.logpdf(x, *params).sum()
    return params, value if is_valid(law, params) and not np.isnan(value) else -np.inf


def our_fit(law, x):
    try:
        return th.fit(x, law)
    except (th.NoMaximumError, th.ConvergenceError) as error:
        return error


@np.errstate(all="ignore")
def highest_reached(law, x):
    """The highest log-likelihood on any of our climbs."""
    return max(finding.value for finding in search(Task(adapt(law), Sample(x, x)).surface()))


def judge(law, x, fit, params, theirs):
    """The outcome, and a few words on it."""
    if isinstance(fit, th.ConvergenceError):
        return "worse", str(fit)[:170]
    lower = "spike" if params is not None and (theirs == np.inf or on_spike(law, params, x)) else "worse"
    if isinstance(fit, th.NoMaximumError):
        gap = highest_reached(law, x) - theirs
        return "no maximum" if gap > -1e-6 else lower, f"{gap:+.2g}: {str(fit)[:170]}"
    # On an edge a rounding can put a value outside SciPy's support, and a limit law is not SciPy's to score.
    gap = min(fit.loglik, law.logpdf(x, **fit.params).sum() if fit.status == "maximum" else np.inf) - theirs
    answers = f"SciPy {np.round(params or [], 3)}, ours {np.round(list(fit.params.values()), 3)}"
    return "better" if gap > 1e-6 else "same" if gap > -1e-6 else lower, f"{gap:+.2g}, {fit.status}, {answers}"


def timed(seconds, function, *args):
    began = time.thread_time()
    with time_limit(seconds):
        return function(*args), time.thread_time() - began


def compare(name, seed, options):
    """The outcome, a few words on it, and how many times faster we were."""
    law, rng = getattr(scipy.stats, name), np.random.default_rng([seed, *name.encode()])
    scale = 1.0 if adapt(law).period else 10 ** rng.uniform(-1, 2)
    try:
        x, _ = timed(options.scipy_seconds, law(*SHAPES[name], scale * rng.normal(0, 3), scale).rvs, options.size, rng)
        (params, theirs), their_time = timed(options.scipy_seconds, their_fit, law, x)
    except TooSlow:
        return "SciPy stopped", f"after {options.scipy_seconds:g} s", np.nan
    try:
        fit, our_time = timed(options.seconds, our_fit, law, x)
    except TooSlow:
        return "we stopped", f"after {options.seconds:g} s, where SciPy took {their_time:.2g} s", 0.0
    outcome, words = judge(law, x, fit, params, theirs)
    return outcome, f"{our_time:.2g} s against {their_time:.2g} s, {words}", their_time / our_time


def compare_seeds(options, name):
    rows = []
    with warnings.catch_warnings(action="ignore"):
        for seed in range(options.first, options.first + options.seeds):
            rows.append((seed, *compare(name, seed, options)))
            if rows[-1][1].endswith("stopped"):
                break
    return rows


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("laws", nargs="*", default=list(SHAPES))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--size", type=int, default=200)
    parser.add_argument("--seconds", type=float, default=20, help="processor time for our fit")
    parser.add_argument("--scipy-seconds", type=float, default=4, help="processor time for SciPy's")
    parser.add_argument("--slice", default="0/1")
    parser.add_argument("-p", "--processes", type=int, default=os.cpu_count())
    parser.add_argument("--show", nargs="*", default=["worse", "SciPy stopped", "we stopped"], help="outcomes to list")
    options = parser.parse_args()
    first, stride = map(int, options.slice.split("/"))
    names, counts, ratios = options.laws[first::stride], Counter(), {}
    with ProcessPoolExecutor(options.processes) as pool:
        for name, rows in zip(names, pool.map(partial(compare_seeds, options), names), strict=True):
            for seed, outcome, words, _ in rows:
                counts[outcome] += 1
                if outcome in options.show:
                    print(f"{outcome:13} {name} seed {seed}: {words}", flush=True)
            ratios[name] = np.median([row[-1] for row in rows])
    print(", ".join(f"{outcome} {count}" for outcome, count in counts.most_common()))
    print(f"Median over the laws: {np.nanmedian(list(ratios.values())):.1f} times faster than SciPy.")
    print("Slower than SciPy:", ", ".join(f"{name} ({ratio:.1g})" for name, ratio in ratios.items() if ratio < 1))
    return int(counts["worse"] > 0)


if __name__ == "__main__":
    sys.exit(main())
