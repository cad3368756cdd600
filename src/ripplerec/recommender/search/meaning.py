"""Which items mean what a query does, by the model's text embeddings."""

from typing import NamedTuple

import numpy as np

from ripplerec.data.embeddings import Embeddings
from ripplerec.errors import warn
from ripplerec.kernels.csr import Array
from ripplerec.kernels.signs import SignCodes
from ripplerec.state.snapshot import Snapshot

SHORTLIST = 1000  # items whose cosines are computed
MAX_MATCHES = 100
MIN_LIKENESS = 0.38  # Unrelated texts seldom reach it.
# A model cuts gibberish into tokens of a letter or two, and finds those in some odd brand name.
MIN_GARBLED_LIKENESS, LETTERS_PER_TOKEN = 0.48, 2.5
# A match has this share of a leading item's likeness. That is not the best item, or one "couch"
# would hide every sofa.
NEAR_BEST, LEADING = 0.75, 5
# Once one item passes the floor, the shop sells such things, and others need only this share of it.
# Long descriptions hold likeness down, so a product's twins often fall just short.
BESIDE_A_MATCH = 0.9


class Meaning(NamedTuple):
    """A query's vector, beside the items'."""

    embeddings: Embeddings
    signs: SignCodes
    vector: Array
    floor: float  # the least likeness of the best match

    @staticmethod
    def of(snapshot: Snapshot, text: str) -> "Meaning | None":
        """None if the model has no text embeddings, or this machine lacks their encoder."""
        embeddings = snapshot.data.text_embeddings
        if embeddings is None or embeddings.encoder is None:
            return None
        from ripplerec.io.encoder import EncoderMissing, installed_encoder

        try:
            encoder = installed_encoder(embeddings.encoder)
        except EncoderMissing as error:
            warn(f"This search goes by words alone. {error}")
            return None
        fitted = embeddings.fitted
        signs = snapshot.fit.cache.derived("sign codes", fitted, lambda: SignCodes.of(fitted))
        is_garbled = text.isascii() and encoder.n_tokens(text) > max(
            len(text) / LETTERS_PER_TOKEN, 2
        )
        floor = MIN_GARBLED_LIKENESS if is_garbled else MIN_LIKENESS
        return Meaning(embeddings, signs, encoder.query(text), floor)

    def likeness(self, items: Array) -> Array:
        """The cosine, rescaled so that the average item has 0 and the query itself 1.

        Sentence models differ in how alike they find unrelated texts, and so do catalogues.
        """
        n_items = len(self.embeddings.fitted)
        # In a tiny catalogue the matches themselves make up much of the average.
        usual = np.einsum("j,j", self.signs.mean, self.vector) * n_items / (n_items + 10)
        cosines = np.einsum("ij,j->i", self.embeddings.take(items), self.vector)
        return (cosines - usual) / (1 - usual)

    def matches(self, is_allowed: Array) -> Array:
        """The allowed items that are nearest, if they are near at all."""
        later = self.embeddings.later_items
        fitted = self.signs.shortlist(self.vector, SHORTLIST, is_allowed)
        items = np.union1d(fitted, later[is_allowed[later]])
        likeness = self.likeness(items)
        best = np.argsort(-likeness, kind="stable")[:MAX_MATCHES]
        if likeness.max(initial=0) < self.floor:
            return items[:0]
        floor = max(BESIDE_A_MATCH * self.floor, NEAR_BEST * likeness[best[:LEADING][-1]])
        return items[best[likeness[best] >= floor]]
