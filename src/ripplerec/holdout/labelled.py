"""The labelled protocol of RippleNet and NRH: its split and its metrics, in one import."""

from ripplerec.metrics.classification import accuracy, auc
from ripplerec.metrics.diversity import genre_diversity
from ripplerec.splitting.labelled import asked_pairs, labelled_split

__all__ = ["accuracy", "asked_pairs", "auc", "genre_diversity", "labelled_split"]
