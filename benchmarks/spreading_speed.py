"""Spreading on Gowalla beside similaripy and implicit, and the start-up of `recommend --user`."""

import statistics
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import ripplerec as rr
from benchmarks import gowalla
from benchmarks.harness import peak_gib, print_table, run_apart, seconds, timed, verdict


def start_up(folder: Path, runs: int = 11) -> tuple[float, float]:
    """Median seconds of `recommend --user` and of the bare imports, taken in turn."""
    commands = (
        [Path(sys.executable).with_name("ripplerec"), "recommend", folder, "--user", "7"],
        [sys.executable, "-c", "import numba, polars"],
    )
    pairs = [
        [seconds(lambda c=c: subprocess.run(c, check=True, capture_output=True)) for c in commands]
        for _ in range(runs)
    ]
    ours, bare = map(statistics.median, zip(*pairs, strict=True))
    return ours, bare


def main() -> None:
    data, lists = gowalla.training(), []

    def work() -> None:  # A copy of the dataset holds nothing that an earlier run derived.
        lists[:] = [rr.fit(replace(data), rr.ProbS(neighbors=100)).recommend(k=20)]

    ours, peer = timed(work, runs=7), run_apart("peers.similaripy_probs", peers="current")
    ratio, recall = peer["median"] / ours["median"], gowalla.recall(lists[0])
    met = ratio >= 2 and recall >= peer["recall"] - 0.001 and peak_gib() < 1.5
    print_table(
        [
            {
                "ProbS, fit and top 20": "ripplerec",
                **ours,
                "recall": recall,
                "peak_gib": peak_gib(),
            },
            {"ProbS, fit and top 20": "similaripy", **peer, "ratio": ratio, "": verdict(met)},
        ]
    )

    als, rows = run_apart("peers.als", 1, peers="current")["one_user"], []
    for model in (rr.ProbS(neighbors=100), rr.HybridS(), rr.Blend()):
        with TemporaryDirectory() as scratch:
            rec = rr.fit(data, model, onto=(folder := Path(scratch) / "model"))
            users = data.users.ids[::15]
            one = statistics.median(seconds(lambda r=rec, u=u: r.recommend([u])) for u in users)
            command, bare = start_up(folder)
        most = 10 if model.name == "blend" else 0.5
        rows += [
            {"work": f"{model.name}: one user, ms", "ours": one * 1e3, "peer": als * 1e3}
            | {"ours / peer": one / als, "at most": most, "": verdict(one / als <= most)},
            {"work": f"{model.name}: recommend --user, s", "ours": command, "peer": bare}
            | {"ours / peer": command / bare, "at most": 2, "": verdict(command / bare <= 2)},
        ]
    print_table(rows)


if __name__ == "__main__":
    main()
