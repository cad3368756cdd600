"""The kinds of layout that exports have, each on a few rows."""

import json
import random
import zipfile
from datetime import UTC, datetime, timedelta, timezone
from decimal import Decimal
from uuid import UUID

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import ripplerec as rr
from ripplerec.io.reading import read_attributes, read_log

LOG = [{"user": "u", "item": item} for item in "abcd"]


@pytest.fixture
def file(tmp_path):
    def write(*lines, name="log.csv"):
        (tmp_path / name).write_text("\n".join(lines), encoding="utf-8")
        return tmp_path / name

    return write


def pairs(data):
    events = data.events
    users = [None if user < 0 else data.users.ids[int(user)] for user in events.user]
    return list(zip(users, data.items.ids.gather(events.item), strict=True))


def told(data):
    return " ".join(data.summary)


def sales(seed=0):
    rng = random.Random(seed)
    return [
        {
            "order": f"#{order}",
            "user": f"c{order % 7}",
            "day": f"2024-03-{order:02}",
            "place": place,
        }
        | {"sku": f"K{item}"}
        for order in range(1, 21)
        for place, item in enumerate(rng.sample(range(12), rng.randint(1, 4)), 1)
    ]


@pytest.mark.parametrize("seed", range(5))
def test_columns_that_fit_only_by_name_lose_in_any_order(seed):
    rows = pl.DataFrame(sales(seed))
    columns = {
        "Customer": rows["user"],
        "Item No": rows["place"] * 10,
        "Article": rows["sku"],
        "Reference": rows["order"],
        "Invoice Number": [None] * len(rows),
        "Date": rows["day"],
        "Title": rows["user"] + " says so",
    }
    names = random.Random(seed).sample(list(columns), len(columns))
    data = rr.read(pl.DataFrame(columns).select(names))
    assert pairs(data) == rows.select("user", "sku").rows()
    assert (len(data.baskets), data.names) == (20, None)
    assert "'Article', not 'Item No', which starts again in every order" in told(data)


def test_a_variant_gives_way_to_its_product_unless_the_items_table_lists_variants():
    rows = [
        {"user": "u", "sku": f"{p}{size}", "product_id": f"{p}1"} for p in "ab" for size in "12"
    ]
    assert rr.read(rows).items.ids.to_list() == ["a1", "b1"]
    rows = [row | {"sku": f"v{row['sku']}"} for row in rows]
    assert rr.read(rows, items=[{"id": row["sku"]} for row in rows]).n_items == 4


def test_columns_that_tell_different_stories_need_a_flag():
    rows = [{"user": "u", "sku": n % 3 + 20, "product_id": n % 2 + 20} for n in range(12)]
    with pytest.raises(rr.InputError, match=r"both 'sku' and 'product_id'.*--item-col"):
        rr.read(rows)


def test_a_mostly_blank_user_id_gives_way_to_the_address():
    rows = [{"user_id": n if n < 2 else None, "email": f"{n}@x", "item": 1} for n in range(9)]
    assert rr.read(rows).n_users == 9


def test_a_column_that_was_passed_over_stays_unused_in_updates(file):
    path = file("user,item,title", "u,a,Great", "v,a,Bad", "w,a,So so")
    assert "name" not in read_log(path, rr.read(path).options).table


@pytest.mark.parametrize("blank", ["0", "Guest", r"\N"])
def test_the_customer_of_every_guest_is_nobody(file, blank):
    rows = [f"{n},{blank if n % 2 else f'c{n}'},a" for n in range(1, 31)]
    path = file("order_id,customer,item", *rows)
    data = rr.read(path)
    assert data.n_users == 15
    assert (
        read_log(file("order_id,customer,item", rows[0], name="new.csv"), data.options).table[
            "user"
        ][0]
        is None
    )
    assert rr.read(path, blank_ids={"user": ""}).n_users == 16


def test_an_orders_fields_reach_its_lines_and_conditions_see_them(file):
    rows = ["1,ann,paid,a", "1,,,b", "2,bob,void,a", "2,,,c", "3,,paid,d", "3,,,a"]
    path = file("order_id,user,status,item", *rows)
    data = rr.read(path, where="status = 'paid'")
    assert pairs(data) == [("ann", "a"), ("ann", "b"), (None, "d"), (None, "a")]
    assert read_log(path, data.options).table["user"].to_list() == ["ann", "ann", None, None]


