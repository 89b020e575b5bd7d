"""Run independent pieces of work on a Dask cluster, if the user has connected to one."""

import pickle
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, lru_cache, partial
from itertools import chain, islice
from typing import Any, Generic, TypeVar

from thetahat.engines import threads

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

_TASKS_A_THREAD = 8


class Shipped(Generic[Item]):
    """A value that a worker unpickles once, however many tasks bring it.

    Traced programs are cached by a family's identity, so a fresh copy for each task would be traced anew.
    """

    def __init__(self, value: Item) -> None:
        self.value = value

    @cached_property
    def _pickled(self) -> bytes:
        import cloudpickle

        return bytes(cloudpickle.dumps(self.value))

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpacked, (self._pickled,)


@lru_cache(maxsize=16)
def _unpacked(pickled: bytes) -> Shipped[Any]:
    return Shipped(pickle.loads(pickled))


def run_alone(function: Shipped[Callable[..., Outcome]], *arguments: Any) -> Outcome:
    """A call that keeps to its own thread."""
    token = threads.ALONE.set(True)
    try:
        return function.value(*arguments)
    finally:
        threads.ALONE.reset(token)


def active_client() -> Any:
    """The user's `distributed.Client`, or None. Work that is already on a worker stays there."""
    if "distributed" not in sys.modules or threads.ALONE.get():
        return None
    try:
        return sys.modules["distributed"].default_client()
    except ValueError:
        return None


def spread(function: Callable[[Item], Outcome], items: Iterable[Item]) -> Iterator[Outcome]:
    """`map(function, items)`, on the cluster if there is one. The results come in order."""
    if (client := active_client()) is None:
        yield from map(function, items)
        return
    items = list(items)
    futures = deque(client.map(run_alone, [Shipped(function)] * len(items), items, pure=False))
    try:
        while futures:
            yield futures.popleft().result()
    finally:
        if futures:
            client.cancel(list(futures))


def spread_widely(function: Callable[[Item], Outcome], items: Sequence[Item], here: bool = False) -> Iterator[Outcome]:
    """The same, but on this machine's cores if there is no cluster or it must run `here`.

    That suits work that frees the GIL. Only a few outcomes are made ahead, so that they cannot pile up.
    """
    if not here and (client := active_client()) is not None:
        # A task costs the scheduler milliseconds, so each takes several items.
        size = len(items) // (_TASKS_A_THREAD * max(sum(client.nthreads().values()), 1)) + 1
        bundles = [items[first : first + size] for first in range(0, len(items), size)]
        yield from chain.from_iterable(spread(partial(_on_each, function), bundles))
        return
    from concurrent.futures import ThreadPoolExecutor

    count = threads.thread_count()
    pool, shipped = ThreadPoolExecutor(count, "thetahat-partition"), Shipped(function)
    submitted = (pool.submit(run_alone, shipped, item) for item in items)
    try:
        futures = deque(islice(submitted, 4 * count))
        while futures:
            yield futures.popleft().result()
            futures.extend(islice(submitted, 1))
    finally:
        pool.shutdown(cancel_futures=True)


def _on_each(function: Callable[[Item], Outcome], items: Sequence[Item]) -> list[Outcome]:
    return list(map(function, items))
