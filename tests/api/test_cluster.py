"""Running on a Dask cluster that the tests start on loopback."""

import os
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pytest
from distributed import Client, LocalCluster
from polars.testing import assert_frame_equal

import isobole

QUICK = isobole.DoseAware(chains=2, draws=10, most_work=0)


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": None}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster) as own,
    ):
        yield own


@pytest.mark.parametrize("model", [QUICK, isobole.Tensor(2, 30, 8, 1)])
def test_chains_give_the_local_result(client, small_lab, model):
    there, here = (
        isobole.predict(small_lab.measured, at=small_lab.unmeasured, model=model, jobs=jobs)
        for jobs in (client.get_executor(pure=False), 1)
    )
    assert_frame_equal(there, here, check_exact=True)


def test_replays_give_the_local_result(client, command, small_lab, tmp_path):
    small_lab.wells.write_parquet(tmp_path / "wells.parquet")
    options = (
        "simulate",
        tmp_path / "wells.parquet",
        "--model",
        "bliss",
        "--rounds",
        2,
        "--repeats",
        2,
    )
    assert (
        command(*options, "-o", tmp_path / "a", "--scheduler", client.scheduler.address).status == 0
    )
    assert command(*options, "-o", tmp_path / "b").status == 0
    assert (tmp_path / "a" / "curve.csv").read_text() == (tmp_path / "b" / "curve.csv").read_text()


def test_matrices_give_the_local_result_when_a_worker_is_killed(client, small_lab):
    wells = small_lab.wells.filter(pl.col("sample") == "Tumour-1")
    here, processes = isobole.analyze(wells, jobs=1), client.run(os.getpid)
    with ThreadPoolExecutor(1) as background:
        running = background.submit(isobole.analyze, wells, jobs=client.get_executor(pure=False))
        while not (busy := [w for w, tasks in client.processing().items() if tasks]):
            assert not running.done(), running.result()
            time.sleep(0.01)
        os.kill(processes[busy[0]], getattr(signal, "SIGKILL", signal.SIGTERM))
        assert_frame_equal(running.result().matrices, here.matrices, check_exact=True)


def test_an_unreachable_scheduler_is_named(command, tmp_path, monkeypatch):
    monkeypatch.setattr("isobole.numerics.cluster._CONNECT_SECONDS", 0.3)
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        address = "tcp://{}:{}".format(*unanswered.getsockname())
        outcome = command("analyze", "wells.csv", "-o", tmp_path, "--scheduler", address)
    assert outcome.status == 2
    assert f"No Dask scheduler answers at {address}" in outcome.err
