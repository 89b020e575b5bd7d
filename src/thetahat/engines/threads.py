"""The pool that spreads compiled loops over the cores."""

import os
from collections.abc import Callable
from contextvars import ContextVar
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np

from thetahat.engines.table import Indices

# Handing work to another thread takes tens of microseconds, so each gets at least this many row operations.
_LEAST_WORK = 2_000_000

ALONE = ContextVar("alone", default=False)
"""Set while a task of some other pool runs, since that pool keeps the cores busy already."""


def thread_count() -> int:
    """`THETAHAT_THREADS`, or else the number of cores that this process may use."""
    if ALONE.get():
        return 1
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return max(int(os.environ.get("THETAHAT_THREADS") or usable or 1), 1)


@cache
def _pool() -> Any:
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(os.cpu_count(), "thetahat")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


def share_out(run: Callable[[int, int], None], work: Indices) -> None:
    """Call `run(first, last)` on ranges that together cover the items, balanced by their `work`."""
    done = work.cumsum()
    shares = int(done[-1]) // _LEAST_WORK
    if shares < 2 or (threads := min(shares, thread_count())) < 2:
        run(0, len(work))
        return
    cuts = np.searchsorted(done, done[-1] * np.arange(1, threads) / threads).tolist()
    own, *others = pairwise([0, *cuts, len(work)])
    futures = [_pool().submit(run, *share) for share in others]
    try:
        run(*own)
    finally:
        # The other threads write into the caller's arrays, so even an interrupt waits for them.
        for future in futures:
            future.result()
