"""Split expressions over sums of rows into parameter work, row work and sufficient statistics.

Each sum is rewritten as a combination of raw sums, `sum(a * b * ...)`, with every factor that does
not change from row to row moved outside. A raw sum with no variable in it is a sufficient
statistic. The others are the only work that a pass over the data has to do.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from thetahat.calculus import graph
from thetahat.calculus.graph import ADD, MULTIPLY, ONE, ROW, SUBTRACT, SUM, VARIABLE, ZERO, Expr
from thetahat.calculus.lanes import Formula
from thetahat.calculus.primitive import CALL, lower
from thetahat.calculus.source import ArrayWriter, FloatWriter

WEIGHT = graph.column("weight")

# Multiplying out two long sums makes more raw sums than it saves row operations.
_MOST_PRODUCTS = 6


class Monomial(tuple[Expr, ...]):
    """Row factors in a fixed order, compared by identity."""

    def __new__(cls, factors: Iterable[Expr] = ()) -> "Monomial":
        return super().__new__(cls, sorted(factors, key=lambda factor: factor.rank))

    def __eq__(self, other: Any) -> bool:
        return len(self) == len(other) and all(a is b for a, b in zip(self, other, strict=True))

    __hash__ = tuple.__hash__

    def without(self, part: "Monomial") -> "Monomial | None":
        """What is left after dividing by `part`, or None if it does not divide."""
        left = list(self)
        for factor in part:
            at = next((i for i, other in enumerate(left) if other is factor), None)
            if at is None:
                return None
            del left[at]
        return Monomial(left)


Combination = dict[Monomial, Expr]
"""Products of row factors, each with a coefficient that is the same on every row."""


@dataclass(frozen=True, eq=False)
class Kernel:
    """The row work on one table: an engine returns the sum of each product over the rows."""

    table: int
    columns: tuple[Expr, ...]
    settled: tuple[Expr, ...]
    """The numbers it needs that stay the same from pass to pass."""
    moving: tuple[Expr, ...]
    """The numbers it needs that depend on the variables."""
    products: tuple[tuple[Expr, ...], ...]
    """One or two factors each."""
    size: int
    """How many operations a row takes."""
    opaque: bool

    @classmethod
    def of(cls, table: int, products: Sequence[tuple[Expr, ...]]) -> "Kernel":
        """The kernel of some lowered products."""
        nodes = graph.walk((factor for product in products for factor in product), _is_shared)
        scalars = [f for f in nodes if _is_shared(f) and f.op is not graph.NUMBER]
        return cls(
            table,
            columns=tuple(f for f in nodes if f.depends & ROW and f.op is graph.SYMBOL),
            settled=tuple(f for f in scalars if not f.depends & VARIABLE),
            moving=tuple(f for f in scalars if f.depends & VARIABLE),
            products=tuple(products),
            size=len(products) + sum(1 for f in nodes if f.depends & ROW and f.args),
            opaque=any(f.op is CALL and f.depends & ROW for f in nodes),
        )


def _is_shared(f: Expr) -> bool:
    return not f.depends & ROW


def _guarded_sums(value: Expr) -> set[Expr]:
    """The additions that the author wrote inside another operation, such as `x - mu`.

    They are never multiplied out: that is how a square loses its digits.
    """
    return {
        arg
        for f in graph.walk([value])
        if f.op not in (ADD, SUBTRACT, SUM) and not (f.op is MULTIPLY and f.args[0] is graph.MINUS_ONE)
        for arg in f.args
        if arg.op in (ADD, SUBTRACT)
    }


class _Expander:
    def __init__(self, guarded: set[Expr]) -> None:
        self._guarded = guarded
        self._done: dict[Expr, Combination] = {}

    def _is_factor(self, f: Expr) -> bool:
        return f.op not in (ADD, SUBTRACT, MULTIPLY) or f in self._guarded

    def __call__(self, root: Expr) -> Combination:
        done = self._done
        for f in graph.walk([root], lambda f: f in done or _is_shared(f) or self._is_factor(f)):
            if f not in done:
                done[f] = self._expand(f)
        return done[root]

    def _expand(self, f: Expr) -> Combination:
        if _is_shared(f):
            return {Monomial(): f}
        if self._is_factor(f):
            return {Monomial([f]): ONE}
        left, right = (self._done[arg] for arg in f.args)
        if f.op is not MULTIPLY:
            sign = 1.0 if f.op is ADD else -1.0
            return _collect([*left.items(), *((term, sign * weight) for term, weight in right.items())])
        if len(left) * len(right) > _MOST_PRODUCTS and not any(map(_is_shared, f.args)):
            left, right = (
                side if len(side) == 1 else {Monomial([arg]): ONE}
                for side, arg in zip((left, right), f.args, strict=True)
            )
        return _collect((Monomial(a + b), p * q) for a, p in left.items() for b, q in right.items())


def _collect(terms: Iterable[tuple[Monomial, Expr]]) -> Combination:
    collected: Combination = {}
    for monomial, coefficient in terms:
        collected[monomial] = collected.get(monomial, ZERO) + coefficient
    return {monomial: coefficient for monomial, coefficient in collected.items() if coefficient is not ZERO}


def _pair_up(monomials: Sequence[Monomial]) -> list[tuple[Expr, ...]]:
    """Each monomial as at most two factors, reusing products so that few have to be formed."""
    formed = {Monomial([factor]): factor for monomial in monomials for factor in monomial}

    def halves(monomial: Monomial) -> tuple[Expr, ...]:
        if monomial in formed:
            return (formed[monomial],)
        splits = [(part, rest) for part in formed if (rest := monomial.without(part)) is not None]
        part, rest = min(splits, key=lambda split: (split[1] not in formed, len(split[1])))
        if rest not in formed:
            formed[rest] = graph.multiply(*halves(rest))
        return formed[part], formed[rest]

    pairs = {monomial: halves(monomial) for monomial in sorted(monomials, key=len)}
    return [pairs[monomial] for monomial in monomials]


def _row_work(factors: Iterable[Expr]) -> set[Expr]:
    return {f for f in graph.walk(factors, _is_shared) if f.depends & ROW}


class Program(Formula):
    """Outputs that depend on sums over rows, as a formula around calls to kernels.

    The formula takes the variables, the constants, each table's total weight, each statistic, and
    then one function for each kernel in `passes`, which maps its moving numbers to its sums.
    """

    def __init__(
        self,
        outputs: Sequence[Expr],
        variables: Sequence[Expr],
        constants: Sequence[Expr],
        tables: int,
        weighted: Collection[int] = (),
    ) -> None:
        """The first output is the value as its author wrote it; the rest derive from it."""
        counts = [graph.constant(f"count{table}") for table in range(tables)]
        outputs, raw_sums = _factor_out(outputs, counts, weighted)
        plans = [
            (table, repeated, {raw_sums[table][monomial]: pair for monomial, pair in pairs})
            for table in range(tables)
            for repeated, monomials in enumerate(_sort_out(list(raw_sums[table])))
            if (pairs := list(zip(monomials, _pair_up(monomials), strict=True)))
        ]
        # Lowered together, so that all the orders of an opaque function share one call.
        lowered = iter(lower([*(f for *_, sums in plans for pair in sums.values() for f in pair), *outputs]))
        self.statistics: list[Kernel] = []
        self.passes: list[Kernel] = []
        self._results: list[list[Expr]] = []
        statistics: list[Expr] = []
        for table, repeated, sums in plans:
            kernel = Kernel.of(table, [tuple(next(lowered) for _ in pair) for pair in sums.values()])
            if repeated:
                self.passes.append(kernel)
                self._results.append(list(sums))
            else:
                self.statistics.append(kernel)
                statistics.extend(sums)
        runs = [graph.constant(f"run{i}") for i in range(len(self.passes))]
        super().__init__([*variables, *constants, *counts, *statistics, *runs], list(lowered))
        self._runs = [self._inputs[run] for run in runs]
        self.settle = Formula(constants, [f for k in self.statistics + self.passes for f in k.settled])
        """From the constants to the settled numbers of every kernel, statistics first."""

    def _generate(self, writer: ArrayWriter | FloatWriter) -> Any:
        moving = iter(writer.write([f for kernel in self.passes for f in kernel.moving], self._outputs))
        for kernel, run, results in zip(self.passes, self._runs, self._results, strict=True):
            writer.names.update({result: result.static for result in results})
            targets = "".join(f"{result.static}, " for result in results)
            writer.lines.append(f"{targets}= {run}({', '.join(next(moving) for _ in kernel.moving)})")
        return super()._generate(writer)


def _factor_out(
    outputs: Sequence[Expr], counts: Sequence[Expr], weighted: Collection[int]
) -> tuple[list[Expr], list[dict[Monomial, Expr]]]:
    """The outputs in terms of symbols for raw sums, and those symbols for each table."""
    expand = _Expander(_guarded_sums(outputs[0]))
    raw_sums: list[dict[Monomial, Expr]] = [{} for _ in counts]

    def raw_sum(table: int, monomial: Monomial) -> Expr:
        if not monomial:
            return counts[table]
        known = raw_sums[table]
        monomial = Monomial((*monomial, WEIGHT)) if table in weighted else monomial
        if monomial not in known:
            known[monomial] = graph.constant(f"sum{table}_{len(known)}")
        return known[monomial]

    combined = {
        f: sum((weight * raw_sum(f.static, term) for term, weight in expand(f.args[0]).items()), ZERO)
        for f in graph.walk(outputs, lambda f: f.op is SUM or not f.depends & graph.TOTAL)
        if f.op is SUM
    }
    return graph.substitute(outputs, combined), raw_sums


def _sort_out(monomials: list[Monomial]) -> tuple[list[Monomial], list[Monomial]]:
    """The raw sums to take once, and those to take on every pass."""
    repeated = [m for m in monomials if any(factor.depends & VARIABLE for factor in m)]
    once = [m for m in monomials if not any(factor.depends & VARIABLE for factor in m)]
    # A statistic whose row work every pass does anyway is not worth its own read of the data.
    if _row_work(f for m in once for f in m) <= _row_work(f for m in repeated for f in m):
        return [], monomials
    return once, repeated
