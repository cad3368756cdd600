"""What Blend leaves out to be quick, and that nothing else changes by it."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import ripplerec as rr
from ripplerec.data.events import GUEST
from ripplerec.data.histories import Histories
from ripplerec.data.simulated import simulated_log, simulated_shop
from ripplerec.kernels.csr import CSRPattern
from ripplerec.kernels.topk import ItemFilter, listed_top
from ripplerec.models.blend import pruning
from ripplerec.models.blend.cases import Cases
from ripplerec.models.blend.effort import EFFORTS, within_effort
from ripplerec.models.blend.item_features import ItemFeatures, exposures
from ripplerec.models.blend.proposals import needed_proposals
from ripplerec.models.blend.ranker import MLPRanker
from ripplerec.models.blend.training_set import TrainingSet


@pytest.fixture(scope="module")
def data():
    return rr.read(simulated_log(1500, 400, 20_000).drop("time"))


@pytest.fixture(scope="module")
def whole(data):
    """A fit with every signal and candidate."""
    return rr.Blend(effort="high", networks=1, hidden=8, epochs=1).fit(data, rr.Run())


def topics(scorer):
    return [signal.topic for signal in scorer.pipeline.signals]


def test_low_effort_leaves_out_work_says_so_and_survives_saving(data, whole, tmp_path):
    rec = rr.fit(data, rr.Blend(effort="low"), onto=tmp_path / "model")
    assert sum(rec.scorer.pipeline.proposals) < sum(whole.pipeline.sizes(150)) / 2
    dropped = set(topics(whole)) - set(topics(rec.scorer))
    [note] = [note for note in rec.run.notes if note.startswith("Lists skip")]
    assert dropped and all(topic in note for topic in dropped)
    lists = rec.recommend([0, 1], explain=True)
    assert lists.equals(rr.load(tmp_path / "model").recommend([0, 1], explain=True))


def test_the_signal_that_finds_the_likes_is_the_one_that_proposes(data, whole):
    pipeline, number = whole.pipeline, topics(whole).index("popularity")

    def ask(users):
        query = data.query(users)
        item_filter = ItemFilter.excluding(query.excluded, data.n_items)
        best = pipeline.signals[number].top(pipeline.read(query), 8, item_filter)
        return query, best.to_sparse().rows

    sizes = needed_proposals(pipeline, [Cases(np.arange(300), ask)], 150, least=0.2)
    assert 8 <= sizes[number] <= 20
    assert sum(sizes) == sizes[0] + sizes[number]
    assert needed_proposals(pipeline, [Cases(np.arange(5), ask)], 150, least=0.2) == ()


def test_few_proposals_still_fill_any_list_and_change_no_score(data, whole):
    only_anchors = (32, *[0] * len(whole.pipeline.others))
    scorer = replace(whole, pipeline=replace(whole.pipeline, proposals=only_anchors))
    stranger = rr.Query(Histories.of_likes(CSRPattern.empty(1)), np.array([-1]))
    rare = (data.item_degrees <= np.sort(data.item_degrees)[60]).astype(np.float32)
    for query in (data.query(np.arange(20)), stranger):
        for boost, k in [(np.ones_like(rare), 200), (rare, 30)]:
            lists = scorer.top(query, k, ItemFilter(boost, query.excluded))
            assert (lists.items >= 0).all() and boost[lists.items].all()
            scores = whole.score(query, CSRPattern.from_padded(lists.items))
            assert lists.scores.ravel() == pytest.approx(scores, 1e-3)


def test_no_skipped_signal_is_said_to_matter(data):
    notes = rr.fit(data, rr.Blend(effort="low")).run.notes
    mattered, skipped = (
        next(note for note in notes if phrase in note).partition(": ")[2].rstrip(".").split(", ")
        for phrase in ("mattered", "skip")
    )
    assert not {share.rpartition(" ")[0] for share in mattered} & {*skipped}


def test_what_only_similar_users_reach_is_credited_by_leaving_each_like_out(data, whole):
    weights = np.zeros((1, whole.pipeline.n_features), np.float32)
    weights[0, next(at for s, at in whole.pipeline.spans if s.topic == "similar users").start] = 1
    ranker = MLPRanker((weights,), (np.full((1, 1), -5, np.float32),))
    scorer = replace(whole, networks=(ranker,), prior=None)
    lengths = data.histories.likes.rows.lengths
    query = data.query(np.flatnonzero((lengths > 1) & (lengths < 6))[:8])
    best = scorer.top(query, 2, ItemFilter.excluding(query.excluded, data.n_items)).to_sparse()
    found = scorer.contributions(query, best.rows, 1).history
    assert (found.items >= 0).mean() > 0.8
    for pair, row in enumerate(best.rows.owners):
        one, asked = query.take(np.array([row])), CSRPattern.from_padded(best.indices[None, [pair]])
        liked = one.histories.likes.indices
        without = [one._replace(histories=one.histories.keep_likes(liked != at)) for at in liked]
        falls = best.values[pair] - np.concatenate([scorer.score(q, asked) for q in without])
        assert found.scores[pair, 0] == pytest.approx(max(*falls, 0), abs=1e-5)
        assert found.items[pair, 0] == (liked[falls.argmax()] if falls.max() > 0 else -1)


def test_pruning_drops_a_copy_of_another_signal_and_keeps_what_is_needed(whole):
    pipeline, rng = whole.pipeline, np.random.default_rng(0)
    main = {signal.topic: span.start for signal, span in pipeline.spans}
    features = rng.standard_normal((8000, pipeline.n_features), np.float32)
    features[:, main["EASE"]] = 2 * features[:, main["spreading"]] + 1
    weights = np.zeros((1, pipeline.n_features), np.float32)
    weights[0, [main["EASE"], main["similar users"]]] = 1
    ranker = MLPRanker((weights,), (np.zeros((1, 1), np.float32),))
    logits = ranker(features.T).reshape(-1, 10)
    liked = (logits == logits.max(axis=1, keepdims=True)).ravel().astype(np.float32)
    examples = TrainingSet(np.arange(0, 8001, 10), np.zeros(800), features, liked, 0 * liked)
    pipeline = replace(pipeline, proposals=(32, *[0] * len(pipeline.others)))
    lean = pruning.pruned(replace(whole, pipeline=pipeline, networks=(ranker,)), [examples], 0.01)
    assert {*topics(lean)} & frozenset().union(*pruning.OPTIONAL) == {"similar users"}
    stays = pipeline.columns_without(frozenset(topics(whole)) - {*topics(lean)})
    assert lean.logits(features.T[stays]) == pytest.approx(logits.ravel(), abs=0.01)


def test_a_pipeline_without_a_topic_gives_the_other_features_as_they_were(data, whole):
    pairs = CSRPattern.from_padded(np.tile(np.arange(9), (5, 1)))
    gone, query = frozenset(["EASE", "taste factors"]), data.query(np.arange(5))
    full, lean = (
        pipeline.describe(pipeline.read(query), pairs).features
        for pipeline in (whole.pipeline, whole.pipeline.without(gone))
    )
    np.testing.assert_allclose(lean, full[whole.pipeline.columns_without(gone)], atol=1e-5)


@pytest.mark.parametrize("seed", range(5))
def test_proposing_from_the_head_of_the_catalogue_equals_a_full_pass(seed):
    rng = np.random.default_rng(seed)
    signal = ItemFeatures("popularity", rng.standard_normal((1, 300), np.float32), 0.2)
    boost = rng.choice(np.float32([0, 1, 1, 1 + seed]), 300)
    everything = CSRPattern.from_padded(np.arange(300)[None]).weighted(np.exp(signal.facts[0]))
    found = signal.top(None, 10, ItemFilter(boost, CSRPattern.empty(1)))
    assert np.array_equal(found.items, listed_top(everything, 10, boost).items)


def test_exposure_is_what_all_histories_give_an_item_for_each_of_its_likes(data, whole):
    links, likes = whole.pipeline.spreading.links, data.histories.likes.rows.weighted()
    scores = likes.to_scipy(data.n_items) @ links.to_scipy(data.n_items)
    totals = scores.toarray().sum(axis=0) / (data.item_degrees + 1)
    found = exposures([links], data.item_degrees).facts[0]
    assert found == pytest.approx(np.log(totals / totals.mean() + 0.01), abs=1e-3)


def test_a_log_beyond_the_effort_is_cut_to_whole_histories_and_baskets():
    data, run = rr.read(simulated_shop().sales), rr.Run()
    effort = EFFORTS["medium"]._replace(events=len(data.events) // 2)
    kept = within_effort(data, effort, run, np.random.default_rng(0)).events
    assert len(kept) == pytest.approx(effort.events, 0.15)
    assert "50% of the users" in run.notes[0]

    def sizes(events):
        owner = np.where(events.user == GUEST, -1 - events.basket, events.user)
        return set(pl.Series(owner).value_counts().rows())

    assert sizes(kept) < sizes(data.events) and (kept.user == GUEST).any()
    assert within_effort(data, EFFORTS["medium"], run, np.random.default_rng(0)) is data
