"""The field's own file layouts, and what a folder holds."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from ripplerec.errors import InputError

FORMATS = {
    "text": ".csv .tsv .tab .psv .txt .dat .data .inter .item .user .kg .link",
    "parquet": ".parquet .pq",
    "json": ".jsonl .ndjson .json",
    "workbook": ".xlsx .xlsm .xls .ods",
    "archive": ".zip .tar .tgz .7z .rar",
}
MOVIELENS_GENRES = [
    "unknown",
    "Action",
    "Adventure",
    "Animation",
    "Children's",
    "Comedy",
    "Crime",
    "Documentary",
    "Drama",
    "Fantasy",
    "Film-Noir",
    "Horror",
    "Musical",
    "Mystery",
    "Romance",
    "Sci-Fi",
    "Thriller",
    "War",
    "Western",
]

# Patterns for the files of a folder. The first layout whose events and mark are there applies.
LAYOUTS: tuple[dict[str, str], ...] = (
    {"events": r"ratings_final\.txt", "kg": r"kg_final\.txt"},
    {"events": r"u\.data", "items": r"u\.item", "users": r"u\.user"},
    {
        "events": r"(ratings|user_artists)\.dat",
        "items": r"movies\.dat",
        "users": r"users\.dat",
        "kg": r"kg\.txt",
        "links": r"item_index2entity_id\.txt",
    },
    {
        "events": r".*(?<!\.valid)(?<!\.test)\.inter",
        "valid": r".*\.valid\.inter",
        "items": r".*\.item",
        "users": r".*\.user",
        "kg": r".*\.kg",
        "links": r".*\.link",
    },
    {"events": r"ratings\.csv", "items": r"movies\.csv", "mark": r"movies\.csv"},
)
SIDE_FILES = {
    "items": r"(items|products|movies|articles|catalog|catalogue)\..*",
    "users": r"(users|customers)\..*",
    "kg": r"(kg|graph|triples)\..*",
    "links": r"links\..*",
    "valid": r"valid(ation)?\..*",
}


@dataclass(frozen=True)
class KnownFile:
    """What a well-known file leaves unsaid."""

    columns: tuple[str, ...] = ()
    encoding: str = "utf-8"
    declared: Mapping[str, str] = field(default_factory=dict)
    finish: Callable[[pl.DataFrame], pl.DataFrame] | None = None


def _join_genre_flags(movies: pl.DataFrame) -> pl.DataFrame:
    flagged = [pl.when(pl.col(genre) == "1").then(pl.lit(genre)) for genre in MOVIELENS_GENRES]
    genres = pl.concat_str(flagged, separator="|", ignore_nulls=True)
    return movies.select("item", "title", "release_date", genres=genres)


_RATINGS = KnownFile(("user", "item", "rating", "time"))
KNOWN_FILES = {
    "u.data": _RATINGS,
    "u.item": KnownFile(
        ("item", "title", "release_date", "video_release_date", "url", *MOVIELENS_GENRES),
        "latin-1",
        finish=_join_genre_flags,
    ),
    "u.user": KnownFile(("user", "age", "gender", "occupation", "zip_code")),
    "ratings.dat": _RATINGS,
    "movies.dat": KnownFile(("item", "title", "genres"), "latin-1"),
    "users.dat": KnownFile(
        ("user", "gender", "age", "occupation", "zip_code"), declared={"occupation": "token"}
    ),
    "ratings_final.txt": KnownFile(("user", "item", "label")),
}


def format_of(path: Path) -> str | None:
    suffix = Path(re.sub(r"\.(gz|bz2|xz)$", "", path.name.lower())).suffix
    return next((name for name, suffixes in FORMATS.items() if suffix in suffixes.split()), None)


def is_data_file(path: Path) -> bool:
    if re.match(r"(?i)[._~]|readme|licen[cs]e", path.name):
        return False
    return format_of(path) not in (None, "archive") or path.name.startswith("part-")


def data_files(folder: Path) -> list[Path]:
    """The tables in a folder and in its partitions, such as `day=2024-01-31/`."""
    files = []
    for path in sorted(folder.iterdir()):
        if path.is_dir():
            files += data_files(path) if "=" in path.name and path.name[0] not in "._" else []
        elif is_data_file(path):
            files.append(path)
    if not files and "=" not in folder.name:
        raise InputError(f"{folder} holds no CSV, Parquet, JSON Lines or Excel file.")
    return files


@dataclass(frozen=True)
class Folder:
    events: list[Path]
    sides: dict[str, Path | str]  # by keyword of `read`
    unread: list[Path]


def inspect_folder(folder: Path) -> Folder:
    """Tell a folder's events from its items, users and graph."""
    files = data_files(folder)

    def matching(pattern: str) -> list[Path]:
        return [file for file in files if re.fullmatch(pattern, file.name, re.IGNORECASE)]

    fitting = (x for x in LAYOUTS if matching(x["events"]) and matching(x.get("mark", ".*")))
    layout = next(fitting, SIDE_FILES)
    sides = {role: found[0] for role in SIDE_FILES if (found := matching(layout.get(role, "")))}
    if "kg" not in sides:
        sides.pop("links", None)
    others = [file for file in files if file not in sides.values()]
    # The test side of a split must not be learned from. Any other files are parts of one log.
    tables = [file for file in others if file.suffix != ".json"] or others
    events = matching(layout.get("events", r"train\..*")) or tables
    if not events:
        raise InputError(f"{folder} holds no file of events. Name the file to read.")
    same = {"links": "same"} if layout is LAYOUTS[0] and "kg" in sides else {}
    return Folder(events, {**sides, **same}, [file for file in others if file not in events])
