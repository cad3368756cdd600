"""A knowledge graph, and the links from items to its entities."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from ripplerec.data.cells import parse_ids
from ripplerec.data.options import ReadOptions
from ripplerec.data.triples import Triples
from ripplerec.data.vocabulary import UNKNOWN, Vocabulary
from ripplerec.errors import InputError, counted
from ripplerec.io.reading.columns import columns_hint, spellings
from ripplerec.io.reading.headers import TableSpec
from ripplerec.io.reading.roles import find_roles
from ripplerec.io.reading.sources import Source, open_table
from ripplerec.io.reading.table import Table, samples

TRIPLE = ("head", "relation", "tail")
LINK = ("item", "entity")


@dataclass(frozen=True)
class Knowledge:
    """Triples and links by their outside ids."""

    triples: pl.DataFrame
    entities: Vocabulary
    links: pl.DataFrame | None  # None if an entity with an item's id is that item
    summary: tuple[str, ...]

    def indexed(self, items: Vocabulary) -> Triples:
        relations = Vocabulary.of(self.triples["relation"])
        if self.links is None:
            item, entity = np.arange(len(items), dtype=np.int32), self.entities.index(items.ids)
        else:
            item, entity = (
                items.index(self.links["item"]),
                self.entities.index(self.links["entity"]),
            )
        linked = entity != UNKNOWN
        return Triples(
            self.entities,
            relations,
            self.entities.index(self.triples["head"]),
            relations.index(self.triples["relation"]),
            self.entities.index(self.triples["tail"]),
            item[linked],
            entity[linked],
        )


def read_knowledge(
    kg: Source, links: Source | None, items: Vocabulary, options: ReadOptions
) -> Knowledge:
    table = _read_columns(kg, TRIPLE, "the graph", options)
    ends = [table.frame["head"], table.frame["tail"]]
    if ends[0].dtype != ends[1].dtype:
        ends = [end.cast(pl.String) for end in ends]
    entities = Vocabulary.of(pl.concat(ends))
    summary = [
        f"Read {counted(table.frame.height, 'triple')} from {table.name}, with "
        f"{counted(table.frame['relation'].n_unique(), 'relation')} "
        f"and {len(entities):,} entities.",
        *table.losses(),
    ]
    if links is None and options.numeric_ids.get("item"):
        raise InputError(
            f"The item ids are integers, which can equal ids in {table.name} by accident. Pass "
            "--links FILE (item, entity), or --links same if an entity with an item's id is "
            "that item."
        )
    if links is None or (isinstance(links, str) and links == "same"):
        _require_overlap(items.ids, "the log's items", entities, f"the entities of {table.name}")
        return Knowledge(table.frame, entities, None, tuple(summary))

    pairs = _read_columns(links, LINK, "the links table", options)
    _require_overlap(pairs.frame["item"], f"the items of {pairs.name}", items, "the log's items")
    _require_overlap(
        pairs.frame["entity"], f"the entities of {pairs.name}", entities, "the graph's"
    )
    pairs.drop(entities.index(pairs.frame["entity"]) == UNKNOWN, "whose entity is not in the graph")
    _require_overlap(
        pairs.frame["item"], "the items with an entity in the graph", items, "the log's"
    )
    return Knowledge(table.frame, entities, pairs.frame, (*summary, *pairs.losses()))


def _require_overlap(ids: pl.Series, ours: str, known: Vocabulary, theirs: str) -> None:
    if (known.index(ids) == UNKNOWN).all():
        raise InputError(
            f"No item is linked to the graph: {ours} are like {samples(ids)}, and {theirs} "
            f"are like {samples(known.ids)}. --links takes a file of item, entity."
        )


def _read_columns(source: Source, roles: tuple[str, ...], what: str, options: ReadOptions) -> Table:
    """The distinct, complete rows. Columns go by their names, or else by their order."""
    table = open_table(source, TableSpec(what, spellings(roles, options), "data"), options)
    columns = table.frame.columns
    found = find_roles(columns, roles, options, table.name, strict=False)
    others = [column for column in columns if column not in found.values()]
    if len(found) < len(roles) and len(columns) != len(roles):
        raise InputError(
            f"{table.name} must have the columns {', '.join(roles)}, by name or in that order with "
            f"no others. {columns_hint(columns)}"
        )
    chosen = {role: found.get(role) or others.pop(0) for role in roles}
    with table.locating_errors():
        table.frame = pl.DataFrame({r: parse_ids(table.frame[c]).values for r, c in chosen.items()})
    table.drop(table.frame.select(pl.any_horizontal(pl.all().is_null())).to_series(), "with a gap")
    table.drop(~table.frame.to_struct().is_first_distinct(), "repeated")
    if not table.frame.height:
        raise InputError(f"{table.name} has no complete row of {', '.join(roles)}.")
    return table
