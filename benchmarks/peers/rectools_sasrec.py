"""RecTools' SASRec on a last-item split. It trains until validation stops improving, or time is up.

Arguments: a file of sequences, the longest history to read, the dropout, and the cap in seconds.
"""

import json
import sys
import time
from copy import deepcopy
from pathlib import Path

import numpy as np
import pandas as pd
from pytorch_lightning import Trainer, seed_everything
from rectools import Columns
from rectools.dataset import Dataset
from rectools.models import SASRecModel

from benchmarks.harness import peak_gib, seconds

K = 10
PATIENCE = 10  # epochs


def dataset(sequences: list[list[int]], without_last: int) -> Dataset:
    rows = [
        (user, item, 1.0, step)
        for user, items in enumerate(sequences)
        for step, item in enumerate(items[:-without_last])
    ]
    table = pd.DataFrame(rows, columns=Columns.Interactions)
    table[Columns.Datetime] = pd.to_datetime(table[Columns.Datetime], unit="s")
    return Dataset.construct(table)


def accuracy(model: SASRecModel, histories: Dataset, targets: np.ndarray) -> dict[str, float]:
    users = np.arange(len(targets))
    lists = model.recommend(users, histories, K, True, on_unsupported_targets="ignore")
    ranks = lists[Columns.Rank][lists[Columns.Item] == targets[lists[Columns.User]]]
    return {"recall": len(ranks) / len(users), "ndcg": (1 / np.log2(ranks + 1)).sum() / len(users)}


def quiet_trainer() -> Trainer:
    return Trainer(
        accelerator="cpu",
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )


def main(path: str, length: str, dropout: str, cap: str) -> None:
    seed_everything(0, verbose=False)
    sequences = [[*map(int, line.split()[1:])] for line in Path(path).read_text().splitlines()]
    valid, test = np.array([items[-2:] for items in sequences]).T
    train = dataset(sequences, without_last=2)
    model = SASRecModel(
        n_factors=64,
        n_heads=2,
        session_max_len=int(length),
        dropout_rate=float(dropout),
        get_trainer_func=quiet_trainer,
    )
    best, stale, trained, epochs, start = -1.0, 0, 0.0, 0, time.perf_counter()
    while not epochs or (stale < PATIENCE and trained < float(cap)):
        trained += seconds(lambda: model.fit_partial(train, 1, 1))
        epochs, stale = epochs + 1, stale + 1
        if (score := accuracy(model, train, valid)["ndcg"]) > best:
            best, stale, weights = score, 0, deepcopy(model.torch_model.state_dict())
            cost = {"epochs": epochs, "fit": trained}  # Only what led to the best model counts.
        print(f"Epoch {epochs}, {trained:.0f} s: validation NDCG {score:.4f}", file=sys.stderr)
    model.torch_model.load_state_dict(weights)
    found = accuracy(model, dataset(sequences, without_last=1), test) | cost
    whole = {"converged": stale >= PATIENCE, "whole": time.perf_counter() - start}
    print(json.dumps(found | whole | {"peak_gib": peak_gib()}))


if __name__ == "__main__":
    main(*sys.argv[1:])
