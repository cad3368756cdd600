"""The Dockerfile and the Compose file, as far as they can be checked without building an image."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from ripplerec import cli
from ripplerec.data.simulated import simulated_shop
from ripplerec.recommender.loading import load
from ripplerec.server import running

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize(
    "line", ["hadolint Dockerfile", "check-jsonschema --builtin-schema compose-spec compose.yaml"]
)
def test_the_linters_pass(line):
    program, *arguments = line.split()
    subprocess.run([Path(sys.executable).with_name(program), *arguments], cwd=ROOT, check=True)


def test_the_build_gets_every_file_that_it_copies():
    lines = re.findall(
        r"^COPY (?!--from)(.*) \S+$", (ROOT / "Dockerfile").read_text(), re.MULTILINE
    )
    let_in = re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.MULTILINE)
    assert " ".join(lines).split() == let_in and all((ROOT / name).exists() for name in let_in)


def test_the_services_commands_fit_and_serve_one_model(new_url, tmp_path, monkeypatch):
    compose, url, served = yaml.safe_load((ROOT / "compose.yaml").read_text()), new_url(), []
    simulated_shop(60).write(tmp_path)
    monkeypatch.setattr(running, "run", lambda model, *_: served.append(load(model).info()))
    for name, extra in [("fit", ["--model", "popular"]), ("replica-1", []), ("replica-2", [])]:
        words = compose["services"][name]["command"]
        words = [w.replace(compose["x-model"], url).replace("/data", str(tmp_path)) for w in words]
        assert cli.run(words + extra) == 0
    assert [info["model"] for info in served] == ["popular"] * 2
