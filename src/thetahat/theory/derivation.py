"""Work a maximum likelihood problem in symbols, as a textbook would."""

from collections.abc import Mapping
from typing import Any

import sympy as sp

from thetahat.data.columns import as_column
from thetahat.errors import DataError
from thetahat.theory.arguments import as_targets, free_names, names_in, numbers_for, scalar_family
from thetahat.theory.symbolic import steps
from thetahat.theory.symbolic.law import Law
from thetahat.theory.symbolic.sums import N, under_one_root, written_out
from thetahat.theory.symbolic.translate import Term
from thetahat.theory.symbolic.working import Working


class Derivation:
    """SymPy expressions in the parameters, the sample `x[1], ..., x[n]`, and `x_min`, `x_max`, `x_median`.

    Vectors and matrices run over `free`. Printing it gives the worked steps.
    """

    def __init__(self, working: Working) -> None:
        self._working, law = working, working.law
        self.family = law.family.name
        self.free = tuple(symbol.name for symbol in law.free)
        self.symbols: dict[str, Term] = {law.size.name: law.size, law.x.name: sp.IndexedBase(law.x.name, real=True)}
        self.symbols |= law.symbols
        self.logpdf = law.logpdf
        self.loglik = self._written(working.loglik)
        self.score = self._written(working.score)
        self.hessian = self._written(working.hessian)
        self.mle = {name: self._written(term) for name, term in working.mle.items()}
        """Empty unless every unknown has a closed form."""
        self.partial = {s.name: self._written(term) for s, term in working.solution.found.items()}
        """The unknowns that could be solved for, perhaps in terms of the others."""
        self.equations = [sp.Eq(self._written(term), 0, evaluate=False) for term in working.solution.remaining]
        """What is left to solve after that."""
        self.information = None if working.information is None else self._written(working.information)
        """For n rows. None where the support moves or an unknown is a whole number."""
        self.sufficient = [self._written(term) for term in working.sufficient]
        """Empty where the sample does not reduce."""
        self.attains_crlb = working.attains

    def _written(self, term: Term) -> Term:
        law = self._working.law
        written = written_out(law.positively(term), law.x).xreplace({N: law.size})
        return written if isinstance(written, sp.MatrixBase) else under_one_root(written)

    def evaluate(self, data: Any, fixed: Mapping[str, float] | None = None) -> dict[str, float]:
        """The formulas in `mle` on a small sample. `fixed` gives the values of the known parameters."""
        law = self._working.law
        if not self.mle:
            raise DataError(f"{self.family} has no closed form here. Use th.fit.")
        given = {**law.family.assumed, **numbers_for(law.family, fixed, "fixed")}
        known = {law.symbols[name]: sp.Float(value) for name, value in given.items()}
        rows = [sp.Float(value, 30) for value in as_column(data, "the data")]
        if not rows:
            raise DataError("The data are empty.")
        values = {name: law.value(term, known, rows) for name, term in self._working.mle.items()}
        if missing := sorted({s.name for value in values.values() for s in value.free_symbols}):
            raise DataError(f"The formulas need {', '.join(missing)}: pass fixed={{{missing[0]!r}: ...}}.")
        return {name: float(value) if value.is_extended_real else float("nan") for name, value in values.items()}

    def _steps(self) -> tuple[str, list[steps.Step]]:
        law = self._working.law
        known = [name for name, symbol in law.symbols.items() if symbol not in (*law.free, *law.tied)]
        title = f"Maximum likelihood for {self.family}" + f", with {', '.join(known)} known" * bool(known)
        told = self._working.steps()
        for step in told:
            step.lines = [line if isinstance(line, str) else (line[0], self._written(line[1])) for line in step.lines]
        return title, told

    def __str__(self) -> str:
        return steps.text(*self._steps())

    __repr__ = __str__

    def latex(self) -> str:
        """The worked steps as an `aligned` environment."""
        return steps.latex(*self._steps())

    def _repr_latex_(self) -> str:
        return f"$$\n{self.latex()}\n$$"

    def to_dict(self) -> dict[str, Any]:
        """Every expression as text that `sympy.sympify` reads, given `symbols` as its `locals`."""

        def rows(matrix: Term) -> list[list[str]] | None:
            return None if matrix is None else [[str(entry) for entry in row] for row in matrix.tolist()]

        return {
            "family": self.family,
            "free": list(self.free),
            "logpdf": str(self.logpdf),
            "loglik": str(self.loglik),
            "score": [str(entry) for entry in self.score],
            "mle": {name: str(term) for name, term in self.mle.items()},
            "partial": {name: str(term) for name, term in self.partial.items()},
            "equations": [str(equation) for equation in self.equations],
            "hessian": rows(self.hessian),
            "information": rows(self.information),
            "sufficient": [str(term) for term in self.sufficient],
            "attains_crlb": dict(self.attains_crlb),
        }


def derive(family: Any, known: Any = (), of: Any = None) -> Derivation:
    """Work the problem from the family's own density, be it built in or yours.

    Args:
        known: The names of the parameters that need no estimating. They stay as symbols.
        of: Functions of the parameters by name, which join `mle` and `attains_crlb`.

    >>> th.derive("exponential").mle
    {'rate': n/Sum(x[i], (i, 1, n))}
    >>> th.derive("normal", known=["mu"], of={"variance": lambda sigma: sigma**2}).attains_crlb
    {'sigma': False, 'variance': True}
    """
    family = scalar_family(family, "derive")
    law = Law(family, free_names(family, names_in(known)))
    targets = {name: law.traced(f, f"{name} in of=") for name, f in as_targets(of, family.names).items()}
    return Derivation(Working(law, targets))
