"""implicit's ALS on Gowalla: the fit, the top 20 for all, and the top 10 for one user."""

import json
import statistics
import sys

import numpy as np
from implicit.cpu.als import AlternatingLeastSquares
from threadpoolctl import threadpool_limits

from benchmarks.harness import peak_gib, seconds
from benchmarks.peers.gowalla import matrix, recall


def main(runs: str = "3") -> None:
    likes, fits, tops, lists = matrix("train"), [], [], []
    everyone = np.arange(likes.shape[0])
    for _ in range(int(runs)):
        model = AlternatingLeastSquares(64, alpha=10, random_state=0)
        fits.append(seconds(lambda m=model: m.fit(likes, show_progress=False)))
        tops.append(seconds(lambda m=model: lists.append(m.recommend(everyone, likes, N=20)[0])))
    ones = [
        seconds(lambda u=user: model.recommend(u, likes[u])) for user in everyone[::15].tolist()
    ]
    times = {"fit": fits, "recommend": tops, "one_user": ones}
    found = {name: statistics.median(values) for name, values in times.items()}
    accuracy = recall(np.repeat(everyone, 20), lists[-1].ravel())
    print(json.dumps(found | {"recall": accuracy, "peak_gib": peak_gib()}))


if __name__ == "__main__":
    with threadpool_limits(1, "blas"):
        main(*sys.argv[1:])
