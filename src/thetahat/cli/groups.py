"""The results of `thetahat fit --by`: a row for each group."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

import thetahat as th
from thetahat.cli.output import reworded
from thetahat.cli.sample import Sample
from thetahat.fitting.group_quantiles import group_quantiles
from thetahat.report import text
from thetahat.report.digits import count
from thetahat.report.export import as_records
from thetahat.report.sheet import METHODS, GroupEstimates, Sheet, cells

# Profiles take milliseconds a group. Past these sizes that is a wait, and the default is Wald.
_MOST_PROFILED_GROUPS, _MOST_PROFILED_ROWS = 2000, 500_000
_MOST_PRINTED, _MOST_EXPLAINED = 50, 10
_PARTS = ("", "_se", "_low", "_high")


class GroupTable:
    """Each group's estimates with their intervals. It prints as text, and `columns()` is what `--output` writes."""

    def __init__(
        self,
        fits: th.Fits,
        family: th.Family,
        sample: Sample,
        level: float,
        method: str | None,
        quantiles: Sequence[float],
    ) -> None:
        if method is None:
            is_quick = len(fits) <= _MOST_PROFILED_GROUPS and sample.source.counts()[0] <= _MOST_PROFILED_ROWS
            method = "profile" if is_quick else "wald"
        self._fits, self._family, self._level = fits, family, level
        self._method = None if method == "none" else method
        plain = fits.columns()
        self._keys = dict(list(plain.items())[: len(sample.by or ())])
        worded = {message: reworded(sample.source.with_rows(message)) for message in set(plain["message"])}
        self._messages = [worded[message] for message in plain["message"]]
        self._require_an_estimate()

        none = np.full((2, len(fits)), np.nan)
        limits = fits.confint(level, self._method) if self._method else dict.fromkeys(fits.free, none)
        self._estimates = {name: (fits.params[name], fits.se[name], *limits[name]) for name in fits.free}
        for q in quantiles:
            self._estimates[f"quantile({q:.10g})"] = tuple(group_quantiles(fits, family, q, level, self._method))

    def _require_an_estimate(self) -> None:
        if np.isnan(self._fits.loglik).all():
            error = th.DataError if (self._fits.status == th.Status.INVALID).all() else th.NoMaximumError
            raise error(f"No group has an estimate. For {self._label(0)}: {self._messages[0]}")

    def _label(self, index: int) -> str:
        parts = (str(column[index]) for column in self._keys.values())
        return ", ".join(part if part.isprintable() else repr(part) for part in parts)

    def estimates(self) -> GroupEstimates:
        return GroupEstimates(self._estimates, self._level, self._method)

    def columns(self) -> dict[str, Any]:
        fits = self._fits
        results: dict[str, Any] = {"n": fits.n if (fits.n % 1).any() else fits.n.astype(int), "status": fits.status}
        for name, numbers in self._estimates.items():
            parts = _PARTS if self._method else _PARTS[:2]
            results |= {name + part: values for part, values in zip(parts, numbers, strict=False)}
        results |= {name: values for name, values in fits.params.items() if name not in fits.free}
        results |= {"loglik": fits.loglik, "message": self._messages}
        return {f"key_{name}" if name in results else name: keys for name, keys in self._keys.items()} | results

    def to_dict(self) -> dict[str, Any]:
        columns = {name: np.asarray(cells, dtype=object).tolist() for name, cells in self.columns().items()}
        intervals = {"level": self._level, "method": self._method}
        by = list(columns)[: len(self._keys)]
        return {"family": self._family.name, "by": by, "intervals": intervals, "groups": as_records(columns)}

    def __str__(self) -> str:
        return text.laid_out(self.sheet(_MOST_PRINTED), left=2)

    def sheet(self, most: int) -> Sheet:
        """The first `most` groups, and the message of some that have no plain maximum."""
        fits = self._fits
        verdicts = ", ".join(f"{count(n)} {status}" for status, n in Counter(fits.status.tolist()).most_common())
        title = f"{self._family.name} fitted to {count(len(fits))} group{'s' * (len(fits) != 1)}: {verdicts}"
        spread = f"{100 * self._level:.6g}% interval" if self._method else "std. error"
        rows = [[", ".join(self._keys), "status", "n", *(cell for name in self._estimates for cell in (name, spread))]]
        for i in range(min(len(fits), most)):
            rows.append([self._label(i), str(fits.status[i]), count(fits.n[i])])
            for name, numbers in self._estimates.items():
                _, value, error, limits = cells(name, *(float(values[i]) for values in numbers))
                rows[-1] += [value, limits if self._method else error]
        footer = [f"... and {count(len(fits) - most)} more. --output and --json give them all."] * (len(fits) > most)
        footer += [f"Intervals: {METHODS[self._method]}."] if self._method else []
        return Sheet(title, [], rows, footer + self._explanations())

    def _explanations(self) -> list[str]:
        unusual = np.flatnonzero(self._fits.status != th.Status.MAXIMUM)
        lines = [f"{self._label(i)}: {self._messages[i]}" for i in unusual[:_MOST_EXPLAINED]]
        if len(unusual) > _MOST_EXPLAINED:
            lines.append(f"{count(len(unusual) - _MOST_EXPLAINED)} more groups have a message in --output and --json.")
        return lines
