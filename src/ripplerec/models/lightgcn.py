"""LightGCN: vectors smoothed over the graph of likes (Equations 1-5 of the LGCNHS paper)."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple

import numpy as np
import polars as pl

from ripplerec.data.dataset import Dataset
from ripplerec.data.features import Features
from ripplerec.errors import InputError
from ripplerec.holdout.validation import Validation
from ripplerec.kernels.rows import Array
from ripplerec.memory import require_memory
from ripplerec.models.factors import FactorScorer
from ripplerec.models.model import Model, Run, Span, setting

if TYPE_CHECKING:
    from ripplerec.models.convolution import Side
    from ripplerec.training.loop import Schedule

PAPER = {
    "first_layer": "features",
    "dimensions": 64,
    "layers": 3,
    "loss": "bpr",
    "l2": 1e-6,
    "batch_size": 1024,
    "learning_rate": 1e-3,
    "length_power": 1.0,
    "patience": 5,
}
LOSS_DEFAULTS = {
    "softmax": {"batch_size": 65_536, "learning_rate": 0.1},
    "bpr": {"batch_size": 16_384, "learning_rate": 0.02},
}
LENGTH_POWERS = (0.25, 0.5, 0.75, 1.0)
EPOCHS_PER_CHECK = 15
MOST_CHECKS = 20
UNCHECKED_CHECKS = 6  # how long training runs when nothing can be held out
MIN_GAIN = 0.003
# The most edges × layers × dimensions that a default fit visits: about ten core-minutes.
WORK_BUDGET = 6e11
NODE_COST = 20  # A step spends as long on a node as on this many edges.
REJOIN_SHARE = 0.3  # of both the steps and the learning rate


class Trial(NamedTuple):
    """The vectors before the held-out events rejoined, on which more settings can be chosen."""

    scorer: FactorScorer
    validation: Validation


class Convolution(Model):
    """The settings and training that LightGCN and LGCNHS share."""

    side_data = ("items", "users")

    first_layer: Literal["features", "ids", "both"] = setting(
        "both",
        "What the first layer is made from. Users or items without attributes always use ids.",
    )
    dimensions: int = setting(64, "Length of each vector.", ge=1, le=2048, tune=(32, 64, 128))
    layers: int = setting(3, "K: rounds of propagation.", ge=1, le=16, tune=(1, 2, 3, 4))
    loss: Literal["softmax", "bpr"] = setting(
        "softmax", "A sampled softmax over cosines, or the paper's BPR."
    )
    temperature: float | None = setting(
        None,
        "The softmax's temperature. Unset: lower where users have less of the catalogue.",
        ge=0.02,
        le=100,
        tune=Span(0.05, 0.5, log=True),
    )
    l2: float = setting(5e-4, "ε: BPR's penalty on the first layer.", ge=0, le=1000)
    learning_rate: float | None = setting(
        None,
        "Adam's step size. Unset: 0.1 for softmax, 0.02 for BPR.",
        gt=0,
        le=1e30,
        tune=Span(0.01, 0.3, log=True),
    )
    batch_size: int | None = setting(
        None,
        "Users in a softmax step, or likes in a BPR step. Unset: 65,536 and 16,384.",
        ge=1,
        le=2**24,
    )
    steps: int | None = setting(
        None,
        f"The most steps. Unset: {EPOCHS_PER_CHECK * MOST_CHECKS} epochs, or fewer on a large log.",
        ge=1,
        le=10_000_000,
    )
    patience: int | None = setting(
        3,
        "Checks without a gain on held-out events before training stops. None: hold nothing out.",
        ge=1,
        le=1000,
    )
    max_edges: int = setting(
        4_000_000, "A step on a log with more likes uses a sample of them.", ge=100_000
    )
    length_power: float | None = setting(
        None,
        "Each item vector's length is raised to this power; lower favours rarer items. "
        "Unset: chosen on held-out events.",
        ge=0,
        le=2,
    )

    def embed(self, data: Dataset, run: Run) -> tuple[FactorScorer, Trial | None]:
        """Train until held-out events stop gaining. If those were ours, go on with them too."""
        from ripplerec.models.convolution import Network
        from ripplerec.training.loop import train
        from ripplerec.training.session import session

        model = self._resolved(data, run)
        sides = model.sides(data, run)
        validation = model._validation(data, run)
        schedule = model._schedule(data, checked=validation is not None)
        power = self.length_power
        if power is None:
            power = 0.5 if self.loss == "softmax" else 1.0
        rng, task = np.random.default_rng(run.seed), f"Training {self.name}"
        with session(run.seed, run.device) as device:
            network = Network(model, *sides, device)
            network.use(data if validation is None else validation.train, rng)
            check = validation and (lambda: network.held_out_ndcg(validation, power))
            outcome = train(network, network.next_loss, check, schedule, task)
            run.curve, run.held_out = outcome.curve, outcome.score
            if validation is None:
                return network.scorer().with_lengths(power), None

            run.chosen["steps"] = outcome.steps
            if self.length_power is None:
                tried = {p: network.held_out_ndcg(validation, p) for p in LENGTH_POWERS}
                power = run.chosen["length_power"] = max(tried, key=tried.__getitem__)
                run.held_out = tried[power]
            trial = Trial(network.scorer().with_lengths(power), validation)
            if data.valid is not None:
                return trial.scorer, trial
            network.use(data, rng)
            rejoin = replace(
                schedule,
                learning_rate=schedule.learning_rate * REJOIN_SHARE,
                steps=int(np.ceil(outcome.steps * REJOIN_SHARE)),
            )
            train(network, network.next_loss, None, rejoin, f"{task} on all events")
            return network.scorer().with_lengths(power), trial

    @property
    def rows_per_step(self) -> int:
        return self.batch_size or int(LOSS_DEFAULTS[self.loss]["batch_size"])

    def _resolved(self, data: Dataset, run: Run) -> "Convolution":
        if not len(data.histories.likes.indices):
            raise InputError(f"{self.name} needs at least one liked item, and the log has none.")
        if self.loss == "bpr" or self.temperature is not None:
            return self
        run.chosen["temperature"] = temperature = default_temperature(data)
        return self.model_copy(update={"temperature": temperature})

    def sides(self, data: Dataset, run: Run) -> tuple["Side", "Side"]:
        from ripplerec.models.convolution import Side

        def side(name: str, degrees: Array, encoder: Features, table: pl.DataFrame | None) -> Side:
            if self.first_layer != "ids" and encoder.width and table is not None:
                return Side(degrees, self.first_layer == "both", encoder, encoder.encode(table))
            if self.first_layer == "features":
                run.notes.append(f"The {name} have no attributes, so they start from their ids.")
            return Side(degrees, ids=True)

        likes = data.histories.likes.rows
        sides = (
            side("users", likes.lengths, Features.of_users(data), data.user_attributes),
            side("items", data.item_degrees, Features.of_items(data), data.item_attributes),
        )
        n_features = sum(part.encoder.width for part in sides if part.encoder)
        self._require_memory(data, n_features)
        return sides

    def _require_memory(self, data: Dataset, n_features: int) -> None:
        n_nodes, n_events = data.n_users + data.n_items, len(data.events)
        tables = 12 * 4 * self.dimensions * (n_nodes + n_features)
        graphs = 64 * n_events + 40 * n_nodes * (n_events // self.max_edges)
        rows = min(self.rows_per_step, n_events if self.loss == "bpr" else data.n_users)
        batch = rows * (64 * self.dimensions + (0 if self.loss == "bpr" else 6000))
        require_memory(
            tables + graphs + batch,
            f"Training {n_nodes:,} vectors of {self.dimensions} dimensions",
            "Lower `dimensions` or `batch_size`.",
        )

    def _validation(self, data: Dataset, run: Run) -> Validation | None:
        if self.patience is None:
            return None
        if (validation := Validation.of(data, run.seed)).is_enough:
            return validation
        run.notes.append("Too few events could be held out to stop early or choose settings.")
        return None

    def _schedule(self, data: Dataset, checked: bool) -> "Schedule":
        from ripplerec.training.loop import Schedule

        likes = data.histories.likes.rows
        rows = len(likes.indices) if self.loss == "bpr" else np.count_nonzero(likes.lengths)
        between = EPOCHS_PER_CHECK * -(-int(rows) // self.rows_per_step)
        work = min(len(likes.indices), self.max_edges) + NODE_COST * (data.n_users + data.n_items)
        affordable = max(
            int(WORK_BUDGET / (work * self.layers * self.dimensions)), EPOCHS_PER_CHECK
        )
        wanted = between * (MOST_CHECKS if checked else UNCHECKED_CHECKS)
        steps = self.steps or min(wanted, affordable)
        between = min(between, max(steps // UNCHECKED_CHECKS, 1))
        rate = self.learning_rate or LOSS_DEFAULTS[self.loss]["learning_rate"]
        return Schedule(rate, steps, between, self.patience or 1, MIN_GAIN)


def default_temperature(data: Dataset) -> float:
    """The fewer of the items a user has, the further the softmax must lift them above the rest.

    That lift is the log of the catalogue's effective size over the mean history's length.
    """
    shares = data.item_degrees[data.item_degrees > 0] / data.item_degrees.sum()
    lengths = data.histories.likes.rows.lengths
    lift = -(shares * np.log(shares)).sum() - np.log(lengths[lengths > 0].mean())
    return round(1 / (3.5 + max(float(lift), 0.0)), 3)


class LightGCN(Convolution):
    """Light graph convolution, started from ids and attributes."""

    name = "lightgcn"
    presets: ClassVar[dict[str, dict[str, Any]]] = {"paper": PAPER}

    def fit(self, data: Dataset, run: Run) -> FactorScorer:
        return self.embed(data, run)[0]
