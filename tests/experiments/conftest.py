import shutil
from contextlib import ExitStack

import pytest
from fastapi.testclient import TestClient

import ripplerec as rr
from ripplerec.data.simulated import simulated_shop
from ripplerec.server.app import create_app

RULES = """
[shelves.for_you]
k = 5

[shelves.best]
source = "popular"
k = 5

[pages]
home = ["for_you", "best"]

[experiments.personal]
shelf = "for_you"
variants = { control = { source = "popular" }, model = {} }
"""


@pytest.fixture(scope="session")
def sales():
    return simulated_shop(150).sales


@pytest.fixture(scope="session")
def configured(sales, tmp_path_factory):
    path = tmp_path_factory.mktemp("experiments") / "shop.model"
    rr.fit(sales, rr.HybridS(mix=0.5), onto=path)
    (rules := path.with_name("rules.toml")).write_text(RULES)
    rr.load(path, live=True).configure(rules)
    return path


@pytest.fixture
def model(configured, tmp_path):
    return shutil.copytree(configured, tmp_path / "shop.model")


class Site:
    """One worker, in this process, as a shop's site uses it."""

    def __init__(self, client):
        self.client, self.lists = client, client.app.state.service.lists

    def post(self, path, body):
        answer = self.client.post(path, json=body)
        assert answer.status_code == 200, answer.text
        return answer.json()

    def shelf(self, name="best", **person):
        """The items and the request id."""
        answer = self.post(f"/shelves/{name}", person)
        return [row["item"] for row in answer["items"]], answer["request_id"]

    def send(self, **event):
        self.post("/events", [event])

    def row(self, shelf, **options):
        [row] = (row for row in self.results(**options)["rows"] if row["shelf"] == shelf)
        return row

    def results(self, **options):
        return self.client.get("/results", params=options).raise_for_status().json()


@pytest.fixture
def start(model):
    with ExitStack() as stack:

        def start(path=model):
            client = TestClient(create_app(path), "http://localhost", client=("127.0.0.1", 1))
            return Site(stack.enter_context(client))

        yield start


@pytest.fixture
def site(start):
    return start()
