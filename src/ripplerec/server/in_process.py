"""Calling the server's routes with no socket, as the demo's simulated shoppers do."""

import asyncio
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from starlette.types import ASGIApp, Message

from ripplerec.errors import RipplerecError
from ripplerec.server.app import create_app


@contextmanager
def posting_to(model: str) -> Iterator[Callable[[str, Any], Any]]:
    """Run a model's server, and yield a function that posts JSON to it and gives the answer."""
    app = create_app(model)
    with asyncio.Runner() as runner:
        lifespan = app.router.lifespan_context(app)
        runner.run(lifespan.__aenter__())
        try:
            yield lambda path, body: runner.run(_post(app, path, body))
        finally:
            runner.run(lifespan.__aexit__(None, None, None))


async def _post(app: ASGIApp, path: str, body: Any) -> Any:
    sent: list[Message] = []

    async def receive() -> Message:
        return {"type": "http.request", "body": json.dumps(body).encode()}

    async def send(message: Message) -> None:
        sent.append(message)

    headers = [(b"host", b"localhost"), (b"content-type", b"application/json")]
    target = {"path": path, "raw_path": path.encode(), "query_string": b""}
    await app({"type": "http", "method": "POST", "headers": headers, **target}, receive, send)
    answer = json.loads(b"".join(message.get("body", b"") for message in sent))
    if sent[0]["status"] != 200:
        raise RipplerecError(f"POST {path}: {answer['error']}")
    return answer
