import json

import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score

import ripplerec as rr
from ripplerec.evaluation.metrics import all_metrics
from ripplerec.evaluation.statistics import auc_margin, holm_p_values, ratio_interval
from ripplerec.metrics.classification import auc

SMALL = pl.DataFrame(
    [
        *[("ann", "jam", 1), ("bob", "jam", 1), ("bob", "tea", 2), ("cy", "ale", 2)],
        *[("ann", "jam", 8), ("ann", "tea", 8), ("ann", "tea", 9), ("bob", "ale", 9)],
        ("new", "jam", 9),
    ],
    ["user", "item", "time"],
    orient="row",
).with_columns(pl.date(2025, 1, "time").alias("time"))


@pytest.fixture(scope="module")
def result(store):
    return rr.evaluate(store, [rr.HybridS(mix=0.4), "heats"])


@pytest.fixture
def small():
    return rr.split(rr.read(SMALL), at="2025-01-05")


def row(result, model):
    return result.table.row(by_predicate=pl.col("model") == model, named=True)


def test_the_table_holds_the_measures_of_the_recommenders_own_lists(store, result):
    split = rr.split(store, "time")
    expected = all_metrics(split, rr.fit(split.train, rr.HybridS(mix=0.4)).rank(split.users, 10))
    found = row(result, "hybrids")
    assert {name: found[name] for name in expected} == pytest.approx(expected)
    assert found["megabytes"] > row(result, "popular")["megabytes"] > 0
    assert result.table["model"][0] == "hybrids"
    assert result.table["ndcg"].is_sorted(descending=True)
    assert result.verdict.startswith("hybrids is the best model here, and clearly beats")


def test_intervals_and_the_paired_test_equal_scipys(store):
    result = rr.evaluate(store, "probs", measure="recall", details=False)
    ours, theirs = result.values("probs"), result.values("popular")
    low, high = stats.ttest_1samp(ours, 0).confidence_interval()
    assert row(result, "probs")["recall"] == pytest.approx(ours.mean())
    assert row(result, "probs")["recall_margin"] == pytest.approx((high - low) / 2)
    assert row(result, "popular")["p_value"] == pytest.approx(stats.ttest_rel(ours, theirs).pvalue)


def test_p_values_are_corrected_for_their_number():
    best, near, far = np.random.default_rng(0).normal([[1], [0.8], [0.5]], size=(3, 60))
    raw = [stats.ttest_rel(best, other).pvalue for other in (far, near)]
    found = holm_p_values("best", {"best": best, "near": near, "far": far, "same": best})
    assert found == pytest.approx({"far": 3 * raw[0], "near": min(2 * raw[1], 1), "same": 1})


def test_the_ratios_interval_ends_where_the_paired_test_turns():
    theirs, gain = np.random.default_rng(0).random((2, 40))
    ours = theirs + gain
    for ratio in ratio_interval(ours, theirs):
        assert stats.ttest_rel(ours, ratio * theirs).pvalue == pytest.approx(0.05)
    assert ratio_interval(ours, np.eye(40)[0]) is None


def test_the_aucs_margin_agrees_with_a_jackknife_over_users():
    rng = np.random.default_rng(0)
    users, labels = np.repeat(np.arange(200), 8), rng.integers(0, 2, 1600)
    scores = np.round(labels * rng.normal(1, 2, 200)[users] + rng.normal(size=1600))
    without = [auc(labels[users != user], scores[users != user]) for user in range(200)]
    expected = stats.t.ppf(0.975, 199) * np.std(without) * 199**0.5
    assert auc_margin(labels, scores, users) == pytest.approx(expected, rel=0.02)


def test_a_gap_that_could_be_chance_is_not_called_a_win(store, spy):
    result = rr.evaluate(store, spy[0](noise=0.5), details=False)
    assert result.verdict.startswith(("No model beats", "noisy leads, but is not clearly"))


def test_seen_items_leave_lists_and_truth_and_newcomers_stand_apart(small):
    result = rr.evaluate(small, "popular", k=1)
    # Ann gets ale, a miss, and Bob gets ale, a hit. The newcomer gets jam, a hit.
    assert result.values("popular", "recall").tolist() == [0, 1]
    assert result.newcomers.select("users", "recall").row(0) == (1, 1)
    again = rr.evaluate(small, "popular", k=1, repeats=True)
    assert again.values("popular", "recall").tolist() == [0.5, 0]


def test_another_tools_file_scores_like_the_model_that_made_it(store, result, tmp_path):
    split = rr.split(store)
    lists = rr.fit(split.train, rr.HybridS(mix=0.4)).recommend(k=10)
    lists.sample(fraction=1, shuffle=True, seed=0).write_csv(tmp_path / "lists.csv")
    outside = rr.evaluate(split, lists={"theirs": tmp_path / "lists.csv"})
    measures = ["ndcg", "map", "hamming", "intra_similarity", "gini"]
    ours, theirs = row(result, "hybrids"), row(outside, "theirs")
    assert [theirs[name] for name in measures] == pytest.approx([ours[name] for name in measures])


def test_outside_lists_gain_nothing_from_repeats_gaps_or_unknown_items(small):
    items = ["tea", "jam", "gin", "tea"]
    lists = pl.DataFrame({"user": "ann", "item": items, "score": [2, 9, 5, 1]})
    result = rr.evaluate(small, lists={"theirs": lists}, k=3)
    assert result.values("theirs", "mrr").tolist() == [0.5, 0]
    assert result.values("theirs", "recall").tolist() == [1, 0]
    assert len(result.notes) == 3


