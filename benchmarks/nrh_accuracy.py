"""AUC and accuracy of RippleNet and NRH under the labelled 6:2:2 protocol, beside popularity.

python -m benchmarks.nrh_accuracy [SET]... [--seeds N] [--published]
"""

import argparse
import time

import numpy as np

import ripplerec as rr
from benchmarks.harness import DATA, print_table, verdict
from ripplerec import progress
from ripplerec.splitting import labelled

# The folder, then its preset and the AUC that each model must reach.
SETS = {
    "lastfm": ("lastfm", {"ripplenet": 0.80, "nrh": 0.837}),
    "book-crossing": ("book-crossing", {"ripplenet": 0.73, "nrh": 0.743}),
    "ml-1m": ("movielens-1m", {"ripplenet": 0.91, "nrh": 0.92}),
}


def scores_of(scorer: rr.Scorer, train: rr.Dataset, rows) -> np.ndarray:
    users, pairs, places = labelled.asked_pairs(rows, train.n_users)
    return scorer.score(train.query(users), pairs)[places]


def evaluate(
    model: rr.Model, split: labelled.LabelledSplit, seed: int
) -> tuple[float, float, float]:
    """Test AUC, test accuracy, and the processor seconds of the fit."""
    (train, test), start = split, time.process_time()
    scorer = model.fit(train, rr.Run(seed=seed))
    spent, threshold = time.process_time() - start, labelled.THRESHOLD
    if isinstance(model, rr.Popular):  # Its score is no probability, so validation sets the cut.
        valid = train.valid
        threshold = labelled.best_threshold(valid.label, scores_of(scorer, train, valid))
    scores = scores_of(scorer, train, test)
    return labelled.auc(test.label, scores), labelled.accuracy(test.label, scores, threshold), spent


def compare(folder: str, seeds: int, published: bool) -> list[dict[str, object]]:
    preset, targets = SETS[folder]
    data = rr.read(DATA / folder, min_rating=4 if folder == "ml-1m" else None, rating_scale="none")
    splits = [labelled.labelled_split(data, seed) for seed in range(seeds)]
    settings = {"preset": preset} if published else {}
    rows, aucs = [], {}
    for model in rr.Popular(), rr.RippleNet(**settings), rr.NRH(**settings):
        found = np.array([evaluate(model, split, seed) for seed, split in enumerate(splits)])
        aucs[model.name], mean, spread = found[:, 0], found.mean(axis=0), found.std(axis=0)
        row = {"data": folder, "model": model.name, "AUC": f"{mean[0]:.4f} ± {spread[0]:.4f}"}
        row |= {"accuracy": f"{mean[1]:.4f} ± {spread[1]:.4f}", "CPU seconds": mean[2]}
        if model.name in targets and not published:
            row["target"] = f"{targets[model.name]}: {verdict(mean[0] >= targets[model.name])}"
        rows.append(row)
    rows[-1]["seeds not below ripplenet"] = f"{sum(aucs['nrh'] >= aucs['ripplenet'])} of {seeds}"
    return rows


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=list(SETS), help=", ".join(SETS))
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--published", action="store_true", help="use the paper's presets")
    arguments = parser.parse_args()
    with progress.hidden():
        for name in arguments.sets:
            print_table(compare(name, arguments.seeds, arguments.published))
