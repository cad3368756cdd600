"""Simulated logs, for the demo, the tests and the benchmarks. No row describes a real person."""

from datetime import datetime, timedelta
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from ripplerec.data.events import DAY
from ripplerec.kernels.csr import Array

# The first two goods of each category get used up, so customers buy them again.
GOODS = {
    "Coffee": "Espresso beans, Paper filters, Moka pot, Burr grinder, Milk jug, Travel mug",
    "Tea": "Loose sencha, Chai blend, Teapot, Tea strainer, Kettle, Tea caddy",
    "Baking": "Bread flour, Baking paper, Loaf tin, Rolling pin, Mixing bowl, Cooling rack",
    "Garden": "Tomato seeds, Plant food, Trowel, Watering can, Pruning shears, Plant pot",
    "Camping": "Gas canister, Trail mix, Head torch, Camp stove, Sleeping mat, Water flask",
    "Cycling": "Inner tube, Chain oil, Track pump, Bike light, Saddle bag, Bike lock",
    "Drawing": "Sketchbook, Ink refill, Pencil set, Brush pen, Easel, Paint box",
    "Pets": "Dog biscuits, Chew sticks, Dog lead, Dog bowl, Pet blanket, Grooming brush",
}
BRANDS = {"Acorn": 0.6, "Birchwood": 0.9, "Copperleaf": 1.2, "Driftline": 1.6, "Ember": 2.4}
REGIONS = ["North", "South", "East", "West"]
OPENING = datetime(2025, 1, 1, 9)
YEAR = 365 * DAY


class Shop(NamedTuple):
    """A year of a simulated shop. Customers are C001 onward, and products P001 to P240."""

    sales: pl.DataFrame
    products: pl.DataFrame
    customers: pl.DataFrame

    def write(self, folder: Path) -> None:
        """Write sales.csv, products.csv and customers.csv."""
        for name, table in self._asdict().items():
            table.write_csv(folder / f"{name}.csv")


class Tastes(NamedTuple):
    """Why a simulated shop's customers buy what they do. None of its files holds this."""

    hobbies: Array  # customers × categories
    loyalties: Array  # customers × brands
    category: Array  # for each product
    brand: Array
    appeal: Array

    def of(self, customer: int) -> Array:
        """The customer's odds of choosing each product."""
        hobby, loyalty = self.hobbies[customer], self.loyalties[customer]
        return self.appeal * (hobby[self.category] + 0.005) * (loyalty[self.brand] + 0.03)


def simulated_shop(n_customers: int = 400, seed: int = 0) -> Shop:
    """A shop with tastes, seasons and repeat purchases, and also guests, returns and postage."""
    return shop_with_tastes(n_customers, seed)[0]


def shop_with_tastes(n_customers: int, seed: int) -> tuple[Shop, Tastes]:
    rng = np.random.default_rng(seed)
    products = _products(rng)
    hobbies = rng.dirichlet(np.full(len(GOODS), 0.15), n_customers)
    customers = pl.DataFrame(
        {
            "CustomerID": [f"C{number + 1:03}" for number in range(n_customers)],
            "age": rng.integers(18, 80, n_customers),
            "region": rng.choice(REGIONS, n_customers),
            "newsletter": np.array(list(GOODS))[hobbies.argmax(axis=1)],
        }
    )
    lines, tastes = _order_lines(rng, hobbies)
    order = (pl.struct("time", "customer").rank("dense") + 100_000).cast(pl.String)
    sales = lines.sort("time", maintain_order=True).select(
        InvoiceNo=order,
        StockCode=pl.lit(products["StockCode"]).gather(pl.col("product")),
        Description=pl.lit(products["name"]).gather(pl.col("product")),
        Quantity="quantity",
        InvoiceDate="time",
        CustomerID=pl.lit(customers["CustomerID"]).gather(pl.col("customer")),
    )
    return Shop(sales, products, customers), tastes


def _products(rng: np.random.Generator) -> pl.DataFrame:
    rows: list[tuple[str, str, str, str, float]] = []
    for category, goods in GOODS.items():
        prices = {good: rng.uniform(4, 30) for good in goods.split(", ")}
        for good, brand in product(prices, BRANDS):
            name, price = f"{brand} {good.lower()}", round(prices[good] * BRANDS[brand], 2)
            rows.append((f"P{len(rows) + 1:03}", name, category, brand, price))
    rows.append(("POST", "Postage", "Service", "Shop", 3.5))
    return pl.DataFrame(rows, ["StockCode", "name", "category", "brand", "price"], orient="row")


def _order_lines(rng: np.random.Generator, hobbies: Array) -> tuple[pl.DataFrame, Tastes]:
    shape = len(GOODS), 6, len(BRANDS)
    category, good, brand = np.indices(shape).reshape(3, -1)
    appeal, peak_season = rng.lognormal(0, 0.7, len(good)), rng.random(len(GOODS))
    tastes = Tastes(hobbies, np.empty((len(hobbies), len(BRANDS))), category, brand, appeal)
    lines = []
    for customer in range(len(hobbies)):
        tastes.loyalties[customer] = rng.dirichlet(np.full(len(BRANDS), 0.4))
        taste = tastes.of(customer)
        for season in np.sort(rng.random(2 + int(rng.lognormal(1.3, 0.7)))):
            time = OPENING + timedelta(seconds=int(season * YEAR))
            odds = taste * (1.3 + np.cos(2 * np.pi * (season - peak_season[category])))
            basket = rng.choice(len(good), rng.integers(1, 6), replace=False, p=odds / odds.sum())
            taste[basket] *= np.where(good[basket] < 2, 1.5, 0.05)
            buyer = None if rng.random() < 0.06 else customer
            for bought in basket:
                quantity = -1 if rng.random() < 0.015 else int(rng.geometric(0.7))
                lines.append((buyer, int(bought), quantity, time))
            if rng.random() < 0.25:
                lines.append((buyer, len(good), 1, time))  # Postage
    columns = ["customer", "product", "quantity", "time"]
    return pl.DataFrame(lines, columns, orient="row", infer_schema_length=None), tastes


def simulated_log(n_users: int, n_items: int, n_events: int, seed: int = 0) -> pl.DataFrame:
    """A large `user`, `item`, `time` log of integers, with heavy tails on both sides.

    Each user draws most events from three topics, and the rest from the whole catalogue.
    Item i belongs to topic i % n_topics, and popularity falls with i.
    """
    rng = np.random.default_rng(seed)
    n_topics = max(2, round(n_items**0.5 / 3))
    activity = rng.lognormal(0, 1.1, n_users)
    extra = rng.multinomial(max(n_events - n_users, 0), activity / activity.sum())
    user = np.repeat(np.arange(n_users, dtype=np.int32), 1 + extra)[:n_events]
    topics = rng.integers(n_topics, size=(n_users, 3), dtype=np.int32)
    topic = topics[user, rng.integers(3, size=n_events, dtype=np.int8)]
    head = 2 * n_topics  # Flattens the top of Zipf's law, as real catalogues do.
    item = (head * ((n_items / head + 1) ** rng.random(n_events) - 1)).astype(np.int32)
    on_topic = item - item % n_topics + topic
    item = np.where((rng.random(n_events) < 0.7) & (on_topic < n_items), on_topic, item)
    time = 1_700_000_000 + rng.integers(YEAR, size=n_events)
    return pl.DataFrame({"user": user, "item": item, "time": time})
