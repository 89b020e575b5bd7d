"""Every family, by kind of data, by size, beside SciPy, on parameters and samples that are new each run.

    python benchmarks/matrix.py                       the summary and the worst cells
    python benchmarks/matrix.py gev burr --all -n 30  every cell of some families and sizes

A first call is made in a new process and includes importing the library, on both sides.
"""

import argparse
import contextlib
import itertools
import pickle
import secrets
import signal
import statistics
import subprocess
import sys
import time
import warnings
from dataclasses import dataclass

import numpy as np
from harness import duration, ratio_text, row, seconds_of
from matrix_laws import LAWS, loglik, scipy_fit, truth_of

import thetahat as th

KINDS = ("exact", "censored", "truncated")
SIZES = (30, 3_000, 300_000)
PATIENCE = 20
"""SciPy is stopped once it has taken this many times as long as we did, or half a second if that is more."""

FIT = """
def fit(name, fixed, x, event, entry):
    data = x if event is None else th.Censored.right(x, event=event)
    try:
        return th.fit(data, name, fixed=fixed, truncation=None if entry is None else (entry, None)).loglik
    except th.NoMaximumError:
        return None
    except th.DataError as error:
        # Widely spread angles have no estimate when their window has only one end.
        if not th.FAMILIES[name].period:
            raise error
"""
exec(FIT)
FIRST_CALL = f"""
import pickle, sys, time, numpy
arguments = pickle.load(sys.stdin.buffer)
began = time.perf_counter()
import thetahat as th
{FIT}
fit(*arguments)
print(time.perf_counter() - began)
"""
SCIPY_IMPORT = "import time, numpy; began = time.perf_counter(); import scipy.stats; print(time.perf_counter() - began)"


@dataclass
class Cell:
    family: str
    kind: str
    rows: int
    ours: float
    theirs: float
    gain: float | None
    """Our log-likelihood less SciPy's, on the sample where that is least. None if SciPy was stopped."""
    first: float | None

    @property
    def ratio(self):
        return self.theirs / self.ours


def draw(name, truth, kind, rows, rng):
    """Values, which of them are events, and the limit below which none was recorded."""
    family = th.FAMILIES[name]
    if kind == "exact":
        return family.sample(rows, truth, rng), None, None
    law = family.law(truth)
    if kind == "truncated":
        entry, x = float(law.ppf(0.2)), family.sample(8 * rows, truth, rng)
        return x[x > entry][:rows], None, entry
    x, stop = family.sample(rows, truth, rng), law.ppf(np.linspace(0.45, 0.95, 1000))[rng.integers(1000, size=rows)]
    return np.minimum(x, stop), x <= stop, None


def in_new_process(script, *arguments):
    return float(subprocess.check_output([sys.executable, "-c", script], input=pickle.dumps(arguments)))


class Stopped(BaseException):
    pass


def stop(*_):
    raise Stopped


def time_scipy(name, truth, fixed, samples, limit):
    signal.signal(signal.SIGALRM, stop)
    signal.setitimer(signal.ITIMER_REAL, limit)
    began = time.perf_counter()
    with contextlib.suppress(Stopped):
        fits = [scipy_fit(name, truth, fixed, *sample) for sample in samples]
        signal.setitimer(signal.ITIMER_REAL, 0)
        seconds = time.perf_counter() - began
        if seconds < 0.02:
            seconds = seconds_of(lambda: [scipy_fit(name, truth, fixed, *sample) for sample in samples], 0.05)
        return seconds, fits
    return time.perf_counter() - began, None


def measure(name, kind, rows, rng, first):
    truth = truth_of(name, rng)
    fixed = {p.name: truth[p.name] for p in th.FAMILIES[name].parameters if p.known}
    samples = [draw(name, truth, kind, rows, rng) for _ in range({30: 10, 3_000: 3}.get(rows, 1))]

    def ours():
        return [fit(name, fixed or None, *sample) for sample in samples]  # noqa: F821

    reached = ours()
    seconds_of(ours, 0.1)
    seconds = seconds_of(ours, 0.1)
    theirs, fits = time_scipy(name, truth, fixed, samples, max(0.5, PATIENCE * seconds))
    gain = fits and min(
        (
            own - loglik(name, other, *s)
            for own, other, s in zip(reached, fits, samples, strict=True)
            if own is not None
        ),
        default=0.0,
    )
    first = in_new_process(FIRST_CALL, name, fixed or None, *samples[0]) if first else None
    return Cell(name, kind, rows, seconds / len(samples), theirs / len(samples), gain, first)


def show(cells, importing):
    row("family", "data", "n", "thetahat", "SciPy", "times faster", "first call", "times faster", "our loglik less its")
    row(*["---"] * 9)
    for cell in cells:
        more = "over " * (cell.gain is None)
        first = (duration(cell.first), more + ratio_text((importing + cell.theirs) / cell.first)) if cell.first else ""
        gain = "" if cell.gain is None else f"{cell.gain:+.0e}"
        times = duration(cell.ours), more + duration(cell.theirs), more + ratio_text(cell.ratio)
        row(cell.family, cell.kind, f"{cell.rows:,}", *times, *(first or ("", "")), gain)
        yield cell


def summarise(cells, importing):
    row("data", "n", "families", "median time", "median times faster", "under 2", "first call: median", "under 2")
    row(*["---"] * 8)
    for kind, rows in itertools.product(KINDS, SIZES):
        if chosen := [cell for cell in cells if (cell.kind, cell.rows) == (kind, rows)]:
            ratios = [[cell.ratio for cell in chosen]]
            ratios.append([(importing + cell.theirs) / cell.first for cell in chosen if cell.first] or [np.nan])
            texts = [text for r in ratios for text in (ratio_text(np.median(r)), str(sum(x < 2 for x in r)))]
            row(kind, f"{rows:,}", str(len(chosen)), duration(statistics.median(c.ours for c in chosen)), *texts)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("families", nargs="*", default=list(LAWS))
    parser.add_argument("-n", type=int, nargs="+", default=SIZES)
    parser.add_argument("--data", nargs="+", choices=KINDS, default=KINDS)
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6))
    parser.add_argument("--all", action="store_true", help="show every cell")
    parser.add_argument("--warm", action="store_true", help="leave out first calls")
    arguments = parser.parse_args()
    print(f"Seed {arguments.seed}.\n")
    warnings.simplefilter("ignore")
    rng, importing = np.random.default_rng(arguments.seed), min(in_new_process(SCIPY_IMPORT) for _ in range(2))
    # A coin has no tail to cut off.
    wanted = itertools.product(arguments.families, arguments.data, arguments.n)
    cells = (measure(*w, rng, not arguments.warm) for w in wanted if w[0] != "bernoulli" or w[1] == "exact")
    cells = list(show(cells, importing) if arguments.all else cells)
    print()
    summarise(cells, importing)
    print("\nThe worst cells:\n")
    list(show(sorted(cells, key=lambda cell: cell.ratio)[:15], importing))


if __name__ == "__main__":
    main()
