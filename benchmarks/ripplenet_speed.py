"""One RippleNet step on the MovieLens 100K graph, beside RecBole's.

python -m benchmarks.ripplenet_speed
"""

import json
from dataclasses import replace

import numpy as np

import ripplerec as rr
from benchmarks.harness import DATA, peak_gib, print_table, run_apart, timed, verdict
from ripplerec.data.graph import Graph
from ripplerec.models.ripplenet.candidates import MAX_WIDTH, Candidates
from ripplerec.models.ripplenet.fitting import TrainingSet
from ripplerec.models.ripplenet.network import Network
from ripplerec.splitting.labelled import with_negatives
from ripplerec.training.loop import Adam
from ripplerec.training.session import session

FOLDER = DATA / "ml-100k-atomic"
MODEL = rr.RippleNet(dimensions=64, hops=2, ripple_size=16, batch_size=2048, history_hop=False)
PEER = {"embedding_size": 64, "n_hop": 2, "n_memory": 16, "train_batch_size": 2048}


def step_seconds(data: rr.Dataset, max_width: int) -> dict[str, float]:
    """Sampling, the forward and backward passes, and Adam."""
    rng, rows = np.random.default_rng(0), data.events
    groups = Candidates.of(rows.user, rows.item, rows.label, rng, max_width)
    with session(0, "cpu") as device:
        network = Network(
            *MODEL.initialize(data, Graph.of(data), rng), device, MODEL.frozen_weights()
        )
        training = TrainingSet(MODEL, network, data, groups)
        optimizer = Adam(network, MODEL.learning_rate)
        return timed(lambda: optimizer.descend(training.next_loss()), runs=21)


def main() -> None:
    data = replace(rr.read(FOLDER), item_attributes=None)
    data = data.with_events(with_negatives(data, np.random.default_rng(0)))
    peer = run_apart("peers.recbole_ripplenet", FOLDER, json.dumps(PEER), peers="numpy1")
    rows = []
    for work, max_width in (
        ("a user's rows share a set, as in a fit", MAX_WIDTH),
        ("a set for each row", 1),
    ):
        ours = step_seconds(data, max_width)
        ratio = peer["median"] / ours["median"]
        rows.append({
            "RippleNet step": work, "ours s": ours["median"], "first s": ours["first"],
            "RecBole s": peer["median"], "ratio": ratio, "GiB": peak_gib(),
            "RecBole GiB": peer["peak"], "target": f"40×: {verdict(ratio >= 40)}",
        })  # fmt: skip
    print_table(rows)


if __name__ == "__main__":
    main()
