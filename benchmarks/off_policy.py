"""Off-policy estimates on the Open Bandit sample, against Open Bandit Pipeline's (`make peers`).

Each of the two logs estimates the policy of the other, as the frequencies of its items by position.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

import ripplerec as rr
from benchmarks.harness import DATA, print_table, run_apart, verdict
from ripplerec.experiments.estimators import predicted_clicks
from ripplerec.experiments.off_policy import aligned
from ripplerec.io.reading.impressions import read_impressions, read_policy

ITEMS, POSITIONS = 80, 3


def our_predictions(log: Path, policy: Path) -> np.ndarray:
    """Our click model as obp takes one: rows × items × positions."""
    shown, _ = aligned(read_impressions(log), read_policy(policy))
    by_item = np.zeros((len(shown), ITEMS, POSITIONS))
    for number, item in enumerate(sorted(range(ITEMS), key=str)):  # the order of `aligned`
        always = pl.DataFrame({"context": range(POSITIONS), "item": number, "probability": 1.0})
        by_item[:, item] = predicted_clicks(shown, always)[1][:, None]
    return by_item


def compared(log: Path, policy: Path) -> list[dict]:
    found = rr.estimate(log, policy)
    ours = {name: rate for name, *rate in found.table.iter_rows()}
    with TemporaryDirectory() as folder:
        np.save(predictions := Path(folder, "ours.npy"), our_predictions(log, policy))
        theirs = run_apart("peers.obp_estimators", log, policy, predictions, peers="numpy1")
    truth = pl.read_csv(policy)["click"].mean()
    print(f"{policy.name} from {log.name}. Its own click rate was {truth:.3%}.", *found.summary)
    rows = []
    for name, (rate, low, high) in theirs.items():
        own = ours[name.partition(",")[0]]
        agrees = abs(own[0] - rate) < 1e-9 if name in ours else low < own[0] < high
        rows.append(
            {
                "estimator": name,
                "ripplerec": "{:.4%} ({:.2%} to {:.2%})".format(*own),
                "obp": f"{rate:.4%} ({low:.2%} to {high:.2%})",
                "agree": verdict(agrees),
            }
        )
    return rows


if __name__ == "__main__":
    logs = [DATA / "obd" / f"{name}.csv.gz" for name in ("random", "bts")]
    for pair in (logs, logs[::-1]):
        print_table(compared(*pair))
