"""Fisher information, the Cramér-Rao bound, and what follows from them before there are any data."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from thetahat.data.columns import as_numbers
from thetahat.engines.table import Floats
from thetahat.errors import DataError, unknown_name
from thetahat.families.family import Family, Params
from thetahat.families.registry import as_family
from thetahat.theory.arguments import as_target, law_at, numbers_for
from thetahat.theory.experiment import Experiment
from thetahat.theory.fisher import Fisher, independent_rows
from thetahat.theory.observation import Limits, Observation
from thetahat.theory.slopes import slopes

if TYPE_CHECKING:
    from thetahat.theory.vectors import VectorLaw


def _positive(value: Any, name: str) -> float:
    number = as_numbers(value, name)
    if number.ndim or not 0 < number < math.inf:
        raise DataError(f"{name} must be one number above 0, not {value!r}.")
    return float(number)


def _vector_law(family: Family, params: Any, fixed: Any, option: str, observation: Observation) -> "VectorLaw":
    from thetahat.theory.vectors import VectorLaw

    if not observation.is_complete:
        raise DataError(f"{family.name} takes complete rows: censoring, truncation and bins are for single numbers.")
    return VectorLaw(family, params, fixed, option)


def _fisher(family: Any, params: Any, fixed: Any, observation: Observation) -> Fisher:
    family = as_family(family).current()
    if family.multivariate:
        return _vector_law(family, params, fixed, "params", observation).fisher()
    return Experiment(family, *law_at(family, params, fixed, "params"), observation).fisher()


def variance_bound(of: Any, params: Params, free: tuple[str, ...], root: Floats) -> Any:
    """That of a parameter's name, a function, or a dict of them. `root @ root.T` is the bound on `free`."""
    if isinstance(of, Mapping):
        return {name: variance_bound(each, params, free, root) for name, each in of.items()}
    if isinstance(of, str):
        if of not in free:
            raise unknown_name("free parameter in of=:", of, free)
        return float(np.square(root[free.index(of)]).sum())
    target = as_target(of, params)
    params = {name: np.asarray(value)[()] for name, value in params.items()}
    if not np.isfinite(as_numbers(target(params), "the value of the function in of=")).all():
        raise DataError("The function in of= has no finite value at these parameters.")
    variance = np.square(slopes(target, params, free) @ root).sum(-1)
    return variance if variance.ndim else float(variance)


@np.errstate(all="ignore")
def information(
    family: Any,
    params: Mapping[str, Any],
    n: float = 1,
    *,
    fixed: Any = None,
    censoring: Limits = None,
    truncation: Limits = None,
    bins: Any = None,
) -> Floats:
    """The expected Fisher information in n rows, over the free parameters in the family's order.

    Of weights or probabilities that sum to 1, the last is left out.

    Args:
        fixed: The known parameters: a dict of values, or names whose values are in `params`.
        censoring: Values up to the lower limit, or above the upper, will be known only to be there.
        truncation: Only values above the lower limit and up to the upper will be seen at all.
        bins: Edges, such as times of inspection. Only the bin that a value falls in will be known.

    >>> th.information("exponential", {"rate": 2.0}, n=100).round(8)
    array([[25.]])
    """
    count, observation = _positive(n, "n"), Observation.checked(censoring, truncation, bins)
    return count * _fisher(family, params, fixed, observation).information()


@np.errstate(all="ignore")
def crlb(
    family: Any,
    params: Mapping[str, Any],
    n: float,
    of: Any = None,
    *,
    fixed: Any = None,
    censoring: Limits = None,
    truncation: Limits = None,
    bins: Any = None,
) -> Any:
    """The least covariance that unbiased estimators can have. It takes the keywords of `information`.

    Args:
        of: A function of the parameters or the name of one, for its variance alone, or a dict of these.

    >>> round(th.crlb("normal", {"mu": 0, "sigma": 2}, 8, of=lambda sigma: sigma**2), 8)
    4.0
    """
    count, observation = _positive(n, "n"), Observation.checked(censoring, truncation, bins)
    fisher = _fisher(family, params, fixed, observation)
    root = fisher.root_of_bound() / math.sqrt(count)
    if of is not None:
        return variance_bound(of, fisher.params, fisher.free, root)
    root = root[independent_rows(fisher.slopes)]
    return root @ root.T


def sample_size(
    family: Any, params: Mapping[str, Any], se: float | Mapping[str, float], of: Any = None, **scheme: Any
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


@np.errstate(all="ignore")
def expected_score(
    family: Any,
    truth: Mapping[str, Any],
    at: Mapping[str, Any],
    *,
    fixed: Any = None,
    censoring: Limits = None,
    truncation: Limits = None,
    bins: Any = None,
) -> Floats:
    """One row's mean score at `at` when the data come from `truth`, over the free parameters.

    The MLE heads for where this is 0. A parameter that `at` leaves out has its true value.

    >>> th.expected_score("exponential", {"rate": 2.0}, at={"rate": 1.0}).round(8)
    array([0.5])
    """
    family, observation = as_family(family).current(), Observation.checked(censoring, truncation, bins)
    if family.multivariate:
        law = _vector_law(family, truth, fixed, "truth", observation)
        point = {**truth, **(fixed if isinstance(fixed, Mapping) else {}), **at} if isinstance(at, Mapping) else at
        return law.mean_score(_vector_law(family, point, None, "at", observation).params)
    true, free = law_at(family, truth, fixed, "truth")
    point, _ = law_at(family, true | numbers_for(family, at, "at"), None, "at")
    return Experiment(family, true, free, observation).mean_score(point)
