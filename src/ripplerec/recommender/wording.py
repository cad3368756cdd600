"""Reasons in the words that a shopper reads."""

import math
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
from ripplerec.state.snapshot import Snapshot

# An item is called popular only in the top fifth of those that anyone chose, and never below this.
POPULAR_QUANTILE, FEWEST_FANS = 0.8, 5
UNWORDED = ("attributes", "repeat", PROFILE)  # parts of a score that are no reason by themselves
NAMED_FIRST = 3  # A shopper learns more from an item's name, so other parts must far outweigh it.
NAME_LENGTH = 80
LEAST_TITLED = 0.1  # of the items. With fewer, it is their ids that shoppers know them by.
POPULAR, NOT_POPULAR = "Popular", "Worth a look"
CHOSE, VIEWED, RATED, OWN_VERB = range(4)


def sentences(
    snapshot: Snapshot,
    recipients: Recipients,
    query: Query,
    pairs: CSRPattern,
    fallback: Array,
    found: Contributions,
) -> list[str]:
    """Each pair's largest contribution, in words. A repeat always says that it is one."""
    items, likes = pairs.indices, query.histories.likes.rows
    sources, weight = _sources(snapshot, items, found, fallback)
    names, verbs = short_names(snapshot), _verbs(snapshot)
    deeds = _deeds(snapshot, recipients, query)
    places = likes.find(pairs.owners[:, None], np.column_stack([items, sources]))
    repeated = deeds
    if snapshot.interactions.has_types:  # The count takes in views, so it is not of purchases.
        repeated = np.where((deeds == VIEWED) | (query.histories.counts == 1), deeds, CHOSE)
    said = _repeats(query, places[:, 0], repeated, verbs)
    phrases = _phrases(snapshot, items, found, weight, fallback)
    leads = _leads(snapshot, sources[:, 0], items, found, weight)
    done = np.append(deeds, CHOSE)[places[:, 1:]].tolist()
    for pair, ((first, second), (deed, next_deed)) in enumerate(
        zip(sources.tolist(), done, strict=True)
    ):
        if said[pair] or phrases[pair]:
            said[pair] = said[pair] or phrases[pair]
        elif leads[pair]:
            said[pair] = f"{leads[pair]} {names[first]}, which you {verbs[deed]}"
        else:
            said[pair] = f"Because you {verbs[deed]} {names[first]}"
            if second >= 0 and next_deed != deed:
                said[pair] += f" and {verbs[next_deed]} {names[second]}"
            elif second >= 0:
                said[pair] += f" and {names[second]}"
    return said


def purchase_sentences(
    snapshot: Snapshot, recipients: Recipients, query: Query, pairs: CSRPattern
) -> list[str]:
    """How often and when each pair's item was bought, where the query counts only purchases."""
    places = query.histories.likes.rows.find(pairs.owners, pairs.indices)
    return _repeats(query, places, _deeds(snapshot, recipients, query), _verbs(snapshot))


def popularity_sentences(snapshot: Snapshot, items: Array) -> list[str]:
    return np.where(_popularity(snapshot)[0][items], POPULAR, NOT_POPULAR).tolist()


def under_rule(reason: str, rule: str | None) -> str:
    """A shopper is told when the shop placed an item. A boosted one earned part of its place."""
    if rule == "boost":
        return f"Promoted. {reason}"
    placed = {"pin": "Featured", "promote": "Promoted", "explore": "Something to try"}
    return placed.get(rule or "", reason)


def short_names(snapshot: Snapshot) -> list[str]:
    """Some shops put a whole description in a product's name."""

    def shorten() -> list[str]:
        pattern = rf"(?s)^(.{{{NAME_LENGTH}}}\S{{0,20}})\s.{{20,}}"
        return item_names(snapshot).str.replace(pattern, "$1…").to_list()

    data = snapshot.data
    source = data.items if data.names is None else data.names
    return snapshot.fit.cache.derived("short names", source, shorten)


def name_keys(snapshot: Snapshot) -> Array:
    """Equal for items that a shopper cannot tell apart by name, such as sizes or relistings."""

    def find() -> Array:
        words = pl.Series(names, dtype=pl.String).str.to_lowercase().str.replace_all(r"\s+", " ")
        return words.str.strip_chars(" .,").hash().to_numpy()

    names = short_names(snapshot)
    return snapshot.fit.cache.derived("name keys", names, find)


