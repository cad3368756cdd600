"""The ranker's training loop."""

from collections.abc import Iterator

import numpy as np

from ripplerec.models.blend.ranker import Adam, MLPRanker
from ripplerec.models.blend.training_set import TrainingSet

RATE = 0.01
LISTS_A_STEP = 64
LABELS_A_STEP = 256
FEWEST_STEPS = 40  # in an epoch
# The weight decay is DECAY with USUAL_LIKES to learn from. Fewer overfit, and get much more.
DECAY, USUAL_LIKES, DECAY_BOUNDS = 0.2, 30_000, (0.1, 2)


def train(
    examples: TrainingSet, labelled: bool, hidden: int, epochs: int, rng: np.random.Generator
) -> Iterator[tuple[int, float, MLPRanker]]:
    """After each epoch: the steps so far, the epoch's mean loss, and the network."""
    sample = examples.sample_features()
    means, scales = sample.mean(axis=1), sample.std(axis=1) + np.float32(0.05)
    # With many lists, larger batches learn as well, and are quicker.
    size = LABELS_A_STEP if labelled else max(LISTS_A_STEP, round(0.9 * examples.n_lists**0.5))
    steps = min(max(examples.n_lists // size, FEWEST_STEPS), examples.n_lists)
    decay = float(np.clip(DECAY * (USUAL_LIKES / examples.liked.sum()) ** 1.5, *DECAY_BOUNDS))
    decay = min(decay, DECAY) if labelled else decay  # More would flatten the probabilities.
    network = MLPRanker.random([len(means), hidden, hidden // 2], rng)
    adam = Adam([*network.weights, *network.biases], steps * epochs, RATE)
    for _ in range(epochs):
        loss = 0.0
        for lists in np.array_split(rng.permutation(examples.n_lists), steps):
            batch = examples.take(lists)
            features = batch.features
            features -= means
            features /= scales
            loss_of = batch.label_loss if labelled else batch.list_loss
            batch_loss, gradients = network.gradients((features.T, loss_of))
            adam.step(gradients, network.weights, decay)
            loss += batch_loss
        yield adam.done, loss / steps, network.after(np.diag(1 / scales), -means / scales)
