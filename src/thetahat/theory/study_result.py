"""The figures of a simulation study."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from thetahat.data.columns import as_numbers
from thetahat.engines.table import Floats
from thetahat.errors import DataError
from thetahat.report import html, text
from thetahat.report.digits import count, rounded
from thetahat.report.record import strict
from thetahat.report.sheet import Sheet
from thetahat.theory.replicates import Plan
from thetahat.theory.tally import Tally

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Key = tuple[str, int, str]
"""An estimator, a sample size and a parameter."""


class Study:
    """A row for each estimator, sample size and parameter. `study["ml", 20, "rate"]` is one, as a dict."""

    def __init__(
        self, plan: Plan, reps: int, tallies: dict[Key, Tally], bounds: dict[str, float], notes: list[str]
    ) -> None:
        self.family, self.truth, self.reps, self.level = plan.family.name, plan.truth, reps, plan.level
        self.notes, self._tallies = notes, tallies
        values = (f"{name} = {value:g}" + " (known)" * (name in plan.known) for name, value in plan.truth.items())
        law = ", ".join([f"{self.family} at {', '.join(values)}", *plan.observation.describe()])
        self.title = f"{law}: {count(reps)} replicates"
        self._rows: dict[Key, dict[str, Any]] = {}
        for (estimator, n, name), tally in tallies.items():
            self._rows[estimator, n, name] = {
                "estimator": estimator,
                "n": n,
                "parameter": name,
                "truth": plan.true_values[name],
                **tally.figures(bounds.get(name, math.nan) / n),
                "interval": plan.interval_for(name) if tally.intervals else None,
                "failed": reps - tally.count,
            }

    @property
    def rows(self) -> list[dict[str, Any]]:
        return [dict(row) for row in self._rows.values()]

    def __getitem__(self, key: Key) -> dict[str, Any]:
        return dict(self._rows[key])

    def __iter__(self) -> Iterator[Key]:
        return iter(self._rows)

    def miss_probability(self, eps: float) -> dict[Key, float]:
        """The share of estimates further than `eps` from the truth, among each row's first 100,000."""
        if (distance := as_numbers(eps, "eps")).ndim or not distance >= 0:
            raise DataError(f"eps must be one number of at least 0, not {eps!r}.")
        return {
            key: float((abs(tally.errors) > distance).mean()) if tally.count else math.nan
            for key, tally in self._tallies.items()
        }

    @np.errstate(all="ignore")
    def standardised_errors(self) -> dict[Key, Floats]:
        """Each row's first 100,000 errors over the root of its bound, or failing that, of its variance."""
        return {key: tally.standardised(self._rows[key]["crlb"]) for key, tally in self._tallies.items()}

    def plot(self, *, ax: Any = None) -> "Figure":
        """For each parameter: the bias, the mean squared error against the bound, and the errors against the normal."""
        from thetahat.report.plots.study import study_figure

        return study_figure(self.title, self.rows, self.standardised_errors(), ax)

    def columns(self) -> dict[str, list[Any]]:
        rows = self.rows
        return {name: [row[name] for row in rows] for name in rows[0]}

    def to_pandas(self) -> Any:
        import pandas as pd

        return pd.DataFrame(self.columns())

    def to_polars(self) -> Any:
        import polars as pl

        return pl.DataFrame(self.columns())

    def to_dict(self) -> dict[str, Any]:
        fields = ("family", "truth", "reps", "level", "rows", "notes")
        return {name: strict(getattr(self, name)) for name in fields}

    def _table(self) -> list[list[str]]:
        figures = ("bias", "variance", "mse", "crlb", "efficiency", "coverage")
        lines = [["parameter", "estimator", "n", *figures, "failed"]]
        order = list(dict.fromkeys(name for _, _, name in self))
        for row in sorted(self.rows, key=lambda row: (order.index(row["parameter"]), row["n"])):
            errors = row | {"crlb_se": row["crlb"] / 100}
            numbers = [rounded(row[name], errors[f"{name}_se"]) for name in figures]
            lines.append([row["parameter"], row["estimator"], count(row["n"]), *numbers, count(row["failed"])])
        return lines

    def _footer(self) -> list[str]:
        kinds = {row["interval"]: None for row in self.rows if row["interval"]}
        names = " and ".join({"profile": "profile likelihood", "wald": "Wald"}[kind] for kind in kinds)
        coverage = f" Coverage is of {100 * self.level:g}% {names} intervals." * bool(kinds)
        lines = [f"The last two digits are within Monte Carlo error.{coverage}"]
        if any(row["failed"] for row in self.rows):
            lines.append("A replicate without an estimate is counted as failed, and left out of the other figures.")
        if any(row["mse"] == math.inf for row in self.rows):
            lines.append("Some estimates are infinite, so their moments are too. See miss_probability instead.")
        return lines

    def _sheet(self) -> Sheet:
        return Sheet(self.title, self.notes, self._table(), self._footer())

    def __repr__(self) -> str:
        return text.laid_out(self._sheet(), left=2)

    def _repr_html_(self) -> str:
        return html.laid_out(self._sheet())
