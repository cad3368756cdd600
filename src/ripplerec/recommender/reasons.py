"""Why an item is recommended, from the scorer's own contributions."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from ripplerec.data.events import DAY
from ripplerec.data.query import Query
from ripplerec.kernels.lists import telling_edges
from ripplerec.kernels.rows import Array, Rows
from ripplerec.models.scorer import Contributions
from ripplerec.recommender.catalogue import item_names
from ripplerec.recommender.snapshot import Snapshot
from ripplerec.recommender.tables import taken, taken_or_gap

WORDS = {
    "popularity": "popular",
    "trending": "popular lately",
    "attributes": "has the attributes that this user goes for",
    "repeat": "chosen before",
}
UNEXPLAINED = "fits the history as a whole"
SHOWN = 5  # parts and paths in an explanation's text


@dataclass(frozen=True)
class Explanation:
    user: Any
    item: Any
    score: float
    reason: str
    parts: pl.DataFrame  # kind ("history" or "other"), item, name, contribution; largest first
    additive: bool  # whether the contributions add up to the score
    paths: list[tuple[str, ...]]  # node, relation, node, ..., from an item of the history

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {"parts": self.parts.to_dicts()}

    def __str__(self) -> str:
        return "\n".join(self.lines())

    def lines(self) -> list[str]:
        lines = [f"Score {self.score:.4g}: {self.reason}"]
        shown = self.parts.head(SHOWN).select("contribution", "name").rows()
        if len(rest := self.parts["contribution"][SHOWN:]):
            shown.append((rest.sum(), f"{len(rest):,} more"))
        lines += [f"  {value:+10.4g}  {name}" for value, name in shown]
        return lines + ["  " + " → ".join(path) for path in self.paths]


def reasons(snapshot: Snapshot, query: Query, pairs: Rows, fallback: Array) -> pl.Series:
    """A short reason for each pair."""
    return _worded(
        snapshot,
        query,
        pairs,
        fallback,
        snapshot.scorer.contributions(query, pairs, 3 if snapshot.ledger.retired else 2),
    )


def explanation(snapshot: Snapshot, query: Query, user: Any, item: int) -> Explanation:
    pair = Rows(np.array([0, 1]), np.array([item], np.int32))
    n_likes, scorer = len(query.histories.likes.indices), snapshot.scorer
    score = float(scorer.score(query, pair)[0])
    if not n_likes and not score:  # A stranger, of whom the model has no opinion.
        scorer = snapshot.popular
        score = float(scorer.score(query, pair)[0])
    found = scorer.contributions(query, pair, max(n_likes, 3))
    sources, values = (part[0][found.history.items[0] >= 0] for part in found.history)
    names, ids = item_names(snapshot), snapshot.data.items.ids
    of_history = pl.DataFrame(
        {"item": taken(ids, sources), "name": taken(names, sources), "contribution": values}
    ).select(pl.lit("history").alias("kind"), pl.all())
    others = [("other", None, name, value[0]) for name, value in found.others.items() if value[0]]
    parts = pl.concat([of_history, pl.DataFrame(others, of_history.schema, orient="row")])
    leading = sources[(values > 0) & snapshot.is_active[sources]][:SHOWN]
    is_stranger = not n_likes and query.attributes is None
    return Explanation(
        user,
        ids[item],
        score,
        _worded(snapshot, query, pair, np.array([is_stranger or not score]), found)[0],
        parts.sort("contribution", descending=True, maintain_order=True),
        snapshot.fit.scorer.additive or scorer.additive or bool(snapshot.is_cold(pair.indices)[0]),
        _paths(snapshot, leading[leading != item], item),
    )


def _worded(
    snapshot: Snapshot, query: Query, pairs: Rows, fallback: Array, found: Contributions
) -> pl.Series:
    """Each pair's largest contribution, in words. A repeat always says that it is one."""
    items, (sources, values) = pairs.indices, found.history
    if snapshot.ledger.retired:  # Postage may add to a score, but is no reason to show anyone.
        values = values * snapshot.is_active[sources]
        order = np.argsort(-values, axis=1, kind="stable")
        sources, values = (
            np.take_along_axis(sources, order, 1),
            np.take_along_axis(values, order, 1),
        )
    first = np.where((values[:, 0] > 0) & ~fallback, sources[:, 0], -1)
    second = np.where(values[:, 1] > values[:, 0] / 4, sources[:, 1], -1)

    # What belongs to no one item leads only where it outweighs the two that would be named.
    phrases = [*(WORDS.get(name, name) for name in found.others), "popular this week"]
    phrases += ["popular", "little is known of it yet", UNEXPLAINED]
    this_week, popular, unproven, unexplained = range(len(found.others), len(phrases))
    phrase, weight = np.where(first < 0, unexplained, -1), values[:, :2].clip(0).sum(axis=1)
    for number, (name, part) in enumerate(found.others.items()):
        leads = part > weight
        phrase[leads], weight = number, np.maximum(weight, part)
        if name == "trending" and snapshot.ledger.now is not None:
            is_fresh = snapshot.ledger.last_times[items] > snapshot.ledger.now - 7 * DAY
            phrase[leads & is_fresh] = this_week
    phrase[fallback] = np.where(snapshot.ledger.degrees[items[fallback]] > 0, popular, unproven)

    names = item_names(snapshot)
    columns = {
        "phrase": taken_or_gap(pl.Series(phrases), phrase),
        "first": taken_or_gap(names, first),
        "second": taken_or_gap(names, np.where(first < 0, -1, second)),
    }
    because = "because of " + pl.col("first")
    because = pl.coalesce(pl.concat_str(because, pl.lit(" and "), "second"), because)
    clauses = [pl.col("phrase"), because]
    if snapshot.fit.graph is not None:
        relation, between = _steps(snapshot, first, items)
        columns |= {"relation": relation, "between": between, "item": taken(names, items)}
        path = pl.concat_str(
            "first", "relation", "between", "item", separator=" → ", ignore_nulls=True
        )
        clauses.append(pl.when(pl.col("relation").is_not_null()).then(path))
    reason = pl.concat_str(clauses, separator="; ", ignore_nulls=True)
    if (repeats := _repeats(snapshot, query, pairs)) is not None:
        columns["repeat"], reason = repeats, pl.coalesce("repeat", reason)
    return pl.DataFrame(columns).lazy().select(reason.alias("reason")).collect().to_series()


