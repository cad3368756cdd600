"""Rules that are valid and would do nothing. Tomorrow's catalogue may differ, so they are kept."""

from collections.abc import Iterator

from ripplerec.errors import listed
from ripplerec.recommender.catalogue import item_boost, item_indices, matching
from ripplerec.recommender.options import ListOptions
from ripplerec.state.snapshot import Snapshot


def idle_options(snapshot: Snapshot, options: ListOptions) -> Iterator[tuple[str, str]]:
    """The name of each option of a shelf that cannot have its effect now, and why."""
    allowed = item_boost(snapshot, options) > 0
    if not allowed.any():
        yield "where", "No item passes the shelf's filters, so it is empty."
        return
    for name, conditions in {"boost": options.boost, "promote": options.promote}.items():
        for sql in conditions or ():
            if not (matching(snapshot, sql) & allowed).any():
                yield name, f"No item that the shelf may show meets {sql[:200]!r}."
    if options.pin is not None:
        pins = item_indices(snapshot, options.pin)
        if len(barred := pins[~allowed[pins]]):
            ids = listed(snapshot.data.items.ids.gather(barred))
            yield "pin", f"The shelf skips what is retired or filtered out: {ids}."
        if (n_pins := len(set(pins[allowed[pins]]))) > options.k:
            yield "pin", f"There are {n_pins:,} pins, and the shelf has room for {options.k:,}."
