import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import polars as pl
import pytest
from playwright.sync_api import expect

import ripplerec as rr
from tests.server.explorer.steps import signed_in

NAMES = {
    "P002": "Crème brûlée torch",
    "P003": "SET OF 12 HAND-PAINTED VICTORIAN CHRISTMAS CANDLESTICKS, IN A PRESENTATION BOX OF OAK",
}
RULES = """
[shelves]
for_you = { k = 4, pin = ["P003"] }
best = { source = "popular", k = 3 }
goes_with = { source = "similar", k = 3 }
dear = { source = "popular", k = 2, where = "price > 50" }

[pages]
home = ["for_you", "best"]
product = ["goes_with"]

[experiments.personal]
shelf = "for_you"
variants = { control = { source = "popular" }, graph = {} }
"""


class Pictures(BaseHTTPRequestHandler):
    """Goes by two names. The explorer may use only 127.0.0.1, whose /moved leads to the other."""

    def do_GET(self):
        self.server.hosts.add(self.headers["Host"].partition(":")[0])
        self.send_response(302 if self.path == "/moved" else 200)
        self.send_header("Location", f"http://localhost:{self.server.server_port}/there")
        self.send_header("Content-Type", "image/svg+xml")
        self.end_headers()
        self.wfile.write(b'<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"/>')

    def log_message(self, *_):
        pass


@pytest.fixture(scope="session")
def pictures():
    with ThreadingHTTPServer(("127.0.0.1", 0), Pictures) as server:
        server.hosts, server.origin = set(), f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="session")
def folder(tables, pictures, tmp_path_factory):
    """The server's shop, with awkward names, pictures, and a customer who has bought a lot."""
    sales, products, customers = tables
    addresses = {
        "P001": f"{pictures.origin}/front, {pictures.origin}/back",
        "P002": f"http://localhost:{pictures.server_port}/front",
        "P003": f"{pictures.origin}/moved",
    }
    code = pl.col("StockCode")
    products = products.with_columns(
        name=code.replace_strict(NAMES, default=pl.col("name")),
        image=code.replace_strict(addresses, default=None),
    )
    hoard = sales.unique("StockCode", maintain_order=True).head(120)
    sales = pl.concat([sales, hoard.with_columns(CustomerID=pl.lit("hoarder"))])
    path = tmp_path_factory.mktemp("explorer") / "shop.model"
    data = rr.read(sales, items=products, users=customers)
    rr.fit(data, rr.HybridS(mix=0.5), retire="POST", onto=path)
    (rules := path.with_name("rules.toml")).write_text(RULES)
    rr.load(path, live=True).configure(rules)
    return path


@pytest.fixture(scope="session")
def url(folder, pictures, running):
    with running("serve", folder, "--image-host", pictures.origin, RIPPLEREC_TOKEN="t") as server:
        yield server.url


@pytest.fixture(scope="session")
def library(folder):
    return rr.load(folder)


@pytest.fixture(scope="module")
def context(browser):
    with signed_in(browser, "t") as context:
        yield context


@pytest.fixture
def page(context, url, folder, pictures):
    """Afterwards: no script failed or was injected, and nothing went elsewhere or was logged."""
    with context.new_page() as page:
        faults, requested = [], []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: faults.append(dialog))
        page.on("requestfinished", lambda request: requested.append(request.url))
        page.goto(f"{url}/#/list")
        expect(page.locator("#list .name")).to_have_count(10)
        yield page
    assert not faults
    assert all(address.startswith((url, pictures.origin)) for address in requested)
    assert rr.logged_events(folder).is_empty()
