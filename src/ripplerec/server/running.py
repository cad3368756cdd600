"""Listen on an address, with one process or several."""

import asyncio
import multiprocessing
import os
import signal
import socket
import sys
import threading
import webbrowser
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from tempfile import TemporaryDirectory
from typing import Any

import uvicorn
from uvicorn.supervisors import Multiprocess

from ripplerec import process
from ripplerec.errors import InputError, without_passwords
from ripplerec.recommender.loading import load
from ripplerec.server.app import create_app
from ripplerec.server.guard import is_loopback
from ripplerec.server.stalls import WatchedProtocol
from ripplerec.server.tokens import Tokens


def run(
    model: str,
    host: str,
    port: int,
    workers: int,
    tokens: Tokens,
    access_log: bool,
    browse: bool,
    image_origins: tuple[str, ...] = (),
) -> None:
    """Serve until interrupted."""
    if not tokens and not is_loopback(host):
        raise InputError(
            f"Other machines could reach {host!r}, so it needs a token. "
            "Set RIPPLEREC_TOKEN, or pass --token."
        )
    build = partial(create_app, model, tokens, access_log, image_origins)
    # A bad model stops the command here, with one line, before anything listens.
    app = build() if workers == 1 else None
    opened = load(model, live=True) if app is None else app.state.service.recommender
    opened.scorer.require_installed()
    del opened  # The parent of several workers keeps no model and no connection.
    with _listening(host, port) as listener, suppress(KeyboardInterrupt):
        # Uvicorn raises the signal again once it has stopped, and callers have yet to tidy up.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        if app is not None:
            asyncio.run(app.state.service.prepare())  # Whoever reads the address need not wait.
            _announce(model, listener, browse)
            process.tune_for_requests()
            uvicorn.Server(_config(app)).run([listener])
            return
        with TemporaryDirectory(prefix="ripplerec-metrics-") as counts:
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = counts
            config = _config(partial(_worker, build), factory=True, workers=workers)
            _Supervisor(config, listener, partial(_announce, model, listener, browse)).run()


class _Supervisor(Multiprocess):
    """Calls `on_ready` once, when every worker is warm."""

    def __init__(
        self, config: uvicorn.Config, listener: socket.socket, on_ready: Callable[[], None]
    ) -> None:
        super().__init__(config, sockets=[listener])
        self._on_ready: Callable[[], None] | None = on_ready

    def keep_subprocess_alive(self) -> None:
        super().keep_subprocess_alive()
        if self._on_ready and all(worker.is_ready() for worker in self.processes):
            self._on_ready()
            self._on_ready = None


def _listening(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]
        raise InputError(f"Cannot listen on {host}, port {port}: {cause}.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    return listener


def _announce(model: str, listener: socket.socket, browse: bool) -> None:
    host, port = listener.getsockname()[:2]
    url = f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"
    name = without_passwords(model)
    print(f"Serving {name} at {url}  Press Ctrl+C to stop.", file=sys.stderr, flush=True)
    # With no screen, `webbrowser` would start a text browser on top of this terminal.
    has_screen = any(name in os.environ for name in ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER"))
    if browse and (has_screen or sys.platform != "linux"):
        threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()


def _config(app: Any, **options: Any) -> uvicorn.Config:
    return uvicorn.Config(
        app,
        http=WatchedProtocol,
        ws="none",
        access_log=False,  # Uvicorn's would hold whole URLs, with users' ids.
        proxy_headers=False,  # The guard must see the real peer.
        server_header=False,
        timeout_keep_alive=75,  # Longer than a proxy's, which would else reuse a closed connection.
        timeout_graceful_shutdown=30,
        timeout_worker_healthcheck=60,
        **options,
    )


def _worker(build: Callable[[], Any]) -> Any:
    threading.Thread(target=_end_with_parent, daemon=True).start()
    process.tune()
    app = build()
    process.tune_for_requests()
    return app


def _end_with_parent() -> None:
    """After `kill -9` of the parent, an orphaned worker would keep the port."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)
