"""Blend's speed on Gowalla beside implicit's ALS: the fit plus the top 20 for all, and one user.

python -m benchmarks.blend_speed
"""

import statistics
from functools import partial

import numpy as np

import ripplerec as rr
from benchmarks.harness import DATA, peak_gib, print_table, run_apart, seconds, timed, verdict
from ripplerec.evaluation.metrics import user_accuracy
from ripplerec.splitting.strategies import given_split

WHOLE, ONE = 1.5, 2  # times ALS's time
MAX_GIB = 1.5


def main() -> None:
    split = given_split(rr.read(DATA / "gowalla"), rr.read(DATA / "gowalla" / "test.txt"))
    peer = run_apart("peers.als", peers="current")
    latest = {}

    def fit_and_rank() -> None:
        latest.clear()
        latest["model"] = rr.fit(split.train, rr.Blend())
        latest["lists"] = latest["model"].rank(split.users, 20).items

    whole, peer_whole = timed(fit_and_rank, runs=3), peer["fit"] + peer["recommend"]
    calls = [partial(latest["model"].rank, np.array([user]), 10) for user in split.users[::15]]
    one = statistics.median(map(seconds, calls))
    accuracy = user_accuracy(latest["lists"], split.truth)
    print_table(
        [
            {
                "work": "fit, then top 20 for all",
                "Blend, s": whole["median"],
                "ALS, s": peer_whole,
                "ratio": whole["median"] / peer_whole,
                "at most": WHOLE,
                "": verdict(whole["median"] <= WHOLE * peer_whole and peak_gib() <= MAX_GIB),
                "first call, s": whole["first"],
                "GiB": peak_gib(),
                "ALS GiB": peer["peak_gib"],
                "Recall@20": float(accuracy["recall"].mean()),
                "NDCG@20": float(accuracy["ndcg"].mean()),
                "ALS Recall@20": peer["recall"],
            },
            {
                "work": "one user",
                "Blend, s": one,
                "ALS, s": peer["one_user"],
                "ratio": one / peer["one_user"],
                "at most": ONE,
                "": verdict(one <= ONE * peer["one_user"]),
            },
        ]
    )


if __name__ == "__main__":
    main()
