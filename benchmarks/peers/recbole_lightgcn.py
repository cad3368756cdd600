"""RecBole's LightGCN on a given split: a few timed steps, or a whole default fit."""

import json
import os
import sys
import time
from pathlib import Path

import numpy as np
from recbole.config import Config
from recbole.data import create_dataset, data_preparation
from recbole.model.general_recommender import LightGCN
from recbole.trainer import Trainer
from recbole.utils import init_seed

from benchmarks.harness import peak_gib, timed


def prepared(path: str, **settings: object) -> tuple[Trainer, tuple]:
    sides = np.load(path)
    os.chdir(Path(path).parent)  # RecBole writes logs and checkpoints where it stands.
    Path("log").mkdir(exist_ok=True)
    for name in sides:
        header = "user_id:token\titem_id:token"
        np.savetxt(f"log/log.{name}.inter", sides[name].T, "%d", "\t", header=header, comments="")
    files = {"data_path": ".", "benchmark_filename": ["train", "valid", "test"]}
    config = Config(LightGCN, "log", config_dict=files | {"topk": [10, 20]} | settings)
    init_seed(config["seed"], config["reproducibility"])
    loaders = data_preparation(config, create_dataset(config))
    return Trainer(config, LightGCN(config, loaders[0].dataset)), loaders


def steps(path: str, **settings: object) -> dict[str, float]:
    trainer, (train, _, _) = prepared(path, **settings)
    batches = iter(train)

    def step() -> None:
        trainer.optimizer.zero_grad()
        trainer.model.calculate_loss(next(batches)).backward()
        trainer.optimizer.step()

    return timed(step) | {"steps": len(train)}


def fit(path: str, **settings: object) -> dict[str, float]:
    trainer, (train, valid, test) = prepared(path, **settings)
    model, best = trainer.model, {}

    def keep_if_best(epoch: int, score: float) -> None:
        """RecBole cannot reload its own checkpoint under current torch."""
        if score >= trainer.best_valid_score:
            best.update({name: weights.clone() for name, weights in model.state_dict().items()})

    start = time.perf_counter()
    trainer.fit(train, valid, verbose=False, saved=False, callback_fn=keep_if_best)
    seconds = time.perf_counter() - start
    model.load_state_dict(best)
    model.restore_user_e = model.restore_item_e = None
    recall = trainer.evaluate(test, load_best_model=False)["recall@20"]
    return {"first": seconds, "median": seconds, "recall": recall}


if __name__ == "__main__":
    work, path, settings = sys.argv[1:]
    del sys.argv[1:]  # RecBole would read them as its own.
    found = {"steps": steps, "fit": fit}[work](path, **json.loads(settings))
    print(json.dumps(found | {"peak": peak_gib()}))
