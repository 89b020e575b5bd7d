"""A regression's arguments, checked and gathered into a task."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from thetahat.data.censored import Censored
from thetahat.data.columns import as_column, as_number_or_column, as_numbers
from thetahat.data.design.matrix import MOST_TERMS, Design, design_of
from thetahat.data.faults import Fault, refuse_any
from thetahat.data.gather import checked, gather
from thetahat.data.sample import Sample
from thetahat.engines import ENGINES
from thetahat.errors import DataError, unknown_name
from thetahat.families.domains import real
from thetahat.families.family import Family
from thetahat.inference.regression.request import Request
from thetahat.likelihood.regression.links import link_for
from thetahat.likelihood.regression.task import Predictor
from thetahat.likelihood.task import as_interval, checked_bounds, checked_values

_DROP = 'Pass missing="drop" to leave such rows out.'


@dataclass(frozen=True)
class Options:
    """The keywords of `regress` that say what the rows are."""

    on: Any
    links: Any
    event: Any
    censored: Any
    weights: Any
    offset: Any
    truncation: Any
    fixed: Any
    missing: str

    def columns(self) -> list[str]:
        """The columns that they name."""
        ends = (*(_pair(self.censored, "censored") or ()), *(_pair(self.truncation, "truncation") or ()))
        by_parameter = (*by_name(self.offset, "offset", "").values(), *by_name(self.fixed, "fixed").values())
        return [given for given in (self.event, self.weights, *ends, *by_parameter) if isinstance(given, str)]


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


def by_name(given: Any, option: str, leading: str | None = None) -> dict[str, Any]:
    """An option as a dict. If it has a `leading` parameter, anything else is taken to be for that."""
    if given is None or isinstance(given, Mapping):
        return dict(given or {})
    if leading is None:
        raise DataError(f"{option}= takes a dict by parameter name.")
    return {leading: given}


def _pair(given: Any, option: str, read: Callable[[Any], Any] = lambda end: end) -> tuple[Any, Any] | None:
    if given is not None and (not isinstance(given, tuple | list) or len(given) != 2):
        raise DataError(f"{option}= takes a pair (lower, upper).")
    return None if given is None else (read(given[0]), read(given[1]))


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
    if (ends := _pair(options.censored, "censored", read)) is not None:
        if options.event is not None:
            raise DataError("Give event= or censored=, not both.")
        if not all(map(np.ndim, ends)):
            raise DataError(
                "censored= takes the lower and the upper end of each row, as two columns. For a value that is "
                "only known to be at or below a limit, the ends are -inf and the limit. Equal ends are exact."
            )
        lower, upper = (as_column(end, "censored=") for end in ends)
        if (
            options.missing == "raise"
            and len(lower) == len(upper)
            and (half := np.isnan(lower) ^ np.isnan(upper)).any()
        ):
            index = int(half.argmax())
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
    if isinstance(model, str):
        reader: Any = _FromTable(data, {leading: model} | on, options)
    else:
        reader = _FromArrays(data, {leading: model} | on, options)

    own = checked_values(family, {n: reader.read(v) for n, v in fixed.items() if ":" not in str(n)}, "fixed")
    known = {name: value for name, value in own.items() if type(value) is not float}
    truncation = _pair(options.truncation, "truncation", reader.read)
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

    sources, predictors, rows = Sources(dict(recipes or {})), [], sample.origin
    sources.known = {name: fixed[name] if isinstance(fixed[name], str) else None for name in known}
    sources.offsets = {name: None if np.ndim(value) else value for name, value in offsets.items()}
    for name, design in reader.designs(rows, sources.recipes).items():
        if len(design.terms) > MOST_TERMS:
            raise DataError(f"A regression takes up to {MOST_TERMS:,} terms for {name}, not {len(design.terms):,}.")
        offset = shifts.get(name)
        if offset is not None:
            offset = offset if rows is None else offset[rows]
            refuse_any(sample, [Fault(np.isinf(offset), "The offset must be finite", "infinite", (offset,))])
        refuse_any(sample, design.faults())
        link = link_for(family.parameters[family.names.index(name)], links.get(name))
        predictors.append(Predictor(name, link, design, offset))
        sources.predictors.append(Predictor(name, link, Design(np.empty((0, len(design.terms))), design.terms)))
    task = Request(family, sample, tuple(predictors))
    task.fixed = {name: value for name, value in own.items() if name not in known}
    task.fixed |= {name: _number(name, value, "fixed") for name, value in _coefficients(task, fixed, "fixed").items()}
    task.fixed |= {f"{name}:{term}": 1.0 for name, recipe in sources.recipes.items() for term in recipe.offsets}
    return task, sources


class _FromArrays:
    def __init__(self, response: Any, matrices: Mapping[str, Any], options: Options) -> None:
        if isinstance(response, str):
            raise DataError("The table comes first: th.regress(table, formula, family).")
        if type(response).__name__ == "CensoredData":
            raise DataError(
                "scipy.stats.CensoredData reorders its rows, so they cannot be matched to covariates. Use th.Censored."
            )
        self.response, self._drops = response, options.missing == "drop"
        for matrix in matrices.values():
            self.read(matrix)
        self._designs = {name: design_of(matrix, f"the matrix for {name}") for name, matrix in matrices.items()}

    def read(self, given: Any) -> Any:
        if isinstance(given, str):
            raise DataError(f"{given!r} needs a table: call th.regress(table, formula, family), or pass an array.")
        return given

    def gaps(self, rows: int) -> dict[str, Any]:
        for name, design in self._designs.items():
            if len(design) != rows:
                raise DataError(f"The data have {rows} rows, but there are {len(design)} in the matrix for {name}.")
        found = {f"a covariate of {name}": d.gaps() for name, d in self._designs.items() if self._drops}
        return {name: gaps for name, gaps in found.items() if gaps.any()}

    def designs(self, rows: Any, recipes: dict[str, Any]) -> dict[str, Design]:
        return {name: design if rows is None else design.take(rows) for name, design in self._designs.items()}


class _FromTable:
    def __init__(self, table: Any, formulas: Mapping[str, Any], options: Options) -> None:
        from thetahat.data.design.formula import parse
        from thetahat.data.design.frame import Frame

        self._frame = frame = Frame(table)
        taken = options.columns()
        (leading, text), *others = formulas.items()
        left, right = parse(text, frame.names, taken)
        if left is None and options.censored is None:
            raise DataError(f'The formula {text!r} has no response. Write it as "y ~ x".')
        self.response = None
        if left is not None and options.censored is None:
            self.response = as_column(left.response(frame), f"the response {left.terms}")
        self._sides = {leading: right}
        for name, formula in others:
            stray, self._sides[name] = parse(formula, frame.names, [*taken, *(left.columns if left else ())])
            if stray is not None:
                raise DataError(f'A formula in on= has no left side. Write it as "~ x", not {formula!r}.')

    def read(self, given: Any) -> Any:
        return self._frame.column(given) if isinstance(given, str) else given

    def gaps(self, rows: int) -> dict[str, Any]:
        if len(self._frame) != rows:
            raise DataError(f"The table has {len(self._frame)} rows, but there are {rows} in censored=.")
        return self._frame.gaps(dict.fromkeys(name for side in self._sides.values() for name in side.columns))

    def designs(self, rows: Any, recipes: dict[str, Any]) -> dict[str, Design]:
        designs = {}
        for name, side in self._sides.items():
            frame = self._frame if rows is None else self._frame.take(side.columns, rows)
            if name in recipes:
                designs[name] = recipes[name].design(frame)
            else:
                designs[name], recipes[name] = side.learn(frame)
        return designs


def _coefficients(task: Request, given: Mapping[str, Any], option: str) -> dict[str, Any]:
    """The entries of an option that name coefficients, once every name is known to be a parameter's."""
    if not given:
        return {}
    driven = [predictor.parameter for predictor in task.predictors]
    names = [name for predictor in task.predictors for name in predictor.names]
    choices = names + [name for name in task.family.names if name not in driven]
    for name in given:
        if name not in choices:
            raise unknown_name(f"parameter in {option}=:", name, choices)
    return {name: value for name, value in given.items() if name in names}


