"""Loading a kernel's machine code. It needs only llvmlite, which imports in a tenth of Numba's time."""

import ctypes
from collections.abc import Iterable
from functools import cache
from typing import Any

import llvmlite
import llvmlite.binding as llvm

ENTRY = "thetahat_kernel"
LIBRARY_PREFIX = "thetahat_special_"

llvm.initialize_native_target()
llvm.initialize_native_asmprinter()


@cache
def _host() -> tuple[str, str, str]:
    return llvm.get_process_triple(), llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()


def target() -> str:
    """What machine code made here depends on, besides its source."""
    return " ".join((llvmlite.__version__, *_host()))


def target_machine() -> Any:
    triple, cpu, features = _host()
    return llvm.Target.from_triple(triple).create_target_machine(cpu, features, opt=3, jit=True)


def link_library(arities: Iterable[tuple[str, int]]) -> None:
    """Make these functions of `scipy.special` callable from machine code."""
    for name, arity in arities:
        llvm.add_symbol(LIBRARY_PREFIX + name, _library_address(name, arity))


@cache
def _library_address(name: str, arity: int) -> int:
    from scipy import LowLevelCallable
    from scipy.special import cython_special

    # Cython exports a function with several types under one name for each of them.
    capsules = [
        capsule
        for exported, capsule in cython_special.__pyx_capi__.items()
        if exported.removeprefix("__pyx_fuse_").lstrip("0123456789_") == name
    ]
    wanted = f"double ({'double, ' * arity}int __pyx_skip_dispatch)"
    (capsule,) = (capsule for capsule in capsules if LowLevelCallable(capsule).signature == wanted)
    pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    return int(pointer(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, wanted.encode()))


def load(code: bytes, columns: int) -> Any:
    """The kernel in an object file, as a function that releases the GIL while it runs."""
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), target_machine())
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    prototype = ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * 3, *[ctypes.c_void_p] * (4 + columns))
    function: Any = prototype(engine.get_function_address(ENTRY))
    function.engine = engine  # The code lives as long as its engine does.
    return function
