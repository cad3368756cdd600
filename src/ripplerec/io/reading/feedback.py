"""What each event says about its user's taste.

A first log settles the options that say how. Where one of them is None in a later log, the model
was stored without it, and the row counts as if the option were turned off.
"""

import re
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import polars as pl

from ripplerec.data.cells import GAPS, CellError, as_text, translate
from ripplerec.data.options import ReadOptions
from ripplerec.data.vocabulary import UNKNOWN, Vocabulary
from ripplerec.errors import InputError, counted
from ripplerec.io.reading.columns import plain_name
from ripplerec.io.reading.event_types import (
    check_type_names,
    parse_types,
    verb_of,
)
from ripplerec.io.reading.ratings import (
    COUNTS,
    SAMPLE,
    UNJUDGED,
    Scale,
    describes_items,
    infer_scale,
)
from ripplerec.io.reading.table import Table
from ripplerec.kernels.csr import Array
from ripplerec.kernels.histories import DISLIKED, LIKED, RETURNED, SEEN
from ripplerec.kernels.undoing import mark_low_ratings

VIEW_COOLDOWN = 24.0  # hours
OFTEN, OFTEN_SHARE = 10, 0.05  # events of one pair; the share of the rows that such pairs hold
# What the name of a column of quantities says that they are.
_UNITS = re.compile("quantit|qty|unit|piece|pcs")
_PLAYS = re.compile("play|listen|stream|watch|view|visit|click")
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
    """Make `table.frame` the clean log: the parsed `values`, with each row's feedback and weight.

    Rows that say nothing are set aside. Returns the options, with what a `first` log has settled,
    and lines for the summary.
    """
    values, notes = dict(values), []
    if first:
        is_open = "rating" in values and not options.rating_scale and options.min_rating is None
        if is_open and describes_items(values["rating"], values["item"]):
            options = replace(options, rating_scale=UNJUDGED)
            notes.append("Each item has one rating in all its rows, so none is read as a dislike.")
        options = _settled(options, values, plain_name(roles.get("quantity", "")))
    if "type" in roles:
        if first:
            check_type_names(table.frame[roles["type"]], options)
            verb = options.verb or verb_of(table.frame[roles["type"]], options)
            options = replace(options, verb=verb)
        weights, feedback, meanings = parse_types(table.frame[roles["type"]], options)
        values["weight"] = pl.Series(weights)
        notes.append(f"Event types: {meanings}.")
    else:
        feedback = np.full(table.frame.height, LIKED | SEEN, np.uint8)
    if "rating" in values:
        notes += _judge_ratings(feedback, values, options)
    if "quantity" in values:
        _judge_quantities(feedback, values["quantity"].to_numpy(), options)
    if first and options.counts == "weigh":
        notes.append("More of an item, by quantity or by repeats, is a stronger like (--counts).")
    if options.returns == "dislike" and (is_return := feedback == RETURNED).any():
        feedback[is_return] = DISLIKED | SEEN
        notes.append("Negative quantities and returns are dislikes (--returns).")
    if "label" in values:
        feedback[values["label"].to_numpy() == 0] = DISLIKED | SEEN
    table.frame = pl.DataFrame(values | {"feedback": feedback})
    if not feedback.all():
        if "quantity" in values:
            empty = (values["quantity"] <= 0) & (table.frame["feedback"] == 0)
            table.drop(empty, "with a quantity of zero or less")
        table.drop(table.frame["feedback"] == 0, "of a type that weighs nothing")
    if values.keys() & {"quantity", "type"} and (feedback == RETURNED).any():
        notes += _keep_returns(table, first)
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


def _settled(options: ReadOptions, values: dict[str, pl.Series], quantities: str) -> ReadOptions:
    """Decide what the user left open. `quantities` is the plain name of that column, if any."""
    scale = options.rating_scale or infer_scale(values.get("rating", pl.Series(dtype=pl.Float32)))
    if scale not in (UNJUDGED, COUNTS):
        scale = str(Scale.parse(scale))
    cooldown = VIEW_COOLDOWN if options.view_cooldown is None else options.view_cooldown
    if cooldown < 0:
        raise InputError(f"--view-cooldown must be 0 or more hours, not {cooldown:g}.")
    has_negatives = "quantity" in values and bool((values["quantity"] < 0).any())
    is_votes = "basket" not in values and (
        _are_votes(values, bool(_UNITS.search(quantities)))
        if has_negatives
        else quantities == "weight"
    )
    if scale == COUNTS or _PLAYS.search(quantities):
        has_counts = True
    elif "quantity" in values:  # Twelve mugs in an order are no stronger a like than one teapot.
        has_counts = is_votes or not ("basket" in values or has_negatives)
    else:
        has_counts = _has_many_repeats(values)
    return replace(
        options,
        rating_scale=scale,
        returns=options.returns or ("dislike" if is_votes else "cancel"),
        counts=options.counts or ("weigh" if has_counts else "ignore"),
        view_cooldown=cooldown,
    )


