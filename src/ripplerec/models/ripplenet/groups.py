"""Rows to learn from or to judge by, in groups that share one user's ripple set."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ripplerec.data.dataset import Dataset
from ripplerec.data.events import GUEST, Events
from ripplerec.kernels.csr import Array, offsets
from ripplerec.kernels.histories import group_by_owner
from ripplerec.splitting.labelled import auc, has_both_labels
from ripplerec.splitting.validation import Validation

PADDING = -1
HELD_SHARE = 0.1
MAX_JUDGED = 100_000  # rows
ENOUGH_JUDGED = 50
RIVALS = 49  # sampled items that each held-out like is ranked among
WIDEST = 32


def chunks(indptr: Array, width: int) -> tuple[Array, Array]:
    """Cut ragged rows into pieces: each one's row, and its `width` places, or PADDING."""
    counts = -(-np.diff(indptr) // width)
    rows = np.repeat(np.arange(len(counts)), counts)
    starts = indptr[rows] + width * (np.arange(len(rows)) - offsets(counts)[rows])
    places = starts[:, None] + np.arange(width)
    return rows, np.where(places < indptr[rows + 1, None], places, PADDING)


def usual_length(indptr: Array, most: int) -> int:
    """A width for `chunks` that wastes little on padding."""
    lengths = np.diff(indptr)
    return int(np.clip(np.ceil(lengths.sum() / max(np.count_nonzero(lengths), 1)), 1, most))


class Groups(NamedTuple):
    users: Array
    items: Array  # groups × width
    labels: Array  # int8: 1, 0 or PADDING

    @staticmethod
    def of(
        users: Array, items: Array, labels: Array, rng: np.random.Generator, widest: int = WIDEST
    ) -> "Groups":
        shuffled = rng.permutation(len(users))
        indptr, order = group_by_owner(users[shuffled], int(users.max(initial=0)) + 1)
        owners, places = chunks(indptr, usual_length(indptr, widest))
        rows = shuffled[order][places]
        return Groups(owners, items[rows], np.where(places == PADDING, np.int8(-1), labels[rows]))

    @staticmethod
    def of_labelled(events: Events, rng: np.random.Generator, most: int | None = None) -> "Groups":
        rows = np.flatnonzero((events.column("label") >= 0) & (events.user != GUEST))
        kept = events.take(rng.permutation(rows)[:most])
        return Groups.of(kept.user, kept.item, kept.column("label"), rng)

    @staticmethod
    def of_rivals(train: Dataset, held: Events, rng: np.random.Generator) -> "Groups":
        """A group for each of some held-out likes: the liked item first, then sampled ones."""
        seen = train.histories.seen
        new = held.liked & (held.user != GUEST) & (seen.find(held.user, held.item) < 0)
        likes = held.take(rng.permutation(np.flatnonzero(new))[: MAX_JUDGED // (1 + RIVALS)])
        rivals = rng.integers(train.n_items, size=(len(likes), RIVALS), dtype=np.int32)
        items = np.column_stack([likes.item, rivals])
        unfair = (seen.find(likes.user[:, None], items) >= 0) | (items == likes.item[:, None])
        labels = np.where(unfair, PADDING, 0).astype(np.int8)
        labels[:, 0] = 1
        return Groups(likes.user, items, labels)


@dataclass(frozen=True, eq=False)
class Trial:
    """The events to fit on, and the held-out rows that say when to stop and what to choose."""

    train: Dataset
    held: Groups | None  # None when there are too few to go by
    labelled: bool

    @staticmethod
    def of(data: Dataset, seed: int) -> "Trial":
        share = min(HELD_SHARE, MAX_JUDGED / max(len(data.events), 1))
        validation, rng = Validation.of(data, seed, share), np.random.default_rng(seed)
        labelled = has_both_labels(data.events) and has_both_labels(validation.held)
        if labelled:
            held = Groups.of_labelled(validation.held, rng, MAX_JUDGED)
        else:
            held = Groups.of_rivals(validation.train, validation.held, rng)
        if min(np.count_nonzero(held.labels == label) for label in (0, 1)) < ENOUGH_JUDGED:
            return Trial(data, None, labelled)
        return Trial(validation.train, held, labelled)

    def judge(self, scores: Array) -> float:
        """The AUC of labelled rows, or else the NDCG of each like among its rivals."""
        assert self.held is not None
        labels = self.held.labels
        if self.labelled:
            return auc(labels, scores)
        ahead = np.count_nonzero((scores >= scores[:, :1]) & (labels == 0), axis=1)
        return float(np.mean(1 / np.log2(2 + ahead)))

    def balanced(self, scores: Array) -> tuple[Array, Array]:
        """The labels and scores to set a threshold by. A like keeps just one of its rivals."""
        assert self.held is not None
        columns = slice(None) if self.labelled else slice(2)
        labels = self.held.labels[:, columns]
        return labels[labels != PADDING], scores[:, columns][labels != PADDING]
