"""`recommend --ray` on a real cluster of two nodes, on loopback."""

import os
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

import ripplerec as rr
from ripplerec.data.simulated import simulated_log
from tests.servers import PASSWORD

pytest.importorskip("ray")

# Runs in each worker. The first one to be given user 300 is killed with its work done.
HOOK = """
import os, signal, sys
from pathlib import Path

def keep_out(event, arguments):  # On another machine, a worker could not share the model's log.
    if event in ("open", "sqlite3.connect") and "shop.model" in str(arguments[0]):
        raise RuntimeError("A worker opened the model's folder.")

def install():
    sys.addaudithook(keep_out)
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
import sys
import ray
import ripplerec as rr
from ray._private.node import Node
from ray.cluster_utils import Cluster
from ripplerec.cli import run

# Ray's API server asks cloud metadata addresses where it is, even with usage reporting off.
assert Node.start_api_server
Node.start_api_server = lambda *_, **__: None
cluster = Cluster(enable_token_auth=False)
try:
    for _ in range(2):
        cluster.add_node(num_cpus=1, include_dashboard=False, no_monitor=True)
    ray.init(cluster.address, runtime_env={"worker_process_setup_hook": "hook.install"})
    assert [node["NodeManagerAddress"] for node in ray.nodes()] == ["127.0.0.1"] * 2
    flags = ["--users", "users.csv", "-k", "7", "--variety", "0.2", "--explain", "-o", "parts"]
    assert run(["recommend", "shop.model", "--ray", cluster.address, *flags]) == 0

    live = rr.load(url := sys.argv[1], live=True)  # the same model, in PostgreSQL
    assert rr.recommend_on_ray(url, "more", cluster.address, users=[0], k=7) == 7
    task = ray.remote(lambda sent: [model.recommend([0]) for model in (sent, rr.load(url))])
    assert all(lists.equals(live.recommend(0)) for lists in ray.get(task.remote(live)))
finally:
    ray.shutdown()
    cluster.shutdown()
"""


def test_a_killed_worker_loses_and_doubles_no_row(tmp_path, new_url):
    rr.fit(simulated_log(600, 200, 9000), "probs", onto=tmp_path / "shop.model")
    live = rr.load(tmp_path / "shop.model", live=True)
    live.retire(live.recommend(0)["item"][0])  # This is only in the log.
    rr.copy(tmp_path / "shop.model", url := new_url())
    users = [*map(str, range(600)), "stranger"]
    pl.DataFrame({"user": users}).write_csv(tmp_path / "users.csv")
    (tmp_path / "hook.py").write_text(HOOK)
    environment = os.environ | {
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Despite its name: stay on loopback.
        "PYTHONPATH": os.pathsep.join([str(tmp_path), str(Path(rr.__file__).parents[1])]),
        "PGPASSWORD": PASSWORD,
        "KILLED": str(tmp_path / "killed"),
    }
    done = subprocess.run(
        [sys.executable, "-c", RUN, url],
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        timeout=400,
    )
    assert done.returncode == 0, done.stderr.decode()[-3000:]
    assert (tmp_path / "killed").exists()
    assert len(list((tmp_path / "parts").iterdir())) > 1
    local = live.recommend(users, 7, variety=0.2, explain=True)
    assert (
        pl.read_parquet(tmp_path / "parts").sort("user", "rank").equals(local.sort("user", "rank"))
    )


@pytest.mark.parametrize(
    ("address", "variable", "asked"),
    [
        (None, "", ["auto"]),
        ("", "", ["auto"]),
        ("local", "", []),
        ("auto", "local", []),
        (None, "local", []),
    ],
)
def test_no_address_starts_a_cluster(address, variable, asked, tmp_path, monkeypatch):
    def init(address, **_):
        addresses.append(address)
        raise ConnectionError("There is no cluster.")

    addresses = []
    monkeypatch.setattr("ray.init", init)
    monkeypatch.setenv("RAY_ADDRESS", variable)
    rr.fit(simulated_log(20, 20, 100), "popular", onto=tmp_path / "m")
    with pytest.raises(rr.RipplerecError, match="no cluster" if asked else "does not start"):
        rr.recommend_on_ray(tmp_path / "m", tmp_path / "parts", address)
    assert addresses == asked


def test_bad_options_and_an_existing_folder_are_refused_before_connecting(tmp_path):
    rr.fit(simulated_log(20, 20, 100), "popular", onto=tmp_path / "m")
    with pytest.raises(rr.InputError, match="exists already"):
        rr.recommend_on_ray(tmp_path / "m", tmp_path)
    with pytest.raises(rr.InputError, match="novelty"):
        rr.recommend_on_ray(tmp_path / "m", tmp_path / "parts", novelty=7)
    assert [path.name for path in tmp_path.iterdir()] == ["m"]
