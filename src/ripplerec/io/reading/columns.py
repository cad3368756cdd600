"""How well a column's name fits each role."""

import re
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache

import numpy as np

from ripplerec.data.cells import shown
from ripplerec.data.events import OPTIONAL
from ripplerec.data.options import ReadOptions

RECBOLE_TYPE = re.compile(r":(token|token_seq|float|float_seq)$")
UNNAMED = re.compile(r"column_\d+")

# How much a name says for a role.
USUAL = 3.0  # sku
QUALIFIED = 2.4  # lineitem_sku
RARE = 2.0  # listing_id
PREFIXED = 1.4  # parent_sku, with any word in front
STAND_IN = 1.2  # item_name for the item
VAGUE = 0.5  # id: it counts only where the cells bear it out

_ID = "id ids no nr num number code key idx uuid md5 ref reference"
_LINE = "lineitem line orderline orderitem item product"
_DEED = "order sale sales purchase event transaction invoice review rating interaction"
_PERSON = "customer user buyer billing billto contact client"
_USERS = "user customer cust member shopper buyer reviewer"
_ITEMS = "item product movie article artist book song track video game"
_ORDERS = "basket invoice order transaction receipt"


def _words(text: str) -> set[str]:
    return set(text.split())


def _pairs(firsts: str | Iterable[str], seconds: str | Iterable[str]) -> set[str]:
    heads, tails = (_words(x) if isinstance(x, str) else set(x) for x in (firsts, seconds))
    return {head + tail for head in heads for tail in tails}


def _ids(nouns: str) -> set[str]:
    return _words(nouns) | _pairs(nouns, _ID) | _pairs("id", nouns)


_CLOCK = "time timestamp date datetime ts"
_TIMES = _words(f"{_CLOCK} unixtime createdat orderedat purchasedat")
_TITLES = _pairs("item product", "name title") | _pairs("movie book", "title")
_ITEM_CODES = _words("sku stockcode asin isbn")
# Names that still tell a role with an unknown word in front: amazon-order-id.
_SUFFIXES = {
    "user": _pairs(_USERS, "id"),
    "session": {"sessionid"},
    "item": _pairs("item product", "id") | _ITEM_CODES,
    "time": _pairs("order purchase transaction event", _TIMES),
    "basket": _pairs(_ORDERS, "id number reference"),
}
_KINDS = ("type", "kind", "status", "state")  # Document Type may tell sales from returns.
_OTHER_ROW = re.compile(r"(?i)(first|last|next|prev|original|related|recommended)")
_NAMES: dict[str, dict[float, set[str]]] = {
    "user": {
        USUAL: _ids(_USERS) | {"uid", "users"},
        QUALIFIED: _ids("client visitor"),
        RARE: _ids("account person reader listener viewer profile")
        | _pairs(["", *_words(_PERSON)], "email emailaddress username")
        | _words("distinctid u"),
        STAND_IN: _pairs("customer buyer", "name"),
        1.0: _ids("session"),
    },
    "session": {
        USUAL: _ids("session") | _pairs("visit", _ID),
        RARE: _pairs("anonymous anon cookie pseudo userpseudo guest", "id token"),
        VAGUE: _ids("visitor") | _pairs("client device distinct browser", "id"),
    },
    "item": {
        USUAL: _ids(_ITEMS) | _ITEM_CODES | {"items", "iid"},
        QUALIFIED: _pairs(f"{_LINE} variant seller", "sku productid product") | {"products"},
        RARE: _ids("film content business venue recipe anime app course listing variant prod")
        | _words("ean upc gtin i"),
        STAND_IN: _TITLES | _pairs("lineitem", "name title") | {"title"},
    },
    "time": {
        USUAL: _TIMES | _pairs(_DEED, _CLOCK) | _pairs(_CLOCK, "ms utc"),
        QUALIFIED: _pairs(_DEED, _TIMES | _pairs(_TIMES, "utc gmt"))
        | _pairs("created creation", _CLOCK)
        | _pairs("date", "created order ordered placed")
        | _words("createdon placedat createdatutc"),
        RARE: _words("created when day tdat unixreviewtime ratedat occurredat"),
        STAND_IN: _pairs("paid added sold", "at on date") | _pairs("date", "paid added sold"),
    },
    "sequence": {USUAL: _pairs("sequence seq step", ["", "no", "nr", "num", "number", "index"])},
    "rating": {
        USUAL: _words("rating ratings stars bookrating userrating"),
        QUALIFIED: _pairs("star review", "rating") | _words("reviewscore"),
        RARE: _words("score overall rate"),
    },
    "label": {USUAL: _words("label"), RARE: _words("liked like clicked")},
    "quantity": {
        USUAL: _words("quantity qty plays playcount"),
        QUALIFIED: _pairs(f"{_LINE} order ordered", "quantity qty")
        | _pairs("quantity qty units", "ordered purchased sold"),
        RARE: _words("weight count units listens"),
        STAND_IN: _pairs("quantity qty", "shipped invoiced"),
    },
    "basket": {
        USUAL: _ids(_ORDERS) - {"order"},
        RARE: _ids("cart") - {"cart"} | {"order"},
        VAGUE: _words("name id number no ref reference document"),
    },
    "type": {
        USUAL: _words("event action behavior behaviour")
        | _pairs("event action behavior behaviour interaction", "type"),
        RARE: _words("type eventname interaction activity"),
    },
    "name": {
        USUAL: _TITLES | {"title"},
        QUALIFIED: _pairs("lineitem", "name title") | {"name"},
        RARE: _pairs(["", "product", "item"], "description"),
        VAGUE: _words("item product"),
    },
    "event_id": {USUAL: _words("eventid")},
    "revenue": {USUAL: _pairs(_LINE, "revenue"), QUALIFIED: {"revenue"}},
    "request_id": {USUAL: {"requestid"}},
    "head": {USUAL: _ids("head subject source src from h s") | {"headentity", "entity1"}},
    "relation": {
        USUAL: _ids("relation predicate rel relationship r p") | {"edge"},
        RARE: {"type", "label"},
    },
    "tail": {USUAL: _ids("tail object target dst to t o") | {"tailentity", "entity2"}},
    "entity": {USUAL: _ids("entity node kg"), RARE: {"uri", "mid"}},
}
EVENT_ROLES = tuple(role for role in _NAMES if role not in ("head", "relation", "tail", "entity"))
# The roles that are plain numbers about one line. A new one needs only its names and its field.
AMOUNTS = tuple(
    role
    for role in EVENT_ROLES
    if role == "revenue" or (role in OPTIONAL and OPTIONAL[role][0] is np.float32)
)
# What the fields of a record can be. A product's `rating` is not the event's.
_RECORDS = dict.fromkeys(_words(_USERS), ("user", "session"))
_RECORDS |= dict.fromkeys(("product", "variant"), ("item", "name", "quantity"))  # type: ignore[arg-type]


