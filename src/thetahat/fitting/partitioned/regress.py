"""A regression on rows that are not in memory.

An excerpt of the table fixes the terms and the coordinates. Each partition then gets an ordinary
regression in that frame, and their jets add up.
"""

from __future__ import annotations

import re
import threading
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from thetahat.data.columns import as_numbers
from thetahat.data.faults import refuse_any
from thetahat.data.partitions.excerpt import refuse_without_rows
from thetahat.data.partitions.lazy import filled, is_dask
from thetahat.data.partitions.scan import Scan
from thetahat.data.partitions.source import Source, refuse_rows_in_memory, source_of
from thetahat.data.partitions.survey import EXCERPT_ROWS
from thetahat.data.partitions.thinning import spread_evenly
from thetahat.engines.cluster import Shipped
from thetahat.engines.table import Floats, Indices
from thetahat.errors import DataError, unknown_name
from thetahat.families.family import Family
from thetahat.fitting.regression.options import Options, by_name
from thetahat.fitting.regression.request import Sources, columns_needed, task_for
from thetahat.inference.regression.request import Request
from thetahat.likelihood.partitioned import Passes
from thetahat.likelihood.regression.surface import Frame, Regression
from thetahat.likelihood.regression.task import RegressionTask
from thetahat.likelihood.support import support_faults
from thetahat.likelihood.terms import tabulate

_MOST_CELLS, _LEAST_ROWS = 1 << 22, 1 << 14
_MOST_COMBINATIONS = 2000
# Reading a formula changes the filters of `warnings`, which all threads share.
_FORMULAS = threading.Lock()


@dataclass(frozen=True)
class _Reader:
    """How the columns of a partition become a request."""

    template: tuple[Any, Any, dict[str, Any]]
    """The data, the model and the options, with a slot in place of each lazy column."""
    family: Family
    recipes: Mapping[str, Any] | None = None

    def weights(self, columns: list[Any]) -> Floats:
        """Each row's weight, which is 0 for one that is dropped."""
        data, model, options = filled(self.template, columns)
        given = data[options["weights"]] if isinstance(options["weights"], str) else options["weights"]
        weights = np.ones(len(columns[0])) if given is None else as_numbers(given, "the weights").ravel()
        if options["missing"] != "drop":
            return weights
        used = data.values() if isinstance(model, str) else columns
        gaps = [np.asarray(pd.isna(column)).reshape(len(column), -1).any(1) for column in used]
        return np.where(np.any(gaps, axis=0), 0.0, weights)

    def request(self, columns: list[Any]) -> tuple[Request, Sources]:
        data, model, options = filled(self.template, columns)
        with _FORMULAS:
            return task_for(data, model, self.family, Options(**options), self.recipes)


@dataclass(frozen=True)
class _Picked:
    columns: list[Any]
    factors: Floats
    """How many rows each picked one stands for."""
    count: int
    total_weight: float


