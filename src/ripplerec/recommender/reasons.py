"""Why an item is recommended, from the scorer's own contributions."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from ripplerec.data.query import Query
from ripplerec.kernels.csr import Array, CSRPattern
from ripplerec.kernels.topk import ItemFilter
from ripplerec.recommender.catalogue import item_boost, item_names, score_factors
from ripplerec.recommender.options import ListOptions
from ripplerec.recommender.recipients import Recipients
from ripplerec.recommender.shared_attributes import shared_attributes
from ripplerec.recommender.sources import CITED, listed, recommended
from ripplerec.recommender.tables import taken
from ripplerec.recommender.wording import sentences, under_rule
from ripplerec.state.snapshot import Snapshot

SHOWN = 5  # parts and paths in an explanation's text


@dataclass(frozen=True)
class Explanation:
    """Why an item scores as it does for someone. Get one from `Recommender.explain`.

    Attributes
    ----------
    user, item
        Their ids. `user` is None for a new visitor.
    score
        The item's score in their list.
    reason
        One sentence, for a shopper to read.
    parts
        What went into the score, largest first: `kind` ("history" or "other"), `item`, `name` and
        `contribution`.
    additive
        Whether the contributions add up to the score.
    paths
        From the leading items of the history to this one: node, relation, node and so on.

    Examples
    --------
    >>> why = rr.fit("sales.csv", "hybrids").explain("C001", "P041")
    >>> why.additive and abs(why.parts["contribution"].sum() - why.score) < 1e-5
    True
    """

    user: str | int | None
    item: str | int
    score: float
    reason: str
    parts: pl.DataFrame
    additive: bool
    paths: list[tuple[str, ...]]

    def to_dict(self) -> dict[str, Any]:
        """The fields as plain values, ready for JSON."""
        return vars(self) | {"parts": self.parts.to_dicts()}

    def __str__(self) -> str:
        return "\n".join(self.lines())

    def lines(self) -> list[str]:
        """The score, the reason, the largest parts and the paths, as `print` shows them."""
        return [
            f"Score {self.score:.4g}: {self.reason}",
            *(f"  {value:+10.4g}  {name}" for name, value in self._largest_parts()),
            *("  " + " → ".join(path) for path in self.paths),
        ]

    def _repr_html_(self) -> str:
        from ripplerec import notebook

        user = "a new visitor" if self.user is None else self.user
        parts = [(name, f"{value:+.4g}") for name, value in self._largest_parts()]
        return notebook.card(
            self.reason,
            f"{self.item} scores {self.score:.4g} for {user}",
            notebook.table(["Part", "Contribution"], parts),
            notebook.folded("Paths", notebook.lines(map(" → ".join, self.paths))),
        )

    def _largest_parts(self) -> list[tuple[Any, ...]]:
        """Names and contributions, with the smaller ones summed in a last row."""
        shown = self.parts.head(SHOWN).select("name", "contribution").rows()
        if len(rest := self.parts["contribution"][SHOWN:]):
            shown.append((f"{len(rest):,} more", rest.sum()))
        return shown


def explanation(
    snapshot: Snapshot, recipients: Recipients, item: int, options: ListOptions
) -> Explanation:
    """One pair's score, as a list with these options would show it, taken apart."""
    query = recipients.query(snapshot, recipients.rows, options.repeats)
    boost = item_boost(snapshot, options)
    rule = _rule(snapshot, recipients, query, item, options)
    if item in query.histories.seen.indices:  # It could be listed only as a repeat.
        query = query._replace(repeats=True)
    pair = CSRPattern(np.array([0, 1]), np.array([item], np.int32))
    n_likes, scorer = len(query.histories.likes.indices), recipients.scorer(snapshot, options)
    score = float(scorer.score(query, pair)[0])
    is_unlisted = not score or (score < 0 and snapshot.is_cold(pair.indices)[0])
    fallback = np.array([is_unlisted or (not n_likes and query.attributes is None)])
    if not score and not scorer.top(query, 1, ItemFilter(boost, query.excluded)).scores[0, 0]:
        scorer = snapshot.popular  # The model has no opinion, so popularity makes the whole list.
        score = float(scorer.score(query, pair)[0])
    found = scorer.contributions(query, pair, max(n_likes, CITED))
    sources, values = (part[0][found.history.items[0] >= 0] for part in found.history)
    names, ids = item_names(snapshot), snapshot.data.items.ids
    of_history = pl.DataFrame(
        {"item": taken(ids, sources), "name": taken(names, sources), "contribution": values}
    ).select(pl.lit("history").alias("kind"), pl.all())
    others = [("other", None, name, value[0]) for name, value in found.others.items() if value[0]]
    parts = pl.concat([of_history, pl.DataFrame(others, of_history.schema, orient="row")])
    # As in a list, a factor below 1 lowers a score of either sign.
    factor = float(score_factors(snapshot, options)[item]) ** (1 if score >= 0 else -1)
    leading = sources[(values > 0) & snapshot.is_active[sources] & (sources != item)][:SHOWN]
    return Explanation(
        recipients.known.ids[int(recipients.rows[0])],
        ids[item],
        score * factor,
        under_rule(sentences(snapshot, recipients, query, pair, fallback, found)[0], rule),
        parts.with_columns(pl.col("contribution") * factor).sort(
            "contribution", descending=True, maintain_order=True
        ),
        snapshot.fit.scorer.additive or scorer.additive or bool(snapshot.is_cold(pair.indices)[0]),
        _paths(snapshot, leading, item),
    )


def _rule(
    snapshot: Snapshot, recipients: Recipients, query: Query, item: int, options: ListOptions
) -> str | None:
    """The rule that puts the item in this list, if one does."""
    if options.pin is None and not (options.promote or options.boost or options.explore):
        return None
    item_filter = ItemFilter(item_boost(snapshot, options), query.excluded)
    lists, notes = listed(
        snapshot, recommended(snapshot, recipients, query, options), item_filter, options
    )
    return dict(zip(lists.items[0].tolist(), notes["rule"], strict=False)).get(item)


def _paths(snapshot: Snapshot, sources: Array, item: int) -> list[tuple[str, ...]]:
    """A path from each source: through a public fact if the model reads those, or else users."""
    names, is_cold = item_names(snapshot), snapshot.is_cold(np.array([item]))[0]
    reads_facts = is_cold or "graph" in snapshot.fit.model.side_data
    steps = shared_attributes(snapshot, sources, np.full(len(sources), item if reads_facts else -1))
    plains = _unnamed_relations(snapshot, sources, item)
    return [
        (name, relation or plain, *([value, relation] if value and relation else []), names[item])
        for name, plain, relation, value, _ in zip(
            taken(names, sources), plains, *steps, strict=True
        )
    ]


def _unnamed_relations(snapshot: Snapshot, sources: Array, item: int) -> list[str]:
    """What ties each source to the item, if no public fact does."""
    alike, content = "has attributes like", snapshot.content
    if content is not None and snapshot.is_cold(np.array([item]))[0]:
        are_companions = content.are_companions(sources, item).tolist()
        return ["is chosen with items like" if each else alike for each in are_companions]
    are_cold = snapshot.is_cold(sources).tolist()
    return [alike if each else "appeals to the same people as" for each in are_cold]
