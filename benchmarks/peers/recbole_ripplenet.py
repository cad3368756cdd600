"""A few timed steps of RecBole's RippleNet on a folder of atomic files."""

import json
import os
import sys
import tempfile
from pathlib import Path

import pandas as pd
import torch
from recbole.config import Config
from recbole.data import create_dataset, data_preparation
from recbole.model.knowledge_aware_recommender import RippleNet
from recbole.utils import KGDataLoaderState, init_seed

from benchmarks.harness import peak_gib, timed


def steps(folder: Path, **settings: object) -> dict[str, float]:
    name = next(folder.glob("*.inter")).stem
    # RecBole wants the folder named after the files, and swaps in its own copy for some names.
    Path("log").mkdir()
    for kind in ("inter", "kg"):
        Path(f"log/log.{kind}").symlink_to(folder / f"{name}.{kind}")
    links = pd.read_csv(folder / f"{name}.link", sep="\t")
    # It also fails on an entity that two items share.
    links.drop_duplicates("entity_id:token").to_csv("log/log.link", sep="\t", index=False)
    config = Config(RippleNet, "log", config_dict={"data_path": "."} | settings)
    init_seed(config["seed"], config["reproducibility"])
    train = data_preparation(config, create_dataset(config))[0]
    train.set_mode(KGDataLoaderState.RS)
    model, batches = RippleNet(config, train._dataset), iter(train)
    optimizer = torch.optim.Adam(model.parameters())

    def step() -> None:
        optimizer.zero_grad()
        model.calculate_loss(next(batches)).backward()
        optimizer.step()

    return timed(step, runs=3)


if __name__ == "__main__":
    folder, settings = Path(sys.argv[1]).resolve(), json.loads(sys.argv[2])
    del sys.argv[1:]  # RecBole would read them as its own.
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)  # RecBole writes logs where it stands.
        print(json.dumps(steps(folder, **settings) | {"peak": peak_gib()}))
