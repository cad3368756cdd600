"""Lets a client read its own write from any replica."""

import re
from collections.abc import Awaitable
from functools import partial

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ripplerec.server.replies import HttpError
from ripplerec.server.service import Service, WorkerPool

POSITION = "Ripplerec-Position"
_HEADER = POSITION.lower().encode()


class ReadYourWrites:
    """A write's answer names its position in the log. A request that sends that back is answered
    only once this server has read so far."""

    def __init__(self, app: ASGIApp, service: Service) -> None:
        self.app, self.manager = app, service.recommender.manager
        self._waiting = WorkerPool("catch-up", 1)  # A slow database must not hold up other reads.

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            for name, value in scope.get("headers", ()):
                if name == _HEADER and (position := _position(value)) > self.manager.position:
                    await self._waiting.run(partial(self._reach, position))
        except HttpError as error:
            return await error.response()(scope, receive, send)
        is_read = scope.get("method", "GET") == "GET"
        return await self.app(scope, receive, send if is_read else partial(self._stamped, send))

    def _reach(self, position: int) -> None:
        """A position that the log has never had, as after a restore, is not waited for."""
        if position > self.manager.position and not self.manager.outage:
            self.manager.refresh()
        if position > self.manager.position and self.manager.outage:
            raise HttpError.outage()

    def _stamped(self, send: Send, message: Message) -> Awaitable[None]:
        if message.get("status") == 200:
            position = max(self.manager.written, self.manager.position)
            message["headers"] = [*message["headers"], (_HEADER, b"%d" % position)]
        return send(message)


def _position(text: bytes) -> int:
    if not re.fullmatch(rb"\d{1,19}", text):
        raise HttpError.invalid((POSITION,), "send the number that a write's answer gave")
    return int(text)
