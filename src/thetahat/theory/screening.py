"""A quick test, in floats, of whether a search for MVU estimators can succeed.

The search needs SymPy, which takes longer to import than most studies take to run. Any doubt lets it go ahead.
"""

from collections.abc import Iterable

import numpy as np

from thetahat.engines.table import Floats
from thetahat.errors import Error
from thetahat.families.family import Family, Params
from thetahat.inference.links import linked, unlinked
from thetahat.likelihood.expectation import mean_of
from thetahat.theory.arguments import Target
from thetahat.theory.ends import finite_ends

_ROWS, _SPARE_PROBES = 40, 4
# A share left unexplained that is far above the errors of rounding and quadrature.
_CLEARLY = 1e-5


def _is_outside(columns: Floats, wanted: Floats) -> bool:
    """Whether `wanted` is clearly not a constant plus a combination of the columns."""
    columns, wanted = columns - columns.mean(0), wanted - wanted.mean()
    basis = np.linalg.qr(columns)[0]
    return bool(np.linalg.norm(wanted - basis @ (basis.T @ wanted)) > _CLEARLY * np.linalg.norm(wanted))


def _nearby(family: Family, truth: Params, free: tuple[str, ...], rng: np.random.Generator) -> Params:
    params = {name: np.float64(value) for name, value in truth.items()}
    for parameter in (p for p in family.parameters if p.name in free):
        ends = parameter.domain.low, parameter.domain.high
        params[parameter.name] = unlinked(linked(params[parameter.name], *ends) + rng.uniform(-0.3, 0.3), *ends)
    return params


def may_have_mvu(family: Family, truth: Params, free: tuple[str, ...], targets: Iterable[Target]) -> bool:
    """False only if the search would find nothing. Use it with floating-point warnings silenced."""
    is_whole = any(p.domain.whole for p in family.parameters if p.name in free)
    if is_whole or any(end.movers for end in finite_ends(family, truth, free)):
        return True
    rng, size = np.random.default_rng(0), len(free)
    probes = [_nearby(family, truth, free, rng) for _ in range(size + _SPARE_PROBES)]
    x = family.sample(_ROWS, truth, rng)

    def log_ratios(values: Floats) -> Floats:
        """In an exponential family, each is a constant plus a combination of the sufficient statistics."""
        logs = np.array([family.logpdf(values, **probe) + 0 * values for probe in probes])
        return np.asarray(logs[1:] - logs[0])

    ratios = log_ratios(x)
    if not np.isfinite(ratios).all():
        return True
    strengths = np.linalg.svd(ratios - ratios.mean(1, keepdims=True), compute_uv=False)
    rank = int((strengths > _CLEARLY * strengths[0]).sum())
    if rank > size:
        return False
    if size == 1 or rank < size:
        return True
    # The normal, the lognormal and the inverse Gaussian have estimators of their own.
    for pair in ((x, np.square(x - x.mean())), (np.log(x), np.square(np.log(x / x.mean()))), (x, 1 / x)):
        if np.isfinite(pair).all() and not any(_is_outside(ratios[:size].T, statistic) for statistic in pair):
            return True
    # Any other family has them only for combinations of the means of its statistics.
    try:
        means = np.array([mean_of(lambda values: log_ratios(values)[:size], family, probe) for probe in probes])
    except Error:
        return True
    wanted = [[probe[name] for probe in probes] for name in free] + [list(map(target, probes)) for target in targets]
    return not all(_is_outside(means, np.array(values, dtype=float)) for values in wanted)
