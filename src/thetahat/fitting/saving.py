"""Write a fit as JSON that every later release can open. docs/saving.md describes the format."""

from collections.abc import Mapping
from importlib.metadata import version
from typing import Any

from thetahat.errors import DataError
from thetahat.estimate.result import Result
from thetahat.families.builtin.categorical import Categorical
from thetahat.families.domains import Interval
from thetahat.families.family import Family
from thetahat.fitting.notation import notation
from thetahat.report.record import strict, to_dict
from thetahat.report.writing import Place, as_json, write_text

FORMAT, VERSION = "thetahat.fit", 1

# The others are workings, whose meaning may change between releases.
_DETAILS = ("derivatives", "method", "penalty", "links")


def save(path: Place, record: dict[str, Any], result: Result, bounds: Mapping[str, Any]) -> None:
    """Write the `record` of a summary, with what more it takes to rebuild `result`."""
    head = {"format": FORMAT, "version": VERSION, "written_by": f"thetahat {version('thetahat')}"}
    ranges = {name: _interval(bound) for name, bound in bounds.items() if isinstance(bound, Interval)}
    write_text(path, as_json(head | record | _rest(result) | {"bounds": ranges}))


def _rest(result: Result) -> dict[str, Any]:
    return {
        "size": result.size,
        "law": None if result.family is None else _law(result.family),
        "edges": result.edges,
        "counts": result.counts,
        "details": {key: result.details[key] for key in _DETAILS if key in result.details},
        "limit": None if result.limit is None else to_dict(result.limit) | _rest(result.limit),
    }


def _law(family: Family) -> dict[str, Any]:
    if isinstance(family, Categorical):
        return {"notation": family.name, "labels": _labels(family)}
    if (text := notation(family)) is not None:
        return {"notation": text}
    return {"notation": None, "domains": {p.name: _interval(p.domain) for p in family.parameters}}


def _labels(family: Categorical) -> list[Any]:
    labels: list[Any] = strict(family.labels)
    if tuple(map(hashable, labels)) != family.labels:
        raise DataError(
            "A fit can be saved only if its labels are text, finite numbers, True, False or tuples of these."
        )
    return labels


def hashable(label: Any) -> Any:
    """A label as JSON holds it, with its lists turned back into tuples. What JSON cannot hold is None."""
    if isinstance(label, list):
        return tuple(map(hashable, label))
    return label if isinstance(label, str | int | float) else None


def _interval(interval: Interval) -> dict[str, Any]:
    return {"low": interval.low, "high": interval.high, "closed": interval.closed}
