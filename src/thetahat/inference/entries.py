"""Single numbers among a fit's parameters, by the names in `free`: `shape`, `beta[0]`, `cov[0,1]`."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from thetahat.families.family import Params


def locate(params: Params, name: str) -> tuple[str, tuple[int, ...]]:
    """The parameter that holds a named number, and the number's index in it."""
    if name in params:
        return name, ()
    parameter, _, index = name.rpartition("[")
    return parameter, tuple(map(int, index.rstrip("]").split(",")))


def entry(params: Params, name: str) -> Any:
    parameter, index = locate(params, name)
    return params[parameter][index] if index else params[parameter]


def with_entries(params: Params, values: Mapping[str, Any], free: tuple[str, ...]) -> Params:
    """A copy with some numbers replaced. A matrix of which only a triangle is free stays symmetric."""
    changed, places = dict(params), {locate(params, name) for name in free}
    for name, value in values.items():
        parameter, index = locate(params, name)
        if index:
            array = np.array(changed[parameter], dtype=float)
            array[index] = value
            if (
                len(index) == 2
                and (parameter, index[::-1]) not in places
                and np.allclose(params[parameter], np.transpose(params[parameter]))
            ):
                array[index[::-1]] = value
            value = array
        changed[parameter] = value
    return changed
