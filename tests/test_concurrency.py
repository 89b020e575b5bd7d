"""Fits from several threads, after a fork, and in worker processes. Each runs anew, so that nothing is traced yet."""

import os
import subprocess
import sys

import pytest

OPENING = """
import sys, numpy as np, thetahat as th
rng = np.random.default_rng(0)
x, large = rng.gamma(3, size=200), rng.gamma(3, size=400_000)
censored = th.Censored.right(np.minimum(x, 5), event=x < 5)
"""


def run(tmp_path, script):
    (tmp_path / "script.py").write_text(OPENING + script)
    done = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True, timeout=200)
    assert done.returncode == 0, done.stderr


def test_threads_that_trace_at_once_agree_with_one(tmp_path):
    run(
        tmp_path,
        """
from concurrent.futures import ThreadPoolExecutor
sys.setswitchinterval(1e-5)
def work(job):
    data, family = job
    fit = th.fit(data, family)
    return [fit.loglik, *fit.se.values(), *(fit.quantile(0.1).confint() if data is censored else ())]
jobs = [(data, family) for family in ("gev", "gamma", "weibull") for data in (x, censored, large) for _ in range(4)]
with ThreadPoolExecutor(6) as pool:
    together = list(pool.map(work, jobs))
for found, job in zip(together, jobs):
    np.testing.assert_allclose(found, work(job), rtol=1e-7)
""",
    )


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_fits_after_its_parent_used_threads(tmp_path):
    run(
        tmp_path,
        """
import multiprocessing
def loglik(_):
    return th.fit(large, "weibull", engine="numba").loglik
expected = loglik(0)
with multiprocessing.get_context("fork").Pool(2) as pool:
    assert pool.map(loglik, range(4)) == [expected] * 4
""",
    )


def test_results_travel_to_workers_and_back(tmp_path):
    run(
        tmp_path,
        """
import multiprocessing
def intervals(result):
    return result, str(result)
if __name__ == "__main__":
    @th.family(rate=th.positive, support=th.positive)
    def waiting(x, rate):
        return np.log(rate) - rate * x
    results = [
        th.fit(censored, "weibull"),
        th.fit(x, th.shifted("gamma")),
        th.fit(x, waiting),
        th.maximize(lambda mu: -((x - mu) ** 2) / 2, {"mu": 0.0}),
        th.regress({"y": x, "t": np.arange(200.0)}, "y ~ t", "gamma"),
        th.fit_groups(x.reshape(4, 50), "weibull"),
        th.compare(x, ["gamma", "weibull"]),
    ]
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        for result, (returned, text) in zip(results, pool.map(intervals, results)):
            assert text == str(result) == str(returned)
""",
    )
