"""One row's log-likelihood in terms of its linear predictors, traced once and shared between fits."""

from collections.abc import Callable, Iterator
from functools import cache, cached_property, lru_cache

import numpy as np

from thetahat.calculus import graph
from thetahat.calculus.derive import partials
from thetahat.calculus.graph import ROW, VARIABLE, Expr, Value
from thetahat.calculus.lanes import Formula
from thetahat.calculus.primitive import held
from thetahat.engines.rowwise import RowProgram, row_variable
from thetahat.families.domains import Parameter, Units, unit
from thetahat.families.family import Family, Params
from thetahat.likelihood.chart import chart_for
from thetahat.likelihood.coordinates import is_infinite
from thetahat.likelihood.regression.links import IDENTITY, LOG, Link
from thetahat.likelihood.terms import Term, row_loglik
from thetahat.likelihood.units import Standard

SOFTNESS = graph.constant("softness")


def keeps_form(parameter: Parameter, link: Link) -> bool:
    """Whether the link gives the parameter in standard units too, from a shifted and scaled predictor."""
    return link is IDENTITY or (link is LOG and parameter.units not in (Units.LOCATION, Units.LOG_SCALE))


def predictor_units(parameter: Parameter, link: Link, standard: Standard) -> tuple[float, float]:
    """The shift and the factor that take a predictor from standard units to the user's."""
    if not keeps_form(parameter, link):
        return 0.0, 1.0
    factor = standard.factor(parameter.units)
    return (standard.to_user(parameter.units, 0.0), factor) if link is IDENTITY else (float(np.log(factor)), 1.0)


def in_terms_of(row: Expr, x: Expr) -> Expr:
    """A row's formula with `x` for its value. That was held as one factor, which would hide it from a derivative."""
    opened = {f: f.args[0] for f in graph.walk([row]) if f.op is held and not f.depends & VARIABLE}
    return graph.substitute(graph.substitute([row], opened), {graph.column("x"): x})[0]


@cache
def jet_layout(predictors: int, shared: int) -> list[tuple[int, ...]]:
    """The order of a row's derivatives. The predictors are the first variables, and the shared ones follow.

    What is only summed comes first. Then, for each predictor, come the vectors that meet its design
    once, and the weights that meet two designs.
    """
    rest = range(predictors, predictors + shared)
    order: list[tuple[int, ...]] = [(), *((u,) for u in rest)]
    order += [(min(u, v), max(u, v)) for u in rest for v in rest]
    for a in range(predictors):
        order += [(a,), *((a, u) for u in rest), *((b, a) for b in range(a + 1))]
    return order


