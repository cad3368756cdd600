"""Which column plays which role, going by its name."""

import re
from collections.abc import Mapping, Sequence
from functools import cache, lru_cache

from ripplerec.data.cells import shown
from ripplerec.data.options import FLAGS, ReadOptions
from ripplerec.errors import InputError

RECBOLE_TYPE = re.compile(r":(token|token_seq|float|float_seq)$")
UNNAMED = re.compile(r"column_\d+")


def _ids(nouns: str) -> set[str]:
    endings = ("", "id", "ids", "no", "nr", "num", "number", "code", "key", "idx", "uuid", "md5")
    return {noun + ending for noun in nouns.split() for ending in endings}


def _words(text: str) -> set[str]:
    return set(text.split())


# For each role, its usual names, and then those that count only if none of the usual is there.
NAMES: dict[str, tuple[set[str], set[str]]] = {
    "user": (
        _ids("user customer cust client visitor member shopper buyer reviewer") | {"uid", "users"},
        _ids("account person reader listener viewer profile session")
        | _words("username customername email customeremail u"),
    ),
    "item": (
        _ids("item product movie article artist book song track video game")
        | _words("items iid sku stockcode asin isbn"),
        _ids("film content business venue recipe anime app course listing variant prod")
        | _words("title itemname productname ean upc i"),
    ),
    "time": (
        _words("time timestamp date datetime ts unixtime eventtime eventdate eventtimestamp")
        | _words("invoicedate orderdate ordertime purchasedate transactiondate ratingtime")
        | _words("createdat orderedat purchasedat timestampms timems"),
        _words("created when day tdat unixreviewtime reviewdate saledate ratedat occurredat"),
    ),
    "rating": (_words("rating ratings stars bookrating userrating"), _words("score overall rate")),
    "label": (_words("label"), _words("liked like clicked")),
    "quantity": (
        _words("quantity qty plays playcount"),
        _words("weight count units listens"),
    ),
    "basket": (
        _ids("basket invoice order transaction receipt") - {"order"},
        _ids("cart session") - {"cart"} | {"order"},
    ),
    "type": (
        _words("eventtype event action actiontype behavior behaviour behaviortype interactiontype"),
        _words("type eventname interaction activity"),
    ),
    "name": (
        _words("itemname productname title movietitle booktitle producttitle itemtitle"),
        _words("name description productdescription itemdescription"),
    ),
    "event_id": (_words("eventid"), set()),
    "head": (_ids("head subject source src from h s") | {"headentity", "entity1"}, set()),
    "relation": (_ids("relation predicate rel relationship r p") | {"edge"}, {"type", "label"}),
    "tail": (_ids("tail object target dst to t o") | {"tailentity", "entity2"}, set()),
    "entity": (_ids("entity node kg"), {"uri", "mid"}),
}
EVENT_ROLES = tuple(NAMES)[:10]


@lru_cache(maxsize=1024)
def plain(name: str) -> str:
    """A name without what varies between exports: "Customer ID" and "customer_id" are one."""
    name = RECBOLE_TYPE.sub("", name.strip())
    return re.sub(r"(?<=.)\(.*\)$|[\W_]", "", name.casefold())


def flagged(role: str, options: ReadOptions) -> str | None:
    return getattr(options, f"{role}_col", None)


def is_none(name: str) -> bool:
    """Whether a flag says that there is no such column."""
    return name.lower() in ("", "none")


def spellings(roles: Sequence[str], options: ReadOptions) -> frozenset[str]:
    """Every plain name by which a column of one of these roles may go."""
    given = {plain(name) for role in roles if (name := flagged(role, options))}
    return _usual_names(tuple(roles)) | given


@cache
def _usual_names(roles: tuple[str, ...]) -> frozenset[str]:
    return frozenset().union(*(names for role in roles for names in NAMES[role]))


def find_column(name: str, columns: Sequence[str]) -> str | None:
    """The column that a user means by `name`."""
    if name in columns:
        return name
    return next((column for column in columns if plain(column) == plain(name)), None)


def find_roles(
    columns: Sequence[str], roles: Sequence[str], options: ReadOptions, source: str, *, strict: bool
) -> dict[str, str]:
    """The column of each role that has one.

    Unless `strict`, a column that the options name may be absent, as it is in an update that
    uses plain names.
    """
    found: dict[str, str] = {}
    open_roles = []
    for role in roles:
        name = flagged(role, options)
        if name is not None and (column := find_column(name, columns)):
            found[role] = column
        elif name is not None and is_none(name):
            continue
        elif name is None or not strict or role == "name":  # The items table may hold the names.
            open_roles.append(role)
        else:
            raise InputError(
                f"{source} has no column {shown(name)} (--{role}-col). {listing(columns)}"
            )
    for role in open_roles:
        free = [column for column in columns if column not in found.values()]
        usual, rare = ([c for c in free if plain(c) in names] for names in NAMES[role])
        fitting = usual or rare
        if len(fitting) > 1 and role != "name":
            flag = FLAGS.get(f"{role}_col")
            raise InputError(
                f"{source}: both {shown(fitting[0])} and {shown(fitting[1])} could be the {role} "
                f"column. {f'Choose one with {flag}.' if flag else 'Rename one of them.'}"
            )
        if fitting:
            found[role] = fitting[0]
    return {role: found[role] for role in roles if role in found}


def require_roles(
    found: Mapping[str, str], roles: Sequence[str], columns: Sequence[str], source: str
) -> None:
    for role in roles:
        if role not in found:
            raise InputError(
                f"{source} has no {role} column. Call it {role!r}, or name it with --{role}-col. "
                + listing(columns)
            )


def listing(columns: Sequence[str]) -> str:
    more = ", ..." if len(columns) > 20 else ""
    return f"Its columns are: {', '.join(map(shown, columns[:20])) or 'none'}{more}."
