"""What each event says about its user's taste."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from ripplerec.data.cells import GAPS, CellError, as_text, distinct, translate
from ripplerec.data.events import DISLIKED, LIKED, SEEN
from ripplerec.data.options import ReadOptions
from ripplerec.data.reading.columns import plain
from ripplerec.data.reading.table import Table
from ripplerec.errors import InputError, suggestion
from ripplerec.kernels.rows import Array

# The usual event types: their weight, and whether the user then has the item.
_USUAL = {
    "view viewed pageview pv viewitem productview detail click clicked open visit": (0.2, False),
    "cart addtocart addcart addedtocart basket addtobasket checkout begincheckout": (0.5, False),
    "wishlist addtowishlist save saved bookmark fav favorite favourite share": (0.5, False),
    "purchase purchased buy bought order ordered transaction sale download install": (1.0, True),
    "like liked play played watch watched listen read rate rated rating review": (1.0, True),
    "impression removefromcart remove return returned refund cancel skip search": (0.0, False),
    "dislike disliked hide notinterested": (-1.0, True),
}
USUAL_TYPES = {word: meaning for words, meaning in _USUAL.items() for word in words.split()}
_LABELS = {
    **dict.fromkeys(("1", "1.0", "1,0", "+1", "true", "yes"), 1),
    **dict.fromkeys(("0", "0.0", "0,0", "-1", "-1.0", "false", "no"), 0),
}


def read_feedback(
    table: Table,
    values: dict[str, pl.Series],
    roles: Mapping[str, str],
    options: ReadOptions,
    first: bool,
) -> tuple[ReadOptions, list[str]]:
    """Make `table.frame` the clean log: the parsed `values`, with each row's stance and weight.

    Rows that say nothing are set aside. Returns the options, with what a `first` log has settled,
    and lines for the summary.
    """
    notes = []
    if "type" in roles:
        if first:
            check_type_names(table.frame[roles["type"]], options)
        weights, stance, meanings = parse_types(table.frame[roles["type"]], options)
        values = values | {"weight": pl.Series(weights)}
        notes.append(f"Event types: {meanings}.")
    else:
        stance = np.full(table.frame.height, LIKED | SEEN, np.uint8)
    stance = judge(stance, values, options.min_rating)
    table.frame = pl.DataFrame(values | {"stance": stance})
    if not stance.all():
        if "quantity" in values:
            returned = (values["quantity"] <= 0) & (table.frame["stance"] == 0)
            table.drop(returned, "with a quantity of zero or less")
        table.drop(table.frame["stance"] == 0, "of a type that weighs nothing")
    return options, notes


def parse_labels(column: pl.Series) -> pl.Series:
    def label(text: str) -> int | None:
        word = text.strip().lower()
        if word not in _LABELS and word not in GAPS:
            problem = "is not a label, 1 or 0. For ratings, pass --rating-col."
            raise CellError(column, texts == text, problem)
        return _LABELS.get(word)

    texts = as_text(column)
    return translate(texts, label, pl.Int8)


def has_event_types(column: pl.Series, options: ReadOptions, *ids: pl.Series) -> bool:
    """Whether any value is a known type. A column called "type" may hold kinds of product."""
    meanings = _meanings(options)
    return any(plain(text) in meanings for text in distinct(as_text(column)))


def _meanings(options: ReadOptions) -> dict[str, tuple[float, bool]]:
    if not options.event_weights and not options.owned_events:
        return USUAL_TYPES
    owned = {plain(name) for name in options.owned_events}
    weights = dict.fromkeys(owned, 1.0) | {name: x for name, (x, _) in USUAL_TYPES.items()}
    weights |= {plain(name): weight for name, weight in options.event_weights.items()}
    owned = owned or {name for name, (_, has) in USUAL_TYPES.items() if has}
    return {name: (weight, name in owned) for name, weight in weights.items()}


def check_type_names(column: pl.Series, options: ReadOptions) -> None:
    """A misspelt type in a flag would silently leave the real one at its default."""
    present = {plain(text) for text in distinct(as_text(column))}
    for name in (*options.event_weights, *options.owned_events):
        if plain(name) not in present and plain(name) not in USUAL_TYPES:
            raise InputError(f"No event has the type {name!r}. {suggestion(name, present)}")


def parse_types(column: pl.Series, options: ReadOptions) -> tuple[Array, Array, str]:
    """Each event's weight and stance, and what each type was taken for, in words."""
    meanings, texts = _meanings(options), as_text(column)
    # An event with no type is like one in a log that has no types.
    weights, stances, told = [1.0], [LIKED | SEEN], {}
    numbers = {}
    for text in distinct(texts):
        if not text.strip():
            continue
        if plain(text) not in meanings:
            problem = "is not a known event type. Weigh it with --event-weight TYPE=X"
            raise CellError(column, texts == text, f"{problem}, or pass --type-col none.")
        weight, has = meanings[plain(text)]
        numbers[text] = len(weights)
        weights.append(weight if weight > 0 else 1.0)
        stances.append(DISLIKED | SEEN if weight < 0 else LIKED * (weight > 0) | SEEN * has)
        told[plain(text)] = "dislike" if weight < 0 else f"{weight:g}{' (has it)' * has}"
    codes = translate(texts, numbers.get, pl.Int32)
    rows = (codes.fill_null(0) if codes.has_nulls() else codes).to_numpy()
    words = ", ".join(f"{name} = {meaning}" for name, meaning in sorted(told.items()))
    return np.array(weights, np.float32)[rows], np.array(stances, np.uint8)[rows], words


def judge(stance: Array, values: dict[str, pl.Series], min_rating: float | None) -> Array:
    """Correct the stances by quantity, rating and label, of which the last has the last word."""
    if "rating" in values and min_rating is not None:
        low = values["rating"].to_numpy() < np.float32(min_rating)
        stance[low] = stance[low] & DISLIKED | SEEN
    if "quantity" in values:
        stance[(values["quantity"].to_numpy() <= 0) & (stance & DISLIKED == 0)] = 0
    if "label" in values:
        stance[values["label"].to_numpy() == 0] = DISLIKED | SEEN
    return stance
