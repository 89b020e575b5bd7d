"""Which engine runs a kernel. `auto` compiles once the work done or foreseen repays it."""

import sys
from functools import cached_property
from weakref import WeakKeyDictionary

from thetahat.calculus import graph
from thetahat.calculus.split import Kernel
from thetahat.engines.blocked import BlockedRunner
from thetahat.engines.runner import Runner

ENGINES = ("auto", "numpy", "numba", "cuda")

# Rough costs in seconds. They decide only when to compile, so a factor of two does no harm.
_NUMPY_CALL, _NUMPY_ROW, _NUMPY_FUNCTION = 0.5e-6, 0.5e-9, 3e-9
_LOAD, _IMPORT_LOADER = 0.002, 0.02
_COMPILE, _COMPILE_OPERATION, _IMPORT_COMPILER = 0.2, 0.004, 0.4
# Compiled code is kept on disk, and whoever makes one large fit will make others. But nobody should
# wait more than these seconds on the strength of that guess.
_LARGE, _LARGE_FITS_FORESEEN, _MOST_FORESEEN = 200_000, 25, 1.5
# Handing a short table to compiled code costs as much as this many calls of NumPy.
_SHORT, _FEW_CALLS = 500, 12


class Runners:
    """A kernel's runner on each engine, made when first wanted."""

    def __init__(self, kernel: Kernel) -> None:
        # A copy, so that this value does not keep its own key in `_RUNNERS` alive.
        self._kernel = Kernel(**vars(kernel))
        self._spent = 0.0
        self._fused: Runner | None = None

    @cached_property
    def _blocked(self) -> Runner:
        return BlockedRunner(self._kernel)

    @cached_property
    def _cuda(self) -> Runner | None:
        from thetahat.engines import cuda

        return cuda.CudaRunner(self._kernel) if cuda.can_run(self._kernel) else None

    def _source(self) -> str:
        from thetahat.engines.fused import loop_source

        return loop_source(self._kernel)[0]

    def _compiled(self) -> Runner:
        from thetahat.engines.fused import FusedRunner

        return FusedRunner(self._kernel)

    @cached_property
    def _is_cached(self) -> bool:
        from thetahat.engines import cache

        return cache.path_for(self._source()).is_file()

    @cached_property
    def _seconds_a_row(self) -> float:
        nodes = graph.walk(factor for product in self._kernel.products for factor in product)
        functions = sum(1 for f in nodes if f.depends & graph.ROW and f.op.name.startswith(("exp", "log")))
        return self._kernel.size * _NUMPY_ROW + functions * _NUMPY_FUNCTION

    def _repays(self, rows: int, passes: int) -> bool:
        size = self._kernel.size
        self._spent += passes * (size * _NUMPY_CALL + rows * self._seconds_a_row)
        saving = self._spent + min(self._spent * _LARGE_FITS_FORESEEN, _MOST_FORESEEN) * (rows >= _LARGE)
        if saving < _LOAD + _IMPORT_LOADER * ("llvmlite.binding" not in sys.modules):
            return False
        compiling = _COMPILE + _COMPILE_OPERATION * size + _IMPORT_COMPILER * ("numba" not in sys.modules)
        return saving >= compiling or self._is_cached

    def choose(self, engine: str, rows: int, passes: int) -> Runner:
        """The runner for about `passes` passes over this many rows."""
        if engine == "cuda":
            return self._cuda or self.choose("auto", rows, passes)
        if engine == "numpy" or self._kernel.opaque or (rows == 1 and engine == "auto"):
            return self._blocked
        if engine == "auto" and rows < _SHORT and passes * self._kernel.size < _FEW_CALLS:
            return self._blocked
        if self._fused is None:
            if engine == "auto" and not self._repays(rows, passes):
                return self._blocked
            self._fused = self._compiled()
        return self._fused


_RUNNERS: WeakKeyDictionary[Kernel, Runners] = WeakKeyDictionary()


def runners_of(kernel: Kernel) -> Runners:
    return _RUNNERS.get(kernel) or _RUNNERS.setdefault(kernel, Runners(kernel))


def runner_for(kernel: Kernel, engine: str, rows: int, passes: int) -> Runner:
    return runners_of(kernel).choose(engine, rows, passes)
