"""Every example in the docs runs, page by page, beside the files of `ripplerec demo -o`."""

import json
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
from fastapi.testclient import TestClient
from typer.main import get_command

from ripplerec import cli
from ripplerec.models import registry
from ripplerec.server import running
from ripplerec.server.app import create_app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page, languages="python|sh"):
    return re.findall(rf"^```({languages})\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


class Shell:
    """Runs a line as a shell would, in this process. The server listens to `curl` alone."""

    def __init__(self, stack):
        self.stack, self.client = stack, None

    def serve(self, model, *_):
        client = TestClient(create_app(model), "http://localhost", client=("127.0.0.1", 1))
        self.client = self.stack.enter_context(client)

    def run(self, line):
        match shlex.split(line, comments=True):
            case ["ripplerec", command, *rest] if re.search(r"reproduce|\$DATA|--ray", line):
                # These need public data or a cluster, and have tests of their own.
                get_command(cli.build_app()).commands[command].make_context(command, rest)
            case ["ripplerec", *arguments]:
                assert cli.run(arguments) == 0, line
            case ["curl", url]:
                assert self.client.get(f"http://{url}").json()["items"]
            case ["curl", url, "--json", body]:
                self.client.post(f"http://{url}", json=json.loads(body)).raise_for_status()
            case ["make", target]:
                assert f"\n{target}:" in (ROOT / "Makefile").read_text()
            case [_, "-m", module, *_]:
                assert (ROOT / f"{module.replace('.', '/')}.py").exists()
            case words:  # test_install.py covers installing.
                assert words[0] in ("pip", "source", "export"), line


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    assert cli.run(["demo", "-o", str(folder)]) == 0
    return folder


@pytest.fixture
def in_shop(shop, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(shop, tmp_path / "shop"))


@pytest.mark.parametrize("page", [*filter(examples, PAGES)], ids=lambda page: page.name)
def test_examples_run(page, in_shop, monkeypatch):
    monkeypatch.setattr(registry, "MODELS", dict(registry.MODELS))
    names = {"__name__": __name__}
    with ExitStack() as stack:
        shell = Shell(stack)
        monkeypatch.setattr(running, "run", shell.serve)
        for language, text in examples(page):
            if language == "python":
                exec(compile(text, page.name, "exec"), names)
            else:
                for line in text.splitlines():
                    shell.run(line)


def test_the_example_of_a_new_model_keeps_the_contract(in_shop):
    code = (text for _, text in examples(ROOT / "docs" / "architecture.md", "python"))
    Path("mine.py").write_text("\n".join(code))
    done = subprocess.run([sys.executable, "-m", "pytest", "-q", "mine.py"], capture_output=True)
    assert done.returncode == 0, done.stdout.decode()[-3000:]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]


def test_the_tutorial_starts_with_under_ten_lines():
    _, first = examples(ROOT / "docs" / "tutorial.md", "python")[0]
    assert len([line for line in first.splitlines() if line]) < 10
