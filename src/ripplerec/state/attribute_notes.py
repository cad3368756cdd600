"""What a fit says of the item attributes: which it learns from, and which reasons may name."""

from ripplerec.data.attributes import item_kinds
from ripplerec.data.dataset import Dataset
from ripplerec.data.embeddings import TEXT
from ripplerec.data.features import Features, TokenEncoder
from ripplerec.data.projection import projected
from ripplerec.data.public_attributes import public_noun
from ripplerec.errors import InputError, listed, suggestion
from ripplerec.io.encoder import SUGGESTED

SHOWN = 20
# Embeddings are suggested where this share of so many items have fewer likes than this.
SPARSE_SHARE, FEWEST_ITEMS, FEW_LIKES = 0.25, 500, 20


def attribute_notes(data: Dataset, features: Features) -> list[str]:
    """Also refuses a misspelt public attribute, which would silently stay private."""
    relations = [] if data.triples is None else [*map(str, data.triples.relations.ids)]
    columns = [] if data.item_attributes is None else data.item_attributes.columns
    known = {"all", "none", *map(str.lower, columns + relations)}
    for name in data.options.public_attributes:
        if name.lower() not in known:
            advice = suggestion(name, columns + relations)
            raise InputError(f"--public-attribute: no attribute or relation is {name!r}. {advice}")

    notes, kinds = [], item_kinds(data)
    if unused := [name for name in kinds if name not in features.encoders]:
        notes.append(
            "These attributes do not predict what users choose, so they serve only for filtering: "
            f"{listed(unused, SHOWN)}. --feature COLUMN learns from one all the same."
        )
    learned = [name for name in kinds if name in features.encoders] + relations
    if public := [name for name in learned if public_noun(name, data.options)]:
        notes.append(
            f"Reasons may name {listed(public, SHOWN)}, and no other attribute. "
            "--public-attribute NAME adds one."
        )
    return notes + _embedding_notes(data, features)


def _embedding_notes(data: Dataset, features: Features) -> list[str]:
    used = found.projection.weights if (found := projected(data)) else {}
    notes = [
        "The text's embeddings do not predict what users choose, so they serve only for search."
        if name == TEXT
        else f"The vectors in {name!r} do not predict what users choose, so they are not used. "
        "--feature COLUMN learns from them all the same."
        for name in data.embeddings
        if name not in used
    ]
    has_telling_words = any(
        isinstance(encoder, TokenEncoder) and encoder.kind == "text"
        for encoder in features.encoders.values()
    )
    sparse = float((data.item_degrees < FEW_LIKES).mean())
    is_sparse = data.n_items >= FEWEST_ITEMS and sparse >= SPARSE_SHARE
    if has_telling_words and is_sparse and not data.embeddings:
        notes.append(
            f"The items' words predict what users choose, and {sparse:.0%} of items have under "
            f"{FEW_LIKES} likes, so embeddings would probably help. --embed {SUGGESTED} downloads "
            "a small model for English."
        )
    return notes
