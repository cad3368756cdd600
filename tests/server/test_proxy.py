"""The docs' own nginx snippet, in a real nginx, in front of the real server."""

import re
import shutil
import subprocess
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import quote

import httpx
import pytest
from playwright.sync_api import expect

import ripplerec as rr
from tests.browser import require, serious_violations
from tests.server.explorer.steps import pick, shows, signed_in
from tests.servers import free_port

DOCS = Path(__file__).parents[2] / "docs" / "deployment.md"
NGINX = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")
TOKEN = "hush-hush"
CONFIG = """
daemon off; master_process off; pid pid; error_log stderr;
events {{}}
http {{
    access_log off;
    client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp;
    uwsgi_temp_path tmp; scgi_temp_path tmp;
    server {{
        listen 127.0.0.1:{port};
        {snippet}
    }}
}}
"""


class Backend:
    """The server, which a test may stop, and start again on the same port."""

    def __init__(self, running, model):
        self._running, self._stack = running, ExitStack()
        self.model, self.port = model, free_port()
        self.url, self.stop = f"http://127.0.0.1:{self.port}", self._stack.close

    def start(self):
        server = self._running("serve", self.model, port=self.port, RIPPLEREC_TOKEN=TOKEN)
        self._stack.enter_context(server)


@pytest.fixture(scope="module")
def backend(pristine, running, tmp_path_factory):
    require(NGINX, "nginx")
    model = shutil.copytree(pristine, tmp_path_factory.mktemp("backend") / "shop.model")
    backend = Backend(running, model)
    backend.start()
    yield backend
    backend.stop()


@pytest.fixture(scope="module")
def url(backend, eventually, tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("nginx"), free_port()
    [snippet] = re.findall(r"```nginx\n(.*?)```", DOCS.read_text(), re.DOTALL)
    assert "http://127.0.0.1:8000" in snippet
    snippet = snippet.replace("http://127.0.0.1:8000", backend.url)
    (folder / "nginx.conf").write_text(CONFIG.format(port=port, snippet=snippet))
    with subprocess.Popen([NGINX, "-p", folder, "-c", "nginx.conf", "-e", "stderr"]) as nginx:
        try:
            eventually(lambda: (folder / "pid").exists() or nginx.poll() is not None)
            yield f"http://127.0.0.1:{port}/recs"
        finally:
            nginx.terminate()


@pytest.fixture(scope="module")
def proxy(url):
    headers = {"Authorization": f"Bearer {TOKEN}"}
    with httpx.Client(base_url=url, headers=headers, timeout=60, trust_env=False) as client:
        yield client


@pytest.mark.parametrize("user", ["a/b", "a//b", "/a/", "a/../b", "a%2Fb", "a?b#c&d+e é\n"])
def test_an_id_arrives_as_it_was_sent(proxy, user):
    events = [{"user": user, "item": item} for item in ("P001", "P002")]
    assert proxy.post("/events", json=events).json()["events"] == 2
    history = proxy.get(f"/users/{quote(user, safe='')}/history?k=1").json()
    assert (history["total"], len(history["items"])) == (2, 1)


def test_the_token_is_still_needed(proxy):
    stranger = {"Authorization": ""}
    assert proxy.get("/health", headers=stranger).status_code == 200
    assert proxy.get("/info", headers=stranger).status_code == 401


def test_the_largest_body_passes(proxy):
    body = b'{"user": "C003"}'.ljust(2**21)
    headers = {"Content-Type": "application/json"}
    assert proxy.post("/recommendations", content=body, headers=headers).json()["items"]


def test_a_cancelled_sign_in_says_what_to_do(browser, url):
    with signed_in(browser, "wrong") as context:  # When asked again, it cancels the dialog.
        page = context.new_page()
        assert page.goto(url).status == 401
        expect(page.get_by_role("main")).to_contain_text("give the token as the password")
        assert not serious_violations(page)
        with page.expect_response(f"{url}/") as again:
            page.get_by_role("link", name="Try again").click()
        assert again.value.headers["www-authenticate"].startswith("Basic")


def test_the_explorer_signs_in_under_a_prefix_and_follows_the_server(browser, url, backend):
    library = rr.load(backend.model)
    with signed_in(browser, TOKEN) as context:
        proxied, direct, requested = context.new_page(), context.new_page(), []
        proxied.on("request", lambda request: requested.append(request.url))
        for page, address in [(proxied, url), (direct, backend.url)]:
            page.goto(address)
            pick(page, "Pick a user", "C003")
            shows(page, library.recommend("C003"))

        backend.stop()
        proxied.get_by_role("slider", name="Novelty").fill("1")
        expect(proxied.locator("#trouble")).to_contain_text("status 502")
        expect(proxied.locator("#list .name")).to_have_count(0)
        expect(direct.locator("#trouble")).to_contain_text("does not answer")  # though left alone

        backend.start()
        for page, novelty in [(proxied, 1), (direct, 0)]:
            expect(page.locator("#trouble")).to_be_empty()
            shows(page, library.recommend("C003", novelty=novelty))

        rr.load(backend.model, live=True).refit()
        expect(proxied.locator("#model")).to_contain_text("generation 2")
    assert all(address.startswith(url) for address in requested)
