"""A temporary file of values that are too many to keep in memory."""

import pickle
import tempfile
import threading
import weakref
from collections.abc import Callable, Hashable
from contextlib import suppress
from typing import IO, Any, TypeVar

from thetahat.errors import DataError

Value = TypeVar("Value")


class Spool:
    """Values by key. The file has no name, so only this process reads it and nothing is ever left behind."""

    def __init__(self) -> None:
        self._file: IO[bytes] | None = None
        self._places: dict[Hashable, tuple[int, int]] = {}
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return Spool, ()

    def put(self, key: Hashable, value: Any) -> None:
        data = pickle.dumps(value, protocol=5)
        with self._lock:
            if self._file is None:
                self._file = tempfile.TemporaryFile()  # noqa: SIM115 (it lives as long as the spool)
                weakref.finalize(self, self._file.close)
            start = self._file.seek(0, 2)
            self._file.write(data)
            self._file.flush()
            self._places[key] = start, len(data)

    def __getitem__(self, key: Hashable) -> Any:
        if self._file is None:
            raise DataError("The rows were in a temporary file, which is not copied by pickling. Fit again.")
        start, length = self._places[key]
        with self._lock:
            self._file.seek(start)
            data = self._file.read(length)
        return pickle.loads(data)

    def kept(self, key: Hashable, make: Callable[[], Value]) -> Value:
        """The value of `make()`, made only once unless the disk is full."""
        if key in self._places:
            found: Value = self[key]
            return found
        value = make()
        with suppress(OSError):
            self.put(key, value)
        return value
