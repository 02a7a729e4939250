"""Fits on a real Dask cluster of two worker processes, on loopback."""

import os
import socket
from multiprocessing import forkserver
from pathlib import Path

import dask
import dask.array as da
import h5py
import numpy as np
import pytest
from distributed import Client, LocalCluster

import symlift
from symlift import SymmetryLift, datasets
from symlift._report.lifts import report as lifting


@pytest.fixture(scope="module")
def cluster():
    place = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    # The workers, and the one that replaces a dead one, are copies of a process that has imported.
    forkserver.set_forkserver_preload(
        [
            "distributed",
            "dask.array",
            "symlift._lifting.estimator",
            "symlift._io.recordings.finding",
        ]
    )
    forkserver.ensure_running()
    with (
        dask.config.set({"distributed.worker.multiprocessing-method": "forkserver"}),
        LocalCluster(n_workers=2, threads_per_worker=1, **place) as cluster,
    ):
        yield cluster


@pytest.fixture(scope="module")
def in_memory(shuffled):
    return SymmetryLift(random_state=0).fit(shuffled.X)


def assert_same(model, expected):
    np.testing.assert_array_equal(model.sites_, expected.sites_)
    assert model.verdict_.status == expected.verdict_.status == "found"
    for name, measure in expected.verdict_.evidence.items():
        np.testing.assert_allclose(model.verdict_.evidence[name], measure, atol=1e-4)


@pytest.mark.parametrize("name", ["x.h5", "x.npz"])
def test_discover_joins_a_cluster(run, cluster, shuffled, in_memory, name, monkeypatch):
    monkeypatch.setattr(lifting, "lifting_report", lambda *_: "a page that is quick to draw")
    table = np.column_stack([shuffled.X[:, 0] ** 2, shuffled.X])
    np.savez("x.npz", table)
    with h5py.File("x.h5", "w") as file:
        file["samples"] = table
    n_tasks = cluster.scheduler.n_tasks
    run(f"discover {name} --drop 1 --scheduler {cluster.scheduler_address} --out result")
    assert cluster.scheduler.n_tasks > n_tasks
    assert_same(symlift.load("result/model.npz"), in_memory)
    np.testing.assert_array_equal(np.load("result/lifted.npy"), in_memory.transform(shuffled.X))


def test_a_bad_value_found_by_a_worker_is_reported(refusal, cluster, shuffled):
    X = shuffled.X.copy()
    X[600, 3] = np.inf
    np.save("x.npy", X)
    message = refusal(f"discover x.npy --scheduler {cluster.scheduler_address}")
    assert "x.npy, row 601, column 4: the value is infinite" in message


def test_a_worker_that_dies_mid_fit_changes_nothing(cluster, shuffled, in_memory, tmp_path):
    marker, parent = tmp_path / "died", os.getpid()

    def fatal_once(rows, block_id=None):
        if block_id[0] == 5 and os.getpid() != parent:
            try:
                Path(marker).touch(exist_ok=False)
            except FileExistsError:
                return rows
            os.kill(os.getpid(), 9)
        return rows

    X = da.from_array(shuffled.X, (200, -1)).map_blocks(fatal_once, meta=shuffled.X[:0, :0])
    with Client(cluster):
        model = SymmetryLift(random_state=0).fit(X)
    assert marker.exists()
    assert_same(model, in_memory)


def test_an_address_with_no_scheduler_is_refused(refusal, shuffled):
    np.save("x.npy", shuffled.X)
    with socket.socket() as silent, dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}):
        silent.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        assert f"No Dask scheduler answers at {address}" in refusal(
            f"discover x.npy --scheduler {address}"
        )


def test_the_workers_summarise_the_recordings_of_a_study(run, cluster):
    Path("study").mkdir()
    study = datasets.make_gaussian_field(5 * 800, (3, 4), random_state=0).reshape(5, 800, 12)
    study[2][:, [1, 6]] = study[2][:, [6, 1]]
    for k, X in enumerate(study):
        np.save(f"study/r{k}.npy", X)
    line = "check study --quiet --json"
    spread = run(f"{line} --scheduler {cluster.scheduler_address}", status=1).stdout
    assert any("_entry" in name for name in cluster.scheduler.task_prefixes)
    assert spread == run(line, status=1).stdout
