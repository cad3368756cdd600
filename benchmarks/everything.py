"""Every feature through Python, the command line and HTTP, on a small and a large simulated log.

python -m benchmarks.everything [MODEL]...
"""

import os
import shlex
import statistics
import subprocess
import sys
from collections.abc import Callable
from contextlib import chdir
from functools import partial
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import numpy as np
import polars as pl

import ripplerec as rr
from benchmarks.harness import print_table, seconds, timed
from benchmarks.server import serving
from ripplerec import progress
from ripplerec.data.simulated import simulated_log
from ripplerec.models.registry import MODELS

SIZES = {"small": (500, 300, 10_000), "large": (20_000, 8000, 400_000)}
GOODS = ["teapot", "kettle", "lamp", "rug", "mug", "spade", "candle"]
RULES = """
shelves.for_you = { source = "recommend" }
shelves.hot = { source = "trending" }
shelves.due = { source = "again" }
pages.home = ["for_you", "hot", "due"]
"""
PUSHED = {"pin": [9], "boost": {"brand = 'b1'": 1.5}, "promote": {"brand = 'b2'": 0.2}}
GRAPH_MODELS = ("ripplenet", "nrh")  # They need attributes, and the made-up ones predict nothing.
Work = dict[str, Callable[[], object]]


def write_input(size: str) -> None:
    log = simulated_log(*SIZES[size], seed=7)
    items = np.arange(SIZES[size][1])
    log.write_csv("events.csv")
    log.select("user", "item").head(1000).write_csv("pairs.csv")
    log.head(20_000).write_csv("visitors.csv")
    Path("rules.toml").write_text(RULES)
    pl.DataFrame({"user": ["new"], "item": [3]}).write_csv("new.csv")
    brands = [f"b{item % 29}" for item in items]
    names = [f"{brand} {GOODS[item % len(GOODS)]} {item}" for item, brand in enumerate(brands)]
    pl.DataFrame({"item": items, "name": names, "brand": brands}).write_csv("items.csv")


def command(line: str, **environment: str) -> None:
    program = Path(sys.executable).with_name("ripplerec")
    subprocess.run(
        [program, *shlex.split(line)], check=True, capture_output=True, env=os.environ | environment
    )


def in_python(model: str) -> Work:
    features = {"features": "all"} if model in GRAPH_MODELS else {}
    read, held, serial = partial(rr.read, "events.csv", items="items.csv", **features), {}, count()
    return {
        "read": lambda: held.update(data=read()),
        "fit": lambda: held.update(rec=rr.fit(held["data"], model)),
        "save": lambda: held["rec"].save(f"copy{next(serial)}"),
        "load": lambda: rr.load("copy0"),
        "one user": lambda: held["rec"].recommend(5),
        "all users": lambda: held["rec"].recommend(),
        "score 1,000": lambda: held["rec"].score("pairs.csv"),
        "similar": lambda: held["rec"].similar(9),
        "explain": lambda: held["rec"].explain(5, 9),
        "histories": lambda: held["rec"].recommend(histories="visitors.csv"),
        "search": lambda: held["rec"].search("teapto b3", 5),
        "rules": lambda: held["rec"].recommend(5, **PUSHED),
        "explore": lambda: held["rec"].recommend(5, explore=0.2),
        "configure": lambda: held["rec"].configure("rules.toml"),
        "page": lambda: held["rec"].page("home", 5),
        "copy": lambda: rr.copy("copy0", f"copy{next(serial)}"),
        "update": lambda: held["rec"].update([{"user": 6, "item": 3}], fresh=True),
        "evaluate": lambda: rr.evaluate(held["data"], [model]),
    }


def on_the_command_line(model: str) -> Work:
    features = "--feature all" if model in GRAPH_MODELS else ""
    given = f"events.csv --items items.csv --model {model} {features}"
    lines = {
        "fit": f"fit {given} -o m",
        "load": "info m",
        "one user": "recommend m --user 5",
        "all users": "recommend m -o all.parquet",
        "score 1,000": "score m pairs.csv",
        "similar": "similar m 9",
        "explain": "explain m --user 5 --item 9",
        "histories": "recommend m --histories visitors.csv -o visitors.parquet",
        "search": "search m 'teapto b3' --user 5",
        "rules": "recommend m --user 5 --pin 9 --boost \"brand = 'b1'=1.5\" "
        "--promote \"brand = 'b2'=0.2\"",
        "explore": "recommend m --user 5 --explore 0.2",
        "configure": "configure m rules.toml",
        "page": "page m home --user 5",
        "results": "results m",
        "forget": "forget m 7",
        "update": "update m new.csv",
        "evaluate": f"evaluate {given}",
    }
    return {name: partial(command, line) for name, line in lines.items()}


def over_http(client: httpx.Client) -> Work:
    def ask(path: str, body: object = None) -> None:
        client.request("GET" if body is None else "POST", path, json=body).raise_for_status()

    return {
        "one user": partial(ask, "/users/5/recommendations"),
        "score 1,000": partial(ask, "/scores", {"pairs": pl.read_csv("pairs.csv").to_dicts()}),
        "similar": partial(ask, "/items/9/similar"),
        "explain": partial(ask, "/explanations", {"user": 5, "item": 9}),
        "search": partial(ask, "/search?q=teapto+b3&user=5"),
        "rules": partial(ask, "/recommendations", {"user": 5} | PUSHED),
        "explore": partial(ask, "/users/5/recommendations?explore=0.2"),
        "page": partial(ask, "/pages/home", {"user": 5}),
        "results": partial(ask, "/results"),
        "update": partial(ask, "/events", [{"user": 6, "item": 3}]),
    }


def milliseconds(work: Work) -> dict[str, float]:
    """Quick work is repeated, and gives its median. Slow work runs once."""
    times = {}
    for name, task in work.items():
        runs = [seconds(task)]
        while len(runs) < 15 and sum(runs) < 0.7:
            runs.append(seconds(task))
        times[name] = round(1e3 * statistics.median(runs), 2)
    return times


def measure(size: str, model: str) -> dict[str, dict[str, float]]:
    write_input(size)
    found = {"Python": milliseconds(in_python(model))}
    found["CLI"] = milliseconds(on_the_command_line(model))
    with (
        serving(Path("m")) as server,
        httpx.Client(
            base_url=f"http://127.0.0.1:{server.port}", timeout=120, trust_env=False
        ) as client,
    ):
        found["HTTP"] = milliseconds(over_http(client))
    return {f"{model}, {size}, {way}": times for way, times in found.items()}


def main(models: list[str]) -> None:
    for size in SIZES:
        for model in models:
            with TemporaryDirectory() as scratch, chdir(scratch), progress.hidden():
                ways = measure(size, model)
            jobs = dict.fromkeys(job for times in ways.values() for job in times)
            print_table(
                [{"ms": job} | {w: t.get(job, "") for w, t in ways.items()} for job in jobs]
            )
    with TemporaryDirectory() as empty:
        first, second = (seconds(partial(command, "demo", NUMBA_CACHE_DIR=empty)) for _ in range(2))
    helping = timed(partial(command, "--help"))["median"]
    print_table([{"first demo, s": first, "later demo, s": second, "--help, s": helping}])


if __name__ == "__main__":
    main(sys.argv[1:] or list(MODELS))
