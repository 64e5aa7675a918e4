"""A real Dask scheduler and two worker processes, on loopback."""

import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from distributed import Client, LocalCluster
from media import read_frames_files

import vcoseg
from vcoseg import cli
from vcoseg.errors import ClusterError
from vcoseg.execution.dask import open_executor


@pytest.fixture
def cluster(tmp_path):
    with ExitStack() as stack:

        def start_process(*arguments):
            command = [sys.executable, "-m", "dask", *arguments, "--host", "127.0.0.1", "--no-dashboard"]
            command += ["--dashboard-address", "127.0.0.1:0", "--scheduler-file", tmp_path / "scheduler.json"]
            process = stack.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL, cwd=tmp_path))
            stack.callback(process.kill)
            return process

        start_process("scheduler", "--port", "0")
        workers = [start_process("worker", "--nthreads", "1", "--no-nanny") for _ in range(2)]
        with Client(scheduler_file=str(tmp_path / "scheduler.json"), set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
            yield client, json.loads((tmp_path / "scheduler.json").read_text())["address"], workers


def test_cluster_masks_equal_local_masks_even_if_a_worker_is_killed(cluster, pair, clips, tmp_path):
    client, address, workers = cluster
    videos = [clips["meadow"], clips["desert"]]
    assert read_frames_files(vcoseg.common_object(videos, executor=client, progress=False)) == read_frames_files(pair)

    output_directory = tmp_path / "out"
    with ThreadPoolExecutor(1) as executor:
        future = executor.submit(
            cli.run, ["object", *map(str, videos), "-o", str(output_directory), "--scheduler", address]
        )
        while not (
            future.done()
            or (len(list(output_directory.glob(".cache/*.timeline.npz"))) == 2 and all(client.processing().values()))
        ):
            time.sleep(0.01)
        assert not future.done()
        workers[0].kill()
        assert future.result() == 0
    assert read_frames_files(vcoseg.load(output_directory)) == read_frames_files(pair)


def test_cluster_without_workers_warns_and_a_lost_scheduler_raises(caplog):
    options = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None, "processes": False}
    with (
        LocalCluster(n_workers=0, **options) as cluster,
        open_executor(None, None, cluster.scheduler_address) as executor,
    ):
        future = executor.submit(abs, -1)
        deadline = time.monotonic() + 30
        while "has no workers" not in caplog.text and time.monotonic() < deadline:
            time.sleep(0.01)
        assert "has no workers" in caplog.text
        cluster.close()
        with pytest.raises(ClusterError, match=r"lost the connection to the Dask scheduler at tcp://127\.0\.0\.1"):
            future.result(timeout=30)
        with pytest.raises(ClusterError):
            executor.submit(abs, -1).result(timeout=30)
