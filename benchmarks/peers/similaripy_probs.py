"""similaripy's P3α, which is ProbS, on Gowalla: 100 neighbours, then the top 20 for all."""

import json

import similaripy

from benchmarks.harness import peak_gib, timed
from benchmarks.peers.gowalla import matrix, recall


def main() -> None:
    likes, lists = matrix("train"), []

    def work() -> None:
        weights = similaripy.p3alpha(likes.T, alpha=1, k=100, verbose=False, format_output="csr")
        lists[:] = [similaripy.dot_product(likes, weights, k=20, filter_cols=likes, verbose=False)]

    found = timed(work, runs=7)
    print(json.dumps(found | {"recall": recall(*lists[0].nonzero()), "peak_gib": peak_gib()}))


if __name__ == "__main__":
    main()
