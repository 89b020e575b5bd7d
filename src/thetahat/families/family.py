"""What a family declares. Validation, censoring, derivatives and verdicts are written once, elsewhere."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from types import MappingProxyType
from typing import Any

import numpy as np

from thetahat.calculus.graph import Value
from thetahat.calculus.lanes import Lane
from thetahat.calculus.special import log1mexp
from thetahat.families import numeric
from thetahat.families.domains import Interval, Parameter, Units, real
from thetahat.families.summary import Summary

Params = dict[str, Any]


@dataclass(frozen=True, eq=False)
class Limit:
    """A law that a family tends to at an edge of its parameters."""

    family: Family
    values: Callable[..., Params]
    """From the limit's parameters to the values, perhaps infinite, that the family's own tend to."""
    rival: bool | Callable[[Summary, Params], Lane] = False
    """Whether it can be better than an interior peak, so that it must be tried on every fit.

    A function says so for the peak found, on an edge or not, from the family's own parameters there.
    """
    beyond: float | None = None
    """Set if it is a limit only of the law truncated to values above this."""


class Family:
    """A set of distributions, indexed by named parameters.

    Formulas take their parameters by name and are plain NumPy, so they serve floats, arrays and the
    tracer alike. They need hold only inside the support. A family gives `logpdf`, at least one
    tail, and `start`; the rest has a general, slower default.
    """

    name: str
    parameters: tuple[Parameter, ...]
    support: Interval = real
    """Every value that the data may take, whatever the parameters."""
    discrete = False
    multivariate = False
    """Whether a row is a vector or a label, and not one number."""
    period: float | None = None
    """The length of a full turn, if the values are angles."""
    closed_form = False
    """Whether `start` is the estimate itself when the data are complete."""
    kinks: str | None = None
    """The parameter, if any, whose likelihood has a corner at each data value."""
    spikes = False
    """Whether the likelihood is unbounded along a degenerate edge, which estimates ignore."""
    reports_spikes = False
    """Whether the verdict mentions a higher, degenerate fit that was set aside."""
    rough = False
    """Whether the maximum may lie on a wall that the usual search cannot follow."""
    dear_quantiles = False
    """Whether a quantile takes several numerical integrations for each value of the parameters."""
    derivatives = ""
    """How they are taken, where the result should say so."""
    assumed: Mapping[str, float] = MappingProxyType({})
    """Values that are fixed unless the user fixes them otherwise or bounds them."""
    limits: tuple[Limit, ...] = ()
    special_cases: tuple[Limit, ...] = ()
    """Members that have a maximum where their neighbours have a spike, tried if the user singles one out."""

    working: Family | None = None
    """The same laws in better parameters, for instance ones in which a limit is a plain edge.

    With `to_working` and `from_working` it supplies every formula that this family leaves out.
    A parameter with the same name in both must mean the same.
    """

    def to_working(self, *args: Any, **params: Any) -> Params:
        raise NotImplementedError

    def from_working(self, *args: Any, **params: Any) -> Params:
        raise NotImplementedError

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(parameter.name for parameter in self.parameters)

    @cached_property
    def constants(self) -> tuple[str, ...]:
        """The parameters that the user must give, such as a number of trials."""
        return tuple(parameter.name for parameter in self.parameters if parameter.known)

    @cached_property
    def shifts(self) -> bool:
        """Whether adding a constant to the data leaves them in the family."""
        return any(parameter.units is Units.LOCATION for parameter in self.parameters)

    @cached_property
    def scales(self) -> bool:
        """Whether multiplying the data by a constant leaves them in the family."""
        return any(parameter.units is not Units.NONE for parameter in self.parameters)

    @cached_property
    def may_doubt(self) -> bool:
        return self.working is not None or type(self).may_have_other_peaks is not Family.may_have_other_peaks

    @cached_property
    def has_aliases(self) -> bool:
        return type(self).canonical is not Family.canonical

    @cached_property
    def leading(self) -> str:
        """The parameter that a regression's main formula drives."""
        by_name = (name for name in ("mu", "loc", "p", "rate", "mean", "scale") if name in self.names)
        by_units = (parameter.name for parameter in self.parameters if parameter.units is not Units.NONE)
        return next(by_name, next(by_units, next(p.name for p in self.parameters if not p.known)))

    def __repr__(self) -> str:
        return f"{self.name}({', '.join(self.names)})"

    def __reduce_ex__(self, protocol: Any) -> Any:
        # Traced programs are cached by a family's identity, which a pickled copy would lose.
        from thetahat.families.registry import FAMILIES, as_family

        is_builtin = self.name in list(FAMILIES) and FAMILIES[self.name] is self
        return (as_family, (self.name,)) if is_builtin else super().__reduce_ex__(protocol)

    def current(self) -> Family:
        """This family, or a fresh one if variables that its formulas read have changed."""
        return self

    def law(self, params: Params) -> Any:
        """The member with these parameters, with the methods of a frozen SciPy distribution."""
        from thetahat.families.distribution import Distribution

        return Distribution(self, params)

    def holding(self, fixed: tuple[str, ...], bounded: tuple[str, ...]) -> Family:
        """The same family, with a `working` one to which these constraints carry over."""
        return self

    def suited_to(self, greatest: float) -> Family:
        """The same discrete family, in formulas that keep their digits for counts up to this size."""
        return self

    def check_fixed(self, fixed: Mapping[str, Any]) -> None:
        """Refuse fixed values that are each in their domain but impossible together."""

    # The law.

    def ends(self, *args: Any, **params: Any) -> Interval:
        """The support at these parameters."""
        return self.working.ends(**self.to_working(**params)) if self.working else self.support

    def logpdf(self, x: Value, /, *args: Any, **params: Any) -> Value:
        """The log density, or for a discrete family the log probability."""
        assert self.working, f"{self.name} gives no density"
        return self.working.logpdf(x, **self.to_working(**params))

    def logcdf(self, x: Value, /, *args: Any, **params: Any) -> Value:
        if self.working:
            return self.working.logcdf(x, **self.to_working(**params))
        return log1mexp(self.logsf(x, **params))

    def logsf(self, x: Value, /, *args: Any, **params: Any) -> Value:
        if self.working:
            return self.working.logsf(x, **self.to_working(**params))
        return log1mexp(self.logcdf(x, **params))

    def quantile(self, logp: Value, logq: Value, /, *args: Any, **params: Any) -> Value:
        """The value with log probability `logp` at or below it, and so `logq` above it."""
        if self.working:
            return self.working.quantile(logp, logq, **self.to_working(**params))
        return numeric.quantile(self, logp, logq, params)

    def mean(self, *args: Any, **params: Any) -> Value:
        if self.working:
            return self.working.mean(**self.to_working(**params))
        return numeric.moment(self, params, 1)

    def variance(self, *args: Any, **params: Any) -> Value:
        if self.working:
            return self.working.variance(**self.to_working(**params))
        return numeric.moment(self, params, 2, self.mean(**params))

    def draw(self, rng: np.random.Generator, count: Any, /, *args: Any, **params: Any) -> Any:
        if self.working:
            return self.working.draw(rng, count, **self.to_working(**params))
        return self._draw_by_inversion(rng, count, params)

    def _draw_by_inversion(self, rng: np.random.Generator, count: Any, params: Mapping[str, Any]) -> Any:
        logq = -rng.standard_exponential(count)
        return self.quantile(log1mexp(logq), logq, **params)

    def sample(self, size: Any, params: Mapping[str, Any], rng: Any = None) -> Any:
        """Random values. `rng` is a NumPy generator or a seed."""
        with np.errstate(all="ignore"):
            values = {name: np.asarray(value, dtype=float)[()] for name, value in params.items()}
            return np.asarray(self.draw(np.random.default_rng(rng), size, **values), dtype=float)[()]

    # The search. Data and parameters are in standard units here, and parameters are lanes.

    def start(self, data: Summary) -> Params:
        """A first guess at every parameter. Those in `data.known` are then put in their place."""
        assert self.working, f"{self.name} gives no start"
        return self.from_working(**self.working.start(data.replaced(data.x)))

    def condense(self, data: Summary) -> Sequence[float]:
        """One or two values that, sharing the weight equally, have the same likelihood as a single exact sample.

        It must be the same at all parameters, constants included. Most families have none.
        """
        return ()

    def may_have_other_peaks(self, data: Summary, params: Params) -> Lane:
        """Whether a peak here leaves room for a higher one, so that `restarts` and `scan` are tried."""
        return self.working is not None and self.working.may_doubt

    def restarts(self, data: Summary) -> Iterator[Params]:
        """Further guesses for a single sample, tried when the first leaves doubt."""
        if self.working:
            for params in self.working.restarts(data.replaced(data.x)):
                yield self.from_working(**params)

    def scan(self, data: Summary) -> tuple[str, Any] | None:
        """A parameter and values of it, between which its profile is searched when there is doubt."""
        return None

    def canonical(self, params: Params) -> Params | None:
        """The customary one among parameter values that mean the same law, if there are several."""
        return None

    def degenerate(self, data: Summary, params: Params) -> str | None:
        """If the search has ended on a spike and not at an estimate, what has happened, as a clause."""
        return None

    def irregular(self, params: Params) -> Lane:
        """Whether normal theory fails at these parameters, though they are an interior maximum."""
        return False

    irregularity = ""
    """Where `irregular` holds, as a clause."""

    def kink_information(self, *args: Any, **params: Any) -> Value:
        """One exact row's information about the parameter with kinks, where it is regular."""
        return np.nan
