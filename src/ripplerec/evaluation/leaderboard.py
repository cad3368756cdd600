"""The figures of a comparison: each model's metrics, overall and by group."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from ripplerec.evaluation import groups
from ripplerec.evaluation.labels import LABELS
from ripplerec.evaluation.outcome import ModelResult
from ripplerec.evaluation.statistics import holm_p_values, margin
from ripplerec.kernels.csr import Array
from ripplerec.metrics.accuracy import PER_USER, f1
from ripplerec.splitting.split import Split

BASELINE = "popular"


@dataclass(frozen=True, eq=False, repr=False)
class Leaderboard:
    """The models' results over all folds and seeds. `Evaluation` adds words, JSON and a report."""

    splits: Sequence[Split]
    outcomes: dict[str, list[ModelResult]]  # for each model, by fold and then by seed
    k: int
    metric: str
    seeds: Sequence[int]
    failures: dict[str, str]
    source: str = ""  # the name of the log, if it is known

    @cached_property
    def per_user(self) -> pl.DataFrame:
        """Each model's accuracy for each user, averaged over the seeds and folds."""
        frames = [
            o.users.with_columns(model=pl.lit(n)) for n, runs in self.outcomes.items() for o in runs
        ]
        keys = "model", "newcomer", "user"
        return pl.concat(frames).group_by(keys, maintain_order=True).mean()

    @cached_property
    def models(self) -> list[str]:
        """The names, from the best to the worst."""
        return sorted(self.outcomes, key=lambda name: -self.values(name).mean())

    @cached_property
    def table(self) -> pl.DataFrame:
        """Every metric. A `_margin` is half a 95% interval, and `p_value` is against the best."""
        p_values = holm_p_values(self.models[0], {name: self.values(name) for name in self.models})
        table = pl.DataFrame([self._row(name) for name in self.models], infer_schema_length=None)
        return table.select(
            "model",
            *(name for name in LABELS if name in table.columns),
            pl.Series("p_value", [p_values.get(name) for name in self.models], pl.Float64),
            pl.col("^.*_(margin|spread)$"),
        ).fill_nan(None)

    @cached_property
    def newcomers(self) -> pl.DataFrame:
        """Accuracy for the users who appear only in the test. They are in no other table."""
        rows = self.per_user.filter("newcomer").group_by("model")
        return self._ordered(rows.agg(pl.len().alias("users"), pl.col(*PER_USER).mean()))

    @property
    def n_scored(self) -> int:
        """The test events that the figures rest on: each tested user's distinct likes to find."""
        return sum(len(split.truth.indices) for split in self.splits)

    def values(self, model: str, metric: str | None = None) -> Array:
        """A model's metric for each tested user, in the same order for every model."""
        return self.per_user.filter(model=model, newcomer=False)[metric or self.metric].to_numpy()

    def accuracy_by(self, attribute: str = groups.ACTIVITY) -> pl.DataFrame:
        """Break the main metric down by groups of users.

        Parameters
        ----------
        attribute
            A user attribute. By default, users are grouped by the length of their history.

        Returns
        -------
        polars.DataFrame
            A row for each model and group, with the `margin` of a 95% interval.

        Examples
        --------
        >>> data = rr.read("sales.csv", items="products.csv", users="customers.csv")
        >>> result = rr.evaluate(data, "probs")
        >>> result.accuracy_by("region").columns
        ['model', 'group', 'users', 'ndcg', 'margin']
        """
        train, tested = self.splits[-1].known, self.per_user.filter(newcomer=False)
        tested = tested.with_columns(row=train.users.index(tested["user"])).filter(
            pl.col("row") >= 0
        )
        members = groups.user_groups(train, attribute, tested["row"].unique().to_numpy())
        found = tested.join(members, on="row").group_by("model", "group").agg(self.metric)
        values = found[self.metric]
        margins = pl.Series(
            "margin", [margin(each.to_numpy()) for each in values], nan_to_null=True
        )
        table = found.select(
            "model", "group", values.list.len().alias("users"), values.list.mean(), margins
        )
        return self._ordered(table.fill_nan(None).sort("group")).cast({"group": pl.String})

    def exposure_by(self, attribute: str = groups.POPULARITY) -> pl.DataFrame:
        """Show how the places in the lists are shared among groups of items.

        Parameters
        ----------
        attribute
            An item attribute. By default, items are grouped by popularity.

        Returns
        -------
        polars.DataFrame
            For each model and group, its share of the `items`, of the test's `likes`, and of the
            places (`exposure`).

        Examples
        --------
        >>> data = rr.read("sales.csv", items="products.csv", users="customers.csv")
        >>> result = rr.evaluate(data, "probs")
        >>> result.exposure_by("brand").columns
        ['model', 'group', 'items', 'likes', 'exposure']
        """
        train, tables = self.splits[-1].train, []
        members = groups.item_groups(train, attribute)
        rows = members["row"].to_numpy()
        for name in self.models:
            shares = members.with_columns(
                items=1 / train.n_items, likes=self.demand[rows], exposure=self.exposure(name)[rows]
            )
            sums = shares.drop("row").group_by("group").sum().sort("group")
            tables.append(sums.select(pl.lit(name).alias("model"), pl.all()))
        return pl.concat(tables).cast({"group": pl.String})

    def exposure(self, model: str) -> Array:
        """Each item's share of the model's places, by its index in the last fold."""
        places = pl.concat(outcome.places for outcome in self.outcomes[model])
        return self._shares(places["item"], places["places"].to_numpy())

    @cached_property
    def demand(self) -> Array:
        """Each item's share of what the tested users went on to like."""
        return self._shares(pl.concat(s.all_items.ids[s.truth.indices] for s in self.splits))

    @property
    def notes(self) -> list[str]:
        """What a reader should know of how a model ran, or of another tool's lists."""
        return [f"{n}: {note}" for n, runs in self.outcomes.items() for note in runs[0].notes]

    def _row(self, name: str) -> dict[str, Any]:
        runs = self.outcomes[name]
        row: dict[str, Any] = {
            key: np.mean([o.totals[key] for o in runs]) for key in runs[0].totals
        }
        for metric in PER_USER:
            values = self.values(name, metric)
            row |= {metric: values.mean(), f"{metric}_margin": margin(values)}
        if len(runs) > 1:
            means = [run.users.filter(newcomer=False)[self.metric].mean() for run in runs]
            row[f"{self.metric}_spread"] = pl.Series(means).std()
        return row | {"model": name, "f1": f1(row["precision"], row["recall"])}

    def _ordered(self, table: pl.DataFrame) -> pl.DataFrame:
        return table.sort(pl.col("model").cast(pl.Enum(self.models)), maintain_order=True)

    def _shares(self, ids: pl.Series, weights: Array | None = None) -> Array:
        items = self.splits[-1].train.items
        counts = np.bincount(items.index(ids) + 1, weights, len(items) + 1)[1:]
        return counts / max(counts.sum(), 1)
