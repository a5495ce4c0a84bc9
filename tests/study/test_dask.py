"""The fit loop on a Dask cluster that the test starts on loopback, with a worker killed."""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import joblib
import pytest
from distributed import Client, LocalCluster
from helpers import assert_same
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from test_mlp_notebook import finish, start_in

from stability import ApproximatingEnsemble, audit
from study.results import Results


@pytest.fixture(scope="module")
def client():
    private = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **private) as cluster,
        Client(cluster) as c,
    ):
        yield c


def kill_a_worker(client, store, n_fits):
    """Kill one once some fits are stored, and check that others were still to come."""
    deadline = time.monotonic() + 300
    while len(list(store.rglob("*.npz"))) < n_fits // 10:
        assert time.monotonic() < deadline
        time.sleep(0.01)
    os.kill(next(iter(client.run(os.getpid).values())), signal.SIGKILL)
    assert len(list(store.rglob("*.npz"))) < n_fits


def test_an_audit_survives_a_killed_worker_and_needs_no_shared_disk(client, tmp_path, monkeypatch):
    X, y = make_classification(400, random_state=0)
    model, given = (
        RandomForestClassifier(15),
        {"n_resamples": 80, "sensitive_features": X[:, 0] > 0},
    )
    here, there = tmp_path / "here", tmp_path / "there"
    here.mkdir(), there.mkdir()
    client.run(os.chdir, str(there))  # the relative cache_dir now means another folder to a worker
    monkeypatch.chdir(here)
    with ThreadPoolExecutor() as pool, joblib.parallel_config(backend="dask"):
        killer = pool.submit(kill_a_worker, client, here, 81)
        remote = audit(model, X, y, cache_dir="fits", **given)
        killer.result()
    assert_same(remote, audit(model, X, y, **given))
    assert not list(there.iterdir())
    assert client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks) > 1


def test_an_ensembles_members_come_back_from_the_cluster(client):
    client.wait_for_workers(2, timeout=60)
    X, y = make_classification(200, random_state=0)
    here, there = (ApproximatingEnsemble(RandomForestClassifier(5), n_resamples=6) for _ in "ab")
    before = client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks)
    with joblib.parallel_config(backend="dask"):
        there.fit(X, y)
    assert client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks) > before
    assert (there.distribution(X) == here.fit(X, y).distribution(X)).all()


def test_the_mlp_notebook_survives_a_killed_worker(client, tmp_path):
    client.wait_for_workers(2, timeout=60)
    before = client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks)
    local, remote = tmp_path / "local", tmp_path / "remote"
    part = {"trials": 8, "datasets": "Small Sample", "arms": "DCT lam=5; seed-ens-5; wd=10"}
    process = start_in(remote, scheduler=client.scheduler.address, **part)
    kill_a_worker(client, remote, 8 * 3 * 4)
    finish(process, remote)
    assert client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks) > before
    finish(start_in(local, jobs=1, **part), local)
    first, second = (Results("mlp_early_stopping", f, official=False) for f in (local, remote))
    assert first.provenance["checksums"] == second.provenance["checksums"]