class RowChart:
    """A family with some parameters driven through links. `chart` has those that every row shares."""

    def __init__(
        self,
        family: Family,
        driven: tuple[tuple[str, Link], ...],
        fixed: tuple[str, ...],
        known: tuple[str, ...],
        bounded: tuple[str, ...],
    ) -> None:
        self.family, self.links = family, dict(driven)
        # Plain, since a working parameter that is the same on every row would make the family's own differ.
        self.chart = chart = chart_for(family, fixed, known + tuple(self.links), bounded, (), True)
        self.driven = [family.parameters[family.names.index(name)] for name in self.links]
        self.etas = [row_variable(f"eta{a}") for a in range(len(driven))]
        self.variables = [*self.etas, *chart.variables]
        self.layout = jet_layout(len(self.etas), len(chart.variables))
        self._shared = [c.value(t) for c, t in zip(chart.coordinates, chart.variables, strict=True)]
        by_row = {name: graph.column(f"known_{name}") for name in known}
        self.params: Params = chart.solved_params(self._shared, chart.symbols, by_row)
        for parameter, link, eta in zip(self.driven, self.links.values(), self.etas, strict=True):
            value = link.value(eta)
            standard = chart.symbols.standard.from_user(parameter.units, value)
            self.params[parameter.name] = value if keeps_form(parameter, link) else standard
        self._programs: dict[tuple[object, ...], RowProgram] = {}

    @cached_property
    def shared_report(self) -> Formula:
        """The shared parameters in the user's units, each followed by two derivatives in its coordinate."""
        chart = self.chart
        values = [
            graph.lift(chart.symbols.standard.to_user(parameter.units, value))
            for parameter, value in zip(chart.moving, self._shared, strict=True)
        ]
        jets = (partials(value, [t], 2) for t, value in zip(chart.variables, values, strict=True))
        return Formula([*chart.variables, *chart.inputs], [each for jet in jets for each in jet.values()])

    def _gaps(self, kind: str) -> Iterator[Expr]:
        """What must not be negative: a parameter's distance inside its domain, a value's inside the support."""
        standard = self.chart.symbols.standard
        for parameter, link in zip(self.driven, self.links.values(), strict=True):
            domain, value = parameter.search or parameter.domain, self.params[parameter.name]
            if domain.low > link.reach.low:
                yield value - standard.from_user(parameter.units, domain.low)
            if domain.high < link.reach.high:
                yield standard.from_user(parameter.units, domain.high) - value
        ends = self.family.ends(**self.params)
        x = standard.from_user(Units.LOCATION, graph.column("x"))
        for side, end in enumerate((ends.low, ends.high) if kind == "exact" else ()):
            if is_infinite(end) or not (end := graph.lift(end)).depends & VARIABLE:
                continue
            # An end that one shared parameter sets is a side of the box already.
            if end.depends & ROW or any(side == wall for wall, _ in self.chart.walls):
                yield end - x if side else x - end

    @cached_property
    def has_corners(self) -> bool:
        """Whether each row has a corner of its own, at an absolute value that can be rounded."""
        nodes = graph.walk([self.loglik(Term("exact", False, False))])
        return self.family.kinks in self.links and any(f.op is graph.ABS and f.depends & VARIABLE for f in nodes)

    @cached_property
    def has_walls(self) -> bool:
        return any(True for _ in self._gaps("exact"))

    def loglik(self, term: Term) -> Expr:
        row = graph.lift(row_loglik(self.family, term.kind, self.params, self.chart.symbols.standard))
        for link, eta in zip(self.links.values(), self.etas, strict=True):
            (row,) = link.steadied([row], eta)
        return -row if term.window else row

    def walled(self, term: Term) -> Expr:
        row = self._folded(self.loglik(term)) if term.kind == "exact" else self.loglik(term)
        for gap in () if term.window else self._gaps(term.kind):
            row = graph.where(gap >= 0, row, -np.inf)
        return row

    def _folded(self, row: Expr) -> Expr:
        """A yes-or-no row with one logarithm and not two, where a no is a yes with the predictor turned round."""
        if not (self.family.discrete and self.family.support == unit):
            return row
        eta, x = self.etas[0], graph.variable("x")
        no, yes = (graph.substitute([in_terms_of(row, x)], {x: graph.lift(value)})[0] for value in (0.0, 1.0))
        if graph.substitute([yes], {eta: -eta})[0] is not no:
            return row
        return graph.substitute([yes], {eta: eta * held(2 * graph.column("x") - 1)})[0]

    def softened(self, term: Term) -> Expr:
        """The log-likelihood with its corners rounded and a barrier at each wall, by `SOFTNESS`."""
        row = self.loglik(term)
        if self.has_corners:
            corners = [f for f in graph.walk([row]) if f.op is graph.ABS and f.depends & VARIABLE]
            rounded = {f: graph.lift(np.sqrt(f.args[0] ** 2 + SOFTNESS**2)) for f in corners}
            (row,) = graph.substitute([row], rounded)
        for gap in () if term.window else self._gaps(term.kind):
            # A barrier that levels off, so that it cannot itself draw the search away for ever.
            row = graph.where(gap > 0, row - SOFTNESS * np.log1p(1 / gap), -np.inf)
        return row

    def program(self, row: Callable[..., Value], term: Term, *arguments: object) -> RowProgram:
        """The derivatives of `row(self, term, *arguments)`, in the order of `layout`."""
        key = (row, term.kind, term.window, *arguments)
        if key not in self._programs:
            found = partials(graph.lift(row(self, term, *arguments)), self.variables, 2)
            outputs = [found[index] for index in self.layout]
            self._programs[key] = RowProgram(outputs, self.chart.variables, [*self.chart.inputs, SOFTNESS])
        return self._programs[key]


row_chart_for = lru_cache(maxsize=256)(RowChart)
