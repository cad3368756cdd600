"""Checksums that tell whether two runs saw the same events."""

from zlib import crc32

import numpy as np
import polars as pl

from ripplerec.data.events import GUEST, Events
from ripplerec.data.vocabulary import Vocabulary
from ripplerec.kernels.csr import Array
from ripplerec.splitting.split import Split

ODD = np.uint64(0x9E3779B97F4A7C15)


def checksums(split: Split) -> dict[str, str]:
    """Of the training side, the test, and the users' events on both, wherever the cut fell.

    Each is a sum of one hash a row. So it survives a trip through files, which may reorder the
    rows and turn integer ids into text.
    """
    train = split.train
    known = Events.stack([s for s in (train.events, train.valid, split.context) if s is not None])
    users, items = _id_hashes(split.all_users), _id_hashes(split.all_items)
    trained, tested = _row_hashes(known, users, items), _row_hashes(split.test, users, items)
    whole = np.concatenate([trained[known.user != GUEST], tested])
    parts = {"data": whole, "train": trained, "test": tested}
    return {name: f"{hashes.sum():016x}" for name, hashes in parts.items()}


def _id_hashes(vocabulary: Vocabulary) -> Array:
    """One for each id, and a last one for the guests' -1."""
    texts = [*vocabulary.ids.cast(pl.String), ""]
    return np.array([crc32(text.encode()) for text in texts], np.uint64)


def _row_hashes(events: Events, users: Array, items: Array) -> Array:
    hashes = users[events.user] << np.uint64(32) | items[events.item]
    for column in (events.feedback, *map(events.column, ("time", "rating", "label", "weight"))):
        hashes *= ODD
        hashes ^= hashes >> np.uint64(29)
        hashes += np.nan_to_num(column.astype(np.float64), nan=-1).view(np.uint64)
    return hashes
