"""Blend on sequences: the order signals against plain loops, and fits on logs of known order."""

from collections import Counter
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import ripplerec as rr
from ripplerec.data.sequences import Steps, steps_back
from ripplerec.kernels.csr import CSRPattern
from ripplerec.kernels.threads import using_threads
from ripplerec.kernels.topk import ItemFilter
from ripplerec.models.blend import pruning, sequence_network, transitions
from ripplerec.models.blend.signal import QueryContext
from ripplerec.splitting.holdouts import histories_before

QUICK = rr.Blend(networks=1, hidden=24, candidates=40)
N_ITEMS = 60


def log_of(sequences, start=1, spacing=0):
    """With a spacing, the users follow one another on a clock."""
    rows = [
        (user, int(item), start + spacing * user + step)
        for user, items in enumerate(sequences)
        for step, item in enumerate(items)
    ]
    return rr.read(pl.DataFrame(rows, ["user", "item", "time"], orient="row"))


def courses(n_users, rng):
    """Two runs of successive lessons for each user."""
    firsts = rng.integers(N_ITEMS, size=(n_users, 1)) + np.array([0, N_ITEMS // 2])
    firsts[:, 1] += rng.integers(-20, 20, n_users)
    return (firsts[:, :, None] + np.arange(4)).reshape(n_users, -1) % N_ITEMS


def hit_rate(scorer, train, sequences, k=3):
    """How often the last item is among the first k, given those before it."""
    asked = log_of(sequences[:, :-1])
    assert asked.items.ids.equals(train.items.ids)
    query = asked.query()._replace(users=np.full(len(sequences), -1))
    lists = scorer.top(query, k, ItemFilter.excluding(query.excluded, N_ITEMS)).items
    return (lists == sequences[:, -1:]).any(axis=1).mean()


@pytest.fixture(scope="module", params=range(3))
def baskets(request):
    """A log with ties and repeats, and each user's steps as {time: items}."""
    users, items, times = np.random.default_rng(request.param).integers(
        [[9], [12], [15]], size=(3, 150)
    )
    data = rr.read(pl.DataFrame({"user": users, "item": items, "time": times + 1}))
    events, by_user = data.events, [{} for _ in range(data.n_users)]
    for event in np.argsort(events.time):
        by_user[events.user[event]].setdefault(events.time[event], set()).add(events.item[event])
    return data, by_user


def test_transitions_count_what_follows_and_what_precedes(baskets):
    data, by_user = baskets
    near, far = Counter(), Counter()
    for steps in ([*by_time.values()] for by_time in by_user):
        for at, sources in enumerate(steps):
            for distance, targets in enumerate(steps[at + 1 : at + 1 + transitions.REACH], 1):
                for pair in ((source, target) for source in sources for target in targets):
                    near[pair] += (distance == 1) / len(targets) ** 0.5
                    far[pair[::-1]] += distance**-0.8 / len(sources) ** 0.5
    signals = transitions.transitions(Steps.of(data.events, data.n_users), data.n_items, 99)
    for signal, expected in [(signals[0], near), (signals[3], far)]:
        sources, targets = np.array([*expected], np.int32).T.copy()
        assert signal.counts(sources, targets) == pytest.approx([*expected.values()], abs=1e-4)


def test_steps_back_rank_the_times_that_a_history_keeps(baskets):
    data, _ = baskets
    histories = data.histories
    lasts, firsts, owners = histories.last_times, histories.first_times, histories.likes.rows.owners
    for found, times in zip(steps_back(histories), (lasts, firsts), strict=True):
        for back, time, user in zip(found, times, owners, strict=True):
            kept = {*lasts[owners == user], *firsts[owners == user]}
            assert back == sum(other > time for other in kept)


def test_a_prefix_holds_all_that_came_before_its_step_and_nothing_else(baskets):
    data, by_user = baskets
    steps = Steps.of(data.events, data.n_users)
    prefixes = histories_before(data, steps.users, steps.times, end=100.0)
    for row, (user, time) in enumerate(zip(steps.users, steps.times, strict=True)):
        earlier = [items for when, items in by_user[user].items() if when < time]
        assert set(prefixes.likes.rows.row(row)) == set().union(*earlier)
        assert set(steps.items.row(row)) == by_user[user][time]
        assert steps.before[row] == len(earlier) == len(by_user[user]) - steps.after[row] - 1
    assert prefixes.last_times.max() == 100


@pytest.mark.parametrize("clock", [{}, {"start": 1.7e9, "spacing": 5000}], ids=["steps", "clock"])
def test_the_sequel_to_the_last_item_comes_first(clock):
    rng = np.random.default_rng(0)
    train, run = log_of(courses(900, rng), **clock), rr.Run()
    asked = courses(300, rng)[:, :6]
    scorer = QUICK.fit(train, run)
    assert "on next steps" in run.notes[0]
    query = log_of(asked[:, :-1], train.now - 4).query()._replace(users=np.full(300, -1))
    best = scorer.top(query, 1, ItemFilter.excluding(query.excluded, N_ITEMS)).items
    assert (best == asked[:, -1:]).mean() > 0.9


def test_a_reason_says_after_only_in_the_direction_of_the_log(tmp_path):
    rr.fit(log_of(courses(200, np.random.default_rng(0))), QUICK).save(tmp_path / "model")
    lists = rr.load(tmp_path / "model").recommend(history=[20], only=[19, 21], explain=True)
    reasons = dict(lists.select("item", "reason").rows())
    assert reasons[21].startswith("Often chosen after 20")
    assert "after" not in reasons[19]


def test_on_shuffled_histories_order_gains_nothing():
    """A gain here, on new users or in the fit's own validation, would be a leak."""
    rng = np.random.default_rng(0)
    sequences = rng.permuted(courses(4000, rng), axis=1)
    train, asked, run = log_of(sequences[:1000]), sequences[1000:], rr.Run()
    ordered = QUICK.fit(train, run)
    unordered = QUICK.fit(train.with_events(replace(train.events, time=None)), rr.Run())
    assert hit_rate(ordered, train, asked) < hit_rate(unordered, train, asked) + 0.02
    reordered = np.c_[asked[:, -2::-1], asked[:, -1]]
    assert hit_rate(ordered, train, reordered) == pytest.approx(
        hit_rate(ordered, train, asked), abs=0.03
    )

    noise = log_of(rng.permuted(np.tile(np.arange(N_ITEMS), (1500, 1)), axis=1)[:, :8])
    QUICK.fit(noise, run)
    chance = (1 / np.log2(np.arange(2, 12))).sum() / (N_ITEMS - 4)
    assert run.held_out == pytest.approx(chance, abs=0.03)


def test_the_network_learns_what_no_single_item_tells():
    """The third item is a random function of the first two."""
    rng = np.random.default_rng(0)
    table, firsts = rng.integers(10, 20, (5, 5)), rng.integers(5, size=(8000, 2))
    data = log_of(np.c_[firsts + np.array([0, 5]), table[*firsts.T]])
    steps = Steps.of(data.events, data.n_users)
    network = sequence_network.train_network(steps, data.n_items, 10**6, rng)
    users = np.arange(200, dtype=np.int32)
    query = rr.Query(histories_before(data, users, np.full(200, 3), None), users)
    context = QueryContext(query, None)
    context.anchors = CSRPattern.empty(200).weighted()
    every_item = CSRPattern.from_padded(np.tile(np.arange(data.n_items), (200, 1)))
    best = network.values(context, every_item)[0].reshape(200, -1).argmax(axis=1)
    assert (best == steps.items.indices[2:600:3]).mean() > 0.95


def test_the_networks_gradients_match_finite_differences():
    rng = np.random.default_rng(0)
    network = sequence_network._random_network(np.zeros(6), rng)
    network = replace(network, **{name: part.astype(float) for name, part in vars(network).items()})
    sums = rng.standard_normal((2, sequence_network.FADES.shape[1], sequence_network.SIZE))
    targets, negatives = np.array([0, 1]), np.array([2, 3, 4, 5])

    def loss():
        logits = network._forward(sums)[-1] @ network.embeddings.T
        wanted = logits[[0, 1], targets]
        return (np.log(np.exp(wanted) + np.exp(logits[:, negatives]).sum(axis=1)) - wanted).sum()

    parts = [sums, network.embeddings, network.first, network.first_bias, network.second]
    for part, gradient in zip(parts, network.gradients(sums, targets, negatives), strict=True):
        direction, before = 1e-7 * rng.standard_normal(part.shape), loss()
        part += direction
        assert loss() - before == pytest.approx((gradient * direction).sum(), rel=1e-3)
        part -= direction


def test_a_model_with_the_network_is_saved_whole_and_ignores_the_threads(monkeypatch, tmp_path):
    monkeypatch.setattr(pruning, "OPTIONAL", [])
    monkeypatch.setattr(sequence_network, "FEWEST_STEPS", 0)
    data = log_of(courses(450, np.random.default_rng(0)))
    with using_threads(3):
        rr.fit(data, QUICK).save(tmp_path / "model")
    with using_threads(1):
        scorer = QUICK.fit(data, rr.Run())
    assert "sequence network" in [signal.topic for signal in scorer.pipeline.signals]
    query, pairs = data.query(np.arange(9)), CSRPattern.from_padded(np.tile(np.arange(9), (9, 1)))
    assert np.array_equal(
        rr.load(tmp_path / "model").scorer.score(query, pairs), scorer.score(query, pairs)
    )
