"""A progress bar for work that takes over a second, in a terminal or a notebook."""

import sys
import time
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from typing import Any, Self, TypeVar

Item = TypeVar("Item")

_INSIDE = ContextVar("inside", default=False)


class Progress:
    """Shows a bar on standard error after a second. Quick work, and work inside other work, shows none."""

    def __init__(self, total: int, description: str) -> None:
        self._total, self._description = total, description
        self._done, self._began = 0, time.monotonic()
        self._bar: Any = None
        self._outermost = not _INSIDE.get()

    def __enter__(self) -> Self:
        _INSIDE.set(True)
        return self

    def __exit__(self, *_: object) -> None:
        _INSIDE.set(not self._outermost)
        if self._bar is not None:
            self._bar.close()

    def advance(self, count: int = 1) -> None:
        self._done += count
        if self._bar is not None:
            self._bar.update(count)
        elif self._outermost and time.monotonic() - self._began > 1 and self._done < self._total and _is_watched():
            from tqdm.auto import tqdm

            self._bar = tqdm(None, self._description, self._total, leave=False, initial=self._done)


def _is_watched() -> bool:
    return "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())


def tracked(items: Iterable[Item], total: int, description: str) -> Iterator[Item]:
    """The items, with the progress of whatever is done with each."""
    with Progress(total, description) as progress:
        for item in items:
            yield item
            progress.advance()
