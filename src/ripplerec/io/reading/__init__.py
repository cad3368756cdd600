"""Files and tables as people have them, read right or refused with the cause.

`sources` turns any source into a `Table` of raw cells. `logs`, `catalogue`, `knowledge` and
`id_lists` decide what the columns mean, and `assembly` joins them into a `Dataset`. `roles` picks a
log's columns, by their names (`columns`) and their cells (`cell_scores`).
"""

from ripplerec.io.reading.catalogue import Attributes, conform, read_attributes
from ripplerec.io.reading.entry import read
from ripplerec.io.reading.id_lists import read_ids, read_pairs
from ripplerec.io.reading.logs import Log, read_log
from ripplerec.io.reading.sources import Source

__all__ = [
    "Attributes",
    "Log",
    "Source",
    "conform",
    "read",
    "read_attributes",
    "read_ids",
    "read_log",
    "read_pairs",
]
