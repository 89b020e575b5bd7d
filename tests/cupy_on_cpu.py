"""A stand-in for the little of CuPy that the CUDA engine uses, for machines with no GPU.

It compiles a kernel's own source with a C++ compiler, and runs a block as real threads that meet at
a barrier. So it checks the generated code and the launch, and says nothing of CuPy or of a device.
"""

import ctypes
import re
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from scipy.special import erfcx

_DEVICE = """
#include <barrier>
#include <bit>
#include <cmath>
#include <thread>
#include <vector>
#define __global__
#define __device__
#define __shared__ static
#define __longlong_as_double std::bit_cast<double>
struct Index { unsigned x; };
thread_local Index threadIdx, blockIdx;
static Index blockDim;
static std::barrier<>* meeting;
static void __syncthreads() { meeting->arrive_and_wait(); }
extern "C" { double (*erfcx)(double); }
"""

_LAUNCH = """
extern "C" void launch(unsigned blocks, unsigned threads, long long width, void** pointers) {
    std::barrier<> barrier(threads);
    meeting = &barrier;
    blockDim.x = threads;
    std::vector<std::jthread> team;
    for (unsigned t = 0; t < threads; t++)
        team.emplace_back([=] {
            threadIdx.x = t;
            for (blockIdx.x = 0; blockIdx.x < blocks; blockIdx.x++) { NAME(width, ARGUMENTS); __syncthreads(); }
        });
}
"""

_ERFCX = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_double)(erfcx)


def _on_device(name):
    def method(self, *args):
        result = getattr(self.memory, name)(*args)
        return result if np.ndim(result) == 0 else ndarray(result)

    return method


class ndarray:
    """Like a device array, it refuses to become a NumPy array unless asked with `get`."""

    __module__ = "cupy"
    fetched = 0

    def __init__(self, memory):
        self.memory, self.shape, self.ndim, self.dtype = memory, memory.shape, memory.ndim, memory.dtype

    def __len__(self):
        return len(self.memory)

    def __array__(self, *args, **options):
        raise TypeError("implicit conversion to a NumPy array is not allowed")

    def get(self):
        ndarray.fetched += self.memory.size
        return self.memory.copy()

    __getitem__, min, max = map(_on_device, ("__getitem__", "min", "max"))


def is_available():
    return True


def asarray(values, dtype=None):
    return ndarray(np.asarray(values.memory, dtype) if isinstance(values, ndarray) else np.array(values, dtype))


def ascontiguousarray(array, dtype=None):
    return ndarray(np.ascontiguousarray(array.memory, dtype))


def empty(shape, dtype):
    return ndarray(np.full(shape, np.nan, dtype))


class RawKernel:
    def __init__(self, code, name):
        kinds = re.findall(r"(long long|double)\*", code[code.index(name) : code.index("__shared__")])
        arguments = ", ".join(f"({kind}*) pointers[{i}]" for i, kind in enumerate(kinds))
        self._dtypes = [np.int64 if kind == "long long" else np.float64 for kind in kinds]
        source = _DEVICE + code + _LAUNCH.replace("NAME", name).replace("ARGUMENTS", arguments)
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "kernel.so"
            subprocess.run(
                ["g++", "-std=c++20", "-shared", "-fPIC", "-xc++", "-", "-o", path],
                input=source.encode(),
                check=True,
            )
            self._library = ctypes.CDLL(str(path))
        ctypes.c_void_p.in_dll(self._library, "erfcx").value = ctypes.cast(_ERFCX, ctypes.c_void_p).value

    def __call__(self, grid, block, arguments):
        width, *arrays = arguments
        assert type(width) is np.int64
        assert [array.dtype for array in arrays] == self._dtypes
        pointers = (ctypes.c_void_p * len(arrays))(*(array.memory.ctypes.data for array in arrays))
        self._library.launch(*grid, *block, ctypes.c_longlong(width), pointers)
