"""The terms of a log-likelihood: the rows sorted by what is known of them, and each kind's formula."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from thetahat.calculus import graph
from thetahat.calculus.graph import Expr, Value
from thetahat.calculus.lanes import Lane, larger, smaller
from thetahat.calculus.primitive import held
from thetahat.calculus.special import logaddexp
from thetahat.data.sample import Sample, largest, offsets_after, smallest
from thetahat.engines.table import Floats, Table
from thetahat.families import tails
from thetahat.families.domains import Units
from thetahat.families.family import Family, Params
from thetahat.likelihood.units import Standard

# An interval below this share of the data's range may be too narrow for a difference of tails.
_NARROW = 1e-4
_LEAST_MERGED = 400


class Term(NamedTuple):
    kind: str
    """exact, right, left, interval or narrow; or standard, for exact values already in standard units."""
    window: bool
    """Whether its rows are truncation windows, whose probability divides the likelihood."""
    weighted: bool


def tabulate(family: Family, sample: Sample, merge: bool = False) -> tuple[tuple[Term, ...], list[Table]]:
    """A table for each kind of row that the sample has. With `merge`, equal rows may become one weighted row."""
    merge = merge and sample.offsets is None and not sample.known
    extras = {f"known_{name}": column for name, column in sample.known.items()}
    if sample.weights is not None:
        extras["weight"] = sample.weights
    if sample.is_exact:
        terms = [Term("exact", False, sample.weights is not None)]
        tables = [Table({"x": sample.lower, **extras}, len(sample), sample.offsets)]
    else:
        terms, tables = [], []
        for kind, table in _by_kind(family, sample.lower, sample.upper, extras, sample.offsets, True):
            tables.append(_merged(table) if merge and (kind != "exact" or family.discrete) else table)
            terms.append(Term(kind, False, "weight" in tables[-1].columns))
    if sample.is_truncated:
        low, high = (-np.inf if sample.window[0] is None else sample.window[0]), sample.window[1]
        high, rows, offsets = np.inf if high is None else high, len(sample), sample.offsets
        if not (np.ndim(low) or np.ndim(high) or sample.known):
            # One row for each group stands for all that share the window.
            extras = {"weight": np.atleast_1d(sample.total_weight)}
            rows = len(extras["weight"])
            offsets = None if offsets is None else np.arange(rows + 1)
        ends = np.broadcast_to(low, rows), np.broadcast_to(high, rows)
        for kind, table in _by_kind(family, *ends, extras, offsets, False):
            tables.append(_merged(table) if merge else table)
            terms.append(Term(kind, True, "weight" in tables[-1].columns))
    return tuple(terms), tables


def _merged(table: Table) -> Table:
    """The distinct rows with their total weights, if they are few. Tails are dear, and limits are often shared."""
    weights = table.columns.get("weight")
    ends = {name: column for name, column in table.columns.items() if name != "weight"}
    first, *second = ends.values()
    if table.rows < 2:
        return table
    if first[0] == first[-1] and all((column == column[0]).all() for column in ends.values()):
        return Table(
            {name: column[:1] for name, column in ends.items()} | {"weight": np.full(1, table.total_weight())}, 1
        )
    if table.rows < _LEAST_MERGED or len(np.unique(first[:: table.rows // _LEAST_MERGED])) > _LEAST_MERGED / 2:
        return table
    # Complex numbers sort as pairs do.
    keys = first + 1j * second[0] if second else first
    if weights is None:
        distinct, totals = np.unique(keys, return_counts=True)
    else:
        distinct = np.unique(keys)
        totals = np.bincount(distinct.searchsorted(keys), weights)
    columns = zip([*ends, "weight"], (*(distinct.real, distinct.imag)[: len(ends)], totals), strict=True)
    return Table({name: np.array(column, float) for name, column in columns}, len(distinct))


def _by_kind(
    family: Family, lower: Floats, upper: Floats, extras: dict[str, Floats], offsets: Any, observed: bool
) -> Iterator[tuple[str, Table]]:
    support = family.support
    exact = lower == upper
    if family.discrete:
        lower, upper = np.floor(lower), np.floor(upper)
        exact |= observed & (upper - lower == 1)
    inexact = ~exact
    has_lower = inexact & (lower >= support.low if family.discrete and support.has_low else lower > support.low)
    has_upper = inexact & (upper < support.high)
    both = has_lower & has_upper
    kinds = {
        "exact": (exact, {"x": upper}),
        "right": (has_lower ^ both, {"lower": lower}),
        "left": (has_upper ^ both, {"upper": upper}),
        "interval": (both, {"lower": lower, "upper": upper}),
    }
    if not family.discrete and both.any():
        reach = max(upper[both].max() - lower[both].min(), np.abs(upper[both]).max())
        narrow = both & (upper - lower < _NARROW * reach)
        kinds["narrow"] = narrow, kinds["interval"][1]
        both ^= narrow
    for kind, (chosen, columns) in kinds.items():
        rows = chosen.nonzero()[0]
        if len(rows):
            picked = {name: column[rows] for name, column in (columns | extras).items()}
            yield kind, Table(picked, len(rows), offsets_after(offsets, rows))


def finite_range(sample: Sample, terms: tuple[Term, ...], tables: list[Table]) -> tuple[Lane, Lane]:
    """The least and greatest of the finite ends of the observed rows."""
    if sample.is_exact:
        return sample.extent
    least, greatest = np.inf, -np.inf
    for term, table in zip(terms, tables, strict=True):
        for name in () if term.window else table.columns.keys() & {"x", "lower", "upper"}:
            least = smaller(smallest(table.columns[name], table.offsets), least)
            greatest = larger(largest(table.columns[name], table.offsets), greatest)
    return least, greatest


def row_loglik(family: Family, kind: str, params: Params, standard: Standard) -> Value:
    """One row's log-likelihood, in terms of the columns of its table. `params` are in standard units."""

    def column(name: str) -> Value:
        # Were the scale moved outside the sums, powers of values in the user's units could overflow.
        return held(standard.from_user(Units.LOCATION, graph.column(name)))

    def at(formula: Callable[..., Value], name: str) -> Value:
        return formula(family, column(name), params)

    if kind in ("exact", "standard"):
        return family.logpdf(column("x") if kind == "exact" else graph.column("x"), **params) - np.log(standard.scale)
    if kind in ("right", "left"):
        return at(tails.logsf, "lower") if kind == "right" else at(tails.logcdf, "upper")
    cdf, sf = ((at(tail, "lower"), at(tail, "upper")) for tail in (tails.logcdf, tails.logsf))
    more, less = tails.nearer_tails(cdf, sf)
    by_tails = tails.log_difference(more, less)
    if family.period:
        # An arc that passes the far pole is the two tails together, and a full turn is certain.
        by_tails = np.where((cdf[1] < cdf[0]) | (sf[1] > sf[0]), logaddexp(sf[0], cdf[1]), by_tails)
        by_tails = np.where(column("upper") - column("lower") >= family.period * (1 - 1e-12), 0.0, by_tails)
    if kind == "interval":
        return by_tails
    # Tails within 1e-5 of each other leave 11 digits in their difference, and the midpoint rule
    # errs by about the square of that gap.
    width: Expr = (graph.column("upper") - graph.column("lower")) / standard.scale
    by_midpoint = family.logpdf(column("lower") + width / 2, **params) + np.log(width)
    return np.where(abs(more - less) < 1e-5, by_midpoint, by_tails)
