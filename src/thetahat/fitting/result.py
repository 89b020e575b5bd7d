"""The object that every fit returns."""

from typing import Any

from thetahat.engines.table import Floats
from thetahat.errors import DataError
from thetahat.estimate.result import Result, Status
from thetahat.families.distribution import Distribution
from thetahat.families.family import Family, Params


class Fit:
    """An estimate, with its verdict and its uncertainty. `print(fit)` gives a summary."""

    __slots__ = ("_result", "_task")

    def __init__(self, result: Result, task: Any = None) -> None:
        self._result = result
        self._task = task

    @property
    def params(self) -> Params:
        """Every parameter by name, the fixed ones included."""
        return dict(self._result.params)

    @property
    def se(self) -> Params:
        """The standard error of each estimated parameter; NaN where normal theory does not apply."""
        return dict(self._result.se)

    @property
    def free(self) -> tuple[str, ...]:
        """The estimated parameters, in the order of `cov`."""
        return self._result.free

    @property
    def cov(self) -> Floats:
        """The covariance of the estimates, from the observed information."""
        return self._result.cov.copy()

    @property
    def loglik(self) -> float:
        """The log-likelihood, with no constant dropped and no penalty included."""
        return self._result.loglik

    @property
    def aic(self) -> float:
        return self._result.aic

    @property
    def aicc(self) -> float | None:
        return self._result.aicc

    @property
    def bic(self) -> float | None:
        return self._result.bic

    @property
    def n(self) -> float | None:
        """The number of observations: the sum of the weights."""
        n = self._result.n
        return int(n) if n is not None and float(n).is_integer() else n

    @property
    def status(self) -> Status:
        return self._result.status

    @property
    def message(self) -> str:
        """The verdict, as a sentence."""
        return self._result.message

    @property
    def maximizers(self) -> list[Params]:
        """Every separate global maximum, or the two ends of a level stretch."""
        return [dict(params) for params in self._result.maximizers] or [self.params]

    @property
    def family(self) -> Family | None:
        return self._result.family

    @property
    def distribution(self) -> Distribution:
        """The fitted law. Where a limit wins, it is the limit law."""
        law = self._result.limit or self._result
        if law.family is None:
            raise DataError("This fit is not of a family, so it has no distribution.")
        return Distribution(law.family, law.params)

    def __repr__(self) -> str:
        return f"<Fit of {self._result.name}: {self.status}, {self.params}>"
