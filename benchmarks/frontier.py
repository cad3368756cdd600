"""Accuracy against time on Gowalla, beside the peers. Redraws docs/frontier.svg."""

import json
import sys

import ripplerec as rr
from benchmarks import gowalla
from benchmarks.harness import ROOT, peak_gib, print_table, run_apart, seconds

OURS = {
    "ProbS, 100 neighbours": rr.ProbS(neighbors=100),
    "HybridS": rr.HybridS(),
    "Blend": rr.Blend(),
    "LGCNHS": rr.LGCNHS(),
}
SECONDS, RECALL = "fit and top 20, s", "Recall@20"


def measure(name: str) -> dict[str, float]:
    data, lists = gowalla.training(), []
    rr.fit(data.with_events(data.events.take(slice(2000))), "probs").recommend()  # Starts Numba.
    took = seconds(lambda: lists.append(rr.fit(data, OURS[name]).recommend(k=20)))
    return {SECONDS: took, "peak GiB": peak_gib(), RECALL: gowalla.recall(lists[0])}


def peers() -> list[dict]:
    probs = run_apart("peers.similaripy_probs", peers="current")
    als = run_apart("peers.als", 1, peers="current")
    return [
        {"model": name, SECONDS: took, "peak GiB": found["peak_gib"], RECALL: found["recall"]}
        for name, took, found in (
            ("similaripy P3α", probs["median"], probs),
            ("implicit ALS", als["fit"] + als["recommend"], als),
        )
    ]


def draw(rows: list[dict]) -> None:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    figure = Figure((7, 3.4), layout="constrained")
    axes = figure.subplots()
    for row in rows:
        is_ours, point = row["model"] in OURS, (row[SECONDS], row[RECALL])
        colour = "#0b7570" if is_ours else "#777777"
        axes.scatter(*point, s=55, color=colour, marker="o" if is_ours else "s")
        place = {"xytext": (0, 8 if is_ours else -16), "textcoords": "offset points"}
        axes.annotate(row["model"], point, ha="center", color=colour, **place)
    axes.set(xscale="log", xlabel="Seconds to fit and list the top 20 for all, on two cores")
    axes.set(ylabel=RECALL, title="Gowalla: ripplerec (circles) and its peers (squares)")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.margins(0.22, 0.16)
    axes.spines[["top", "right"]].set_visible(False)
    with rc_context({"svg.fonttype": "none"}):
        figure.savefig(ROOT / "docs" / "frontier.svg", metadata={"Date": None})


if __name__ == "__main__":
    if sys.argv[1:]:
        print(json.dumps(measure(sys.argv[1])))
    else:
        table = [{"model": name} | run_apart("frontier", name) for name in OURS] + peers()
        print_table(table)
        draw(table)
