"""A traced graph as a SymPy expression, with each stable form put back into its textbook one."""

import math
import operator
from collections.abc import Callable, Iterator, Mapping
from fractions import Fraction
from itertools import product
from typing import Any

import sympy as sp

from thetahat.calculus import graph, special
from thetahat.calculus.elementary import POLYNOMIAL
from thetahat.calculus.graph import Expr, TraceError, Value
from thetahat.calculus.primitive import Primitive
from thetahat.calculus.special import series

Term = Any
"""A SymPy expression."""

# A shift that keeps a sum of exponentials in range. It cancels, and tests on it only guard overflow.
_SHIFT = sp.Dummy("shift", real=True)


def _exp(power: Term) -> Term:
    """The tracer records `a ** b` as `exp(b * log(a))`."""
    if not power.has(sp.log) or sp.count_ops(power) > 30:
        return sp.exp(power)
    result, rest = sp.S.One, sp.S.Zero
    hidden = {f: sp.Dummy() for f in power.atoms(sp.log)}
    opened = sp.expand_mul(power.xreplace(hidden)).xreplace({dummy: f for f, dummy in hidden.items()})
    for term in sp.Add.make_args(opened):
        logs = [factor for factor in sp.Mul.make_args(term) if isinstance(factor, sp.log)]
        if len(logs) == 1 and not (term / logs[0]).has(sp.log):
            result *= logs[0].args[0] ** (term / logs[0])
        else:
            rest += term
    return sp.exp(power) if result == 1 else sp.powsimp(result, combine="exp") * sp.exp(rest)


def _log(value: Term) -> Term:
    value = _cancelled(value)
    if value.is_Pow and value.exp == -1:
        return -_log(value.base)
    return sp.expand_log(sp.log(sp.factor_terms(value)), deep=False)


def _cancelled(value: Term) -> Term:
    """Undoes a change to working parameters and back, such as `(a + b) * (1 - a / (a + b))`."""
    if (size := sp.count_ops(value)) > 20 or not value.is_rational_function():
        return value
    return factored if sp.count_ops(factored := sp.factor(value)) < size - 1 else value


def _loggamma(value: Term) -> Term:
    return sp.loggamma(_cancelled(value))


def _agree(a: Term, b: Term) -> bool:
    """Whether two expressions are one function, judged to 25 digits at points in general position."""
    symbols = sorted(a.free_symbols | b.free_symbols, key=str)
    for base in (0.377, 1.619):
        point = {s: sp.Float(base + 0.283 * k * (2 - base), 50) for k, s in enumerate(symbols)}
        gap = abs(sp.sympify((a - b).xreplace(point)).evalf(50))
        if not (gap.is_Number and gap.is_finite and gap < 1e-25):
            return False
    return True


def _where(test: Term, then: Term, otherwise: Term) -> Term:
    if test.has(_SHIFT):
        return then
    # Each of two stable forms of one function may have its own range.
    if not (then - otherwise).has(sp.Piecewise, sp.Abs, sp.Min, sp.Max, sp.sign) and _agree(then, otherwise):
        return min(then, otherwise, key=sp.count_ops)
    return sp.Piecewise((then, test), (otherwise, True))


def _ndtr(z: Term) -> Term:
    return (1 + sp.erf(z / sp.sqrt(2))) / 2


def _stirling_remainder(t: Term) -> Term:
    return _loggamma(1 / t) + (1 / t - sp.S.Half) * _log(t) + 1 / t - _log(2 * sp.pi) / 2


