"""Attribution and lifts, through the server."""

import io
import time
from datetime import UTC, datetime, timedelta

import polars as pl
import pytest

import ripplerec as rr
from ripplerec import cli
from ripplerec.experiments.shoppers import Shoppers
from ripplerec.recommender.rules_file import rules_of
from tests.report.checks import check_accessibility, check_report


def credit(row):
    return row["clicks"], row["purchases"], row["revenue"]


def now():
    return datetime.now(UTC).replace(tzinfo=None)


def with_sale(sales, user, item, when, **more):
    sale = {"InvoiceNo": "N1", "StockCode": item, "Quantity": 1, "CustomerID": user, **more}
    return pl.concat([sales, pl.DataFrame([sale | {"InvoiceDate": when}])], how="diagonal_relaxed")


def test_the_counts_are_the_simulators_own_through_nightly_exports(model, site):
    shoppers = Shoppers(150)
    for day in range(8):
        shoppers.day(site.post, "/pages/home")
        if day == 2:
            rr.load(model, live=True).update(shoppers.export())
        elif day == 4:
            shoppers.add_items(site.post, 3)
        elif day in (5, 7):
            rr.fit(shoppers.export(), rr.HybridS(mix=0.5), onto=model)
    site.lists.flush()
    rows = rr.results(model).table.to_dicts()
    assert [row["variant"] for row in rows] == [None, "control", "model"]
    for row in rows:
        own, users = (
            book[row["shelf"], row["variant"]] for book in (shoppers.counts, shoppers.users)
        )
        assert (row["users"], row["lists"]) == (len(users), own["lists"])
        assert credit(row) == (own["clicks"], own["purchases"], own["cents"] / 100)
        assert own["purchases"] > 0
        if row["variant"]:
            bought = sum(shoppers.bought[user] for user in users)
            assert row["purchases_per_user"] == pytest.approx(bought / len(users))
            assert bought > own["purchases"]


def test_a_request_id_outranks_a_later_list_and_a_click_counts_once(site):
    (item, *_), first = site.shelf(user="new")
    assert site.client.get("/users/new/recommendations").json()["items"][0]["item"] == item
    for _ in range(2):
        site.send(user="new", item=item, type="click", request_id=first, time="2025-06-01")
        site.send(user="new", item=item, request_id=first, revenue="12.50", event_id="line 1")
    assert credit(site.row("best")) == (1, 1, 12.5)
    assert credit(site.row("/recommendations")) == (0, 0, 0)


def test_with_no_request_id_it_takes_the_user_the_item_and_the_window(site):
    site.send(user="new", item="P240", revenue=100)
    (item, other, *_), request_id = site.shelf(user="new")
    site.send(user="new", item=item, type="click", request_id="from another system")
    site.send(user="new", item=item, revenue=1)
    site.send(user="new", item=other, type="view")
    site.send(user="new", item=other, type="review", rating=5)
    site.send(user="new", item=other, revenue=100, time=time.time() - 3600)
    site.send(user="new", item="P239", revenue=100, request_id=request_id)
    site.send(user="another", item=other, revenue=100)
    assert credit(site.row("best")) == (1, 1, 1)
    assert credit(site.row("best", window_days=0)) == (0, 0, 0)


def test_a_session_is_credited_with_what_it_buys_after_signing_in(site):
    (item, *_), _ = site.shelf("for_you", session="s")
    site.send(session="s", user="C001")
    site.shelf("for_you", user="C001")
    site.send(user="C001", item=item)
    rows = site.results()["rows"]
    assert sum(row["users"] for row in rows) == sum(row["purchases"] for row in rows) == 1


@pytest.mark.parametrize("cut", ["1us", "1s", "1d"])
def test_an_export_that_repeats_a_posted_purchase_adds_nothing(model, sales, site, cut):
    (item, *_), request_id = site.shelf("for_you", user="C001")
    site.send(user="C001", item=item, request_id=request_id, revenue=9.99, time=time.time())
    export = with_sale(sales, "C001", item, now())
    export = export.with_columns(pl.col("InvoiceDate").dt.truncate(cut))
    rr.fit(export, "popular", onto=model, force=True)
    [row] = (row for row in site.results(window_days=0)["rows"] if row["users"])
    assert (*credit(row), row["purchases_per_user"]) == (0, 1, 9.99, 1)


def test_the_lift_counts_exported_purchases_after_the_assignment_alone(model, sales, site):
    site.shelf("for_you", user="C001")
    export = with_sale(sales, "C001", "P239", now() - timedelta(minutes=5))
    rr.fit(with_sale(export, "C001", "P240", now()), "popular", onto=model, force=True)
    [row] = (row for row in site.results()["rows"] if row["users"])
    assert (row["purchases"], row["purchases_per_user"]) == (0, 1)


