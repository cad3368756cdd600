"""What click rate another policy would have had, from a log with propensities."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from ripplerec.data.types import FilePath, TableSource
from ripplerec.errors import InputError, counted
from ripplerec.experiments import estimators
from ripplerec.experiments.draws import logged_draws
from ripplerec.io.reading.impressions import read_impressions, read_policy
from ripplerec.kernels.csr import Array
from ripplerec.store.folder import MANIFEST
from ripplerec.store.opening import open_store

MIN_EFFECTIVE_CLICKS = 10
MIN_UNITS = 30
TOLERANCE = 0.1  # of the mean weight, which is 1 where the log covers the policy
ROUNDING = 0.02  # of probabilities that should add up to 1


@dataclass(frozen=True, repr=False)
class Estimate:
    """A policy's click rate for each place shown. Get one from `estimate`.

    Attributes
    ----------
    table
        A row for each `estimator`, with its `click_rate` and the `low` and `high` of its 95%
        interval. "snips" and "doubly_robust" are the policy's, and "logged" is the log's own.
    rows
        How many of the log's places were used.
    effective_rows
        How many places that the policy itself had filled would tell as much.
    warnings
        Why the log cannot support the estimate, in sentences. It is empty if nothing says so.
    notes
        What the estimate covers, in sentences.

    Examples
    --------
    >>> log = [{"item": "a", "click": 0, "propensity": 0.5}]
    >>> rr.estimate(log, [{"item": "a"}]).table["estimator"].to_list()
    ['logged', 'snips', 'doubly_robust']
    """

    table: pl.DataFrame
    rows: int
    effective_rows: float
    warnings: tuple[str, ...]
    notes: tuple[str, ...]

    @property
    def summary(self) -> list[str]:
        """The notes and warnings."""
        return [*self.notes, *(f"Warning: {warning}" for warning in self.warnings)]

    def __repr__(self) -> str:
        return "\n".join([repr(self.table), *self.summary])


def estimate(
    log: FilePath | TableSource, policy: TableSource, *, shelf: str | None = None
) -> Estimate:
    """Estimate the click rate that another policy would have had, by SNIPS and doubly robust.

    Parameters
    ----------
    log
        A saved model whose servers have explored. Or a table with a row for each item shown:
        `item`, `click` and `propensity`, and optionally `user` and `rank` (or `position`).
    policy
        A table of what to show instead: `item`, and optionally `user`, `rank` and `probability`.
        Without `probability`, the rows of one user and rank are equally likely. So the output of
        `recommend` is a policy, and so is another policy's log.
    shelf
        Use only this shelf of a model's log, or this route, such as "/recommendations".

    Returns
    -------
    Estimate
        The rates with their intervals, and `warnings` if the log cannot support them.

    Raises
    ------
    InputError
        If the log never showed what the policy would.

    Examples
    --------
    >>> clicks = {"a": [1] * 20 + [0] * 80, "b": [1] * 5 + [0] * 95}
    >>> log = [{"item": i, "click": c, "propensity": 0.5} for i in clicks for c in clicks[i]]
    >>> rr.estimate(log, [{"item": "a"}]).table["click_rate"].round(3).to_list()
    [0.125, 0.2, 0.2]
    """
    wanted, whole = read_policy(policy), _read_log(log, shelf)
    shown, chosen = aligned(whole, wanted)
    clicks, units, weights = (shown[name].to_numpy() for name in ("click", "unit", "weight"))
    if not weights.any():
        raise InputError(
            "The log never showed an item where the policy would, so it says nothing about it. "
            "Do both use the same ids and ranks?"
        )
    predicted = estimators.predicted_clicks(shown, chosen)
    rates = {
        "logged": estimators.snips(clicks, np.ones(len(clicks)), units),
        "snips": estimators.snips(clicks, weights, units),
        "doubly_robust": estimators.doubly_robust(clicks, weights, units, *predicted),
    }
    table = pl.DataFrame([{"estimator": name} | rate._asdict() for name, rate in rates.items()])
    size = estimators.effective_size(weights)
    warnings = _warnings(clicks, weights, units)
    return Estimate(table, len(shown), size, warnings, _notes(whole, shown, wanted, size))


def aligned(log: pl.DataFrame, policy: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The log's rows that the policy has a choice for, with their weights, and those choices.

    Items, units (a user, or else a row) and contexts (what the policy goes by) become numbers.
    """
    keys = [key for key in ("user", "rank") if key in policy and policy[key].count()]
    for key in keys:
        if key not in log:
            raise InputError(f"The policy depends on the {key}, which the log does not give.")
    policy = _probabilities(policy.with_columns(anyone=0), keys := [*keys, "anyone"])
    contexts = policy.select(keys).unique(maintain_order=True).with_row_index("context")
    policy = policy.join(contexts, keys, nulls_equal=True).select("context", "item", "probability")
    log = (
        log.drop_nulls("propensity")
        .with_columns(anyone=0, user="user" if "user" in log else pl.lit(None, pl.String))
        .join(contexts, keys, nulls_equal=True, maintain_order="left")
        .join(policy, ["context", "item"], "left", maintain_order="left")
    )
    item = pl.col("item").cast(pl.Enum(pl.concat([log["item"], policy["item"]]).unique().sort()))
    number, row = item.to_physical().cast(pl.Int64), pl.int_range(pl.len())
    own_row = pl.when(pl.col("user").is_null()).then(row)
    return log.select(
        "context",
        "click",
        "propensity",
        item=number,
        rank="rank" if "rank" in log else 1,
        unit=pl.struct("user", own_row.alias("row")).rank("dense"),
        weight=pl.col("probability").fill_null(0) / pl.col("propensity"),
    ), policy.with_columns(number)