def test_orders_in_a_second_table_are_joined_or_refused():
    lines = [{"order_id": n, "item": "a"} for n in (1, 2, 3)]
    data = rr.read(lines, orders=[{"id": "2", "user": "bob"}, {"id": "1", "user": "ann"}])
    assert pairs(data) == [("ann", "a"), ("bob", "a"), (None, "a")]
    assert "lacks the orders of 1 row" in told(data)
    model = rr.fit(data, "popular")
    assert model.update([{"order_id": 4, "item": "b"}], orders=[{"id": 4, "user": "cat"}]).events
    assert model.info()["users"] == 3
    with pytest.raises(rr.InputError, match=r"--orders matches no line.*'1'.*'9'"):
        rr.read(lines, orders=[{"id": 9, "user": "ann"}])
    with pytest.raises(rr.InputError, match="several rows for order '1'"):
        rr.read(lines, orders=[{"id": 1, "user": "ann"}, {"id": 1, "user": "bob"}])


def test_a_session_joins_who_signs_in_and_is_otherwise_anonymous(file):
    path = file("session_id,user,item", "1,,a", "2,,b", "1,2,c", "1,,d", "3,5,a", "3,,b", "3,6,c")
    data = rr.read(path)
    assert [user for user, _ in pairs(data)] == ["2", "session:2", "2", "2", "5", "5", "6"]
    assert len(data.baskets) == 3
    assert read_log([{"session": 5, "item": "a"}], data.options).table["user"][0] == "session:5"
    before = rr.read(path, session_col="none", basket_col="session_id")
    assert [user for user, _ in pairs(before)] == [None, None, "2", "2", "5", None, "6"]


def test_anonymous_users_teach_the_model_but_get_no_mailing(file):
    rows = ["1,,a", "1,,b", "2,,a", "2,,b", "3,ann,a", "4,,a", "5,bob,c"]
    model = rr.fit(rr.read(file("session_id,user,item", *rows)), "probs")
    assert model.info()["users"] == 5
    assert model.recommend(k=1).filter(item="b")["user"].to_list() == ["ann"]
    assert set(model.recommend()["user"]) == {"ann", "bob"}
    assert model.audience("b")["user"].to_list() == ["ann"]
    assert model.similar("a", k=1, by="basket")["item"].to_list() == ["b"]


def test_a_model_of_sessions_alone_lists_for_those_that_are_named(file):
    path = file("session,item", "7,a", "7,b", "8,a")
    model = rr.fit(rr.read(path), "probs")
    assert model.recommend(["8"])["item"].to_list() == ["b"]
    with pytest.raises(rr.InputError, match="--user-col 'session'"):
        model.recommend()
    assert rr.fit(rr.read(path, user_col="session"), "probs").recommend()["user"][0] == "8"


def test_sessions_alone_keep_their_ids(file):
    data = rr.read(file("session,item", "7,a", "8,b"))
    assert pairs(data) == [("7", "a"), ("8", "b")]
    assert read_log(file("session,item", "9,a"), data.options).table["user"][0] == "9"


@pytest.mark.parametrize("spelling", [" ".join, ";".join, ", ".join, json.dumps, str, list])
def test_a_cell_may_list_several_items(spelling):
    lists = [["N1", "N2"], ["N2", "N3", "N1"], ["N3", "N2"], ["N4"]]
    data = rr.read([{"user": n, "items": spelling(items)} for n, items in enumerate(lists)])
    assert pairs(data) == [(n, item) for n, items in enumerate(lists) for item in items]
    update = pl.DataFrame({"user": [9], "items": [spelling(["N8", "N9"])]})
    assert read_log(update, data.options).table["item"].to_list() == ["N8", "N9"]


@pytest.mark.parametrize(
    "items",
    [
        ["Love Story", "True Love", "Story of True Love", "Up"],
        ["Mug, red", "Mug, blue", "Pot, red, tall", "Tray"],
    ],
)
def test_names_are_not_lists(items):
    assert pairs(rr.read([{"user": "u", "item": x} for x in items])) == [("u", x) for x in items]


@pytest.mark.parametrize("form", ["records", "frame", "parquet", "lines", "list", "wrapped"])
def test_nested_records_are_flattened(tmp_path, form):
    def order(number, *skus):
        lines = [{"id": f"{number}{sku}", "sku": sku, "tax": [{"rate": 0.2}]} for sku in skus]
        return {"order_id": number, "customer": {"id": number + 5, "rating": 1}, "lines": lines}

    records, path = [order(1, "a", "b"), order(2, "c")], tmp_path / "orders.json"
    texts = {"lines": "\n".join(map(json.dumps, records)), "list": json.dumps(records)}
    path.write_text(texts.get(form, json.dumps({"orders": records, "count": 2}, indent=1)))
    pl.DataFrame(records).write_parquet(parquet := tmp_path / "orders.parquet")
    sources = {"records": records, "frame": pl.DataFrame(records), "parquet": parquet}
    data = rr.read(sources.get(form, path))
    assert pairs(data) == [(6, "a"), (6, "b"), (7, "c")]
    assert data.events.rating is None


