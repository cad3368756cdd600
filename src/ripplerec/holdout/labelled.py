"""The labelled protocol of RippleNet and NRH: its split and its metrics, in one import."""

from ripplerec.splitting.labelled import accuracy, asked_pairs, auc, genre_diversity, labelled_split

__all__ = ["accuracy", "asked_pairs", "auc", "genre_diversity", "labelled_split"]
