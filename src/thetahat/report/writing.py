"""Files that are written whole or not at all."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from thetahat.report.record import strict

Place = str | os.PathLike[str]


@contextmanager
def whole_file(path: Place) -> Iterator[BinaryIO]:
    """A binary file that takes the place of `path` only if the block ends without an error."""
    target = Path(path).expanduser()
    if target.exists() and not target.is_file():  # A pipe or a device cannot be replaced, only written to.
        with target.open("wb") as stream:
            yield stream
        return
    target = target.resolve()
    draft = target.with_name(f".thetahat-{os.urandom(6).hex()}.part")
    try:
        with draft.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    except OSError as error:
        # The draft's name would mean nothing to the reader of the message.
        raise OSError(error.errno, error.strerror or str(error), os.fspath(path)) from None
    finally:
        draft.unlink(missing_ok=True)


def write_text(path: Place, text: str) -> None:
    """Write `text` as UTF-8."""
    with whole_file(path) as file:
        file.write(text.encode(errors="replace"))


def as_json(record: Any) -> str:
    """`record` as strict JSON, in which infinity is "inf" and NaN is null."""
    return json.dumps(strict(record), indent=2, allow_nan=False) + "\n"
