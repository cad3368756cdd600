"""The recall that spreading loses on Gowalla by keeping only the default number of neighbours."""

import ripplerec as rr
from benchmarks.harness import DATA, print_table, verdict
from ripplerec.evaluation.metrics import user_accuracy
from ripplerec.splitting.split import Split
from ripplerec.splitting.strategies import given_split


def recall(split: Split, mix: float, neighbors: int | None) -> float:
    scorer = rr.HybridS(mix=mix, neighbors=neighbors).fit(split.train, rr.Run())
    lists = scorer.top(split.query, 20, split.item_filter).items
    return float(user_accuracy(lists, split.truth)["recall"].mean())


def main() -> None:
    split = given_split(rr.read(DATA / "gowalla"), rr.read(DATA / "gowalla" / "test.txt"))
    rows = []
    for mix in (0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.8, 1):
        exact, kept = recall(split, mix, split.train.n_items), recall(split, mix, None)
        loss = 1 - kept / exact
        rows.append(
            {
                "λ": mix,
                "exact": exact,
                "default": kept,
                "loss, %": 100 * loss,
                "": verdict(loss < 0.01),
            }
        )
    print_table(rows)


if __name__ == "__main__":
    main()