def test_json_in_a_cell_is_flattened_too(file):
    rows = ['ann,"[{""sku"": ""a"", ""qty"": 2}, {""sku"": ""b""}]"', "bob,", "cat,[]"]
    data = rr.read(file("user,line_items", *rows))
    assert (pairs(data), data.events.quantity[0]) == ([("ann", "a"), ("ann", "b")], 2)
    with pytest.raises(rr.InputError, match=r"row 3, column 'items'.*not valid JSON"):
        rr.read(file("user,items", rows[0], "bob,[{"))


def test_lists_of_one_length_are_unpacked_side_by_side(file):
    data = rr.read(pl.DataFrame({"user": [1, 2], "item": [[5, 6], [7]], "time": [[1, 2], [3]]}))
    assert data.events.time.tolist() == [1, 2, 3]
    data = rr.read(file("user,sku,qty", "1,A|B,1|2", "2,B|C|A,3|4|5", "3,C|A,6|7"))
    assert data.events.quantity.tolist() == [1, 2, 3, 4, 5, 6, 7]


def test_a_products_list_of_variants_gives_rows():
    variants = [{"sku": "a", "price": "3.00"}, {"sku": "b", "price": "4.00"}]
    data = rr.read(LOG, items=[{"id": 1, "title": "Tee", "variants": variants}])
    assert data.names.to_list() == ["Tee", "Tee", None, None]
    assert data.item_attributes["variants.price"].to_list() == [3, 4, None, None]


def test_a_fault_in_a_nested_record_names_its_row():
    rows = [{"user": 1, "events": [{"item": 1, "time": t} for t in ("2024-01-01", last)]}
            for last in ("2024-01-02", "soon")]  # fmt: skip
    with pytest.raises(rr.InputError, match=r"row 2, column 'events\.time'"):
        rr.read(rows)


def test_keys_that_differ_in_every_row_are_left_unread(file):
    rows = [{"user": 1, "item": n, "seen": {f"k{n}-{k}": 1 for k in range(9)}} for n in range(900)]
    rows[-1]["rating"] = 4
    data = rr.read(file(*map(json.dumps, rows), name="log.jsonl"))
    assert (data.n_items, data.events.rating[-1]) == (900, 4)


def test_variants_get_their_products_fields(file):
    rows = ["tee,Tee,Tops,a,5,7", "tee,,,b,6,", "tee,,,,,", "cap,Cap,,c,7,", "cap,,,d,8,9"]
    data = rr.read(LOG, items=file("slug,title,group,variant_sku,price,was", *rows))
    assert data.names.to_list() == ["Tee", "Tee", "Cap", "Cap"]
    assert data.item_attributes["group"].to_list() == ["Tops", "Tops", None, None]
    assert data.item_attributes["was"].to_list() == [7, None, None, 9]


def test_tags_are_gathered_in_a_fit_and_in_an_update(file):
    path = file("user_id,item,tag,price", "1,a,warm,5", "2,b,red,6", "3,a,red,5", "4,a,warm,5")
    data = rr.read(LOG, items=path)
    assert data.item_attributes.rows()[:2] == [("warm|red", 5), ("red", 6)]
    update = read_attributes(path, data.items, data.options, data.item_attributes)
    assert update.table.rows() == [("warm|red", 5), ("red", 6)]


def test_a_row_for_each_property_gives_columns_with_the_latest_values(file):
    rows = ["a,stock,0,2024-02-01", "a,stock,4,2024-01-01", "b,colour,red,2024-01-01"]
    data = rr.read(LOG, items=file("item,meta_key,meta_value,date", *rows))
    assert data.item_attributes.select("stock", "colour").rows()[:2] == [(0, None), (None, "red")]


@pytest.mark.parametrize(
    ("name", "cells", "meant"),
    [
        ("stock", ["(1)", "2-", "3", "(1,200.5)"], [-1, -2, 3, -1200.5]),
        ("mrp", ["Rs. 1,25,000.00", "Rs. 90", "Rs 5", "7"], [125_000, 90, 5, 7]),
        ("price", ["1 250,50 zł", "9,90 zł", "10 zł", "free"], [1250.5, 9.9, 10, None]),
        ("sells for", ["AU $3.50", "AU $4 - AU $6", "from AU $5", "AU $6–9"], [3.5, 4, 5, 6]),
        ("sells for", ["USD 3.50", "USD 4.00", "USD 1,000.00", "n/a"], [3.5, 4, 1000, None]),
        ("year", ["1999", "2001", "unknown", "2003"], [1999, 2001, None, 2003]),
        ("price", ["$3", "€4", "£5", "$6"], None),
        ("age", ["18-24", "25-34", "18-24", "35-44"], None),
        ("price_tier", ["T1", "T2", "T1", "T3"], None),
        ("paper", ["A4", "A5", "A3", "A4"], None),
        ("size", ["S", "38", "M", "40"], None),
    ],
)
def test_numbers_as_people_write_them(name, cells, meant):
    data = rr.read(LOG, items={"item": [*"abcd"], name: cells})
    assert data.item_attributes[name].to_list() == (meant or cells)


