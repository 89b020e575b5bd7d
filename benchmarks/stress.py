"""Fit every univariate family to awkward random samples, and count what goes wrong.

    python benchmarks/stress.py                          1,000 samples a family
    python benchmarks/stress.py -n 50 -f gev,burr -v     a slice, with a line for each fault
    python benchmarks/stress.py -f burr --show 17        one sample again, in full
    python benchmarks/stress.py --schemes -n 20          bins, truncation, weights, fixed values and built families

Samples have 5 to 10,000 rows, units from 1e-12 to 1e12 and shapes from tame to extreme. Some are
rounded into ties, given outliers, or heavily censored. The exit status is 1 if there is any fault,
or if 0.1% of the fits or more end in `ConvergenceError`. Every fit is compared with the truth, and
as many with SciPy's as `--scipy-ms` allows: at 1000, all that it finishes within a second.
"""

import argparse
import os
import sys
import time
import warnings
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from itertools import product

import numpy as np
import stress_schemes
from scipy_laws import TooSlow, time_limit
from stress_samples import PEERS, draw_sample, loglik, peer_fit
from stress_schemes import simplex_fit

import thetahat as th
from thetahat.families.domains import Units

FAULTS = {
    "crash": "an exception that is not one of thetahat's own",
    "nan": "a NaN among the estimates, or a log-likelihood that is not finite",
    "warning": "a warning that reached the caller",
    "untrue": "a log-likelihood other than that of the estimate",
    "worse": "a log-likelihood below the truth's or that of a valid SciPy fit",
    "refused": "no estimate, though SciPy's fit is at a true interior peak",
}
COLUMNS = ("maximum", "boundary", "not_unique", "no_maximum", "compared", "slow", "unsettled", *FAULTS)


def is_interior_peak(sample, params):
    """Whether differences of the log-likelihood show a peak here, with little gain left on offer."""
    names = [name for name in params if name not in sample.fixed]
    centre = np.array([params[name] for name in names])

    def fall(move):
        return top - loglik(sample, params | dict(zip(names, centre + move, strict=True)))

    top, steps = loglik(sample, params), np.diag(np.maximum(abs(centre), 1e-100) * 1e-3)
    # Size each step to lose about 1e-4, whatever the units.
    for step in (*steps, *steps, *steps, *steps):
        loss = fall(step) + fall(-step)
        step *= np.clip(np.sqrt(1e-4 / loss), 0.01, 30) if 0 < loss < np.inf else 0.01
    slope = np.array([fall(-a) - fall(a) for a in steps]) / 2
    bend = [fall(a + b) + fall(-a - b) - fall(a - b) - fall(b - a) for a, b in product(steps, repeat=2)]
    bend = np.reshape(bend, steps.shape) / 4
    if not (np.isfinite(bend).all() and np.linalg.eigvalsh(bend)[0] > 1e-7):
        return False
    # A spread whose standard error is many times itself may as well be on its way to 0.
    errors = dict(zip(names, steps.diagonal() * np.sqrt(np.linalg.inv(bend).diagonal()), strict=True))
    if any(errors.get(p.name, 0) > 30 * params[p.name] for p in sample.family.parameters if p.units is Units.SCALE):
        return False
    return slope @ np.linalg.solve(bend, slope) < 1e-4


def fit_of(sample):
    """The fit or the exception, and the warnings."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            return sample.fit(), caught
        except Exception as error:
            return error, caught


class Peer:
    """SciPy's fits, which are far slower than ours, and so are made only while an allowance of time lasts."""

    def __init__(self, method):
        self.method, self.seconds = method, 0.0

    def has_time(self, sample):
        # Large samples wait for more to be saved up, so that they do not crowd out the small.
        return self.seconds > 2e-5 * len(sample.lower)

    def fit(self, sample):
        began = time.thread_time()
        try:
            with time_limit(1.0):
                return self.method(sample)
        except TooSlow:
            return None
        finally:
            self.seconds -= time.thread_time() - began


