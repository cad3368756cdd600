"""What the words in a column of event types mean."""

import re
from typing import NamedTuple

import numpy as np
import polars as pl

from ripplerec.data.cells import CellError, as_text, distinct, translate
from ripplerec.data.options import ReadOptions
from ripplerec.errors import InputError, suggestion
from ripplerec.io.reading.columns import plain_name
from ripplerec.kernels.csr import Array
from ripplerec.kernels.histories import DISLIKED, LIKED, RETURNED, SEEN


class Meaning(NamedTuple):
    weight: float
    owns: bool = False  # whether the user then has the item
    is_return: bool = False

    @property
    def feedback(self) -> int:
        if self.is_return:
            return RETURNED
        return DISLIKED | SEEN if self.weight < 0 else LIKED * (self.weight > 0) | SEEN * self.owns

    def __str__(self) -> str:
        if self.is_return:
            return "return"
        return "dislike" if self.weight < 0 else f"{self.weight:g}{' (has it)' * self.owns}"


_USUAL = {
    Meaning(0.2): "view pageview pv detail detailview detailpageview viewdetail viewcontent click "
    "select open visit browse",
    Meaning(0.5): "cart addtocart addcart cartadd basket addtobasket bag addtobag checkout "
    "begincheckout initiatecheckout startcheckout checkoutstart wishlist addtowishlist "
    "wishlistadd save bookmark fav favorite favourite share",
    Meaning(1, owns=True): "purchase buy bought order placeorder orderplace ordercomplete "
    "completeorder purchasecomplete checkoutcomplete completecheckout transaction sale sold "
    "payment download install like thumbsup thumbup upvote play stream watch listen read rate "
    "rating review",
    Meaning(0): "impression removefromcart cartremove removefromwishlist remove skip search",
    Meaning(0, is_return=True): "return refund cancel cancellation cancelation chargeback "
    "orderreturn returnorder orderrefund refundorder ordercancel cancelorder "
    "cancelledorder",
    Meaning(-1, owns=True): "dislike hide hidden notinterested thumbsdown thumbdown downvote",
}
_VERBS = {
    "bought": "purchase|buy|bought|order|checkout|transaction|sale|sold|payment",
    "played": "play|stream|listen",
    "watched": "watch",
    "liked": "like|thumb|upvote",
    "read": "^read$",
    "rated": "^rat|review",
    "downloaded": "download",
    "installed": "install",
}
_OBJECTS = ("product", "item")  # "Product Viewed" and "view_item" are views.


def _forms(word: str) -> set[str]:
    """A word with its English endings. Forms that do not exist do no harm."""
    stems = word, word.removesuffix("e"), word + word[-1]
    forms = {stem + ending for stem in stems for ending in ("s", "es", "ed", "ing")}
    # A phrase may have its verb first: "added to cart".
    return forms | {re.sub("^(add|remov|plac|start|complet|return|refund|cancel)e?", r"\1ed", word)}


_WORDS = {word: meaning for meaning, words in _USUAL.items() for word in words.split()}
_ROOTS = {form: word for word in _WORDS for form in _forms(word)} | {w: w for w in _WORDS}


def _root(text: str) -> str:
    """The usual word of which a type is a form, or else the type's plain spelling."""
    name = plain_name(text)
    bare = (name.replace(noun, "", 1) for noun in _OBJECTS)
    return next((_ROOTS[form] for form in (name, *bare) if form in _ROOTS), name)


def _meaning(text: str, options: ReadOptions) -> Meaning | None:
    """A flag covers every form of the word that it names, unless another names this very one."""
    name, root = plain_name(text), _root(text)
    meaning = _WORDS.get(root)
    if meaning and meaning.is_return and options.returns in (None, "ignore"):
        meaning = Meaning(0)
    owns = meaning is not None and meaning.owns
    if options.owned_events:
        owns = root in map(_root, options.owned_events)
    weights = options.event_weights
    given = [x for key, x in weights.items() if plain_name(key) == name]
    given += [x for key, x in weights.items() if _root(key) == root]
    if given or (owns and meaning is None):
        return Meaning(given[0] if given else 1, owns)
    return meaning and meaning._replace(owns=owns)


