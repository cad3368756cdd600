"""The labelled protocol of RippleNet and NRH: rows of (user, item, label), split 6:2:2."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ripplerec.data.dataset import Dataset
from ripplerec.data.events import DISLIKED, GUEST, SEEN, Events
from ripplerec.errors import InputError
from ripplerec.kernels.csr import Array, CSRPattern

HELD_SHARE = 0.2  # for validation, and as much again for the test
FEWEST_ZEROS = 0.05  # for each 1


class LabelledSplit(NamedTuple):
    """Both sides share the indices of the dataset that was split."""

    train: Dataset  # with the validation rows as `valid`
    test: Events


def labelled_split(data: Dataset, seed: int = 0) -> LabelledSplit:
    """Split labelled rows 6:2:2 at random, and drop the users left without a training positive.

    A log without labels gets them first: its likes, and as many sampled negatives.
    """
    rng = np.random.default_rng(seed)
    rows = data.events if is_label_task(data.events) else with_negatives(data, rng)
    rows = rows.take(rows.is_labelled)
    # A pair's repeats stay together, so that none of them gives another away.
    pairs = CSRPattern.of(rows.user, rows.item, data.n_users)
    places = rng.permutation(len(pairs.indices))[pairs.find(rows.user, rows.item)]
    held = max(int(HELD_SHARE * len(pairs.indices)), 1)
    part = np.minimum(places // held, 2)
    has_history = np.isin(rows.user, rows.user[(part == 2) & (rows.label == 1)])
    test, valid, train = (rows.take(has_history & (part == number)) for number in range(3))
    if not is_label_task(test):
        raise InputError(f"{len(rows):,} labelled rows are too few for a test with both labels.")
    return LabelledSplit(data.with_events(train, valid), test)


def with_negatives(data: Dataset, rng: np.random.Generator) -> Events:
    """One positive row for each like, and for each user as many items that they never touched.

    Where there is a knowledge graph, only the items that it links take part.
    """
    events = data.events.take(data.events.user != GUEST)
    if data.triples is None:
        catalogue = np.arange(data.n_items, dtype=np.int32)
    else:
        catalogue = np.unique(data.triples.linked_item)
        events = events.take(np.isin(events.item, catalogue))
    liked = events.take(events.liked)
    like = data.histories.likes.rows.find(liked.user, liked.item)
    distinct, first = np.unique(like, return_index=True)
    positives = liked.take(first[distinct >= 0])
    touched = CSRPattern.of(events.user, np.searchsorted(catalogue, events.item), data.n_users)
    wanted = np.bincount(positives.user, minlength=data.n_users)
    users, places = sample_untouched(touched, wanted, len(catalogue), rng)
    feedback = np.full(len(users), DISLIKED | SEEN, np.uint8)  # as a row with label 0 is read
    negatives = Events(users, catalogue[places], feedback, label=np.zeros(len(users), np.int8))
    return Events.stack([replace(positives, label=np.ones(len(positives), np.int8)), negatives])


def sample_untouched(
    touched: CSRPattern, wanted: Array, n_columns: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Rows and columns: `wanted[row]` distinct entries that each row lacks, or all it lacks."""
    counts = np.minimum(wanted, n_columns - touched.lengths)
    columns = [np.empty(0, np.int64)]
    for row in np.flatnonzero(counts).tolist():
        taken = touched.row(row)
        ranks = rng.choice(n_columns - len(taken), counts[row], replace=False)
        columns.append(ranks + np.searchsorted(taken - np.arange(len(taken)), ranks, "right"))
    return np.repeat(np.arange(len(counts), dtype=np.int32), counts), np.concatenate(columns)


def is_label_task(events: Events) -> bool:
    """Whether telling label 1 from label 0 is what these events are about.

    A few labelled events among many purchases do not change the task, nor a few 0s among the 1s.
    """
    if events.label is None:
        return False
    ones, zeros = np.count_nonzero(events.label == 1), np.count_nonzero(events.label == 0)
    unlabelled_likes = np.count_nonzero(events.liked & (events.label < 0))
    return bool(ones > unlabelled_likes and zeros >= FEWEST_ZEROS * ones)


def asked_pairs(rows: Events, n_users: int) -> tuple[Array, CSRPattern, Array]:
    """Rows as a scorer takes them: the users, their distinct items, and each row's place there.

    `scorer.score(train.query(users), pairs)[places]` is then a score for each row.
    """
    pairs = CSRPattern.of(rows.user, rows.item, n_users)
    users = np.flatnonzero(pairs.lengths).astype(np.int32)
    return users, pairs.take(users), pairs.find(rows.user, rows.item)
