"""`recommend --ray` on a real cluster of two nodes, on loopback."""

import os
import subprocess
import sys

import polars as pl
import pytest

import ripplerec as rr
from ripplerec.data.simulated import simulated_log

pytest.importorskip("ray")

# Runs in each worker. The first one to be given user 300 is killed with its work done.
HOOK = """
import os, signal
from pathlib import Path

def install():
    from ripplerec.recommender.recommender import Recommender

    recommend = Recommender.recommend

    def dying_once(self, users, **options):
        lists = recommend(self, users, **options)
        if 300 in users or "300" in users:
            try:
                Path(os.environ["KILLED"]).touch(exist_ok=False)
                os.kill(os.getpid(), signal.SIGKILL)
            except FileExistsError:
                pass
        return lists

    Recommender.recommend = dying_once
"""

RUN = """
import ray
from ray._private.node import Node
from ray.cluster_utils import Cluster
from ripplerec.cli import run

# Ray's API server asks cloud metadata addresses where it is, even with usage reporting off.
Node.start_api_server = lambda *_, **__: None
cluster = Cluster(enable_token_auth=False)
try:
    for _ in range(2):
        cluster.add_node(num_cpus=1, include_dashboard=False, no_monitor=True)
    ray.init(cluster.address, runtime_env={"worker_process_setup_hook": "hook.install"})
    assert [node["NodeManagerAddress"] for node in ray.nodes()] == ["127.0.0.1"] * 2
    flags = ["--users", "users.csv", "-k", "7", "--variety", "0.2", "--explain", "-o", "parts"]
    assert run(["recommend", "m", "--ray", cluster.address, *flags]) == 0
finally:
    ray.shutdown()
    cluster.shutdown()
"""


def test_a_killed_worker_loses_and_doubles_no_row(tmp_path):
    rr.fit(simulated_log(600, 200, 9000), "probs", onto=tmp_path / "m")
    users = [*map(str, range(600)), "stranger"]
    pl.DataFrame({"user": users}).write_csv(tmp_path / "users.csv")
    (tmp_path / "hook.py").write_text(HOOK)
    environment = os.environ | {
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Despite its name: stay on loopback.
        "PYTHONPATH": str(tmp_path),
        "KILLED": str(tmp_path / "killed"),
    }
    done = subprocess.run(
        [sys.executable, "-c", RUN], cwd=tmp_path, env=environment, capture_output=True, timeout=400
    )
    assert done.returncode == 0, done.stderr.decode()[-3000:]
    assert (tmp_path / "killed").exists()
    assert len(list((tmp_path / "parts").iterdir())) > 1
    local = rr.load(tmp_path / "m").recommend(users, 7, variety=0.2, explain=True)
    assert (
        pl.read_parquet(tmp_path / "parts").sort("user", "rank").equals(local.sort("user", "rank"))
    )


def test_bad_options_and_an_existing_folder_are_refused_before_connecting(tmp_path):
    rr.fit(simulated_log(20, 20, 100), "popular", onto=tmp_path / "m")
    with pytest.raises(rr.InputError, match="exists already"):
        rr.recommend_on_ray(tmp_path / "m", tmp_path)
    with pytest.raises(rr.InputError, match="novelty"):
        rr.recommend_on_ray(tmp_path / "m", tmp_path / "parts", novelty=7)
    assert [path.name for path in tmp_path.iterdir()] == ["m"]
