"""An install with no extras is small, does the main job, and names the extra for the rest."""

import os
import subprocess
import sys
import tomllib
from importlib.metadata import distribution
from pathlib import Path
from textwrap import dedent

import pytest
from packaging.requirements import Requirement

import ripplerec as rr
from ripplerec import cli

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
PLAIN, EXTRAS = PROJECT["dependencies"], PROJECT["optional-dependencies"]
MAX_BYTES = 700e6

# `command` runs the CLI, and `needs` asserts that a call stops with an extra's install command.
PREAMBLE = """
import contextlib, io, shlex
import ripplerec as rr
from ripplerec import cli

def command(line):
    with contextlib.redirect_stderr(io.StringIO()) as told:
        if cli.run(shlex.split(line)):
            raise rr.RipplerecError(told.getvalue())

def needs(extra, call, *arguments):
    try:
        call(*arguments)
    except rr.RipplerecError as error:
        assert f"-m pip install 'ripplerec[{extra}]'" in str(error), (arguments, error)
    else:
        raise AssertionError(f"{arguments} ran without {extra}.")
"""


def installed_files(requirements):
    """The files that pip would install for these requirements, as they lie in this environment."""
    found, waiting = {}, [*map(Requirement, requirements)]
    while waiting:
        wanted = waiting.pop()
        if wanted.name not in found and (not wanted.marker or wanted.marker.evaluate()):
            found[wanted.name] = distribution(wanted.name)
            waiting += map(Requirement, found[wanted.name].requires or ())
    return [file for package in found.values() for file in package.files]


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """The demo's files, with two models that torch trained."""
    folder = tmp_path_factory.mktemp("shop")
    assert cli.run(["demo", "-o", str(folder)]) == 0
    data = rr.read(folder / "sales.csv", items=folder / "products.csv")
    rr.fit(data, rr.LightGCN(steps=2), onto=folder / "lightgcn.model")
    rr.fit(data, rr.RippleNet(max_steps=2), onto=folder / "ripplenet.model")
    return folder


@pytest.fixture
def run_with(shop, tmp_path):
    """Runs a script in a Python that can import a plain install and the named libraries only."""

    def run(libraries, script):
        files = installed_files([*PLAIN, *libraries])
        tops = {file.parts[0]: file.dist.locate_file(file.parts[0]) for file in files}
        for name in tops.keys() - {"..", "__pycache__"}:
            (tmp_path / name).symlink_to(tops[name])
        done = subprocess.run(
            [sys.executable, "-S", "-c", PREAMBLE + dedent(script)],
            env=os.environ | {"PYTHONPATH": f"{ROOT / 'src'}{os.pathsep}{tmp_path}"},
            cwd=shop,
            capture_output=True,
            text=True,
            timeout=600,
        )
        assert done.returncode == 0, done.stderr[-3000:]
        return done.stdout

    return run


def test_it_is_small():
    paths = (file.locate() for file in installed_files(PLAIN))
    assert sum(path.stat().st_size for path in paths if path.exists()) < MAX_BYTES


def test_it_does_the_main_job(run_with):
    script = """
        command("demo")
        command("fit sales.csv --items products.csv -o plain.model")
        command("recommend plain.model --explain -o lists.parquet")
        command("evaluate sales.csv --report report.html")
        command("models")
        command("models nrh")
        command("recommend lightgcn.model --user C001 --explain")
        command("info ripplenet.model")
        [getattr(rr, name) for name in rr.__all__]
    """
    printed = run_with([], script)
    assert "New to customer C003" in printed and "lightgcn" in printed


def test_a_missing_extra_is_named_before_the_log_is_read(run_with):
    script = """
        for model in ["lightgcn", "lgcnhs", "ripplenet", "nrh"]:
            needs("torch", command, f"fit absent.csv --model {model} -o x.model")
            needs("torch", command, f"evaluate absent.csv --model {model}")
            needs("torch", rr.fit, "absent.csv", model)
        needs("torch", rr.evaluate, rr.read("sales.csv"), ["hybrids", rr.LGCNHS()])
        needs("torch", command, "refit lightgcn.model")
        needs("torch", command, "refit ripplenet.model")
        needs("torch", command, "recommend ripplenet.model --user C001")
        needs("tune", command, "tune absent.csv --model ease")
        needs("tune", command, "evaluate absent.csv --tune-seconds 1")
        needs("reproduce", command, "reproduce nrh --data .")
        needs("serve", command, "serve shop.model")
        needs("serve", command, "demo --serve")
        needs("ray", rr.recommend_on_ray, "shop.model", "parts")
    """
    run_with([], script)


def test_pandas_frames_need_no_extra(run_with):
    script = """
        import pandas as pd

        frame = pd.read_csv("sales.csv", parse_dates=["InvoiceDate"])
        frame["InvoiceDate"] = frame["InvoiceDate"].dt.tz_localize("UTC")
        frame = frame.astype({"StockCode": "category", "Quantity": "Int64"})
        for source in (frame, "sales.csv"):
            print(rr.fit(source, "hybrids").recommend("C001", repeats=True).rows())
            print(rr.read(source).events.time.sum())
    """
    printed = run_with(["pandas"], script).splitlines()
    assert printed[:2] == printed[2:]


def test_the_server_needs_torch_only_for_a_model_that_scores_with_it(run_with):
    script = """
        from fastapi.testclient import TestClient
        from ripplerec.server.app import create_app

        app = create_app("lightgcn.model")
        with TestClient(app, "http://localhost", client=("127.0.0.1", 1)) as client:
            assert client.get("/users/C001/recommendations").json()["items"]
        needs("torch", command, "serve ripplenet.model --port 0")
        needs("torch", command, "serve ripplenet.model --port 0 --workers 2")
    """
    run_with([*EXTRAS["serve"], "httpx"], script)