def partitioned_task(data: Any, model: Any, family: Family, options: Options) -> tuple[Request, Sources]:
    """The request on an excerpt, which holds a way to pass over all the rows unless it is all of them."""
    data, levelled = _lazy_table(data, model, options)
    for name, option in {"data": data, "the matrix": model, **vars(options)}.items():
        for value in option.values() if isinstance(option, Mapping) else option if type(option) is tuple else [option]:
            refuse_rows_in_memory(**{name: value})
    source, template = source_of((data, model, vars(options)))
    reader = _Reader(template, family)
    width = len(data) if isinstance(data, Mapping) else model.shape[-1]
    size = int(np.clip(_MOST_CELLS // max(width, 1), _LEAST_ROWS, EXCERPT_ROWS))
    picked = list(source.map(partial(_pick, reader, levelled, size)))
    if not (count := sum(each.count for each in picked)):
        raise DataError("The data are empty, or each of their rows is missing or has weight 0.")
    if count <= size:
        picked = list(source.map(partial(_pick, reader, levelled, None)))
    try:
        task, sources = reader.request(_joined([each.columns for each in picked if each.count], levelled))
        refuse_any(task.sample, support_faults(task.family, task.sample, _shared(task)))
    except DataError as error:
        if error.index is not None:  # Its place in the excerpt would be of no use.
            list(source.map(partial(_check, reader)))
        raise
    if count <= size:
        return task, sources
    for recipe in (recipe for recipe in sources.recipes.values() if recipe.learns_from_data):
        raise DataError(
            f"A term of {recipe.text!r} takes a centre, a scale or knots from the data, which needs the rows in "
            "memory. Write the numbers into the formula, as in I(x - 20) or bs(x, knots=..., lower_bound=..., "
            "upper_bound=...), or add the column to the table."
        )
    total_weight, sample = sum(each.total_weight for each in picked), task.sample
    factors = np.concatenate([each.factors for each in picked])
    weights = task.row_weights * (factors if sample.origin is None else factors[sample.origin])
    whole = _Whole(source, replace(reader, recipes=sources.recipes), total_weight)
    task = replace(task, sample=replace(sample, weights=_adding_up_to(total_weight, weights)), whole=whole)
    return task, sources


def _adding_up_to(total: float, weights: Floats) -> Floats:
    """The weights scaled so that their sum, which is reported as `n`, has no rounding error."""
    grain = 2 * np.spacing(total)
    scaled: Floats = np.ceil(weights * (total / weights.sum()) / grain) * grain
    scaled[scaled.argmax()] += total - scaled.sum()
    return scaled


def _lazy_table(data: Any, model: Any, options: Options) -> tuple[Any, list[int]]:
    """The columns that are used, and the places among them of those that the formulas put in `C()`."""
    if not isinstance(model, str):
        if not is_dask(model) or not hasattr(model, "chunks") or model.ndim != 2:
            raise DataError("Beside a lazy response, give a 2-D Dask array, or use a formula and a table.")
        return data, []
    if isinstance(data, Scan):
        from thetahat.data.partitions.scanned import top_of

        names = [column.name for column in top_of(data).columns]
        data = {name: data[name].read_as("flags" if name == options.event else "typed") for name in names}
    elif not isinstance(data, Mapping) and not hasattr(data, "columns"):
        raise DataError(f"A formula needs a table, not {data!r}.")
    needed = columns_needed(model, options, list(data if isinstance(data, Mapping) else data.columns))
    for name in needed:
        if name not in data:
            raise unknown_name("column", name, map(str, data if isinstance(data, Mapping) else data.columns))
    formulas = " ".join([model, *map(str, by_name(options.on, "on").values())])
    inside = " ".join(re.findall(r"\bC\(([^)]*)", formulas))
    levelled = [i for i, name in enumerate(needed) if re.search(rf"(?<!\w){re.escape(name)}(?!\w)", inside)]
    return {name: data[name] for name in needed}, levelled


def _taken(column: Any, rows: Indices) -> Any:
    return column.iloc[rows] if isinstance(column, pd.Series) else column[rows]


def _joined(parts: Sequence[list[Any]], levelled: list[int]) -> list[Any]:
    columns = [
        pd.concat(each, ignore_index=True) if isinstance(each[0], pd.Series) else np.concatenate(each)
        for each in zip(*parts, strict=True)
    ]
    for place in levelled:
        # Text is parsed to floats, but the level 2 must not be named 2.0.
        if isinstance(column := columns[place], np.ndarray) and column.dtype == float and not (column % 1).any():
            columns[place] = column.astype(np.int64)
    return columns


def _pick(reader: _Reader, levelled: list[int], size: int | None, columns: list[Any], share: float) -> _Picked:
    """Rows spread evenly, and those that show each level and each column's extremes. Without a size, all."""
    weights = reader.weights(columns)
    used = np.flatnonzero(weights != 0)
    if not len(used):
        return _Picked([], np.zeros(0), 0, 0.0)
    if len(used) < len(weights):
        columns = [_taken(column, used) for column in columns]
    even = spread_evenly(len(used), len(used) if size is None else int(share * size))
    rows = np.union1d(even, _witnesses(columns, levelled))
    factors = np.where(np.isin(rows, even), len(used) / len(even), 1.0)
    return _Picked([_taken(column, rows) for column in columns], factors, len(used), float(weights.sum()))


def _witnesses(columns: list[Any], levelled: list[int]) -> Indices:
    rows, combination = [], np.zeros(len(columns[0]), np.int64)
    for place, column in enumerate(columns):
        if place in levelled or column.dtype.kind not in "biuf":
            codes, levels = pd.factorize(column, use_na_sentinel=False)
            rows.append(_first_of_each(codes))
            combination = pd.factorize(combination * len(levels) + codes)[0]
        else:
            numbers = as_numbers(column, "the table")
            rows += [np.ravel(numbers.argmin(0)), np.ravel(numbers.argmax(0))]
    if combination.max() < _MOST_COMBINATIONS:
        rows.append(_first_of_each(combination))
    return np.concatenate(rows)


def _first_of_each(codes: Indices) -> Indices:
    """Where each code first occurs, given that they are numbered in that order."""
    return np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))


