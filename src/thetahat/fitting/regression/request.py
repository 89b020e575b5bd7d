"""A regression's arguments, checked and gathered into a task."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from thetahat.data.censored import Censored
from thetahat.data.columns import as_column, as_number_or_column
from thetahat.data.design.matrix import MOST_TERMS, Design
from thetahat.data.faults import Fault, refuse_any
from thetahat.data.gather import checked, gather
from thetahat.data.sample import Sample
from thetahat.errors import DataError, unknown_name
from thetahat.families.family import Family
from thetahat.fitting.regression.constraints import fixed_coefficients
from thetahat.fitting.regression.options import Options, as_pair, by_name
from thetahat.fitting.regression.readers import FromArrays, FromTable
from thetahat.inference.regression.request import Request
from thetahat.likelihood.regression.links import link_for
from thetahat.likelihood.regression.task import Predictor
from thetahat.likelihood.task import checked_values

_DROP = 'Pass missing="drop" to leave such rows out.'


@dataclass
class Sources:
    """Where each row's covariates came from, so that new rows can be read the same way."""

    recipes: dict[str, Any] = field(default_factory=dict)
    """By driven parameter. Empty for arrays."""
    offsets: dict[str, Any] = field(default_factory=dict)
    """By driven parameter: the column's name, the number that all rows share, or None for an array."""
    known: dict[str, str | None] = field(default_factory=dict)
    """By parameter that is known row by row: the column's name, or None for an array."""
    predictors: list[Predictor] = field(default_factory=list)
    """Their links and terms, with no rows."""
    offset_ratio: float = 1.0
    """What the offsets are divided by, as a limit law's are if its parameter is a rate and the family's a scale."""


def _driven(family: Family, options: Options, fixed: Mapping[str, Any]) -> dict[str, Any]:
    """What `on=` gives for each parameter, in the family's order."""
    if family.multivariate:
        raise DataError(f"A regression needs a family of plain numbers, which {family.name} is not.")
    on = by_name(options.on, "on")
    for name in on:
        if name not in family.names:
            raise unknown_name(f"parameter of {family.name} in on=:", name, family.names)
    if family.leading in on:
        raise DataError(f"The main formula drives {family.leading} already; on= is for the other parameters.")
    for name in (family.leading, *on):
        if name in fixed:
            raise DataError(
                f"{name} cannot be both fixed and driven by covariates. To hold one coefficient, "
                f"pass fixed={{'{name}:term': value}}."
            )
    for parameter in family.parameters:
        if parameter.known and parameter.name not in fixed:
            raise DataError(f"{family.name} needs to know {parameter.name}: pass fixed={{{parameter.name!r}: ...}}.")
    return {name: on[name] for name in family.names if name in on}


def _without_redundancy(family: Family, given: tuple[str, ...]) -> Family:
    """The same laws without a parameter that the others imply, as the last weight of a mixture is."""
    reduced = family.holding(tuple(name for name in family.names if name in given), ()).working
    assert reduced is not None
    for name in (name for name in given if name in family.names and name not in reduced.names):
        raise DataError(f"{name} follows from the other parameters of {family.name}, so leave it out.")
    return reduced


def _response(values: Any, options: Options, read: Callable[[Any], Any]) -> Any:
    if (ends := as_pair(options.censored, "censored", read)) is not None:
        if options.event is not None:
            raise DataError("Give event= or censored=, not both.")
        if not all(map(np.ndim, ends)):
            raise DataError(
                "censored= takes the lower and the upper end of each row, as two columns. For a value that is "
                "only known to be at or below a limit, the ends are -inf and the limit. Equal ends are exact."
            )
        lower, upper = (as_column(end, "censored=") for end in ends)
        lacks_one = np.isnan(lower) ^ np.isnan(upper) if len(lower) == len(upper) else np.zeros(0, bool)
        if options.missing == "raise" and lacks_one.any():
            index = int(lacks_one.argmax())
            raise DataError(f"One end in censored= is missing at index {index}. An open end is -inf or inf.", index)
        return Censored(lower, upper)
    return values if options.event is None else Censored.right(values, event=read(options.event))


