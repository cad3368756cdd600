from dataclasses import dataclass, replace

import numpy as np
import polars as pl
import pytest

import ripplerec as rr
from ripplerec.data.simulated import simulated_log
from ripplerec.kernels.topk import ItemFilter
from ripplerec.models.cold_start.content import Content
from ripplerec.models.cold_start.scorer import ColdStartScorer


@dataclass(frozen=True)
class Cubed(rr.Scorer):
    """The same lists, with scores that fall faster."""

    own: rr.Scorer

    def score(self, query, pairs):
        return self.own.score(query, pairs) ** 3

    def top(self, query, n, item_filter):
        best = self.own.top(query, n, item_filter)
        return best._replace(scores=best.scores**3)


def test_a_narrow_filter_gives_new_items_about_their_share_however_steep_the_model():
    items = pl.DataFrame({"item": range(1000)}).with_columns(brand=pl.format("b{}", pl.nth(0) % 7))
    log = simulated_log(800, 1000, 30_000).filter(pl.col("item") % 10 != 3)
    data = rr.read(log, items=items, unsold="new", keep="all", features="all")
    own = Cubed(rr.fit(data, "probs").manager.snapshot.fit.scorer)
    is_warm, query = data.item_degrees > 0, data.query(np.arange(300, dtype=np.int32))
    content = Content.of(data, own, is_warm, np.zeros(data.n_items))
    section = (np.random.default_rng(0).random(data.n_items) < 0.1).astype(np.float32)

    def lists(content):
        scorer = ColdStartScorer(own, data.n_items, content)
        return scorer, scorer.top(query, 10, ItemFilter(section, query.excluded)).to_sparse()

    due = np.mean(~is_warm[section > 0])
    _, flat = lists(replace(content, calibration=replace(content.calibration, steepness=1.0)))
    scorer, tapered = lists(content)
    assert np.mean(~is_warm[flat.indices]) > 3 * due
    assert due / 2 < np.mean(~is_warm[tapered.indices]) < 2 * due
    assert scorer.score(query, tapered.rows) == pytest.approx(tapered.values, rel=1e-3)
