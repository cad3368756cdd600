"""The flags that say how a log is split, shared by `evaluate`, `tune` and `split`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import ripplerec as rr
from ripplerec.cli.output import tell
from ripplerec.errors import InputError

if TYPE_CHECKING:
    from ripplerec.splitting.split import Split


def _option(flag: str, metavar: str, help: str) -> Any:
    return Option(flag, metavar=metavar, help=help, rich_help_panel="Splitting")


EventsOrSplit = Annotated[
    str, Argument(metavar="EVENTS", help="A log, or a folder that `ripplerec split` wrote.")
]
Method = Annotated[
    str,
    _option(
        "--split",
        "METHOD",
        "time, random or user; for what comes next, last, session or basket; or a paper's, "
        "lgcnhs or nrh. auto chooses by the log's columns.",
    ),
]
Test = Annotated[str | None, _option("--test", "FILE", "Test on these events, and train on all.")]
Share = Annotated[float | None, _option("--test-share", "X", "The test's share. Default: 0.2.")]
Start = Annotated[str | None, _option("--test-from", "DATE", "Test from this time on, in UTC.")]
SplitSeed = Annotated[int | None, _option("--split-seed", "N", "The seed of a random split.")]
Folds = Annotated[int, _option("--folds", "N", "Cut a test by time into successive windows.")]


def open_splits(
    events: str,
    reading: dict[str, Any],
    method: str,
    test: str | None,
    share: float | None,
    start: str | None,
    seed: int | None,
    folds: int = 1,
) -> list["Split"]:
    """Read a written split, or else read a log and split it. There is one for each fold."""
    from ripplerec.evaluation.splitfiles import is_split
    from ripplerec.splitting.strategies import TEST_SHARE

    how: dict[str, Any] = {"test": test, "share": share, "at": start, "seed": seed}
    if is_split(events):
        if reading or method != "auto" or folds != 1 or any(v is not None for v in how.values()):
            raise InputError(f"{events} is already split, so it takes no read or split flags.")
        return [rr.read_split(events)]
    data = rr.read(events, **reading)
    tell(*data.summary)
    whole = rr.split(data, method, **how)
    if folds == 1:
        return [whole]
    if whole.method != "time":
        raise InputError(f"--folds needs a split by time, and this log is split {whole.about}.")
    return rr.time_folds(data, folds, share or TEST_SHARE, start)


def require_writable(path: Path | None, *suffixes: str) -> None:
    """Refuse a bad path before the work, not after it."""
    if path is None:
        return
    if path.suffix.lower() not in suffixes:
        raise InputError(f"Cannot write {path}: its name must end in {' or '.join(suffixes)}.")
    if path.is_dir() or not path.absolute().parent.is_dir():
        cause = "it is a folder" if path.is_dir() else f"there is no folder {path.parent}"
        raise InputError(f"Cannot write {path}: {cause}.")
