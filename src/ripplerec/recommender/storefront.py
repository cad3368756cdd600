"""The part of a `Recommender` that runs a storefront: its rules, pages, and further sources."""

from collections.abc import Iterable, Mapping
from typing import Any

import polars as pl

from ripplerec.data.types import FilePath, Id, Ids, Pairs
from ripplerec.errors import warn
from ripplerec.keywords import suggests_keywords
from ripplerec.recommender.batches import concatenated, user_lists
from ripplerec.recommender.fitted_model import FittedModel
from ripplerec.recommender.recipients import Recipients
from ripplerec.recommender.rules_file import read_rules, rules_of, store_rules
from ripplerec.recommender.shelves import Visit, make_shelves, page_table
from ripplerec.recommender.trending import has_clock


class Storefront(FittedModel):
    """Shelves and pages, and the lists that need no model. `Recommender` adds those that do."""

    @property
    def rules(self) -> str:
        """The text of the rules file that `configure` stored. It is empty if there is none."""
        return self.manager.snapshot.interactions.rules

    def configure(self, rules: FilePath) -> None:
        """Store shelves, pages and experiments in the model, in place of any earlier ones.

        Like any change, they last through later fits, and a live model's reach running servers.

        Parameters
        ----------
        rules
            A TOML file. One that holds only `[shelves]` removes all rules.

        Raises
        ------
        InputError
            With the line of the first mistake. Nothing is stored then.

        Examples
        --------
        >>> from pathlib import Path
        >>> size = Path("hot.toml").write_text('[shelves.hot]\\nsource = "trending"')
        >>> shop = rr.load("shop.model", live=True)
        >>> shop.configure("hot.toml")
        >>> print(shop.rules)
        [shelves.hot]
        source = "trending"
        """
        for warning in store_rules(self.manager, read_rules(rules), str(rules)):
            warn(warning)

    @suggests_keywords
    def page(
        self,
        name: str,
        user: Id | None = None,
        *,
        session: Id | None = None,
        history: Ids = None,
        dislikes: Ids = None,
        attributes: Mapping[str, Any] | None = None,
        item: Id | None = None,
        exclude: Ids = None,
        columns: str | Iterable[str] = (),
        explain: bool = False,
        variants: Mapping[str, str] | None = None,
        seed: int | None = None,
    ) -> pl.DataFrame:
        """List the shelves of a page for one person, with no item twice. Nothing is logged.

        Parameters
        ----------
        name
            A page of the rules, or one shelf.
        user
            The user's id. With no `session` either, it is a new visitor.
        session, history, dislikes, attributes, exclude, columns, explain, seed
            As in `recommend`.
        item
            The item on show. No shelf lists it, and a `similar` shelf needs it.
        variants
            The variant to show, by experiment, in place of the one that the person is assigned.

        Returns
        -------
        polars.DataFrame
            The columns of `recommend`, with `shelf` and `variant` in place of `user`.

        Examples
        --------
        >>> from pathlib import Path
        >>> size = Path("home.toml").write_text('''
        ... shelves = { for_you = { k = 3 }, hot = { source = "trending", k = 2 } }
        ... pages = { home = ["for_you", "hot"] }
        ... ''')
        >>> shop = rr.load("shop.model")
        >>> shop.configure("home.toml")
        >>> shop.page("home", "C001")["shelf"].to_list()
        ['for_you', 'for_you', 'for_you', 'hot', 'hot']
        """
        snapshot, columns = (
            self.manager.snapshot,
            [columns] if isinstance(columns, str) else columns,
        )
        person = user, session, history, dislikes, attributes
        visit = Visit(
            *person,
            item,
            exclude,
            explain,
            [*columns],
            variants,
            None,
            seed,
            self.manager.click_counts,
        )
        names = rules_of(snapshot).shelves_of(name)
        return page_table(snapshot, make_shelves(snapshot, names, visit))

    @suggests_keywords
    def trending(
        self,
        k: int = 10,
        *,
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
        explain: bool = False,
    ) -> pl.DataFrame:
        """List the items that are rising most against their own usual rate.

        Parameters
        ----------
        k, where, only, exclude, novelty, variety, max_per, boost, pin, promote, columns, explain
            As in `recommend`.
        explore, seed
            As in `recommend`.

        Returns
        -------
        polars.DataFrame
            The columns of `recommend`, without `user`. A score of 2 means twice the usual rate.
            If too few items are rising, popular ones follow, marked `fallback`.

        Examples
        --------
        >>> shop = rr.load("shop.model")
        >>> added = shop.update([{"user": f"new {n}", "item": "P041"} for n in range(50)])
        >>> shop.trending(1)["item"].to_list()
        ['P041']
        """
        options, snapshot = self._request(locals())
        if not has_clock(snapshot.interactions):
            warn("The log has no times, so only the events added since the fit can make a trend.")
        stranger = Recipients.of(snapshot, history=[])
        return next(user_lists(snapshot, stranger, options, None, explain, "trending")).drop("user")

    @suggests_keywords
    def again(
        self,
        users: Ids = None,
        k: int = 10,
        *,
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
    ) -> pl.DataFrame:
        """List the items that some users, or everyone, are due to buy again.

        Parameters
        ----------
        users, k, where, only, exclude, exclude_pairs, novelty, variety, max_per, columns, explain
            As in `recommend`.
        boost, pin, promote, explore, seed
            As in `recommend`.

        Returns
        -------
        polars.DataFrame
            The columns of `recommend`. A list holds only what is due, so it may be short or empty.

        Examples
        --------
        >>> due = rr.load("shop.model").again(k=1, explain=True)
        >>> due["reason"].str.starts_with("Bought").all()
        True
        """
        options, snapshot = self._request(locals() | {"repeats": True})
        recipients = Recipients.of(snapshot, users)
        return concatenated(
            user_lists(snapshot, recipients, options, exclude_pairs, explain, "again")
        )
