"""Whether the verdicts of experiments hold, on simulated shoppers, checked daily for 30 days.

The many quick runs give the product's statistics each shopper's purchases directly, with no server
and no shelf. The few whole runs go through `ripplerec serve` and GET /results. None is a timing.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import numpy as np
from scipy import stats

import ripplerec as rr
from benchmarks.harness import print_table, verdict
from benchmarks.server import serving
from ripplerec.experiments.comparison import Variant, judged
from ripplerec.experiments.shoppers import Habits, Shoppers
from ripplerec.recommender.rules_file import store_rules

DAYS = 30
EVEN = {"a": 0.5, "b": 0.5}
WINNERS = ("better", "worse")
RULES = """
[shelves.for_you]

[experiments.run_{run}]
shelf = "for_you"
variants = {{ a = {{}}, b = {{}} }}
"""


def daily_counts(n: int, lift: float, seed: tuple[int, ...]) -> Iterator[dict[str, np.ndarray]]:
    """After each day, the purchases of each variant's shoppers who have come so far."""
    rng = np.random.default_rng(seed)
    habits, is_b = Habits.of(rng, n), rng.random(n) < 0.5
    has_come, bought = np.zeros(n, bool), np.zeros(n, int)
    for _ in range(DAYS):
        visitors = habits.visitors(rng)
        has_come[visitors] = True
        bought[visitors] += habits.own_finds(rng, visitors, lift * is_b[visitors])
        yield {"a": bought[has_come & ~is_b], "b": bought[has_come & is_b]}


def covers(look: Variant, lift: float) -> bool:
    return look.lift.low is None or look.lift.low <= lift <= look.lift.high


def t_test_finds_a_winner(counts: dict[str, np.ndarray]) -> bool:
    a, b = counts.values()
    error = np.sqrt(a.var(ddof=1) / len(a) + b.var(ddof=1) / len(b))
    return abs(a.mean() - b.mean()) > stats.norm.isf(0.025) * error


def validity(n: int, lift: float, runs: int) -> dict:
    winners = t_winners = covered = mismatches = with_interval = 0
    for run in range(runs):
        days = [*daily_counts(n, lift, (n, round(100 * lift), run))]
        looks = [judged(counts, EVEN)["b"] for counts in days]
        winners += any(look.verdict in WINNERS for look in looks)
        t_winners += not lift and any(map(t_test_finds_a_winner, days))
        covered += all(covers(look, lift) for look in looks)
        mismatches += any(look.verdict == "sample-ratio mismatch" for look in looks)
        with_interval += sum(look.lift.low is not None for look in looks)
    return {
        "shoppers": n,
        "true lift": f"{lift:.0%}",
        "runs": runs,
        "ever a winner": f"{winners / runs:.1%}",
        "by a daily t-test": "" if lift else f"{t_winners / runs:.1%}",
        "covered on all days": f"{covered / runs:.1%}",
        "days with an interval": f"{with_interval / runs / DAYS:.0%}",
        "false mismatches": mismatches,
        "target": verdict(covered >= 0.95 * runs and (lift > 0 or winners <= 0.05 * runs)),
    }


def power(n: int, runs: int) -> dict:
    found, users, purchases = 0, [], []
    for run in range(runs):
        days = [*daily_counts(n, 0.1, (n, run))]
        found += any(judged(counts, EVEN)["b"].verdict == "better" for counts in days)
        users.append(len(days[-1]["a"]))
        purchases.append(days[-1]["a"].sum())
    return {
        "users in each variant": round(np.mean(users)),
        "the control's purchases": round(np.mean(purchases)),
        "runs": runs,
        "a 10% lift is found": f"{found / runs:.0%}",
    }


def whole_run(n: int, lift: float, run: int) -> dict:
    """With a nightly fit every tenth day, on an export that repeats the posted purchases."""
    shoppers, looks = Shoppers(n, run, {"b": lift}), []
    with TemporaryDirectory() as scratch:
        rr.fit(shoppers.shop.sales, "probs", onto=(model := Path(scratch) / "model"))
        store_rules(rr.load(model, live=True).manager, RULES.format(run=run))
        with (
            serving(model) as server,
            httpx.Client(
                base_url=f"http://127.0.0.1:{server.port}", timeout=120, trust_env=False
            ) as site,
        ):
            for day in range(1, DAYS + 1):
                shoppers.day(
                    lambda path, body: site.post(path, json=body).raise_for_status().json(),
                    "/shelves/for_you",
                )
                if day % 10 == 0:
                    rr.fit(shoppers.export(), "probs", onto=model)
                looks.append(site.get("/results").json()["rows"])
    intervals = [(b["low"], b["high"]) for _, b in looks if b["low"] is not None]
    return {
        "true lift": f"{lift:.0%}",
        "lists": sum(row["lists"] for row in looks[-1]),
        "lift": looks[-1][1]["lift"],
        "low": looks[-1][1]["low"],
        "high": looks[-1][1]["high"],
        "ever a winner": any(b["verdict"] in WINNERS for _, b in looks),
        "covered on all days": all(low <= lift <= high for low, high in intervals),
        "counts equal the simulator's": verdict(all(agrees(row, shoppers) for row in looks[-1])),
    }


def agrees(row: dict, shoppers: Shoppers) -> bool:
    own, users = (book[row["shelf"], row["variant"]] for book in (shoppers.counts, shoppers.users))
    return (
        all(row[name] == own[name] for name in ("lists", "clicks", "purchases"))
        and round(100 * row["revenue"]) == own["cents"]
        and row["users"] == len(users)
        and round(row["purchases_per_user"] * len(users))
        == sum(map(shoppers.bought.__getitem__, users))
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000, help="quick runs of each kind")
    parser.add_argument("--whole", type=int, default=5, help="whole runs of each kind")
    arguments = parser.parse_args()
    if runs := arguments.runs:
        cases = [(500, 0), (5000, 0), (500, 0.5), (5000, 0.1)]
        print_table([validity(n, lift, runs) for n, lift in cases])
        print_table([power(n, max(runs // 5, 1)) for n in (10_000, 20_000, 25_000, 30_000)])
    if whole := arguments.whole:
        print_table([whole_run(600, 0.8 * (run >= whole), run) for run in range(2 * whole)])


if __name__ == "__main__":
    main()
