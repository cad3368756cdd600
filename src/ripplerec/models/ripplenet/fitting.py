"""Training a network, from labelled rows or from likes alone."""

import numpy as np
import torch
from torch import Tensor

from ripplerec.data.dataset import Dataset
from ripplerec.kernels.csr import Array
from ripplerec.memory import require_memory
from ripplerec.models.model import Run
from ripplerec.models.ripplenet import losses
from ripplerec.models.ripplenet.design import Design, Weights
from ripplerec.models.ripplenet.groups import PADDING, WIDEST, Groups, Trial
from ripplerec.models.ripplenet.network import Network
from ripplerec.models.ripplenet.portraits import StaticPortraits
from ripplerec.models.ripplenet.settings import RippleModel
from ripplerec.splitting.labelled import has_both_labels
from ripplerec.training.loop import Schedule, train
from ripplerec.training.sampling import Negatives, batches
from ripplerec.training.session import generator, session
from ripplerec.training.vectors import gather

STEPS_AN_EPOCH = 24  # when the batch size is unset, within the bounds below
BATCH_BOUNDS = (256, 8192)
MOST_STEPS_UNCHECKED = 100
EPOCHS_UNCHECKED = 10  # without held-out rows to stop by
MIN_GAIN = 3e-4


def fit_weights(
    model: RippleModel,
    trial: Trial,
    design: Design,
    weights: Weights,
    run: Run,
    portraits: StaticPortraits | None = None,
) -> Weights:
    """The weights that did best on the held-out rows. `portraits` are for a static part of U."""
    with session(run.seed, run.device) as device:
        rows = training_rows(trial.train, np.random.default_rng(run.seed))
        network = Network(design, weights, device, model.frozen_weights())
        lessons = TrainingSet(model, network, trial.train, rows, portraits)
        _require_room(model, weights, lessons)
        held = None if trial.held is None else _on(device, trial.held)
        epochs = model.epochs if held else min(model.epochs, EPOCHS_UNCHECKED)
        schedule = Schedule(
            model.learning_rate,
            steps=min(epochs * lessons.steps_an_epoch, model.max_steps),
            check_every=min(-(-lessons.steps_an_epoch // 2), MOST_STEPS_UNCHECKED),
            patience=model.patience,
            min_gain=MIN_GAIN,
        )
        validate = None if held is None else lambda: trial.judge(lessons.logits(*held[:2]))
        outcome = train(network, lessons.next_loss, validate, schedule)
    run.held_out, run.curve = outcome.score, outcome.curve
    if held:
        run.chosen["epochs"] = -(-outcome.steps // lessons.steps_an_epoch)
    else:
        run.notes.append(f"Too few events to hold any out, so training ran {epochs} epochs.")
    return network.arrays()


def training_rows(data: Dataset, rng: np.random.Generator) -> Groups:
    """The labelled rows, or else the likes, which get their negatives batch by batch."""
    data.require_likes()
    likes = data.histories.likes.rows
    if has_both_labels(data.events):
        return Groups.of_labelled(data.events, rng)
    ones = np.ones(len(likes.indices), np.int8)
    return Groups.of(likes.owners, likes.indices, ones, rng, WIDEST // 2)


class TrainingSet:
    """Batches and their loss. All that a step needs is on the network's device."""

    def __init__(
        self,
        model: RippleModel,
        network: Network,
        data: Dataset,
        rows: Groups,
        portraits: StaticPortraits | None = None,
    ) -> None:
        self.model, self.network, device = model, network, network.draws.device
        self.users, self.items, self.labels = _on(device, rows)
        likes = data.histories.likes.rows
        self.seeds = network.spreader.seeds(likes)
        self.negatives, self.width = None, rows.items.shape[1]
        if not has_both_labels(data.events):
            self.negatives = Negatives(likes.union(data.histories.seen), data.n_items, device)
            self.width *= 1 + model.negatives
        self.portraits = self.static = None
        if portraits is not None:
            self.portraits = torch.tensor(portraits.items, device=device)
            self.static = torch.tensor(portraits.of_histories(likes), device=device)
        usual = np.clip(len(rows.users) * self.width // STEPS_AN_EPOCH, *BATCH_BOUNDS)
        self.sets_a_step = min(
            max(int(model.batch_size or usual) // self.width, 1), len(self.users)
        )
        self.steps_an_epoch = -(-len(rows.users) // self.sets_a_step)
        self.batches = batches(len(rows.users), self.sets_a_step, device)

    def next_loss(self) -> Tensor:
        """Equation 19, on the next batch."""
        model, network = self.model, self.network
        users, items, labels, weights = self._candidates(next(self.batches))
        draws = network.draws
        if model.redraw:
            draws = draws.new_empty(len(users), *draws.shape[1:]).uniform_(generator=generator())
        sets = network.spreader.spread(self.seeds, users, draws)
        static = self._static(users)
        if static is not None and self.portraits is not None and model.leave_out:
            static = static - labels[..., None] * gather(self.portraits, items)
        logits, _, _, spaces = network(sets, items, static)
        loss = losses.click_loss(logits, labels, weights)
        terms = losses.reconstruction_loss, losses.translation_loss
        for space, term, weight in zip(spaces, terms, model.graph_weights(), strict=False):
            loss = loss + weight / 2 * term(*losses.sampled_triples(space, sets, model.hops))
        return loss + model.l2 / 2 * losses.squared_norms(network, spaces)

    def logits(self, users: Tensor, items: Tensor) -> Array:
        """For held-out groups, with the ripple sets that the scorer will use."""
        network, size = self.network, max(self.sets_a_step * self.width // items.shape[1], 1)
        blocks = []
        for some, theirs in zip(users.split(size), items.split(size), strict=True):
            sets = network.spreader.spread(self.seeds, some, network.draws)
            blocks.append(network(sets, theirs.long(), self._static(some)).logits)
        return torch.cat(blocks).cpu().numpy()

    def _candidates(self, groups: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Users, items, labels and weights. Sampled negatives weigh as much as their likes."""
        users, items, labels = self.users[groups], self.items[groups].long(), self.labels[groups]
        weights, labels = (labels != PADDING).float(), (labels == 1).float()
        if self.negatives is None:
            return users, items, labels, weights
        count = self.width - items.shape[1]
        sampled, real = self.negatives.draw(users[:, None].expand(-1, count))
        shares = real * weights.sum(1, keepdim=True) / count
        labels = torch.cat([labels, torch.zeros_like(shares)], 1)
        return users, torch.cat([items, sampled], 1), labels, torch.cat([weights, shares], 1)

    def _static(self, users: Tensor) -> Tensor | None:
        return None if self.static is None else gather(self.static, users)[:, None]


def _on(device: torch.device, groups: Groups) -> tuple[Tensor, Tensor, Tensor]:
    users, items, labels = (torch.as_tensor(part, device=device) for part in groups)
    return users.long(), items, labels


def _require_room(model: RippleModel, weights: Weights, lessons: TrainingSet) -> None:
    """Gradients, Adam's two moments and the best copy, and about ten tensors of each shape."""
    triples = (1 + model.hops) * model.ripple_size
    cells = triples * lessons.width + 3 * model.dimensions * (triples + lessons.width)
    needed = 4 * sum(part.nbytes for part in weights.values()) + 40 * lessons.sets_a_step * cells
    require_memory(needed, model.name, "Lower `dimensions`, `ripple_size` or `batch_size`.")
