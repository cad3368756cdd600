"""Which split to use, and which of its training rows may judge settings."""

from collections.abc import Collection
from dataclasses import replace
from datetime import datetime

from ripplerec.data.dataset import Dataset
from ripplerec.errors import InputError, suggestion
from ripplerec.io.reading import Source, read, read_log
from ripplerec.models.model import Model
from ripplerec.splitting.labelled import has_both_labels, labelled_split
from ripplerec.splitting.split import Split
from ripplerec.splitting.strategies import (
    TEST_SHARE,
    given_split,
    lgcnhs_split,
    random_split,
    time_split,
    user_split,
)

METHODS = ("auto", "time", "random", "user", "lgcnhs", "nrh")
HOLDOUTS = {"time": "time", "random": "random", "user": "random", "lgcnhs": "random"}
VALID_SHARE = 0.15
MAX_K = 1000


def split(
    data: Dataset,
    method: str = "auto",
    *,
    test: Dataset | Source = None,
    share: float | None = None,
    at: datetime | str | None = None,
    seed: int | None = None,
) -> Split:
    """Set test events aside.

    `method` is "time", "random", "user", or a paper's own: "lgcnhs" or "nrh". "auto" goes by time
    if there are times, as "nrh" if there are labels, and else by user. `share` is the test's part,
    `at` is when it starts, and `test` is a ready-made one, to read as `data` was read.
    """
    if test is not None:
        if method != "auto" or share is not None or at is not None:
            raise InputError("A given test takes no split method, share or starting time.")
        if not isinstance(test, Dataset):
            test = Dataset.of_log(read_log(test, replace(data.options, sheet=None)).table)
        return given_split(data, test)
    method = _resolved(data, method, share, at)
    if method == "lgcnhs":
        return lgcnhs_split(data) if seed is None else lgcnhs_split(data, _checked(seed))
    share, seed = TEST_SHARE if share is None else share, _checked(seed or 0)
    if method == "time":
        return time_split(data, share, at)
    if method == "nrh":
        about = "6:2:2 at random, with labels, as in the NRH paper"
        return Split.of(*labelled_split(data, seed), method, about)
    return (random_split if method == "random" else user_split)(data, share, seed)


def as_split(source: Dataset | Split | Source, repeats: bool) -> Split:
    """A split as it is, or the default one of a dataset or of anything that `read` takes."""
    if not isinstance(source, Dataset | Split):
        source = read(source)
    made = source if isinstance(source, Split) else split(source)
    return made.with_repeats() if repeats else made


def validation_split(outer: Split) -> Split:
    """A split of the training side alone, of the same kind as the outer one."""
    train, (events, held) = outer.train, outer.before_rejoining()
    if held is not None:
        inner = Split.of(train.with_events(events), held, about="at the validation rows")
    elif outer.method in ("time", "given") and train.now is not None:
        inner = time_split(train, VALID_SHARE)
    else:
        inner = user_split(train, VALID_SHARE)
    return inner.with_repeats(outer.repeats)


def told_the_task(model: Model, split: Split) -> Model:
    """Set a `holdout` that the model would otherwise guess, as Blend does.

    Foreseeing later events and filling random gaps are different tasks, and training rows cannot
    show which one is asked.
    """
    guesses = getattr(model, "holdout", None) == "auto" and "holdout" not in model.model_fields_set
    if guesses and split.method in HOLDOUTS:
        return model.model_copy(update={"holdout": HOLDOUTS[split.method]})
    return model


def require_measure(measure: str, known: Collection[str]) -> None:
    if measure not in known:
        raise InputError(f"Models cannot be ranked by {measure!r}. {suggestion(measure, known)}")


def require_testable(split: Split, k: int, side: str = "test") -> None:
    if not 1 <= k <= MAX_K:
        raise InputError(f"k must be between 1 and {MAX_K:,}, not {k}.")
    if not len(split.users):
        raise InputError(
            f"Split {split.about}, no user has both training events and a new like in the {side}. "
            "Try another split, or allow repeats."
        )


def _resolved(data: Dataset, method: str, share: float | None, at: object) -> str:
    if method not in METHODS:
        raise InputError(f"There is no split {method!r}. {suggestion(method, METHODS)}")
    if method == "auto":
        labelled = has_both_labels(data.events) and share is None and data.valid is None
        method = "time" if data.now is not None or at else "nrh" if labelled else "user"
    if at is not None and (method != "time" or share is not None):
        raise InputError("A starting time needs a split by time, and takes the place of a share.")
    if share is not None and method in ("lgcnhs", "nrh"):
        raise InputError(f"The {method} split has its paper's shares, and takes no other.")
    return method


def _checked(seed: int) -> int:
    if not 0 <= seed < 2**32:
        raise InputError(f"The seed must be between 0 and {2**32 - 1}, not {seed}.")
    return seed
