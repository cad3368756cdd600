"""A split as a folder: CSV files that any tool can read, and what is needed to rebuild it."""

import json
import os
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from ripplerec.data.dataset import Dataset, index_log
from ripplerec.data.events import OPTIONAL, Events
from ripplerec.data.vocabulary import Vocabulary
from ripplerec.errors import InputError, ModelFileError
from ripplerec.evaluation.checksums import checksums
from ripplerec.io.formulas import escape_formulas, unescape_formulas
from ripplerec.kernels.histories import DISLIKED, LIKED, RATED_LOW, RETURNED, SEEN
from ripplerec.splitting.split import Split
from ripplerec.store.serialization import read_tree, write_tree

MANIFEST, CATALOGUE = "split.json", "catalogue"
FEEDBACK = "stance"  # the column, as written splits have always named it
PLACE = "place"  # of a return among all the rows of its side
DAMAGE = OSError, ValueError, LookupError, TypeError, ModelFileError, pl.exceptions.PolarsError
BITS = {"liked": LIKED, "disliked": DISLIKED, "seen": SEEN, "returned": RETURNED, "low": RATED_LOW}
FEEDBACK_NAMES = [
    "+".join(n for n, bit in BITS.items() if bits & bit) or "none" for bits in range(32)
]


def is_split(path: str | os.PathLike[str]) -> bool:
    return (Path(path) / MANIFEST).is_file()


def write_split(split: Split, folder: str | os.PathLike[str]) -> None:
    """Write train.csv and test.csv into a new folder, and valid.csv and context.csv if needed.

    Parameters
    ----------
    split
        What `split` gave.
    folder
        A new or empty folder. Other tools can read its CSV files.

    Examples
    --------
    >>> rr.write_split(rr.split(rr.read("sales.csv")), "split")
    >>> rr.read("split/test.csv").n_users > 0
    True
    """
    folder, train = Path(folder), split.train
    require_free(folder)
    events, valid = split.before_rejoining()
    sides = {"train": events, "valid": valid, "context": split.context, "test": split.test}
    catalogue = train.with_events(events.take(slice(0, 0))), split.all_users, split.all_items
    try:
        with TemporaryDirectory(prefix=".split-", dir=folder.absolute().parent) as scratch:
            (draft := Path(scratch) / "split").mkdir()
            for name, side in sides.items():
                if side is not None:
                    _write_side(side, split, draft / f"{name}.csv")
            manifest = {
                "method": split.method,
                "about": split.about,
                "repeats": split.repeats,
                "valid_joins_train": bool(split.rejoined),
                "checksums": checksums(split),
                CATALOGUE: write_tree(catalogue, draft / CATALOGUE),
            }
            (draft / MANIFEST).write_text(json.dumps(manifest, indent=2) + "\n")
            draft.replace(folder)
    except OSError as error:
        raise InputError(f"Cannot write {folder}: {error.strerror or error}.") from None


def require_free(folder: Path) -> None:
    """Results may rest on an earlier split, so none is ever replaced."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} already exists. Remove it, or write the split elsewhere.")


def read_split(folder: str | os.PathLike[str]) -> Split:
    """Open a split that `write_split` wrote, with its attributes and graph.

    Parameters
    ----------
    folder
        The split's folder. It is refused if its rows have changed.

    Returns
    -------
    Split
        The same split that was written.

    Examples
    --------
    >>> rr.write_split(rr.split(rr.read("sales.csv"), "user"), "split")
    >>> rr.read_split("split").method
    'user'
    """
    folder = Path(folder)
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        train, users, items = read_tree(folder / CATALOGUE, manifest[CATALOGUE], "split")
        events, test = (
            _events(folder / f"{n}.csv", train, users, items) for n in ("train", "test")
        )
        valid, context = (
            _events(path, train, users, items) if path.exists() else None
            for path in (folder / "valid.csv", folder / "context.csv")
        )
        rejoined = 0
        if manifest["valid_joins_train"] and valid is not None:
            events, rejoined, valid = Events.stack([events, valid]), len(valid), None
        split = Split(train.with_events(events, valid), test, users, items, context=context)
        if checksums(split) != manifest["checksums"]:
            raise ValueError("its rows have changed. To use your own, pass train.csv with --test")
        split = replace(split, method=manifest["method"], about=manifest["about"])
        return replace(split, rejoined=rejoined, repeats=manifest.get("repeats", False))
    except DAMAGE as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"Cannot read the split in {folder}: {cause}.") from None


def _returns_beside(path: Path) -> Path:
    return path.with_stem(f"{path.stem}-returns")


def _write_side(events: Events, split: Split, path: Path) -> None:
    """Returns go in a file of their own, because other tools take every row for a purchase."""
    log, is_return = escape_formulas(_as_log(events, split)), events.feedback & RETURNED > 0
    log.filter(~is_return).write_csv(path)
    if is_return.any():
        log.with_row_index(PLACE).filter(is_return).write_csv(_returns_beside(path))


def _read_side(path: Path) -> pl.DataFrame:
    log = pl.read_csv(path, infer_schema=False)
    if _returns_beside(path).exists():
        returns = pl.read_csv(_returns_beside(path), infer_schema=False)
        places = returns.drop_in_place(PLACE).cast(pl.Int64).to_numpy()
        others = np.delete(np.arange(len(log) + len(returns)), places)
        log = log.vstack(returns)[np.argsort(np.concatenate([others, places]))]
    return unescape_formulas(log)


def _as_log(events: Events, split: Split) -> pl.DataFrame:
    def ids(name: str, vocabulary: Vocabulary) -> pl.Series:
        indices = pl.Series(getattr(events, name)).replace(-1, None)
        return vocabulary.ids.gather(indices).alias(name)

    is_trained = events is not split.test and events is not split.context
    columns = [ids("user", split.all_users), ids("item", split.all_items)]
    for name, (_, gap) in OPTIONAL.items():
        if name != "basket" and (values := getattr(events, name)) is not None:
            column = pl.Series(name, values, nan_to_null=True)
            columns.append(column.replace(gap, None) if name == "label" else column)
    if events.basket is not None and split.train.baskets is not None and is_trained:
        columns.append(ids("basket", split.train.baskets))
    return pl.DataFrame([*columns, pl.Series(FEEDBACK, FEEDBACK_NAMES).gather(events.feedback)])


def _events(path: Path, train: Dataset, users: Vocabulary, items: Vocabulary) -> Events:
    log = _read_side(path)
    numbers = [name for name in log.columns if name in OPTIONAL and name != "basket"]
    log = log.with_columns(
        pl.col(numbers).cast(pl.Float64),
        feedback=pl.col(FEEDBACK).cast(pl.Enum(FEEDBACK_NAMES)).to_physical(),
    )
    return index_log(log, users, items, train.baskets)
