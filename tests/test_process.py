"""The library inside someone else's process."""

import logging
import math
import os
import subprocess
import sys

import pytest

from ripplerec import container, memory, process, progress
from ripplerec.cli import run
from ripplerec.errors import InputError

GIB = 2**30


def python(code, **environment):
    plain = {key: value for key, value in os.environ.items() if not key.startswith("THP_")}
    command = [sys.executable, "-c", code]
    return subprocess.check_output(command, env=plain | environment, text=True, timeout=200).split()


@pytest.fixture
def mounted(tmp_path, monkeypatch):
    """Lay out control groups as the kernel shows them."""

    def mount(memberships, mounts, files):
        lines = (f"1 0 0:1 {root} {tmp_path / at} rw - {kind}" for root, at, kind in mounts)
        for name, text in {"cgroup": memberships, "mountinfo": "\n".join(lines), **files}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")

    monkeypatch.setattr(container, "PROCESS", tmp_path)
    return mount


def test_a_parents_limits_bind_in_version_2(mounted):
    files = {
        "v2/pod/cpu.max": "150000 100000",
        "v2/pod/app/cpu.max": "max 100000",
        "v2/pod/memory.max": 4 * GIB,
        "v2/pod/memory.current": 4 * GIB,
        "v2/pod/memory.stat": f"anon {3 * GIB}\nactive_file 0\ninactive_file {GIB}",
        "v2/pod/app/memory.max": "max",
        "v2/pod/app/memory.current": GIB,
        "v2/other/cpu.max": "1000 100000",
    }
    mounted("0::/pod/app", [("/", "v2", "cgroup2 cgroup2 rw")], files)
    assert (container.cpu_limit(), container.memory_room()) == (1.5, GIB)
    with pytest.raises(InputError, match="GiB is free"):
        memory.require_memory(2 * GIB, "This", "")


def test_a_group_inside_a_container_binds_in_version_1(mounted):
    files = {
        "cpu/cpu.cfs_quota_us": -1,
        "cpu/cpu.cfs_period_us": 100_000,
        "cpu/job/cpu.cfs_quota_us": 300_000,
        "cpu/job/cpu.cfs_period_us": 100_000,
        "memory/memory.limit_in_bytes": 3 * GIB,
        "memory/memory.usage_in_bytes": 2 * GIB,
        "memory/memory.stat": f"inactive_file 5\ntotal_inactive_file {GIB}",
    }
    mounts = [
        ("/docker/a", "cpu", "cgroup cgroup rw,cpu,cpuacct"),
        ("/docker/a", "memory", "cgroup cgroup rw,memory"),
    ]
    mounted("3:cpuset:/\n2:cpu,cpuacct:/docker/a/job\n1:memory:/docker/a\n0::/", mounts, files)
    assert (container.cpu_limit(), container.memory_room()) == (3, 2 * GIB)


def test_without_control_groups_there_is_no_limit(mounted):
    assert container.cpu_limit() == container.memory_room() == math.inf


@pytest.mark.parametrize(
    ("asked", "quota", "cores"),
    [
        ("", math.inf, 8),
        ("3", math.inf, 3),
        ("2,1", 4, 2),
        ("99", 2.5, 3),
        ("0", 9, 8),
        ("x", 0.1, 1),
    ],
)
def test_the_lowest_limit_on_cores_holds(asked, quota, cores, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", asked)
    monkeypatch.setattr(process, "_cpu_limit", lambda: quota)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(8), raising=False)
    monkeypatch.setattr(os, "cpu_count", lambda: 8)
    assert process.usable_cores() == cores


def test_only_tuning_changes_the_process():
    code = """
import gc, os, numba, polars, threadpoolctl, torch  # What these set is their own affair.
before = dict(os.environ), gc.get_threshold()
import ripplerec as rr
from ripplerec import process
from ripplerec.data.simulated import simulated_log
rr.fit(simulated_log(30, 20, 200), rr.LightGCN(steps=2)).recommend()
print(before == (dict(os.environ), gc.get_threshold()))
os.cpu_count = lambda: 8
process.tune()
print(os.environ["POLARS_MAX_THREADS"])
"""
    assert python(code, OMP_NUM_THREADS="1") == ["True", "1"]


def test_a_forked_child_works_or_is_refused():
    code = """
import os, signal, ripplerec as rr
from ripplerec.data.simulated import simulated_log

def forked(work):
    if not (child := os.fork()):
        signal.alarm(100)
        try:
            work()
            print("worked", flush=True)
        except rr.RipplerecError as error:
            print("refused" if "spawn" in str(error) else error, flush=True)
        os._exit(0)
    os.waitpid(child, 0)

def fitted():
    return rr.fit(simulated_log(30, 20, 200), "popular")

rr.fit, rr.load  # Importing alone does not count as use.
forked(lambda: fitted().recommend(where="item <> 3"))
shop = fitted()
forked(lambda: shop.recommend(where="item <> 3"))
forked(lambda: shop.update([{"user": 1, "item": 2}]))
forked(lambda: rr.read([{"user": 1, "item": 2}]))
forked(lambda: rr.load("any.model"))
"""
    assert python(code) == ["worked", *["refused"] * 4]


def test_progress_is_logged_and_not_printed(caplog, capsys, monkeypatch):
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    with caplog.at_level(logging.INFO, "ripplerec"), progress.track("Outer", 4) as advance:
        assert [*progress.tracked("Inner", "abc", 1)] == ["a", "b", "c"]
        advance(1)
    assert (caplog.messages, capsys.readouterr().err) == (["Outer: 25%"], "")


def test_the_cli_prints_progress(capsys, monkeypatch, tmp_path):
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.csv").write_text("user,item\na,x\na,y\nb,x\nb,z\n")
    assert run(["fit", "a.csv", "--model", "lightgcn", "--set", "steps=4", "-o", "m"]) == 0
    assert "Training lightgcn: 25%" in capsys.readouterr().err


@pytest.mark.parametrize("live", [False, True])
def test_a_pool_of_forks_reports_the_refusal(live, tmp_path):
    code = f"""
import multiprocessing, ripplerec as rr
from ripplerec.data.simulated import simulated_log

rr.fit(simulated_log(30, 20, 200), "popular", onto={str(tmp_path / "m")!r})
shop = rr.load({str(tmp_path / "m")!r}, live={live})
with multiprocessing.get_context("fork").Pool(1) as pool:
    try:
        pool.apply_async(shop.recommend).get(100)
    except rr.RipplerecError as error:
        print(error)
"""
    assert "'spawn'" in python(code)
