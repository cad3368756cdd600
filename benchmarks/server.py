"""The HTTP server on loopback, with Gowalla: its rate against /health, its tail, and its memory.

One worker answers one client process. Each request names another user, and nothing is cached.
/health is an ordinary FastAPI route, while a plain list takes the server's shortcut.
"""

import argparse
import json
import random
import re
import selectors
import socket
import statistics
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import count, cycle, islice, repeat, takewhile
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import psutil

import ripplerec as rr
from benchmarks.harness import DATA, print_table, verdict

CONNECTIONS = 16
READS_A_WRITE = 20
ROUNDS = 5
MEMORY_REQUESTS = 100_000
FLAT_MIB = 10
PATIENCE = 120  # seconds, for any one answer
LENGTH = re.compile(rb"content-length: (\d+)")


class Load(NamedTuple):
    rate: float  # requests a second
    reads: list[float]  # each one's seconds
    writes: list[float]


class Server(NamedTuple):
    port: int
    process: psutil.Process

    def load(self, requests: Iterable[bytes], connections: int = CONNECTIONS) -> Load:
        """Keep every connection busy until the requests run out. All must be answered 200."""
        requests, pending, reads, writes = iter(requests), {}, [], []

        def send(link: socket.socket) -> None:
            if request := next(requests, None):
                times = reads if request.startswith(b"GET") else writes
                pending[link] = time.perf_counter(), times, bytearray()
                link.sendall(request)

        with ExitStack() as stack:
            selector = stack.enter_context(selectors.DefaultSelector())
            start = time.perf_counter()
            for _ in range(connections):
                link = stack.enter_context(socket.create_connection(("127.0.0.1", self.port)))
                selector.register(link, selectors.EVENT_READ)
                send(link)
            while pending:
                if not (ready := selector.select(PATIENCE)):
                    raise TimeoutError("the server does not answer")
                for key, _ in ready:
                    sent, times, answer = pending[link := key.fileobj]
                    if _receive(link, answer):
                        times.append(time.perf_counter() - sent)
                        del pending[link]
                        send(link)
            return Load((len(reads) + len(writes)) / (time.perf_counter() - start), reads, writes)

    @property
    def resident_mib(self) -> float:
        return self.process.memory_info().rss / 2**20


def _receive(link: socket.socket, answer: bytearray) -> bool:
    """Read on, and say whether the answer is whole."""
    answer += (part := link.recv(65_536))
    head, gap, body = answer.partition(b"\r\n\r\n")
    if not part or (gap and not head.startswith(b"HTTP/1.1 200")):
        raise RuntimeError(f"the server answered {bytes(answer[:300])!r}")
    return bool(gap) and len(body) == int(LENGTH.search(head)[1])


@contextmanager
def serving(model: Path | str) -> Iterator[Server]:
    command = [sys.executable, "-m", "ripplerec", "serve", str(model), "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            port = re.search(r"http://127\.0\.0\.1:(\d+)", process.stderr.readline())[1]
            yield Server(int(port), psutil.Process(process.pid))
        finally:
            process.terminate()


def get(path: str) -> bytes:
    return f"GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode()


def post_event(user: str, item: str) -> bytes:
    body = json.dumps([{"user": user, "item": item}])
    headers = f"Host: localhost\r\nContent-Type: application/json\r\nContent-Length: {len(body)}"
    return f"POST /events HTTP/1.1\r\n{headers}\r\n\r\n{body}".encode()


class Traffic:
    """Endless streams of requests."""

    def __init__(self, data: rr.Dataset) -> None:
        rng, users, items = random.Random(0), data.users.ids.to_list(), data.items.ids.to_list()
        rng.shuffle(users)
        self.health = repeat(get("/health"))
        self.lists = cycle([get(f"/users/{user}/recommendations?k=10") for user in users])
        self.mixed = (
            next(self.lists)
            if number % (READS_A_WRITE + 1)
            else post_event(rng.choice(users), rng.choice(items))
            for number in count()
        )


def lasting(seconds: float, requests: Iterator[bytes]) -> Iterator[bytes]:
    end = time.perf_counter() + seconds
    return takewhile(lambda _: time.perf_counter() < end, requests)


def milliseconds(times: list[float], percentile: int) -> float:
    return 1000 * sorted(times)[len(times) * percentile // 100]


def against_health(server: Server, traffic: Traffic, seconds: float, connections: int) -> dict:
    """The two take turns, so that a busy spell on the machine slows both."""
    rates = [
        server.load(lasting(seconds, requests), connections).rate
        for requests in [traffic.health, traffic.lists] * ROUNDS
    ]
    health, lists = statistics.median(rates[::2]), statistics.median(rates[1::2])
    return {
        "connections": connections,
        "/health a second": round(health),
        "spreading a second": round(lists),
        "ratio": lists / health,
        "at least 0.5": verdict(lists >= health / 2),
    }


def latencies(server: Server, traffic: Traffic, name: str, seconds: float) -> Iterator[dict]:
    for label, requests in [("none", traffic.lists), (f"1 to {READS_A_WRITE}", traffic.mixed)]:
        for connections in (1, CONNECTIONS):
            load = server.load(lasting(seconds, requests), connections)
            yield {
                "model": name,
                "writes": label,
                "connections": connections,
                "requests a second": round(load.rate),
                "list p50, ms": milliseconds(load.reads, 50),
                "list p99, ms": milliseconds(load.reads, 99),
                "write p99, ms": milliseconds(load.writes, 99) if load.writes else "",
            }


def memory(server: Server, traffic: Traffic, requests: int) -> dict:
    sizes = {"0": server.resident_mib}
    for quarter in range(1, 5):
        server.load(islice(traffic.lists, requests // 4))
        sizes[f"{quarter * requests // 4:,}"] = server.resident_mib
    row = {f"MiB after {done}": size for done, size in sizes.items()}
    return row | {
        f"grows under {FLAT_MIB} MiB": verdict(server.resident_mib - sizes["0"] < FLAT_MIB)
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=DATA / "gowalla")
    parser.add_argument("--scale", type=float, default=1, help="of every run's length")
    arguments = parser.parse_args()
    data, scale, rows = rr.read(arguments.data), arguments.scale, []
    traffic = Traffic(data)
    for model in (rr.ProbS(), rr.Blend()):
        with TemporaryDirectory() as scratch:
            rr.fit(data, model, onto=(path := Path(scratch) / "model"))
            with serving(path) as server:
                first = server.load(islice(traffic.lists, 1)).reads[0]
                print(f"{model.name}: first answer {first:.2f} s after listening\n")
                server.load(lasting(5 * scale, traffic.lists))  # Pages the arrays in.
                if model.name == "probs":
                    print_table(
                        [against_health(server, traffic, scale, n) for n in (1, CONNECTIONS)]
                    )
                    print_table([memory(server, traffic, int(MEMORY_REQUESTS * scale))])
                rows += latencies(server, traffic, model.name, 5 * scale)
    print_table(rows)


if __name__ == "__main__":
    main()
