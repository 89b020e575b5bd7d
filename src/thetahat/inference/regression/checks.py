"""A regression's goodness of fit, and its bias."""

from contextlib import suppress
from typing import Any

import numpy as np

from thetahat.errors import Error, unknown_name
from thetahat.families.family import Params
from thetahat.inference import distances, goodness, simulate
from thetahat.inference.bias import less_bias
from thetahat.inference.fitted import Fitted
from thetahat.inference.record import Test
from thetahat.inference.reference import by_simulation
from thetahat.inference.regression.request import Request
from thetahat.likelihood.regression.moments import first_order_bias
from thetahat.likelihood.windows import Window
from thetahat.progress import tracked


def _distance(request: Request, statistic: str) -> float:
    family, sample = request.law.family, request.sample
    ends = (default if end is None else end for end, default in zip(sample.window, (-np.inf, np.inf), strict=True))
    window = Window(family, request.laws, *ends)
    lower = sample.lower - (family.discrete & (sample.lower == sample.upper))
    rows = [column[None] for column in (window.share(lower), window.share(sample.upper), request.row_weights)]
    if statistic != "chi2":
        return float(goodness.DISTANCES[statistic](*rows)[0])
    cells = int(np.clip(min(2 * sample.total_weight**0.4, sample.total_weight / 5), 2, 100))
    return float(distances.chi_square(*rows, np.arange(1, cells) / cells)[0])  # type: ignore[call-arg]


@np.errstate(all="ignore")
def goodness_of_fit(fitted: Fitted, statistic: str, reps: int, seed: Any) -> Test:
    if statistic not in goodness.NAMES:
        raise unknown_name("statistic", statistic, goodness.NAMES)
    fitted.peak("A test of fit")
    simulated, rng = np.full(simulate.checked_reps(reps), np.nan), simulate.generator(seed)
    for index in tracked(range(reps), reps, "Testing the fit"):
        replicate = fitted.task.replicate(rng, "parametric")
        with suppress(Error):
            replicate.estimate()
            simulated[index] = _distance(replicate, statistic)
    name = f"{goodness.NAMES[statistic]} test of fit"
    return by_simulation(name, _distance(fitted.task, statistic), None, simulated)


def bias_corrected(fitted: Fitted) -> Params:
    return less_bias(fitted, lambda point: first_order_bias(fitted.task.surface(), point))
