"""Three replicas under steady reads and writes, while things break around them.

Replicas and PostgreSQL are killed and restarted, connections are cut or go silent, answers to
commits are lost, and a fit is published. It fails unless every promise of docs/replicas.md holds.
"""

import argparse
import os
import random
import subprocess
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx

import ripplerec as rr
from benchmarks.harness import print_table, verdict
from ripplerec.data.simulated import simulated_log
from ripplerec.server.replica import POSITION
from tests.servers import PASSWORD, Network, Postgres, free_port

USERS, ITEMS = 2000, 500
BATCH = 10
PAUSE = 0.02  # between one client's requests
PATIENCE = 180  # seconds, for anything to recover


def wait_for(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError("It did not recover.")
        time.sleep(0.1)


class Replica:
    """A server with a cache of its own, and its own way to the database."""

    def __init__(self, network: Network, home: Path) -> None:
        self.network, self.home, self.port = network, home, free_port()
        self.client = httpx.Client(
            base_url=f"http://127.0.0.1:{self.port}", timeout=60, trust_env=False
        )
        self.life: object = None  # a new value for each run, from its first answer to its kill
        home.mkdir()

    def start(self) -> None:
        serve = [sys.executable, "-m", "ripplerec", "serve", self.network.url]
        environment = os.environ | {"XDG_CACHE_HOME": str(self.home)}
        with (self.home / "log").open("a") as log:
            self.process = subprocess.Popen(
                [*serve, "--port", str(self.port)], stderr=log, env=environment
            )
        wait_for(self.health)
        self.life = object()

    def kill(self) -> None:
        self.life = None
        self.process.kill()
        self.process.wait()

    def health(self) -> dict:
        with suppress(httpx.TransportError):
            return self.client.get("/health").json()
        return {}

    def lists(self, users: list[str]) -> list[list[dict]]:
        return [self.client.get(f"/users/{user}/recommendations").json()["items"] for user in users]


class Clients:
    """Each event has a pair of user and item to itself, so that a double would show."""

    def __init__(self, replicas: list[Replica]) -> None:
        self.replicas, self.is_over = replicas, threading.Event()
        self.acknowledged: list[tuple[str, str]] = []
        self.outcomes: list[str] = []
        self.read_seconds: list[float] = []

    def read(self, replica: Replica) -> None:
        rng = random.Random(replica.port)
        while not self.is_over.wait(PAUSE):
            route = (
                f"/users/{rng.randrange(USERS)}/recommendations?{rng.choice(['', 'variety=0.3'])}"
            )
            life, start, items = replica.life, time.perf_counter(), None
            with suppress(httpx.HTTPError):
                items = replica.client.get(route).raise_for_status().json()["items"]
            if life is not None and life is replica.life:
                self.outcomes.append("read" if items else "failed read")
                self.read_seconds.append(time.perf_counter() - start)

    def write(self, seed: int, has_ids: bool) -> None:
        """With event ids, a batch is sent until it is acknowledged. Without, it is sent once."""
        rng = random.Random(seed)
        for user in (f"writer{seed}-{number}" for number in count()):
            pairs = [(user, str(item)) for item in rng.sample(range(ITEMS), BATCH)]
            events = [
                {"user": user, "item": item, "event_id": f"{user} {item}" if has_ids else None}
                for _, item in pairs
            ]
            while not (position := self._post(rng.choice(self.replicas), events)) and has_ids:
                if self.is_over.wait(PAUSE):
                    return
            if position:
                self.acknowledged += pairs
                self._read_back(rng.choice(self.replicas), user, position)
            if self.is_over.wait(PAUSE):
                return

    def _post(self, replica: Replica, events: list[dict]) -> str | None:
        with suppress(httpx.TransportError):
            answer = replica.client.post("/events", json=events)
            self.outcomes.append({200: "write", 503: "503"}.get(answer.status_code, "odd answer"))
            return answer.headers.get(POSITION)
        return None

    def _read_back(self, replica: Replica, user: str, position: str) -> None:
        with suppress(httpx.TransportError):
            answer = replica.client.get(f"/users/{user}/history", headers={POSITION: position})
            if answer.status_code != 503:
                is_whole = len(answer.json().get("items", ())) == BATCH
                self.outcomes.append("own write read" if is_whole else "own write missed")


def faults(
    database: Postgres, replicas: list[Replica], publish: Callable[[], None]
) -> Iterator[str]:
    """Makes each fault, and names it."""
    first, second, third = replicas

    def all_say(state: str) -> Callable[[], bool]:
        return lambda: all(replica.health().get("database") == state for replica in replicas)

    first.kill()
    first.start()
    yield "a replica is killed"

    for replica in replicas * 10:
        replica.network.cut()
        time.sleep(0.05)
    yield "connections are cut"

    for replica in replicas * 2:
        for lost in ("answer", "request"):
            before = replica.network.commits_lost
            replica.network.lose_commit(lost)
            wait_for(lambda: replica.network.commits_lost > before)  # noqa: B023 (called at once)
    yield "commits, and their answers, are lost"

    database.crash()
    wait_for(all_say("down"))
    second.kill()
    second.start()
    database.start()
    wait_for(all_say("up"))
    yield "the database is killed, and a replica restarts without it"

    for replica in replicas:
        replica.network.hang()
    wait_for(all_say("down"))
    for replica in replicas:
        replica.network.mend()
    wait_for(all_say("up"))
    yield "the database goes silent"

    third.kill()
    publish()
    database.crash()
    database.start()
    third.start()
    wait_for(all_say("up"))
    yield "a fit is published while a replica is down, and the database is killed again"


def checks(url: str, replicas: list[Replica], clients: Clients, n_fitted: int) -> dict[str, int]:
    """How often each promise was broken."""
    logged = Counter(rr.logged_events(url)["user", "item"].rows())
    model, outcomes = rr.load(url), Counter(clients.outcomes)
    info = model.info()
    time.sleep(1)  # Every replica sees a write within a second.
    wait_for(lambda: {r.health()["generation"] for r in replicas} == {info["generation"]})
    users = [*map(str, range(100)), *{user for user, _ in clients.acknowledged[-1000:]}]
    expected = [[row["item"] for row in rows] for rows in model.records(users)]
    served = [replica.lists(users) for replica in replicas]
    counts = [info["events"], *(r.client.get("/info").json()["events"] for r in replicas)]
    return {
        "acknowledged events lost": len({*clients.acknowledged} - {*logged}),
        "events doubled": logged.total() - len(logged),
        "models whose count of events is off": sum(n != n_fitted + len(logged) for n in counts),
        "failed reads on a live replica": outcomes["failed read"],
        "own writes missed": outcomes["own write missed"],
        "writes answered with neither 200 nor 503": outcomes["odd answer"],
        "lists that differ between replicas": sum(
            not (a == b == c and [row["item"] for row in a] == wanted)
            for a, b, c, wanted in zip(*served, expected, strict=True)
        ),
        "passwords in logs": sum(PASSWORD in (r.home / "log").read_text() for r in replicas),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=1, help="of all the faults")
    rounds, log = parser.parse_args().rounds, simulated_log(USERS, ITEMS, 40_000)
    with ExitStack() as stack:
        os.environ["XDG_CACHE_HOME"] = scratch = stack.enter_context(TemporaryDirectory())
        database = stack.enter_context(Postgres(durable=True))
        url, replicas = f"{database.url}?model=shop", []

        def publish() -> None:
            rr.fit(log, "hybrids", onto=url, force=True)

        publish()
        n_fitted = rr.load(url).info()["events"]
        for name in "abc":
            replicas.append(Replica(stack.enter_context(Network(url)), Path(scratch, name)))
            stack.callback(replicas[-1].kill)
            replicas[-1].start()

        with ThreadPoolExecutor(6) as pool:
            clients = Clients(replicas)
            running = [pool.submit(clients.read, replica) for replica in replicas]
            running += [pool.submit(clients.write, seed, seed > 0) for seed in range(3)]
            try:
                for _ in range(rounds):
                    for fault in faults(database, replicas, publish):
                        time.sleep(1)
                        print(f"After {fault}: {len(clients.acknowledged):,} events.", flush=True)
            finally:
                clients.is_over.set()
        for client in running:
            client.result()
        broken = checks(url, replicas, clients, n_fitted)

    print(f"\n{dict(Counter(clients.outcomes))}; slowest read {max(clients.read_seconds):.2f} s\n")
    print_table([{"check": k, "count": n, "none": verdict(not n)} for k, n in broken.items()])
    sys.exit(any(broken.values()))


if __name__ == "__main__":
    main()
