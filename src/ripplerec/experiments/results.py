"""What each shelf and variant was shown, and what it sold."""

import time
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import chain
from numbers import Real
from typing import Any

import polars as pl

from ripplerec.data.anonymous import SESSION_PREFIX, has_bare_sessions
from ripplerec.data.dataset import Dataset
from ripplerec.data.events import DAY, HOUR
from ripplerec.data.types import FilePath
from ripplerec.errors import InputError, counted
from ripplerec.experiments.attribution import SLOT, Attribution
from ripplerec.experiments.comparison import Comparison, comparisons_of
from ripplerec.experiments.outcomes import outcomes
from ripplerec.recommender.rules_file import rules_of
from ripplerec.state.loading import read_model
from ripplerec.state.snapshot import Snapshot
from ripplerec.store.changes import merged_events
from ripplerec.store.interface import Store
from ripplerec.store.opening import open_store
from ripplerec.store.served import KEPT_DAYS, SCHEMA, ServedLog, scan

WINDOW_DAYS = 7.0
COLUMNS = pl.Schema(
    dict.fromkeys(SLOT, pl.String())
    | dict.fromkeys(["users", "lists", "clicks", "purchases"], pl.Int64())
    | dict.fromkeys(["revenue", "lift", "low", "high", "purchases_per_user"], pl.Float64())
    | {"verdict": pl.String()}
)
_HASHED_USER = pl.when(pl.col("user").is_not_null()).then(pl.col("user").hash())


@dataclass(frozen=True, repr=False)
class Results:
    """What came of the lists that a model's servers gave out. Get one from `results`.

    Attributes
    ----------
    table
        A row for each `shelf`, `experiment` and `variant`, with its `users` and `lists`, and the
        `clicks`, `purchases` and `revenue` credited to it. In an experiment, `purchases_per_user`
        counts all purchases, `lift` compares that with the control's, `low` and `high` are its 95%
        interval, and `verdict` says what follows.
    experiments
        Each has a `name`, a `verdict` in a sentence, and `warnings`.
    start, end
        When the first and the last list were served.
    lost
        How many more lists were served, and could not be logged.
    notes
        What a reader of the table should know, in sentences.
    window_days
        For how long a list could get credit for an event with no request id.
    simulated
        Whether the model's rules say that its shoppers are made up.

    Examples
    --------
    >>> rr.results("shop.model").table.columns[:5]
    ['shelf', 'experiment', 'variant', 'users', 'lists']
    """

    table: pl.DataFrame
    experiments: tuple[Comparison, ...]
    start: datetime | None
    end: datetime | None
    lost: int
    notes: tuple[str, ...]
    window_days: float
    simulated: bool

    def report(self, path: FilePath) -> None:
        """Write the results as one HTML page, which needs no network.

        Parameters
        ----------
        path
            The file to write.

        Examples
        --------
        >>> rr.results("shop.model").report("results.html")
        """
        from ripplerec.experiments.report import results_page

        title, period = "Results" + " of a simulated shop" * self.simulated, "No served lists"
        if self.start is not None:
            period = f"Lists served from {self.start:%F %R} to {self.end:%F %R} UTC"
        page = results_page(
            title, self.table, self.experiments, self.notes, period, self.window_days
        )
        page.save(path)

    def to_dict(self) -> dict[str, Any]:
        """Give the results as plain values.

        Returns
        -------
        dict
            What `GET /results` answers: the attributes, with `rows` in place of `table`.

        Examples
        --------
        >>> rr.results("shop.model").to_dict()["rows"]
        []
        """
        plain = {
            "rows": self.table.to_dicts(),
            "experiments": [experiment.to_dict() for experiment in self.experiments],
            "start": self.start and self.start.isoformat(timespec="seconds"),
            "end": self.end and self.end.isoformat(timespec="seconds"),
        }
        return plain | {n: getattr(self, n) for n in ("lost", "notes", "window_days", "simulated")}

    @property
    def summary(self) -> list[str]:
        """The verdicts, warnings and notes, in sentences."""
        lines = []
        for experiment in self.experiments:
            lines.append(f"Experiment {experiment.name}: {experiment.verdict}")
            lines += [f"Warning: {warning}" for warning in experiment.warnings]
        return [*lines, *self.notes]

    def __repr__(self) -> str:
        return "\n".join([repr(self.table), *self.summary])


def results(model: FilePath, *, window_days: float = WINDOW_DAYS) -> Results:
    """Count what each shelf sold, and judge the experiments, from the lists that were served.

    The intervals stay valid however often this is called.

    Parameters
    ----------
    model
        The saved model that the servers use.
    window_days
        A click or a purchase with no request id is credited to a list that showed the user that
        item up to this many days before.

    Returns
    -------
    Results
        The table, each experiment's verdict, and a `report`.

    Examples
    --------
    >>> print(*rr.results("shop.model").notes)
    No served lists are on record. `ripplerec serve` logs those that it gives out.
    """
    store = open_store(model)
    return results_of(read_model(store)[0], store, window_days)


