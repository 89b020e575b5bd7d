"""What the tests of partitioned data share."""

from itertools import pairwise

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import thetahat as th


def life_table(rows, seed=0):
    """Lives with every kind of column, sorted by the life, as files often are."""
    rng = np.random.default_rng(seed)
    load, site = rng.normal(size=rows), rng.choice(["a", "b", "c"], rows)
    hours = 100 * rng.weibull(1.7, rows) * np.exp(0.3 * load + 0.2 * (site == "b"))
    columns = {
        "hours": hours,
        "failed": (rng.random(rows) < 0.7) & (hours < 180),
        "entry": hours * rng.random(rows) * (hours > 50),
        "until": np.where(hours < 150, np.ceil(hours / 10) * 10, np.inf),
        "count": rng.integers(0, 4, rows),
        "trials": (trials := rng.integers(1, 30, rows)),
        "hits": rng.binomial(trials, 0.3),
        "load": load,
        "site": site,
        "unit": rng.integers(0, rows // 40, rows),
    }
    return pd.DataFrame(columns).sort_values("hours", ignore_index=True)


def uneven_parts(table):
    """Partitions of very different sizes, some of them empty."""
    cuts = [0, 0, 1, len(table) // 50, len(table) // 2, len(table) // 2, len(table) - 3, len(table), len(table)]
    return [table.iloc[first:last] for first, last in pairwise(cuts)]


def as_files(table, folder, suffix):
    for number, part in enumerate(uneven_parts(table)):
        path = folder / f"part-{number}.{suffix}"
        part.to_parquet(path, index=False) if suffix == "parquet" else part.to_csv(path, index=False)
    return th.scan(folder / f"*.{suffix}")


def as_dask(table):
    return dd.from_delayed([dask.delayed(part, pure=False) for part in uneven_parts(table)], meta=table.iloc[:0])


def assert_same(found, wanted, intervals=False):
    assert (found.status, list(found.params), found.n) == (wanted.status, list(wanted.params), pytest.approx(wanted.n))
    assert found.loglik == pytest.approx(wanted.loglik, rel=1e-11)
    assert found._result.counts == pytest.approx(wanted._result.counts)
    for name in wanted.free:
        assert found.params[name] == pytest.approx(wanted.params[name], rel=1e-9)
        # A fit of few rows in memory takes its curvature one negligible step short of the peak.
        assert found.se[name] == pytest.approx(wanted.se[name], rel=1e-6, nan_ok=True)
    if intervals:
        limits = [np.array(list(fit.confint().values())) for fit in (found, wanted)]
        assert limits[0] == pytest.approx(limits[1], rel=1e-9)