def _usable(sample: Sample, gaps: Mapping[str, Any], missing: str) -> Sample:
    """The checked rows. `gaps` gives the rows that each covariate is missing from."""
    given = len(sample)
    if missing == "raise":
        counted = True if sample.weights is None else sample.weights != 0
        faults = (
            Fault(rows & counted, f"Every row needs a value of {n}", "missing", (), _DROP) for n, rows in gaps.items()
        )
        refuse_any(sample, faults)
    elif gaps:
        sample = sample.select(~np.any(list(gaps.values()), axis=0))
        if not len(sample):
            raise DataError(f"None of the {given} rows can be used: each lacks {' or '.join(gaps)}.")
    return checked(sample, missing)


def _check_design(name: str, design: Design, sample: Sample) -> None:
    if len(design.terms) > MOST_TERMS:
        raise DataError(f"A regression takes up to {MOST_TERMS:,} terms for {name}, not {len(design.terms):,}.")
    if len(set(design.terms)) < len(design.terms):
        repeated = Counter(design.terms).most_common(1)[0][0]
        raise DataError(f"Two terms of {name} are both named {repeated!r}. Rename a column or a level.")
    refuse_any(sample, design.faults())


def _used_offset(offset: Any, sample: Sample) -> Any:
    """An offset, if there is one, on the rows that were kept."""
    if offset is not None:
        offset = offset if sample.origin is None else offset[sample.origin]
        refuse_any(sample, [Fault(np.isinf(offset), "The offset must be finite", "infinite", (offset,))])
    return offset


def columns_needed(formula: str, options: Options, names: Collection[str]) -> list[str]:
    """The columns that a regression reads, of a table that has these. The formulas are not run."""
    from thetahat.data.design.formula import parse

    taken = options.columns()
    formulas = (formula, *by_name(options.on, "on").values())
    used = [name for text in formulas for side in parse(text, names, taken) if side for name in side.columns]
    return list(dict.fromkeys([*used, *taken]))


def task_for(
    data: Any, model: Any, family: Family, options: Options, recipes: Mapping[str, Any] | None = None
) -> tuple[Request, Sources]:
    """From a table and a formula, or a response and a matrix. `recipes` are ones learnt from a larger table."""
    fixed = by_name(options.fixed, "fixed")
    on, leading = _driven(family, options, fixed), family.leading
    if family.working and len(family.working.names) < len(family.names):
        family = _without_redundancy(family, (*fixed, *on))
    fixed = {name: value for name, value in family.assumed.items() if name not in (leading, *on)} | fixed
    links, offsets = by_name(options.links, "links", leading), by_name(options.offset, "offset", leading)
    for option, given in (("links", links), ("offset", offsets)):
        for name in given.keys() - {leading, *on}:
            raise unknown_name(f"driven parameter in {option}=:", name, (leading, *on))
    kind: type[FromTable | FromArrays] = FromTable if isinstance(model, str) else FromArrays
    reader = kind(data, {leading: model} | on, options)

    own = checked_values(family, {n: reader.read(v) for n, v in fixed.items() if ":" not in str(n)}, "fixed")
    known = {name: value for name, value in own.items() if type(value) is not float}
    truncation = as_pair(options.truncation, "truncation", reader.read)
    sample = gather(_response(reader.response, options, reader.read), reader.read(options.weights), truncation, known)
    count = len(sample)
    shifts = {
        name: np.broadcast_to(as_number_or_column(reader.read(value), "the offset", count), count).copy()
        for name, value in offsets.items()
    }
    gaps = reader.gaps(count)
    if shifts and (lacking := np.isnan(sum(shifts.values()))).any():
        gaps["the offset"] = lacking
    sample = _usable(sample, gaps, options.missing)

    sources = Sources(dict(recipes or {}))
    sources.known = {name: fixed[name] if isinstance(fixed[name], str) else None for name in known}
    sources.offsets = {name: None if np.ndim(value) else value for name, value in offsets.items()}
    predictors = []
    for name, design in reader.designs(sample.origin, sources.recipes).items():
        _check_design(name, design, sample)
        link = link_for(family.parameters[family.names.index(name)], links.get(name))
        predictors.append(Predictor(name, link, design, _used_offset(shifts.get(name), sample)))
        sources.predictors.append(Predictor(name, link, Design.without_rows(design.terms)))
    task = Request(family, sample, tuple(predictors))
    task.fixed = {name: value for name, value in own.items() if name not in known}
    task.fixed |= fixed_coefficients(task, fixed)
    task.fixed |= {f"{name}:{term}": 1.0 for name, recipe in sources.recipes.items() for term in recipe.offsets}
    return task, sources
