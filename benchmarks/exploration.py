"""What exploration gains and costs in clicks, on simulated shoppers who call the server's app.

Each seed is one shop, run once with exploration and once without. The model is refitted nightly.
None of this is a timing.
"""

import argparse
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy import stats

import ripplerec as rr
from benchmarks.harness import print_table, verdict
from ripplerec.experiments.shoppers import Shoppers
from ripplerec.server.in_process import posting_to
from ripplerec.server.logger import FLUSH_SECONDS

SHOPPERS, DAYS, ARRIVALS = 1_000, 40, 6  # of items a day, in a catalogue of 240
TARGETS = {"turnover": 0.1, "nothing new": -0.03, "arrivals": 0.1}


def clicks(scenario: str, share: float, seed: int, model: str | None, days: int) -> int:
    shoppers = Shoppers(SHOPPERS, seed)
    shop = shoppers.shop
    leaving = np.random.default_rng(seed).permutation(shop.products["StockCode"][:-1].to_list())
    with TemporaryDirectory() as folder:
        path, rules = Path(folder, "shop.model"), Path(folder, "rules.toml")
        rr.fit(rr.read(shop.sales, items=shop.products), model or rr.HybridS(mix=0.5), onto=path)
        rules.write_text(f"[shelves.for_you]\nexplore = {share}")
        (owner := rr.load(path, live=True)).configure(rules)
        with posting_to(str(path)) as post:
            for day in range(days):
                if scenario != "nothing new":
                    shoppers.add_items(post, ARRIVALS)
                if scenario == "turnover":
                    owner.retire(leaving[day * ARRIVALS :][:ARRIVALS].tolist())
                shoppers.day(post, "/shelves/for_you")
                night = time.monotonic() + FLUSH_SECONDS  # for the server to read its log
                owner.refit(force=True)
                time.sleep(max(night - time.monotonic(), 0))
    return shoppers.counts["for_you", None]["clicks"]


def compared(scenario: str, share: float, seeds: range, model: str | None, days: int) -> dict:
    without, with_it = (
        np.array([clicks(scenario, each, seed, model, days) for seed in seeds])
        for each in (0, share)
    )
    print(f"{scenario}: {without} clicks without, and {with_it} with.")
    gains = with_it / without - 1
    low, high = stats.t.interval(0.95, len(gains) - 1, gains.mean(), stats.sem(gains))
    return {
        "scenario": scenario,
        "clicks without": without.mean(),
        "clicks with": with_it.mean(),
        "gain": f"{gains.mean():+.1%} ({low:+.1%} to {high:+.1%})",
        "target": f"{TARGETS[scenario]:+.0%}: {verdict(gains.mean() >= TARGETS[scenario])}",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--share", type=float, default=0.3)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--first-seed", type=int, default=100, help="Those below were for tuning.")
    parser.add_argument("--model", help="Default: HybridS with a fixed mix, which refits quickly.")
    parser.add_argument("--days", type=int, default=DAYS)
    parser.add_argument("--scenario", choices=TARGETS, action="append")
    given = parser.parse_args()
    seeds = range(given.first_seed, given.first_seed + given.seeds)
    for scenario in given.scenario or TARGETS:
        print_table([compared(scenario, given.share, seeds, given.model, given.days)])


if __name__ == "__main__":
    main()
