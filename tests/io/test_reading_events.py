"""What the cells of a log mean."""

from datetime import UTC, datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy.sparse import csr_array

import ripplerec as rr
from ripplerec.data.events import DISLIKED, GUEST, LIKED, SEEN
from ripplerec.data.options import ReadOptions
from ripplerec.io.reading import read_ids, read_log, read_pairs

BOUGHT = LIKED | SEEN


@pytest.fixture
def file(tmp_path):
    def write(lines, name="log.csv"):
        (tmp_path / name).write_text("\n".join(lines), encoding="utf-8")
        return tmp_path / name

    return write


def users_of(data):
    return [None if user == GUEST else data.users.ids[int(user)] for user in data.events.user]


@pytest.mark.parametrize("copies", [1, 150], ids=["short", "long"])
@pytest.mark.parametrize(
    ("written", "meant"),
    [
        (["7", "12", "007"], ["7", "12", "007"]),
        (["7", "+7", "-07", "-7"], ["7", "+7", "-07", "-7"]),
        (["7", "1000000000000", "9" * 30], ["7", "1000000000000", "9" * 30]),
        (["17850.0", "12.0", "nan"], ["17850", "12", None]),
        (["17850", "17850.0", "12.00"], ["17850", "17850", "12"]),
        (["A7", "17850", "17850.0"], ["A7", "17850", "17850"]),
        (["1.0", "1.5", "1.50"], ["1.0", "1.5", "1.50"]),
        (["12", "NA", "null"], ["12", None, None]),
        (["ann", "NA", "null"], ["ann", "NA", "null"]),
        (["ann", " ann\xa0", " "], ["ann", "ann", None]),
    ],
)
def test_ids_are_opaque(file, written, meant, copies):
    """In a long file, the odd ids come only after the rows that are sampled."""
    users = written[:1] * copies * 3 + written
    data = rr.read(file(["order_id,user,item", *(f"1,{user},5" for user in users)]))
    assert users_of(data) == meant[:1] * copies * 3 + meant


def test_ids_that_a_spreadsheet_rounded_are_pointed_out(file):
    assert "rounded" in " ".join(rr.read(file(["user,item", "7,a", "1.23457E+11,a"])).summary)


def test_ids_that_differ_only_by_case_are_named(file):
    data = rr.read(file(["user,item", "u,85123A", "u,85123a", "u,B"]))
    assert data.n_items == 3
    assert "different items: '85123A' and '85123a'." in " ".join(data.summary)


@pytest.mark.parametrize(("first", "meant"), [("7", "1"), ("A7", "1"), ("1.5", "1.0")])
def test_point_zero_in_an_update_means_what_it_did_at_first(first, meant):
    options = rr.read([{"user": "u", "item": first}]).options
    assert read_log([{"user": "u", "item": "1.0"}], options).table["item"].to_list() == [meant]


@pytest.mark.parametrize("old", ["event", "qty", "time"])
def test_a_renamed_column_in_an_update_is_refused_by_name(file, old):
    header, row = "user,item,event,qty,time,created", "u,a,view,1,2024-01-31,2020-01-01"
    options = rr.read(file([header, row])).options
    with pytest.raises(rr.InputError, match=f"lacks the .* column '{old}'.*'other'"):
        read_log(file([header.replace(old, "other"), row]), options)
    assert read_log(file(["user,item", "u,a"]), options).table.height == 1
    assert read_log([{"user": "u", "item": "a", "other": 1}], options).table.height == 1


def test_an_error_about_a_frame_is_a_sentence():
    with pytest.raises(rr.InputError, match="the events table has no user column"):
        rr.read(pl.DataFrame({"item": ["a", "b"], "price": [1.5, 2.5]}))


def test_point_zero_names_the_same_id_in_a_request(file):
    model = rr.fit(rr.read(file(["user,item", "7,1", "7,2", "7,3", "8,1", "ann.0,3"])), "probs")
    model.retire(["3.0"])
    assert model.recommend(["8.0"]).select("user", "item").rows() == [("8", "2")]
    assert model.recommend(history=["2.0"])["item"].to_list() == ["1"]
    assert model.forget(["8.0", "ann.0"]) == 2


def test_a_part_whose_ids_became_floats_joins_the_others(file):
    parts = [file(["user,item", "7,a"], "1.csv"), file(["user,item", "7.0,b", ",c"], "2.csv")]
    assert users_of(rr.read(parts)) == ["7", "7"]


