"""Metrics and settings as people read them."""

from collections.abc import Mapping
from typing import Any, NamedTuple


class Label(NamedTuple):
    title: str
    better: int = 1  # 1 if higher is better, -1 if lower, 0 if neither
    form: str = "{:.4f}"


ACCURACY = {
    "ndcg": Label("NDCG"),
    "recall": Label("Recall"),
    "precision": Label("Precision"),
    "f1": Label("F1"),
    "map": Label("MAP"),
    "mrr": Label("MRR"),
    "hit_rate": Label("Hit rate", form="{:.1%}"),
}
CLASSIFICATION = {"auc": Label("AUC"), "accuracy": Label("Accuracy")}
DIVERSITY = {
    "hamming": Label("Hamming", form="{:.3f}"),
    "intra_similarity": Label("Intra-sim.", -1, "{:.3f}"),
    "genre_diversity": Label("Genres", form="{:.3f}"),
    "coverage": Label("Coverage", form="{:.1%}"),
    "novelty": Label("Novelty", form="{:.2f}"),
    "gini": Label("Gini", -1, "{:.3f}"),
}
COST = {
    "fit_seconds": Label("Fit, s", 0, "{:,.2f}"),
    "recommend_seconds": Label("Recommend, s", 0, "{:,.2f}"),
    "megabytes": Label("Size, MB", 0, "{:,.2f}"),
}
LABELS = ACCURACY | CLASSIFICATION | DIVERSITY | COST | {"paper_ndcg": Label("Paper's NDCG")}


def spelt(settings: Mapping[str, Any]) -> str:
    """Settings as `--model` takes them after a name, rounded."""
    shown = {key: f"{v:.4g}" if isinstance(v, float) else v for key, v in settings.items()}
    return " ".join(f"{key}={value}" for key, value in shown.items())
