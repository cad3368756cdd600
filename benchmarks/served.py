"""What logging the served lists costs a server, and how long `results` takes over 10 million.

The same worker answers previews, which are not logged, and ordinary requests by turns. For results,
the lists are made up and written straight to the log, and the whole command is timed.
"""

import argparse
import json
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from itertools import cycle, pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

import ripplerec as rr
from benchmarks.harness import DATA, print_table, verdict
from benchmarks.server import lasting, serving
from ripplerec.data.events import DAY
from ripplerec.data.simulated import simulated_log
from ripplerec.recommender.rules_file import store_rules
from ripplerec.server.logger import FLUSH_SECONDS
from ripplerec.store.opening import open_store
from ripplerec.store.served import MERGED_LISTS

ROUNDS = 3
K, N_ITEMS = 10, 20_000
CLICKED, BOUGHT = 0.04, 0.01  # shares of the lists


def requests(users: list[int], on_shelf: bool, preview: bool) -> Iterator[bytes]:
    headers = f"Host: localhost\r\nRipplerec-Preview: {json.dumps(preview)}\r\n"

    def one(user: int) -> str:
        if not on_shelf:
            return f"GET /users/{user}/recommendations HTTP/1.1\r\n{headers}\r\n"
        body = json.dumps({"user": user})
        sized = f"Content-Type: application/json\r\nContent-Length: {len(body)}"
        return f"POST /shelves/for_you HTTP/1.1\r\n{headers}{sized}\r\n\r\n{body}"

    return cycle([one(user).encode() for user in users])


def logging_cost(data: rr.Dataset, name: str, seconds: float) -> Iterator[dict]:
    users = data.users.ids.shuffle(0).to_list()
    with TemporaryDirectory() as scratch:
        rr.fit(data, name, onto=(model := Path(scratch) / "model"))
        with serving(model) as server:
            for on_shelf in (False, True):
                if on_shelf:
                    store_rules(rr.load(model, live=True).manager, "[shelves.for_you]")
                streams, rates = [requests(users, on_shelf, p) for p in (True, False)], []
                for stream in [streams[1], *streams * ROUNDS]:  # The first turn warms up.
                    rates.append(server.load(lasting(seconds, stream)).rate)
                    time.sleep(FLUSH_SECONDS)
                unlogged, logged = statistics.median(rates[1::2]), statistics.median(rates[2::2])
                yield {
                    "model": name,
                    "route": "shelf" if on_shelf else "plain list",
                    "unlogged, a second": round(unlogged),
                    "logged": round(logged),
                    "cost": f"{1 - logged / unlogged:.1%}",
                    "at most 10%": verdict(logged >= 0.9 * unlogged),
                }


def made_up_lists(rng: np.random.Generator, n_users: int, start: float, end: float) -> pl.DataFrame:
    n = MERGED_LISTS
    users = rng.integers(n_users, size=n)
    items = pl.Series((N_ITEMS * rng.random(n * K) ** 3).astype(int)).cast(pl.String)
    return pl.DataFrame(
        {
            "request_id": rng.integers(2**63, size=n),
            "time": np.linspace(start, end, n),
            "user": pl.Series(users).cast(pl.String),
            "shelf": "for_you",
            "experiment": "test",
            "variant": pl.Series(["a", "b"])[users % 2],
            "version": "1",
            "shares": json.dumps([["a", 0.5], ["b", 0.5]]),
            "items": items.reshape((n, K)).arr.to_list(),
            "propensities": pl.Series([[]], dtype=pl.List(pl.Float32)).new_from_index(0, n),
        }
    )


def responses(lists: pl.DataFrame) -> pl.DataFrame:
    """Clicks and purchases, of which every third has no request id."""
    chosen = lists.sample(fraction=CLICKED + BOUGHT, shuffle=True, seed=0).with_row_index()
    ids = pl.Series([f"r{number:016x}" for number in chosen["request_id"]])
    is_bought = pl.col("index") < BOUGHT * len(lists)
    return chosen.select(
        "user",
        item=pl.col("items").list.get(pl.col("index") % K),
        time=pl.col("time") + 30,
        type=pl.when(is_bought).then(pl.lit("purchase")).otherwise(pl.lit("click")),
        revenue=pl.when(is_bought).then(9.5),
        request_id=pl.when(pl.col("index") % 3 > 0).then(ids),
    )


def results_time(n_lists: int) -> dict:
    rng, n_users, events = np.random.default_rng(0), n_lists // 10, []
    moments = time.time() - DAY * np.linspace(31, 1, n_lists // MERGED_LISTS + 1)
    with TemporaryDirectory() as scratch:
        log = simulated_log(n_users, N_ITEMS, 2 * n_users)
        rr.fit(log, "popular", onto=(model := Path(scratch) / "model"))
        served = open_store(model).open_served()
        for start, end in pairwise(moments):
            events.append(responses(lists := made_up_lists(rng, n_users, start, end)))
            with served.transaction():
                served.append(lists)
        shop = rr.load(model, live=True)
        n_events = shop.update(pl.concat(events), fresh=True).events
        shop.refit()  # as a shop does each night
        began = time.perf_counter()
        command = [sys.executable, "-m", "ripplerec", "results", str(model)]
        table = pl.read_csv(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
        seconds, size = time.perf_counter() - began, (model / "served.sqlite").stat().st_size
    return {
        "lists": table["lists"].sum(),
        "users": table["users"].sum(),
        "events": n_events,
        "credited": table["clicks"].sum() + table["purchases"].sum(),
        "bytes a list": size / n_lists,
        "seconds": seconds,
        "under 30": verdict(seconds < 30),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["logging", "results"])
    parser.add_argument("--data", type=Path, default=DATA / "gowalla")
    parser.add_argument("--models", nargs="+", default=["probs", "blend"])
    parser.add_argument("--scale", type=float, default=1, help="of the run's length")
    arguments = parser.parse_args()
    if arguments.part == "results":
        print_table([results_time(int(10_000_000 * arguments.scale))])
    else:
        data, seconds = rr.read(arguments.data), 2.5 * arguments.scale
        print_table([row for name in arguments.models for row in logging_cost(data, name, seconds)])


if __name__ == "__main__":
    main()
