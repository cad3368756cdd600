"""The best n items of each row.

A score and its item are packed into one integer key whose order is the ranking: higher score
first, then lower index. Keys that beat a floor gather in a small buffer, and a branch-free
quickselect trims the buffer when it fills. That avoids a heap's mispredicted branches.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ripplerec.kernels.compiling import inlined, kernel
from ripplerec.kernels.csr import Array, CSRMatrix, CSRPattern, Selection

NO_FLOOR = np.iinfo(np.int64).min
CHUNK = 64
RUN = 128
SPARE = 3  # keys beyond the best n that are not worth another pass


class ItemFilter(NamedTuple):
    """What may be ranked. Every scorer applies these before it cuts a list."""

    boost: Array  # float32 for each item: 0 bars it, 1 leaves its score as it is
    excluded: CSRPattern  # items barred from each row

    @staticmethod
    def excluding(excluded: CSRPattern, n_items: int) -> "ItemFilter":
        return ItemFilter(np.ones(n_items, np.float32), excluded)

    def take(self, rows: Selection) -> "ItemFilter":
        return ItemFilter(self.boost, self.excluded.take(rows))


class Ranking(NamedTuple):
    """Each row's items, best first. A short row is padded with item -1 and score 0."""

    items: Array  # int32, rows × n
    scores: Array  # float32, after the boost

    @staticmethod
    def empty(n_rows: int, n: int) -> "Ranking":
        return Ranking(np.full((n_rows, n), -1, np.int32), np.zeros((n_rows, n), np.float32))

    @staticmethod
    def stack(blocks: Sequence["Ranking"]) -> "Ranking":
        if len(blocks) == 1:
            return blocks[0]
        return Ranking(*(np.concatenate(part) for part in zip(*blocks, strict=True)))

    def to_sparse(self) -> CSRMatrix:
        return CSRPattern.from_padded(self.items).weighted(self.scores[self.items >= 0])


def dense_top(scores: Array, n: int, item_filter: ItemFilter) -> Ranking:
    """The best n of each row of a float32 rows × items block, which this overwrites."""
    ranking = Ranking.empty(len(scores), n)
    _dense_top(scores, item_filter.boost, *item_filter.excluded, *ranking)
    return ranking


def listed_top(candidates: CSRMatrix, n: int, boost: Array | None = None) -> Ranking:
    """The best n of each row's scored candidates."""
    if boost is None:
        boost = np.ones(candidates.indices.max(initial=0) + 1, np.float32)
    ranking = Ranking.empty(len(candidates.indptr) - 1, n)
    _listed_top(*candidates, boost, *ranking)
    return ranking


def shared_top(shared: Ranking, n: int, item_filter: ItemFilter) -> Ranking:
    """For each row, the first n items of a one-row ranking that the row does not exclude."""
    ranking = Ranking.empty(item_filter.excluded.n_rows, n)
    _shared_top(
        shared.items[0], shared.scores[0], len(item_filter.boost), *item_filter.excluded, *ranking
    )
    return ranking


@inlined
def boosted(score: float, boost: float) -> np.float32:
    """A boost below 1 must lower a score of either sign."""
    return np.float32(score * boost if score >= 0 else score / boost)


@inlined
def _bits(score: np.float32) -> np.int32:
    return np.float32(score).view(np.int32)


@inlined
def pack(score: np.float32, item: int) -> np.int64:
    bits = np.int64(_bits(score))
    return (bits ^ ((bits >> 31) & 0x7FFFFFFF)) << 32 | (0x7FFFFFFF - np.int64(item))


@inlined
def packed_score(key: np.int64) -> np.float32:
    bits = key >> 32
    return np.int32(bits ^ ((bits >> 31) & 0x7FFFFFFF)).view(np.float32)


@inlined
def packed_item(key: np.int64) -> np.int64:
    return 0x7FFFFFFF - (key & 0x7FFFFFFF)


@inlined
def key_buffer(n: int) -> Array:
    return np.empty(2 * n + 2 * CHUNK, np.int64)


@kernel
def trim(keys: Array, count: Any, n: Any) -> np.int64:
    """Move the best n of `keys[:count]` to the front, and return the worst of those."""
    low, high = 0, count - 1
    while low < high:
        middle = (low + high) >> 1
        a, b, c = keys[low], keys[middle], keys[high]
        pivot = max(min(a, b), min(max(a, b), c))
        keys[low if pivot == a else middle if pivot == b else high] = c
        split = np.uint64(low)
        for place in range(np.uint64(low), np.uint64(high)):
            key = keys[place]
            keys[place] = keys[split]
            keys[split] = key
            split += np.uint64(key > pivot)
        keys[high] = keys[split]
        keys[split] = pivot
        if np.int64(split) >= n - 1:
            high = np.int64(split) - 1
        if np.int64(split) <= n - 1:
            low = np.int64(split) + 1
    return keys[n - 1]


