"""Every example in the docs runs, page by page, beside the files of `ripplerec demo -o`."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from contextlib import ExitStack
from pathlib import Path

import boto3
import polars as pl
import pytest
from fastapi.testclient import TestClient
from typer.main import get_command

import ripplerec as rr
from ripplerec import cli
from ripplerec.models import registry
from ripplerec.server import running
from ripplerec.server.app import create_app
from tests import servers

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
EXTRAS = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
NEEDS_MORE = re.compile(r"reproduce|\$DATA|--ray|--embed")
DATABASE_URL = re.compile(r"postgresql://[^\s?'\"]+")
FILE = re.compile(r'^```toml title="([\w.]+)"\n(.*?)^```', re.DOTALL | re.MULTILINE)
# Blocks that are not run here: output, and the configuration that the deployment's tests read.
NOT_RUN = {"text", "json", "toml", "ini", "nginx", "cron"}


def examples(page, languages="python|sh"):
    return re.findall(rf"^```({languages})\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


class Shell:
    """Runs a line as a shell would, in this process. The server listens to `curl` alone."""

    def __init__(self, stack, monkeypatch):
        self.stack, self.monkeypatch, self.client = stack, monkeypatch, None

    def serve(self, model, *_):
        client = TestClient(create_app(model), "http://localhost", client=("127.0.0.1", 1))
        self.client = self.stack.enter_context(client)

    def run(self, line):
        match shlex.split(os.path.expandvars(line), comments=True):
            case ["ripplerec", command, *rest] if re.search(NEEDS_MORE, line):
                # These need a download or a cluster, and have tests of their own.
                get_command(cli.build_app()).commands[command].make_context(command, rest)
            case ["ripplerec", *arguments]:
                assert cli.run(arguments) == 0, line
            case ["curl", url]:
                assert self.client.get(f"http://{url}").json()["items"]
            case ["curl", url, "--json", body]:
                self.client.post(f"http://{url}", json=json.loads(body)).raise_for_status()
            case ["make", target]:
                assert f"\n{target}:" in (ROOT / "Makefile").read_text()
            case ["cd", folder]:
                self.monkeypatch.chdir(folder)
            case ["export", assignment]:
                self.monkeypatch.setenv(*assignment.split("=", 1))
            case ["pip", "install", target]:  # test_install.py covers installing.
                assert target[0] == "." and {*re.findall(r"\w+", target)} <= EXTRAS.keys(), line
            case ["python3", "-m", "venv", _]:
                pass
            case [_, "-m", module, *_]:
                assert (ROOT / f"{module.replace('.', '/')}.py").exists()
            case words:
                assert not words or words[0] == "source", line


def start_database(stack, monkeypatch):
    """A throwaway PostgreSQL with the shop's tables. Gives its URL."""
    if not servers.postgres_programs() and not os.environ.get("CI"):
        pytest.skip("PostgreSQL is not installed")
    url = stack.enter_context(servers.postgres())
    monkeypatch.setenv("XDG_CACHE_HOME", str(Path.cwd()))
    names = {"CustomerID": "customer_id", "StockCode": "sku", "InvoiceDate": "ordered_at"}
    sales = pl.read_csv("sales.csv", try_parse_dates=True, infer_schema_length=None)
    rr.write(sales.rename(names), f"{url}?table=sales")
    rr.write(pl.read_csv("products.csv").rename(names, strict=False), f"{url}?table=products")
    return url


def start_bucket(stack, monkeypatch):
    """A throwaway S3 server, with the shop's files at s3://shop."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in stack.enter_context(servers.s3()).items():
        monkeypatch.setenv(name, value)
    client = boto3.Session().client("s3", endpoint_url=os.environ["AWS_ENDPOINT_URL"])
    client.create_bucket(Bucket="shop")
    pl.read_csv("sales.csv", infer_schema_length=None).write_parquet("sales.parquet")
    client.upload_file("sales.parquet", "shop", "sales/2025.parquet")
    client.upload_file("products.csv", "shop", "products.csv")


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
        shell = Shell(stack, monkeypatch)
        monkeypatch.setattr(running, "run", shell.serve)
        code = "".join(text for _, text in examples(page))
        database = start_database(stack, monkeypatch) if DATABASE_URL.search(code) else ""
        if "s3://" in code:
            start_bucket(stack, monkeypatch)
        for name, text in FILE.findall(page.read_text()):
            Path(name).write_text(text)
        for language, text in examples(page):
            text = DATABASE_URL.sub(database, text)
            if language == "python":
                exec(compile(text, page.name, "exec"), names)
            else:
                for line in text.splitlines():
                    shell.run(line)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_no_example_escapes_under_another_language(page):
    assert {language for language, _ in examples(page, r"\w+")} <= {"python", "sh", *NOT_RUN}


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
