"""The bias of order 1/n (Cox and Snell 1968)."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from thetahat.calculus import graph
from thetahat.calculus.derive import partials
from thetahat.calculus.source import evaluator
from thetahat.engines.table import Floats
from thetahat.errors import ConvergenceError, DataError
from thetahat.families.family import Params
from thetahat.inference.fitted import Fitted, domains
from thetahat.likelihood.expectation import moments
from thetahat.likelihood.jets import jet_outputs
from thetahat.likelihood.model import Model
from thetahat.likelihood.scheme import Scheme

_PURPOSE = "A bias correction"

Functions = Callable[[Params], Sequence[Any]]


def params_jets(model: Model, point: Sequence[float], functions: Functions) -> tuple[Floats, Floats]:
    """The gradient and the Hessian, in the coordinates, of each of some traceable functions of the parameters."""
    variables, size = model.chart.variables, len(point)
    try:
        roots = [graph.number(value) for value in functions(model.params(variables))]
    except graph.TraceError as error:
        raise DataError(f"The function has to be plain NumPy arithmetic, but {error}.") from None
    outputs = [output for root in roots for output in jet_outputs(partials(root, variables, 2))]
    jets = np.reshape(evaluator(variables, outputs)(*point), (len(roots), -1))
    return jets[:, 1 : 1 + size], jets[:, 1 + size :].reshape(-1, size, size)


def first_order_bias(
    model: Model, point: Sequence[float], functions: Functions, scheme: Scheme | None = None
) -> Floats:
    _, information, mixed, cubic = moments(model, point, third=True, scheme=scheme)
    assert mixed is not None
    assert cubic is not None
    spread = np.linalg.inv(information)
    # Bartlett's identity gives E[l_rst] from the lower derivatives, which every family has.
    third = -(mixed + mixed.transpose(0, 2, 1) + mixed.transpose(2, 0, 1) + cubic)
    drift = spread @ np.einsum("rtu,tu->r", third / 2 + mixed, spread)
    slopes, bends = params_jets(model, point, functions)
    return np.asarray(slopes @ drift + (bends * spread).sum((1, 2)) / 2)


@np.errstate(all="ignore")
def less_bias(fitted: Fitted, bias_at: Callable[[list[float]], Floats]) -> Params:
    """The parameters, less a bias of the free ones that is worked out from the point of the estimate."""
    result, peak = fitted.result, fitted.peak(_PURPOSE)
    if fitted.is_penalised:
        raise DataError(f"{_PURPOSE} is for plain maximum likelihood, without a penalty or a prior.")
    if not result.free:
        return dict(result.params)
    if not peak.is_smooth:
        raise DataError(
            "The bias of order 1/n is known only at a smooth, unique, interior maximum, which this "
            f"estimate is not. {result.message}"
        )
    try:
        bias = bias_at(peak.point.tolist())
    except ConvergenceError:
        raise DataError(
            f"The bias of {result.name} is not of order 1/n at these parameters, since its scores have no third moment."
        ) from None
    params = result.params | {name: result.params[name] - b for name, b in zip(result.free, bias.tolist(), strict=True)}
    for name, domain in domains(result.family).items():
        if name in result.free and not domain.holds(params[name]):
            raise DataError(
                f"The correction would move {name} to {params[name]:.4g}, outside its range: "
                "the data are too few for an expansion in 1/n."
            )
    return params


def corrected(fitted: Fitted) -> Params:
    task, free = fitted.family_task(_PURPOSE), fitted.result.free
    return less_bias(fitted, lambda point: first_order_bias(Model(task), point, lambda at: [at[k] for k in free]))
