"""What can be expected of data that are yet to be observed, in the user's own parameters."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from thetahat.engines.table import Floats
from thetahat.errors import DataError
from thetahat.families.family import Family, Params
from thetahat.inference.bias import first_order_bias, params_jets
from thetahat.likelihood.expectation import moments, stand_in
from thetahat.likelihood.model import Model
from thetahat.likelihood.scheme import Scheme, planned_scheme
from thetahat.likelihood.task import Task


def _model(family: Family, params: Params, free: Sequence[str], scheme: Scheme) -> Model:
    fixed = {name: float(value) for name, value in params.items() if name not in free}
    return Model(Task(family, stand_in(family, params, scheme, 0), fixed))


def _slopes(model: Model, point: Sequence[float], free: Sequence[str]) -> Floats:
    """The derivatives of the coordinates in the free parameters."""
    slopes = params_jets(model, point, lambda params: [params[name] for name in free])[0]
    if slopes.shape[0] != slopes.shape[1] or not np.isfinite(slopes).all():
        raise DataError(f"The parameters of {model.name} cannot each be varied alone here.")
    return np.linalg.inv(slopes).astype(float)


@np.errstate(all="ignore")
def information(family: Family, params: Params, free: Sequence[str], scheme: Scheme | None = None) -> Floats:
    """The expected information about the `free` parameters: by default that of one exact row."""
    scheme = scheme or planned_scheme(family)
    model = _model(family, params, free, scheme)
    point = list(map(float, model.point(params)))
    slopes = _slopes(model, point, free)
    return slopes.T @ moments(model, point, scheme=scheme).information @ slopes


@np.errstate(all="ignore")
def mean_score(family: Family, truth: Params, at: Params, free: Sequence[str], scheme: Scheme | None = None) -> Floats:
    """The expected score at `at`, when the data come from `truth`."""
    scheme = scheme or planned_scheme(family)
    model = _model(family, at, free, scheme)
    point = list(map(float, model.point(at)))
    return moments(model, point, truth, scheme=scheme).score @ _slopes(model, point, free)


@np.errstate(all="ignore")
def bias(
    family: Family,
    params: Params,
    free: Sequence[str],
    scheme: Scheme | None = None,
    of: dict[str, Callable[[Params], Any]] | None = None,
) -> dict[str, float]:
    """The bias of order 1/n of each free parameter's estimate, or of each function in `of`."""
    scheme = scheme or planned_scheme(family)
    model = _model(family, params, free, scheme)
    point, names = list(map(float, model.point(params))), list(of or free)
    found = first_order_bias(model, point, lambda p: [of[name](p) if of else p[name] for name in names], scheme)
    return dict(zip(names, found.tolist(), strict=True))
