"""A knowledge graph as it was read."""

from dataclasses import dataclass

from ripplerec.data.vocabulary import Vocabulary
from ripplerec.kernels.csr import Array
from ripplerec.saved import saved


@saved("triples")
@dataclass(frozen=True, eq=False)
class Triples:
    """Distinct (head, relation, tail) triples, and the links from items to entities."""

    entities: Vocabulary
    relations: Vocabulary
    head: Array  # int32 entity
    relation: Array  # int32
    tail: Array  # int32 entity
    linked_item: Array  # int32 item; an item may have several links, or none
    linked_entity: Array  # int32 entity
