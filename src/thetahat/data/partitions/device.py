"""CuPy arrays. Plain values stay on the GPU; what it cannot do itself is fetched a slice at a time."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from thetahat.data.gather import checked
from thetahat.data.partitions import survey
from thetahat.data.partitions.excerpt import Excerpt
from thetahat.data.partitions.rows import Rows
from thetahat.data.partitions.source import Outcome, Source, Work, counted_from
from thetahat.data.partitions.thinning import spread_evenly
from thetahat.data.sample import Sample
from thetahat.engines.cuda import require_gpu
from thetahat.errors import DataError

_SLICE_ROWS = 1 << 22


@dataclass(frozen=True)
class DeviceSource(Source):
    columns: list[Any]

    def map(self, work: Work[Outcome]) -> Iterator[Outcome]:
        if len(lengths := {len(column) for column in self.columns}) > 1:
            raise DataError(f"The CuPy arrays have {' and '.join(map(str, sorted(lengths)))} rows.")
        for first in range(0, rows := lengths.pop(), _SLICE_ROWS):
            fetched = [column[first : first + _SLICE_ROWS].get() for column in self.columns]
            try:
                yield work(fetched, len(fetched[0]) / rows)
            except DataError as error:
                raise counted_from(error, first, "index") from None

    def excerpt(self, sample_of: Callable[[list[Any]], Sample]) -> Excerpt | None:
        """One that leaves the rows where they are, if they are many plain measurements with no fault."""
        (values, *others), cupy = self.columns, require_gpu()
        if others or values.ndim != 1 or (count := len(values)) <= survey.EXCERPT_ROWS:
            return None
        values = cupy.ascontiguousarray(values, dtype=np.float64)
        extent = float(values.min()), float(values.max())
        picked = np.concatenate((extent, values[spread_evenly(count, survey.EXCERPT_ROWS)].get()))
        try:
            sample = checked(sample_of([picked]))
        except DataError:
            return None
        # Whole numbers are better tallied. A sample that lost or changed rows has no twin on the device.
        if not sample.is_exact or not np.array_equal(sample.lower, picked) or (picked == np.floor(picked)).all():
            return None
        weights = np.concatenate(([1.0, 1.0], np.full(len(picked) - 2, (count - 2) / (len(picked) - 2))))
        resident = Sample(values, values, None, sample.window, _extent=extent)
        return Excerpt.of(replace(sample, weights=weights), Rows(self, sample_of, count, float(count), resident))
