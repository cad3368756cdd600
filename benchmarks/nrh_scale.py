"""NRH on a million simulated events and 1.2 million triples: time, memory and held-out NDCG.

python -m benchmarks.nrh_scale [MAX_STEPS]
"""

import sys

import numpy as np
import polars as pl

import ripplerec as rr
from benchmarks.harness import peak_gib, print_table, seconds, verdict
from ripplerec.data.simulated import simulated_log

N_USERS, N_ITEMS, N_EVENTS = 20_000, 20_000, 1_000_000
N_ENTITIES, N_RELATIONS, N_TRIPLES = 182_000, 12, 1_200_000
MINUTES = 15


def simulated_triples(rng: np.random.Generator) -> pl.DataFrame:
    """Half of the heads are items, and the tails have hubs."""
    heads = rng.integers(rng.choice([N_ITEMS, N_ENTITIES], N_TRIPLES))
    tails = N_ITEMS + ((N_ENTITIES - N_ITEMS) * rng.random(N_TRIPLES) ** 4).astype(int)
    relations = rng.integers(N_RELATIONS, size=N_TRIPLES)
    return pl.DataFrame({"head": heads, "relation": relations, "tail": tails})


def main(max_steps: int = rr.NRH().max_steps) -> None:
    log = simulated_log(N_USERS, N_ITEMS, N_EVENTS)
    data = rr.read(log, kg=simulated_triples(np.random.default_rng(0)), links="same")
    fitted = []
    fit = seconds(lambda: fitted.append(rr.fit(data, rr.NRH(max_steps=max_steps))))
    rec, last = fitted[0], fitted[0].run.curve[-1]
    row = {
        "fit s": fit, "steps": last["step"], "training s": last["seconds"],
        "top 10 for all s": seconds(rec.recommend), "NDCG among 50": rec.run.held_out,
        "GiB": peak_gib(), "target": f"{MINUTES} minutes: {verdict(fit <= 60 * MINUTES)}",
    }  # fmt: skip
    print_table([row])


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
