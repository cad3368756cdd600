"""Training and validation rows, in groups that share one user's ripple set."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ripplerec.data.dataset import Dataset
from ripplerec.data.events import GUEST, Events
from ripplerec.kernels.csr import Array, offsets
from ripplerec.kernels.histories import group_by_owner
from ripplerec.metrics.classification import auc
from ripplerec.splitting.labelled import is_label_task
from ripplerec.splitting.validation import Validation

PADDING = -1
HELD_SHARE = 0.1
MAX_VALIDATION_ROWS = 100_000
MIN_VALIDATION_ROWS = 50  # of each label
RANKED_NEGATIVES = 49  # sampled items that each held-out like is ranked among
MAX_WIDTH = 32  # candidates in a group


def chunks(indptr: Array, width: int) -> tuple[Array, Array]:
    """Cut CSR rows into chunks of one width. Returns each chunk's row and padded positions."""
    counts = -(-np.diff(indptr) // width)
    rows = np.repeat(np.arange(len(counts)), counts)
    starts = indptr[rows] + width * (np.arange(len(rows)) - offsets(counts)[rows])
    places = starts[:, None] + np.arange(width)
    return rows, np.where(places < indptr[rows + 1, None], places, PADDING)


def mean_length(indptr: Array, most: int) -> int:
    """A width for `chunks` that wastes little on padding."""
    lengths = np.diff(indptr)
    return int(np.clip(np.ceil(lengths.sum() / max(np.count_nonzero(lengths), 1)), 1, most))


class Candidates(NamedTuple):
    """Each group is one user and some items to score. A user may have several groups."""

    users: Array
    items: Array  # groups × width
    labels: Array  # int8: 1, 0 or PADDING

    @staticmethod
    def of(
        users: Array,
        items: Array,
        labels: Array,
        rng: np.random.Generator,
        max_width: int = MAX_WIDTH,
    ) -> "Candidates":
        shuffled = rng.permutation(len(users))
        indptr, order = group_by_owner(users[shuffled], int(users.max(initial=0)) + 1)
        owners, places = chunks(indptr, mean_length(indptr, max_width))
        rows = shuffled[order][places]
        return Candidates(
            owners, items[rows], np.where(places == PADDING, np.int8(-1), labels[rows])
        )

    @staticmethod
    def of_labelled(
        events: Events, rng: np.random.Generator, most: int | None = None
    ) -> "Candidates":
        rows = np.flatnonzero(events.is_labelled)
        kept = events.take(rng.permutation(rows)[:most])
        return Candidates.of(kept.user, kept.item, kept.column("label"), rng)

    @staticmethod
    def with_sampled_negatives(
        train: Dataset, held: Events, rng: np.random.Generator
    ) -> "Candidates":
        """A group for each of some held-out likes: the liked item first, then sampled ones."""
        seen = train.histories.seen
        new = held.liked & (held.user != GUEST) & (seen.find(held.user, held.item) < 0)
        likes = held.take(
            rng.permutation(np.flatnonzero(new))[: MAX_VALIDATION_ROWS // (1 + RANKED_NEGATIVES)]
        )
        negatives = rng.integers(train.n_items, size=(len(likes), RANKED_NEGATIVES), dtype=np.int32)
        items = np.column_stack([likes.item, negatives])
        known = (seen.find(likes.user[:, None], items) >= 0) | (items == likes.item[:, None])
        labels = np.where(known, PADDING, 0).astype(np.int8)
        labels[:, 0] = 1
        return Candidates(likes.user, items, labels)


@dataclass(frozen=True, eq=False)
class ValidationRows:
    """The training events, and the validation rows for early stopping and for choosing α and β."""

    train: Dataset
    held: Candidates | None  # None when there are too few
    labelled: bool

    @staticmethod
    def of(data: Dataset, seed: int) -> "ValidationRows":
        share = min(HELD_SHARE, MAX_VALIDATION_ROWS / max(len(data.events), 1))
        validation, rng = Validation.of(data, seed, share), np.random.default_rng(seed)
        labelled = is_label_task(data.events) and is_label_task(validation.held)
        if labelled:
            held = Candidates.of_labelled(validation.held, rng, MAX_VALIDATION_ROWS)
        else:
            held = Candidates.with_sampled_negatives(validation.train, validation.held, rng)
        if min(np.count_nonzero(held.labels == label) for label in (0, 1)) < MIN_VALIDATION_ROWS:
            return ValidationRows(data, None, labelled)
        return ValidationRows(validation.train, held, labelled)

    def metric(self, scores: Array) -> float:
        """The AUC of labelled rows, or else the NDCG of each like among its sampled negatives."""
        assert self.held is not None
        labels = self.held.labels
        if self.labelled:
            return auc(labels, scores)
        ahead = np.count_nonzero((scores >= scores[:, :1]) & (labels == 0), axis=1)
        return float(np.mean(1 / np.log2(2 + ahead)))

    def balanced(self, scores: Array) -> tuple[Array, Array]:
        """Labels and scores for choosing a threshold, with one sampled negative for each like."""
        assert self.held is not None
        columns = slice(None) if self.labelled else slice(2)
        labels = self.held.labels[:, columns]
        return labels[labels != PADDING], scores[:, columns][labels != PADDING]
