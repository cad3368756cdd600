"""Blend's kernels, network and holdouts, against dense formulas and finite differences."""

import numpy as np
import polars as pl
import pytest
from scipy.sparse import csr_array, random_array

import ripplerec as rr
from ripplerec.data.simulated import simulated_log
from ripplerec.kernels import signals
from ripplerec.kernels.csr import CSRMatrix, CSRPattern
from ripplerec.kernels.pairs import found_in, merged
from ripplerec.models.blend import item_knn as links
from ripplerec.models.blend.effort import EFFORTS
from ripplerec.models.blend.factors import quantised, right_singular
from ripplerec.models.blend.plan import Plan, repeat_share
from ripplerec.models.blend.ranker import MLPRanker
from ripplerec.models.blend.training_set import TrainingSet
from ripplerec.models.blend.weighting import HistoryWeighting

N_ITEMS = 30
rng = np.random.default_rng(0)
LINKS = random_array((N_ITEMS, N_ITEMS), density=0.4, dtype=np.float32, rng=rng).toarray()
VECTORS = rng.standard_normal((N_ITEMS, 12), np.float32)
LIKES = CSRPattern(np.array([0, 5, 5, 6]), np.array([1, 4, 9, 20, 29, 4], np.int32))
WEIGHTS = rng.random((6, 6), np.float32)  # As many ways as `neighbor_sums` takes.
PAIRS = CSRPattern(np.array([0, 3, 4, 6]), np.array([0, 9, 17, 3, 2, 28], np.int32))
TERMS = LIKES.take(PAIRS.owners)


def terms_by_pair(table):
    """For each pair, a history × ways array of weight × table[source, item]."""
    for row, item in zip(PAIRS.owners, PAIRS.indices, strict=True):
        weights = WEIGHTS[LIKES.indptr[row] : LIKES.indptr[row + 1]]
        yield weights * table[LIKES.row(row), item, None]


def summed_terms(kernel, *arguments):
    terms = np.zeros(len(TERMS.indices), np.float32)
    kernel(*arguments, TERMS.indptr, terms)
    return np.bincount(TERMS.owners, terms, TERMS.n_rows)


def test_neighbor_sums_and_their_terms():
    arguments = *LIKES, WEIGHTS, *CSRMatrix.from_scipy(csr_array(LINKS)), *PAIRS, N_ITEMS
    sums = signals.neighbor_sums(*arguments)
    expected = [
        [*terms.sum(axis=0), np.linalg.norm(terms[:, 0]), terms[:, 0].max(initial=0)]
        for terms in terms_by_pair(LINKS)
    ]
    assert pytest.approx(np.array(expected), abs=1e-6) == sums.T
    slopes = np.linspace(-1, 2, sums.size, dtype=np.float32).reshape(sums.shape)
    total = summed_terms(signals.neighbor_terms, *arguments, sums, slopes)
    assert total == pytest.approx((slopes * sums).sum(axis=0), abs=1e-5)


def test_factor_sums_and_their_terms():
    arguments = *LIKES, WEIGHTS, VECTORS, np.array([0, 4, 12]), *PAIRS
    sums = signals.factor_sums(*arguments)
    for band, rank in enumerate([4, 12]):
        products = VECTORS[:, :rank] @ VECTORS[:, :rank].T
        expected = np.array([terms.sum(axis=0) for terms in terms_by_pair(products)])
        assert pytest.approx(expected, abs=1e-4) == sums[band::2].T
    slopes = np.linspace(-1, 2, sums.size, dtype=np.float32).reshape(sums.shape)
    total = summed_terms(signals.factor_terms, *arguments, slopes)
    assert total == pytest.approx((slopes * sums).sum(axis=0), abs=1e-4)


def test_closeness_sums():
    units = 1 / np.linalg.norm(VECTORS[:, :3], axis=1)
    unit = VECTORS[:, :3] * units[:, None]
    sums = signals.closeness_sums(*LIKES, VECTORS, 3, units, *PAIRS)
    for found, row, item in zip(sums.T, PAIRS.owners, PAIRS.indices, strict=True):
        cosines = np.maximum(unit[LIKES.row(row)] @ unit[item], 0.1)
        expected = [*(np.sum(cosines**power) for power in (4, 12, 36)), cosines.max(initial=0) ** 4]
        assert found == pytest.approx(expected, 1e-3)


def test_rows_are_merged_and_matched_as_lists_would_be():
    rng = np.random.default_rng(1)
    first, second = (
        CSRPattern.from_padded(np.argsort(rng.random((40, 9)))[:, :n] - 3) for n in (4, 7)
    )
    both, places = merged(first, second, 6)
    for row in range(40):
        assert both.row(row).tolist() == [*dict.fromkeys([*first.row(row), *second.row(row)])]
    assert np.array_equal(both.indices[places], second.indices)
    assert np.array_equal(both.owners[places], second.owners)
    entries = {pair: at for at, pair in enumerate(zip(first.owners, first.indices, strict=True))}
    wanted = [entries.get(pair, -1) for pair in zip(second.owners, second.indices, strict=True)]
    assert found_in(first, second, 6).tolist() == wanted


