"""The docs' own nginx snippet, in a real nginx, in front of the real server."""

import os
import re
import shutil
import subprocess
from pathlib import Path
from urllib.parse import quote

import httpx
import pytest

DOCS = Path(__file__).parents[2] / "docs" / "deployment.md"
NGINX = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")
TOKEN = {"Authorization": "Bearer hush-hush"}
CONFIG = """
daemon off; master_process off; pid pid; error_log stderr;
events {{}}
http {{
    access_log off;
    client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp;
    uwsgi_temp_path tmp; scgi_temp_path tmp;
    server {{
        listen unix:{socket};
        {snippet}
    }}
}}
"""

pytestmark = pytest.mark.skipif(not NGINX and not os.environ.get("CI"), reason="needs nginx")


@pytest.fixture(scope="module")
def proxy(pristine, running, eventually, tmp_path_factory):
    assert NGINX, "CI must install nginx."
    folder = tmp_path_factory.mktemp("nginx")
    model, socket = shutil.copytree(pristine, folder / "shop.model"), folder / "s"
    [snippet] = re.findall(r"```nginx\n(.*?)```", DOCS.read_text(), re.DOTALL)
    assert "http://127.0.0.1:8000" in snippet
    with running("serve", model, RIPPLEREC_TOKEN="hush-hush") as server:
        snippet = snippet.replace("http://127.0.0.1:8000", server.url)
        (folder / "nginx.conf").write_text(CONFIG.format(socket=socket, snippet=snippet))
        with subprocess.Popen([NGINX, "-p", folder, "-c", "nginx.conf", "-e", "stderr"]) as nginx:
            try:
                eventually(lambda: socket.exists() or nginx.poll() is not None)
                transport = httpx.HTTPTransport(uds=str(socket))
                options = {"headers": TOKEN, "timeout": 60, "trust_env": False}
                with httpx.Client(
                    base_url="http://shop/recs", transport=transport, **options
                ) as client:
                    yield client
            finally:
                nginx.terminate()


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
