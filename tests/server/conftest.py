import os
import re
import shutil
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress

import httpx
import polars as pl
import pytest
from fastapi.testclient import TestClient

import ripplerec as rr
from ripplerec.data.simulated import simulated_shop
from ripplerec.server.app import create_app

# Two best sellers get an id and a name that would break a careless route or page.
ODD_IDS = {"P013": "a/b %?#é\n&=", "P014": "<script>"}
ODD_NAMES = {"P013": "<img src=x onerror=alert(1)>", "P014": "<script>alert(1)</script>"}


@pytest.fixture(scope="session")
def tables():
    sales, products, customers = simulated_shop(150)
    code = pl.col("StockCode")
    products = products.with_columns(
        code.replace(ODD_IDS), name=code.replace_strict(ODD_NAMES, default=pl.col("name"))
    )
    sales = sales.drop("Description").with_columns(code.replace(ODD_IDS))
    return sales, products, customers


@pytest.fixture(scope="session")
def shop(tables):
    sales, products, customers = tables
    return rr.read(sales, items=products, users=customers)


@pytest.fixture(scope="session")
def pristine(shop, tmp_path_factory):
    path = tmp_path_factory.mktemp("server") / "shop.model"
    rr.fit(shop, rr.HybridS(mix=0.5), retire="POST", onto=path)
    return path


@pytest.fixture
def model(pristine, tmp_path):
    """A model folder that the test may change."""
    return shutil.copytree(pristine, tmp_path / "shop.model")


@pytest.fixture
def connect(model):
    """Builds a client of a server in this process."""
    with ExitStack() as stack:

        def connect(tokens=None, peer="127.0.0.1"):
            client = TestClient(create_app(model, tokens), "http://localhost", client=(peer, 1))
            return stack.enter_context(client)

        yield connect


@pytest.fixture
def client(connect):
    return connect()


@pytest.fixture(scope="session")
def eventually():
    def eventually(condition, seconds=60):
        deadline = time.monotonic() + seconds
        while not (result := condition()):
            assert time.monotonic() < deadline, "it never happened"
            time.sleep(0.02)
        return result

    return eventually


class Server:
    """`ripplerec ...` in a process group of its own, on a loopback port: by default a free one."""

    def __init__(self, arguments, port, log, environment):
        self._log = log
        command = [sys.executable, "-m", "ripplerec", *map(str, arguments), f"--port={port}"]
        inherited = {key: value for key, value in os.environ.items() if "TOKEN" not in key}
        with log.open("w") as file:
            self.process = subprocess.Popen(
                command,
                stdout=file,
                stderr=file,
                env=inherited | environment,
                start_new_session=True,
            )

    @property
    def log(self):
        return self._log.read_text()

    @property
    def url(self):
        found = re.search(r"http://127\.0\.0\.1:\d+", self.log)
        assert found or self.process.poll() is None, self.log
        return found and found[0]

    def client(self, **options):
        return httpx.Client(base_url=self.url, timeout=60, trust_env=False, **options)

    def kill(self):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()


@pytest.fixture(scope="session")
def running(tmp_path_factory, eventually):
    @contextmanager
    def running(*arguments, port=0, **environment):
        folder = tmp_path_factory.mktemp("process")
        environment = {"TMPDIR": str(folder), **environment}
        server = Server(arguments, port, folder / "output.txt", environment)
        try:
            eventually(lambda: server.url, 180)
            yield server
        finally:
            server.kill()

    return running
