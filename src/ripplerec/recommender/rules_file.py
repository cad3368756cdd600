"""Reading a rules file, and checking it against a model. An error names its line."""

import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

from ripplerec.data.types import FilePath
from ripplerec.errors import InputError, suggestion, warn
from ripplerec.recommender.catalogue import item_column, item_indices, matching
from ripplerec.recommender.idle_rules import idle_options
from ripplerec.recommender.options import FILTERS, ListOptions
from ripplerec.recommender.rules import SOURCES, Experiment, Rules, Shelf
from ripplerec.recommender.similar import similarity_ranker
from ripplerec.recommender.toml_lines import line_of
from ripplerec.recommender.toml_mistakes import syntax_mistake
from ripplerec.state.manager import SnapshotManager
from ripplerec.state.snapshot import Snapshot
from ripplerec.store.changes import Change

MAX_BYTES = 2**18
MAX_K = 1_000
MAX_NAME_LENGTH = 100
MAX_NAMES = 1_000  # of shelves, of pages, of experiments, and of one experiment's variants
MAX_SHELVES = 50  # on one page
MAX_WEIGHT = 1_000_000
MAX_WARNINGS = 10  # of rules that do nothing

Keys = tuple[str, ...]  # from the top of the file down to one value

# The types that a value may have, and what to call them.
_TEXT, _TABLE, _SWITCH = ([str], "text in quotes"), ([dict], "a table"), ([bool], "true or false")
_NUMBER, _LIST = ([int, float], "a number"), ([list], "a list in [ ]")
_IDS = [list, str, int], "a list of ids"
_BY_KIND: dict[str, tuple[Any, str]] = {
    "ids": _IDS,
    "allow-list": _IDS,
    "sql": _TEXT,
    "fraction": _NUMBER,
    "caps": _TABLE,
    "factors": _TABLE,
    "shares": _TABLE,
    "attributes": ([list, str], "a list of attributes"),
}
_SECTIONS = dict.fromkeys(["shelves", "pages", "experiments"], _TABLE)
_EXPERIMENT = {"shelf": _TEXT, "variants": _TABLE, "weights": _TABLE}
_SHELF = {
    "source": _TEXT,
    "by": _TEXT,
    "explain": _SWITCH,
    "sink": _SWITCH,
    "k": ([int], "a whole number"),
    "repeats": _SWITCH,
    "basket_weight": _NUMBER,
    **{name: _BY_KIND[each.kind] for name, each in FILTERS.items() if name != "seed"},
}
# The keys that only some sources use. `similar` lists as `recommend` does for an unknown item.
_USED_BY = {
    "by": ["similar"],
    "basket_weight": ["recommend", "similar"],
    "repeats": [source for source in SOURCES if source != "again"],
}


class _Mistake(Exception):
    def __init__(self, keys: Keys, problem: str) -> None:
        self.keys, self.problem = keys, problem


def rules_of(snapshot: Snapshot) -> Rules:
    """The rules that a model holds."""
    return parse_rules(snapshot.interactions.rules)


def read_rules(path: FilePath) -> str:
    """A file's text, however an editor encoded it."""
    try:
        with Path(path).open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read the rules in {str(path)[:200]}: {error.strerror}.") from None
    if len(content) > MAX_BYTES:
        raise InputError(f"{path} is past the limit of {MAX_BYTES:,} bytes for rules.")
    try:
        return content.decode("utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: this is not UTF-8. Save it as that.") from None


@lru_cache(4)
def parse_rules(text: str, origin: str = "The rules") -> Rules:
    with _naming_lines(text, origin):
        written = tomllib.loads(text)
        _check_table((), written, {**_SECTIONS, "simulated": _SWITCH})
        for section in _SECTIONS:
            _check_names((section,), written.get(section, {}))
        tables = written.get("shelves", {})
        shelves = {name: _shelf(("shelves", name), table, {}) for name, table in tables.items()}
        pages = {name: _page(name, on, shelves) for name, on in written.get("pages", {}).items()}
        experiments: dict[str, Experiment] = {}
        for name, table in written.get("experiments", {}).items():
            experiments[name] = _experiment(name, table, tables, experiments)
        return Rules(shelves, pages, experiments, written)


