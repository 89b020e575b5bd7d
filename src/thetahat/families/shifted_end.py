"""A family with one end of its support as a parameter, in place of its scale or location.

Where the density does not vanish at that end, the likelihood of censored rows has a corner wherever the end
meets a row's limit. In the family's own parameters such a corner lies aslant, and a climb stalls on it.
"""

from dataclasses import replace
from functools import cache

from thetahat.calculus.graph import Value
from thetahat.calculus.lanes import Lane
from thetahat.families.domains import Interval, Parameter, Units, real
from thetahat.families.family import Family, Limit, Params
from thetahat.families.summary import Summary


class ByEnd(Family):
    kinks = "end"

    def __init__(self, base: Family, side: int, replaced: str) -> None:
        self._base, self._side, self._replaced = base, ("low", "high")[side], replaced
        self.name, self.support = f"{base.name} (by its {('lower', 'upper')[side]} end)", base.support
        self.spikes, self.irregularity = base.spikes, base.irregularity
        self._location = next((p.name for p in base.parameters if p.units is Units.LOCATION), None)
        end = Parameter("end", real, Units.LOCATION if base.shifts else Units.SCALE)
        self.parameters = (*(p for p in base.parameters if p.name != replaced), end)

    def own(self, **params: Value) -> Params:
        end = getattr(self._base.ends(**params), self._side)
        return {name: value for name, value in params.items() if name != self._replaced} | {"end": end}

    def public(self, end: Value, **params: Value) -> Params:
        if self._replaced == self._location:
            return params | {self._replaced: end - self.own(**params, **{self._replaced: 0.0})["end"]}
        standard = params | {self._replaced: 1.0} | ({self._location: 0.0} if self._location else {})
        distance = end - params[self._location] if self._location else end
        return params | {self._replaced: distance / self.own(**standard)["end"]}

    def ends(self, **params: Value) -> Interval:
        return replace(self._base.ends(**self.public(**params)), **{self._side: params["end"]})

    def logpdf(self, x: Value, /, **params: Value) -> Value:
        return self._base.logpdf(x, **self.public(**params))

    def logcdf(self, x: Value, /, **params: Value) -> Value:
        return self._base.logcdf(x, **self.public(**params))

    def logsf(self, x: Value, /, **params: Value) -> Value:
        return self._base.logsf(x, **self.public(**params))

    def quantile(self, logp: Value, logq: Value, /, **params: Value) -> Value:
        return self._base.quantile(logp, logq, **self.public(**params))

    def start(self, data: Summary) -> Params:
        return self.own(**self._base.start(data))

    def may_have_other_peaks(self, data: Summary, params: Params) -> Lane:
        return True

    def degenerate(self, data: Summary, params: Params) -> str | None:
        return self._base.degenerate(data, self.public(**params))

    def irregular(self, params: Params) -> Lane:
        return self._base.irregular(self.public(**params))


@cache
def by_end(base: Family, side: int, constrained: tuple[str, ...]) -> Limit | None:
    """The family by its lower (side 0) or upper (side 1) end, if a single scale and location place that."""
    scales = [p.name for p in base.parameters if p.units is Units.SCALE]
    others = [p.units for p in base.parameters if p.units not in (Units.SCALE, Units.NONE)]
    if len(scales) != 1 or others not in ([], [Units.LOCATION]) or base.kinks or "end" in base.names:
        return None
    for name in (*scales, *(p.name for p in base.parameters if p.units is Units.LOCATION)):
        if name not in constrained:
            law = ByEnd(base, side, name)
            return Limit(law, law.public)
    return None