@kernel
def write_best(keys: Array, count: Any, items: Array, scores: Array) -> None:
    """Unpack the best of `keys[:count]`, in order, into one row of a ranking."""
    n = len(items)
    if count > n:
        trim(keys, count, n)
        count = n
    # Counting the better keys is quadratic, but runs on SIMD. So a long list is first halved again
    # and again, as in a quicksort, down to runs that each hold the next best keys.
    run = np.int64(RUN)
    while run < count:
        run *= 2
    while run > RUN:
        for first in range(0, count - run // 2, run):
            trim(keys[first:], min(run, count - first), run // 2)
        run //= 2
    for place in range(count):
        key = keys[place]
        rank = first = place - place % RUN
        for other in range(np.uint64(first), np.uint64(min(first + RUN, count))):
            rank += keys[other] > key
        items[rank], scores[rank] = packed_item(key), packed_score(key)


@inlined
def _floor_of_best(found: Array, size: np.uint64, n: int) -> np.float32:
    """A score of 0 or more, above which lie the best n positive ones and few others.

    It is found by bisection, as counting runs on SIMD. Positive floats sort as their bits do.
    """
    low = high = np.int32(0)
    for place in range(size if size > n + SPARE else np.uint64(0)):
        high = max(high, _bits(found[place]))
    stride = 1 << 25  # a factor of 16, as the floor is seldom far below the best
    while high - low > 1:
        middle, above = np.int32(max(high - stride, (low + high) >> 1)), np.int32(0)
        for place in range(size):
            above = np.int32(above + (_bits(found[place]) > middle))
        if above < n:
            high, stride = middle, 2 * stride
            continue
        low = middle
        if above <= n + SPARE:
            break
    return np.int32(low).view(np.float32)


@inlined
def write_positive(
    found: Array, columns: Array, size: np.uint64, keys: Array, ordered: bool,
    items: Array, scores: Array,
) -> None:  # fmt: skip
    """Write the best positive ones of `found[:size]` into one row of a ranking."""
    n, count = len(items), np.uint64(0)
    if not n:
        return
    floor = _floor_of_best(found, size, n)
    for place in range(size):
        keys[count] = place
        count += np.uint64(found[place] > floor)
    for place in range(count):
        keys[place] = pack(found[keys[place]], columns[keys[place]])
    if ordered:
        write_best(keys, np.int64(count), items, scores)
        return
    if count > n:
        trim(keys, np.int64(count), n)
    for entry in range(min(int(np.int64(count)), n)):
        items[entry], scores[entry] = packed_item(keys[entry]), packed_score(keys[entry])


@kernel
def _dense_top(
    block: Array, boost: Array, barred_ptr: Array, barred: Array, items: Array, scores: Array
) -> None:
    n, width = items.shape[1], block.shape[1]
    keys = key_buffer(n)
    changed = 0
    for item in range(width):
        changed += boost[item] != 1
    for row in range(len(block)):
        line = block[row]
        if changed:
            for item in range(width):
                line[item] = boosted(line[item], boost[item]) if boost[item] > 0 else -np.inf
        for place in range(barred_ptr[row], barred_ptr[row + 1]):
            line[barred[place]] = -np.inf
        count, floor = np.int64(0), np.float32(-np.inf)
        for start in range(0, width, CHUNK):
            first, last = np.uint64(start), np.uint64(min(start + CHUNK, width))
            above = np.int32(0)
            for column in range(first, last):
                above |= np.int32(line[column] > floor)
            if not above:  # True of nearly every chunk once the floor has risen.
                continue
            for column in range(first, last):
                if line[column] > floor:
                    keys[count] = pack(line[column], column)
                    count += 1
            if count >= 2 * n:
                floor, count = packed_score(trim(keys, count, n)), n
        write_best(keys, count, items[row], scores[row])


@kernel
def _listed_top(
    indptr: Array, listed: Array, values: Array, boost: Array, items: Array, scores: Array
) -> None:
    n = items.shape[1]
    keys = key_buffer(n)
    for row in range(len(items)):
        count, floor = np.int64(0), NO_FLOOR
        for place in range(indptr[row], indptr[row + 1]):
            item = listed[place]
            keys[count] = key = pack(boosted(values[place], boost[item]), item)
            count += (key > floor) & (boost[item] > 0)
            if count == len(keys):
                floor, count = trim(keys, count, n), n
        write_best(keys, count, items[row], scores[row])


@kernel
def _shared_top(
    order: Array, values: Array, width: int,
    barred_ptr: Array, barred: Array, items: Array, scores: Array,
) -> None:  # fmt: skip
    barred_in = np.full(width, -1, np.int32)
    for row in range(len(items)):
        for place in range(barred_ptr[row], barred_ptr[row + 1]):
            barred_in[barred[place]] = row
        count = 0
        for place, item in enumerate(order):
            if item < 0 or count == items.shape[1]:
                break
            if barred_in[item] != row:
                items[row, count], scores[row, count] = item, values[place]
                count += 1