def check_rules(snapshot: Snapshot, text: str, origin: str = "The rules", ids: bool = True) -> None:
    """Refuse rules that this model cannot serve, or with `ids`, that name items which it lacks."""
    rules = parse_rules(text, origin)
    with _naming_lines(text, origin):
        for _, keys, shelf in _every_shelf(rules):
            with _at(*keys, "by"):
                similarity_ranker(snapshot, shelf.by)
            for name, each in FILTERS.items():
                if value := getattr(shelf.options, name):
                    _check_option(snapshot, (*keys, name), each.kind, value, ids)


def require_working_rules(snapshot: Snapshot) -> None:
    """A fit that lacks an attribute which the rules use would take their pages down."""
    from ripplerec.state.safeguards import UNTOUCHED  # It imports all that a fit needs.

    text, origin = snapshot.interactions.rules, "The stored rules"
    try:
        check_rules(snapshot, text, origin, ids=False)
    except InputError as error:
        raise InputError(f"This fit would break a shelf. {error} {UNTOUCHED}") from None
    try:
        check_rules(snapshot, text, origin)
    except InputError as error:
        warn(f"{error} The shelf goes on without it.")


def store_rules(manager: SnapshotManager, text: str, origin: str = "The rules") -> list[str]:
    """Check rules, and log them. Returns warnings of idle rules and restarted experiments."""
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    if not text.strip():  # as a failed download leaves it
        raise InputError(
            f"{origin}: it is empty. To remove all rules, store the one line [shelves]."
        )
    restarted: list[str] = []
    idle: list[str] = []

    def decide(snapshot: Snapshot) -> list[Change]:
        check_rules(snapshot, text, origin)
        before, after = rules_of(snapshot).experiments, parse_rules(text).experiments
        restarted[:] = [n for n in after if n in before and before[n].version != after[n].version]
        idle[:] = islice(_idle_rules(snapshot, text, origin), MAX_WARNINGS)
        return [Change.of_rules(text)]

    manager.record(decide)
    return idle + [f"The variants of {n!r} changed, so its results start again." for n in restarted]


def _every_shelf(rules: Rules) -> Iterator[tuple[str, Keys, Shelf]]:
    """Each shelf, then each variant: the shelf's name, where it is written, and its settings."""
    for name, shelf in rules.shelves.items():
        yield name, ("shelves", name), shelf
    for name, experiment in rules.experiments.items():
        for variant, shelf in experiment.variants.items():
            yield experiment.shelf, ("experiments", name, "variants", variant), shelf


def _idle_rules(snapshot: Snapshot, text: str, origin: str) -> Iterator[str]:
    said = set[tuple[str, str]]()  # A variant need not repeat what it inherits.
    for name, keys, shelf in _every_shelf(parse_rules(text, origin)):
        for option, problem in idle_options(snapshot, shelf.options):
            if (name, problem) not in said:
                said.add((name, problem))
                yield _located(text, origin, (*keys, option), problem)


def _check_option(snapshot: Snapshot, keys: Keys, kind: str, value: Any, ids: bool) -> None:
    with _at(*keys):
        if kind == "sql":
            matching(snapshot, value)
        elif kind in ("ids", "allow-list") and ids:
            item_indices(snapshot, value)
    for part in value if kind in ("factors", "shares", "caps", "attributes") else ():
        with _at(*keys, part):
            (matching if kind in ("factors", "shares") else item_column)(snapshot, part)


def _shelf(keys: Keys, table: Any, inherited: Mapping[str, Any]) -> Shelf:
    _check_table(keys, table, _SHELF)
    for name, value in table.items():
        with _at(*keys, name):
            if isinstance(value, list) and any(type(part) not in (str, int) for part in value):
                raise InputError("Each entry must be text in quotes, or a whole number.")
            if name == "columns" and isinstance(value, list):
                table[name] = value = [*map(str, value)]
            if name == "source" and value not in SOURCES:
                raise InputError(f"There is no source {value[:60]!r}. {suggestion(value, SOURCES)}")
            if name == "k" and not 1 <= value <= MAX_K:
                raise InputError(f"A shelf holds from 1 to {MAX_K:,} items, not {value}.")
            ListOptions.of({name: value})
    whole = {"source": "recommend", **inherited, **table}
    for name in table:  # A variant with another source may inherit such a key, and not use it.
        if (source := whole["source"]) not in (wanted := _USED_BY.get(name, SOURCES)):
            needed = " or ".join(map(repr, wanted))
            problem = f"It does nothing for the source {source!r}. Remove it, or use {needed}."
            raise _Mistake((*keys, name), problem)
    whole["where"] = whole.get("where") or None  # TOML has no null, for a variant to unset it.
    own = {name: whole[name] for name in Shelf._fields if name in whole}
    return Shelf(options=ListOptions.of(whole), **own)


