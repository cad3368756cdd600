"""Blend from end to end, on logs whose structure is known."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import ripplerec as rr
from ripplerec.data.histories import Histories
from ripplerec.data.simulated import simulated_shop
from ripplerec.kernels.csr import CSRPattern
from ripplerec.kernels.threads import using_threads
from ripplerec.kernels.topk import ItemFilter
from ripplerec.metrics.accuracy import hits, ndcg
from ripplerec.metrics.classification import auc
from ripplerec.models.blend import advisers
from ripplerec.models.blend.config import FeatureConfig
from ripplerec.models.blend.effort import EFFORTS
from ripplerec.models.blend.plan import Plan
from ripplerec.splitting.labelled import asked_pairs, labelled_split
from ripplerec.splitting.strategies import random_split, time_split

QUICK = rr.Blend(networks=1, hidden=24, candidates=60)


def read(**columns):
    return rr.read(pl.DataFrame(columns))


def lists(scorer, query, n_items, k=10):
    return scorer.top(query, k, ItemFilter.excluding(query.excluded, n_items))


def evaluate(scorer, split):
    found = hits(scorer.top(split.query, 10, split.item_filter).items, split.truth)
    return ndcg(found, split.truth.lengths).mean()


def scores_of(scorer, data, rows):
    users, pairs, places = asked_pairs(rows, data.n_users)
    return scorer.score(data.query(users), pairs)[places]


def distinct_pairs(n_users, n_items, n, rng):
    return np.divmod(rng.choice(n_users * n_items, n, replace=False), n_items)


@pytest.fixture(scope="module")
def shop():
    tables = simulated_shop(500, seed=3)
    split = time_split(rr.read(tables.sales, items=tables.products, users=tables.customers), 0.1)
    run = rr.Run()
    return split, QUICK.fit(split.train, run), run


@pytest.mark.parametrize("repeats", [False, True])
def test_beats_ease_and_popularity_on_a_shop(shop, repeats):
    split, scorer, _ = shop
    split = split.with_repeats(repeats)
    peers = [
        evaluate(model.fit(split.train, rr.Run()), split) for model in (rr.EASE(), rr.Popular())
    ]
    assert evaluate(scorer, split) > 1.02 * max(peers)


def test_tells_the_user_how_it_did(shop):
    *_, run = shop
    notes = "\n".join(run.notes)
    assert f"on the latest events: {run.held_out:.3f}" in notes
    for phrase in "with repeats", "for popularity", "best single signal", "mattered", "--repeats":
        assert phrase in notes
    assert run.task == "time"
    assert len(run.curve) == QUICK.epochs
    assert run.curve[-1]["loss"] < run.curve[0]["loss"]


def test_scores_compare_across_users(shop):
    """The users who score highest for an item take it more often than the busiest users do."""
    split, scorer, _ = shop
    data, wanted = split.train, split.with_repeats().wanted
    scores = scorer.score_all(data.query(repeats=True), data.n_items)
    took = wanted.weighted().to_scipy(len(split.all_items)).toarray()[: data.n_users]
    took = took[:, : data.n_items]
    busiest = np.argsort(-data.histories.likes.rows.lengths)[:20]
    assert np.take_along_axis(took, np.argsort(-scores, 0)[:20], 0).mean() > took[busiest].mean()
    assert 0.5 < scores.sum() / took.sum() < 2


def test_filters_and_boosts_act_before_the_cut_and_change_no_score(shop):
    split, scorer, _ = shop
    data, query = split.train, split.query.take(np.arange(30))
    boost = np.zeros(data.n_items, np.float32)
    rarest = np.argsort(data.item_degrees)[:8]
    boost[rarest] = np.linspace(0.1, 1, 8)
    ranking = scorer.top(query, 8, ItemFilter(boost, CSRPattern.empty(30)))
    assert (np.sort(ranking.items) == np.sort(rarest)).all()
    expected = scorer.score_all(query, data.n_items) * boost
    assert ranking.scores == pytest.approx(np.take_along_axis(expected, ranking.items, 1), 1e-3)


def test_a_list_may_be_longer_than_the_candidates_or_the_catalogue(shop):
    split, scorer, _ = shop
    query, n_items = split.query.take(np.arange(5)), split.train.n_items
    listed = (lists(scorer, query, n_items, k=n_items + 50).items >= 0).sum(axis=1)
    assert (listed == n_items - query.excluded.lengths).all()


def test_the_named_item_matters_more_than_another(shop):
    split, scorer, _ = shop
    query = split.query.take(np.flatnonzero(split.query.histories.likes.rows.lengths > 3))
    likes, best = query.histories.likes.rows, lists(scorer, query, split.train.n_items, k=1)
    pairs = CSRPattern.from_padded(best.items)
    found = scorer.contributions(query, pairs, 1)

    def without(items):
        histories = query.histories.keep_likes(likes.indices != items[likes.owners])
        return scorer.score(query._replace(histories=histories), pairs)

    named, other = without(found.history.items[:, 0]), without(likes.indices[likes.indptr[:-1]])
    assert (named <= other).mean() > 0.6  # It swings by 0.07 from seed to seed.
    assert named.mean() < other.mean()
    assert set(found.others) == {"popularity", "trending", "repeat", "attributes"}
    assert not found.others["repeat"].any()


def test_a_forgotten_user_leaves_the_panel_and_the_attributes(shop):
    _, scorer, _ = shop

    def held(scorer):
        signals = {signal.topic: signal for signal in scorer.pipeline.signals}
        peers, similar_items = signals["similar users"], signals["user attributes"]
        return [7 in peers.members, len(peers.likes.indices), similar_items.known.rows.lengths[7]]

    member, n_likes, n_attributes = held(scorer)
    assert member and n_attributes
    member, fewer_likes, n_attributes = held(scorer.forgetting(np.array([7]), None))
    assert not member and not n_attributes and fewer_likes < n_likes


def test_a_stranger_gets_what_users_with_their_attributes_like():
    rng = np.random.default_rng(0)
    users = np.repeat(np.arange(400), 6)
    items = rng.integers(20, size=len(users)) + 20 * (users % 2)
    people = pl.DataFrame({"user": np.arange(400), "club": ["chess", "rowing"] * 200})
    data = rr.read(pl.DataFrame({"user": users, "item": items}), users=people)
    attributes = pl.DataFrame({"club": ["chess", "rowing"]})
    query = rr.Query(Histories.of_likes(CSRPattern.empty(2)), np.full(2, -1), attributes=attributes)
    chess, rowing = lists(QUICK.fit(data, rr.Run()), query, 40).items
    assert chess.max() < 20 <= rowing.min()


def test_lists_are_at_chance_on_a_log_without_structure():
    users, items = distinct_pairs(1500, 100, 15_000, np.random.default_rng(0))
    split, run = random_split(read(user=users, item=items)), rr.Run()
    scorer = QUICK.fit(split.train, run)
    chance = evaluate(rr.Popular().fit(split.train, rr.Run()), split)
    assert evaluate(scorer, split) == pytest.approx(chance, abs=0.015)
    assert run.held_out < 1.4 * chance


def test_labels_are_at_chance_when_only_the_sampling_has_structure():
    """As in the benchmarks, each user has as many negatives as positives."""
    rng = np.random.default_rng(0)
    items = np.concatenate([rng.choice(300, 8, replace=False) for _ in range(3000)])
    data = read(user=np.repeat(np.arange(3000), 8), item=items, label=np.tile([0, 1], 12_000))
    train, test = labelled_split(data)
    scores = scores_of(QUICK.fit(train, rr.Run()), train, test)
    # Few known positives do mean more to come, so compare users who have equally many.
    known = train.histories.likes.rows.lengths[test.user]
    within = [auc(test.label[known == n], scores[known == n]) for n in (1, 2, 3)]
    assert np.mean(within) == pytest.approx(0.5, abs=0.025)


@pytest.fixture(scope="module")
def labelled():
    """Labels drawn with a known chance: high where the user's group is the item's."""
    rng = np.random.default_rng(0)
    users, items = distinct_pairs(500, 120, 20_000, rng)
    chances = np.where(users % 3 == items % 3, 0.7, 0.1)
    return labelled_split(read(user=users, item=items, label=rng.binomial(1, chances)))


def test_labels_give_calibrated_probabilities(labelled):
    train, test = labelled
    scores = scores_of(QUICK.fit(train, rr.Run()), train, test)
    assert auc(test.label, scores) > 0.77  # The true chances reach about 0.82.
    for rows in np.array_split(np.argsort(scores), 5):
        assert scores[rows].mean() == pytest.approx(test.label[rows].mean(), abs=0.06)


def test_no_signal_counts_rows_of_label_0(labelled):
    def features(data):
        config = FeatureConfig.of(data, Plan([], "random"), EFFORTS["medium"], 50, seed=0)
        pipeline = config.pipeline(data)
        return pipeline.describe(pipeline.read(data.query(users)), pairs).features

    train, test = labelled
    users, pairs, _ = asked_pairs(test, train.n_users)
    positives = train.with_events(train.events.take(train.events.label == 1))
    assert np.array_equal(features(train), features(positives))


def test_the_same_seed_gives_the_same_scores_whatever_the_threads_and_validation_rows(labelled):
    train, test = labelled
    with using_threads(1):
        one = scores_of(QUICK.fit(train, rr.Run()), train, test)
    with using_threads(3):
        three = scores_of(QUICK.fit(replace(train, valid=test), rr.Run()), train, test)
    assert np.array_equal(one, three)


@pytest.mark.parametrize("extra", [{}, {"time": range(10)}, {"label": [1] * 9 + [0]}])
def test_ten_rows_use_a_fixed_mix(extra):
    data, run = read(user=list("aabbbccdde"), item=list("xyxyzxyvwx"), **extra), rr.Run()
    ranking = lists(rr.Blend().fit(data, run), data.query(np.array([3, 4])), data.n_items, k=2)
    assert "fixed mix" in run.notes[0]
    assert ((ranking.scores > 0) & (ranking.scores < 1)).all()
    if "label" not in extra:
        assert data.items.ids[int(ranking.items[1, 0])] == "y"


def test_a_saved_model_recommends_without_torch_or_scipy(tmp_path):
    tables = simulated_shop(30)
    data = rr.read(tables.sales, items=tables.products, users=tables.customers)
    rr.fit(data, QUICK).save(tmp_path / "model")
    script = (
        "import sys, ripplerec as rr; lists = rr.load(sys.argv[1]).recommend(['C001'], k=3);"
        "print(len(lists), {'torch', 'scipy.sparse'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", script, tmp_path / "model"]
    assert subprocess.run(command, capture_output=True, text=True).stdout.strip() == "3 set()"


def test_an_adviser_is_one_more_signal_and_is_saved_with_the_model(tmp_path, monkeypatch):
    monkeypatch.setattr(
        advisers, "model_class", lambda _: lambda: rr.LGCNHS(steps=3, patience=None)
    )
    sales = simulated_shop(120).sales
    plain = rr.fit(sales, QUICK)
    advised = rr.fit(sales, QUICK.model_copy(update={"adviser": "lgcnhs"}), onto=tmp_path / "m")
    topics = [{signal.topic for signal in rec.scorer.pipeline.signals} for rec in (plain, advised)]
    assert topics[1] - topics[0] == {"LGCNHS"}
    assert advised.recommend("C001", explain=True)["score"].is_finite().all()
