"""Our fit against SciPy's own, over all of SciPy's continuous distributions.

    python benchmarks/scipy_laws.py                       every law
    python benchmarks/scipy_laws.py gamma beta --seeds 10
    python benchmarks/scipy_laws.py --slice 0/4           a quarter of them

Samples are drawn at the shapes that SciPy's own tests use, with a random location and scale, and
every parameter is left free. SciPy's density scores both answers. The outcomes are:

    same, better   our log-likelihood is within 1e-6 of SciPy's, or above it
    spike          SciPy's is higher, but at a point that is no estimate: see `on_spike`
    no maximum     we refuse, and our search had climbed at least as high as SciPy's answer
    worse          any other lower value, refusal or failure to converge
    slow           one side passed the time limit
"""

import argparse
import signal
import sys
import time
import warnings
from collections import Counter
from contextlib import contextmanager

import numpy as np
import scipy.stats
from scipy.stats._distr_params import distcont

import thetahat as th
from thetahat.data.sample import Sample
from thetahat.estimate.search import search
from thetahat.families.scipy_laws import adapt
from thetahat.likelihood.task import Task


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


def highest_reached(law, x):
    """The highest log-likelihood on any of our climbs."""
    return max(finding.value for finding in search(Task(adapt(law), Sample(x, x)).surface()))


def compare(law, x, seconds):
    """The outcome, and a few words on it."""
    with time_limit(seconds):
        params, theirs = their_fit(law, x)
    spike = params is not None and (theirs == np.inf or on_spike(law, params, x))
    began = time.process_time()
    try:
        with time_limit(seconds):
            fit = th.fit(x, law)
    except th.NoMaximumError as error:
        with time_limit(seconds):
            reached = highest_reached(law, x)
        outcome = "no maximum" if reached > theirs - 1e-6 else "spike" if spike else "worse"
        return outcome, f"{time.process_time() - began:.1f} s, {reached - theirs:+.2g}: {str(error)[:170]}"
    except th.ConvergenceError as error:
        return "worse", str(error)[:170]
    spent, ours = time.process_time() - began, fit.loglik
    # On an edge a rounding can put a value outside SciPy's support, and a limit law is not SciPy's to score.
    if fit.status == "maximum":
        ours = min(ours, law.logpdf(x, **fit.params).sum())
    gap = ours - theirs
    answers = f"SciPy {np.round(params or [], 3)}, ours {np.round(list(fit.params.values()), 3)}"
    outcome = "better" if gap > 1e-6 else "same" if gap > -1e-6 else "spike" if spike else "worse"
    return outcome, f"{spent:.1f} s, {gap:+.2g}, {fit.status}, {answers}"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("laws", nargs="*")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--size", type=int, default=200)
    parser.add_argument("--seconds", type=float, default=20, help="processor time for one fit")
    parser.add_argument("--slice", default="0/1")
    parser.add_argument("--show", nargs="*", default=["worse", "slow"], help="outcomes to list")
    options = parser.parse_args()
    first, stride = map(int, options.slice.split("/"))
    chosen = [(name, shapes) for name, shapes in dict(distcont).items() if name in (options.laws or [name])]
    counts = Counter()
    warnings.simplefilter("ignore")
    for name, shapes in chosen[first::stride]:
        law = getattr(scipy.stats, name)
        for seed in range(options.seeds):
            rng = np.random.default_rng([seed, *name.encode()])
            scale = 1.0 if adapt(law).period else 10 ** rng.uniform(-1, 2)
            try:
                with time_limit(options.seconds):
                    x = law(*shapes, scale * rng.normal(0, 3), scale).rvs(options.size, rng)
                outcome, words = compare(law, x, options.seconds)
            except TooSlow:
                outcome, words = "slow", "skipped"
            counts[outcome] += 1
            if outcome in options.show:
                print(f"{outcome:10} {name} seed {seed}: {words}", flush=True)
            if outcome == "slow":
                break
    print(", ".join(f"{outcome} {count}" for outcome, count in counts.most_common()))
    return int(counts["worse"] > 0)


if __name__ == "__main__":
    sys.exit(main())
