"""Simulated shoppers, who use a server as a shop's site would. It never sees their tastes."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from ripplerec.data.simulated import BRANDS, GOODS, shop_with_tastes
from ripplerec.kernels.csr import Array

Post = Callable[[str, Any], Any]  # from a path and a JSON body to the JSON answer
Row = tuple[str, str | None]  # a shelf and a variant

ATTENTION = 0.85  # the chance of looking at a position, beside the one before it
IN_STORE = 0.3  # the share of own finds that is never posted, and shows only in the export
UNTAGGED = 0.3  # the share of visits whose events lack the request id
EVENTS_A_POST = 5_000


class Habits(NamedTuple):
    """How often each shopper comes, and how freely they buy. A few do most of the buying."""

    visits: Array  # the chance of a visit on any day
    spending: Array  # 1 on average
    finds: float = 0.2  # what an average shopper buys on a visit with no help from a shelf

    @staticmethod
    def of(rng: np.random.Generator, n: int) -> "Habits":
        return Habits(rng.beta(1, 5, n), rng.gamma(0.7, 1 / 0.7, n))

    @staticmethod
    def of_regulars(n: int) -> "Habits":
        """They come daily and go by the shelves, so a few hundred can decide an experiment."""
        return Habits(np.ones(n), np.ones(n), 0.05)

    def visitors(self, rng: np.random.Generator) -> Array:
        return np.flatnonzero(rng.random(len(self.visits)) < self.visits)

    def own_finds(
        self, rng: np.random.Generator, shoppers: Array | int, lift: Array | float
    ) -> Any:
        """How many things these shoppers find for themselves on a visit."""
        return rng.poisson(self.finds * self.spending[shoppers] * (1 + lift))


class Shoppers:
    """The customers of a simulated shop. They keep books of their own, to check `results` against.

    `lifts` plants an effect: whoever gets such a variant buys that much more, on and off shelves.
    """

    def __init__(
        self,
        n: int = 400,
        seed: int = 0,
        lifts: Mapping[str, float] | None = None,
        are_regulars: bool = False,
    ) -> None:
        self.shop, self._tastes = shop_with_tastes(n, seed)
        self._rng, self._lifts = np.random.default_rng([seed, 1]), lifts or {}
        self._habits = Habits.of_regulars(n) if are_regulars else Habits.of(self._rng, n)
        self._users = self.shop.customers["CustomerID"]
        goods = self.shop.products.head(len(self._tastes.appeal))
        self._prices = dict(goods["StockCode", "price"].iter_rows())
        self._indices = {item: index for index, item in enumerate(self._prices)}

        self.counts: defaultdict[Row, Counter[str]] = defaultdict(Counter)
        self.users: defaultdict[Row, set[str]] = defaultdict(set)
        self.bought: Counter[str] = Counter()  # by user: all purchases, credited or not
        self._shown: dict[tuple[str, str], Row] = {}  # by user and item: the latest
        self._clicked: dict[tuple[str, str], Row] = {}
        self._sales: list[dict[str, Any]] = []

    def day(self, post: Post, path: str) -> None:
        """Today's visitors each open a page or a shelf, and then their events are posted."""
        events: list[dict[str, Any]] = []
        for shopper in self._habits.visitors(self._rng).tolist():
            answer = post(path, {"user": self._users[shopper]})
            shelves = answer.get("shelves", [answer | {"name": path.rpartition("/")[2]}])
            events += self._visit(shopper, shelves)
        posted = [event for event in events if not event.pop("in_store", False)]
        for start in range(0, len(posted), EVENTS_A_POST):
            post("/events", posted[start : start + EVENTS_A_POST])
        now = datetime.fromtimestamp(time.time(), UTC).replace(tzinfo=None)
        self._sales += [event | {"time": now} for event in events if event["type"] == "purchase"]

    def add_items(self, post: Post, n: int) -> None:
        """New products arrive, as appealing as the old ones, though nobody knows which are."""
        rng, tastes, categories, brands = self._rng, self._tastes, [*GOODS], [*BRANDS]
        category, brand = rng.integers(len(GOODS), size=n), rng.integers(len(BRANDS), size=n)
        self._tastes = tastes._replace(
            category=np.append(tastes.category, category),
            brand=np.append(tastes.brand, brand),
            appeal=np.append(tastes.appeal, rng.lognormal(0, 0.7, n)),
        )
        rows = []
        for kind, maker in zip(category, brand, strict=True):
            item, price = f"P{len(self._prices) + 1:03}", round(rng.uniform(4, 40), 2)
            self._indices[item], self._prices[item] = len(self._prices), price
            described = {"category": categories[kind], "brand": brands[maker], "price": price}
            rows.append({"item": item, "name": f"{brands[maker]} novelty {item}", **described})
        post("/items", rows)

    def export(self) -> pl.DataFrame:
        """The shop's nightly export: every sale so far, whether it was posted or not."""
        sales = pl.DataFrame(self._sales, infer_schema_length=None).select(
            InvoiceNo="basket",
            StockCode="item",
            Quantity=pl.lit(1),
            InvoiceDate="time",
            CustomerID="user",
            Revenue="revenue",
        )
        return pl.concat([self.shop.sales, sales], how="diagonal_relaxed")

    def _visit(self, shopper: int, shelves: list[dict[str, Any]]) -> list[dict[str, Any]]:
        rng, user, taste = self._rng, self._users[shopper], self._tastes.of(shopper)
        lift = sum(self._lifts.get(shelf.get("variant") or "", 0) for shelf in shelves)
        spending, is_tagged = self._habits.spending[shopper], rng.random() > UNTAGGED
        order, events, wanted = f"W{rng.integers(2**62)}", [], []
        for shelf in shelves:
            row = shelf["name"], shelf.get("variant")
            self.counts[row]["lists"] += 1
            self.users[row].add(user)
            tag = {"request_id": shelf["request_id"]} if is_tagged else {}
            for place, item in enumerate(listed["item"] for listed in shelf["items"]):
                self._shown[user, item] = row
                odds = taste[self._indices[item]] if item in self._indices else 0
                if rng.random() < ATTENTION**place * 0.5 * odds / (odds + 0.3):
                    self.counts[row]["clicks"] += 1
                    self._clicked[user, item] = row
                    events.append({"user": user, "item": item, "type": "click", **tag})
                    if rng.random() < 0.5 * spending / (1 + spending) * (1 + lift):
                        wanted.append((item, {"basket": order, **tag}))
        items, n_finds = [*self._indices], self._habits.own_finds(rng, shopper, lift)
        for found in rng.choice(len(items), n_finds, p=taste / taste.sum()):
            in_store = rng.random() < IN_STORE
            wanted.append((items[found], {"basket": order + "S" * in_store, "in_store": in_store}))
        return events + [self._purchase(user, item) | fields for item, fields in wanted]

    def _purchase(self, user: str, item: str) -> dict[str, Any]:
        self.bought[user] += 1
        if row := self._clicked.get((user, item)) or self._shown.get((user, item)):
            self.counts[row].update(purchases=1, cents=round(100 * self._prices[item]))
        return {"user": user, "item": item, "type": "purchase", "revenue": self._prices[item]}