def test_a_stray_word_among_amounts_is_a_counted_gap_but_not_in_a_posted_event(file):
    data = rr.read(file("user,item,qty", *["u,a,2"] * 5, "u,b,some"))
    assert "count as gaps: 1, such as 'some'" in told(data)
    posted = [{"user": "u", "item": "a", "quantity": x} for x in (1, 1, 1, 1, "some")]
    with pytest.raises(rr.InputError, match=r"row 5.*not a number"):
        read_log(posted, data.options)


@pytest.mark.parametrize("form", ["parquet", "arrow", "pandas", "records"])
def test_database_types_become_the_usual_ids_and_times(tmp_path, form):
    user = UUID(int=2**127 + 12345)
    time = datetime(2024, 3, 1, 10, tzinfo=timezone(timedelta(hours=5, minutes=30)))
    record = {"user": user, "item": Decimal("22700.0000"), "time": time}
    table = pa.table({name: [value] for name, value in (record | {"user": user.bytes}).items()})
    pq.write_table(table, path := tmp_path / "log.parquet")
    sources = {"arrow": table, "pandas": pd.DataFrame([record]), "records": [record]}
    log = read_log(sources.get(form, path), rr.read(LOG).options).table
    assert log.select("user", "item", "time").rows() == [(str(user), 22700, time.timestamp())]


@pytest.mark.parametrize("text", ["Thu Mar 14 09:05:00 -0700 2024", "Thu Mar 14 16:05:00 2024"])
def test_the_year_may_follow_the_time(text):
    log = read_log([{"user": 1, "item": 2, "time": text}], rr.read(LOG).options)
    assert log.table["time"][0] == datetime(2024, 3, 14, 16, 5, tzinfo=UTC).timestamp()


@pytest.mark.parametrize("before", [0, 1000], ids=["early", "late"])
@pytest.mark.parametrize(
    ("mark", "written", "meant"),
    [
        (",", [r'"Pipe 12\", lead"', r'"The \"X\" C:\\"'], ['Pipe 12", lead', 'The "X" C:\\']),
        (",", [r'"C:\"', r'"say \""hi"""'], ["C:\\", r'say \"hi"']),
        ("\t", ['"Open', 'Pipe 12"'], ['"Open', 'Pipe 12"']),
        ("\t", ['"Two\nlines"', '"Pipe 12"""'], ["Two\nlines", 'Pipe 12"']),
    ],
)
def test_quotes_are_read_by_the_rule_that_wrote_them(file, mark, written, meant, before):
    rows = [("user", "item", "title"), *[("u", "c", "Plain")] * before]
    rows += [("u", "a", written[0]), ("u", "c", "Plain"), ("u", "b", written[1])]
    assert rr.read(file(*map(mark.join, rows))).names.to_list() == [*meant, "Plain"]


def test_what_a_spreadsheet_adds_is_taken_off(file):
    log = file("order_id;user;item", "1;17 850;22,700", "2;9;700", "Total;17 859;23,400")
    data = rr.read(log, items=file("item,release_date", "700,45292", name="items.csv"))
    assert pairs(data) == [("17850", "22700"), ("9", "700")]
    assert str(data.item_attributes["release_date"][0]) == "2024-01-01"
    assert "thousands marks, as in 22.700" in told(rr.read(file("user;item", "a;22.700", "b;5")))


def test_best_sellers_end_with_what_was_sold_but_not_liked(file):
    data = rr.read(file("user,item,rating", "u,a,1", "u,b,5"), items={"item": [*"abc"]})
    assert rr.fit(data, "popular").recommend(history=[])["item"].to_list() == ["b", "a"]


def test_a_flag_settles_the_quoting(file):
    path = file("user,item", 'u,"a', "u,b")
    with pytest.raises(rr.InputError, match="--quoting"):
        rr.read(path)
    assert rr.read(path, quoting="none").items.ids.to_list() == ['"a', "b"]


def test_a_zip_may_hold_one_table(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "sales.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("export/sales.jsonl", '{"user": "u", "item": "a"}')
        archive.writestr("__MACOSX/export/._sales.jsonl", "x")
        archive.writestr("README.txt", "Thanks")
    assert pairs(rr.read(path)) == [("u", "a")]
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("test.csv", "user,item")
    with pytest.raises(rr.InputError, match=r"'test\.csv'. Unpack it"):
        rr.read(path)
