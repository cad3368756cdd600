"""The options of a list, declared once for Python, the command line and HTTP.

To add one, give `ListOptions` a field with a `Filter`. That makes its flag and its HTTP field.
Python's signatures spell it out, and a test names those that lack it.
"""

from collections.abc import Iterable, Iterator, Mapping
from numbers import Integral, Real
from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple, get_args

from ripplerec.errors import InputError

if TYPE_CHECKING:  # The command line reads this file before it needs Polars.
    from ripplerec.data.types import Ids
    from ripplerec.state.click_counts import ClickCounts

MAX_K = 1_000_000
MAX_RULES = 20  # boosts, and promotions, in one list
MAX_FACTOR = 1_000_000
MAX_SEED = 2**63 - 1


class Filter(NamedTuple):
    """An option that every kind of list takes. Its kind decides how it is parsed and checked."""

    kind: Literal[
        "ids", "allow-list", "sql", "fraction", "caps", "factors", "shares", "attributes", "seed"
    ]
    help: str
    flag: str | None = None  # by default, made from the option's name


class ListOptions(NamedTuple):
    """The options of one request. `Recommender.recommend` documents them in full."""

    k: int = 10
    repeats: bool = False
    basket_weight: float = 1.0
    exclude: Annotated["Ids", Filter("ids", "Items to leave out.")] = None
    only: Annotated["Ids", Filter("allow-list", "List only these items.")] = None
    where: Annotated[str | None, Filter("sql", "List only items that meet this condition.")] = None
    novelty: Annotated[float, Filter("fraction", "0 to 1: favour less popular items.")] = 0.0
    variety: Annotated[float, Filter("fraction", "0 to 1: make a list's items less alike.")] = 0.0
    max_per: Annotated[
        Mapping[str, int] | None, Filter("caps", "The most items for each value of an attribute.")
    ] = None
    boost: Annotated[
        Mapping[str, float] | None,
        Filter("factors", "Multiply the scores of the items that meet a condition."),
    ] = None
    pin: Annotated["Ids", Filter("ids", "Items to put first, in this order.")] = None
    promote: Annotated[
        Mapping[str, float] | None,
        Filter("shares", "Fill a share of each list with the best items that meet a condition."),
    ] = None
    explore: Annotated[
        float, Filter("fraction", "0 to 1: give this share of places to items of uncertain worth.")
    ] = 0.0
    seed: Annotated[int | None, Filter("seed", "Make the draws of explore repeatable.")] = None
    columns: Annotated[
        Iterable[str], Filter("attributes", "Item attributes to add to the output.", "--with")
    ] = ()
    click_counts: "ClickCounts | None" = None  # the model's, for `explore` to learn from

    @staticmethod
    def of(arguments: Mapping[str, Any]) -> "ListOptions":
        """Pick the options out of a method's arguments, usually its `locals()`, and check them."""
        options = ListOptions._make(map(arguments.get, ListOptions._fields, _DEFAULTS))
        checked_k(options.k)
        for name in _FRACTIONS:
            value = getattr(options, name)
            if not isinstance(value, (float, Real)) or not 0 <= float(value) <= 1:
                raise InputError(f"{name} must be a number from 0 to 1, not {value!r}.")
        check_seed(options.seed)
        if options.max_per:
            _check_caps(options.max_per)
        if options.boost:
            _check_rules("boost", options.boost, "factor", MAX_FACTOR)
        if options.promote:
            _check_rules("promote", options.promote, "share", 1)
            if (total := sum(options.promote.values())) > 1 + 1e-9:
                raise InputError(f"promote's shares add up to {total:g}, more than a whole list.")
        if isinstance(options.pin, Iterator):  # It is read once for each batch.
            options = options._replace(pin=[*options.pin])
        if type(options.k) is int and type(options.columns) is tuple:  # the usual request
            return options
        columns = [options.columns] if isinstance(options.columns, str) else options.columns
        return options._replace(k=int(options.k), columns=tuple(columns))


FILTERS: dict[str, Filter] = {
    name: get_args(annotation)[1]
    for name, annotation in ListOptions.__annotations__.items()
    if hasattr(annotation, "__metadata__")
}
# A search is ordered by how well items match, so nothing is pinned or promoted in it.
SEARCH_FILTERS = ("exclude", "only", "where", "novelty", "variety", "max_per", "boost", "columns")
_DEFAULTS = ListOptions()
_FRACTIONS = ["basket_weight", *(name for name, each in FILTERS.items() if each.kind == "fraction")]


def checked_k(k: int) -> int:
    if not isinstance(k, (int, Integral)) or not 1 <= k <= MAX_K:
        raise InputError(f"k must be a whole number from 1 to {MAX_K:,}, not {k!r}.")
    return int(k)


def check_seed(seed: int | None) -> None:
    if seed is not None and not (isinstance(seed, (int, Integral)) and 0 <= seed <= MAX_SEED):
        raise InputError(f"seed must be a whole number from 0 to 2**63 - 1, not {seed!r}.")


def _check_caps(caps: Mapping[str, int]) -> None:
    if not isinstance(caps, Mapping):
        raise InputError("max_per must map attributes to counts, such as {'brand': 2}.")
    for name, cap in caps.items():
        if not isinstance(cap, (int, Integral)) or cap < 1:
            raise InputError(f"max_per {name} must be a whole number above 0, not {cap!r}.")


def _check_rules(name: str, rules: Mapping[str, float], noun: str, most: int) -> None:
    if not isinstance(rules, Mapping) or not all(isinstance(sql, str) for sql in rules):
        raise InputError(f"{name} must map conditions to {noun}s, such as {{'price > 9': 0.5}}.")
    if len(rules) > MAX_RULES:
        raise InputError(f"{name} is past the limit of {MAX_RULES} conditions.")
    for sql, value in rules.items():
        if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) <= most:
            raise InputError(
                f"{name} {sql[:60]!r} needs a {noun} above 0 and at most {most:,}, not {value!r}."
            )
