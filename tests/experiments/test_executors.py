"""Experiments in worker processes and on a Dask cluster."""

import os
import shutil
import signal
import socket
import subprocess
import sys
from functools import partial

import pytest
lazy import dask
lazy from distributed import Client, LocalCluster, Security

import hopcli
from hopcli.experiments import executors

THREADED_CLUSTER_OPTIONS = frozendict(
    n_workers=1, threads_per_worker=1, processes=False, host="127.0.0.1", dashboard_address=None
)


@pytest.fixture
def cluster():
    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as local_cluster:
        yield local_cluster


@pytest.mark.parametrize(
    "command",
    [
        "sweep --rule storkey --noise 0.2,0.3 --trials 30000",
        "capacity --neurons 60 --stored 5,9 --rule hebb,delta",
    ],
)
def test_results_do_not_depend_on_jobs(run_json, monkeypatch, command):
    # Start the worker processes after the first task, however fast the machine is.
    monkeypatch.setattr(executors, "SERIAL_WARMUP_SECONDS", 0)
    monkeypatch.setattr(executors, "MIN_PARALLEL_SECONDS", 0)
    monkeypatch.setattr(executors, "count_cores", lambda: 2)
    assert run_json(f"{command} --jobs 2") == run_json(f"{command} --jobs 1")


def test_cluster_gives_the_same_results_even_if_a_worker_is_killed(run_json, cluster):
    command = "capacity --neurons 50 --stored 4,8 --trials 100"
    assert run_json(command, "--scheduler", cluster.scheduler_address) == run_json(command)

    hebb_model = hopcli.store("builtin:digits", rule="hebb")
    run_long_sweep = partial(hopcli.sweep, model=hebb_model, noise=0.3, trials=400_000)
    worker_process = cluster.workers[0].process.process

    def kill_worker_after_first_task(completed_count, total_count):
        if completed_count == 1:
            os.kill(worker_process.pid, signal.SIGKILL)

    table = run_long_sweep(
        scheduler=cluster.scheduler_address, progress=kill_worker_after_first_task
    )
    assert table == run_long_sweep()
    assert worker_process.exitcode == -signal.SIGKILL


def test_unreachable_scheduler_is_reported(run_cli, monkeypatch):
    monkeypatch.setattr(executors, "CONNECT_TIMEOUT_SECONDS", 0.5)
    with socket.socket() as reserved_socket:  # bound, but not listening
        reserved_socket.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved_socket.getsockname()[1]}"
        stderr = run_cli(f"sweep --scheduler {address}", code=2).stderr
    assert f"cannot connect to a Dask scheduler at {address}" in stderr


def test_version_mismatch_and_loss_of_all_workers_are_reported(run_cli, cluster, monkeypatch):
    command = f"sweep --noise 0.2 --trials 10000000 --scheduler {cluster.scheduler_address}"
    with monkeypatch.context() as patch:
        patch.setattr(executors, "VERSION", "9.9")
        stderr = run_cli(command, code=2).stderr
    assert f"hopcli {hopcli.__version__}, but this process has 9.9" in stderr

    monkeypatch.setattr(executors, "WORKER_TIMEOUT_SECONDS", 0.5)
    with pytest.raises(hopcli.HopcliError, match="no workers"), pytest.warns(match="waiting"):
        hopcli.sweep(
            noise=0.2,
            trials=10**8,
            scheduler=cluster.scheduler_address,
            progress=lambda *_: cluster.scale(0),
        )


def test_finished_result_lost_with_the_last_worker_is_reported(cluster, monkeypatch):
    monkeypatch.setattr(executors, "WORKER_TIMEOUT_SECONDS", 0.5)
    with cluster.get_client() as client:
        future = client.submit(abs, -1)
        assert future.result() == 1
        cluster.scale(0)
        cluster.sync(cluster._correct_state)
        with pytest.raises(hopcli.HopcliError, match="no workers"), pytest.warns(match="waiting"):
            executors._wait_for_result(future, client, cluster.scheduler_address)


def test_other_python_version_is_reported_before_code_is_sent(run_cli, monkeypatch):
    get_versions = Client.get_versions

    def get_versions_with_old_workers(client):
        versions = get_versions(client)
        for worker in versions["workers"].values():
            worker["host"]["python"] = "3.9.1.final.0"
        return versions

    monkeypatch.setattr(Client, "get_versions", get_versions_with_old_workers)
    monkeypatch.delattr(Client, "run")
    monkeypatch.delattr(Client, "submit")
    with LocalCluster(**THREADED_CLUSTER_OPTIONS, protocol="tcp://") as cluster:
        stderr = run_cli(f"sweep --scheduler {cluster.scheduler_address}", code=2).stderr
    assert f"Python 3.9, but this process has 3.{sys.version_info.minor}" in stderr


@pytest.mark.skipif(not shutil.which("openssl"), reason="openssl creates the certificate")
def test_tls_scheduler_needs_the_settings_that_the_error_names(run_cli):
    command = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=test -keyout key -out cert"
    subprocess.run(command.split(), check=True, capture_output=True)
    role_files = {
        f"tls_{role}_{name}": name
        for role in ("client", "scheduler", "worker")
        for name in ("cert", "key")
    }
    security = Security(tls_ca_file="cert", **role_files)
    with LocalCluster(**THREADED_CLUSTER_OPTIONS, protocol="tls://", security=security) as cluster:
        command = f"capacity --stored 2 --trials 50 --scheduler {cluster.scheduler_address}"
        stderr = run_cli(command, code=2).stderr
        assert stderr.count("\n") == 1
        settings = {"ca-file": "cert", "client.cert": "cert", "client.key": "key"}
        assert all(name in stderr for name in settings)
        config = {f"distributed.comm.tls.{name}": path for name, path in settings.items()}
        with dask.config.set(config):
            run_cli(command)
