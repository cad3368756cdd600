"""From one holdout to lessons for the network, and to exams on users that it never learns from."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ripplerec.data.dataset import Dataset
from ripplerec.data.events import Events
from ripplerec.data.histories import Histories
from ripplerec.data.query import Query
from ripplerec.holdout.accuracy import hits, ndcg
from ripplerec.holdout.labelled import asked_pairs
from ripplerec.kernels.rows import Array, Rows, Sparse
from ripplerec.kernels.threads import in_blocks
from ripplerec.kernels.topk import Limits, listed_top
from ripplerec.models.blend.evidence import Evidence
from ripplerec.models.blend.lessons import Lessons
from ripplerec.models.blend.scorer import BLOCK, fixed_mix

NEGATIVES = 48  # kept from each list, on average
SHORT = 6  # items in a shortened history, at most
# Beside the lists of the users who liked something: those of idle users, and shortened ones.
IDLE_SHARE, SHORT_SHARE = 0.12, 0.1
EXAMINED = 0.08  # of the users
EXAM_PLACES = 10


class Exam(NamedTuple):
    """Described pairs of held-out users, and how to mark scores for them."""

    features: Array
    mark: Callable[[Array], Array]  # from scores to a value for each list or each row
    repeats: bool = False


@dataclass(frozen=True, eq=False)
class Practice:
    """`evidence` comes from `known` alone, so no hidden event can reach its own features."""

    known: Dataset
    hidden: Events
    evidence: Evidence
    examined: Array  # a mask over the users
    candidates: int
    rng: np.random.Generator

    def on_labels(self, n_rows: int) -> tuple[list[Lessons], Exam]:
        """About `n_rows` of the hidden labelled rows."""
        rows = self.hidden.take(self.hidden.column("label") >= 0)
        chosen = self.rng.random(self.known.n_users) * len(rows) < n_rows
        rows = rows.take(chosen[rows.user])
        users, pairs, places = asked_pairs(rows, self.known.n_users)
        features = self._described(self.known.query(users), pairs)[:, places]
        labels, examined = rows.column("label"), self.examined[rows.user]
        lessons = Lessons.of_labels(features[:, ~examined], labels[~examined])
        exam = Exam(features[:, examined], lambda scores: np.c_[labels[examined], scores])
        return [lessons], exam

    def on_lists(self, n_lists: int, repeats: bool) -> tuple[list[Lessons], Exam]:
        """The candidates of about `n_lists` users, as `top` would find them."""
        known = self.known
        likes = Histories.of(self.hidden, known.n_users).likes.rows
        excluded = known.query(repeats=repeats).excluded
        truth = likes.keep(excluded.find(likes.owners, likes.indices) < 0)
        users = self.rng.permutation(np.flatnonzero(known.histories.likes.rows.lengths))
        is_active, is_examined = truth.lengths[users] > 0, self.examined[users]

        def asking(some: Array) -> tuple[Query, Rows]:
            return known.query(some, repeats), truth.take(some)

        active, idle = users[is_active & ~is_examined], users[~is_active & ~is_examined]
        taken = min(n_lists / max(len(active), 1), 1)
        active, n_idle = active[:n_lists], round(taken * len(idle))
        # Users who took nothing only teach a list's level, so a few stand for them all.
        idle = idle[: min(n_idle, int(IDLE_SHARE * len(active)) + 1)]
        lessons = [
            self._lessons(*asking(active), crowd=1),
            self._lessons(*asking(idle), crowd=n_idle / max(len(idle), 1)),
        ]
        if not repeats:
            query, wanted = asking(active[: int(SHORT_SHARE * len(active))])
            lessons.append(self._lessons(self._shortened(query), wanted, crowd=0))
        examined = users[is_active & is_examined][: int(EXAMINED * n_lists)]
        return lessons, self._exam(*asking(examined))

    def _shortened(self, query: Query) -> Query:
        """Baskets, strangers and `similar` bring shorter histories than a log may hold."""
        likes = query.histories.likes.rows
        chances = self.rng.integers(SHORT, size=likes.n_rows) / likes.lengths
        kept = self.rng.random(len(likes.indices)) < chances[likes.owners]
        return query._replace(histories=query.histories.keep_likes(kept))

    def _candidates(self, query: Query) -> tuple[Rows, Array]:
        reading = self.evidence.read(query)
        limits = Limits.excluding(query.excluded, self.known.n_items)
        pairs = self.evidence.candidates(reading, self.candidates, limits)
        return pairs, self.evidence.describe(reading, pairs).features

    def _described(self, query: Query, pairs: Rows) -> Array:
        def block(start: int, stop: int) -> Array:
            reading = self.evidence.read(query.take(slice(start, stop)))
            return self.evidence.describe(reading, pairs.take(slice(start, stop))).features

        return np.hstack(in_blocks(block, query.n_rows, BLOCK))

    def _lessons(self, query: Query, truth: Rows, crowd: float) -> Lessons:
        """Every liked candidate, and a sample of the others that favours the likelier ones."""
        mix, streams = fixed_mix(self.evidence), self.rng.spawn(query.n_rows // BLOCK + 1)

        def block(start: int, stop: int) -> Lessons:
            pairs, features = self._candidates(query.take(slice(start, stop)))
            owners, appeal = pairs.owners, np.exp(mix(features) / 2)
            liked = truth.take(slice(start, stop)).find(owners, pairs.indices) >= 0
            chances = np.minimum(NEGATIVES * appeal / np.bincount(owners, appeal)[owners], 1)
            chances[liked] = 1
            kept = streams[start // BLOCK].random(len(chances)) < chances
            return Lessons(
                pairs.keep(kept).indptr,
                np.full(stop - start, crowd, np.float32),
                features.T[kept],
                liked[kept].astype(np.float32),
                -np.log(chances[kept], dtype=np.float32),
            )

        return Lessons.stack(in_blocks(block, query.n_rows, BLOCK))

    def _exam(self, query: Query, truth: Rows) -> Exam:
        blocks = in_blocks(
            lambda start, stop: self._candidates(query.take(slice(start, stop))),
            query.n_rows,
            BLOCK,
        )
        pairs = Sparse.stack([rows.weighted() for rows, _ in blocks]).rows
        boost = np.ones(self.known.n_items, np.float32)

        def mark(scores: Array) -> Array:
            lists = listed_top(pairs.weighted(scores), EXAM_PLACES, boost).items
            return ndcg(hits(lists, truth), truth.lengths)

        return Exam(np.hstack([features for _, features in blocks]), mark, query.repeats)