def has_event_types(column: pl.Series, options: ReadOptions, *ids: pl.Series) -> bool:
    """Whether a column that is just called "type" is about the events.

    A kind of product or of customer has no known word, and is the same in all rows of one id.
    """
    texts = as_text(column)
    if any(_meaning(text, options) for text in distinct(texts)):
        return True

    def varies_within(owners: pl.Series) -> bool:
        pairs = pl.DataFrame({"id": as_text(owners), "type": texts}).drop_nulls().unique()
        return pairs.height > 1.1 * pairs["id"].n_unique()  # A few get reclassified.

    return bool(ids) and all(map(varies_within, ids))


def is_event_word(text: str, options: ReadOptions) -> bool:
    return _meaning(text, options) is not None


def is_click(text: str) -> bool:
    return _root(text) in ("click", "select")


def is_opinion(text: str) -> bool:
    """Whether a type, such as a review, tells that the user has the item without being its sale."""
    return bool(re.search(f"{_VERBS['liked']}|{_VERBS['rated']}", _root(text)))


def are_event_words(cells: pl.Series, options: ReadOptions) -> bool:
    """Whether all values are known types, and they differ in meaning."""
    meanings = {_meaning(text, options) for text in distinct(cells)}
    return None not in meanings and len(meanings) > 1


def return_word(cells: pl.Series) -> str | None:
    """A value such as "cancelled", if there is one."""
    words = (text for text in distinct(cells) if _WORDS.get(_root(text), Meaning(0)).is_return)
    return next(words, None)


def check_type_names(column: pl.Series, options: ReadOptions) -> None:
    """A misspelt type in a flag would silently leave the real one at its default."""
    present = {plain_name(text) for text in distinct(as_text(column))}
    for name in (*options.event_weights, *options.owned_events):
        if plain_name(name) not in present and _root(name) not in _WORDS:
            raise InputError(f"No event has the type {name!r}. {suggestion(name, present)}")


def verb_of(column: pl.Series, options: ReadOptions) -> str | None:
    """What reasons can say that a user did with an item they have, if the types agree on it."""
    meanings = {text: _meaning(text, options) for text in distinct(as_text(column))}
    roots = {_root(text) for text, m in meanings.items() if m and m.owns and m.weight > 0}
    verbs = {
        next((verb for verb, words in _VERBS.items() if re.search(words, root)), None)
        for root in roots
    }
    return verbs.pop() if len(verbs) == 1 else None


def parse_types(column: pl.Series, options: ReadOptions) -> tuple[Array, Array, str]:
    """Each event's weight and feedback, and what each type was taken for, in words."""
    texts = as_text(column)
    meanings = [Meaning(1, owns=True)]  # An event with no type is like one in a log with no types.
    numbers, told = {}, {}
    for text in distinct(texts):
        if not text.strip():
            continue
        if (meaning := _meaning(text, options)) is None:
            problem = "is not a known event type. Weigh it with --event-weight TYPE=X"
            raise CellError(column, texts == text, f"{problem}, or pass --type-col none.")
        numbers[text], told[plain_name(text)] = len(meanings), str(meaning)
        meanings.append(meaning)
    codes = translate(texts, numbers.get, pl.Int32)
    if untyped := codes.null_count():
        codes = codes.fill_null(0)
    words = [f"{name} = {meaning}" for name, meaning in sorted(told.items())]
    words += [f"none ({untyped:,}) = {meanings[0]}"] * bool(untyped)
    weights = np.array([m.weight if m.weight > 0 else 1 for m in meanings], np.float32)
    feedback_bits, rows = np.array([m.feedback for m in meanings], np.uint8), codes.to_numpy()
    return weights[rows], feedback_bits[rows], ", ".join(words)
