"""All the metrics of a set of lists, in one call."""

from collections.abc import Callable

import numpy as np

from ripplerec.data.dataset import Dataset
from ripplerec.data.events import Events
from ripplerec.evaluation.statistics import auc_margin
from ripplerec.kernels.csr import Array, CSRPattern
from ripplerec.kernels.topk import Ranking
from ripplerec.metrics import diversity
from ripplerec.metrics.accuracy import PER_USER, f1, hits
from ripplerec.metrics.classification import accuracy, auc, best_threshold
from ripplerec.splitting.labelled import is_label_task
from ripplerec.splitting.split import Split


def all_metrics(split: Split, ranking: Ranking, k: int | None = None) -> dict[str, float]:
    """Every metric of the first k places of a ranking.

    Its rows are `split.users`, or else all training users. In that case diversity covers them
    all, as in the LGCNHS paper.
    """
    lists = ranking.items[:, :k]
    tested = lists if len(lists) == len(split.users) else lists[split.users]
    return mean_accuracy(user_accuracy(tested, split.truth)) | list_diversity(lists, split.train)


def user_accuracy(lists: Array, truth: CSRPattern) -> dict[str, Array]:
    """Each accuracy metric for each row."""
    found = hits(lists, truth)
    return {name: of(found, truth.lengths) for name, of in PER_USER.items()}


def mean_accuracy(values: dict[str, Array]) -> dict[str, float]:
    means = {name: float(np.mean(each)) for name, each in values.items()}
    return means | {"f1": f1(means["precision"], means["recall"])}


def list_diversity(lists: Array, train: Dataset) -> dict[str, float]:
    """Items that the training side does not know take up a place, and are left out here."""
    known = np.where(lists < train.n_items, lists, -1)
    counts, likes = diversity.exposure(known, train.n_items), train.histories.likes.rows
    return {
        "hamming": diversity.hamming(lists),
        "intra_similarity": diversity.intra_similarity(known, likes, train.n_items),
        "coverage": diversity.coverage(counts),
        "novelty": diversity.novelty(counts, train.item_degrees, train.n_users),
        "gini": diversity.gini(counts),
    }


def label_metrics(
    score: Callable[[Events], Array], train: Dataset, test: Events
) -> dict[str, float]:
    """AUC and accuracy on the labelled test rows.

    Few models give probabilities, so each gets its own threshold: the best one on the validation
    rows, or else the one that says yes as often as the training rows do.
    """

    def scored(events: Events) -> tuple[Array, Array]:
        rows = events.take(events.is_labelled)
        return rows.column("label"), score(rows)

    labels, scores = scored(test)
    if train.valid is not None and is_label_task(train.valid):
        threshold = best_threshold(*scored(train.valid))
    else:
        threshold = float(np.quantile(scores, 1 - train.events.liked.mean()))
    return {
        "auc": auc(labels, scores),
        "auc_margin": auc_margin(labels, scores, test.user[test.is_labelled]),
        "accuracy": accuracy(labels, scores, threshold),
    }
