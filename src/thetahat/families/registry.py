"""Families by name."""

from collections.abc import Iterator, Mapping
from functools import cache
from importlib import import_module
from typing import Any

from thetahat.errors import DataError, unknown_name
from thetahat.families.family import Family

_FILES = {
    "normal": "normal",
    "lognormal": "normal",
    "half_normal": "half_normal",
    "skew_normal": "skew_normal",
    "exgaussian": "exgaussian",
    "student_t": "student_t",
    "cauchy": "cauchy",
    "logistic": "logistic",
    "laplace": "laplace",
    "johnson_su": "johnson_su",
    "uniform": "uniform",
    "triangular": "triangular",
    "beta": "beta",
    "von_mises": "von_mises",
    "exponential": "exponential",
    "gamma": "gamma",
    "inverse_gamma": "inverse_gamma",
    "generalized_gamma": "generalized_gamma",
    "weibull": "weibull",
    "frechet": "frechet",
    "loglogistic": "logistic",
    "gompertz": "gompertz",
    "inverse_gaussian": "inverse_gaussian",
    "birnbaum_saunders": "birnbaum_saunders",
    "rayleigh": "rayleigh",
    "rice": "rice",
    "nakagami": "nakagami",
    "pareto": "pareto",
    "lomax": "lomax",
    "burr": "burr",
    "gumbel": "gumbel",
    "gev": "extremes",
    "gpd": "extremes",
    "pearson3": "pearson3",
    "bernoulli": "binomial",
    "binomial": "binomial",
    "beta_binomial": "beta_binomial",
    "poisson": "poisson",
    "geometric": "geometric",
    "negative_binomial": "poisson",
    "zipf": "zipf",
    "logseries": "logseries",
    "discrete_uniform": "discrete_uniform",
    "categorical": "categorical",
    "multivariate_normal": "multivariate_normal",
    "multivariate_t": "multivariate_t",
    "dirichlet": "dirichlet",
}


@cache
def _builtin(name: str) -> Family:
    family: Family = getattr(import_module(f"thetahat.families.builtin.{_FILES[name]}"), name)
    return family


class _Registry(Mapping[str, Family]):
    """Imports a family's file when it is first asked for, so that start-up pays for none of them."""

    def __getitem__(self, name: str) -> Family:
        return _builtin(name)

    def __iter__(self) -> Iterator[str]:
        return iter(_FILES)

    def __len__(self) -> int:
        return len(_FILES)

    def __repr__(self) -> str:
        return f"FAMILIES({', '.join(self)})"


FAMILIES: Mapping[str, Family] = _Registry()


def as_family(family: Any) -> Family:
    """The family that a name, a `Family` or a `scipy.stats` distribution stands for."""
    if isinstance(family, str):
        if family not in _FILES:
            raise unknown_name("family", family, _FILES)
        return _builtin(family)
    if isinstance(family, Family):
        return family
    if type(family).__module__.startswith("scipy.stats") or hasattr(family, "shapes"):
        from thetahat.families.scipy_laws import adapt

        return adapt(family)
    raise DataError(
        "A family is a name such as 'weibull', a th.Family or a scipy.stats distribution, "
        f"not a {type(family).__name__}."
    )