def _repeats(snapshot: Snapshot, query: Query, pairs: Rows) -> pl.Series | None:
    """Such as "bought 4 times, last 12 days ago", for the pairs that are in the history."""
    histories, events = query.histories, snapshot.data.events
    # Without repeats, only a viewed item could have come back.
    if not query.repeats and not snapshot.ledger.has_types:
        return None
    places = histories.likes.rows.find(pairs.owners, pairs.indices)
    if not len(again := np.flatnonzero(places >= 0)):
        return None
    is_sale = events.basket is not None or events.quantity is not None
    owned = histories.seen.find(pairs.owners[again], pairs.indices[again]) >= 0
    ages = np.full(len(again), np.nan)
    if histories.last_times is not None and query.now is not None:
        ages = (query.now - histories.last_times[places[again]]) // DAY
    count, days = pl.col("count").cast(pl.Int64), pl.col("days").fill_nan(None).cast(pl.Int64)
    words = pl.DataFrame({"owned": owned, "count": histories.counts[places[again]], "days": ages})
    # Where events have types, the count takes in views as well, so it is not of purchases.
    verb = "bought" if is_sale and not snapshot.ledger.has_types else "chosen"
    text = pl.concat_str(
        pl.when("owned").then(pl.lit(verb)).otherwise(pl.lit("viewed")),
        pl.when(count == 1).then(pl.lit(" once")).otherwise(pl.format(" {} times", count)),
        pl.when(days.is_null())
        .then(None)
        .when(count == 1)
        .then(pl.lit(", "))
        .otherwise(pl.lit(", last ")),
        pl.when(days == 0)
        .then(pl.lit("today"))
        .when(days == 1)
        .then(pl.lit("yesterday"))
        .otherwise(pl.format("{} days ago", days)),
        ignore_nulls=True,
    )
    rows = np.full(len(places), -1)
    rows[again] = np.arange(len(again))
    return taken_or_gap(words.select(text).to_series(), rows)


def _steps(snapshot: Snapshot, sources: Array, targets: Array) -> tuple[pl.Series, pl.Series]:
    """The relation that leads from each source toward its target, and the entity between them."""
    graph = snapshot.fit.graph
    assert graph is not None
    ends = (
        np.where(items < graph.n_items, items, -1).astype(np.int32) for items in (sources, targets)
    )
    edges = telling_edges(*graph.edges, *ends)
    relations, nodes = np.full(len(edges), -1), np.full(len(edges), -1)
    linked = edges >= 0
    relations[linked] = graph.relations[edges[linked]] // 2
    nodes[linked] = graph.edges.indices[edges[linked]]
    nodes[nodes == targets] = -1
    node_names = pl.concat(
        [item_names(snapshot)[: graph.n_items], graph.entity_names], rechunk=False
    )
    relation_names = pl.Series(graph.relation_names, dtype=pl.String)
    return taken_or_gap(relation_names, relations), taken_or_gap(node_names, nodes)


def _paths(snapshot: Snapshot, sources: Array, item: int) -> list[tuple[str, ...]]:
    """A path from each source: through the graph if the model has one, or else through users."""
    names = item_names(snapshot)
    steps: Any = [(None, None)] * len(sources)
    if snapshot.fit.graph is not None:
        steps = zip(*_steps(snapshot, sources, np.full(len(sources), item)), strict=True)
    is_cold = snapshot.is_cold(np.array([item]))[0]
    plain = "has attributes like" if is_cold else "appeals to the same people as"
    return [
        (name, relation or plain, *([between, relation] if between else []), names[item])
        for name, (relation, between) in zip(taken(names, sources), steps, strict=True)
    ]
