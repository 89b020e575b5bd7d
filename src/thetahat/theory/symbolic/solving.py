"""The likelihood equations, solved one unknown at a time by a few moves that always end quickly."""

from dataclasses import dataclass, field

import sympy as sp

from thetahat.theory.symbolic.law import LARGEST, MEDIAN, SMALLEST, Law
from thetahat.theory.symbolic.sums import TOTAL, is_small, separated, split, tidied, tidy, total
from thetahat.theory.symbolic.translate import Term


@dataclass
class Solution:
    found: dict[Term, Term] = field(default_factory=dict)
    """In the order found. Each may hold other unknowns."""
    remaining: list[Term] = field(default_factory=list)
    """The expressions that must still be 0."""
    edges: dict[Term, int] = field(default_factory=dict)
    """The unknowns that the support stops, and whether the likelihood rises (1) or falls (-1) in each."""
    unattained: list[Term] = field(default_factory=list)
    """Those of them whose edge is open."""
    flat: dict[Term, tuple[Term, Term]] = field(default_factory=dict)
    """The unknowns in which the likelihood is constant, and between which ends."""

    def resolved(self) -> dict[Term, Term]:
        """Each solution with the others put into it."""
        done = dict(self.found)
        for _ in self.found:
            done = {symbol: term.xreplace(done) for symbol, term in done.items()}
        return done


def _inverted(function: Term, value: Term, symbol: Term) -> Term | None:
    """The `symbol` at which a chain of powers, logarithms and linear steps takes this value."""
    while function != symbol:
        shift, function = function.as_independent(symbol, as_Add=True)
        factor, function = function.as_independent(symbol, as_Add=False)
        value = (value - shift) / factor
        if isinstance(function, sp.log | sp.exp):
            value, function = (sp.exp if function.func is sp.log else sp.log)(value), function.args[0]
        elif function.is_Pow and not function.exp.has(symbol):
            value, function = value ** (1 / function.exp), function.base
        elif function.is_Pow and not function.base.has(symbol):
            value, function = sp.log(value) / sp.log(function.base), function.exp
        elif function != symbol and shift == 0 and factor == 1:
            return None
    return value


def _factor_roots(factor: Term, symbol: Term) -> list[Term] | None:
    """None if there may be roots that cannot be written down."""
    terms = tidied(split(sp.expand(factor), symbol))
    constant = terms.pop(sp.S.One, sp.S.Zero)
    if len(terms) == 1:
        ((part, weight),) = terms.items()
        if constant == 0 and (part.is_positive or isinstance(part, sp.exp)):
            return []
        root = _inverted(part, tidy(-constant / weight), symbol)
        is_even = part.is_Pow and part.exp.is_even and not part.base.is_positive
        return None if root is None else [root, -root] if is_even else [root]
    if terms.keys() == {symbol, symbol**2}:
        a, b = terms[symbol**2], terms[symbol]
        return [(-b + side * sp.sqrt(tidy(b**2 - 4 * a * constant))) / (2 * a) for side in (1, -1)]
    if terms.keys() == {sp.sin(symbol), sp.cos(symbol)} and constant == 0:
        a, b = terms[sp.cos(symbol)], terms[sp.sin(symbol)]
        return [sp.atan2(a, -b), sp.atan2(-a, b)]
    return None


def _roots(law: Law, equation: Term, symbol: Term) -> list[Term]:
    sums = equation.atoms(TOTAL)
    if any(f.has(symbol) for f in sums):
        # As many signs are positive as negative at the median.
        inside = equation.as_independent(TOTAL, as_Add=False)[1]
        is_count = inside in (TOTAL(sp.sign(law.x - symbol)), TOTAL(sp.sign(symbol - law.x)))
        return [MEDIAN] if is_count else []
    if not is_small(equation) or equation.has(sp.Piecewise):
        return []
    hidden = {f: sp.Dummy(positive=True) if f.args[0].is_nonnegative else sp.Dummy(real=True) for f in sums}
    numerator = sp.factor(sp.together(sp.expand(equation.xreplace(hidden))).as_numer_denom()[0])
    roots: list[Term] = []
    for factor in sp.Mul.make_args(numerator):
        if factor.has(symbol):
            base = factor.base if factor.is_Pow and factor.exp.is_Integer else factor
            if (found := _factor_roots(base, symbol)) is None:
                return []
            roots += found
    back = {dummy: f for f, dummy in hidden.items()}
    return [root.xreplace(back) for root in roots if root.has(*back)] if back else []


