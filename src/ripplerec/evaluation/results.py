"""What a comparison found, as tables, words, JSON and a report."""

import json
from collections.abc import Sequence
from typing import Any

from ripplerec import __version__
from ripplerec.data.types import FilePath
from ripplerec.evaluation import groups
from ripplerec.evaluation.checksums import checksums
from ripplerec.evaluation.leaderboard import Leaderboard
from ripplerec.evaluation.verdict import verdict
from ripplerec.io.writing import replacing
from ripplerec.splitting.split import Split


class Evaluation(Leaderboard):
    """The result of `evaluate`. Its `table` has a row for each model, the best first.

    Attributes
    ----------
    splits
        The split, or each fold.
    k, metric
        The length of the lists, and the metric that orders the models.
    seeds
        The seeds that each model was fitted with.
    failures
        The models that could not run, and why.
    source
        The name of the log, if `evaluate` read it itself.

    Examples
    --------
    >>> result = rr.evaluate("sales.csv", "probs", details=False)
    >>> result.table["model"].to_list()
    ['probs', 'popular']
    >>> result.verdict.startswith("probs is the best model here")
    True
    """

    @property
    def measure(self) -> str:
        """Another name for `metric`."""
        return self.metric

    @property
    def verdict(self) -> str:
        """Which model is best, in words that claim no more than the paired tests allow."""
        return " ".join(verdict(self))

    def to_json(
        self,
        path: FilePath | None = None,
        by_user: Sequence[str] = (),
        by_item: Sequence[str] = (),
    ) -> str:
        """Give the results as JSON, with all that produced them.

        Parameters
        ----------
        path
            A file to write them to as well.
        by_user, by_item
            More attributes for `accuracy_by` and `exposure_by`.

        Returns
        -------
        str
            The JSON text.

        Examples
        --------
        >>> import json
        >>> json.loads(rr.evaluate("sales.csv", "probs", k=5).to_json())["k"]
        5
        """
        content = {
            "ripplerec": __version__,
            "k": self.k,
            "measure": self.metric,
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
        path: FilePath,
        by_user: Sequence[str] | None = None,
        by_item: Sequence[str] | None = None,
    ) -> None:
        """Write a report with charts, as one HTML file that opens offline.

        Parameters
        ----------
        path
            The file to write.
        by_user, by_item
            The attributes to group users and items by. By default, a few are picked.

        Examples
        --------
        >>> rr.evaluate("sales.csv", "probs").report("report.html")
        """
        from ripplerec.evaluation.report.comparison import comparison_page

        comparison_page(self, by_user, by_item).save(path)

    def __repr__(self) -> str:
        from ripplerec.evaluation.report.tables import result_tables

        return "\n\n".join([self.verdict, *(table.markdown() for table in result_tables(self))])

    def _repr_html_(self) -> str:
        from ripplerec import notebook
        from ripplerec.evaluation.report.tables import result_tables

        tables = [
            notebook.table(
                header, ([notebook.strong(c) if c.best else c for c in row] for row in rows)
            )
            for header, rows, _ in result_tables(self)
        ]
        left_out = [f"Left out {name}: {cause}" for name, cause in self.failures.items()]
        return notebook.card(
            "Evaluation",
            f"top {self.k}, split {self.splits[0].about}",
            notebook.lines([self.verdict, *left_out]),
            *tables,
            notebook.folded("Notes", notebook.lines(self.notes)),
        )

    def _runs(self, name: str) -> list[dict[str, Any]]:
        return [
            {
                "fold": number // len(self.seeds),
                "seed": outcome.run.seed,
                "settings": outcome.model.model_dump(mode="json"),
                "chosen": outcome.run.chosen,
                self.metric: outcome.users.filter(newcomer=False)[self.metric].mean(),
            }
            for number, outcome in enumerate(self.outcomes[name])
            if outcome.model is not None and outcome.run is not None
        ]


def _describe(split: Split) -> dict[str, Any]:
    return {
        "method": split.method,
        "about": split.about,
        "checksums": checksums(split),
        "train_events": len(split.train.events),
        "test_events": len(split.test),
        "scored_events": len(split.truth.indices),
        "items": split.train.n_items,
        "tested_users": len(split.users),
        "newcomers": len(split.newcomers),
    }