@lru_cache(maxsize=4096)
def plain_name(name: str) -> str:
    """A name without what varies between exports: "Customer ID" and "customer_id" are one."""
    name = RECBOLE_TYPE.sub("", name.strip())
    return re.sub(r"(?<=.)\(.*\)$|[\W_]", "", name.casefold())


@lru_cache(maxsize=4096)
def name_fits(name: str) -> dict[str, float]:
    """How much a name says for each role that it fits at all."""
    *records, field = [plain_name(part) for part in re.split(r"[./]", name)]
    record = records[-1].removesuffix("s") if records else ""
    words = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", name)
    endings = {"".join(words[start:]).lower() for start in range(1, len(words))}
    if _OTHER_ROW.match(name):
        endings.clear()
    fits = {}
    for role in _NAMES:
        scores = _scores(role)
        fit = scores.get(plain_name(name), PREFIXED * bool(endings & _SUFFIXES.get(role, set())))
        if records:  # A field of a record: `customer.id`, `properties.sku`.
            alone = scores.get(field, 0) * (role in _RECORDS.get(record, (role,)))
            fit = max(fit, max(scores.get(record + field, 0), alone) * 0.95 ** len(records))
        if fit:
            fits[role] = fit
    if not fits and field.endswith(_KINDS):
        fits["type"] = VAGUE
    return fits


@cache
def _scores(role: str) -> dict[str, float]:
    return {name: score for score, names in sorted(_NAMES[role].items()) for name in names}


def named_column(role: str, options: ReadOptions) -> str | None:
    return getattr(options, f"{role}_col", None)


def is_none(name: str) -> bool:
    """Whether a flag says that there is no such column."""
    return name.lower() in ("", "none")


def spellings(roles: Sequence[str], options: ReadOptions) -> frozenset[str]:
    """The plain names that give away a column of one of these roles."""
    given = {plain_name(name) for role in roles if (name := named_column(role, options))}
    usual = _telling_names(tuple(roles))
    return usual if given <= usual else usual | given


@cache
def _telling_names(roles: tuple[str, ...]) -> frozenset[str]:
    return frozenset(n for role in roles for n, score in _scores(role).items() if score > VAGUE)


def is_called(column: str, name: str) -> bool:
    """Whether a user may mean this column by `name`. A field needs no `record.` in front."""
    return plain_name(name) in (plain_name(column), plain_name(column.rpartition(".")[2]))


def find_column(name: str, columns: Sequence[str]) -> str | None:
    """The column that a user means by `name`."""
    if name in columns:
        return name
    whole = next((column for column in columns if plain_name(column) == plain_name(name)), None)
    return whole or next((column for column in columns if is_called(column, name)), None)


def columns_hint(columns: Sequence[str]) -> str:
    more = ", ..." if len(columns) > 20 else ""
    return f"Its columns are: {', '.join(map(shown, columns[:20])) or 'none'}{more}."
