"""Which signals a log allows, and how each is computed from it."""

from dataclasses import dataclass, replace

import numpy as np

from ripplerec.data.dataset import Dataset
from ripplerec.data.events import GUEST, Events
from ripplerec.kernels.rows import Array, Rows, Sparse, offsets
from ripplerec.models.blend.activity import Habits, Repeats, popularity, trends
from ripplerec.models.blend.content import content_signals, item_traits
from ripplerec.models.blend.emphasis import RECENT, Emphasis
from ripplerec.models.blend.evidence import Evidence
from ripplerec.models.blend.factors import spectral
from ripplerec.models.blend.links import ItemLinks, Peers, without_loops
from ripplerec.models.blend.signal import Signal
from ripplerec.models.ease import ease_weights
from ripplerec.models.neighbors import strongest_paths
from ripplerec.models.spreading import degree_power

LONGEST = 1000  # items of one history or basket that count when links are built
LINKS = 40_000_000  # in one matrix, at most
RANKS = (8, 24, 64, 256)
FACTOR_CELLS = 20_000_000
EASE_ITEMS = 3000
EASE_LINKS = 600
SESSION = 10  # events
SOME_REPEATS = 0.02


@dataclass(frozen=True, eq=False)
class Recipe:
    """Decided once from the whole log, so that every holdout yields the same features."""

    seed: int
    n_events: int
    neighbors: int
    ranks: tuple[int, ...]
    span: float | None  # seconds; None if times say nothing
    rated: bool
    repeats: bool
    baskets: bool
    ease: bool
    content: tuple[Signal, ...] = ()  # these need no events, so they are computed once

    @staticmethod
    def of(data: Dataset, neighbors: int, seed: int) -> "Recipe":
        histories, degrees = data.histories, np.sort(data.item_degrees)
        size = min(np.count_nonzero(degrees), np.count_nonzero(histories.likes.rows.lengths))
        rank = min(size // 8, FACTOR_CELLS // data.n_items)
        recipe = Recipe(
            seed,
            len(data.events),
            neighbors=max(min(neighbors, LINKS // data.n_items), 1),
            ranks=tuple(r for r in RANKS if r <= rank) or RANKS[:1],
            span=_spread(histories.last_times) or None,
            rated=_spread(histories.ratings) > 0,
            repeats=bool(np.sum(histories.counts > 1) > SOME_REPEATS * len(histories.counts)),
            baskets=data.events.basket is not None,
            ease=bool(degrees[-EASE_ITEMS:].sum() > 0.6 * degrees.sum()),
        )
        if (traits := item_traits(data)) is None:
            return recipe
        content = content_signals(traits, data.n_items, recipe.ways, np.random.default_rng(seed))
        return replace(recipe, content=content)

    @property
    def ways(self) -> tuple[str, ...]:
        """The weightings of a history that this log can tell apart."""
        timed = ("recent", "latest") if self.span else ()
        return ("plain", *timed, *["rated"] * self.rated)

    def evidence(self, data: Dataset) -> Evidence:
        """The signals, from the likes of `data` alone."""
        rng = np.random.default_rng(self.seed)
        likes, n_items = _capped(data.histories.likes.rows, rng), data.n_items
        scale = self.n_events / max(len(data.events), 1)
        streams = rng.spawn(3)
        builders = [
            lambda: self._spreading(likes, n_items),
            lambda: spectral(likes, n_items, self.ranks, self.ways, streams[0]),
            lambda: Peers.of(likes, n_items, streams[1]),
            lambda: popularity(data, scale, self.rated, self.repeats),
            lambda: Habits(self.span is not None, self.repeats),
        ]
        if self.ease:
            builders.append(lambda: self._ease(data))
        if self.span or self.baskets:
            builders.append(lambda: self._together(data, streams[2]))
        if span := self.span:
            builders.append(lambda: trends(data, span))
        if self.repeats:
            builders.append(Repeats)
        spreading, *others = [build() for build in builders]
        emphasis = Emphasis(data.item_degrees * np.float32(scale), self.span or 1.0)
        users = np.flatnonzero(likes.lengths)
        sample = data.query(users[:: len(users) // 1000 + 1])
        return Evidence(emphasis, spreading, (*others, *self.content)).calibrated(sample)

    def _spreading(self, likes: Rows, n_items: int) -> ItemLinks:
        links = self._paths(likes, degree_power(likes.lengths, 1.0), n_items)
        return ItemLinks("spreading", links, (*self.ways, "rare", "common"), share=1.0, onward=True)

    def _together(self, data: Dataset, rng: np.random.Generator) -> ItemLinks:
        """Spreading through baskets, or else through runs of a user's events, the latest most."""
        events = data.events.take(data.events.liked)
        groups = events.basket if events.basket is not None else _sessions(events, rng)
        events, groups = events.take(groups >= 0), groups[groups >= 0]
        n_groups = int(groups.max(initial=0)) + 1
        rows = _capped(Rows.of(groups, events.item, n_groups), rng)
        weights = degree_power(rows.lengths, 0.5)
        if self.span and self.repeats:
            ages = np.nan_to_num(((data.now or 0) - events.column("time")) / self.span)
            weights[groups] *= np.exp2(-ages / RECENT)
        ways = self.ways[::-1] if not self.rated else self.ways[-2::-1]
        return ItemLinks(
            "taken together", self._paths(rows, weights, data.n_items), ways, share=0.3
        )

    def _paths(self, groups: Rows, weights: Array, n_items: int) -> Sparse:
        degrees = np.bincount(groups.indices, minlength=n_items)
        source, target = degree_power(degrees, 0.6), degree_power(degrees, 0.4)
        return without_loops(strongest_paths(groups, source, weights, target, self.neighbors + 1))

    def _ease(self, data: Dataset) -> ItemLinks:
        """EASE among the most popular items, with only each item's largest weights."""
        head = np.sort(np.argsort(-data.item_degrees, kind="stable")[:EASE_ITEMS]).astype(np.int32)
        places = np.full(data.n_items, -1, np.int32)
        places[head] = np.arange(len(head))
        likes = data.histories.likes.rows
        likes = Rows(likes.indptr, places[likes.indices])
        likes = likes.keep(likes.indices >= 0)
        events = Events(likes.owners, likes.indices, np.ones(len(likes.indices), np.uint8))
        from ripplerec.data.vocabulary import Vocabulary

        small = Dataset(data.users, Vocabulary(data.items.ids[head]), events)
        weights = ease_weights(small, 20 + (len(likes.indices)) ** 0.5)
        sizes = np.abs(weights)
        n = min(EASE_LINKS, len(head))
        kept = Rows.from_padded(np.argpartition(sizes, -n, axis=1)[:, -n:])
        lengths = np.zeros(data.n_items, np.int64)
        lengths[head] = kept.lengths
        links = Sparse(offsets(lengths), head[kept.indices], weights[kept.owners, kept.indices])
        return ItemLinks("EASE", links, self.ways, share=0.3)


def _spread(values: Array | None) -> float:
    known = np.empty(0) if values is None else values[~np.isnan(values)]
    return float(np.ptp(known)) if len(known) else 0.0


def _capped(groups: Rows, rng: np.random.Generator) -> Rows:
    """Paths grow with the square of a group, so a bot's history is thinned."""
    if groups.lengths.max(initial=0) <= LONGEST:
        return groups
    return groups.keep(rng.random(len(groups.indices)) * groups.lengths[groups.owners] < LONGEST)


def _sessions(events: Events, rng: np.random.Generator) -> Array:
    """A number for each run of one user's successive events; -1 for a guest's."""
    order = np.lexsort((rng.random(len(events)), events.column("time"), events.user))
    starts = (np.diff(events.user[order], prepend=GUEST) != 0) | (
        np.arange(len(order)) % SESSION == 0
    )
    runs = np.empty(len(order), np.int32)
    runs[order] = np.cumsum(starts)
    return np.where(events.user == GUEST, -1, runs)
