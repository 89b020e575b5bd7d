"""A progress bar for work that takes over a second, in a terminal or a notebook."""

from __future__ import annotations

import sys
import time
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from typing import Any, Self, TypeVar

Item = TypeVar("Item")

_PATIENCE = 1.0
_CURRENT: ContextVar[Progress | None] = ContextVar("progress", default=None)


class Progress:
    """Shows a bar on standard error after a second.

    Work inside other work has no bar of its own. It moves the outer one through its next `step`.
    """

    def __init__(self, total: int, description: str, step: int = 1) -> None:
        self._total, self._description, self._step = total, description, step
        self._done, self._began = 0, time.monotonic()
        self._bar: Any = None
        self._outer = _CURRENT.get()

    def __enter__(self) -> Self:
        _CURRENT.set(self)
        return self

    def __exit__(self, *_: object) -> None:
        _CURRENT.set(self._outer)
        if self._bar is not None:
            self._bar.close()

    def advance(self, count: int = 1) -> None:
        self._done += count
        self._show(0.0)

    def _show(self, share_of_step: float) -> None:
        done = self._done + share_of_step * min(self._step, self._total - self._done)
        if self._outer is not None:
            self._outer._show(done / max(self._total, 1))
        elif self._bar is not None:
            self._bar.update(max(int(done) - self._bar.n, 0))
        elif time.monotonic() - self._began > _PATIENCE and done < self._total and _is_watched():
            from tqdm.auto import tqdm

            self._bar = tqdm(None, self._description, self._total, leave=False, initial=int(done))


def _is_watched() -> bool:
    return "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())


def tracked(items: Iterable[Item], total: int, description: str) -> Iterator[Item]:
    """The items, with the progress of whatever is done with each."""
    with Progress(total, description) as progress:
        for item in items:
            yield item
            progress.advance()
