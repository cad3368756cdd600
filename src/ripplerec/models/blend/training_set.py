"""The ranker's training examples: the features of pairs, their labels, and the losses."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ripplerec.kernels.csr import Array, locate, offsets
from ripplerec.kernels.threads import each
from ripplerec.models.blend.ranker import sigmoid

LEVEL = 0.2  # the weight of calibrating a list's scores, beside ordering them


class TrainingSet(NamedTuple):
    """Lists of pairs, none empty. A list is one user's candidates, or one labelled pair."""

    indptr: Array
    crowds: Array  # each list's sampling weight: how many users it stands for
    features: Array  # pairs × features
    liked: Array  # float32, 0 or 1
    offsets: Array  # each pair's log sampling weight, which corrects the sampled softmax

    @staticmethod
    def of_labels(features: Array, labels: Array) -> "TrainingSet":
        ones = np.ones(len(labels), np.float32)
        return TrainingSet(
            np.arange(len(labels) + 1), ones, features.T.copy(), ones * labels, 0 * ones
        )

    @staticmethod
    def joined(parts: Sequence["TrainingSet"]) -> "TrainingSet":
        lengths = np.concatenate([np.diff(part.indptr) for part in parts])
        crowds = np.concatenate([part.crowds for part in parts])
        starts = offsets(np.array([len(part.liked) for part in parts]))
        columns = [np.empty((starts[-1], *first.shape[1:]), np.float32) for first in parts[0][2:]]

        def copy(number: int) -> None:
            for column, values in zip(columns, parts[number][2:], strict=True):
                column[starts[number] : starts[number + 1]] = values

        each(copy, range(len(parts)))
        return TrainingSet(offsets(lengths[lengths > 0]), crowds[lengths > 0], *columns)

    @staticmethod
    def sample(parts: Sequence["TrainingSet"]) -> "TrainingSet":
        """About 2,000 lists, from evenly spaced parts."""
        return TrainingSet.joined(parts[:: sum(part.n_lists for part in parts) // 2000 + 1])

    @property
    def n_lists(self) -> int:
        return len(self.crowds)

    def sample_features(self) -> Array:
        """Features × pairs, for an even sample of the pairs."""
        return self.features[:: len(self.liked) // 20_000 + 1].T.copy()

    def take(self, lists: Array) -> "TrainingSet":
        indptr, places = locate(self.indptr, lists)
        columns = (part.take(np.asarray(places), axis=0) for part in self[2:])
        return TrainingSet(indptr, self.crowds[lists], *columns)

    def label_loss(self, logits: Array) -> tuple[float, Array]:
        """Cross-entropy and its gradient. Its minimum is the calibrated probability."""
        loss = np.logaddexp(0, logits) - self.liked * logits
        return float(loss.mean()), (sigmoid(logits) - self.liked) / np.float32(len(logits))

    def list_loss(self, logits: Array) -> tuple[float, Array]:
        """The cross-entropy of a softmax over each list, and its gradient.

        Scores must compare across users, but a softmax ignores a shift of a whole list. So the
        gradient has a negative binomial term too, which makes exp(logit) sum to the list's likes.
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
