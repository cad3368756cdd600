"""The one object that users hold, whatever the model: what can be asked of it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from ripplerec.data.types import Id, Ids, Pairs, TableSource
from ripplerec.data.vocabulary import key_of
from ripplerec.errors import InputError
from ripplerec.kernels.csr import Array, CSRPattern
from ripplerec.kernels.threads import using_threads
from ripplerec.kernels.topk import Ranking
from ripplerec.keywords import suggests_keywords
from ripplerec.progress import tracked
from ripplerec.recommender.batches import (
    batch_size,
    concatenated,
    lists_by_index,
    similar_lists,
    user_lists,
    user_records,
)
from ripplerec.recommender.catalogue import item_boost, item_indices
from ripplerec.recommender.options import ListOptions, checked_k
from ripplerec.recommender.reasons import Explanation, explanation
from ripplerec.recommender.recipients import Recipients, pairs_table
from ripplerec.recommender.scores import best_users, score_pairs
from ripplerec.recommender.similar import Similarity
from ripplerec.recommender.storefront import Storefront
from ripplerec.recommender.tables import taken


class Recommender(Storefront):
    """A fitted model with its users and items. Get one from `fit` or `load`.

    Any number of threads may read from it, also while one updates it.

    Examples
    --------
    >>> shop = rr.fit("sales.csv", "hybrids")
    >>> shop
    Recommender(hybrids, 400 users, 241 items)
    >>> shop.recommend("C001", k=3).height
    3
    """

    @suggests_keywords
    def recommend(
        self,
        users: Ids = None,
        k: int = 10,
        *,
        session: Id | None = None,
        history: Ids = None,
        histories: TableSource | Mapping[Any, Ids] | None = None,
        dislikes: Ids = None,
        attributes: Mapping[str, Any] | None = None,
        basket_weight: float = 1.0,
        repeats: bool = False,
        where: str | None = None,
        only: Ids = None,
        exclude: Ids = None,
        novelty: float = 0.0,
        variety: float = 0.0,
        max_per: Mapping[str, int] | None = None,
        boost: Mapping[str, float] | None = None,
        pin: Ids = None,
        promote: Mapping[str, float] | None = None,
        explore: float = 0.0,
        seed: int | None = None,
        columns: str | Iterable[str] = (),
        exclude_pairs: Pairs | None = None,
        explain: bool = False,
        threads: int | None = None,
    ) -> pl.DataFrame:
        """List the best items for some users, for a new visitor, or for everyone.

        Filters act on the whole catalogue before a list is cut, so a narrow one still fills it.

        Parameters
        ----------
        users
            One id, several, or a `pathlib.Path` to a file of them. An unknown user gets the list
            for a stranger. By default, everyone; or one new visitor, if `history`, `dislikes` or
            `attributes` describes one.
        k
            The length of each list.
        session
            A session whose events the model holds. Once someone has signed in during it, the list
            is theirs. With `users`, its events add to their history for this call alone.
        history
            Items that the visitor has chosen, oldest first. With `users`, it is their basket, and
            adds to their history for this call alone.
        histories
            Many new visitors at once, who are never stored: a table like the log, or a mapping
            from each visitor to their items, oldest first.
        dislikes
            Items that they dislike, which are never listed.
        attributes
            A new visitor's attributes, such as `{"region": "North"}`.
        basket_weight
            From 0 to 1: how much a known user's basket counts beside their whole history.
        repeats
            Let items that the user already has come back.
        where
            List only the items that meet this SQL condition on the columns of `items`.
        only
            List only these items.
        exclude
            Items to leave out of every list.
        novelty
            From 0 to 1: favour less popular items.
        variety
            From 0 to 1: make the items of a list less alike.
        max_per
            The most items for each value of an attribute, such as `{"brand": 2}`.
        boost
            Multiply the scores of the items that meet a condition, as in `{"margin > 0.4": 1.2}`.
        pin
            Items to put first, in this order. Filters, dislikes and retirements still apply.
        promote
            Fill at least a share of each list with the user's best items that meet a condition,
            as in `{"brand = 'Acorn'": 0.2}`.
        explore
            From 0 to 1: the share of each list's places that are drawn by Thompson sampling, so
            that items of uncertain worth get shown. It learns from the lists that servers logged.
        seed
            Makes those draws repeatable. By default, each call draws anew.
        columns
            Item attributes to add to the result.
        exclude_pairs
            Users and items to leave out together, such as last week's lists.
        explain
            Add a `reason` column, for shoppers to read.
        threads
            The most threads to use. By default, one for each core.

        Returns
        -------
        polars.DataFrame
            A row for each listed item: `user`, `rank`, `item`, `score`, `fallback`, and `name` if
            items have names. `fallback` marks an item that does not come from the user's history.
            With `boost`, `pin` or `promote`, `rule` names the one that placed a row.
            So it does with `explore`, and `propensity` is the chance that a drawn row had.

        Examples
        --------
        >>> shop = rr.load("shop.model")
        >>> shop.recommend("C001", k=3, explain=True).columns
        ['user', 'rank', 'item', 'score', 'fallback', 'name', 'reason']
        >>> cheap = shop.recommend(history=["P013"], where="price < 15", columns="price")
        >>> cheap["price"].max() < 15
        True
        """
        options, snapshot = self._request(locals())
        with using_threads(threads):
            recipients = Recipients.of(
                snapshot, users, history, dislikes, attributes, session, histories
            )
            return concatenated(user_lists(snapshot, recipients, options, exclude_pairs, explain))

    @suggests_keywords
    def batches(
        self,
        users: Ids = None,
        k: int = 10,
        *,
        session: Id | None = None,
        history: Ids = None,
        histories: TableSource | Mapping[Any, Ids] | None = None,
        dislikes: Ids = None,
        attributes: Mapping[str, Any] | None = None,
        basket_weight: float = 1.0,
        repeats: bool = False,
        where: str | None = None,
        only: Ids = None,
        exclude: Ids = None,
        novelty: float = 0.0,
        variety: float = 0.0,
        max_per: Mapping[str, int] | None = None,
        boost: Mapping[str, float] | None = None,
        pin: Ids = None,
        promote: Mapping[str, float] | None = None,
        explore: float = 0.0,
        seed: int | None = None,
        columns: str | Iterable[str] = (),
        exclude_pairs: Pairs | None = None,
        explain: bool = False,
    ) -> Iterator[pl.DataFrame]:
        """Make the lists of `recommend` a part at a time, in bounded memory.

        Parameters
        ----------
        users, k, session, history, histories, dislikes, attributes, basket_weight, explain
            As in `recommend`.
        repeats, where, only, exclude, exclude_pairs, novelty, variety, max_per, columns
            As in `recommend`.
        boost, pin, promote, explore, seed
            As in `recommend`.

        Yields
        ------
        polars.DataFrame
            The lists of some of the users. `write` takes the whole stream.

        Examples
        --------
        >>> shop = rr.load("shop.model")
        >>> rr.write(shop.batches(k=5), "lists.parquet")
        """
        options, snapshot = self._request(locals())
        recipients = Recipients.of(
            snapshot, users, history, dislikes, attributes, session, histories
        )
        return user_lists(snapshot, recipients, options, exclude_pairs, explain)

    def records(
        self, users: Sequence[Id], k: int = 10, *, repeats: bool = False
    ) -> list[list[dict[str, Any]]]:
        """List the best items for a few users as plain dicts, which is quicker than a table.

        Parameters
        ----------
        users
            The users' ids.
        k, repeats
            As in `recommend`.

        Returns
        -------
        list
            For each user, in order, the rows of `recommend` without `user`.

        Examples
        --------
        >>> [first, second] = rr.load("shop.model").records(["C001", "C002"], k=3)
        >>> [row["rank"] for row in first]
        [1, 2, 3]
        """
        options, snapshot = ListOptions(checked_k(k), repeats), self.manager.snapshot
        return user_records(snapshot, Recipients.by_id(snapshot, users), options)

    def rank(
        self,
        users: Array,
        k: int = 10,
        *,
        repeats: bool = False,
        only: Ids = None,
        novelty: float = 0.0,
    ) -> Ranking:
        """List the best items by index, for computing metrics.

        Parameters
        ----------
        users
            The users' indices in `data`, such as a split's `users`.
        k, repeats, only, novelty
            As in `recommend`.

        Returns
        -------
        Ranking
            The arrays `items` and `scores`, users × k. A short list is padded with the item -1.

        Examples
        --------
        >>> split = rr.split(rr.read("sales.csv"))
        >>> rr.fit(split.train, "popular").rank(split.users[:2], k=5).items.shape
        (2, 5)
        """
        options, snapshot = self._request(locals())
        boost, parts = item_boost(snapshot, options), []
        for rows in tracked("Recommending", users.astype(np.int32), batch_size(k)):
            parts.append(Ranking(*lists_by_index(snapshot, rows, boost, options)[:2]))
        return Ranking.stack(parts)

    def score(
        self, pairs: Pairs, *, repeats: bool = False, threads: int | None = None
    ) -> pl.DataFrame:
        """Score given pairs of a user and an item.

        Parameters
        ----------
        pairs
            A file or a table with both columns, or a list of `(user, item)`.
        repeats
            Score as in a list where the items that a user has may come back.
        threads
            The most threads to use. By default, one for each core.

        Returns
        -------
        polars.DataFrame
            `user`, `item`, `score` and `fallback`, in the order given. An unknown item scores 0.

        Examples
        --------
        >>> scores = rr.load("shop.model").score([("C001", "P021"), ("C001", "no such item")])
        >>> scores["fallback"].to_list()
        [False, True]
        """
        snapshot = self.manager.snapshot
        with using_threads(threads):
            return score_pairs(snapshot, pairs_table(snapshot, pairs), repeats)

    @suggests_keywords
    def similar(
        self,
        item: Ids = None,
        k: int = 10,
        *,
        by: Similarity = "auto",
        repeats: bool = False,
        where: str | None = None,
        only: Ids = None,
        exclude: Ids = None,
        novelty: float = 0.0,
        variety: float = 0.0,
        max_per: Mapping[str, int] | None = None,
        boost: Mapping[str, float] | None = None,
        pin: Ids = None,
        promote: Mapping[str, float] | None = None,
        explore: float = 0.0,
        seed: int | None = None,
        columns: str | Iterable[str] = (),
        threads: int | None = None,
    ) -> pl.DataFrame:
        """List the items most like one item, like several, or like each: "also bought".

        Parameters
        ----------
        item
            One id, or several. By default, every item.
        k
            The length of each list.
        by
            What makes two items alike: the same "users", the same "basket", their "attributes",
            or the "model"'s own score. "auto" takes the stronger of users and attributes.
        repeats, where, only, exclude, novelty, variety, max_per, boost, pin, promote, columns
            As in `recommend`.
        explore, seed
            As in `recommend`.
        threads
            The most threads to use. By default, one for each core.

        Returns
        -------
        polars.DataFrame
            The columns of `recommend`, with `source`, the item asked about, in place of `user`.

        Raises
        ------
        UnknownIdError
            If an item is not in the catalogue.

        Examples
        --------
        >>> rr.load("shop.model").similar("P013", k=2, by="basket")["source"].to_list()
        ['P013', 'P013']
        """
        options, snapshot = self._request(locals())
        with using_threads(threads):
            return concatenated(similar_lists(snapshot, item, by, options))

    @suggests_keywords
    def similar_batches(
        self,
        item: Ids = None,
        k: int = 10,
        *,
        by: Similarity = "auto",
        repeats: bool = False,
        where: str | None = None,
        only: Ids = None,
        exclude: Ids = None,
        novelty: float = 0.0,
        variety: float = 0.0,
        max_per: Mapping[str, int] | None = None,
        boost: Mapping[str, float] | None = None,
        pin: Ids = None,
        promote: Mapping[str, float] | None = None,
        explore: float = 0.0,
        seed: int | None = None,
        columns: str | Iterable[str] = (),
    ) -> Iterator[pl.DataFrame]:
        """Make the lists of `similar` a part at a time, in bounded memory.

        Parameters
        ----------
        item, k, by, repeats, where, only, exclude, novelty, variety, max_per, columns
            As in `similar`.
        boost, pin, promote, explore, seed
            As in `similar`.

        Yields
        ------
        polars.DataFrame
            The lists of some of the items. `write` takes the whole stream.

        Examples
        --------
        >>> rr.write(rr.load("shop.model").similar_batches(k=4), "also-bought.csv")
        """
        options, snapshot = self._request(locals())
        return similar_lists(snapshot, item, by, options)

    @suggests_keywords
    def search(
        self,
        text: str,
        user: Id | None = None,
        k: int = 10,
        *,
        session: Id | None = None,
        history: Ids = None,
        offset: int = 0,
        where: str | None = None,
        only: Ids = None,
        exclude: Ids = None,
        novelty: float = 0.0,
        variety: float = 0.0,
        max_per: Mapping[str, int] | None = None,
        boost: Mapping[str, float] | None = None,
        columns: str | Iterable[str] = (),
    ) -> pl.DataFrame:
        """Find items by their words and meaning, and rank them with someone's taste.

        An exact name or id comes first. Items that the person already has are found too.

        Parameters
        ----------
        text
            What was typed. Case and accents are ignored, slips are corrected, and the last word
            may be unfinished. Blank text finds every item.
        user, session, history
            Whose taste ranks the matches, as in `recommend`. By default, a stranger's.
        k
            The most results to give.
        offset
            How many results to skip, for a later page.
        where, only, exclude, novelty, variety, max_per, boost, columns
            As in `recommend`.

        Returns
        -------
        polars.DataFrame
            `rank`, `item`, `score`, `match`, and `name` if items have names. `match` is "exact",
            "words", "some words" or "meaning". If nothing matches, there are no rows.

        Examples
        --------
        >>> shop = rr.load("shop.model")
        >>> shop.search("acron tea", "C001", k=2, where="price < 100").columns
        ['rank', 'item', 'score', 'match', 'name']
        >>> shop.search("TEAPOT acorn")["name"].to_list()
        ['Acorn teapot']
        """
        options, snapshot = self._request(locals())
        from ripplerec.recommender.search.pages import search_page

        history = [] if history is None else history
        person = Recipients.of(snapshot, user, history, session=session)
        return search_page(snapshot, text, options, offset, person).table(snapshot, options)

    def audience(
        self,
        item: Id,
        k: int = 10,
        *,
        repeats: bool = False,
        exclude_pairs: Pairs | None = None,
        threads: int | None = None,
    ) -> pl.DataFrame:
        """List the users most likely to want an item, for a campaign.

        Parameters
        ----------
        item
            The item's id.
        k
            The most users to list. Those whose score is 0 are left out.
        repeats
            Include the users who already have it.
        exclude_pairs
            Users and items to leave out together, such as an earlier campaign.
        threads
            The most threads to use. By default, one for each core.

        Returns
        -------
        polars.DataFrame
            `item`, `rank`, `user` and `score`.

        Examples
        --------
        >>> rr.load("shop.model").audience("P013", k=50).shape
        (50, 4)
        """
        snapshot, k = self.manager.snapshot, checked_k(k)
        index, data = int(item_indices(snapshot, key_of(item))[0]), snapshot.data
        if str(data.items.ids[index]) in snapshot.interactions.retired:
            raise InputError(f"The item {item!r} is retired. Restore it first.")
        sent = (
            CSRPattern.empty(0)
            if exclude_pairs is None
            else Recipients.of(snapshot).pairs(snapshot, exclude_pairs)
        )
        with using_threads(threads):
            users, scores = best_users(
                snapshot, index, k, repeats, sent.owners[sent.indices == index]
            )
        return pl.DataFrame(
            {
                "item": data.items.ids.new_from_index(index, len(users)),
                "rank": np.arange(1, len(users) + 1, dtype=np.int32),
                "user": taken(data.users.ids, users),
                "score": scores,
            }
        )

    @suggests_keywords
    def explain(
        self,
        user: Id | None,
        item: Id,
        *,
        session: Id | None = None,
        history: Ids = None,
        dislikes: Ids = None,
        attributes: Mapping[str, Any] | None = None,
        basket_weight: float = 1.0,
        k: int = 10,
        repeats: bool = False,
        where: str | None = None,
        only: Ids = None,
        exclude: Ids = None,
        novelty: float = 0.0,
        variety: float = 0.0,
        max_per: Mapping[str, int] | None = None,
        boost: Mapping[str, float] | None = None,
        pin: Ids = None,
        promote: Mapping[str, float] | None = None,
        explore: float = 0.0,
        seed: int | None = None,
        columns: str | Iterable[str] = (),
    ) -> Explanation:
        """Take apart an item's score for someone.

        Given the options of a list, it explains the score in that list.

        Parameters
        ----------
        user
            The user's id, or None for a new visitor.
        item
            The item's id.
        session, history, dislikes, attributes, basket_weight, k
            As in `recommend`.
        repeats, where, only, exclude, novelty, variety, max_per, boost, pin, promote, columns
            As in `recommend`.
        explore, seed
            As in `recommend`.

        Returns
        -------
        Explanation
            The reason, the parts of the score, and the paths from the history to the item.

        Examples
        --------
        >>> why = rr.load("shop.model").explain(None, "P021", history=["P013"])
        >>> why.item, why.parts.columns
        ('P021', ['kind', 'item', 'name', 'contribution'])
        """
        options, snapshot = self._request(locals())
        index = int(item_indices(snapshot, key_of(item))[0])
        users = None if user is None else [user]
        recipients = Recipients.of(
            snapshot, users, [] if history is None else history, dislikes, attributes, session
        )
        return explanation(snapshot, recipients, index, options)