def results_of(snapshot: Snapshot, store: Store, window_days: float = WINDOW_DAYS) -> Results:
    if not isinstance(window_days, Real) or not 0 <= window_days <= KEPT_DAYS:
        raise InputError(f"The window must be from 0 to {KEPT_DAYS} days, not {window_days!r}.")
    rules, oldest = rules_of(snapshot), time.time() - KEPT_DAYS * DAY
    with closing(store.open_log()) as log, closing(store.open_served()) as served:
        lost = sum(batch.lost for batch in served.index() if batch.time >= oldest)
        since = max(_first_time(served) - HOUR, oldest)  # Workers' batches are not quite in order.
        events = outcomes(snapshot, merged_events(log.read(kind="events")[0]), since)
        attribution = Attribution(events, window_days * DAY)
        exposures = _exposures(served, oldest, snapshot.data, attribution)
    purchases = events.filter("is_purchase").select(_HASHED_USER, "time")
    comparisons = comparisons_of(exposures, purchases, rules.experiments)
    table = _table(exposures, attribution.credited(), comparisons)
    start, end = (
        moment and datetime.fromtimestamp(moment, UTC)
        for moment in exposures.select(pl.min("first"), pl.max("last")).row(0)
    )
    notes = _notes(table, events, lost, rules.simulated)
    return Results(table, comparisons, start, end, lost, notes, window_days, rules.simulated)


def _exposures(
    served: ServedLog, oldest: float, data: Dataset, attribution: Attribution
) -> pl.DataFrame:
    """The `lists` that each user got in each slot, and the times of the `first` and `last`.

    This is the one pass over the log, so `attribution` is given each part on the way. Slots and
    users go by their hashes, which group several times as fast as text.
    """
    parts, slots, owners = [], [], _session_owners(data)
    for table, _ in chain([(pl.LazyFrame(schema=SCHEMA), 0)], served.tables()):
        lists = table.drop("propensities", "position").filter(pl.col("time") >= oldest).collect()
        lists = lists.with_columns(owners, slot=pl.struct(*SLOT, "version").hash())
        attribution.add(lists)
        slots.append(lists.select("slot", *SLOT, "version", "shares").unique("slot"))
        times = {"first": pl.min("time"), "last": pl.max("time")}
        parts.append(lists.group_by("slot", _HASHED_USER).agg(lists=pl.len(), **times))
    totals = pl.sum("lists"), pl.min("first"), pl.max("last")
    exposures = pl.concat(parts).group_by("slot", "user").agg(totals)
    return exposures.join(pl.concat(slots).unique("slot"), "slot")


def _first_time(served: ServedLog) -> float:
    first = next((batch for batch in served.index() if batch.lists), None)
    batches = served.read(first.position - 1, 1) if first else []
    return (batches and scan(batches).select(pl.min("time")).collect().item()) or time.time()


def _session_owners(data: Dataset) -> pl.Expr:
    """A list's `user` as the model's events have it: a session is the first who signed in."""
    user = pl.col("user")
    if data.sign_ins is not None:
        owners = data.sign_ins.table.unique("session", keep="first")
        user = user.replace(SESSION_PREFIX + owners["session"], owners["user"])
    return user.str.strip_prefix(SESSION_PREFIX) if has_bare_sessions(data.options) else user


def _table(
    exposures: pl.DataFrame, credited: pl.DataFrame, comparisons: tuple[Comparison, ...]
) -> pl.DataFrame:
    shown = exposures.group_by(SLOT).agg(
        pl.sum("lists"), users=pl.col("user").drop_nulls().n_unique()
    )
    totals = shown.join(credited, SLOT, "left", nulls_equal=True).sort(SLOT)
    rows = {tuple(row[key] for key in SLOT): row for row in totals.iter_rows(named=True)}
    judged = []
    for comparison in comparisons:
        for name, variant in comparison.variants.items():
            slot = comparison.shelf, comparison.name, name
            row = rows.pop(slot, dict(zip(SLOT, slot, strict=True)))
            judged.append(row | variant._asdict() | variant.lift._asdict())
    return (
        pl.DataFrame([*judged, *rows.values()], COLUMNS)
        .with_columns(pl.col("lists", "clicks", "purchases", "revenue").fill_null(0))
        .with_columns(pl.col("revenue").round(6))  # Sums in another order differ in the last bit.
        .sort(pl.col("shelf").str.starts_with("/"), "shelf", maintain_order=True)
    )


def _notes(
    table: pl.DataFrame, events: pl.DataFrame, lost: int, simulated: bool
) -> tuple[str, ...]:
    notes = []
    if simulated:
        notes.append("Simulated: these shoppers, clicks and purchases are all made up.")
    if not table["lists"].sum():
        notes.append(
            "No served lists are on record. `ripplerec serve` logs those that it gives out."
        )
    elif not table["clicks"].sum() and not table["purchases"].sum():
        notes.append("No click or purchase is credited yet. Post them with the list's request_id.")
    elif table["purchases"].sum() and not events["revenue"].count():
        notes.append("Revenue is 0 because no purchase came with a `revenue`.")
    elif table["purchases"].sum() and (n := events.filter("is_purchase")["revenue"].null_count()):
        notes.append(f"Revenue may be too low: {counted(n, 'purchase')} came with no `revenue`.")
    if lost:
        notes.append(f"Not counted: {counted(lost, 'served list')} that could not be logged.")
    return tuple(notes)