def _has_many_repeats(values: dict[str, pl.Series]) -> bool:
    """Whether a log has a row for each play or the like, and not just some stray duplicates."""
    rows = pl.DataFrame({role: values[role] for role in ("user", "item")}).head(SAMPLE)
    counts = rows.drop_nulls().group_by("user", "item").len()["len"]
    return bool(counts.filter(counts >= OFTEN).sum() > OFTEN_SHARE * len(rows))


def _are_votes(values: dict[str, pl.Series], are_units: bool) -> bool:
    """Whether negative quantities are thumbs down. Most returns have a purchase to go with."""
    if are_units and "time" in values:  # A short export may lack the purchases.
        return False
    pairs, quantities = pl.DataFrame({r: values[r] for r in ("user", "item")}), values["quantity"]
    negative = pairs.filter(quantities < 0).head(SAMPLE).unique()
    matched = (
        pairs.filter(quantities > 0).join(negative, on=["user", "item"], how="semi").n_unique()
    )
    return not matched if are_units else 2 * matched < len(negative)


def _judge_ratings(
    feedback: Array, values: dict[str, pl.Series], options: ReadOptions
) -> list[str]:
    """Correct the feedback in place, and blank the ratings that stand for "not rated"."""
    ratings, lowest = values["rating"].to_numpy(), options.min_rating
    if lowest is not None:
        below = (ratings < np.float32(lowest)) & (feedback != RETURNED)
        feedback[below] = feedback[below] & DISLIKED | SEEN
    if options.rating_scale is None or options.rating_scale == UNJUDGED:
        return []
    if options.rating_scale == COUNTS:
        values.setdefault("quantity", values["rating"].set(values["rating"] <= 0, None))
        middle, told = 0.0, "The ratings are read as counts"
    else:
        scale = Scale.parse(options.rating_scale)
        middle, told = scale.middle, f"Ratings run from {scale.low:g} to {scale.high:g}"
        if scale.low > 0 and (unrated := values["rating"] == 0).any():
            values["rating"] = values["rating"].set(unrated, None)
            ratings, told = values["rating"].to_numpy(), f"{told}, and 0 is no rating"

    lowest = middle if lowest is None else lowest
    if "label" in values:  # A label has the last word.
        ratings = np.where(values["label"].to_numpy() == 1, np.nan, ratings)
    mark_low_ratings(feedback, ratings, *np.array([lowest, middle], np.float32))
    verdict = "is a dislike" if lowest <= middle else "is no like"
    return [f"{told} (--rating-scale). One below {lowest:g} {verdict}."]


def _judge_quantities(feedback: Array, quantities: Array, options: ReadOptions) -> None:
    """A purchase of less than nothing is a return. Any other row of nothing says nothing."""
    rows = np.flatnonzero(quantities <= 0)
    rows = rows[feedback[rows] & (DISLIKED | RETURNED) == 0]
    is_return = (quantities[rows] < 0) & (feedback[rows] & SEEN > 0)
    feedback[rows] = RETURNED * is_return * (options.returns in ("cancel", "dislike"))


def _keep_returns(table: Table, first: bool) -> list[str]:
    """Set aside the returns that can have no purchase: a guest's, or a line such as a discount."""
    is_return = table.frame["feedback"] == RETURNED
    useless = is_return & table.frame["user"].is_null()
    if first:
        useless |= _stray_returns(table.frame)
    table.drop(useless, "sent back with no purchase to cancel")
    kept = int((is_return & ~useless).sum())
    return [f"Kept {counted(kept, 'return')}, to cancel what was bought (--returns)."] * bool(kept)


def without_stray_returns(log: pl.DataFrame, known: Vocabulary) -> pl.DataFrame:
    """A later log without the returns that a first would lose: none may bring in a new item."""
    if RETURNED not in log["feedback"].to_numpy():
        return log
    return log.filter(~_stray_returns(log) | pl.Series(known.index(log["item"]) != UNKNOWN))


def _stray_returns(log: pl.DataFrame) -> pl.Series:
    """Which rows of a clean log are returns of an item that no other kind of row names."""
    is_return, items = log["feedback"] == RETURNED, log["item"]
    return is_return & ~items.is_in(items.filter(~is_return).unique().implode())
