"""What the network learns from: described pairs, and whether each turned out to be liked."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ripplerec.kernels.csr import Array, locate, offsets
from ripplerec.models.blend.ranker import sigmoid

LEVEL = 0.2  # how much a list's level counts beside its order


class TrainingSet(NamedTuple):
    """Lists of pairs, none empty. A list is one user's candidates, or one labelled pair."""

    indptr: Array
    crowds: Array  # for each list, how many users it stands for
    features: Array  # pairs × features
    liked: Array  # float32, 0 or 1
    offsets: Array  # for each pair, the log of how many pairs it stands for

    @staticmethod
    def of_labels(features: Array, labels: Array) -> "TrainingSet":
        ones = np.ones(len(labels), np.float32)
        return TrainingSet(
            np.arange(len(labels) + 1), ones, features.T.copy(), ones * labels, 0 * ones
        )

    @staticmethod
    def stack(parts: Sequence["TrainingSet"]) -> "TrainingSet":
        indptrs, *columns = zip(*parts, strict=True)
        lengths = np.concatenate([np.diff(indptr) for indptr in indptrs])
        crowds, *of_pairs = map(np.concatenate, columns)
        return TrainingSet(offsets(lengths[lengths > 0]), crowds[lengths > 0], *of_pairs)

    @property
    def n_lists(self) -> int:
        return len(self.crowds)

    def sample_features(self) -> Array:
        """Features × pairs, for an even sample of the pairs."""
        return self.features[:: len(self.liked) // 20_000 + 1].T.copy()

    def take(self, lists: Array) -> "TrainingSet":
        indptr, places = locate(self.indptr, lists)
        return TrainingSet(indptr, self.crowds[lists], *(part[places] for part in self[2:]))

    def label_loss(self, logits: Array) -> tuple[float, Array]:
        """Cross-entropy and its gradient. Its minimum is the calibrated probability."""
        loss = np.logaddexp(0, logits) - self.liked * logits
        return float(loss.mean()), (sigmoid(logits) - self.liked) / np.float32(len(logits))

    def list_loss(self, logits: Array) -> tuple[float, Array]:
        """The cross-entropy of a softmax over each list, and its gradient.

        A softmax leaves each list's level free. So the gradient also has a negative binomial term,
        which makes exp(logit) add up to the number of likes, and lets users be compared.
        """
        starts, lengths = self.indptr[:-1], np.diff(self.indptr)
        logits = logits + self.offsets
        peaks = np.maximum.reduceat(logits, starts)
        shares = np.exp(np.maximum(logits - np.repeat(peaks, lengths), -40))
        totals = np.add.reduceat(shares, starts)
        shares /= np.repeat(totals, lengths)
        found, expected = np.add.reduceat(self.liked, starts), totals * np.exp(peaks.clip(-30, 30))
        # A busy user's likes count for less each, as in recall and NDCG.
        weights = 1 / np.sqrt(np.maximum(found, 1))
        excess = LEVEL * self.crowds * (expected - found) / (1 + expected)
        likes = self.liked * np.repeat(weights, lengths)
        gradient = shares * np.repeat(weights * found + excess, lengths) - likes
        loss = -(likes @ np.log(shares)) / max(likes.sum(), 1)
        return float(loss), gradient / np.float32(len(starts))
