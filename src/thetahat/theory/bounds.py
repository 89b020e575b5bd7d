"""Fisher information, the Cramér-Rao bound, and what follows from them before there are any data."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from thetahat.data.columns import as_numbers
from thetahat.engines.table import Floats
from thetahat.errors import ConvergenceError, DataError, unknown_name
from thetahat.estimate.result import Result, Status
from thetahat.families.family import Family, Params
from thetahat.inference import planned
from thetahat.inference.delta import standard_error
from thetahat.likelihood.scheme import Scheme, planned_scheme
from thetahat.likelihood.windows import Window
from thetahat.theory.arguments import as_target, law_at, names_in, numbers_for, scalar_family
from thetahat.theory.regularity import obstacle

Pair = tuple[float | None, float | None] | None


def _positive(value: Any, name: str) -> float:
    number = as_numbers(value, name)
    if number.ndim or not 0 < number < math.inf:
        raise DataError(f"{name} must be one number above 0, not {value!r}.")
    return float(number)


def _limits(pair: Any, option: str) -> tuple[float, float]:
    if pair is None:
        return -math.inf, math.inf
    if not isinstance(pair, tuple | list) or len(pair) != 2 or any(map(np.ndim, pair)):
        raise DataError(f"{option}= takes a pair (lower, upper), each a number or None.")
    low, high = (
        default if end is None else float(as_numbers(end, f"{option}="))
        for end, default in zip(pair, (-math.inf, math.inf), strict=True)
    )
    if not (low < high or (low == high and option == "censoring")):
        raise DataError(f"{option}= must have its lower limit below its upper, but has {low:g} and {high:g}.")
    return low, high


@np.errstate(all="ignore")
def _scheme(family: Family, params: Params, censoring: Pair, truncation: Pair) -> tuple[Scheme, Any]:
    """One row's scheme, and the range in which its value is seen exactly."""
    cutoffs, (low, high) = _limits(censoring, "censoring"), _limits(truncation, "truncation")
    lanes = {name: np.float64(value) for name, value in params.items()}
    if truncation is not None and not Window(family, lanes, low, high).log_mass > -np.inf:
        raise DataError(f"At these parameters {family.name} has no values between {low:g} and {high:g}.")
    window = (low if low > -math.inf else None, high if high < math.inf else None)
    return planned_scheme(family, 1, cutoffs, window), (max(cutoffs[0], low), min(cutoffs[1], high))


def row_information(
    family: Family, params: Params, free: tuple[str, ...], censoring: Pair = None, truncation: Pair = None
) -> Floats:
    scheme, seen = _scheme(family, params, censoring, truncation)
    reason = obstacle(family, params, free, seen)
    if reason is None:
        try:
            matrix = planned.information(family, params, free, scheme)
            return (matrix + matrix.T) / 2
        except ConvergenceError:
            reason = f"the score of {family.name} has no finite variance that quadrature can find here"
    raise DataError(f"The Fisher information and the Cramér-Rao bound do not apply: {reason}.")


def inverted(matrix: Floats, free: tuple[str, ...]) -> Floats:
    sizes = np.sqrt(np.diag(matrix))
    sizes = np.where(sizes > 0, sizes, 1.0)
    values, vectors = np.linalg.eigh(matrix / sizes / sizes[:, None])
    # Quadrature is good to about this much, so anything less may be 0.
    if values[0] < 1e-11:
        tied = [name for name, share in zip(free, vectors[:, 0], strict=True) if abs(share) > 1e-4]
        raise DataError(
            f"There is no finite bound: the information is singular, since some change in {', '.join(tied)} "
            "leaves the law the same to first order. Hold one of them with fixed=."
        )
    return np.asarray((vectors / values) @ vectors.T / sizes / sizes[:, None])


def bound_for(of: Any, params: Params, free: tuple[str, ...], cov: Floats) -> Any:
    """The whole bound, or that of a parameter's name, a function, or a dict of them."""
    if of is None:
        return cov
    if isinstance(of, Mapping):
        return {name: bound_for(each, params, free, cov) for name, each in of.items()}
    if isinstance(of, str):
        if of not in free:
            raise unknown_name("free parameter in of=:", of, free)
        return float(cov[free.index(of), free.index(of)])
    se = dict(zip(free, np.sqrt(np.diag(cov)), strict=True))
    at_truth = Result("", Status.MAXIMUM, "", params, se, free, cov, math.nan, len(free))
    variance = standard_error(as_target(of, params), at_truth) ** 2
    if not np.isfinite(variance).all():
        raise DataError("The function in of= has no finite value and slope at these parameters.")
    return variance if variance.ndim else float(variance)


