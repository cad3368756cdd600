"""Drop clients that stall. Uvicorn times a connection only between one answer and the next byte."""

import asyncio
from typing import Any

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

CHECK_SECONDS = 4.0
PATIENCE = 5  # checks in a row with no progress, so 20 to 24 seconds
STEP_BYTES = 1024  # of a body. Less than this is no progress, or a trickle would never end.


class WatchedProtocol(HttpToolsProtocol):
    """Looks at its connection now and then, so that a request pays for no timer."""

    _body_bytes = 0
    _stalled_checks = 0
    _last_request: Any = None
    _last_wait: tuple[str, int] | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._next_check = self.loop.call_later(CHECK_SECONDS, self._check)

    def connection_lost(self, exc: Exception | None) -> None:
        self._next_check.cancel()
        super().connection_lost(exc)

    def on_body(self, body: bytes) -> None:
        self._body_bytes += len(body)
        super().on_body(body)

    def _check(self) -> None:
        wait = self._wait()
        is_stalled = wait and wait == self._last_wait and self.scope is self._last_request
        self._stalled_checks = self._stalled_checks + 1 if is_stalled else 0
        self._last_wait, self._last_request = wait, self.scope
        if self._stalled_checks == PATIENCE:
            self.transport.abort()  # `close` would wait for the client to read.
        else:
            self._next_check = self.loop.call_later(CHECK_SECONDS, self._check)

    def _wait(self) -> tuple[str, int] | None:
        """What the client owes us, and how far it has come. None if it owes nothing."""
        cycle, body = self.cycle, ("body", self._body_bytes // STEP_BYTES)
        if unread := self.transport.get_write_buffer_size():
            return "reading", unread
        if cycle is not None and not cycle.response_complete:
            return body if cycle.more_body and not self.flow.read_paused else None
        if cycle is None or cycle.scope is not self.scope:
            return "headers", 0
        # Any byte stops uvicorn's keep-alive timer, such as the body of a refused request.
        return body if self.timeout_keep_alive_task is None else None
