"""Our fit against SciPy's own, over all of SciPy's continuous distributions.

    python benchmarks/scipy_laws.py                       every law
    python benchmarks/scipy_laws.py gamma beta --seeds 10
    python benchmarks/scipy_laws.py --slice 0/4           a quarter of them
    python benchmarks/scipy_laws.py --vary --fix-loc      other shapes, sizes and units; loc known

Samples are drawn at the shapes that SciPy's own tests use, with a random location and scale, and
every parameter is left free. SciPy's density scores both answers. The outcomes are:

    same, better    our log-likelihood is within 1e-6 of SciPy's, or above it
    spike           SciPy's is higher, but at a point that is no estimate: see `leads_to_spike`
    no maximum      we refuse, and our search had climbed at least as high as SciPy's answer
    missed          no lower than SciPy, but we do better when started at its answer or at the truth
    worse           any other lower value, refusal or failure to converge
    no sample       rounding put a value on the end of the support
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
from contextlib import contextmanager, suppress
from functools import partial

import numpy as np
import scipy.optimize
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


def on_spike(law, params, x, fixed):
    """Whether the density is unbounded at an end or at `loc` that is free to close on a value."""
    # SciPy does not report every support that moves, such as pearson3's.
    ends = adapt(law).ends(**dict(zip(adapt(law).names, np.array(params), strict=True)))
    for place in {float(ends.low), float(ends.high), params[-2]} - set(fixed.values()):
        near, far = law.logpdf(place + (np.mean(x) - place) * np.array([1e-7, 1e-5]), *params)
        if near > far + 1e-3:
            return True
    return False


def leads_to_spike(law, params, x, fixed):
    """Whether SciPy's answer is on a spike, or its own method goes up one when it is given more steps."""
    loose = np.array([name not in fixed for name in adapt(law).names])
    point = np.array(params)

    def cost(values):
        point[loose] = values
        return law.nnlf(point, x)

    for _ in range(4):
        if on_spike(law, point, x, fixed):
            return True
        point[loose] = scipy.optimize.fmin(cost, point[loose], xtol=1e-9, ftol=1e-9, maxfun=3000, disp=False)
    return False


def is_valid(law, params):
    """SciPy's fit may give a fraction for a shape that must be whole."""
    return all(not p.domain.whole or v == round(v) for p, v in zip(adapt(law).parameters, params, strict=True))


def their_fit(law, x, fixed):
    try:
        params = law.fit(x, **{f"f{name}": value for name, value in fixed.items()})
    except (RuntimeError, ValueError, ArithmeticError):
        return None, -np.inf
    value = law.logpdf(x, *params).sum()
    return params, value if is_valid(law, params) and not np.isnan(value) else -np.inf


def our_fit(law, x, fixed, start=None):
    try:
        return th.fit(x, law, fixed=fixed, start=start)
    except th.Error as error:
        return error


@np.errstate(all="ignore")
def highest_reached(law, x, fixed):
    """The highest log-likelihood on any of our climbs."""
    return max(finding.value for finding in search(Task(adapt(law), Sample(x, x), fixed).surface()))


def missed_peak(law, x, fixed, fit, starts):
    """A few words on a better estimate that one of these starts leads to, if there is one."""
    for params in filter(None, starts):
        start = {name: value for name, value in zip(adapt(law).names, params, strict=True) if name not in fixed}
        other = our_fit(law, x, fixed, start)
        if not isinstance(other, th.Error) and (gain := other.loglik - getattr(fit, "loglik", -np.inf)) > 1e-5:
            return f"{gain:.2g} higher at {np.round(list(other.params.values()), 3)}"
    return None


def judge(law, x, fixed, fit, params, theirs):
    """The outcome, and a few words on it."""
    if isinstance(fit, th.ConvergenceError | th.DataError):
        return "worse", str(fit)[:170]

    def lower():
        return (
            "spike" if params is not None and (theirs == np.inf or leads_to_spike(law, params, x, fixed)) else "worse"
        )

    if isinstance(fit, th.NoMaximumError):
        gap = highest_reached(law, x, fixed) - theirs
        return "no maximum" if gap > -1e-6 else lower(), f"{gap:+.2g}: {str(fit)[:170]}"
    # On an edge a rounding can put a value outside SciPy's support, and a limit law is not SciPy's to score.
    if not abs((own := fit.distribution.logpdf(x).sum()) - fit.loglik) < 1e-2:
        return "worse", f"the fitted law gives {own}, not {fit.loglik}, at {fit.params}"
    gap = min(fit.loglik, law.logpdf(x, **fit.params).sum() if fit.status == "maximum" else np.inf) - theirs
    answers = f"SciPy {np.round(params or [], 3)}, ours {np.round(list(fit.params.values()), 3)}"
    return "better" if gap > 1e-6 else "same" if gap > -1e-6 else lower(), f"{gap:+.2g}, {fit.status}, {answers}"


