"""Running on a Dask cluster that the tests start on loopback."""

import os
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import dask
import polars as pl
import pytest
from distributed import Client, LocalCluster
from polars.testing import assert_frame_equal

import isobole
from isobole.io.checkpoints import run_resumably
from isobole.numerics.cluster import cluster_executor
from isobole.numerics.tasks import cores, progress_listener, run_tasks

QUICK = isobole.DoseAware(chains=2, draws=10, most_work=0)
LOOPBACK = {
    "host": "127.0.0.1",
    "dashboard_address": "127.0.0.1:0",
    "worker_dashboard_address": None,
}


@pytest.fixture(scope="module")
def client():
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **LOOPBACK) as cluster,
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


def test_a_task_that_ends_its_workers_is_explained():
    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 0}),
        LocalCluster(n_workers=1, threads_per_worker=1, **LOOPBACK) as cluster,
        Client(cluster) as own,
        pytest.raises(isobole.InputError, match="lack of memory"),
    ):
        list(run_tasks(os._exit, [1], jobs=own.get_executor(pure=False)))


def test_a_lost_scheduler_is_explained_and_finished_work_is_kept(tmp_path):
    with LocalCluster(
        n_workers=1, threads_per_worker=1, processes=False, protocol="tcp", **LOOPBACK
    ) as cluster:
        scheduler, options = cluster.scheduler, {"inputs": 0, "checkpoint": tmp_path}

        def lose(description, done, total):
            if done == 2:
                scheduler.loop.add_callback(scheduler.close)

        token = progress_listener.set(lose)
        with (
            cluster_executor(scheduler.address) as executor,
            pytest.raises(isobole.InputError, match="scheduler was lost"),
        ):
            run_resumably(slow_table, range(40), **options, jobs=executor, description="Work")
        progress_listener.reset(token)
    with isobole.collected() as notices:
        run_resumably(slow_table, range(3), **options, jobs=1, description="Work")
    assert "Reusing" in str(notices[0])


def slow_table(number):
    time.sleep(0.1)
    return (pl.DataFrame({"number": [number]}),)


def test_slurms_allotment_limits_the_cores(monkeypatch):
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "1")
    assert cores() == 1
