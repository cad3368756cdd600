"""Every feature through Python, the command line and HTTP, on a small and a large simulated log.

python -m benchmarks.everything [MODEL]...
"""

import os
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
from benchmarks.harness import print_table, seconds
from benchmarks.server import serving
from ripplerec import progress
from ripplerec.data.simulated import simulated_log
from ripplerec.models.registry import MODELS

SIZES = {"small": (500, 300, 10_000), "large": (20_000, 8000, 400_000)}
Work = dict[str, Callable[[], object]]


def write_input(size: str) -> None:
    log = simulated_log(*SIZES[size], seed=7)
    items = np.arange(SIZES[size][1])
    log.write_csv("events.csv")
    log.select("user", "item").head(1000).write_csv("pairs.csv")
    pl.DataFrame({"user": ["new"], "item": [3]}).write_csv("new.csv")
    pl.DataFrame({"item": items, "brand": [f"b{item % 29}" for item in items]}).write_csv(
        "items.csv"
    )


def command(line: str, **environment: str) -> None:
    program = Path(sys.executable).with_name("ripplerec")
    subprocess.run(
        [program, *line.split()], check=True, capture_output=True, env=os.environ | environment
    )


def in_python(model: str) -> Work:
    read, held, serial = partial(rr.read, "events.csv", items="items.csv"), {}, count()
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
        "update": lambda: held["rec"].update([{"user": 6, "item": 3}], fresh=True),
        "evaluate": lambda: rr.evaluate(held["data"], [model]),
    }


def on_the_command_line(model: str) -> Work:
    lines = {
        "fit": f"fit events.csv --items items.csv --model {model} -o m",
        "load": "info m",
        "one user": "recommend m --user 5",
        "all users": "recommend m -o all.parquet",
        "score 1,000": "score m pairs.csv",
        "similar": "similar m 9",
        "explain": "explain m --user 5 --item 9",
        "update": "update m new.csv",
        "evaluate": f"evaluate events.csv --items items.csv --model {model}",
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


def measure(size: str, model: str) -> list[dict]:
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
    return [{"ms": f"{model}, {size}, {way}"} | times for way, times in found.items()]


def main(models: list[str]) -> None:
    for size in SIZES:
        rows = []
        for model in models:
            with TemporaryDirectory() as scratch, chdir(scratch), progress.hidden():
                rows += measure(size, model)
        print_table(rows)
    with TemporaryDirectory() as empty:
        first, second = (seconds(partial(command, "demo", NUMBA_CACHE_DIR=empty)) for _ in range(2))
    print_table([{"demo, first run after installing, s": first, "second run, s": second}])


if __name__ == "__main__":
    main(sys.argv[1:] or list(MODELS))