def test_customers_names_do_not_become_item_names(file):
    assert rr.read(file(["user,item,name", "1,a,Ann", "1,b,Ann", "2,a,Bob"])).names is None
    assert rr.read(file(["user,item,name", "1,a,Mug", "1,b,Pot"])).names.to_list() == ["Mug", "Pot"]


@pytest.mark.parametrize("last", ["b,x", " b,x", "b\u3000,x", "b,x\t", '"b ",x'])
def test_one_padded_id_in_a_large_file_is_trimmed(file, last):
    data = rr.read(file(["user,item", *["b,x"] * 100_001, last]))
    assert (data.users.ids.to_list(), data.items.ids.to_list()) == (["b"], ["x"])


def test_a_leading_zero_in_the_very_first_cell_is_kept(file):
    assert users_of(rr.read(file(["07,1", "7,2"]))) == ["07", "7"]


@pytest.mark.parametrize("table", [pl.DataFrame, pl.LazyFrame, pd.DataFrame, pa.table, dict])
def test_ids_from_tables_keep_their_type(table):
    data = rr.read(table({"CustomerID": [17850.0, None, 12.0], "StockCode": ["A", "B", "C"]}))
    assert users_of(data) == [17850, 12]
    assert data.users.find("17850") == data.users.find(17850) == 1
    assert "1 with no user" in " ".join(data.summary)


def test_pandas_may_mix_types_and_hold_ids_in_its_index():
    table = pd.DataFrame({"user": [1, 2], "item": [71053, "85123A"]}).set_index("user")
    assert rr.read(table).items.ids.to_list() == ["71053", "85123A"]


def test_reading_leaves_the_callers_table_alone():
    table = pl.DataFrame({"user": [" a", "b"], "item": [1.0, 2.0]})
    rr.read(table)
    assert table.rows() == [(" a", 1.0), ("b", 2.0)]


def test_a_sparse_matrix_keeps_its_shape():
    data = rr.read(csr_array(np.array([[0, 0, 0], [3, 0, -1], [0, 0, 0]])))
    assert (data.n_users, data.n_items) == (3, 3)
    assert (users_of(data), data.events.quantity.tolist()) == ([1, 1], [3, -1])
    assert data.histories.disliked.indices.tolist() == [2]


def test_every_row_is_kept_or_counted(file):
    rows = ["Shop export", "InvoiceNo,StockCode,Description,Quantity,CustomerID,Country"]
    rows += ["1,A,Mug,2,10,UK", "2,A,Mug ,1,,UK", "3,A,cracked,1,10,UK", "C4,A,Mug,0,10,UK", ""]
    rows += [",B,Tray,1,,UK", "5,,,1,11,UK", "6,B,Tray,1,11,FR"]
    data = rr.read(file(rows), where="country = 'UK'")
    assert users_of(data) == ["10", None, "10"]
    assert data.names.to_list() == ["Mug"]
    assert data.summary[0].startswith("Read 9 rows")
    assert data.summary[2].endswith(
        ": 1 above the table; 1 empty; 1 left out by --where; 1 with no item; 1 with no user; "
        "1 with a quantity of zero or less."
    )


def test_ratings_and_labels_set_the_feedback(file):
    path = file(["user,item,rating,label", "u,a,4.1,1", "u,b,4,1", "u,c,5,0", "u,d,,"])
    feedback = rr.read(path, min_rating=4.1).events.feedback
    assert feedback.tolist() == [BOUGHT, SEEN, DISLIKED | SEEN, BOUGHT]


def test_usual_event_types_need_no_flag(file):
    kinds = ["View", "add_to_cart", "purchase", "dislike", "remove_from_cart"]
    events = rr.read(file(["user,item,event", *(f"u,i,{kind}" for kind in kinds)])).events
    assert events.feedback.tolist() == [LIKED, LIKED, BOUGHT, DISLIKED | SEEN]
    assert events.weight[:3].tolist() == pytest.approx([0.2, 0.5, 1])


def test_the_user_weighs_types_and_says_which_mean_having_it(file):
    path = file(["user,item,type", "u,a,peek", "u,b,rent", "u,c,purchase"])
    events = rr.read(path, event_weights=["peek=0.1,rent=3"], owned_events=["rent"]).events
    assert events.feedback.tolist() == [LIKED, BOUGHT, LIKED]
    assert events.weight.tolist() == pytest.approx([0.1, 3, 1])


