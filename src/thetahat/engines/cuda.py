"""The CUDA engine, on CuPy: a kernel as one fused float64 loop on a GPU."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from thetahat.calculus import graph
from thetahat.calculus.elementary import LibraryOp
from thetahat.calculus.split import Kernel
from thetahat.engines.cuda_source import ENTRY, LIBRARY, MOST_THREADS, cuda_source
from thetahat.engines.runner import Runner, Sums
from thetahat.engines.table import BLOCK, Floats, Indices, Table
from thetahat.errors import DataError

# Enough blocks to fill any GPU, and few enough that their sums are quick to fetch. It does not
# depend on the device, so neither does the order of the additions.
_MOST_BLOCKS = 1024
_WARP = 32


def require_gpu() -> Any:
    """The `cupy` module, once it is known to have a device."""
    try:
        import cupy
    except ImportError:
        raise DataError('engine="cuda" needs CuPy: install thetahat with its `cuda` extra.') from None
    if not cupy.is_available():
        raise DataError('engine="cuda" needs an NVIDIA GPU, and CuPy finds none. Leave engine= out to use the CPU.')
    return cupy


def can_run(kernel: Kernel) -> bool:
    """Whether a GPU has every function that the kernel calls. If not, the kernel runs on the CPU."""
    require_gpu()
    rows = graph.walk((f for product in kernel.products for f in product), lambda f: not f.depends & graph.ROW)
    called = {f.op.name for f in rows if isinstance(f.op, LibraryOp) and f.depends & graph.ROW}
    return not kernel.opaque and called <= LIBRARY.keys()


class CudaRunner(Runner):
    def __init__(self, kernel: Kernel) -> None:
        super().__init__(kernel)
        self._cupy = require_gpu()
        self._launch = self._cupy.RawKernel(cuda_source(kernel), ENTRY)

    def _columns(self, table: Table) -> list[Any]:
        """The columns on the device. Each goes there once, and one that is there already stays."""
        held = table.on_device = table.on_device or {}
        for name in self.names:
            if name not in held:
                held[name] = self._cupy.ascontiguousarray(self._cupy.asarray(table.columns[name], dtype=np.float64))
        return [held[name] for name in self.names]

    def single(self, table: Table, settled: Sequence[float]) -> Sums:
        blocks = min(max(table.rows // BLOCK, 1), _MOST_BLOCKS)
        cuts = np.arange(blocks + 1) * table.rows // blocks

        def sums(*moving: float) -> Sequence[float]:
            scalars = np.repeat(np.array([*settled, *moving], dtype=float)[:, None], blocks, axis=1)
            totals: list[float] = self.sum_segments(table, cuts[:-1], cuts[1:], scalars).sum(axis=1).tolist()
            return totals

        return sums

    def sum_segments(self, table: Table, starts: Indices, stops: Indices, scalars: Floats) -> Floats:
        cupy, width = self._cupy, len(starts)
        out = cupy.empty((self.outputs, width), dtype=np.float64)
        threads = MOST_THREADS if (stops - starts).max() > 4 * _WARP else _WARP
        sent = [cupy.asarray(np.ascontiguousarray(array)) for array in (starts, stops, scalars)]
        self._launch((width,), (threads,), (np.int64(width), *sent, out, *self._columns(table)))
        fetched: Floats = out.get()
        return fetched