def _number(name: str, value: Any, option: str) -> float:
    number = as_numbers(value, f"{name} in {option}=")
    if number.ndim or not np.isfinite(number):
        raise DataError(f"{option}= takes one finite number for {name}.")
    return float(number)


def with_search_options(task: Request, start: Any, bounds: Any, engine: str) -> Request:
    if engine not in ENGINES:
        raise unknown_name("engine", engine, ENGINES)
    family, task.engine = task.family, engine
    if start is None and bounds is None:
        return task
    start, bounds = by_name(start, "start"), by_name(bounds, "bounds")
    limits = {name: as_interval(name, bound) for name, bound in _coefficients(task, bounds, "bounds").items()}
    for name in limits.keys() & task.fixed.keys():
        if not limits.pop(name).holds(task.fixed[name]):
            raise DataError(f"{name} is fixed outside its bounds.")
    own = {name: bound for name, bound in bounds.items() if name in family.names}
    limits |= checked_bounds(family, own, {**task.fixed, **task.sample.known})
    if whole := [name for name, bound in limits.items() if bound.whole]:
        raise DataError(f"A regression cannot limit {whole[0]} to whole values.")
    _coefficients(task, start, "start")
    checked_values(family, {name: value for name, value in start.items() if name in family.names}, "start")
    guesses = {name: _number(name, value, "start") for name, value in start.items() if name not in task.fixed}
    return replace(task, bounds=limits, start=guesses)


def with_penalties(task: Request, penalty: Any, prior: Any) -> Request:
    from thetahat.likelihood.penalties import Ridge, checked_penalty, checked_prior, within_prior

    driven = [predictor.parameter for predictor in task.predictors]
    domains = {name: real for predictor in task.predictors for name in predictor.names}
    domains |= {p.name: p.domain for p in task.family.parameters if p.name not in driven}
    domains = {name: d for name, d in domains.items() if name not in (*task.fixed, *task.sample.known)}
    prior, bounds = checked_prior(prior, domains), dict(task.bounds)
    for name, law in prior.items():
        allowed = bounds.get(name, domains[name])
        if (narrowed := within_prior(name, law, allowed)) is not allowed:
            bounds[name] = narrowed
    penalty = None if checked_penalty(penalty) == Ridge(0) else penalty
    return replace(task, penalty=penalty, prior=prior, bounds=bounds)
