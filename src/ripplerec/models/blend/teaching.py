"""Training networks on lessons."""

from collections.abc import Callable

import numpy as np

from ripplerec.models.blend.lessons import Lessons
from ripplerec.models.blend.network import Adam, Network

BATCH_PAIRS = 3000
LABEL_BATCH = 256
CHECKS = 8


def train(
    lessons: Lessons,
    labelled: bool,
    hidden: int,
    epochs: int,
    rng: np.random.Generator,
    check: Callable[[int, float, Network], None] | None = None,
) -> Network:
    """`check(step, loss, network)` is called now and then, and at the end."""
    sample = lessons.features[:: len(lessons.liked) // 100_000 + 1]
    means, scales = sample.mean(axis=0), sample.std(axis=0) + np.float32(0.05)
    size = LABEL_BATCH if labelled else 64
    size = min(size, lessons.n_lists // 16 + 1)
    order = np.concatenate([rng.permutation(lessons.n_lists) for _ in range(epochs)])
    batches = np.array_split(order, len(order) // size)
    network = Network.random([len(means), hidden], rng)
    adam = Adam(network, len(batches))
    for stretch in np.array_split(np.arange(len(batches)), min(CHECKS, len(batches))):
        losses = []
        for step in stretch:
            batch = lessons.take(batches[step])
            features = (batch.features - means) / scales
            losses.append(
                adam.step((features.T, batch.label_loss if labelled else batch.list_loss))
            )
        if check:
            check(adam.done, float(np.mean(losses)), network.reading_raw(means, scales))
    return network.reading_raw(means, scales)
