"""What a page of three shelves, and a list with a filter and reasons, cost beside a plain list.

One server worker has Blend, and each request names another user. The kinds of request take turns,
so that a busy spell on the machine slows them all. A cost is the plain list's rate over its own.
"""

import argparse
import json
import random
import statistics
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory

import ripplerec as rr
from benchmarks.harness import DATA, print_table, verdict
from benchmarks.server import CONNECTIONS, Server, get, lasting, serving

ROUNDS = 3
MOST = 2
RULES = """
[shelves]
for_you = { where = "users > 5", boost = { "users < 50" = 1.2 } }
hot = { source = "trending" }
due = { source = "again" }
known = { where = "users > 20" }
more = { where = "users > 5" }
alike = { source = "similar" }

[pages]
home = ["for_you", "hot", "due"]
personal = ["for_you", "known", "more"]
product = ["alike", "for_you", "hot"]
"""


def post(path: str, body: object) -> bytes:
    text = json.dumps(body)
    headers = f"Host: localhost\r\nContent-Type: application/json\r\nContent-Length: {len(text)}"
    return f"POST {path} HTTP/1.1\r\n{headers}\r\n\r\n{text}".encode()


def traffic(data: rr.Dataset) -> dict[str, list[bytes]]:
    rng, items = random.Random(0), data.items.ids.to_list()
    users = rng.choices(data.users.ids.to_list(), k=5000)
    lists = [f"/users/{user}/recommendations" for user in users]
    return {
        "plain list": [get(path) for path in lists],
        "filter and reasons": [get(f"{path}?where=users%3E5&explain=true") for path in lists],
        "home page": [post("/pages/home", {"user": user}) for user in users],
        "three model shelves": [post("/pages/personal", {"user": user}) for user in users],
        "product page": [
            post("/pages/product", {"user": user, "item": rng.choice(items)}) for user in users
        ],
    }


def costs(server: Server, requests: dict, seconds: float, connections: int) -> list[dict]:
    rates, cpu = ({name: [] for name in requests} for _ in range(2))
    for _ in range(ROUNDS):
        for name, stream in requests.items():
            before = sum(server.process.cpu_times()[:2])
            load = server.load(lasting(seconds, stream), connections)
            rates[name].append(load.rate)
            spent = sum(server.process.cpu_times()[:2]) - before
            cpu[name].append(spent / len(load.reads + load.writes))
    plain, rows = statistics.median(rates["plain list"]), []
    for name in requests:
        rate = statistics.median(rates[name])
        rows.append(
            {
                "request": name,
                "connections": connections,
                "a second": round(rate),
                "CPU, ms": 1000 * statistics.median(cpu[name]),
                "cost": plain / rate,
                f"at most {MOST}": verdict(plain <= MOST * rate),
            }
        )
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=DATA / "online-retail" / "sales.csv.gz")
    parser.add_argument("--model", type=Path, help="a fitted model, to copy in place of a fit")
    parser.add_argument("--seconds", type=float, default=1.5, help="of each run")
    arguments = parser.parse_args()
    with TemporaryDirectory() as scratch:
        model, rules = Path(scratch) / "model", Path(scratch) / "rules.toml"
        if arguments.model:
            rr.copy(arguments.model, model)
        else:
            rr.fit(arguments.data, onto=model)
        rules.write_text(RULES)
        (shop := rr.load(model, live=True)).configure(rules)
        requests = {name: cycle(each) for name, each in traffic(shop.data).items()}
        with serving(model) as server:
            for stream in requests.values():  # Compiles, and pages the arrays in.
                server.load([next(stream) for _ in range(200)])
            runs = [costs(server, requests, arguments.seconds, n) for n in (1, CONNECTIONS)]
    print_table([row for run in runs for row in run])


if __name__ == "__main__":
    main()