def test_groups_add_up_to_the_whole(tables, result):
    per_user = result.per_user.filter(model="hybrids", newcomer=False)
    joined = per_user.join(tables.customers, left_on="user", right_on="CustomerID")
    expected = dict(joined.group_by("region").agg(pl.mean("ndcg")).iter_rows())
    found = result.accuracy_by("region").filter(model="hybrids")
    assert dict(found.select("group", "ndcg").iter_rows()) == pytest.approx(expected)
    for by in ("activity", "age"):
        groups = result.accuracy_by(by).filter(model="hybrids")
        assert groups["users"].sum() == per_user.height
        assert groups["group"].str.extract(r"(\d+)").cast(int).is_sorted()


def test_exposure_counts_the_places_in_the_lists(store, result):
    split = rr.split(store)
    users = split.all_users.ids[split.users].to_list()
    lists = rr.fit(split.train, "popular").recommend(users, columns=["brand"])
    expected = dict(lists["brand"].value_counts(normalize=True).iter_rows())
    found = result.exposure_by("brand").filter(pl.col("exposure") > 0, model="popular")
    assert dict(found.select("group", "exposure").iter_rows()) == pytest.approx(expected)
    tiers = result.exposure_by().filter(model="popular")
    assert tiers["exposure"].to_list()[2:] == [0, 0]
    assert tiers["likes"].sum() == pytest.approx(1)


def test_seeds_and_folds_each_get_a_fit(store, spy):
    model, fitted_on = spy
    result = rr.evaluate(rr.time_folds(store, 2), model(), seed=3, seeds=2, details=False)
    sizes = [len(data.events) for data in fitted_on]
    assert sizes[0] == sizes[1] < sizes[2] == sizes[3]
    runs = next(m for m in json.loads(result.to_json())["models"] if m["model"] == "noisy")["runs"]
    assert [(run["fold"], run["seed"]) for run in runs] == [(0, 3), (0, 4), (1, 3), (1, 4)]
    spread = np.std([run["ndcg"] for run in runs], ddof=1)
    assert row(result, "noisy")["ndcg_spread"] == pytest.approx(spread)
    assert result.accuracy_by().height == 8


def test_the_json_records_settings_and_a_checksum_of_the_data(tables, result):
    def checksum(sales, method):
        done = rr.evaluate(rr.split(rr.read(sales), method), [], details=False)
        return json.loads(done.to_json())["splits"][0]["checksums"]["data"]

    record = json.loads(result.to_json(), parse_constant=pytest.fail)
    assert record["models"][0]["runs"][0]["settings"]["mix"] == 0.4
    assert record["splits"][0]["checksums"]["data"] == checksum(tables.sales.reverse(), "random")
    assert record["splits"][0]["checksums"]["data"] != checksum(tables.sales[20:], "time")


def test_a_labelled_log_gets_auc_and_accuracy(clicks):
    split = rr.split(clicks)
    pairs = zip(
        *(split.all_users.ids[split.test.user], split.all_items.ids[split.test.item]), strict=True
    )
    scores = rr.fit(split.train, "probs").score(list(pairs))["score"]
    found = row(rr.evaluate(clicks, "probs", details=False), "probs")
    assert found["auc"] == pytest.approx(roc_auc_score(split.test.label, scores))
    assert found["accuracy"] > 0.75
    without_validation_rows = rr.evaluate(rr.split(clicks, "user"), "probs", details=False)
    assert row(without_validation_rows, "probs")["accuracy"] > 0.75


def test_two_of_a_model_are_named_by_their_settings(small):
    result = rr.evaluate(small, [rr.HybridS(mix=0.2), rr.HybridS(mix=0.8)])
    assert set(result.models) == {"popular", "hybrids mix=0.2", "hybrids mix=0.8"}


def test_a_model_that_cannot_run_costs_the_others_nothing(small, spy):
    broken = spy[0](colour="blue")
    with pytest.warns(rr.RipplerecWarning, match="Left out noisy: Blue"):
        assert set(rr.evaluate(small, [broken, "probs"]).models) == {"popular", "probs"}
    with pytest.raises(rr.InputError, match="Blue"):
        rr.evaluate(small, broken)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda data: rr.evaluate(data, "hybrid"), "Did you mean 'hybrids'"),
        (lambda data: rr.evaluate(data, [], k=0), "k must be"),
        (lambda data: rr.evaluate(data, [], seeds=0), "seeds must be"),
        (lambda data: rr.evaluate(data, [], measure="ndgc"), "Did you mean 'ndcg'"),
        (lambda data: rr.evaluate(data, lists=SMALL), "names no user of the test"),
        (lambda data: rr.evaluate(data, []).accuracy_by("regoin"), "Did you mean 'region'"),
        (lambda data: rr.evaluate(rr.read(SMALL[:1].drop("time"))), "no user has both"),
        (lambda data: rr.split(data, "random", at="2025-06-01"), "needs a split by time"),
        (lambda data: rr.split(data, at="June"), "is not a time"),
    ],
)
def test_bad_requests_are_refused(store, call, message):
    with pytest.raises(rr.InputError, match=message):
        call(store)


def test_a_model_that_would_guess_its_task_is_told_the_kind_of_split(store):
    class Guesser(rr.Popular):
        name = "guesser"
        holdout: str = "auto"

    result = rr.evaluate(rr.split(store, "user"), {"told": Guesser, "set": Guesser(holdout="auto")})
    assert result.outcomes["told"][0].model.holdout == "random"
    assert result.outcomes["set"][0].model.holdout == "auto"
    assert [note.split()[:5] for note in result.notes] == [
        ["told:", "It", "ran", "with", "holdout=random"]
    ]
