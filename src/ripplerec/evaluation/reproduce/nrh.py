"""The experiments of the NRH paper."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from ripplerec.data.dataset import Dataset
from ripplerec.data.events import Events
from ripplerec.evaluation.metrics import label_metrics
from ripplerec.evaluation.outcome import genre_rows
from ripplerec.evaluation.reproduce import sources
from ripplerec.evaluation.reproduce.plan import Plan, Record
from ripplerec.kernels.csr import Array
from ripplerec.kernels.topk import ItemFilter
from ripplerec.metrics.diversity import genre_diversity
from ripplerec.models.blend import Blend
from ripplerec.models.model import Run
from ripplerec.models.nrh import NRH
from ripplerec.models.popular import Popular
from ripplerec.models.ripplenet.model import RippleNet
from ripplerec.models.scorer import Scorer
from ripplerec.splitting.labelled import asked_pairs, labelled_split

PRESETS = {"ml-1m": "movielens-1m", "book-crossing": "book-crossing", "lastfm": "lastfm"}
AS_PUBLISHED = "as published"
ABLATIONS: dict[str, dict[str, Any]] = {
    "Node2vec-side": {"static": False, "hybrid": False},
    "with the static portrait": {"hybrid": False},
    "with the hybrid prediction": {"static": False},
}
HOPS = (1, 2, 3, 4)
MIXES = tuple(step / 10 for step in range(11))
DIVERSITY_LENGTH, DIVERSITY_USERS = 10, 1000


def experiments(plan: Plan) -> pl.DataFrame:
    """A row for each set, seed and model. Rows of the sweeps have a `setting`."""
    records = []
    sets = [sources.MOVIELENS_1M, sources.BOOK_CROSSING, sources.LASTFM]
    for source, data, seed in plan.each(sets):
        experiment = Experiment(*labelled_split(data, seed), plan, seed)
        found = [*experiment.defaults()]
        if plan.full or source is sources.LASTFM:
            found += experiment.as_published(PRESETS[source.folder])
        records += [{"set": source.title, "setting": None} | record for record in found]
    return pl.DataFrame(records, infer_schema_length=None)


@dataclass(frozen=True, eq=False)
class Experiment:
    """One 6:2:2 split, and the seed that drew it."""

    train: Dataset
    test: Events
    plan: Plan
    seed: int

    def defaults(self) -> Iterator[Record]:
        """Tables 4 and 6, and the genre diversity."""
        for model in (Popular(), Blend(), RippleNet()):
            yield self.timed(model.name, partial(model.fit, self.train))
        nrh, started = NRH(), time.perf_counter()
        portraits = nrh.portraits(self.train, self.run())
        preparing = time.perf_counter() - started
        yield self.timed(nrh.name, lambda run: nrh.fit_with(self.train, run, portraits), preparing)

    def as_published(self, preset: str) -> Iterator[Record]:
        """Table 2's settings, Table 5 and the sweeps, which all share one Node2vec-side."""
        paper: dict[str, Any] = {"preset": preset}
        ripplenet = RippleNet(**paper).fit(self.train, self.run())
        yield self.evaluated(f"ripplenet, {AS_PUBLISHED}", ripplenet)
        model = NRH(**paper)
        portraits = model.portraits(self.train, self.run())

        def fitted(**changes: Any) -> Any:
            return NRH(**paper, **changes).fit_with(self.train, self.run(), portraits)

        whole = fitted()
        yield self.evaluated(f"nrh, {AS_PUBLISHED}", whole)
        for name, changes in ABLATIONS.items():
            yield self.evaluated(name, fitted(**changes))
        for hops in HOPS:
            scorer = whole if hops == model.hops else fitted(hops=hops)
            yield self.evaluated("hops", scorer) | {"setting": float(hops)}
        for mix in MIXES:
            scorer = NRH(**paper, mix=mix).mixed(whole, self.train, self.run())
            yield self.evaluated("mix", scorer) | {"setting": mix}

    def run(self) -> Run:
        return self.plan.run(self.seed)

    def timed(self, name: str, fit: Callable[[Run], Scorer], preparing: float = 0.0) -> Record:
        started = time.perf_counter()
        scorer = fit(run := self.run())
        cost = {"preparing": preparing, "training": time.perf_counter() - started}
        extras = {"epochs": run.chosen.get("epochs"), "genres": self.diversities(scorer)}
        return self.evaluated(name, scorer) | cost | extras

    def evaluated(self, name: str, scorer: Scorer) -> Record:
        def score(rows: Events) -> Array:
            users, pairs, places = asked_pairs(rows, self.train.n_users)
            return scorer.score(self.train.query(users), pairs)[places]

        return {"model": name, **label_metrics(score, self.train, self.test)}

    def diversities(self, scorer: Scorer) -> list[float] | None:
        """The genre diversity of some users' lists, out of the items that the split's rows name."""
        if (genres := genre_rows(self.train)) is None:
            return None
        users = np.random.default_rng(self.seed).permutation(np.unique(self.test.user))
        query = self.train.query(users[:DIVERSITY_USERS])
        named = np.isin(np.arange(self.train.n_items), self.train.events.item)
        item_filter = ItemFilter(named.astype(np.float32), query.excluded)
        return genre_diversity(
            scorer.top(query, DIVERSITY_LENGTH, item_filter).items, genres
        ).tolist()
