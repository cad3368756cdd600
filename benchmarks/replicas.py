"""A model in PostgreSQL against the same one in a folder: start, reads, writes and delay.

Both are served over HTTP on loopback, by one worker. PostgreSQL runs on the same machine with
fsync on. The default model has the cheapest lists, so it shows the store's cost most.
"""

import argparse
import json
import os
import random
import statistics
import time
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import count, cycle
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx

import ripplerec as rr
from benchmarks.harness import DATA, print_table, seconds, verdict
from benchmarks.server import Server, Traffic, get, lasting, serving
from tests.servers import Postgres

BATCH = 100
ROUNDS = 5


def start_seconds(model: str) -> float:
    """From the command to a server that is warm and listens."""
    start = time.perf_counter()
    with serving(model):
        return time.perf_counter() - start


def batches(data: rr.Dataset) -> Iterator[bytes]:
    rng, users, items = random.Random(0), data.users.ids.to_list(), data.items.ids.to_list()
    for _ in count():
        events = [
            {"user": rng.choice(users), "item": rng.choice(items), "event_id": os.urandom(8).hex()}
            for _ in range(BATCH)
        ]
        body = json.dumps(events)
        head = f"Host: localhost\r\nContent-Type: application/json\r\nContent-Length: {len(body)}"
        yield f"POST /events HTTP/1.1\r\n{head}\r\n\r\n{body}".encode()


def rates(servers: list[Server], requests: Iterator[bytes], span: float, links: int) -> list[float]:
    """The servers take turns, so that a busy spell on the machine slows both."""
    rounds = [
        [server.load(lasting(span, requests), links).rate for server in servers]
        for _ in range(1 + ROUNDS)
    ]
    return [*map(statistics.median, zip(*rounds[1:], strict=True))]


def delays(writer: Server, reader: Server, item: str) -> Iterator[float]:
    """From a write's answer at one replica until another shows it, unasked."""
    with httpx.Client(trust_env=False) as client:

        def n_events() -> int:
            return client.get(f"http://127.0.0.1:{reader.port}/info").json()["events"]

        for _ in range(20):
            before, event = n_events(), {"user": os.urandom(8).hex(), "item": item}
            client.post(f"http://127.0.0.1:{writer.port}/events", json=[event]).raise_for_status()
            start = time.perf_counter()
            while n_events() == before:
                time.sleep(0.005)
            yield time.perf_counter() - start


def row(work: str, folder: float, database: float, target: str = "", met: bool = True) -> dict:
    return {
        "work": work,
        "folder": folder,
        "PostgreSQL": database,
        "ratio": database / folder,
        "target": target and f"{target}: {verdict(met)}",
    }


def measure(data: rr.Dataset, folder: str, url: str, span: float) -> Iterator[dict]:
    cold, starts = start_seconds(url), [[*map(start_seconds, (folder, url))] for _ in range(3)]
    plain, warm = map(statistics.median, zip(*starts, strict=True))
    yield row("start with a warm cache, s", plain, warm, "at most 2×", warm <= 2 * plain)
    yield row("start with an empty cache, s", plain, cold)
    with ExitStack() as stack:
        servers = [stack.enter_context(serving(model)) for model in (folder, url)]
        users = data.users.ids.shuffle(0)[:10_000]
        varied = cycle([get(f"/users/{user}/recommendations?variety=0.3") for user in users])
        for work, requests in [("lists", Traffic(data).lists), ("lists with options", varied)]:
            plain, shared = rates(servers, requests, span, 16)
            yield row(f"{work} a second", plain, shared, "at least 0.9×", shared >= 0.9 * plain)
        plain, shared = (BATCH * rate for rate in rates(servers, batches(data), span, 4))
        yield row("events a second", plain, shared, "at least 5,000", shared >= 5000)
        slowest = max(delays(servers[1], stack.enter_context(serving(url)), data.items.ids[0]))
    yield {
        "work": "longest delay to another replica, s",
        "PostgreSQL": slowest,
        "target": f"at most 1: {verdict(slowest <= 1)}",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=DATA / "gowalla")
    parser.add_argument("--model", default="hybrids")
    parser.add_argument("--seconds", type=float, default=1, help="of each round")
    arguments = parser.parse_args()
    data = rr.read(arguments.data)
    with TemporaryDirectory() as scratch, Postgres(durable=True) as database:
        folder, url = f"{scratch}/model", f"{database.url}?model=shop"
        rr.fit(data, arguments.model, onto=folder)
        start_seconds(folder)  # It compiles what a server needs.
        os.environ["XDG_CACHE_HOME"] = f"{scratch}/cache"
        print(f"Copied into PostgreSQL in {seconds(lambda: rr.copy(folder, url)):.1f} s.\n")
        print_table([*measure(data, folder, url, arguments.seconds)])


if __name__ == "__main__":
    main()