@pytest.mark.parametrize(
    ("columns", "person", "more"),
    [
        (["user", "item"], "user", {}),
        (["session", "item"], "session", {}),
        (["user", "item", "sequence"], "user", {"sequence": 99}),
    ],
)
def test_a_model_with_no_times_or_no_users_has_results_too(tmp_path, start, columns, person, more):
    log = pl.DataFrame(
        [(n % 5, n % 7, n)[: len(columns)] for n in range(20)], columns, orient="row"
    )
    rr.fit(log, "probs", onto=(path := tmp_path / "plain.model"))
    site = start(path)
    item = site.post("/recommendations", {person: 1})["items"][0]["item"]
    site.send(**{person: 1}, item=item, revenue=3, **more)
    assert credit(site.row("/recommendations")) == (0, 1, 3)
    site.client.delete("/users/1")
    assert site.results()["rows"] == []


def test_an_edit_starts_the_experiment_again(site):
    site.shelf("for_you", user="C001")
    text = site.client.get("/shelves").json()["text"].replace("model = {}", "model = { k = 3 }")
    site.client.put("/shelves", json={"text": text}).raise_for_status()
    site.shelf("for_you", user="C002")
    found = site.results()
    assert [sum(row[name] for row in found["rows"]) for name in ("users", "lists")] == [1, 2]
    assert "edited" in found["experiments"][0]["warnings"][0]
    assert found["experiments"][0]["verdict"].startswith("Too little data")


def test_a_site_that_drops_one_variants_requests_gets_a_warning_and_no_verdict(site):
    experiment = rules_of(site.client.app.state.service.snapshot).experiments["personal"]
    for user in (f"u{n}" for n in range(160)):
        if experiment.variant_for(user) == "control":
            site.shelf("for_you", user=user)
    found = site.results()
    assert [(row["users"] > 0, row["verdict"]) for row in found["rows"]] == [
        (True, "control"),
        (False, "sample-ratio mismatch"),
    ]
    assert "“model” has 0 (0.0%, due 50.0%)" in found["experiments"][0]["warnings"][0]


def test_an_export_has_revenue_for_each_line_and_not_for_each_order(sales):
    lines = sales.with_columns(revenue=pl.int_range(pl.len()) + 1_234_567.89)
    assert rr.read(lines).events.revenue[0] == 1_234_567.89
    assert rr.read(lines.rename({"revenue": "paid"}), revenue_col="paid").events.revenue is not None
    assert rr.read(lines.with_columns(pl.sum("revenue").over("InvoiceNo"))).events.revenue is None
    assert rr.read(sales.with_columns(revenue=pl.lit("high"))).events.revenue is None


def test_purchases_that_lack_a_revenue_among_others_are_noted(model, site):
    first, second, *_ = site.post("/shelves/for_you", {"user": "ann"})["items"]
    site.lists.flush()
    site.post("/events", [{"user": "ann", "item": first["item"], "revenue": 5}])
    assert not any("Revenue" in note for note in rr.results(model).notes)
    site.post("/events", [{"user": "ann", "item": second["item"]}])
    assert "Revenue may be too low: 1 purchase came with no `revenue`." in rr.results(model).notes


def test_the_command_gives_the_table_the_verdict_and_the_report(model, site, tmp_path, capsys):
    answers = {n: site.post("/shelves/for_you", {"user": f"u{n}"}) for n in range(140)}
    events = [
        {"user": f"u{n}", "item": item}
        for n, answer in answers.items()
        for item in ["P239", "P240"][: 1 + (answer["variant"] == "model")]
    ]
    site.post("/events", events)
    site.lists.flush()
    assert cli.run(["results", str(model), "--report", str(report := tmp_path / "r.html")]) == 0
    out, err = capsys.readouterr()
    control, variant = pl.read_csv(io.StringIO(out)).to_dicts()
    columns = "shelf,experiment,variant,users,lists,clicks,purchases,revenue,lift,low,high,"
    assert out.startswith(columns)
    assert control["lift"] is None
    assert 0 < variant["low"] < variant["lift"] == 1 < variant["high"]
    assert "“model” sells more than “control”: +100.0%" in err
    assert "“model” sells more than “control”: +100.0%" in report.read_text()
    assert "would have sold anyway" in report.read_text()
    assert "Returns are not taken off" in report.read_text()
    assert cli.run(["results", str(model), "--window-days", "-1"]) == 1


def test_the_report_reads_well_on_any_screen(model, site, tmp_path, browser):
    rr.results(model).report(tmp_path / "empty.html")
    assert "No served lists are on record" in (tmp_path / "empty.html").read_text()
    assert rr.results(model).table["variant", "users"].rows() == [("control", 0), ("model", 0)]
    shoppers = Shoppers(150)
    for _ in range(2):
        shoppers.day(site.post, "/pages/home")
    site.lists.flush()
    rr.results(model).report(path := tmp_path / "results.html")
    check_accessibility(check_report(browser, path))
