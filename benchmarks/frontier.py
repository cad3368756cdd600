"""Accuracy against time, at each of Blend's efforts and beside peers. Redraws docs/frontier.svg.

python -m benchmarks.frontier [gowalla ml-1m] [--sasrec-seconds N]

The points are kept in docs/frontier.json, so the panels can be measured one at a time, and
`--only TEXT` measures just the models with that in their names. EASE needs 7 GiB on Gowalla,
and SASRec needs an order, so both stand in the second panel.
"""

import argparse
import json
from collections.abc import Callable
from functools import partial

import ripplerec as rr
from benchmarks import blend_next
from benchmarks.harness import DATA, ROOT, peak_gib, print_table, run_apart, seconds
from ripplerec.evaluation.metrics import user_accuracy
from ripplerec.splitting.strategies import given_split

Point = dict[str, float]

POINTS = ROOT / "docs" / "frontier.json"
BLENDS = {f"Blend, {effort}": rr.Blend(effort=effort) for effort in ("low", "medium", "high")}
OURS = {
    "gowalla": {"ProbS": rr.ProbS(neighbors=100), "HybridS": rr.HybridS(), **BLENDS},
    "ml-1m": {"EASE": rr.EASE(), **BLENDS},
}
LABELS = {
    "gowalla": ("Gowalla: fill the gaps", "Seconds to fit and list for all", "Recall@20"),
    "ml-1m": ("MovieLens 1M: the next film", "Seconds to fit", "Recall@10"),
}
PUBLISHED = {"ml-1m": ("SASRec converged,\nas published", 0.3181)}
LABEL_SIDES = {"Blend, low": "right", "Blend, medium": "right", "Blend, high": "left"}
BLEND, OTHER = "#0b7570", "#666666"


def measure(panel: str, name: str) -> Point:
    if panel == "gowalla":
        split = given_split(rr.read(DATA / "gowalla"), rr.read(DATA / "gowalla" / "test.txt"))
    else:
        split = blend_next.last_item(blend_next.movielens(), validation=False)
    data, model, found = split.train, OURS[panel][name], {}
    rr.fit(data.with_events(data.events.take(slice(2000))), model).recommend()  # Starts Numba.
    k = 20 if panel == "gowalla" else 10
    fit = seconds(lambda: found.update(scorer=model.fit(data, rr.Run())))
    top = seconds(lambda: found.update(top=found["scorer"].top(split.query, k, split.item_filter)))
    recall = float(user_accuracy(found["top"].items, split.truth)["recall"].mean())
    return {"seconds": fit + top * (panel == "gowalla"), "recall": recall, "GiB": peak_gib()}


def peer(module: str, *arguments: object, timed: list[str], peers: str = "current") -> Point:
    found = run_apart(f"peers.{module}", *arguments, peers=peers)
    took = sum(found[part] for part in timed)
    return {"seconds": took, "recall": found["recall"], "GiB": found["peak_gib"]}


def models(panel: str, cap: int) -> dict[str, Callable[[], Point]]:
    ours = {name: partial(run_apart, "frontier", panel, "--measure", name) for name in OURS[panel]}
    if panel == "gowalla":
        return ours | {
            "similaripy P3α": partial(peer, "similaripy_probs", timed=["median"]),
            "implicit ALS": partial(peer, "als", 1, timed=["fit", "recommend"]),
        }
    settings = DATA / "ml-1m-order" / "sequences.txt", 200, 0.2, cap
    sasrec = partial(peer, "rectools_sasrec", *settings, timed=["fit"], peers="rectools")
    return ours | {"SASRec, stopped early": sasrec}


def draw(panels: dict[str, dict[str, Point]]) -> None:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    figure = Figure((4.6 * len(panels), 3.6), layout="constrained")
    for axes, panel in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels, strict=True):
        points = {name: (at["seconds"], at["recall"]) for name, at in panels[panel].items()}
        line = [points[name] for name in BLENDS if name in points]
        axes.plot(*zip(*line, strict=True), color=BLEND)
        for name, point in points.items():
            colour = BLEND if name in BLENDS else OTHER
            axes.scatter(*point, s=45, color=colour, marker="o" if name in OURS[panel] else "s")
            is_below = name not in OURS[panel]
            place = {"xytext": (0, -16 if is_below else 8), "textcoords": "offset points"}
            side = LABEL_SIDES.get(name, "center")
            axes.annotate(name, point, ha=side, color=colour, fontsize=9, **place)
        if panel in PUBLISHED:
            name, recall = PUBLISHED[panel]
            axes.axhline(recall, color=OTHER, linestyle=":", linewidth=1, zorder=0)
            place = {"xycoords": ("axes fraction", "data"), "va": "top"}
            axes.annotate(name, (0.02, 0.98 * recall), color=OTHER, fontsize=9, **place)
        title, across, up = LABELS[panel]
        axes.set(xscale="log", title=title, xlabel=f"{across}, on two cores", ylabel=up)
        axes.xaxis.set_major_formatter("{x:g}")
        axes.margins(0.25, 0.16)
        axes.spines[["top", "right"]].set_visible(False)
    with rc_context({"svg.fonttype": "none"}):
        figure.savefig(POINTS.with_suffix(".svg"), metadata={"Date": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("panels", nargs="*", default=[*OURS])
    parser.add_argument("--only", default="")
    parser.add_argument("--sasrec-seconds", type=int, default=500)
    parser.add_argument("--measure", help="one model, in this process")
    given = parser.parse_args()
    if given.measure:
        print(json.dumps(measure(given.panels[0], given.measure)))
        return
    panels = json.loads(POINTS.read_text()) if POINTS.exists() else {}
    for panel in given.panels:
        points = panels.setdefault(panel, {})
        for name, run in models(panel, given.sasrec_seconds).items():
            if given.only in name:
                points[name] = {key: round(value, 4) for key, value in run().items()}
                POINTS.write_text(json.dumps(panels, indent=1) + "\n")
        print_table([{"model": name} | point for name, point in points.items()])
    draw({panel: points for panel, points in panels.items() if points})


if __name__ == "__main__":
    main()