_FORMS: dict[str, Callable[..., Term]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "reciprocal": lambda a: 1 / a,
    "less": operator.lt,
    "less_equal": operator.le,
    "and": sp.And,
    "or": sp.Or,
    "not": sp.Not,
    "where": _where,
    "exp": _exp,
    "log": _log,
    "abs": sp.Abs,
    "maximum": sp.Max,
    "minimum": lambda a, b: a if a.has(_SHIFT) else sp.Min(a, b),
    "log1p": lambda a: _log(1 + a),
    "expm1": lambda a: _exp(a) - 1,
    **{name: getattr(sp, name) for name in ("sqrt", "sign", "floor", "erf", "erfc", "gamma", "loggamma")},
    **{name: getattr(sp, name) for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    **{f"arc{name}": getattr(sp, f"a{name}") for name in ("sin", "cos", "tan", "tan2", "sinh", "tanh")},
    "gammaln": _loggamma,
    "psi": sp.digamma,
    "betaln": lambda a, b: _loggamma(a) + _loggamma(b) - _loggamma(a + b),
    "stirling_remainder": _stirling_remainder,
    "log_gamma_ratio": lambda x, t: _loggamma(1 / t + x) - _loggamma(1 / t) + x * _log(t),
    "log_rising": lambda a, b: _loggamma(a + b) - _loggamma(a),
    "log_poisson_mass": lambda k, rate: k * _log(rate) - rate - _loggamma(k + 1),
    "exp_remainder": lambda w, q: (_exp(q * w) - 1 - q * w) / q**2,
    "_log_remainder": lambda z, q: (q * z - _log(1 + q * z)) / q**2,
    "_fall_from_peak": lambda a, x: a * _log(x / a) + a - x,
    "xlogy": lambda x, y: x * _log(y),
    "xlog1py": lambda x, y: x * _log(1 + y),
    "expit": lambda z: 1 / (1 + _exp(-z)),
    "logit": lambda p: _log(p) - _log(1 - p),
    "softplus": lambda z: sp.log(1 + _exp(z)),
    "logaddexp": lambda a, b: sp.log(_exp(a) + _exp(b)),
    "log1mexp": lambda a: sp.log(1 - _exp(a)),
    "log1mexp_exp": lambda z: sp.log(1 - sp.exp(-_exp(z))),
    "log1pmx": lambda u: _log(1 + u) - u,
    "shaped_log": lambda z, shape: _log(1 + shape * z) / shape,
    "shaped_log_excess": lambda z, shape: _log(1 + shape * z) / shape - z,
    "shaped_exp": lambda z, shape: (_exp(shape * z) - 1) / shape,
    "ndtr": _ndtr,
    "log_ndtr": lambda z: sp.log(_ndtr(z)),
    "ndtri": lambda p: sp.sqrt(2) * sp.erfinv(2 * p - 1),
    "erfcx": lambda z: sp.exp(z**2) * sp.erfc(z),
    "reversed_hazard": lambda z: sp.exp(-(z**2) / 2) / sp.sqrt(2 * sp.pi) / _ndtr(z),
}

# Stable functions that the tracer sees through: each has one argument, and a textbook form.
_COMPOSITES: list[tuple[Callable[..., Value], Callable[..., Term]]] = [
    (special.log_i0e, lambda x: sp.log(sp.besseli(0, x)) - sp.Abs(x)),
    (special.log_i0_sqrt, lambda s: sp.log(sp.besseli(0, sp.sqrt(s)))),
    (special.bessel_ratio, lambda x: sp.besseli(1, x) / sp.besseli(0, x)),
    (lambda s: series.log_zeta(s, 1.0), lambda s: sp.log(sp.zeta(s))),
]


def _rational(value: float, largest: int) -> Term | None:
    ratio = Fraction(value).limit_denominator(largest)
    close = math.isclose(ratio, value, rel_tol=1e-15, abs_tol=0.0)
    return sp.Rational(ratio.numerator, ratio.denominator) if close else None


def _candidates(value: float) -> Iterator[Term | None]:
    yield _rational(value, 100_000)
    for twos, pis in product((0, -1, 1, -2, 2, -3, 3, -4, 4), (0, -1, 1, -2, 2)):
        rest = 2 * value - twos * math.log(2) - pis * math.log(math.pi)
        if (twos or pis) and abs(rest - round(rest)) < 1e-14:
            yield (twos * sp.log(2) + pis * sp.log(sp.pi) + round(rest)) / 2
    if 1e-3 < abs(value) < 1e3:
        for power in (0, 1, -1, 2, -2, 4):
            if square := _rational(value**2 / math.pi**power, 144):
                yield sp.sign(value) * sp.sqrt(square * sp.pi**power)
    if 1e-3 < abs(value) < 12 and (ratio := _rational(math.exp(value), 144)):
        yield sp.log(ratio)
    yield sp.Float(value)


def exact(value: float) -> Term:
    """The constant that a float was rounded from: a ratio, a root, or a logarithm of 2 or pi.

    >>> exact(-np.log(2 * np.pi) / 2)
    -log(pi)/2 - log(2)/2
    """
    if not math.isfinite(value):
        return sp.sympify(value)
    return next(found for found in _candidates(value) if found is not None)


def _composites_in(root: Expr) -> dict[Expr, tuple[Callable[..., Term], Expr]]:
    """Equal graphs are one object, so a function is found by tracing it on each short argument."""
    nodes = graph.walk([root])
    if not any(f.op is POLYNOMIAL for f in nodes) and len(nodes) < 80:
        return {}
    sizes: dict[Expr, int] = {}
    for f in nodes:
        sizes[f] = 1 + sum(sizes[arg] for arg in f.args)
    usable = sorted((f for f in nodes if f.depends and not f.op.logical), key=sizes.__getitem__)
    # Arguments are nearer the leaves than any series.
    arguments = [f for f in usable if sizes[f] < 25][:150]
    traced = ((function(f), form, f) for function, form in _COMPOSITES for f in arguments)
    return {whole: (form, f) for whole, form, f in traced if whole in sizes}


def _applied(f: Expr, args: list[Term]) -> Term:
    if f.op is POLYNOMIAL or f.op.name not in _FORMS:
        raise TraceError("a part of it is computed numerically")
    form = _FORMS[f.op.name]
    if not (isinstance(f.op, Primitive) and any(f.static)):
        return form(*args)
    # The orders belong to the last arguments, in every primitive that has a form here.
    slots = [sp.Dummy(positive=True) for _ in args]
    slope = form(*slots).diff(*zip(slots[-len(f.static) :], f.static, strict=True))
    return slope.xreplace(dict(zip(slots, args, strict=True)))


def to_sympy(value: Value, symbols: Mapping[Expr, Term]) -> Term:
    """Raises `TraceError` for a graph that holds a function with no formula."""
    root = graph.number(value)
    composites, done = _composites_in(root), dict(symbols)

    def convert(f: Expr) -> Term:
        if f not in done:
            if f in composites:
                form, argument = composites[f]
                done[f] = form(convert(argument))
            elif f.op is graph.NUMBER:
                done[f] = exact(f.static)
            elif f.op.name == "held":
                done[f] = _SHIFT
            else:
                done[f] = _applied(f, [convert(arg) for arg in f.args])
        return done[f]

    return convert(root).xreplace({_SHIFT: sp.S.Zero})
