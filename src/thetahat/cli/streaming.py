"""Files that are too large to load, and the cluster of `--scheduler`."""

import glob
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

import thetahat as th
from thetahat.cli.options import RESULT, ColumnOptions, FileOptions

if TYPE_CHECKING:
    from thetahat.cli.sample import Sample

Scheduler = Annotated[
    str | None,
    Parameter(group=RESULT, help="The address of a Dask scheduler whose workers do the work, and can read any file."),
]

# A table takes several times its file's size in memory.
LARGE_BYTES = 1 << 27
_PATIENCE = 10


def is_streamed(file: str, scheduler: str | None = None) -> bool:
    """Whether to read a piece at a time: a folder, a pattern, a large file, or any file for a cluster."""
    if not os.path.isfile(file):
        return file != "-" and (os.path.isdir(file) or glob.has_magic(file))
    from thetahat.data.partitions.files import can_be_cut

    return (scheduler is not None or os.path.getsize(file) > LARGE_BYTES) and can_be_cut(file)


@contextmanager
def connected(scheduler: str | None) -> Iterator[None]:
    """A block whose passes, bootstraps and studies run on the scheduler's cluster, if one is named."""
    if scheduler is None:
        yield
        return
    try:
        from distributed import Client
    except ImportError:
        raise th.DataError("--scheduler needs Dask: install thetahat with its `dask` extra.") from None
    try:
        client = Client(scheduler, timeout=_PATIENCE)
    except (OSError, ValueError) as error:
        raise th.DataError(f"Cannot reach a Dask scheduler at {scheduler}: {error}") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=6 * _PATIENCE)
        except TimeoutError:
            raise th.DataError(f"The Dask scheduler at {scheduler} has no workers.") from None
        yield


def stream_table(file: str, reading: FileOptions) -> "th.Scan":
    """The table in a file, a folder or the files that match a pattern, read by the command's rules."""
    from dataclasses import asdict, replace

    from thetahat.data.tables.reading import Reading

    return replace(th.scan(file), reading=Reading(**asdict(reading)), for_command=True)


def stream_sample(
    file: str,
    options: ColumnOptions,
    reading: FileOptions,
    by: Sequence[str] = (),
    known: Mapping[str, str] | None = None,
) -> "Sample":
    """As `read_sample`, with lazy columns. Rows that lack a cell are left to `missing="drop"`."""
    from thetahat.cli.streamed_sample import sample_of

    return sample_of(file, stream_table(file, reading), options, by, known or {})