def nameable(snapshot: Snapshot) -> Array:
    """Which items a reason may name: not postage, nor a bare id where items have titles."""

    def find() -> Array:
        names = snapshot.data.names
        if names is None or names.count() < LEAST_TITLED * len(names):
            return snapshot.is_active
        return snapshot.is_active & names.is_not_null().to_numpy()

    return snapshot.cache.get("nameable", find)


def _sources(
    snapshot: Snapshot, items: Array, found: Contributions, fallback: Array
) -> tuple[Array, Array]:
    """The one or two items of the history to name for each pair, and what all those found add.

    No name comes twice, as in "Mug, because you bought Mug".
    """
    (sources, values), keys = found.history, name_keys(snapshot)
    may_name = nameable(snapshot)[sources] & (keys[sources] != keys[items, None])
    values = values.clip(0) * may_name * ~fallback[:, None]
    order, total = np.argsort(-values, axis=1, kind="stable")[:, :2], values.sum(axis=1)
    best = np.arange(len(order))[:, None], order
    sources, values = sources[best], values[best]
    values[:, 1] *= keys[sources[:, 1]] != keys[sources[:, 0]]
    return np.where(values > values[:, :1] / 4, sources, -1), total


def _leads(
    snapshot: Snapshot, sources: Array, items: Array, found: Contributions, weight: Array
) -> list[str]:
    """What ties an item to its source: their order, or attributes that did enough for its score."""
    wholly = partly = snapshot.is_cold(items)
    if "attributes" in found.others:
        partly = wholly | (found.others["attributes"] > weight / 4)
    elif "graph" in snapshot.fit.model.side_data:
        wholly = partly = np.ones(len(items), bool)
    leads = [""] * len(items)
    if partly.any():
        shared = shared_attributes(snapshot, np.where(partly, sources, -1), items).leads
        # One genre in common out of several says less than the two items' names do.
        leads = [
            lead if lead and (is_whole or not lead.startswith(SHARES)) else ""
            for lead, is_whole in zip(shared, wholly.tolist(), strict=True)
        ]
    follows = snapshot.fit.scorer.often_follows(sources.astype(np.int32), items)
    for pair in np.flatnonzero(follows).tolist():
        leads[pair] = "Often chosen after"
    return leads


def _phrases(
    snapshot: Snapshot, items: Array, found: Contributions, weight: Array, fallback: Array
) -> list[str]:
    """A reason that names no item: where there is none to name, or another part outweighs them."""
    is_popular, this_week = (holds[items] for holds in _popularity(snapshot))
    phrases = ["Picked for you", NOT_POPULAR, POPULAR, "Popular this week"]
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
    return [phrases[index] if index >= 0 else "" for index in phrase.tolist()]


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


def _verbs(snapshot: Snapshot) -> list[str]:
    """For CHOSE, VIEWED, RATED and OWN_VERB."""
    return snapshot.fit.cache.get("verbs", lambda: ["chose", "viewed", "rated", _verb(snapshot)])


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


def _repeats(query: Query, places: Array, deeds: Array, verbs: list[str]) -> list[str]:
    """Such as "Bought 4 times, last 12 days ago", for each place among the likes that is not -1."""
    histories, said = query.histories, [""] * len(places)
    pairs = np.flatnonzero(places >= 0)
    if not len(again := places[pairs]):
        return said
    ages, deeds, counts = np.full(len(again), np.nan), deeds[again], histories.counts[again]
    if histories.last_times is not None and query.now and query.now >= CLOCK_TIMES_START:
        ages = (query.now - histories.last_times[again]) // DAY
    done = ["Chosen" if verb == "chose" else verb.title() for verb in verbs]
    facts = (part.tolist() for part in (pairs, deeds, counts, ages))
    for pair, deed, count, days in zip(*facts, strict=True):
        said[pair] = f"{done[deed]} {'once' if count == 1 else f'{count:.0f} times'}"
        if not math.isnan(days):
            when = {0: "today", 1: "yesterday"}.get(days, f"{days:.0f} days ago")
            said[pair] += f", {when}" if count == 1 else f", last {when}"
    return said
