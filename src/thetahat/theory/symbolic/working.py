"""A maximum likelihood problem worked through, and the steps that tell it."""

from collections.abc import Iterator

import sympy as sp

from thetahat.theory.arguments import listed
from thetahat.theory.symbolic import structure
from thetahat.theory.symbolic.attainment import attained
from thetahat.theory.symbolic.law import LARGEST, MEDIAN, SMALLEST, Law
from thetahat.theory.symbolic.solving import solve
from thetahat.theory.symbolic.steps import Step, plain
from thetahat.theory.symbolic.sums import TOTAL, N, split, tidied, tidy, total
from thetahat.theory.symbolic.translate import Term

Line = str | tuple[Term, Term]


def _hat(name: object) -> Term:
    return sp.Symbol(f"{name}_hat")


class Working:
    """Sums are still `TOTAL` here."""

    def __init__(self, law: Law, targets: dict[str, Term]) -> None:
        self.law, self.targets, size = law, targets, len(law.free)
        self.loglik = self._total(law.logpdf)
        self.score = sp.Matrix([self._total(score) for score in law.scores])
        upper = {(i, j): law.slope(law.scores[i], law.free[j]) for i in range(size) for j in range(i, size)}
        row_hessian = sp.Matrix(size, size, lambda i, j: upper[min(i, j), max(i, j)])
        self.hessian = row_hessian.applyfunc(self._total)
        self.form = structure.exponential_form(law)
        self.solution = solve(law)
        self.is_solved = len(self.solution.found) == size and not self.solution.unattained
        self.is_regular = not law.moving and not any(law.domain(symbol).whole for symbol in law.free)
        self.information = None
        if self.is_regular:
            self.information = N * structure.information(law, self.form, row_hessian)
        self.attains = attained(law, self.form, {symbol.name: symbol for symbol in law.free} | targets)
        self.sufficient: list[Term] = []
        if self.form:
            ends = ((law.low, SMALLEST), (law.high, LARGEST))
            self.sufficient = [TOTAL(statistic) for statistic in self.form.statistics]
            self.sufficient += [extreme for end, extreme in ends if end.has(*law.free)]
        self.mle: dict[str, Term] = {}
        if self.is_solved:
            found = self.solution.resolved()
            self.mle = {symbol.name: found[symbol] for symbol in law.free}
            self.mle |= {name: target.xreplace(found) for name, target in targets.items()}

    def _total(self, term: Term) -> Term:
        return total(tidied(split(term, self.law.x)))

    def _hatted(self, term: Term) -> Term:
        return term.xreplace({symbol: sp.Symbol(f"{symbol}_hat", **symbol.assumptions0) for symbol in self.law.free})

    def steps(self) -> list[Step]:
        law = self.law
        support = f"For {law.x} from {plain(law.low)} to {plain(law.high)}, one value has the log "
        kind = "probability" if law.family.discrete else "density"
        first: list[Line] = [support + kind, (sp.Symbol("log f"), law.logpdf)]
        first += [f"and {law.size} independent values have the sum of these:", (sp.Symbol("l"), self.loglik)]
        for weight, rest in law.tied.items():
            first.append(f"The weights sum to 1, so {plain(rest)} stands for {weight}.")
        scores: list[Line] = [(sp.Symbol(f"dl/d{s}"), self.score[i]) for i, s in enumerate(law.free)]
        steps = [
            Step("Log-likelihood", first),
            Step("Score", scores),
            Step("The estimate", [*self._edges(), *self._equations(), *self._invariance()]),
            Step("Is it a maximum?", list(self._check())),
            Step("Sufficient statistics", list(self._sufficiency())),
            Step("Fisher information and the Cramér-Rao bound", list(self._bound())),
        ]
        return [step for step in steps if step.lines]

    def _edges(self) -> Iterator[Line]:
        law, solution = self.law, self.solution
        if not law.moving:
            return
        yield (
            f"The support moves with {listed(law.moving)}. The likelihood is 0 unless it holds both the "
            "smallest value, x_min, and the largest, x_max."
        )
        for symbol, direction in solution.edges.items():
            way = f"The likelihood {'rises' if direction > 0 else 'falls'} as {symbol} grows"
            if symbol in solution.unattained:
                yield (
                    f"{way}, but the support leaves out its end. So there is no maximum: the supremum "
                    f"is approached as {symbol} tends to {plain(solution.found[symbol])}."
                )
            else:
                yield f"{way}, so take the {'largest' if direction > 0 else 'smallest'} value that the data allow:"
                yield _hat(symbol), solution.found[symbol]
        for symbol, (low, high) in solution.flat.items():
            yield (
                f"The likelihood does not change with {symbol}, so the estimate is not unique: every "
                f"{symbol} from {plain(low)} to {plain(high)} is a maximum."
            )

    def _equations(self) -> Iterator[Line]:
        solution = self.solution
        solved = {symbol: term for symbol, term in solution.found.items() if symbol not in solution.edges}
        if solved:
            yield "Set the score to 0 and solve:"
            yield from ((_hat(symbol), self._hatted(term)) for symbol, term in solved.items())
        if MEDIAN in solved.values():
            yield "With an even n, any value between the middle two serves as the median."
        if solution.remaining:
            left = [s for s in self.law.free if s not in solution.found and s not in solution.flat]
            if any(self.law.domain(symbol).whole for symbol in left):
                yield f"th.fit searches the whole numbers for {listed(left)}, near the root of"
            else:
                yield f"No closed form was found for {listed(left)}. th.fit solves what remains numerically:"
            yield from ((sp.S.Zero, self._hatted(term)) for term in solution.remaining)

    def _invariance(self) -> Iterator[Line]:
        if self.targets and not self.solution.unattained:
            yield "The estimate of a function is that function of the estimate:"
            for name, target in self.targets.items():
                yield _hat(name), self._hatted(target.xreplace(self.solution.found if self.is_solved else {}))

    def _check(self) -> Iterator[Line]:
        law, settled = self.law, {*self.solution.edges, *self.solution.flat}
        inner = [i for i, symbol in enumerate(law.free) if symbol not in settled]
        if not inner:
            return
        hessian = self.hessian.extract(inner, inner)
        names = listed([law.free[i] for i in inner])
        yield f"The second derivatives in {names} are" if len(inner) > 1 else f"The second derivative in {names} is"
        yield sp.Symbol("H"), hessian
        if self.form and self.form.is_full and self.information is not None:
            yield "Where the score is 0, that comes to"
            yield sp.Symbol("H"), -self._hatted(self.information)
            yield (
                f"which is negative{' definite' * (len(inner) > 1)}. In a full exponential family the "
                "log-likelihood is concave in the natural parameters, so a solution is the only maximum."
            )
        elif hessian.has(sp.DiracDelta):
            yield "The likelihood has a corner at each value. A maximum is where its slope changes sign."
        elif len(inner) == 1 and law.sign(hessian[0]) == -1:
            yield "This is negative everywhere, so a solution is the only maximum."
        elif len(inner) == 1 and self.is_solved and law.sign(at := self._at_estimate(hessian[0])) == -1:
            yield f"At the estimate this is {plain(at)}, which is negative, so it is a maximum."
        else:
            yield "A solution is a maximum if H is negative definite there, which th.fit checks on the data."

    def _at_estimate(self, term: Term) -> Term:
        return tidy(term.xreplace(self.solution.resolved()))

    def _sufficiency(self) -> Iterator[Line]:
        if not self.form:
            yield "The data do not separate from the unknowns in the density, so no short summary was found."
            return
        yield "The unknowns meet the data only through these, so by the factorisation theorem they suffice:"
        yield from ((sp.Symbol(f"T{k}"), statistic) for k, statistic in enumerate(self.sufficient, 1))
        if self.form.is_full:
            yield "The family is a full exponential one, so they are complete as well."

    def _bound(self) -> Iterator[Line]:
        law = self.law
        if self.information is None:
            yield (
                f"The bound rests on a support that stays put, and this one moves with {listed(law.moving)}. "
                "Unless the density falls smoothly to 0 there (th.crlb checks), it does not apply."
                if law.moving
                else "The bound does not apply to a parameter that takes only whole numbers."
            )
            return
        yield "The information is the expectation of -H:"
        yield sp.Symbol("I"), self.information
        inverse = self._inverse_information()
        for name, target in ({symbol.name: symbol for symbol in law.free} | self.targets).items():
            if inverse is not None:
                slope = sp.Matrix([target]).jacobian(law.free)
                yield sp.Symbol(f"CRLB({name})"), tidy((slope * inverse * slope.T)[0])
        kind = "a multiple of the score" if len(law.free) == 1 else "a combination of the scores"
        for name in (name for name, attains in self.attains.items() if attains):
            yield f"{name}_hat - {name} is {kind}, so {name}_hat is unbiased and attains the bound."
        if missed := [name for name, attains in self.attains.items() if not attains]:
            yield (
                f"No statistic differs from {' or '.join(missed)} by {kind}, so no unbiased estimator attains "
                f"{'its bound' if len(missed) == 1 else 'their bounds'}."
            )

    def _inverse_information(self) -> Term | None:
        matrix = self.information
        if matrix is None or matrix.has(sp.Integral, sp.Sum) or matrix.rows > 3:
            return None
        determinant = tidy(matrix.det(method="berkowitz"))
        return None if determinant == 0 else matrix.adjugate() / determinant
