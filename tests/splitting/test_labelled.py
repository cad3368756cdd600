from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

import ripplerec as rr
from ripplerec.kernels.csr import CSRPattern
from ripplerec.metrics import classification, diversity
from ripplerec.splitting import labelled


def pairs_of(events):
    return set(zip(events.user.tolist(), events.item.tolist(), strict=True))


def everything(split):
    return split.train.events, split.train.valid, split.test


@pytest.fixture(scope="module")
def rated():
    """Ratings of 60 items, with repeats. The graph links the first 40."""
    rng = np.random.default_rng(0)
    log = {name: rng.integers(1, top, 1500) for name, top in [("user", 81), ("item", 61)]}
    log["rating"] = rng.integers(1, 6, 1500)
    kg = pl.DataFrame({"head": range(1, 41), "relation": "kind", "tail": 100})
    return rr.read(pl.DataFrame(log), kg=kg, links="same", min_rating=4, rating_scale="none")


def test_raw_rows_get_as_many_untouched_negatives_as_likes(rated):
    rows = labelled.with_negatives(rated, np.random.default_rng(0))
    positives, negatives = rows.take(rows.label == 1), rows.take(rows.label == 0)
    liked = rated.events.take(rated.events.liked & (rated.events.item < 40))
    assert pairs_of(positives) == pairs_of(liked)
    assert len(pairs_of(rows)) == len(rows)
    assert not pairs_of(negatives) & pairs_of(rated.events)
    assert negatives.item.max() < 40
    assert np.array_equal(np.bincount(negatives.user), np.bincount(positives.user))


def test_a_user_who_lacks_few_items_gets_them_all():
    touched = CSRPattern.of(np.zeros(4, int), np.array([0, 1, 3, 5]), 1)
    _, columns = labelled.sample_untouched(touched, np.array([4]), 6, np.random.default_rng(0))
    assert sorted(columns) == [2, 4]


def test_the_parts_are_disjoint_and_everyone_has_a_history(rated):
    train, valid, test = everything(labelled.labelled_split(rated))
    assert len(pairs_of(train) | pairs_of(valid) | pairs_of(test)) == len(train) + len(valid) + len(
        test
    )
    assert len(train) / len(test) == pytest.approx(3, rel=0.1)
    assert len(valid) / len(test) == pytest.approx(1, rel=0.1)
    assert {*valid.user, *test.user} <= set(train.user[train.label == 1])


def test_the_seed_fixes_the_split(rated):
    first, again, other = (pairs_of(labelled.labelled_split(rated, s).test) for s in (1, 1, 2))
    assert first == again != other


def test_prepared_rows_keep_their_labels_and_repeats_stay_together(rated):
    rows = labelled.with_negatives(rated, np.random.default_rng(0))
    prepared = replace(rated, events=rows.stack([rows, rows]))
    train, valid, test = everything(labelled.labelled_split(prepared, seed=3))
    assert pairs_of(test.take(test.label == 0)) <= pairs_of(rows.take(rows.label == 0))
    assert not pairs_of(test) & (pairs_of(train) | pairs_of(valid))


def test_too_few_rows_are_refused():
    with pytest.raises(rr.InputError, match="too few"):
        labelled.labelled_split(rr.read(pl.DataFrame({"user": [1, 2], "item": [1, 2]})))


def test_auc_matches_scikit_learn_with_ties():
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=500)
    scores = rng.integers(8, size=500) + labels
    assert classification.auc(labels, scores) == pytest.approx(roc_auc_score(labels, scores))


def test_no_threshold_beats_the_best_one():
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=300)
    scores = (rng.normal(size=300) + labels).round(1)
    best = classification.accuracy(labels, scores, classification.best_threshold(labels, scores))
    assert best == max(np.mean((scores >= cut) == labels) for cut in scores)


def test_genre_diversity_is_distinct_genres_over_places():
    genres = CSRPattern.of(np.array([0, 0, 1, 2]), np.array([0, 1, 1, 2]), 4)
    lists = np.array([[0, 1, 2, 3], [1, 3, -1, -1], [-1, -1, -1, -1]])
    assert diversity.genre_diversity(lists, genres).tolist() == [0.75, 0.25, 0]


def test_raw_lastfm_gives_the_papers_row_count(real_data):
    folder = real_data / "lastfm"
    links = folder / "item_index2entity_id.txt"
    data = rr.read(folder / "user_artists.dat", kg=folder / "kg.txt", links=links)
    assert len(labelled.with_negatives(data, np.random.default_rng(0))) == 42_346