def _best(law: Law, roots: list[Term], symbol: Term) -> Term | None:
    """The one root that lies in the domain and has the highest likelihood, for every trial sample."""
    winners, domain = set(), law.domain(symbol)
    loglik = total(split(law.logpdf, law.x))
    for size, probe in enumerate(law.probes(3), 4):
        rows, heights = law.rows(probe, size + 3)[:size], {}
        for root in roots:
            value = law.value(root, probe, rows)
            if value.is_real and domain.low <= value <= domain.high:
                height = law.value(loglik, probe | {symbol: value}, rows) if len(roots) > 1 else sp.S.Zero
                if height.is_real:
                    heights[root] = height
        if heights:
            winners.add(max(heights, key=heights.__getitem__))
    return winners.pop() if len(winners) == 1 else None


def _limits(law: Law, symbol: Term) -> dict[int, list[tuple[Term, bool]]] | None:
    """The values, below (-1) and above (1), past which some row falls outside the support."""
    limits: dict[int, list[tuple[Term, bool]]] = {-1: [], 1: []}
    for end, extreme, side, closed in zip((law.low, law.high), (SMALLEST, LARGEST), (1, -1), law.closed, strict=True):
        if end.has(symbol):
            direction, limit = law.sign(end.diff(symbol)), _inverted(end, extreme, symbol)
            if not direction or limit is None or limit.has(*law.free):
                return None
            limits[side * direction].append((limit, closed))
    return limits


def _settle_edge(law: Law, symbol: Term, solution: Solution) -> None:
    direction, limits = law.sign(law.scores[law.free.index(symbol)]), _limits(law, symbol)
    if direction is None or limits is None:
        return
    nearest = {
        side: (sp.Min if side > 0 else sp.Max)(*(limit for limit, _ in limits[side]))
        if limits[side]
        else sp.nsimplify(law.domain(symbol).high if side > 0 else law.domain(symbol).low)
        for side in (-1, 1)
    }
    if direction == 0:
        solution.flat[symbol] = nearest[-1], nearest[1]
    elif limits[direction]:
        solution.edges[symbol], solution.found[symbol] = direction, nearest[direction]
        if not all(closed for _, closed in limits[direction]):
            solution.unattained.append(symbol)


def _equation(law: Law, score: Term, unknowns: list[Term], found: dict[Term, Term]) -> Term:
    """One equation, without the solved unknowns that depend on unsolved ones."""
    return total(separated(score, law.x, [*unknowns, *found])).xreplace(found)


def _cleared(equation: Term) -> Term:
    """With the powers and logarithms undone that putting in a solution has piled up."""
    hidden = {f: sp.Dummy(positive=True) for f in equation.atoms(TOTAL) if f.args[0].is_positive}
    plain = equation.xreplace(hidden)
    if is_small(plain):
        plain = min(tidy(plain), tidy(sp.expand_log(sp.powdenest(plain))), key=sp.count_ops)
    return plain.xreplace({dummy: f for f, dummy in hidden.items()})


def solve(law: Law) -> Solution:
    solution = Solution()
    for symbol in law.moving:
        _settle_edge(law, symbol, solution)
    left = [s for s in law.free if s not in solution.found and s not in solution.flat]
    scores = dict(zip(law.free, law.scores, strict=True))
    eliminated: dict[Term, Term] = {}
    while left:
        options = []
        for symbol in left:
            if symbol not in law.moving and not law.domain(symbol).whole:
                equation = _equation(law, scores[symbol], [symbol], eliminated)
                if (root := _best(law, _roots(law, equation, symbol), symbol)) is not None:
                    options.append((root.has(*left), sp.count_ops(root), symbol, root))
        if not options:
            break
        depends, _, symbol, root = min(options, key=lambda option: option[:2])
        left.remove(symbol)
        solution.found[symbol] = tidy(root)
        if depends:
            eliminated = {s: term.xreplace({symbol: root}) for s, term in eliminated.items()} | {symbol: root}
    for symbol in left:
        plain = total(split(scores[symbol], law.x))
        solution.remaining.append(_cleared(_equation(law, scores[symbol], [], eliminated)) if eliminated else plain)
    return solution
