"""Which split to use, and which of its training rows may judge settings."""

from collections.abc import Collection
from dataclasses import replace
from datetime import datetime

import polars as pl

from ripplerec.data.anonymous import has_only_sessions
from ripplerec.data.dataset import Dataset
from ripplerec.data.types import TableSource
from ripplerec.errors import InputError, suggestion
from ripplerec.io.reading import Source, read, read_log
from ripplerec.models.model import Model
from ripplerec.splitting.labelled import is_label_task, labelled_split
from ripplerec.splitting.sequential import basket_split, given_sessions, last_split, session_split
from ripplerec.splitting.split import Split
from ripplerec.splitting.strategies import (
    TEST_SHARE,
    given_split,
    lgcnhs_split,
    random_split,
    time_split,
    user_split,
)

METHODS = ("auto", "time", "random", "user", "last", "session", "basket", "lgcnhs", "nrh")
HOLDOUTS = {
    "time": "time",
    "random": "random",
    "user": "random",
    "lgcnhs": "random",
    "last": "next",
    "basket": "next",
}
VALID_SHARE = 0.15
BASKET_SIZE = 1.5  # events in a step, on average, from which the steps are baskets
MAX_K = 1000


def split(
    data: Dataset,
    method: str = "auto",
    *,
    test: Dataset | TableSource | None = None,
    share: float | None = None,
    at: datetime | str | None = None,
    seed: int | None = None,
) -> Split:
    """Set test events aside.

    Parameters
    ----------
    data
        The whole log.
    method
        "time", "random" or "user"; for what comes next, "last", "session" or "basket"; or a
        paper's own, "lgcnhs" or "nrh". "auto" takes "session" for a log of sessions in order,
        "time" if there are times, "last" or "basket" if there are steps, "nrh" for a labelled
        log, and else "user".
    test
        A ready-made test, which is read as `data` was. With "session", each of its sessions is
        one case. With "basket", repeats count.
    share
        The test's part of the events. The default is 0.2.
    at
        When the test starts, in place of a share.
    seed
        For a split that draws at random.

    Returns
    -------
    Split
        Both sides, for `evaluate`, `tune` or `write_split`.

    Examples
    --------
    >>> split = rr.split(rr.read("sales.csv"), at="2025-11-01")
    >>> split.method
    'time'
    """
    if test is not None:
        if method not in ("auto", "session", "basket") or share is not None or at is not None:
            raise InputError(
                "A given test takes no split method but session or basket, and no share or "
                "starting time."
            )
        if not isinstance(test, Dataset):
            test = Dataset.of_log(read_log(test, replace(data.options, sheet=None)).table)
        if method == "session":
            return given_sessions(data, test)
        return given_split(data, test).with_repeats(method == "basket")
    method = _resolved(data, method, share, at)
    if method == "lgcnhs":
        return lgcnhs_split(data) if seed is None else lgcnhs_split(data, _checked(seed))
    share, seed = TEST_SHARE if share is None else share, _checked(seed or 0)
    if method == "time":
        return time_split(data, share, at)
    if method == "session":
        return session_split(data, share, at, seed)
    if method in ("last", "basket"):
        return last_split(data) if method == "last" else basket_split(data)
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
    elif outer.method == "last" and outer.context is not None:
        whole = replace(train, users=outer.all_users, items=outer.all_items)
        inner = Split.of(whole, outer.context, "last", "at each user's last item but one")
    elif outer.method == "session":
        inner = session_split(train, VALID_SHARE)
    elif outer.method == "basket" or (outer.method == "given" and train.options.has_steps):
        inner = basket_split(train)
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


def require_metric(metric: str, known: Collection[str]) -> None:
    if metric not in known:
        raise InputError(f"Models cannot be ranked by {metric!r}. {suggestion(metric, known)}")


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
        method = _default_method(data, share, at)
    if at is not None and (method not in ("time", "session") or share is not None):
        raise InputError("A starting time needs a split by time, and takes the place of a share.")
    if share is not None and method in ("last", "basket"):
        raise InputError(f"The {method} split tests one step of each user, and takes no share.")
    if share is not None and method in ("lgcnhs", "nrh"):
        raise InputError(f"The {method} split has its paper's shares, and takes no other.")
    return method


def _default_method(data: Dataset, share: float | None, at: object) -> str:
    if data.now is None and not at:
        labelled = is_label_task(data.events) and share is None and data.valid is None
        return "nrh" if labelled else "user"
    if has_only_sessions(data.options) and _count_steps(data) > data.n_users:
        return "session"
    if not data.options.has_steps or at:
        return "time"
    steps = _count_steps(data)
    if share is not None or steps <= data.n_users:
        return "user"
    return "basket" if len(data.events) >= BASKET_SIZE * steps else "last"


def _count_steps(data: Dataset) -> int:
    return pl.DataFrame({"user": data.events.user, "time": data.events.time}).n_unique()


def _checked(seed: int) -> int:
    if not 0 <= seed < 2**32:
        raise InputError(f"The seed must be between 0 and {2**32 - 1}, not {seed}.")
    return seed
