"""Blend beside RecTools' SASRec on the last item: accuracy, and the time to fit.

python -m benchmarks.blend_sasrec [SECONDS] [beauty ml-1m]

SASRec trains for at most about SECONDS on each set, an hour by default. Its time is that of the
epochs up to its best validation score, without the validation itself.
"""

import sys

from benchmarks.harness import DATA, print_table, run_apart, verdict

# The folder, and the history length and dropout of the SASRec paper.
SETS = {"beauty": ("beauty", 50, 0.5), "ml-1m": ("ml-1m-order", 200, 0.2)}


def main(cap: str = "3600", *names: str) -> None:
    for name in names or SETS:
        folder, *settings = SETS[name]
        own = run_apart("blend_next", name, "--json")
        path = DATA / folder / "sequences.txt"
        peer = run_apart("peers.rectools_sasrec", path, *settings, cap, peers="rectools")
        ratio = own["fit, s"] / peer["fit"]
        is_better = own["recall"] > peer["recall"] and own["ndcg"] > peer["ndcg"]
        ending = "converged" if peer["converged"] else "stopped at the cap"
        rows = [
            ("Blend", own, own["fit, s"], own["GiB"], f"{ratio:.3f} of SASRec's time"),
            ("SASRec", peer, peer["fit"], peer["peak_gib"], f"epoch {peer['epochs']}, {ending}"),
        ]
        print_table(
            [
                {"data": name, "model": model, "Recall@10": found["recall"]}
                | {"NDCG@10": found["ndcg"], "fit, s": took, "GiB": gib, "note": note}
                | {"": verdict(is_better and ratio <= 0.1) if found is own else ""}
                for model, found, took, gib, note in rows
            ]
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
