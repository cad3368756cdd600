"""What filters, dials, reasons and updates cost on Gowalla, beside a plain call.

python -m benchmarks.feature_speed [MODEL]...
"""

import statistics
import sys
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

import ripplerec as rr
from benchmarks import gowalla
from benchmarks.harness import print_table, seconds, timed, verdict


def features(data: rr.Dataset) -> dict[str, dict]:
    ids, events = data.items.ids, data.events.take(slice(None, None, 10))
    sent = pl.DataFrame({"user": data.users.ids[events.user], "item": ids[events.item[::-1]]})
    return {
        "plain": {},
        "where": {"where": "brand = 'b3' OR users > 20"},
        "narrow where": {"where": "brand = 'b3' AND users > 20"},
        "only": {"only": ids[::40]},
        "exclude": {"exclude": ids[:20].to_list()},
        "exclude_pairs": {"exclude_pairs": sent},
        "novelty": {"novelty": 0.3},
        "variety": {"variety": 0.3},
        "max_per": {"max_per": {"brand": 2}},
        "columns": {"columns": ["brand"]},
        "explain": {"explain": True},
    }


def within(name: str, cost: float, plain: float) -> bool:
    factor, slack = (3, 0.005) if name == "explain" else (1.5, 0.002)
    return cost <= max(factor * plain, plain + slack)


def measure(data: rr.Dataset, model: str) -> None:
    rec = rr.fit(data, model)
    # Gowalla has no attributes, so each item gets a made-up brand after the fit.
    brands = [f"b{number}" for number in np.random.default_rng(0).integers(40, size=data.n_items)]
    rec.update(items=pl.DataFrame({"item": data.items.ids, "brand": brands}))
    users, rows = data.users.ids[::150].to_list(), []
    for name, options in features(data).items():
        everyone = timed(partial(rec.recommend, k=20, **options), runs=3 if model != "blend" else 1)
        if name == "exclude_pairs":  # A request for one user brings only that user's pairs.
            options = {name: options[name].head(20)}
        one = statistics.median(seconds(partial(rec.recommend, [u], 20, **options)) for u in users)
        rows.append({model: name, "one user, ms": one * 1e3, "all users, s": everyone["median"]})
        plain_one, plain_all = rows[0]["one user, ms"] / 1e3, rows[0]["all users, s"]
        met = within(name, one, plain_one) and within(name, everyone["median"], plain_all)
        rows[-1] |= {"all / plain": everyone["median"] / plain_all, "": verdict(met)}
    others = {
        "update, one event": lambda u: rec.update([{"user": u, "item": "7"}]),
        "similar, one item": rec.similar,
        "explain, one pair": lambda u: rec.explain(u, "7"),
    }
    for name, work in others.items():
        one = statistics.median(seconds(partial(work, user)) for user in users)
        rows.append({model: name, "one user, ms": one * 1e3})
    rows.append({model: "audience", "all users, s": seconds(partial(rec.audience, "9", 1000))})
    print_table(rows)


if __name__ == "__main__":
    log = gowalla.training()
    for name in sys.argv[1:] or ["hybrids", "blend"]:
        measure(replace(log), name)
