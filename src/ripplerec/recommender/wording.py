"""Reasons in the words that a shopper reads."""

import re

import numpy as np
import polars as pl

from ripplerec.data.events import CLOCK_TIMES_START, DAY
from ripplerec.data.query import Query
from ripplerec.kernels.csr import Array, CSRPattern
from ripplerec.models.factors import PROFILE
from ripplerec.models.scorer import Contributions
from ripplerec.recommender.catalogue import item_names
from ripplerec.recommender.recipients import Recipients
from ripplerec.recommender.shared_attributes import SHARES, shared_attributes
from ripplerec.recommender.tables import taken_or_gap
from ripplerec.state.snapshot import Snapshot

# An item is called popular only in the top fifth of those that anyone chose, and never below this.
POPULAR_QUANTILE, FEWEST_FANS = 0.8, 5
UNWORDED = ("attributes", "repeat", PROFILE)  # parts of a score that are no reason by themselves
NAMED_FIRST = 3  # A shopper learns more from an item's name, so other parts must far outweigh it.
NAME_LENGTH = 80
CHOSE, VIEWED, RATED, OWN_VERB = range(4)


def sentences(
    snapshot: Snapshot,
    recipients: Recipients,
    query: Query,
    pairs: CSRPattern,
    fallback: Array,
    found: Contributions,
) -> pl.Series:
    """Each pair's largest contribution, in words. A repeat always says that it is one."""
    items = pairs.indices
    sources, weight = _sources(snapshot, found, fallback)
    first, second = sources.T
    names, verbs = _short_names(snapshot), pl.Series(["chose", "viewed", "rated", _verb(snapshot)])
    deeds = _deeds(snapshot, recipients, query)
    first_deed, second_deed = (
        np.append(deeds, -1)[query.histories.likes.rows.find(pairs.owners, source)]
        for source in (first, second)
    )
    columns = {
        "repeat": _repeats(snapshot, query, pairs, deeds, verbs),
        "phrase": _phrases(snapshot, items, found, weight, fallback),
        "lead": _leads(snapshot, first, items, found, weight),
        "first": taken_or_gap(names, first),
        "second": taken_or_gap(names, second),
        "verb": taken_or_gap(verbs, first_deed),
        "next_verb": taken_or_gap(verbs, np.where(second_deed == first_deed, -1, second_deed)),
    }
    because = pl.format("Because you {} {}", "verb", "first")
    reason = pl.coalesce(
        "repeat",
        "phrase",
        pl.format("{} {}, which you {}", "lead", "first", "verb"),
        pl.format("{} and {} {}", because, "next_verb", "second"),
        pl.when(pl.col("second") != pl.col("first")).then(
            pl.format("{} and {}", because, "second")
        ),
        because,
    )
    return pl.DataFrame(columns).lazy().select(reason.alias("reason")).collect().to_series()


def _short_names(snapshot: Snapshot) -> pl.Series:
    """Some shops put a whole description in a product's name."""

    def shorten() -> pl.Series:
        return item_names(snapshot).str.replace(
            rf"(?s)^(.{{{NAME_LENGTH}}}\S{{0,20}})\s.{{20,}}", "$1…"
        )

    return snapshot.cache.get("short names", shorten)


def _sources(snapshot: Snapshot, found: Contributions, fallback: Array) -> tuple[Array, Array]:
    """The one or two items of the history to name for each pair, and what all those found add."""
    sources, values = found.history
    # Postage may add to a score, but is no reason to show anyone.
    values = values.clip(0) * snapshot.is_active[sources] * ~fallback[:, None]
    order, total = np.argsort(-values, axis=1, kind="stable")[:, :2], values.sum(axis=1)
    sources, values = (np.take_along_axis(part, order, 1) for part in (sources, values))
    return np.where(values > values[:, :1] / 4, sources, -1), total


def _leads(
    snapshot: Snapshot, sources: Array, items: Array, found: Contributions, weight: Array
) -> pl.Series:
    """What ties an item to its source: their order, or attributes that did enough for its score."""
    wholly = partly = snapshot.is_cold(items)
    if "attributes" in found.others:
        partly = wholly | (found.others["attributes"] > weight / 4)
    elif "graph" in snapshot.fit.model.side_data:
        wholly = partly = np.ones(len(items), bool)
    shared = shared_attributes(snapshot, np.where(partly, sources, -1), items)
    # One genre in common out of several says less than the two items' names do.
    leads = shared["lead"].set(shared["lead"].str.starts_with(SHARES) & pl.Series(~wholly), None)
    follows = snapshot.fit.scorer.often_follows(sources.astype(np.int32), items)
    return leads.set(pl.Series(follows), "Often chosen after")


