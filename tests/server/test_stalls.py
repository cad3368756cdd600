"""Stalled clients on a real socket. The tests run the checks themselves, so nothing is timed."""

import asyncio
import socket

import pytest
import uvicorn
from uvicorn.server import ServerState

from ripplerec.server.running import _config
from ripplerec.server.stalls import CHECK_SECONDS, PATIENCE, STEP_BYTES

GET = b"GET / HTTP/1.1\r\n\r\n"
POST = b"POST / HTTP/1.1\r\nContent-Length: 99999\r\n\r\n"
REFUSED = POST.replace(b"/ ", b"/refused ")
CHECKS = int(30 / CHECK_SECONDS)


async def app(scope, receive, send):
    while scope["path"] != "/refused" and (await receive()).get("more_body"):
        pass
    if scope["path"] == "/slow":
        await receive()  # until the client leaves
    await send({"type": "http.response.start", "status": 200})
    await send({"type": "http.response.body", "body": bytes(10**7 * (scope["path"] == "/large"))})


def is_dropped(*sent, between_checks=b""):
    """Whether a client that sends these, and reads nothing, is dropped by 30 seconds' checks."""

    async def converse(config: uvicorn.Config, ours, theirs):
        async def say(data):
            theirs.sendall(data)
            for _ in range(10):
                await asyncio.sleep(0)

        transport, protocol = await asyncio.get_running_loop().connect_accepted_socket(
            lambda: config.http(config, ServerState(), {}), ours
        )
        for data in sent:
            await say(data)
        for _ in range(CHECKS):
            protocol._check()
            if dropped := transport.is_closing():
                break
            await say(between_checks)
        transport.abort()
        return dropped

    ours, theirs = socket.socketpair()
    with ours, theirs:
        return asyncio.run(converse(_config(app, log_config=None), ours, theirs))


@pytest.mark.parametrize(
    "sent",
    [
        [],
        [GET[:-2]],
        [POST, b"[{"],
        [GET, GET[:5]],
        [GET + GET[:5]],
        [GET, b"\r\n"],
        [REFUSED, b"[{"],
        [GET.replace(b"/ ", b"/large ")],
    ],
)
def test_a_stalled_client_is_dropped(sent):
    assert PATIENCE < CHECKS and is_dropped(*sent)


@pytest.mark.parametrize("start", [GET[:-2] + b"Name: ", POST])
def test_a_trickle_is_a_stall(start):
    assert is_dropped(start, between_checks=b"x")


def test_idle_busy_and_slow_clients_stay():
    assert not is_dropped(GET)
    assert not is_dropped(GET.replace(b"/ ", b"/slow "))
    assert not is_dropped(POST, between_checks=bytes(STEP_BYTES // 3))
    assert not is_dropped(GET[:5], between_checks=GET[5:] + GET[:5])  # always caught in headers
