"""implicit's top 20 for every user, from given factors or from those of its own ALS."""

import json
import sys
from pathlib import Path

import numpy as np
from implicit.cpu.als import AlternatingLeastSquares
from scipy.sparse import csr_matrix
from threadpoolctl import threadpool_limits

from benchmarks.harness import peak_gib, timed


def main(split: str, factors: str) -> None:
    users, items = np.load(split)["train"]
    likes = csr_matrix((np.ones(len(users), np.float32), (users, items)))
    model = AlternatingLeastSquares(64, alpha=10, random_state=0)
    if Path(factors).exists():
        model.user_factors, model.item_factors = np.load(factors).values()
    else:
        model.fit(likes, show_progress=False)
        np.savez(factors, users=model.user_factors, items=model.item_factors)
    lists = []
    everyone = np.arange(likes.shape[0])
    found = timed(lambda: lists.append(model.recommend(everyone, likes, N=20)[0]), runs=3)
    print(json.dumps(found | {"peak": peak_gib(), "lists": lists[0].tolist()}))


if __name__ == "__main__":
    with threadpool_limits(1, "blas"):
        main(*sys.argv[1:])
