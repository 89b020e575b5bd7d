"""A real cluster of worker processes, on loopback."""

import json
import os
import signal

import dask.array as da
import numpy as np
import pytest
from distributed import Client, LocalCluster
from partitioned import as_dask, as_files, assert_same, life_table

import thetahat as th
from thetahat.cli import main

pytestmark = pytest.mark.usefixtures("small_limits")
TABLE = life_table(4000)


@pytest.fixture(scope="module")
def cluster():
    options = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": None, "silence_logs": 50}
    with LocalCluster(
        n_workers=2, threads_per_worker=1, scheduler_kwargs={"dashboard_address": "127.0.0.1:0"}, **options
    ) as running:
        yield running


def _life_fit(table):
    data = th.Censored.right(table["hours"], event=table["failed"])
    return th.fit(data, "weibull", truncation=(table["entry"], None), engine="numpy")


def _tasks_run(client):
    return client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks)


def test_frames_and_files_give_the_result_in_memory(cluster, tmp_path):
    wanted = _life_fit(TABLE)
    wanted.confint()
    with Client(cluster) as client:
        for table in (as_dask(TABLE[["hours", "failed", "entry"]]).persist(), as_files(TABLE, tmp_path, "parquet")):
            before = _tasks_run(client)
            assert_same(_life_fit(table), wanted, intervals=True)
            assert _tasks_run(client) > before + 10
        # Its footer is sound, so it is a worker that finds the damage.
        path = tmp_path / "part-3.parquet"
        path.write_bytes(b"PAR1" + bytes(500) + path.read_bytes()[504:])
        with pytest.raises(th.DataError, match=r"Cannot read .*part-3\.parquet"):
            _life_fit(table)


def test_a_custom_family_groups_and_a_regression(cluster):
    @th.family(rate=th.positive, support=th.Interval(0, np.inf))
    def waiting(x, rate):
        return np.log(rate) - rate * x

    def results(table):
        return (
            th.fit(table["hours"], waiting, engine="numpy"),
            th.regress(table, "hours ~ load + site", "lognormal", engine="numpy"),
            th.fit_groups(table["hours"], "lognormal", by=table["unit"], engine="numpy"),
        )

    table = TABLE[["hours", "load", "site", "unit"]]
    wanted = results(table)
    with Client(cluster):
        found = results(as_dask(table).persist())
        assert_same(found[2][70], wanted[2][70])
    assert_same(found[0], wanted[0])
    assert_same(found[1], wanted[1])
    assert found[2].params["sigma"] == pytest.approx(wanted[2].params["sigma"], rel=1e-9)


def test_bootstraps_and_studies_spread_and_give_the_same_numbers(cluster):
    fit = th.fit(TABLE["hours"][::8], "lognormal", engine="numpy")
    jobs = (
        lambda: fit.bootstrap(2000).params["sigma"],
        lambda: th.study("exponential", {"rate": 2.0}, n=[5, 20], reps=2000).to_pandas()["mse"].to_numpy(),
    )
    for job in jobs:
        wanted = job()
        with Client(cluster) as client:
            before = _tasks_run(client)
            assert job() == pytest.approx(wanted, rel=1e-9)
            assert _tasks_run(client) > before + 1


def test_the_command_takes_a_scheduler(cluster, tmp_path, capsys):
    TABLE[["hours"]].to_parquet(path := tmp_path / "lives.parquet")
    before = cluster.scheduler.n_tasks
    assert main(["fit", str(path), "--family", "lognormal", "--scheduler", cluster.scheduler_address, "--json"]) == 0
    assert cluster.scheduler.n_tasks > before
    assert json.loads(capsys.readouterr().out)["params"]["mu"] == pytest.approx(np.log(TABLE["hours"]).mean(), 1e-9)


def test_a_worker_that_is_killed_in_mid_fit_changes_nothing(cluster, tmp_path):
    visits, x = tmp_path / "visits", TABLE["hours"].to_numpy()

    def fatal_on_the_second_pass(block, block_id=None):
        if block_id == (1,):
            with visits.open("a") as file:
                file.write(f"{os.getpid()}\n")
            if len(visits.read_text().split()) == 2:
                os.kill(os.getpid(), signal.SIGKILL)
        return block

    wanted = th.fit(x, "weibull")
    with Client(cluster):
        lazy = da.from_array(x, 1000).map_blocks(fatal_on_the_second_pass, meta=x[:0])
        assert_same(th.fit(lazy, "weibull", engine="numpy"), wanted)
    _, killed, heir, *_ = visits.read_text().split()
    assert heir != killed