def test_an_update_keeps_each_type_as_written():
    log = read_log([{"user": "u", "item": "a", "event": "View"}], ReadOptions())
    assert log.table["type"].to_list() == ["View"]


def test_a_column_of_product_types_is_not_taken_for_events(file):
    data = rr.read(file(["user,item,type", "u,a,shoes", "u,b,hats"]))
    assert data.events.feedback.tolist() == [BOUGHT, BOUGHT]
    with pytest.raises(rr.InputError, match="not a known event type"):
        read_log([{"user": "u", "item": "a", "type": "veiw"}], data.options)


def test_equal_times_count_as_none_in_a_dataset_but_not_in_an_update(file):
    path = file(["user,item,time", "u,a,2024-01-01", "u,b,2024-01-01"])
    assert rr.read(path).events.time is None
    assert read_log(path, ReadOptions()).table["time"].to_list() == [1704067200] * 2


def test_flags_settle_what_is_ambiguous(file):
    path = file(["who;what;weight;date;created_at", "u;a;1,250;01/02/2024;", "u;b;2;03/04/2024;"])
    flags = {"user_col": "Who", "item_col": "what", "time_col": "date", "decimal": ","}
    events = rr.read(path, **flags, date_order="month-first").events
    assert events.quantity.tolist() == [1.25, 2]
    assert events.time[0] == datetime(2024, 1, 2, tzinfo=UTC).timestamp()


def test_columns_names_a_headerless_log(file):
    data = rr.read(file(["tea,350,ann", "jam,12,bob"]), columns="item,plays,user")
    assert (users_of(data), data.events.quantity.tolist()) == (["ann", "bob"], [350, 12])


@pytest.mark.parametrize(
    ("condition", "kept"),
    [
        ("item != 7", ["007", "POST"]),
        ("Sku NOT IN ('POST')", ["007", "7"]),
        ("\"Unit Price\" >= 2.5 AND time < '2024-03-01'", ["007"]),
        ("date >= DATE '2024-02-14'", ["007", "POST"]),
    ],
)
def test_where_sees_natural_types(file, condition, kept):
    rows = ["1,7,1,13/02/2024", "1,007,10,14/02/2024", "1,POST,2.5,01/03/2024"]
    data = rr.read(file(["user,sku,Unit Price,Date", *rows]), where=condition)
    assert data.items.ids.to_list() == kept


def test_an_update_is_read_like_the_first_log(file):
    header = "Kunde,Ware,Datum,Land"
    first = file([header, "1,a,31/01/2024,DE", "2,b,01/02/2024,DE"])
    flags = {"user_col": "Kunde", "item_col": "Ware", "time_col": "Datum", "where": "Land = 'DE'"}
    options = rr.read(first, **flags).options
    update = file([header, "3,c,02/03/2024,DE", "NA,c,,DE", "4,c,,FR"], "new.csv")
    march = datetime(2024, 3, 2, tzinfo=UTC).timestamp()
    assert read_log(update, options).table.rows() == [("3", "c", march, BOUGHT)]
    plain = [{"user": 5, "item": "d", "time": march, "event_id": 9}, {"user": "x", "item": "e"}]
    assert read_log(plain, options).table.rows() == [
        ("5", "d", march, "9", BOUGHT),
        ("x", "e", None, None, BOUGHT),
    ]
    assert read_log([], options).table.is_empty()


def test_validation_rows_add_no_ids(file):
    valid = file(["user,item,label", "u,a,0", "u,new,1", "stranger,a,1"], "valid.csv")
    data = rr.read(file(["user,item,label", "u,a,1", "u,b,0"]), valid=valid)
    assert (data.n_users, data.n_items, data.valid.label.tolist()) == (1, 2, [0])
    assert "set aside 2 whose user or item is unknown" in " ".join(data.summary)


def test_pairs_keep_their_order_and_gaps(file):
    pairs = read_pairs(file(["item,user", "b,2", "a,", "b,2"]), ReadOptions())
    assert pairs.rows() == [("2", "b"), (None, "a"), ("2", "b")]


@pytest.mark.parametrize(
    "lines",
    [
        ["ann lee", "bob", "007"],
        ["CustomerID", "ann lee", " bob ", "", "007"],
        ["Mailing list", "user", "ann lee", "bob", "007"],
        ["city,user_id", "Oslo,ann lee", "Rome,bob", "Bonn,007"],
    ],
)
def test_a_file_of_ids_may_have_a_header(file, lines):
    assert read_ids(file(lines), "user").to_list() == ["ann lee", "bob", "007"]
