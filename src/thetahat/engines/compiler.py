"""From a kernel's source to machine code, through Numba. Only a kernel not yet cached comes here."""

import math
from collections.abc import Mapping
from typing import Any

import llvmlite.binding as llvm
import numba
import numpy as np
from numba import types

from thetahat.calculus.elementary import FUNCTIONS
from thetahat.engines import inline_math, machine_code

_INLINED = ("exp", "expm1", "log", "log1p", "sign", "maximum", "minimum", "where", "accumulate")


def _functions(library: Mapping[str, int]) -> dict[str, Any]:
    real = types.float64
    functions: dict[str, Any] = {"inf": math.inf, "nan": math.nan}
    for name, op in FUNCTIONS.items():
        arity = getattr(op.evaluate, "nin", 1)
        functions[name] = types.ExternalFunction(name.replace("arc", "a"), real(*[real] * arity))
    functions.update(abs=abs, sqrt=math.sqrt, floor=np.floor)
    functions.update({name: getattr(inline_math, name) for name in _INLINED})
    for name, arity in library.items():
        signature = real(*[real] * arity, types.int32)
        functions[name] = types.ExternalFunction(machine_code.LIBRARY_PREFIX + name, signature)
    return functions


def compile_module(source: str, columns: int, library: Mapping[str, int]) -> Any:
    """The optimised LLVM module of a kernel, whose entry point is `machine_code.ENTRY`."""
    namespace = _functions(library)
    exec(compile(source, "<thetahat kernel>", "exec"), namespace)
    reals, indices, count = types.CPointer(types.float64), types.CPointer(types.int64), types.int64
    signature = types.void(count, count, count, indices, indices, reals, reals, *[reals] * columns)
    compiled = numba.cfunc(signature, **inline_math.OPTIONS)(namespace["generated"])
    module = llvm.parse_assembly(compiled.inspect_llvm())
    module.get_function(compiled.native_name).name = machine_code.ENTRY
    return module