def _page(name: str, names: Any, shelves: Mapping[str, Shelf]) -> tuple[str, ...]:
    _check_type(keys := ("pages", name), names, _LIST)
    if not 1 <= len(names) <= MAX_SHELVES:
        raise _Mistake(keys, f"A page has from 1 to {MAX_SHELVES} shelves, not {len(names)}.")
    for shelf in names:
        _require_shelf(keys, shelf, shelves)
        if names.count(shelf) > 1:
            raise _Mistake(keys, f"The shelf {shelf!r} is on the page twice.")
    return tuple(names)


def _experiment(
    name: str, table: Any, shelves: Mapping[str, Any], others: Mapping[str, Experiment]
) -> Experiment:
    _check_table(keys := ("experiments", name), table, _EXPERIMENT)
    if "shelf" not in table:
        raise _Mistake(keys, 'Name the shelf that it runs on, as in shelf = "for_you".')
    _require_shelf((*keys, "shelf"), shelf := table["shelf"], shelves)
    for other in others.values():
        if other.shelf == shelf:
            problem = f"The experiment {other.name!r} runs on this shelf, which can have only one."
            raise _Mistake((*keys, "shelf"), problem)
    if len(overrides := table.get("variants", {})) < 2:
        raise _Mistake((*keys, "variants"), "Give a control, and at least one more variant.")
    _check_names((*keys, "variants"), overrides)
    variants = {
        variant: _shelf((*keys, "variants", variant), changes, shelves[shelf])
        for variant, changes in overrides.items()
    }
    weights = dict.fromkeys(variants, 1) | table.get("weights", {})
    _check_table((*keys, "weights"), weights, dict.fromkeys(variants, _NUMBER))
    if not all(1 / MAX_WEIGHT <= weight <= MAX_WEIGHT for weight in weights.values()):
        raise _Mistake(
            (*keys, "weights"), f"Each weight must be above 0, and at most {MAX_WEIGHT:,}."
        )
    if "weights" in table and len(table["weights"]) < len(variants):
        raise _Mistake((*keys, "weights"), "Give a weight for every variant.")
    shares = {variant: weight / sum(weights.values()) for variant, weight in weights.items()}
    return Experiment(name, shelf, variants, shares, overrides)


def _require_shelf(keys: Keys, name: Any, shelves: Mapping[str, Any]) -> None:
    if not isinstance(name, str) or name not in shelves:
        raise _Mistake(keys, f"There is no shelf {name!r}. {suggestion(str(name), shelves)}")


def _check_table(keys: Keys, table: Any, types: Mapping[str, tuple[Any, str]]) -> None:
    _check_type(keys, table, _TABLE)
    for name, value in table.items():
        if name not in types:
            raise _Mistake((*keys, name), f"Unknown key {name[:60]!r}. {suggestion(name, types)}")
        _check_type((*keys, name), value, types[name])


def _check_type(keys: Keys, value: Any, wanted: tuple[Any, str]) -> None:
    if type(value) not in wanted[0]:
        raise _Mistake(keys, f"This must be {wanted[1]}, not {repr(value)[:60]}.")


def _check_names(keys: Keys, table: Mapping[str, Any]) -> None:
    """Names go into URLs, logs and reports."""
    if len(table) > MAX_NAMES:
        raise _Mistake(keys, f"There are {len(table):,}, past the limit of {MAX_NAMES:,}.")
    for name in table:
        is_plain = name.strip(". ") and name.isprintable() and "/" not in name
        if not is_plain or len(name) > MAX_NAME_LENGTH:
            problem = f"A name has 1 to {MAX_NAME_LENGTH} visible characters, and no slash."
            raise _Mistake((*keys, name), problem)


@contextmanager
def _at(*keys: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise _Mistake(keys, str(error).replace("--where", "The condition")) from None


@contextmanager
def _naming_lines(text: str, origin: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:  # the parser's own, or Python's for a number of many digits
        raise InputError(origin + syntax_mistake(text, error)) from None
    except RecursionError:
        raise InputError(f"{origin}: brackets are nested too deeply.") from None
    except _Mistake as mistake:
        raise InputError(_located(text, origin, mistake.keys, mistake.problem)) from None


def _located(text: str, origin: str, keys: Keys, problem: str) -> str:
    place = ".".join(key[:60] for key in keys)
    return f"{origin}, line {line_of(text, keys)}, at {place}: {problem}"