def test_quantised_vectors_are_within_half_a_step():
    small, scales = quantised(np.vstack([VECTORS, np.zeros((1, 12), np.float32)]))
    assert (np.abs(small[:-1] * scales[:-1, None] - VECTORS) <= 0.51 * scales[:-1, None]).all()
    assert (np.abs(small[:-1]).max(axis=1) == 127).all() and not small[-1].any()


def test_the_randomised_svd_finds_the_singular_values():
    _, strengths = right_singular(
        CSRMatrix.from_scipy(csr_array(LINKS)), LINKS.shape[1], 5, np.random.default_rng(0)
    )
    assert strengths == pytest.approx(np.linalg.svd(LINKS)[1][:5], 0.02)


@pytest.mark.parametrize("labelled", [True, False])
def test_gradients_match_finite_differences(labelled):
    rng = np.random.default_rng(0)
    features, liked = rng.standard_normal((5, 8)), np.array([1.0, 0, 0, 0, 0, 0, 1, 0])
    # No crowd: the level's term is part of the gradient, but not of the reported loss.
    examples = TrainingSet(np.array([0, 3, 8]), np.zeros(2), features.T, liked, rng.random(8))
    batch = features, examples.label_loss if labelled else examples.list_loss
    network = MLPRanker.random([5, 6, 4], rng)
    for biases in network.biases:
        biases += 0.1  # Off the ReLU's corner.
    loss, gradients = network.gradients(batch)
    for part, gradient in zip([*network.weights, *network.biases], gradients, strict=True):
        part[0, 0] += 1e-4
        assert (network.gradients(batch)[0] - loss) / 1e-4 == pytest.approx(
            gradient[0, 0], abs=2e-3
        )
        part[0, 0] -= 1e-4
    moved = network(features + 1e-6 * np.eye(5)[:, 2:3]) - network(features)
    assert moved / 1e-6 == pytest.approx(network.slopes(features)[2], abs=1e-4)


def test_later_items_weigh_more_and_ties_weigh_alike():
    log = {"user": [0, 0, 0, 0, 1], "item": [0, 1, 2, 3, 0], "time": [50, 90, 10, 90, 20]}
    data = rr.read(pl.DataFrame(log))
    weighting = HistoryWeighting(data.item_degrees, span=80)
    later = np.array([2, 0, 3, 0, 0])
    assert weighting.latest(data.histories) == pytest.approx((1 + later / 8) ** -2)
    assert weighting.recent(data.histories) == pytest.approx([2**-4, 1, 2**-8, 1, 1])


def timed_log(users, times=None):
    items = np.random.default_rng(0).integers(20, size=len(users))
    times = 1e9 + np.arange(len(users)) if times is None else times
    return rr.read(pl.DataFrame({"user": users, "item": items, "time": times}))


def planned(data, setting="auto"):
    return Plan.of(data, setting, EFFORTS["medium"], np.random.default_rng(0))


def test_with_times_or_order_the_plan_foresees_unless_told_otherwise():
    rows = np.arange(1000)
    returning, passing = timed_log(rows % 50), timed_log(rows // 20)
    counted, days = timed_log(rows // 20, rows % 20 + 1), timed_log(rows // 20, rows // 3 + 1)
    tasks = [planned(data).task for data in (returning, passing, counted, days)]
    assert tasks == ["time", "time", "next", "time"]
    assert [planned(returning, told).task for told in ("random", "next")] == ["random", "next"]
    assert planned(timed_log(rows // 20, np.full(1000, 1e9))).task == "random"
    events, is_late = passing.events, passing.events.time > 1e9 + 900
    assert planned(passing.with_events(events.take(~is_late), events.take(is_late))).task == "time"
    assert planned(passing.with_events(events, events.take(slice(9)))).task == "random"


@pytest.mark.parametrize("task", ["random", "time", "next"])
def test_no_holdout_knows_what_it_hides(task):
    data = timed_log(np.arange(1000) // 20)
    users, times, plan = data.events.user, data.events.time, planned(data, task)
    for known, hidden, _, steps in plan.holdouts:
        assert hidden.any()
        if task == "random":
            assert not np.isin(data.events.pairs[hidden], data.events.pairs[known]).any()
            continue
        assert np.isin(plan.steps.times[steps], times[hidden]).all()
        for user in np.unique(users[hidden]):
            rivals = known & ((users == user) | (task == "time"))
            assert times[rivals].max() < times[hidden & (users == user)].min()


def test_the_share_of_repeats():
    data = rr.read(pl.DataFrame({"user": [0, 0, 0, 1], "item": [0, 0, 1, 0]}))
    assert repeat_share(data, planned(data)) == 0.25


def test_with_every_item_as_a_neighbour_local_ease_is_the_closed_form(monkeypatch):
    data = rr.read(simulated_log(300, N_ITEMS, 2000))
    everyone_else = CSRPattern.of(*np.nonzero(1 - np.eye(N_ITEMS)), N_ITEMS)
    monkeypatch.setattr(links, "TOLERANCE", 1e-3)
    monkeypatch.setattr(links, "_penalty", lambda *_: 8.0)  # The local one takes half.
    local = links.local_ease_links(data, everyone_else).to_scipy(N_ITEMS).toarray()
    monkeypatch.setattr(links, "_penalty", lambda *_: 4.0)
    whole = links.ease_links(data).to_scipy(N_ITEMS).toarray()
    assert whole.max() > 0.05
    np.testing.assert_allclose(local, whole, atol=2e-3)
