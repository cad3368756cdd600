"""Order from a sequence column, and the splits that ask what comes next."""

import numpy as np
import polars as pl
import pytest

import ripplerec as rr
from ripplerec.data.events import CLOCK_TIMES_START
from ripplerec.evaluation.protocol import validation_split


def walks(seed=0, n=120, key="user"):
    """Each walks round a ring of 30 items. The rows are shuffled."""
    rng = np.random.default_rng(seed)
    paths = {
        f"u{u}": [f"i{(start + step) % 30}" for step in range(rng.integers(1, 8))]
        for u, start in enumerate(rng.integers(0, 30, n))
    }
    rows = [(u, item, 3 * at) for u, path in paths.items() for at, item in enumerate(path)]
    log = pl.DataFrame(rows, [key, "item", "pos"], orient="row")
    return paths, log.sample(fraction=1, shuffle=True, seed=seed)


def in_order(split, events):
    found = {}
    for at in np.argsort(events.time, kind="stable").tolist():
        user, item = int(events.user[at]), int(events.item[at])
        found.setdefault(split.all_users.ids[user], []).append(split.all_items.ids[item])
    return found


@pytest.mark.parametrize("scale", [1, 0.25, 10**12])
def test_steps_keep_their_order_and_are_never_dates(scale):
    _, log = walks()
    data = rr.read(log.with_columns(pl.col("pos") * scale - 5), sequence_col="pos")
    assert data.events.time.max() < CLOCK_TIMES_START
    assert pl.Series(data.events.time).rank("dense").equals(log["pos"].rank("dense"))
    assert "1970" not in " ".join(data.summary)


def test_row_order_is_no_order():
    data = rr.read(walks()[1].drop("pos"))
    assert data.events.time is None
    with pytest.raises(rr.InputError, match="--sequence-col"):
        rr.split(data, "last")


def test_last_trains_on_neither_of_the_last_two_items():
    paths, log = walks()
    split = rr.split(rr.read(log, sequence_col="pos"))
    long = {user: path for user, path in paths.items() if len(path) > 2}
    assert split.method == "last"
    assert in_order(split, split.test) == {user: path[-1:] for user, path in long.items()}
    assert in_order(split, split.train.events) == paths | {u: p[:-2] for u, p in long.items()}
    assert split.query.histories.likes.rows.lengths.sum() == sum(len(p) - 1 for p in long.values())
    inner = validation_split(split)
    assert in_order(inner, inner.test) == {user: path[-2:-1] for user, path in long.items()}


def test_session_tests_every_prefix_of_unseen_sessions():
    paths, log = walks(key="session_id")
    split = rr.split(rr.read(log, sequence_col="pos"))
    tested = paths.keys() - in_order(split, split.train.events).keys()
    cases = {f"{u}#{n}": paths[u][: n + 1] for u in tested for n in range(1, len(paths[u]))}
    assert split.method == "session" and split.repeats and len(tested) == 24
    assert in_order(split, split.context) == {case: path[:-1] for case, path in cases.items()}
    assert in_order(split, split.test) == {case: path[-1:] for case, path in cases.items()}


def test_sessions_with_times_are_tested_after_all_training():
    _, log = walks(key="session_id")
    start = pl.col("session_id").str.slice(1).cast(pl.Int64) * 10 + 1_700_000_000
    split = rr.split(rr.read(log.with_columns(time=start + pl.col("pos"))))
    assert split.method == "session"
    assert split.train.now < split.test.time.min()


def test_basket_tests_each_users_last_and_counts_repeats():
    rows = [(1, 1, "a"), (1, 2, "a"), (1, 2, "b"), (2, 1, "b"), (2, 1, "c")]
    data = rr.read(
        pl.DataFrame(rows, ["user", "basket", "item"], orient="row"), sequence_col="basket"
    )
    split = rr.split(data)
    assert len(data.baskets) == 3 and split.method == "basket"
    assert in_order(split, split.test) == {1: ["a", "b"]}
    assert split.truth.lengths.tolist() == [2]


def test_figures_are_those_of_lists_from_each_prefix(tmp_path):
    (_, log), (paths, test) = walks(key="session"), walks(1, 40, "session")
    data = rr.read(log, sequence_col="pos")
    rr.write_split(rr.split(data, "session", test=test), tmp_path / "split")
    table = rr.evaluate(rr.read_split(tmp_path / "split"), "ease", k=5).table
    model, ranks = rr.fit(data, "ease"), []
    for *prefix, target in (path for path in paths.values() if len(path) > 1):
        listed = model.recommend(history=prefix, k=5, repeats=True)["item"].to_list()
        ranks.append(1 / (listed.index(target) + 1) if target in listed else 0)
    row = table.row(by_predicate=pl.col("model") == "ease", named=True)
    assert row["mrr"] == pytest.approx(np.mean(ranks)) and row["mrr"] > 0
    assert row["hit_rate"] == pytest.approx(np.mean(np.array(ranks) > 0))


@pytest.mark.parametrize("method", ["last", "session", "basket"])
def test_each_split_can_be_reported_and_tuned(method, tmp_path):
    split = rr.split(rr.read(walks()[1], sequence_col="pos"), method)
    rr.evaluate(split, "ease").report(tmp_path / "report.html")
    assert split.about.replace("'", "&#39;") in (tmp_path / "report.html").read_text().replace(
        "'", "&#39;"
    )
    assert rr.tune(split, "ease", trials=2).score > 0
