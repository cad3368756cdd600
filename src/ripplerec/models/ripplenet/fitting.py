"""Training a network, from labelled rows or from likes alone."""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from ripplerec.data.dataset import Dataset
from ripplerec.kernels.csr import Array
from ripplerec.memory import require_memory
from ripplerec.models.model import Run
from ripplerec.models.ripplenet import losses
from ripplerec.models.ripplenet.candidates import MAX_WIDTH, PADDING, Candidates, ValidationRows
from ripplerec.models.ripplenet.network import Network, Space
from ripplerec.models.ripplenet.portraits import StaticPortraits
from ripplerec.models.ripplenet.sets import RippleSets
from ripplerec.models.ripplenet.settings import RippleModel
from ripplerec.models.ripplenet.weights import NetworkConfig, Weights
from ripplerec.splitting.labelled import is_label_task
from ripplerec.training.loop import Schedule, train
from ripplerec.training.sampling import Negatives, batches
from ripplerec.training.session import generator, session
from ripplerec.training.vectors import gather

STEPS_PER_EPOCH = 24  # when the batch size is unset, within the bounds below
BATCH_BOUNDS = (256, 8192)
MAX_STEPS_PER_CHECK = 100
EPOCHS_WITHOUT_VALIDATION = 10  # without held-out rows to stop by
MIN_GAIN = 3e-4


