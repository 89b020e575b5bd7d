"""A regression's goodness of fit, and its bias."""

from contextlib import suppress
from typing import Any

import numpy as np

from thetahat.errors import Error
from thetahat.families.family import Params
from thetahat.inference import goodness, simulate
from thetahat.inference.bias import less_bias
from thetahat.inference.fitted import Fitted
from thetahat.inference.record import Test
from thetahat.inference.reference import by_simulation
from thetahat.inference.regression.request import Request
from thetahat.likelihood.regression.moments import first_order_bias
from thetahat.progress import tracked


def _distance(request: Request, statistic: str) -> float:
    measure = goodness.measure_for(statistic, goodness.even_cuts(request.sample.total_weight), False)
    return float(measure(request.law.family, request.laws, request.sample)[0])


@np.errstate(all="ignore")
def goodness_of_fit(fitted: Fitted, statistic: str, reps: int, seed: Any) -> Test:
    name = goodness.title(statistic)
    fitted.peak("A test of fit")
    simulated, rng = np.full(simulate.checked_reps(reps), np.nan), simulate.generator(seed)
    for index in tracked(range(reps), reps, "Testing the fit"):
        replicate = fitted.task.replicate(rng, "parametric")
        with suppress(Error):
            replicate.estimate()
            simulated[index] = _distance(replicate, statistic)
    return by_simulation(name, _distance(fitted.task, statistic), None, simulated)


def bias_corrected(fitted: Fitted) -> Params:
    return less_bias(fitted, lambda point: first_order_bias(fitted.task.surface(), point))
