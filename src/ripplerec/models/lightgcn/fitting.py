"""How LightGCN's vectors are learned: on what, for how long, and with which held-out events."""

import math
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from ripplerec.data.attributes import item_descriptions
from ripplerec.data.dataset import Dataset
from ripplerec.data.features import Features
from ripplerec.data.projection import projected
from ripplerec.kernels.csr import Array
from ripplerec.memory import require_memory
from ripplerec.models.factors import FactorScorer, ValidationFit
from ripplerec.models.lightgcn.network import Network, Side
from ripplerec.models.lightgcn.settings import LightGCNSettings
from ripplerec.models.model import Run
from ripplerec.splitting.validation import Validation
from ripplerec.training.loop import Schedule, train
from ripplerec.training.losses import NEGATIVES
from ripplerec.training.session import session

LENGTH_POWERS = (0.0, 0.25, 0.5, 0.75, 1.0)
MOST_EPOCHS = 300
UNCHECKED_EPOCHS = 90  # when nothing is held out
EPOCHS_PER_CHECK = 15
FEWEST_CHECKS = 6
MIN_GAIN = 0.003
# The most edges × layers × dimensions that a default fit visits: about ten core-minutes.
WORK_BUDGET = 6e11
NODE_COST = 20  # A step spends as long on a node as on this many edges.
FEWEST_STEPS = 30
SETTLING_SHARE = 1 / 3  # of a softmax's steps. Sampled negatives leave noise that this removes.
REJOIN_STEPS, REJOIN_RATE = 0.3, 0.5  # as shares of those of the first training


def fit_vectors(
    model: LightGCNSettings, data: Dataset, run: Run
) -> tuple[FactorScorer, ValidationFit | None]:
    """Train with early stopping. Events held out for that are then trained on too."""
    data.require_likes()
    if model.loss == "softmax" and model.temperature is None:
        run.chosen["temperature"] = default_temperature(data)
        model = model.model_copy(update={"temperature": run.chosen["temperature"]})
    rng, task = np.random.default_rng(run.seed), f"Training {model.name}"
    power = model.given_or_usual("length_power")
    with session(run.seed, run.device) as device:
        network = Network(model, *sides(model, data, run), device)
        validation = _validation(model, data, run)
        schedule = _schedule(model, data, MOST_EPOCHS if validation else UNCHECKED_EPOCHS)
        network.use(validation.train if validation else data, rng)
        check = partial(network.held_out_ndcg, validation, power) if validation else None
        outcome = train(network, network.next_loss, check, schedule, task)
        run.curve, run.held_out = outcome.curve, outcome.score
        if validation is None:
            return network.scorer().with_lengths(power), None

        run.chosen["steps"] = outcome.steps
        if model.length_power is None:
            tried = {power: network.held_out_ndcg(validation, power) for power in LENGTH_POWERS}
            power = run.chosen["length_power"] = max(tried, key=tried.__getitem__)
            run.held_out = tried[power]
        held_out = ValidationFit(network.scorer().with_lengths(power), validation)
        if data.valid is not None:
            return held_out.scorer, held_out

        network.use(data, rng)
        rate, steps = schedule.learning_rate * REJOIN_RATE, math.ceil(outcome.steps * REJOIN_STEPS)
        rejoining = replace(schedule, learning_rate=rate, steps=0, settling_steps=steps)
        train(network, network.next_loss, None, rejoining, f"{task} on all events")
        return network.scorer().with_lengths(power), held_out


def default_temperature(data: Dataset) -> float:
    """The fewer of the items a user has, the further the softmax must lift them above the rest.

    That lift is the log of the catalogue's effective size over the mean history's length.
    """
    shares = data.item_degrees[data.item_degrees > 0] / data.item_degrees.sum()
    lengths = data.histories.likes.rows.lengths
    lift = -(shares * np.log(shares)).sum() - np.log(lengths[lengths > 0].mean())
    return round(1 / (3.5 + max(float(lift), 0.0)), 3)


def sides(model: LightGCNSettings, data: Dataset, run: Run) -> tuple[Side, Side]:
    """What the first layers of the users and of the items are made from."""

    def side(
        name: str,
        degrees: Array,
        encoder: Features,
        table: pl.DataFrame | None,
        dense: Array | None = None,
    ) -> Side:
        has_ids = model.first_layer == "both"
        if model.first_layer != "ids" and encoder.width and table is not None:
            return Side(degrees, has_ids, encoder, encoder.encode(table), dense)
        if model.first_layer != "ids" and dense is not None:
            return Side(degrees, has_ids, embeddings=dense)
        if model.first_layer == "features":
            run.notes.append(f"The {name} have no attributes, so they start from their ids.")
        return Side(degrees, ids=True)

    likes = data.histories.likes.rows
    users = side("users", likes.lengths, Features.of_users(data), data.user_attributes)
    dense = found.vectors if (found := projected(data)) else None
    items = side(
        "items", data.item_degrees, Features.of_items(data), item_descriptions(data), dense
    )
    _require_memory(model, data, sum(part.encoder.width for part in (users, items) if part.encoder))
    return users, items


def _require_memory(model: LightGCNSettings, data: Dataset, n_features: int) -> None:
    n_nodes, n_events = data.n_users + data.n_items, len(data.events)
    tables = 48 * model.width * (n_nodes + n_features)  # a dozen float32 copies
    graphs = 64 * n_events + 40 * n_nodes * (n_events // model.max_edges)
    rows = min(model.given_or_usual("batch_size"), _rows_per_epoch(model, data))
    batch = rows * (64 * model.width + (12 * NEGATIVES if model.loss == "softmax" else 0))
    require_memory(
        tables + graphs + batch,
        f"Training {n_nodes:,} vectors of {model.width} dimensions",
        "Lower `dimensions` or `batch_size`.",
    )


def _validation(model: LightGCNSettings, data: Dataset, run: Run) -> Validation | None:
    if model.patience is None:
        return None
    if (validation := Validation.of(data, run.seed)).is_enough:
        return validation
    run.notes.append("Too few events could be held out to stop early or choose settings.")
    return None


def _schedule(model: LightGCNSettings, data: Dataset, epochs: int) -> Schedule:
    per_epoch = math.ceil(_rows_per_epoch(model, data) / model.given_or_usual("batch_size"))
    edges = min(len(data.histories.likes.indices), model.max_edges)
    work = (edges + NODE_COST * (data.n_users + data.n_items)) * model.depth * model.width
    steps = model.steps or min(epochs * per_epoch, max(int(WORK_BUDGET / work), FEWEST_STEPS))
    between = min(EPOCHS_PER_CHECK * per_epoch, max(steps // FEWEST_CHECKS, 1))
    rate = model.given_or_usual("learning_rate")
    settling = int(steps * SETTLING_SHARE) if model.loss == "softmax" else 0
    patience = model.patience or 1
    return Schedule(rate, steps - settling, between, patience, MIN_GAIN, settling_steps=settling)


def _rows_per_epoch(model: LightGCNSettings, data: Dataset) -> int:
    likes = data.histories.likes.rows
    return len(likes.indices) if model.loss == "bpr" else int(np.count_nonzero(likes.lengths))