def judge(sample, peer):
    """What happened to a sample, as a line of detail for each column that it counts in."""
    began = time.thread_time()
    fit, caught = fit_of(sample)
    found = {"warning": str(caught[0].message)} if caught else {}
    if (seconds := time.thread_time() - began) > 1:
        found["slow"] = f"{seconds:.1f} s"
    if isinstance(fit, th.ConvergenceError):
        return found | {"unsettled": str(fit)}
    refused = isinstance(fit, th.NoMaximumError)
    if isinstance(fit, Exception) and not refused:
        return found | {"crash": repr(fit)}
    found["no_maximum" if refused else str(fit.status)] = ""
    if not refused and (np.isnan(list(fit.params.values())).any() or not np.isfinite(fit.loglik)):
        return found | {"nan": f"{fit.params} {fit.loglik}"}
    with warnings.catch_warnings(action="ignore"):
        is_peak = not refused and fit.status == "maximum"
        if is_peak and 1e-3 + 1e-6 * abs(fit.loglik) < abs((value := loglik(sample, fit.params)) - fit.loglik) < np.inf:
            found["untrue"] = f"{fit.loglik}, against {value} at {fit.params}"
        rivals = {"the truth": sample.truth}
        if (peer.has_time(sample) or refused) and (params := peer.fit(sample)):
            found["compared"], rivals["SciPy"] = "", params
        for who, params in rivals.items():
            value = loglik(sample, params)
            if refused:
                # Far along a runaway the gain is too small to tell from a peak, but a simplex goes on.
                if is_interior_peak(sample, params) and is_interior_peak(sample, simplex_fit(sample, params)):
                    found["refused"] = f"{who} has {value} at {params}. {fit}"
            elif fit.loglik + 1e-6 + 1e-9 * abs(value) < value < np.inf and (
                not sample.family.spikes or is_interior_peak(sample, params)
            ):
                found["worse"] = f"{who} has {value} at {params}, against {fit.loglik} at {fit.params}"
    return found


def run(name, options):
    counts, lines, began = Counter(), [], time.process_time()
    peer = Peer(simplex_fit if options.schemes else peer_fit)
    for index in range(options.first, options.first + options.samples):
        sample = options.draw(name, index)
        peer.seconds += options.scipy_ms / 1000
        found = judge(sample, peer)
        counts.update(found.keys())
        lines += [f"  {kind}: {name} {index} ({sample.about}): {text}" for kind, text in found.items() if text]
    return counts, lines, time.process_time() - began


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("-n", "--samples", type=int, default=1000, help="samples a family")
    parser.add_argument("-f", "--families", type=lambda text: text.split(","))
    parser.add_argument("--schemes", action="store_true", help="draw other schemes, and compare with a simplex")
    parser.add_argument("-p", "--processes", type=int, default=os.cpu_count())
    parser.add_argument("-v", "--verbose", action="store_true", help="describe every fault")
    parser.add_argument("--first", type=int, default=0, help="the number of the first sample")
    parser.add_argument("--scipy-ms", type=float, default=7, help="SciPy's allowance of time for each sample")
    parser.add_argument("--show", type=int, metavar="NUMBER", help="print one sample and its fit")
    options = parser.parse_args()
    options.draw = stress_schemes.draw_sample if options.schemes else draw_sample
    options.families = options.families or list(stress_schemes.NAMES if options.schemes else PEERS)
    if options.show is not None:
        print(sample := options.draw(options.families[0], options.show))
        return print(sample.fit())

    def row(label, cells):
        print(f"{label:32}", *(f"{cell:>10}" for cell in cells), flush=True)

    row("", (*COLUMNS, "seconds"))
    total, spent = Counter(), 0.0
    with ProcessPoolExecutor(options.processes) as pool:
        results = pool.map(run, options.families, [options] * len(options.families))
        for name, (counts, lines, seconds) in zip(options.families, results, strict=True):
            total, spent = total + counts, spent + seconds
            row(name, (*(counts[column] for column in COLUMNS), round(seconds, 1)))
            for line in lines if options.verbose else ():
                print(line)
    row("all", (*(total[column] for column in COLUMNS), round(spent, 1)))
    print(
        "\nslow: over a second\nunsettled: ConvergenceError",
        *(f"{kind}: {text}" for kind, text in FAULTS.items()),
        sep="\n",
    )
    too_often = total["unsettled"] >= 1e-3 * options.samples * len(options.families)
    return int(too_often or any(total[kind] for kind in FAULTS))


if __name__ == "__main__":
    sys.exit(main())
