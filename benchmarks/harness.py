"""Side-by-side timing.

A file `benchmarks/speed_*.py` holds a function `jobs()` that yields `Job`s. `run.py` finds them:

    python benchmarks/run.py                 every job
    python benchmarks/run.py fit -k gev      the jobs of speed_fit.py whose name contains "gev"

Each side of a job is a function of no arguments. It returns the log-likelihood that it reached, or
a function that works that out after the clock has stopped, or None where there is none to compare.
"""

import statistics
import subprocess
import sys
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass


@dataclass
class Job:
    name: str
    ours: Callable
    peers: dict[str, tuple[Callable, float | None]]
    """Each peer's function, and how many times faster we mean to be, if there is a target."""
    pool: str | None = None
    """Jobs with the same pool also get a geometric mean, and their targets apply to that alone."""
    warm: bool = True
    """Whether to run each side before timing it, until compiling and caching are over."""
    warm_peers: bool = True
    """False for peers so slow that a second run would tell nothing new."""
    calls: int = 1
    """How many times each side does the job in one call. Times are shown for one."""


@dataclass
class Share:
    """A side that does only this share of a long loop. Its time is scaled up to the whole."""

    function: Callable
    share: float

    def __call__(self):
        return self.function()


@dataclass
class Timing:
    seconds: float
    loglik: float | None


PEAK_MEMORY = """
import pathlib, re
def peak_megabytes():
    # Unlike `ru_maxrss`, Linux's own figure does not begin at the peak of the parent process.
    return int(re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1]) / 1024
"""
"""The opening of a script that measures its memory."""


def process(*arguments):
    """A side that runs Python anew with these arguments."""

    def run():
        subprocess.run([sys.executable, *arguments], check=True, capture_output=True)

    return run


def _repeat(function, seconds, least):
    times, began = [], time.perf_counter()
    while len(times) < least or time.perf_counter() - began < seconds:
        before = time.perf_counter()
        outcome = function()
        times.append(time.perf_counter() - before)
        if times[-1] > 2:
            break
    return times, outcome


def measure(function, warm=True):
    """The median time of a call, over at least three calls and 0.3 s, unless one takes over 2 s."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        if warm:
            _repeat(function, 0.3, 2)
        times, outcome = _repeat(function, 0.3, 3)
        outcome = outcome() if callable(outcome) else outcome
    seconds = statistics.median(times) / getattr(function, "share", 1)
    return Timing(seconds, None if outcome is None else float(outcome))


def seconds_of(function, seconds):
    """The median time of a call, over at least two calls and this long."""
    return statistics.median(_repeat(function, seconds, 2)[0])


def row(*cells):
    print(f"| {' | '.join(cells)} |", flush=True)


def ratio_text(ratio):
    return f"{float(f'{ratio:.3g}'):,g}"


def duration(seconds):
    unit, factor = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6)
    return f"{float(f'{seconds * factor:.3g}'):g} {unit}"