def _read_log(log: FilePath | TableSource, shelf: str | None) -> pl.DataFrame:
    if isinstance(log, str | os.PathLike):
        is_stored = re.match(r"postgres.*[?&]model=", os.fspath(log))
        if is_stored or Path(log, MANIFEST).exists():
            return logged_draws(open_store(log), shelf)
    if shelf is not None:
        raise InputError("Only a model's log has shelves. Filter a table before you pass it.")
    table = read_impressions(log)
    if not table["propensity"].count():
        raise InputError("No row of the log has a propensity.")
    return table


def _probabilities(policy: pl.DataFrame, keys: list[str]) -> pl.DataFrame:
    chance = pl.col("probability")
    if "probability" not in policy:
        policy = policy.with_columns(probability=1.0)
    else:
        totals = policy.group_by(keys, maintain_order=True).agg(chance.sum()).drop("anyone")
        for *context, total in totals.filter((chance - 1).abs() > ROUNDING).iter_rows():
            of = "".join(f" for {k} {str(v)[:60]}" for k, v in zip(keys, context, strict=False))
            raise InputError(f"The policy's probabilities{of} add up to {total:g}, not 1.")
    summed = policy.group_by(*keys, "item", maintain_order=True).agg(chance.sum())
    return summed.with_columns(chance / chance.sum().over(keys))


def _warnings(clicks: Array, weights: Array, units: Array) -> tuple[str, ...]:
    found, mean = [], weights.mean()
    error = np.sqrt(np.square(np.bincount(units, weights - mean)).sum()) / len(weights)
    if mean < 1 - max(TOLERANCE, estimators.Z * error):
        found.append(
            f"The log covers only about {mean:.0%} of the policy's choices, as it seldom or never "
            "showed the others. The estimates may be far outside their intervals."
        )
    elif mean > 1 + max(TOLERANCE, estimators.Z * error):
        found.append(
            f"The policy's items were shown {mean:.1f} times as often as their propensities say. "
            "Those may be wrong, the log may lack rows, or the policy may be made from this log."
        )
    telling = estimators.effective_size(weights * clicks) if weights @ clicks else 0
    if telling < MIN_EFFECTIVE_CLICKS:
        found.append(
            f"The estimate rests on the equivalent of {counted(int(telling), 'click')}, and needs "
            f"at least {MIN_EFFECTIVE_CLICKS}. Log more, or try a policy closer to the logged one."
        )
    elif (people := len(np.unique(units[weights > 0]))) < MIN_UNITS:
        found.append(f"The estimate rests on {counted(people, 'user')}, too few for an interval.")
    return tuple(found)


def _notes(
    log: pl.DataFrame, used: pl.DataFrame, policy: pl.DataFrame, size: float
) -> tuple[str, ...]:
    notes = [
        f"From {counted(len(used), 'place')} with {counted(int(used['click'].sum()), 'click')}. "
        f"For this policy they tell as much as {size:,.0f} of its own would."
    ]
    if unused := len(log) - len(used):
        notes.append(
            f"Left out: {counted(unused, 'place')} with no propensity, or for whose user and rank "
            "the policy has no item."
        )
    if "rank" in policy and used["rank"].n_unique() < policy["rank"].n_unique():
        ranks = ", ".join(map(str, used["rank"].unique().sort()))
        notes.append(f"This covers only the ranks that the log drew ({ranks}), not whole lists.")
    return tuple(notes)