def timed(seconds, function, *args):
    began = time.thread_time()
    with time_limit(seconds):
        return function(*args), time.thread_time() - began


def drawn_setting(law, rng, options):
    """The true parameters and the size of a sample."""
    shapes, size, scale = SHAPES[law.name], options.size, 10 ** rng.uniform(-1, 2)
    loc = rng.normal(0, 3)
    while options.vary:
        pairs = zip(
            adapt(law).parameters, np.multiply(SHAPES[law.name], rng.lognormal(0, 0.7, len(shapes))), strict=False
        )
        shapes = [np.ceil(value) if parameter.domain.whole else value for parameter, value in pairs]
        if not np.isnan(law.support(*shapes)[0]):
            size, scale, loc = rng.choice([20, 200, 2000]), scale * rng.choice([1e-6, 1, 1e6]), rng.choice([loc, 1e6])
            break
    scale = 1.0 if adapt(law).period else scale
    return (*shapes, scale * loc, scale), size


def compare(name, seed, options):
    """The outcome, a few words on it, and how many times faster we were."""
    law, rng = getattr(scipy.stats, name), np.random.default_rng([seed, *name.encode()])
    truth, size = drawn_setting(law, rng, options)
    fixed = {"loc": truth[-2]} if options.fix_loc else {}
    try:
        x = truth[-2] + truth[-1] * timed(options.scipy_seconds, law(*truth[:-2]).rvs, size, rng)[0]
        if np.isin(truth[-2], x):
            return "no sample", "a value was rounded onto loc", np.nan
        (params, theirs), their_time = timed(options.scipy_seconds, their_fit, law, x, fixed)
    except TooSlow:
        return "SciPy stopped", f"after {options.scipy_seconds:g} s", np.nan
    try:
        fit, our_time = timed(options.seconds, our_fit, law, x, fixed)
    except TooSlow:
        return "we stopped", f"n = {size}, after {options.seconds:g} s, where SciPy took {their_time:.2g} s", 0.0
    outcome, words = judge(law, x, fixed, fit, params, theirs)
    if options.thorough and outcome != "worse":
        with suppress(TooSlow):
            if better := timed(options.seconds, missed_peak, law, x, fixed, fit, [truth, params])[0]:
                outcome, words = "missed", f"{better}, {words}"
    return outcome, f"n = {size}, {our_time:.2g} s against {their_time:.2g} s, {words}", their_time / our_time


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
    parser.add_argument("--vary", action="store_true", help="random shapes, sizes, and units from 1e-6 to 1e6")
    parser.add_argument("--fix-loc", action="store_true", help="give both sides the true loc")
    parser.add_argument("--thorough", action="store_true", help="look for missed peaks")
    parser.add_argument("--seconds", type=float, default=20, help="processor time for our fit")
    parser.add_argument("--scipy-seconds", type=float, default=4, help="processor time for SciPy's")
    parser.add_argument("--slice", default="0/1")
    parser.add_argument("-p", "--processes", type=int, default=os.cpu_count())
    notable = ["worse", "missed", "SciPy stopped", "we stopped"]
    parser.add_argument("--show", nargs="*", default=notable, help="outcomes to list")
    options = parser.parse_args()
    np.set_printoptions(linewidth=200)
    first, stride = map(int, options.slice.split("/"))
    names, counts, firsts, ratios = options.laws[first::stride], Counter(), [], {}
    with ProcessPoolExecutor(options.processes) as pool:
        for name, rows in zip(names, pool.map(partial(compare_seeds, options), names), strict=True):
            for seed, outcome, words, _ in rows:
                counts[outcome] += 1
                if outcome in options.show:
                    print(f"{outcome:13} {name} seed {seed}: {words}", flush=True)
            # The first fit of a law also traces it.
            firsts.append(rows[0][-1])
            ratios[name] = np.median([row[-1] for row in rows[1:] or rows])
    print(", ".join(f"{outcome} {count}" for outcome, count in counts.most_common()))
    print(f"Median over the laws: {np.nanmedian(list(ratios.values())):.1f} times faster than SciPy,", end=" ")
    print(f"and {np.nanmedian(firsts):.1f} times on the first fit of each.")
    print("Slower than SciPy:", ", ".join(f"{name} ({ratio:.1g})" for name, ratio in ratios.items() if ratio < 1))
    return int(counts["worse"] > 0)


if __name__ == "__main__":
    sys.exit(main())
