"""What a fit says of the item attributes: which it learns from, and which reasons may name."""

from ripplerec.data.attributes import item_kinds
from ripplerec.data.dataset import Dataset
from ripplerec.data.features import Features
from ripplerec.data.public_attributes import public_noun
from ripplerec.errors import InputError, listed, suggestion

SHOWN = 20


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
    return notes
