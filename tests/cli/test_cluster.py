import json
import os
import socket

import pytest

distributed = pytest.importorskip("distributed")

NETWORK = "compare data.csv --target y --hidden 2 --prior gaussian:1 --noise-sd 1 --folds 2 --chains 2 --draws 60"
NETWORK += " --tune 60 --seed 0 --json --quiet"


def local_cluster(**options):
    return distributed.LocalCluster(host="127.0.0.1", dashboard_address=None, threads_per_worker=1, **options)


def test_a_cluster_that_loses_a_worker_gives_the_local_result(table, run, tmp_path):
    class DieOnce(distributed.WorkerPlugin):
        """Ends the first worker that starts a job."""

        def __init__(self, marker):
            self.marker = marker

        def transition(self, key, start, finish, **_):
            if finish == "executing" and "_run" in str(key):
                try:
                    self.marker.mkdir()
                except FileExistsError:
                    (self.marker / "survivor").touch()
                else:
                    os._exit(1)

    local = run(f"{NETWORK} --n-jobs 1")
    with local_cluster(n_workers=2) as cluster:
        with distributed.Client(cluster) as client:
            client.register_plugin(DieOnce(tmp_path / "died"))
        remote = run(f"{NETWORK} --scheduler {cluster.scheduler_address}")
    assert (tmp_path / "died/survivor").exists()
    assert remote.status == local.status == 0
    assert json.loads(remote.out) == json.loads(local.out)


def test_a_cluster_that_is_empty_or_gone_is_bad_input(table, run, monkeypatch):
    monkeypatch.setattr("priorreg.cli.cluster.PATIENCE", 2.0)
    with local_cluster(n_workers=0) as cluster:
        empty = run(f"{NETWORK} --scheduler {cluster.scheduler_address}")
    with socket.socket() as deaf:  # holds a port without listening on it
        deaf.bind(("127.0.0.1", 0))
        gone = run(f"{NETWORK} --scheduler tcp://127.0.0.1:{deaf.getsockname()[1]}")
    assert (empty.status, gone.status) == (2, 2)
    assert "has no workers" in empty.err and "No Dask scheduler answers" in gone.err
