"""Read a saved fit. A file is only ever data: its names are looked up among known ones, and nothing in it is run."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NoReturn, TypeVar

import numpy as np

from thetahat.errors import DataError
from thetahat.estimate.result import Result, Status
from thetahat.families.builtin.categorical import Categorical
from thetahat.families.domains import Interval, Parameter
from thetahat.families.family import Family, Params
from thetahat.families.registry import as_family
from thetahat.fitting.notation import family_named
from thetahat.fitting.result import Fit, SavedIntervals
from thetahat.fitting.saving import FORMAT, VERSION, hashable
from thetahat.report.digits import entries
from thetahat.report.writing import Place

Record = dict[str, Any]
Kind = TypeVar("Kind")

_STATUSES = (Status.MAXIMUM, Status.BOUNDARY, Status.NOT_UNIQUE, Status.APPROXIMATE)
_KINDS = {str: "text", int: "a whole number", list: "a list", dict: "an object"}


def load(path: Place, family: Any = None) -> Fit:
    """The fit that `Fit.save` wrote to `path`.

    It has its estimates, its distribution and Wald inference. The data are not saved, so what needs
    them, such as the bootstrap, says so.

    Args:
        family: For a fit of your own family, that family, since code is never saved. Without it the
            fit has its numbers but no distribution.

    Raises:
        DataError: The file is not a saved fit, is damaged, or needs a later release.
    """
    given = None if family is None else as_family(family)
    record = _opened(path)
    try:
        fit = _fit(record, given)
    except (DataError, RecursionError, OverflowError) as error:
        raise DataError(f"Cannot load {path}, which is damaged: {error}") from None
    if given is not None and fit.family is not given:
        raise DataError(f"Cannot load {path} with family={given!r}: it is a fit of {fit.family or record['family']}.")
    return fit


def _opened(path: Place) -> Record:
    try:
        record = json.loads(Path(path).expanduser().read_bytes(), parse_constant=_refuse_constant)
    except (ValueError, RecursionError) as error:
        raise DataError(f"Cannot load {path}: it is damaged, or is not JSON ({error}).") from None
    if not isinstance(record, dict) or record.get("format") != FORMAT:
        raise DataError(f"Cannot load {path}: it is not a fit that fit.save or --save wrote.")
    version = record.get("version")
    if type(version) is not int or version < 1:
        raise DataError(f"Cannot load {path}, which is damaged: 'version' must be a whole number from 1.")
    if version > VERSION:
        raise DataError(
            f"Cannot load {path}: it is in version {version} of the format, which is newer than this release "
            f"reads (up to {VERSION}). Upgrade thetahat."
        )
    return record


def _refuse_constant(constant: str) -> NoReturn:
    raise ValueError(f"strict JSON has no {constant}")


def _fit(record: Record, given: Family | None) -> Fit:
    result = _result(record, given)
    if "regression" in record:
        from thetahat.fitting.regression.saved import restored

        fit: Fit = restored(result, record["regression"])
    else:
        _check_against_family(result)
        fit = Fit(result)
    bounds = _field(record, "bounds", dict)
    fit._restore(_intervals(record, result), {name: _interval(_field(bounds, name, dict)) for name in bounds})
    return fit


def _result(record: Record, given: Family | None, outer: Family | None = None) -> Result:
    """The result in `record`, which is that of a limit of the family `outer` if there is one."""
    name, status, size = _field(record, "family", str), _field(record, "status", str), _field(record, "size", int)
    if status not in _STATUSES:
        raise DataError(f"{status!r} is not the status of a fit.")
    params, se, free = _by_name(record, "params"), _by_name(record, "se"), tuple(_field(record, "free", list))
    numbers = entries(params).keys() & entries(se).keys()
    if not all(isinstance(entry, str) and entry in numbers for entry in free) or not 0 <= size <= len(free):
        raise DataError("'free' and 'size' do not agree with 'params' and 'se'.")
    cov = _numbers(_field(record, "cov", list), "cov")
    if cov.shape != (len(free),) * (2 if free else 1):
        raise DataError(f"'cov' must have a row and a column for each of the {len(free)} names in 'free'.")
    n = None if _field(record, "n", object) is None else _number(record, "n")
    if n is not None and not 0 < n < np.inf:
        raise DataError("'n' must be above 0.")
    maximizers = [_by_name({"maximizers": each}, "maximizers") for each in _field(record, "maximizers", list)]
    edges, counts = _field(record, "edges", dict), _field(record, "counts", dict)
    family = _family(record, name, given, outer)
    has_limit = _field(record, "limit", object) is not None
    return Result(
        name,
        Status(status),
        _field(record, "message", str),
        params,
        se,
        free,
        cov.reshape(len(free), len(free)),
        _number(record, "loglik"),
        size,
        n,
        maximizers=maximizers if len(maximizers) > 1 else [],
        edges={key: _field(edges, key, str) for key in edges},
        family=family,
        limit=_result(_field(record, "limit", dict), None, family) if has_limit else None,
        counts={key: _number(counts, key) for key in counts},
        details=_field(record, "details", dict),
    )


def _family(record: Record, name: str, given: Family | None, outer: Family | None) -> Family | None:
    if _field(record, "law", object) is None:
        return None
    law = _field(record, "law", dict)
    if _field(law, "notation", object) is not None:
        text = _field(law, "notation", str)
        try:
            family = family_named(text)
        except DataError as error:
            raise DataError(f"{error} If a later release added this family, upgrade thetahat.") from None
        if isinstance(family, Categorical):
            return family.with_labels([hashable(label) for label in _field(law, "labels", list)])
        return family
    domains = _field(law, "domains", dict)
    if given is not None and (given.name, given.names) == (name, tuple(domains)):
        return given
    limits = (family for family in _limits_of(outer) if (family.name, family.names) == (name, tuple(domains)))
    parameters = tuple(Parameter(key, _interval(_field(domains, key, dict))) for key in domains)
    return next(limits, None) or _Unsaved(name, parameters)


def _limits_of(family: Family | None) -> Iterator[Family]:
    for limit in family.limits if family else ():
        yield limit.family
        yield from _limits_of(limit.family)


def _check_against_family(result: Result) -> None:
    if (family := result.family) is not None:
        if set(result.params) != set(family.names):
            raise DataError(f"'params' must hold the parameters of {family!r}.")
        for parameter in family.parameters if result.limit is None else ():
            value, domain = result.params[parameter.name], parameter.domain
            if not np.all((value >= domain.low) & (value <= domain.high)):
                raise DataError(f"{parameter.name} of {family.name} takes values {domain.describe()}.")
    if result.limit is not None:
        _check_against_family(result.limit)


def _intervals(record: Record, result: Result) -> SavedIntervals:
    saved = _field(record, "intervals", dict)
    limits, level = _by_name(saved, "limits"), _number(saved, "level")
    if _field(saved, "method", object) is None:
        return SavedIntervals(level, None, {})
    if not 0 < level < 1 or {name: np.shape(pair) for name, pair in limits.items()} != dict.fromkeys(result.free, (2,)):
        raise DataError("'intervals' must have a level, and two limits for each name in 'free'.")
    pairs = {name: (float(low), float(high)) for name, (low, high) in limits.items()}
    return SavedIntervals(level, _field(saved, "method", str), pairs)


def _interval(record: Record) -> Interval:
    return Interval(_number(record, "low"), _number(record, "high"), _field(record, "closed", str))


def _field(record: Record, key: str, kind: type[Kind]) -> Kind:
    if key not in record:
        raise DataError(f"{key!r} is missing.")
    if not isinstance(value := record[key], kind):
        raise DataError(f"{key!r} must be {_KINDS[kind]}.")
    return value


def _numbers(value: Any, key: str) -> Any:
    """An array, from nested lists in which null is NaN and "inf" is infinity."""
    cells = np.array(value, dtype=object)
    if not all(type(cell) in (int, float) or cell in (None, "inf", "-inf") for cell in cells.flat):
        raise DataError(f"{key!r} must hold numbers, in rows of equal length.")
    return cells.astype(float)


def _number(record: Record, key: str) -> float:
    value = _numbers(_field(record, key, object), key)
    if value.ndim or np.isnan(value):
        raise DataError(f"{key!r} must be a number.")
    return float(value)


def _by_name(record: Record, key: str) -> Params:
    arrays = {name: _numbers(value, key) for name, value in _field(record, key, dict).items()}
    return {name: array if array.ndim else float(array) for name, array in arrays.items()}


class _Unsaved(Family):
    """Stands in for a user's own family, of which only the name and the parameters were saved."""

    def __init__(self, name: str, parameters: tuple[Parameter, ...]) -> None:
        self.name, self.parameters = name, parameters

    def _refuse(self, *args: Any, **params: Any) -> Any:
        raise DataError(
            f"This needs the formula of {self.name}, but code is never saved with a fit. "
            "Give the family when loading: th.load(path, family=...)."
        )

    law = ends = logpdf = logcdf = logsf = quantile = mean = variance = draw = _refuse
