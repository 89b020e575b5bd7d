"""A kernel as CUDA C++: one block of threads for each run of rows, with an ordered reduction."""

from thetahat.calculus import graph
from thetahat.calculus.elementary import LibraryOp
from thetahat.calculus.graph import Expr
from thetahat.calculus.source import Writer
from thetahat.calculus.split import Kernel

ENTRY = "thetahat_kernel"
MOST_THREADS = 256

LIBRARY = {
    "erf": "erf({0})",
    "erfc": "erfc({0})",
    "erfcx": "erfcx({0})",
    "gamma": "tgamma({0})",
    "gammaln": "lgamma({0})",
    "log_ndtr": "log_ndtr({0})",
    "ndtr": "(erfc(-{0} * root_half) / 2)",
}
"""The functions of `scipy.special` that CUDA's own mathematical library can stand in for."""

_PRELUDE = """\
#define inf __longlong_as_double(0x7ff0000000000000LL)
#define nan __longlong_as_double(0x7ff8000000000000LL)
#define root_half 0.7071067811865476
__device__ inline double sign(double x) { return x > 0 ? 1.0 : x < 0 ? -1.0 : x; }
__device__ inline double maximum(double a, double b) { return a < b || b != b ? b : a; }
__device__ inline double minimum(double a, double b) { return b < a || b != b ? b : a; }
__device__ inline double log_ndtr(double z) {
    return z < -1 ? log(erfcx(-z * root_half) / 2) - z * z / 2 : log1p(-erfc(z * root_half) / 2);
}
// Adds in a fixed tree, where atomic additions would make the result depend on timing.
__device__ inline void store_sum(double own, double* partial, double* out) {
    partial[threadIdx.x] = own;
    __syncthreads();
    for (unsigned half = blockDim.x / 2; half > 0; half /= 2) {
        if (threadIdx.x < half) partial[threadIdx.x] += partial[threadIdx.x + half];
        __syncthreads();
    }
    if (threadIdx.x == 0) *out = partial[0];
}
"""


class _CudaWriter(Writer):
    def spell(self, f: Expr, args: list[str]) -> str:
        if isinstance(f.op, LibraryOp):
            return LIBRARY[f.op.name].format(*args)
        if f.op is graph.NOT:
            return f"(!{args[0]})"
        if f.op is graph.ABS or f.op.name.startswith("arc"):
            return f"{'fabs' if f.op is graph.ABS else f.op.name.replace('arc', 'a')}({', '.join(args)})"
        return super().spell(f, args)

    def choose(self, f: Expr, test: str, then: str, otherwise: str) -> str:
        return f"({test} ? {then} : {otherwise})"


def cuda_source(kernel: Kernel) -> str:
    """The source. Its blocks must have a power of two of threads, at most `MOST_THREADS`."""
    scalars, columns, sums = (
        kernel.settled + kernel.moving,
        range(len(kernel.columns)),
        range(len(kernel.products)),
    )
    writer = _CudaWriter(
        {f: f"x{i}" for i, f in enumerate(kernel.columns)} | {f: f"p{i}" for i, f in enumerate(scalars)}
    )
    texts = iter(writer.write([factor for product in kernel.products for factor in product]))
    products = [" * ".join(next(texts) for _ in product) for product in kernel.products]
    lines = [
        f'extern "C" __global__ void {ENTRY}(long long width, const long long* starts, const long long* stops,',
        f"        const double* scalars, double* out{''.join(f', const double* column{i}' for i in columns)}) {{",
        f"    __shared__ double partial[{MOST_THREADS}];",
        "    const long long j = blockIdx.x;",
        *(f"    const auto p{i} = scalars[{i} * width + j]{' != 0.0' * f.op.logical};" for i, f in enumerate(scalars)),
        *(f"    double s{i} = 0.0;" for i in sums),
        "    for (long long i = starts[j] + threadIdx.x; i < stops[j]; i += blockDim.x) {",
        *(f"        const double x{i} = column{i}[i];" for i in columns),
        *(f"        const auto {line};" for line in writer.lines),
        *(f"        s{i} += {product};" for i, product in enumerate(products)),
        "    }",
        *(f"    store_sum(s{i}, partial, out + {i} * width + j);" for i in sums),
        "}\n",
    ]
    return _PRELUDE + "\n".join(lines)