def _shared(task: RegressionTask) -> dict[str, float]:
    return {name: value for name, value in task.fixed.items() if name in task.family.names}


@np.errstate(all="ignore")
def _check(reader: _Reader, columns: list[Any], share: float) -> Request | None:
    """A partition's request, unless none of its rows is used."""
    if not reader.weights(columns).any():
        return None
    task = reader.request(columns)[0]
    refuse_any(task.sample, support_faults(task.family, task.sample, _shared(task)))
    return task


@dataclass(frozen=True)
class _Blueprint:
    """All that makes a partition's regression share the model and the coordinates of the whole."""

    reader: _Reader
    frame: Frame
    settings: dict[str, Any]
    """The fields of the task that hold no rows."""
    driven: list[tuple[str, Any]]
    """Each predictor's parameter and link, which for a limit law are not those that were asked for."""


@np.errstate(all="ignore")
def _jets_on(blueprint: Shipped[_Blueprint], points: Floats, columns: list[Any], share: float) -> tuple[Any, Any]:
    plan, counts = blueprint.value, Counter[str]()
    if (task := _check(plan.reader, columns, share)) is None:
        return 0.0, (0.0, counts)
    pairs = zip(task.predictors, plan.driven, strict=True)
    predictors = tuple(replace(each, parameter=parameter, link=link) for each, (parameter, link) in pairs)
    surface = Regression(replace(task, predictors=predictors, **plan.settings), plan.frame)
    (least, greatest), (lowest, highest) = task.sample.extent, plan.frame.extent
    if surface.chart.moves and (least < lowest or greatest > highest):
        refuse_without_rows("An end of the support that depends on such a response")
    for term, table in zip(*tabulate(task.family, task.sample), strict=True):
        counts["truncated" if term.window else "interval" if term.kind == "narrow" else term.kind] += (
            table.total_weight()
        )
    return np.array([surface.loglik(point) for point in points]), (task.sample.total_weight, counts)


@dataclass(frozen=True)
class _Whole:
    source: Source
    reader: _Reader
    total_weight: float
    counts: dict[str, float] = field(default_factory=dict)

    def refuse(self, purpose: str) -> None:
        refuse_without_rows(purpose)

    def loglik(self, task: RegressionTask, frame: Frame) -> Callable[[Floats], Floats]:
        for predictor, basis in zip(task.predictors, frame.bases, strict=True):
            for column in basis.dependent:
                raise DataError(
                    f"In a sample of the rows, {predictor.names[column]} follows from the other terms. Remove it, "
                    "or load the rows to find out whether all of them make it redundant."
                )
        settings = {"family": task.family, "fixed": task.fixed, "bounds": task.bounds, "engine": task.engine}
        blueprint = _Blueprint(self.reader, frame, settings, [(each.parameter, each.link) for each in task.predictors])
        passes = Passes(partial(self._jets, Shipped(blueprint)))
        return lambda point: np.array(passes(point.tolist()))

    def _jets(self, blueprint: Shipped[_Blueprint], points: Floats) -> Floats:
        total, weight, counts = np.zeros(()), 0.0, Counter[str]()
        for jets, (own_weight, own_counts) in self.source.map(partial(_jets_on, blueprint, points)):
            total, weight = total + jets, weight + own_weight
            counts.update(own_counts)
        if not np.isclose(weight, self.total_weight, rtol=1e-12, atol=0):
            raise DataError(
                f"The rows had a total weight of {self.total_weight:,.15g} and now have {weight:,.15g}. Either they "
                "have changed, or the formula makes values missing: leave such rows out of the table first."
            )
        self.counts.update(counts)
        return total
