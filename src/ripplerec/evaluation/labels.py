"""Metrics and settings as people read them."""

from collections.abc import Mapping
from typing import Any, NamedTuple


class Label(NamedTuple):
    title: str
    meaning: str = ""  # in plain words; completes "It is ..."
    better: int = 1  # 1 if higher is better, -1 if lower, 0 if neither
    form: str = "{:.4f}"


ACCURACY = {
    "ndcg": Label("NDCG", "a mark from 0 to 1 for how many hits a list has, and how near its top"),
    "recall": Label("Recall", "the share of what a user liked that their list holds"),
    "precision": Label("Precision", "the share of a list's items that are hits"),
    "f1": Label("F1", "an average of precision and recall that leans to the lower one"),
    "map": Label("MAP", "like recall, but a hit counts less for each miss above it"),
    "mrr": Label("MRR", "1 if the first hit is at the top, ½ if it is second, and so on"),
    "hit_rate": Label("Hit rate", "the share of users with at least one hit", form="{:.1%}"),
}
CLASSIFICATION = {
    "auc": Label("AUC", "how often a liked item outscores another: 0.5 is guessing, 1 is perfect"),
    "accuracy": Label("Accuracy", "how often the model is right about whether an item is liked"),
}
DIVERSITY = {
    "hamming": Label(
        "Hamming", "how much two users' lists differ: 0 is the same list for all", form="{:.3f}"
    ),
    "intra_similarity": Label(
        "Intra-sim.", "how alike the items of one list are: lower is more varied", -1, "{:.3f}"
    ),
    "genre_diversity": Label(
        "Genres", "the number of genres or categories in a list, over its length", form="{:.3f}"
    ),
    "coverage": Label("Coverage", "the share of the catalogue that is in any list", form="{:.1%}"),
    "novelty": Label(
        "Novelty", "how rare the listed items are: 1 more means half as many fans", form="{:.2f}"
    ),
    "gini": Label(
        "Gini", "0 if all items are listed equally often, near 1 if few are", -1, "{:.3f}"
    ),
}
COST = {
    "fit_seconds": Label("Fit, s", "the seconds that learning took", 0, "{:,.2f}"),
    "recommend_seconds": Label(
        "Recommend, s", "the seconds that all tested users' lists took", 0, "{:,.2f}"
    ),
    "megabytes": Label("Size, MB", "the size of what was learned, without the log", 0, "{:,.2f}"),
}
PAPER_NDCG = Label("Paper's NDCG", "NDCG against a list of only hits, which few users can have")
LABELS = ACCURACY | CLASSIFICATION | DIVERSITY | COST | {"paper_ndcg": PAPER_NDCG}


def spelt(settings: Mapping[str, Any]) -> str:
    """Settings as `--model` takes them after a name, rounded."""
    shown = {key: f"{v:.4g}" if isinstance(v, float) else v for key, v in settings.items()}
    return " ".join(f"{key}={value}" for key, value in shown.items())
