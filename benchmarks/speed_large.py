"""Rows beyond memory, on a cluster and on a GPU. The files are made in a temporary folder, and deleted.

`python benchmarks/speed_large.py` prints the peak memory of a fit at two sizes, and the gain from a second worker.
"""

import importlib.util
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from harness import PEAK_MEMORY, Job, duration, measure

import thetahat as th

ROWS, FILES = 100_000_000, 10
GEV = {"loc": 10.0, "scale": 2.0, "shape": 0.1}

_SCAN = """
import sys, thetahat as th
th.fit(th.scan(sys.argv[1], "x"), "gev")
print(round(peak_megabytes()))
"""


def _write(folder, family, params):
    for part in range(FILES):
        x = th.FAMILIES[family].sample(ROWS // FILES, params, part)
        pq.write_table(pa.table({"x": x}), Path(folder) / f"{part}.parquet")


def _read_once(folder):
    pq.read_table(folder, columns=["x"])["x"].to_numpy()


def _scan_job(folder, family):
    def loaded():
        return th.fit(pq.read_table(folder, columns=["x"])["x"].to_numpy(), family).loglik

    return Job(
        f"{family} on {ROWS:,} rows of Parquet",
        lambda: th.fit(th.scan(folder, "x"), family).loglik,
        {"reading the column once": (lambda: _read_once(folder), 1 / 3), "reading it, then th.fit": (loaded, None)},
    )


def _by_jax(x):
    """Newton's method on a compiled GEV likelihood, from the Gumbel's moment estimates."""
    import jax
    import jax.numpy as jnp

    jax.config.update("jax_enable_x64", True)

    def loglik(p, x):
        log_t = -jnp.log1p(p[2] * (x - p[0]) * jnp.exp(-p[1])) / p[2]
        return jnp.sum((1 + p[2]) * log_t - jnp.exp(log_t) - p[1])

    @jax.jit
    def step(p, x):
        value, slope = jax.value_and_grad(loglik)(p, x)
        change = jnp.linalg.solve(jax.jacfwd(jax.jacfwd(loglik))(p, x), slope)
        return p - change, value, -slope @ change

    x = jnp.asarray(x)

    def fit():
        scale = x.std() * 0.78
        p, gain = jnp.array([x.mean() - 0.577 * scale, jnp.log(scale), 0.05]), np.inf
        while abs(gain) > 1e-14 * len(x):
            p, value, gain = step(p, x)
        return float(value)

    return fit


def _gpu_jobs():
    if not importlib.util.find_spec("cupy") or not importlib.import_module("cupy").is_available():
        print("No GPU: its job is skipped.")
        return
    x = th.FAMILIES["gev"].sample(ROWS, GEV, 0)
    resident = importlib.import_module("cupy").asarray(x)
    peers = {"Numba engine (set THETAHAT_THREADS=2)": (lambda: th.fit(x, "gev", engine="numba").loglik, 20)}
    if importlib.util.find_spec("jax") and importlib.import_module("jax").default_backend() == "gpu":
        peers["JAX jit + Newton"] = _by_jax(x), 2
    yield Job(f"gev on {ROWS:,} rows on a GPU", lambda: th.fit(resident, "gev").loglik, peers)


def jobs():
    for family, params in (("weibull", {"shape": 1.7, "scale": 3.0}), ("gev", GEV)):
        with tempfile.TemporaryDirectory() as folder:
            _write(folder, family, params)
            yield _scan_job(folder, family)
    yield from _gpu_jobs()


def _seconds_on(workers, folder):
    """For the files, and for an array that the workers hold."""
    import dask.array as da
    from distributed import Client, wait

    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with Client(n_workers=workers, **options):
        on_files = measure(lambda: th.fit(th.scan(folder, "x"), "gev").loglik).seconds
        x = da.random.default_rng(0).gumbel(10, 2, ROWS, chunks=ROWS // 24).persist()
        wait(x)
        return on_files, measure(lambda: th.fit(x, "gev").loglik).seconds


def main():
    with tempfile.TemporaryDirectory() as folder:
        _write(folder, "gev", GEV)
        th.fit(th.scan(Path(folder) / "0.parquet", "x"), "gev")  # Any compiling is done here.
        for rows, path in ((ROWS // FILES, Path(folder) / "0.parquet"), (ROWS, folder)):
            command = [sys.executable, "-c", PEAK_MEMORY + _SCAN, str(path)]
            print(f"{rows:,} rows: {int(subprocess.check_output(command))} MB at the peak")
        times = [_seconds_on(workers, folder) for workers in (1, 2)]
    for name, one, two in zip(("Parquet files", "a Dask array"), *times, strict=True):
        print(f"{name}: {duration(one)} on one worker, {duration(two)} on two: {one / two:.2f} times")


if __name__ == "__main__":
    main()
