"""Off-policy estimates, from tables and from what a server logged while it explored."""

import numpy as np
import polars as pl
import pytest

import ripplerec as rr
from ripplerec import cli
from ripplerec.state import click_counts

RATES = np.array([[0.3, 0.1, 0.05, 0.2], [0.15, 0.05, 0.02, 0.1]])  # by rank and item
LOGGING = np.array([0.1, 0.2, 0.3, 0.4])
POLICY = pl.DataFrame({"rank": [1, 1, 2], "item": [0, 3, 1], "probability": [0.7, 0.3, 1]})
TRUTH = (0.7 * 0.3 + 0.3 * 0.2 + 0.05) / 2


def simulated(seed, n=2000):
    rng = np.random.default_rng(seed)
    ranks, items = rng.integers(2, size=n), rng.choice(4, n, p=LOGGING)
    clicks = rng.random(n) < RATES[ranks, items]
    columns = {"position": ranks + 1, "item_id": items, "propensity_score": LOGGING[items]}
    return pl.DataFrame(columns | {"click": clicks})


def test_snips_is_the_weighted_mean():
    log = simulated(0)
    chances = np.array([[0.7, 0, 0, 0.3], [0, 1, 0, 0]])[log["position"] - 1, log["item_id"]]
    expected = np.average(log["click"], weights=chances / log["propensity_score"].to_numpy())
    found = rr.estimate(log, POLICY)
    assert found.table["click_rate"][:2].to_list() == pytest.approx([log["click"].mean(), expected])
    assert not found.warnings


def test_the_estimates_are_unbiased_and_their_intervals_cover():
    tables = pl.concat(rr.estimate(simulated(seed), POLICY).table[1:] for seed in range(100))
    for _, runs in tables.group_by("estimator"):
        assert runs["click_rate"].mean() == pytest.approx(TRUTH, abs=0.005)
        assert ((runs["low"] < TRUTH) & (runs["high"] > TRUTH)).sum() >= 90


def test_a_users_repeated_rows_add_no_certainty():
    log = simulated(0).with_row_index("user")
    once, tenfold = (rr.estimate(pl.concat([log] * n), POLICY).table for n in (1, 10))
    assert tenfold["high"].to_list() == pytest.approx(once["high"].to_list(), rel=0.05)


def test_a_policy_may_differ_by_user_and_leave_some_out():
    log = [
        {
            "user": user,
            "item": item,
            "click": (user, item) in {("u", "a"), ("v", "b")},
            "pscore": 0.5,
        }
        for user in "uvw"
        for item in "ab"
    ]
    found = rr.estimate(log, [{"user": "u", "item": "a"}, {"user": "v", "item": "b"}])
    assert (found.table["click_rate"][1], found.rows) == (1, 4)
    assert "Left out: 2 places" in found.notes[1]


@pytest.mark.parametrize(
    ("log", "policy", "warning"),
    [
        (simulated(0), [{"item": 0}, {"item": 99}], "covers only about 5"),
        (simulated(0, 100), POLICY, "needs at least 10"),
        (simulated(0).with_columns(propensity_score=0.05), POLICY, "times as often"),
        (simulated(0).with_columns(user=pl.int_range(2000) % 5), POLICY, "5 users"),
    ],
)
def test_a_log_that_cannot_support_the_estimate_says_so(log, policy, warning):
    assert warning in " ".join(rr.estimate(log, policy).warnings)


@pytest.mark.parametrize(
    ("log", "policy", "error"),
    [
        (simulated(0), [{"item": 99}], "never showed"),
        (simulated(0), POLICY.clear(), "needs rows"),
        (simulated(0), [{"item": 0, "rank": 7}], "never showed"),
        (simulated(0).drop("click"), POLICY, "needs a column 'click'"),
        (simulated(0).with_columns(propensity_score=0), POLICY, "row 1.*above 0"),
        (simulated(0).with_columns(click=2), POLICY, "not 0 or 1"),
        (simulated(0).drop("position"), POLICY, "depends on the rank"),
        (simulated(0), POLICY[1:], "for rank 1 add up to 0.3"),
    ],
)
def test_bad_input_is_named(log, policy, error):
    with pytest.raises(rr.InputError, match=error):
        rr.estimate(log, policy)


def test_a_server_logs_its_draws_and_learns_from_them(model, site, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(click_counts, "REST", 0)
    with pytest.raises(rr.InputError, match="no list with propensities"):
        rr.estimate(model, POLICY)
    rules = "[shelves.some]\nk = 2\nexplore = 0.5\nsink = false\nonly = ['P001', 'good', 'bad']"
    site.post("/items", [{"item": "good"}, {"item": "bad"}])
    site.client.put("/shelves", json={"text": rules}).raise_for_status()

    def chance_of_good(row):
        return row["propensity"] if row["item"] == "good" else 1 - row["propensity"]

    answers = [site.post("/shelves/some", {"seed": seed}) for seed in range(120)]
    assert site.post("/shelves/some", {"seed": 0})["items"][1]["rule"] == "explore"
    assert 0.2 < chance_of_good(answers[0]["items"][1]) < 0.8
    clicks = [
        {"user": f"u{n}", "item": "good", "type": "click", "request_id": answer["request_id"]}
        for n, answer in enumerate(answers)
        if answer["items"][1]["item"] == "good"
    ]
    site.post("/events", clicks)
    site.lists.flush()
    site.lists.read_back()

    asked = {"k": 2, "explore": 0.5, "seed": 1, "only": ["good", "bad", "P001"], "pin": "P001"}
    served = site.client.get("/users/nobody/recommendations", params=asked).json()["items"][1]
    in_python = rr.load(model).recommend("nobody", **asked).row(1, named=True)
    assert chance_of_good(served) > 0.9
    assert in_python["propensity"] == pytest.approx(served["propensity"], abs=1e-3)

    (policy := tmp_path / "policy.csv").write_text("item\ngood\n")
    assert cli.run(["estimate", str(model), str(policy), "--shelf", "some"]) == 0
    output = capsys.readouterr()
    assert pl.read_csv(output.out.encode())["click_rate"][1] > 0.95
    assert f"121 places with {len(clicks)} clicks" in output.err
