"""A search beside one plain Blend list, and nearest neighbours beside exact search.

python -m benchmarks.search_speed search|neighbors|attributes [ITEMS] [--words]

The catalogue is made up from Beauty's. Each title is the start of one real title, the end of
another, and a made-up word. Its vector is a mix of those two titles' embeddings, since embedding a
million titles takes many minutes. Queries go through the real encoder. --words leaves vectors out.
"""

import argparse
import random
import statistics
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

import ripplerec as rr
from benchmarks.harness import DATA, peak_gib, print_table, seconds, verdict
from benchmarks.known_items import KINDS, known_item_query
from ripplerec.data.dataset import text_hashes
from ripplerec.data.embeddings import TEXT, Embeddings, unit_rows
from ripplerec.data.simulated import simulated_log
from ripplerec.data.texts import item_texts
from ripplerec.io.encoder import SUGGESTED, requested_encoder
from ripplerec.kernels.csr import CSRPattern
from ripplerec.kernels.nearest import VectorIndex
from ripplerec.kernels.signs import SignCodes
from ripplerec.kernels.topk import ItemFilter
from ripplerec.recommender.search.meaning import SHORTLIST
from ripplerec.state.manager import SnapshotManager

QUERIES, SOURCES = 300, 6000  # real titles


def catalogue(n_items: int) -> tuple[list[str], np.ndarray]:
    rng, real = np.random.default_rng(0), pl.read_csv(DATA / "beauty" / "items.csv")["title"]
    real = real.drop_nulls().sample(SOURCES, seed=0).to_list()
    embedded, words = requested_encoder(SUGGESTED).documents(real), [*map(str.split, real)]
    starts, ends = rng.integers(SOURCES, size=(2, n_items))
    brands = ["".join(name) for name in rng.choice([*"abdeiklmnorstuvy"], (n_items // 4, 7))]
    titles = [
        " ".join([brands[item // 4 - 1], *words[start][:6], *words[end][-4:]])
        for item, (start, end) in enumerate(zip(starts, ends, strict=True))
    ]
    vectors = np.empty((n_items, embedded.shape[1]), np.float32)
    for rows in np.array_split(np.arange(n_items), n_items // 20_000 + 1):
        noise = rng.standard_normal((len(rows), vectors.shape[1]), np.float32) / 100
        vectors[rows] = unit_rows(0.6 * embedded[starts[rows]] + 0.4 * embedded[ends[rows]] + noise)
    return titles, vectors


def queries(titles: list[str]) -> list[str]:
    rng = random.Random(0)
    return [known_item_query(rng.choice(titles), KINDS[n % 4], rng) for n in range(QUERIES)]


def shop_of(titles: list[str], vectors: np.ndarray | None) -> rr.Recommender:
    """The text comes after the fit, so the plain list is Blend's quickest: from ids alone."""
    n_items = len(titles)
    ids = pl.DataFrame({"item": np.arange(n_items)})
    shop = rr.fit(rr.read(simulated_log(20_000, n_items, 400_000), items=ids, keep="all"))
    snapshot = shop.manager.snapshot
    data = replace(snapshot.data, names=pl.Series("name", titles))
    if vectors is not None:
        encoder, digests = requested_encoder(SUGGESTED).id, text_hashes(item_texts(data))
        data = replace(data, embeddings={TEXT: Embeddings(vectors, encoder, digests)})
    snapshot = replace(snapshot, interactions=replace(snapshot.interactions, data=data))
    return rr.Recommender(SnapshotManager(snapshot))


def search(n_items: int, with_vectors: bool) -> None:
    titles, vectors = catalogue(n_items)
    shop, texts = shop_of(titles, vectors if with_vectors else None), queries(titles)
    users = shop.data.users.ids.sample(QUERIES, seed=0).to_list()
    first = seconds(partial(shop.search, "red lipstik", users[0]))
    works = {
        "one plain Blend list": lambda text, user: shop.recommend(user),
        "search": lambda text, user: shop.search(text),
        "search, with a user": shop.search,
        "the same, with a filter": partial(shop.search, where="users > 0"),
        "the same, for one word": lambda text, user: shop.search(text.split()[0], user),
        "the same, for two letters": lambda text, user: shop.search(text[:2], user),
    }
    rows = []
    for name, work in works.items():
        times = [1e3 * seconds(partial(work, *case)) for case in zip(texts, users, strict=True)]
        median = statistics.median(times)
        ratio = median / (rows[0]["median, ms"] if rows else median)
        rows.append({f"{n_items:,} items": name, "median, ms": median})
        rows[-1] |= {
            "95%, ms": np.quantile(times, 0.95),
            "× a list": ratio,
            "": verdict(ratio < 20),
        }
    print_table(rows)
    shop.update(items=[{"item": n_items, "name": "Quince lip balm"}])
    after = seconds(partial(shop.search, "quince"))
    print_table([{"first search, s": first, "after a new item, s": after, "GiB": peak_gib()}])


def neighbors(n_items: int) -> None:
    """Recall is the share of the exact ten nearest that are found, for a sample."""
    titles, vectors = catalogue(n_items)
    index, found = VectorIndex(vectors), []
    cost = seconds(lambda: found.append(index.neighbors(10).items))
    sample = np.random.default_rng(0).choice(n_items, QUERIES, replace=False).astype(np.int32)
    others = ItemFilter.excluding(CSRPattern(np.arange(QUERIES + 1), sample), n_items)
    exact = index.top(vectors[sample], 10, others).items
    for_items = np.mean([*map(np.isin, exact, found[0][sample])])

    asked = np.array([*map(requested_encoder(SUGGESTED).query, queries(titles))])
    exact = index.top(asked, 10, ItemFilter.excluding(CSRPattern.empty(QUERIES), n_items)).items
    signs, everything = SignCodes.of(vectors), np.ones(n_items, bool)
    shortlists = [signs.shortlist(query, SHORTLIST, everything) for query in asked]
    row = {"items": n_items, "neighbours of all, s": cost, "their recall": for_items}
    row |= {"a query's recall": np.mean([*map(np.isin, exact, shortlists)]), "GiB": peak_gib()}
    print_table([row])


def attributes(n_items: int) -> None:
    """`similar` by attributes for all items, a third of them in one category. Equally alike items
    are many, so a found item counts if it scores as high as the exact tenth."""
    rng, ids = np.random.default_rng(0), np.arange(n_items)
    sizes = {"category": 30, "colour": 12, "brand": n_items // 50}
    values = {name: rng.zipf(1.4, n_items) % size for name, size in sizes.items()}
    items = pl.DataFrame(values).cast(pl.String)
    items = items.with_columns(item=ids, price=rng.lognormal(3, 1, n_items))
    log = simulated_log(20_000, n_items, 400_000)
    shop, found = rr.fit(rr.read(log, items=items, features="all", keep="all"), "popular"), []
    cost = seconds(lambda: found.append(shop.similar(by="attributes")))
    exact = pl.concat(shop.similar(item, by="attributes") for item in rng.choice(ids, QUERIES))
    tenths = exact.group_by("source").agg(tenth=pl.col("score").min())
    both = found[0].join(tenths, "source")
    row = {"items": n_items, "similar for all, s": cost, "GiB": peak_gib()}
    row["recall"] = (both["score"] >= both["tenth"] - 1e-6).mean()
    row["share of the exact scores"] = both["score"].mean() / exact["score"].mean()
    print_table([row])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("part", choices=["search", "neighbors", "attributes"])
    parser.add_argument("items", type=int, nargs="?", default=100_000)
    parser.add_argument("--words", action="store_true")
    given = parser.parse_args()
    if given.part == "search":
        search(given.items, not given.words)
    else:
        {"neighbors": neighbors, "attributes": attributes}[given.part](given.items)
