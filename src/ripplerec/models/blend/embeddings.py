"""Signals from the items' embeddings."""

import numpy as np

from ripplerec.data.dataset import Dataset
from ripplerec.data.projection import projected
from ripplerec.models.blend.factors import ProfileSimilarity
from ripplerec.models.blend.item_knn import ItemKNN
from ripplerec.models.blend.signal import Signal

TOPIC = "embeddings"
SHARPNESS = 4  # a power of the cosine, so that one near twin outweighs many distant items
BROAD = 32  # leading axes, which tell kinds of item apart


def embedding_signals(data: Dataset, ways: tuple[str, ...]) -> tuple[Signal, ...]:
    """Likeness to the history and to its latest items, and to what spreading finds for it.

    The last smooths a collaborative score over alike items, which reaches those with few likes.
    """
    if (found := projected(data)) is None:
        return ()
    near, size = found.neighbors, found.vectors.shape[1]
    links = near.rows.weighted(near.values.clip(0) ** SHARPNESS)
    bands = np.unique([0, min(BROAD, size), size])
    return (
        ItemKNN(TOPIC, links, ways[:3], share=0.15, onward=True),
        ProfileSimilarity(TOPIC, found.vectors, np.ones(data.n_items, np.float32), bands, ways),
    )
