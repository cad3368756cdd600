"""What a comparison found, as tables, words, JSON and a report."""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from ripplerec import __version__
from ripplerec.evaluation import groups
from ripplerec.evaluation.checksums import checksums
from ripplerec.evaluation.labels import LABELS
from ripplerec.evaluation.outcome import Outcome
from ripplerec.evaluation.statistics import against, margin
from ripplerec.io.writing import replacing
from ripplerec.kernels.csr import Array
from ripplerec.metrics.accuracy import PER_USER, f1
from ripplerec.splitting.split import Split

BASELINE = "popular"


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """The result of `rr.evaluate`. `table` has a row for each model, the best first."""

    splits: Sequence[Split]
    outcomes: dict[str, list[Outcome]]  # for each model, by fold and then by seed
    k: int
    measure: str
    seeds: Sequence[int]
    failures: dict[str, str]  # the models that could not run, and why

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
        """Every measure. A `_margin` is half a 95% interval, and `p_value` is against the best."""
        p_values = against(self.models[0], {name: self.values(name) for name in self.models})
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

    def values(self, model: str, measure: str | None = None) -> Array:
        """One for each tested user, in the same order for every model."""
        return self.per_user.filter(model=model, newcomer=False)[measure or self.measure].to_numpy()

    def accuracy_by(self, attribute: str = groups.ACTIVITY) -> pl.DataFrame:
        """The main measure in each group of users: by activity, or by any user attribute."""
        train, tested = self.splits[-1].known, self.per_user.filter(newcomer=False)
        tested = tested.with_columns(row=train.users.index(tested["user"])).filter(
            pl.col("row") >= 0
        )
        members = groups.user_groups(train, attribute, tested["row"].unique().to_numpy())
        found = tested.join(members, on="row").group_by("model", "group").agg(self.measure)
        values = found[self.measure]
        margins = pl.Series(
            "margin", [margin(each.to_numpy()) for each in values], nan_to_null=True
        )
        table = found.select(
            "model", "group", values.list.len().alias("users"), values.list.mean(), margins
        )
        return self._ordered(table.fill_nan(None).sort("group")).cast({"group": pl.String})

    def exposure_by(self, attribute: str = groups.POPULARITY) -> pl.DataFrame:
        """Each item group's share of the lists' places, beside its share of the items and of the
        test's likes: by popularity, or by any item attribute."""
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
    def verdict(self) -> str:
        from ripplerec.evaluation.verdict import verdict

        return " ".join(verdict(self))

    @property
    def notes(self) -> list[str]:
        """What a reader should know of how a model ran, or of another tool's lists."""
        return [f"{n}: {note}" for n, runs in self.outcomes.items() for note in runs[0].notes]

    def to_json(
        self,
        path: str | os.PathLike[str] | None = None,
        by_user: Sequence[str] = (),
        by_item: Sequence[str] = (),
    ) -> str:
        """The results with all that produced them. They are also written to `path`, if given."""
        content = {
            "ripplerec": __version__,
            "k": self.k,
            "measure": self.measure,
            "repeats": self.splits[0].repeats,
            "seeds": list(self.seeds),
            "splits": [_describe(split) for split in self.splits],
            "verdict": self.verdict,
            "notes": self.notes,
            "left_out": self.failures,
            "models": [row | {"runs": self._runs(row["model"])} for row in self.table.to_dicts()],
            "newcomers": self.newcomers.to_dicts(),
            "accuracy_by": {n: self.accuracy_by(n).to_dicts() for n in [groups.ACTIVITY, *by_user]},
            "exposure_by": {
                n: self.exposure_by(n).to_dicts() for n in [groups.POPULARITY, *by_item]
            },
        }
        text = json.dumps(content, indent=2) + "\n"
        if path is not None:
            with replacing(path) as file:
                file.write(text.encode())
        return text

    def report(
        self,
        path: str | os.PathLike[str],
        by_user: Sequence[str] | None = None,
        by_item: Sequence[str] | None = None,
    ) -> None:
        """Write one HTML file that opens offline. The attributes to group by default to a few."""
        from ripplerec.evaluation.report.comparison import comparison_page

        comparison_page(self, by_user, by_item).save(path)

    def __repr__(self) -> str:
        from ripplerec.evaluation.report.tables import result_tables

        return "\n\n".join([self.verdict, *(table.markdown() for table in result_tables(self))])

    def _row(self, name: str) -> dict[str, Any]:
        runs = self.outcomes[name]
        row: dict[str, Any] = {
            key: np.mean([o.totals[key] for o in runs]) for key in runs[0].totals
        }
        for measure in PER_USER:
            values = self.values(name, measure)
            row |= {measure: values.mean(), f"{measure}_margin": margin(values)}
        if len(runs) > 1:
            means = [run.users.filter(newcomer=False)[self.measure].mean() for run in runs]
            row[f"{self.measure}_spread"] = pl.Series(means).std()
        return row | {"model": name, "f1": f1(row["precision"], row["recall"])}

    def _runs(self, name: str) -> list[dict[str, Any]]:
        return [
            {
                "fold": number // len(self.seeds),
                "seed": outcome.run.seed,
                "settings": outcome.model.model_dump(mode="json"),
                "chosen": outcome.run.chosen,
                self.measure: outcome.users.filter(newcomer=False)[self.measure].mean(),
            }
            for number, outcome in enumerate(self.outcomes[name])
            if outcome.model is not None and outcome.run is not None
        ]

    def _ordered(self, table: pl.DataFrame) -> pl.DataFrame:
        return table.sort(pl.col("model").cast(pl.Enum(self.models)), maintain_order=True)

    def _shares(self, ids: pl.Series, weights: Array | None = None) -> Array:
        items = self.splits[-1].train.items
        counts = np.bincount(items.index(ids) + 1, weights, len(items) + 1)[1:]
        return counts / max(counts.sum(), 1)


def _describe(split: Split) -> dict[str, Any]:
    return {
        "method": split.method,
        "about": split.about,
        "checksums": checksums(split),
        "train_events": len(split.train.events),
        "test_events": len(split.test),
        "items": split.train.n_items,
        "tested_users": len(split.users),
        "newcomers": len(split.newcomers),
    }