def information(
    family: Any,
    params: Mapping[str, float],
    n: float = 1,
    *,
    fixed: Any = None,
    censoring: Pair = None,
    truncation: Pair = None,
) -> Floats:
    """The expected Fisher information in n rows, over the free parameters in the family's order.

    Args:
        fixed: The known parameters: a dict of values, or names whose values are in `params`.
        censoring: Values up to the lower limit, or above the upper, will be known only to be there.
        truncation: Only values above the lower limit and up to the upper will be seen at all.

    >>> th.information("exponential", {"rate": 2.0}, n=100).round(8)
    array([[25.]])
    """
    family = scalar_family(family, "The information")
    values, free = law_at(family, params, fixed, "params")
    return _positive(n, "n") * row_information(family, values, free, censoring, truncation)


def crlb(
    family: Any,
    params: Mapping[str, float],
    n: float,
    of: Any = None,
    *,
    fixed: Any = None,
    censoring: Pair = None,
    truncation: Pair = None,
) -> Any:
    """The least covariance that unbiased estimators can have. It takes the keywords of `information`.

    Args:
        of: A function of the parameters or the name of one, for its variance alone, or a dict of these.

    >>> round(th.crlb("normal", {"mu": 0, "sigma": 2}, 8, of=lambda sigma: sigma**2), 8)
    4.0
    """
    family = scalar_family(family, "The Cramér-Rao bound")
    values, free = law_at(family, params, fixed, "params")
    count = _positive(n, "n")
    cov = inverted(row_information(family, values, free, censoring, truncation), free)
    return bound_for(of, values, free, cov / count)


def sample_size(
    family: Any, params: Mapping[str, float], se: float | Mapping[str, float], of: Any = None, **scheme: Any
) -> int:
    """The fewest rows for which the bound allows this standard error. It takes the keywords of `crlb`.

    The MLE reaches the bound only as n grows, so confirm a small answer with `study`.

    Args:
        se: One number, for `of` or else for every free parameter, or a dict by name.

    >>> th.sample_size("exponential", {"rate": 2.0}, se=0.1)
    400
    """
    if not isinstance(se, Mapping):
        bound = crlb(family, params, 1, of, **scheme)
        variances = np.diag(bound) if of is None else list(bound.values()) if isinstance(bound, dict) else bound
        needed = np.max(variances) / _positive(se, "se") / _positive(se, "se")
    elif se and (of is None or isinstance(of, Mapping)):
        bounds = crlb(family, params, 1, {name: (of or {}).get(name, name) for name in se}, **scheme)
        needed = max(np.max(bounds[name]) / _positive(se[name], "se") / se[name] for name in se)
    else:
        raise DataError("Give se= as one number, or as a dict whose keys are parameters or names in of=.")
    if not needed < 1e300:
        raise DataError("No number of rows gives so small a standard error.")
    # An answer that is whole in exact arithmetic must not be rounded up by the quadrature's last digits.
    return max(math.ceil(needed - min(needed * 1e-9, 1e-3)), 1)


def expected_score(
    family: Any,
    truth: Mapping[str, float],
    at: Mapping[str, float],
    *,
    fixed: Any = None,
    censoring: Pair = None,
    truncation: Pair = None,
) -> Floats:
    """One row's mean score at `at` when the data come from `truth`, over the free parameters.

    The MLE heads for where this is 0. A parameter that `at` leaves out has its true value.

    >>> th.expected_score("exponential", {"rate": 2.0}, at={"rate": 1.0}).round(8)
    array([0.5])
    """
    family = scalar_family(family, "The expected score")
    true, free = law_at(family, truth, fixed, "truth")
    point, _ = law_at(family, true | numbers_for(family, at, "at"), names_in(fixed), "at")
    scheme, (low, high) = _scheme(family, true, censoring, truncation)
    with np.errstate(all="ignore"):
        ends, wider = (family.ends(**{k: np.float64(v) for k, v in p.items()}) for p in (true, point))
    if max(ends.low, low) < wider.low or min(ends.high, high) > wider.high:
        raise DataError(
            f"There is no expected score: the truth gives values in {ends}, and some are impossible "
            f"at the values in at=, where the support is {wider}."
        )
    return planned.mean_score(family, true, point, free, scheme)