def fit_weights(
    model: RippleModel,
    holdout: ValidationRows,
    config: NetworkConfig,
    weights: Weights,
    run: Run,
    portraits: StaticPortraits | None = None,
) -> Weights:
    """The weights that did best on the held-out rows. Pass `portraits` to add them to U."""
    with session(run.seed, run.device) as device:
        rows = training_rows(holdout.train, np.random.default_rng(run.seed))
        network = Network(config, weights, device, model.frozen_weights())
        training = TrainingSet(model, network, holdout.train, rows, portraits)
        _check_memory(model, weights, training)
        held = None if holdout.held is None else _to_device(device, holdout.held)
        epochs = model.epochs if held else min(model.epochs, EPOCHS_WITHOUT_VALIDATION)
        schedule = Schedule(
            model.learning_rate,
            steps=min(epochs * training.steps_per_epoch, model.max_steps),
            check_every=min(-(-training.steps_per_epoch // 2), MAX_STEPS_PER_CHECK),
            patience=model.patience,
            min_gain=MIN_GAIN,
        )
        validate = None if held is None else lambda: holdout.metric(training.logits(*held[:2]))
        outcome = train(network, training.next_loss, validate, schedule)
    run.held_out, run.curve = outcome.score, outcome.curve
    if held:
        run.chosen["epochs"] = -(-outcome.steps // training.steps_per_epoch)
    else:
        run.notes.append(f"Too few events to hold any out, so training ran {epochs} epochs.")
    return network.arrays()


def training_rows(data: Dataset, rng: np.random.Generator) -> Candidates:
    """The labelled rows, or else the likes, which get their negatives batch by batch."""
    data.require_likes()
    likes = data.histories.likes.rows
    if is_label_task(data.events):
        return Candidates.of_labelled(data.events, rng)
    ones = np.ones(len(likes.indices), np.int8)
    return Candidates.of(likes.owners, likes.indices, ones, rng, MAX_WIDTH // 2)


class TrainingSet:
    """Batches and their loss. All that a step needs is on the network's device."""

    def __init__(
        self,
        model: RippleModel,
        network: Network,
        data: Dataset,
        rows: Candidates,
        portraits: StaticPortraits | None = None,
    ) -> None:
        self.model, self.network, device = model, network, network.draws.device
        self.users, self.items, self.labels = _to_device(device, rows)
        likes = data.histories.likes.rows
        self.seeds = network.sampler.seeds(likes)
        self.negatives, self.width = None, rows.items.shape[1]
        if not is_label_task(data.events):
            self.negatives = Negatives(likes.union(data.histories.seen), data.n_items, device)
            self.width *= 1 + model.negatives
        # |Y|, in which a like's sampled negatives count as one row
        self.n_rows = int(np.count_nonzero(rows.labels != PADDING)) * (2 if self.negatives else 1)
        self.portraits = self.static = None
        if portraits is not None:
            self.portraits = torch.tensor(portraits.items, device=device)
            self.static = torch.tensor(portraits.of_histories(likes), device=device)
        default = np.clip(len(rows.users) * self.width // STEPS_PER_EPOCH, *BATCH_BOUNDS)
        self.sets_per_step = min(
            max(int(model.batch_size or default) // self.width, 1), len(self.users)
        )
        self.steps_per_epoch = -(-len(rows.users) // self.sets_per_step)
        self.batches = batches(len(rows.users), self.sets_per_step, device)

    def next_loss(self) -> Tensor:
        """Equation 19, on the next batch."""
        model, network = self.model, self.network
        users, items, labels, weights = self._candidates(next(self.batches))
        draws = network.draws
        if model.redraw:
            draws = draws.new_empty(len(users), *draws.shape[1:]).uniform_(generator=generator())
        sets = network.sampler.sample(self.seeds, users, draws)
        static = self._static(users)
        if static is not None and self.portraits is not None and model.leave_out:
            static = static - labels[..., None] * gather(self.portraits, items)
        logits, _, _, spaces = network(sets, items, static)
        loss = losses.click_loss(logits, labels, weights)
        if model.full_loss:
            return loss + self._full_penalty(spaces, sets, weights.sum(1))
        terms = losses.reconstruction_loss, losses.translation_loss
        for space, term, weight in zip(spaces, terms, model.graph_weights(), strict=False):
            loss = loss + weight / 2 * term(*losses.sampled_triples(space, sets, model.hops))
        return loss + model.l2 / 2 * losses.squared_norms(network, [s.embeddings for s in spaces])

    def _full_penalty(self, spaces: list[Space], sets: RippleSets, rows_per_set: Tensor) -> Tensor:
        """L_KG + L_REG as the paper sums them, divided by |Y| as the mean cross-entropy is."""
        model, network = self.model, self.network
        graph_weight, *side_weight = model.graph_weights()
        error = self._reconstruction(network.weights["entities"], network.weights["relations"])
        norms = losses.squared_norms(network, network.tables())
        penalty = (graph_weight * error + model.l2 * norms) / self.n_rows
        for space, weight in zip(spaces[1:], side_weight, strict=True):
            sums = losses.translation_sums(space, sets, model.hops)
            penalty = penalty + weight * (sums @ rows_per_set) / rows_per_set.sum()
        return penalty / 2

    @cached_property
    def _reconstruction(self) -> losses.ReconstructionError:
        return losses.ReconstructionError(self.network.graph, self.network.draws.device)

    def logits(self, users: Tensor, items: Tensor) -> Array:
        """For held-out groups, with the ripple sets that the scorer will use."""
        network, size = self.network, max(self.sets_per_step * self.width // items.shape[1], 1)
        blocks = []
        for some, candidates in zip(users.split(size), items.split(size), strict=True):
            sets = network.sampler.sample(self.seeds, some, network.draws)
            blocks.append(network(sets, candidates.long(), self._static(some)).logits)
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


def _to_device(device: torch.device, groups: Candidates) -> tuple[Tensor, Tensor, Tensor]:
    users, items, labels = (torch.as_tensor(part, device=device) for part in groups)
    return users.long(), items, labels


def _check_memory(model: RippleModel, weights: Weights, training: TrainingSet) -> None:
    """Room for gradients, Adam's two moments, the best weights, and about ten activations."""
    triples = (1 + model.hops) * model.ripple_size
    cells = triples * training.width + 3 * model.dimensions * (triples + training.width)
    needed = 4 * sum(part.nbytes for part in weights.values()) + 40 * training.sets_per_step * cells
    require_memory(needed, model.name, "Lower `dimensions`, `ripple_size` or `batch_size`.")
