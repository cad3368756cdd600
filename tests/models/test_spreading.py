"""Spreading and EASE against their dense formulas."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ripplerec as rr
from ripplerec.data.simulated import simulated_log
from ripplerec.kernels.csr import CSRPattern
from ripplerec.models import ease, neighbors


def random_graph(seed):
    rng = np.random.default_rng(seed)
    likes = rng.random(rng.integers(2, 30, 2)) < rng.uniform(0.05, 0.6)
    likes[0, :2] = True
    likes = likes[likes.any(axis=1)][:, likes.any(axis=0)]
    users, items = np.nonzero(likes)
    rows = np.append(np.arange(len(users)), rng.integers(len(users), size=9))  # Some repeat.
    return likes.astype(float), pl.DataFrame({"user": users[rows], "item": items[rows]})


def all_scores(log, model, shape):
    pairs = pl.DataFrame(np.indices(shape).reshape(2, -1).T, ["user", "item"], orient="row")
    return rr.fit(log, model).score(pairs)["score"].to_numpy().reshape(shape)


def transfer(likes, mix):
    """Equation 11."""
    degrees, shared = likes.sum(axis=0), likes.T @ (likes / likes.sum(axis=1, keepdims=True))
    return shared / np.outer(degrees ** (1 - mix), degrees**mix)


@given(st.integers(0, 10**6), st.sampled_from([0, 0.12, 0.5, 1]))
def test_spreading_equals_the_dense_formula(seed, mix):
    likes, log = random_graph(seed)
    model = {0: rr.HeatS(), 1: rr.ProbS()}.get(mix, rr.HybridS(mix=mix))
    assert all_scores(log, model, likes.shape) == pytest.approx(
        likes @ transfer(likes, mix).T, 1e-5
    )


def test_probs_conserves_the_resource():
    likes, log = random_graph(3)
    assert all_scores(log, rr.ProbS(), likes.shape).sum(axis=1) == pytest.approx(
        likes.sum(axis=1), 1e-5
    )


def test_neighbors_keeps_each_items_strongest():
    likes, log = random_graph(11)
    kept = rr.fit(log, rr.HybridS(mix=0.3, neighbors=2)).scorer.weights
    for item, column in enumerate(transfer(likes, 0.3).T):
        strongest = np.sort(column[column > 0])[::-1][:3]
        values = sorted(kept.take(slice(item, item + 1)).values, reverse=True)
        assert values == pytest.approx(strongest, 1e-5)


@given(st.integers(0, 10**6))
def test_ease_equals_the_closed_form(seed):
    likes, log = random_graph(seed)
    inverse = np.linalg.inv(likes.T @ likes + 2 * np.eye(likes.shape[1]))
    wanted = likes @ (np.eye(likes.shape[1]) - inverse / inverse.diagonal())
    assert all_scores(log, rr.EASE(l2=2), likes.shape) == pytest.approx(wanted, abs=1e-4)


def test_ease_refuses_a_huge_catalogue_and_names_what_to_use():
    ids = np.arange(ease.MAX_ITEMS + 1)
    with pytest.raises(rr.InputError, match="blend or hybrids"):
        rr.fit(pl.DataFrame({"user": ids % 1000, "item": ids}), "ease")


def test_hybrids_chooses_its_mix_then_fits_on_every_event():
    log = simulated_log(600, 300, 12_000)
    chosen = rr.fit(log, "hybrids")
    mix = chosen.run.chosen["mix"]
    assert 0 < mix <= 1
    assert chosen.recommend().equals(rr.fit(log, rr.HybridS(mix=mix)).recommend())


def test_a_bots_history_is_thinned_and_others_are_not():
    size = 3 * neighbors.MAX_GROUP + 1
    groups = CSRPattern(np.array([0, 4, 4 + size]), np.arange(4 + size, dtype=np.int32))
    short, long = neighbors.thinned(groups).lengths
    assert short == 4
    assert neighbors.MAX_GROUP / 2 < long <= neighbors.MAX_GROUP


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"mixx": 1}, "Did you mean 'mix'"),
        ({"mix": 2}, "mix=2"),
        ({"mix": float("nan")}, "mix=nan"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(rr.InputError, match=message):
        rr.HybridS(**settings)
