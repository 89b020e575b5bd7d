"""`exp` and `log` as branch-free arithmetic, which LLVM vectorises where a call into libm cannot be.

They are good to a few units in the last place, and follow IEEE rules at zero, negatives,
infinities, NaN and subnormals: an impossible point must never come out as a finite likelihood.
"""

import math
from collections.abc import Callable
from typing import Any, cast

import numba
import numpy as np
from numba import types
from numba.extending import intrinsic

# Only contraction into fused multiply-adds is allowed. Reordering would undo every stable formula.
OPTIONS = {"fastmath": {"contract"}, "error_model": "numpy"}


def _inlined(function: Callable[..., Any]) -> Callable[..., Any]:
    jit = numba.njit(forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True, **OPTIONS)
    return cast(Callable[..., Any], jit(function))


def _instruction(signature: Any, emit: Callable[..., Any]) -> Any:
    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return emit(builder, context.get_value_type(signature.return_type), *args)

    typers = {
        1: lambda context, a: (signature, generate),
        2: lambda context, a, b: (signature, generate),
        3: lambda context, a, b, c: (signature, generate),
    }
    return intrinsic(typers[len(signature.args)])


_real, _whole = types.float64, types.int64
_bits = _instruction(_whole(_real), lambda builder, kind, x: builder.bitcast(x, kind))
_from_bits = _instruction(_real(_whole), lambda builder, kind, x: builder.bitcast(x, kind))
where = _instruction(_real(types.boolean, _real, _real), lambda builder, _, *args: builder.select(*args))
# The one addition that may be reordered, so that each vector lane keeps a running sum of its own.
accumulate = _instruction(
    _real(_real, _real), lambda builder, _, a, b: builder.fadd(a, b, flags=("reassoc", "contract"))
)

# log(2) in two parts, the first short enough that whole multiples of it are exact (Cody and Waite 1980).
_LN2_HIGH = float.fromhex("0x1.62e42fee00000p-1")
_LN2_LOW = float.fromhex("0x1.a39ef35793c76p-33")
# Adding this rounds to a whole number, and leaves it in the low bits.
_ROUNDER = 1.5 * 2.0**52
_ROUNDER_BITS = int(np.float64(_ROUNDER).view(np.int64))
_SQRT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))
_E = tuple(1 / math.factorial(k) for k in range(14))


@_inlined
def _exp_parts(x: float) -> tuple[float, float]:
    """exp(x), and exp(r) - 1 for the remainder r of x after whole multiples of log(2)."""
    x = where(x > 710.0, 710.0, where(x < -746.0, -746.0, x))
    rounded = x * (1 / math.log(2)) + _ROUNDER
    k = rounded - _ROUNDER
    r = (x - k * _LN2_HIGH) - k * _LN2_LOW
    # Taylor's series to r**13 leaves out 4e-18. Two interleaved chains halve the latency.
    s = r * r
    even = _E[2] + s * (_E[4] + s * (_E[6] + s * (_E[8] + s * (_E[10] + s * _E[12]))))
    odd = _E[3] + s * (_E[5] + s * (_E[7] + s * (_E[9] + s * (_E[11] + s * _E[13]))))
    excess = r + s * (even + r * odd)
    # 2**k in two factors, since it need not be a normal number itself.
    biased = _bits(rounded) - _ROUNDER_BITS + 2046
    half = (biased & 0xFFF) >> 1
    return (1.0 + excess) * _from_bits(half << 52) * _from_bits((biased - half) << 52), excess


@_inlined
def exp(x: float) -> Any:
    return _exp_parts(x)[0]


@_inlined
def expm1(x: float) -> Any:
    value, excess = _exp_parts(x)
    return where(abs(x) < 0.34, excess, value - 1.0)


@_inlined
def _log(x: float, x_minus_one: float) -> Any:
    subnormal = x < 2.0**-1022
    bits = _bits(where(subnormal, x * 2.0**54, x))
    # x = m * 2**k with m between sqrt(1/2) and sqrt(2); then log(m) = 2 artanh((m - 1) / (m + 1)).
    biased = ((bits - _SQRT_HALF_BITS + (1023 << 52)) >> 52) & 0xFFF
    k = _from_bits(_ROUNDER_BITS + biased) - (_ROUNDER + 1023.0)
    f = where(biased == 1023, x_minus_one, _from_bits(bits - ((biased - 1023) << 52)) - 1.0)
    k = where(subnormal, k - 54.0, k)
    s = f / (2.0 + f)
    z = s * s
    w = z * z
    even = 2 / 3 + w * (2 / 7 + w * (2 / 11 + w * (2 / 15 + w * (2 / 19))))
    odd = 2 / 5 + w * (2 / 9 + w * (2 / 13 + w * (2 / 17 + w * (2 / 21))))
    value = k * _LN2_HIGH + (f - (s * (f - z * (even + z * odd)) - k * _LN2_LOW))
    special = where(x == 0.0, -math.inf, where(x < 0.0, math.nan, x))
    return where((x > 0.0) & (x < math.inf), value, special)


@_inlined
def log(x: float) -> Any:
    return _log(x, x - 1.0)


@_inlined
def log1p(x: float) -> Any:
    return _log(1.0 + x, x)


@_inlined
def sign(x: float) -> Any:
    return where(x > 0.0, 1.0, where(x < 0.0, -1.0, x))


@_inlined
def maximum(a: float, b: float) -> Any:
    return where((a < b) | (b != b), b, a)


@_inlined
def minimum(a: float, b: float) -> Any:
    return where((b < a) | (b != b), b, a)