def _phrases(
    snapshot: Snapshot, items: Array, found: Contributions, weight: Array, fallback: Array
) -> pl.Series:
    """A reason that names no item: where there is none to name, or another part outweighs them."""
    is_popular, this_week = (holds[items] for holds in _popularity(snapshot))
    phrases = ["Picked for you", "Worth a look", "Popular", "Popular this week"]
    phrase = np.where(weight > 0, -1, 0)
    # Attributes match the history's items, so their part counts on those items' side.
    weight = weight + np.maximum(found.others.get("attributes", 0), 0) * (weight > 0)
    for name, part in found.others.items():
        if name in UNWORDED:
            continue
        if name in ("popularity", "trending"):
            said = np.where(this_week & (name == "trending"), 3, np.where(is_popular, 2, -1))
        else:  # A user's own model words its own parts.
            said = np.full(len(items), len(phrases))
            phrases.append(name[:1].upper() + name[1:])
        leads = (part > NAMED_FIRST * weight) & (said >= 0)
        phrase, weight = np.where(leads, said, phrase), np.where(leads, part, weight)
    impersonal = fallback | (not snapshot.fit.scorer.personal)
    phrase = np.where(impersonal & (phrase < 2), np.where(is_popular, 2, 1), phrase)
    return taken_or_gap(pl.Series(phrases), phrase)


def _popularity(snapshot: Snapshot) -> tuple[Array, Array]:
    """For each item: whether it may be called popular, and popular this week."""
    interactions, n_items = snapshot.interactions, snapshot.data.n_items

    def among_best(counts: Array) -> Array:
        least = np.quantile(counts[counts > 0], POPULAR_QUANTILE) if counts.any() else 0
        return (counts >= max(least, FEWEST_FANS)) & (interactions.degrees >= FEWEST_FANS)

    def count_week() -> Array:
        start = (interactions.now or 0) - 7 * DAY
        items = [
            part.item[part.liked & (part.column("time") > start)] for part in interactions.parts
        ]
        return np.bincount(np.concatenate(items), minlength=n_items)

    def find() -> tuple[Array, Array]:
        # Counting reads the whole log, so it is done once for each day, not for each update.
        week = snapshot.fit.cache.get("this week", count_week, int((interactions.now or 0) // DAY))
        week = np.pad(week[:n_items], (0, max(n_items - len(week), 0)))
        has_weeks = not snapshot.data.options.has_steps
        return among_best(interactions.degrees), among_best(week) & has_weeks

    return snapshot.cache.get("popularity", find)


def _verb(snapshot: Snapshot) -> str:
    """What a plain event of this log is, as far as its columns tell."""
    options = snapshot.data.options
    clues = (
        ("played", options.quantity_col, "play|listen|stream"),
        ("watched", options.quantity_col, "watch"),
        ("viewed", options.quantity_col, "view|visit|click"),
        ("bought", options.quantity_col, "quantity|qty|unit"),
        ("bought", options.basket_col, "order|invoice|receipt|transaction|basket|purchase"),
        ("bought", options.user_col, "customer|buyer|shopper"),
        ("liked", options.label_col, "like|label"),
    )
    found = (verb for verb, column, words in clues if re.search(words, (column or "").lower()))
    return options.verb or next(found, "chose")


def _deeds(snapshot: Snapshot, recipients: Recipients, query: Query) -> Array:
    """For each like of the query, which verb is true of it."""
    histories, options = query.histories, snapshot.data.options
    likes = histories.likes.rows
    deeds = np.full(len(likes.indices), OWN_VERB)
    if histories.ratings is not None and not options.verb and options.rating_scale != "counts":
        deeds[~np.isnan(histories.ratings)] = RATED
    if snapshot.interactions.has_types:
        deeds[histories.seen.find(likes.owners, likes.indices) < 0] = VIEWED
    if recipients.extra is not None:  # A request does not say what was done with its items.
        deeds[np.isin(likes.indices, recipients.extra.item)] = CHOSE
    return deeds


def _repeats(
    snapshot: Snapshot, query: Query, pairs: CSRPattern, deeds: Array, verbs: pl.Series
) -> pl.Series:
    """Such as "Bought 4 times, last 12 days ago", for the pairs that are in the history."""
    histories = query.histories
    places = histories.likes.rows.find(pairs.owners, pairs.indices)
    if not len(again := places[places >= 0]):
        return verbs.clear(len(places))
    ages, deeds = np.full(len(again), np.nan), deeds[again]
    if histories.last_times is not None and query.now and query.now >= CLOCK_TIMES_START:
        ages = (query.now - histories.last_times[again]) // DAY
    if snapshot.interactions.has_types:  # The count takes in views, so it is not of purchases.
        deeds = np.where((deeds == VIEWED) | (histories.counts[again] == 1), deeds, CHOSE)
    done = verbs.replace("chose", "chosen").str.to_titlecase().gather(deeds)
    count, days = pl.col("count").cast(pl.Int64), pl.col("days").fill_nan(None).cast(pl.Int64)
    text = pl.concat_str(
        "done",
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
    facts = pl.DataFrame({"done": done, "count": histories.counts[again], "days": ages})
    rows = np.where(places >= 0, np.cumsum(places >= 0) - 1, -1)
    return taken_or_gap(facts.select(text).to_series(), rows)
