"""Bad input gets one line that names the place and the cause."""

import gzip
import subprocess
import sys

import polars as pl
import pytest

import ripplerec as rr

LOG = "user,item\n1,10\n2,20\n"
LONG = "user,item,rating\n" + "1,2,3\n" * 500
REFUSALS = {
    "empty": ("", {}, "log.csv is empty"),
    "blank": ("\n \n", {}, "log.csv is empty"),
    "only a header": ("user,item\n", {}, "no events"),
    "no item": ("user,thing\n1,2\n", {}, "no item column.*--item-col.*'user', 'thing'"),
    "unknown names": ("who,what\n1,2\n", {}, "no user column.*--user-col"),
    "header or data": ("ann,tea\nbob,jam\n", {}, "row 1.*--user-col.*--columns"),
    "unclear column": ("1,2,350\n3,4,12\n", {}, "column 3.*--columns"),
    "date first": ("2024-01-31,1,2\n2024-02-01,3,4\n", {}, "column 1.*--columns"),
    "two fit": ("user_id,customer,item\n1,2,3\n", {}, "'user_id' and 'customer'.*--user-col"),
    "one name twice": ("user,item,user\n1,2,3\n", {}, "--user-col"),
    "flagged column": (LOG, {"time_col": "when"}, "no column 'when'.*--time-col"),
    "word": ("Title\nuser,item,rating\n1,2,3\n\n1,3,good\n", {}, "row 5, column 'rating': 'good'"),
    "nan": ("user,item,weight\n1,2,1\n1,3,NaN\n", {}, "row 3, column 'weight'.*finite"),
    "late infinity": (LONG + "1,3,inf\n", {}, "row 502, column 'rating'.*finite"),
    "label": ("user,item,label\n1,2,5\n", {}, "row 2, column 'label'.*--rating-col"),
    "thousands": ("user;item;qty\n1;2;1,234\n", {}, "row 2, column 'qty'.*--decimal"),
    "day or month": ("user,item,date\n1,2,01/02/2024\n", {}, "row 2, column 'date'.*--date-order"),
    "both orders": ("user,item,date\n1,2,13/02/2024\n1,3,02/13/2024\n", {}, "row 3.*not day-first"),
    "wrong order": ("user,item,date\n1,2,13/02/2024\n", {"date_order": "month-first"}, "row 2"),
    "no such day": ("user,item,date\n1,2,2024-02-30\n", {}, "row 2, column 'date'.*not a date"),
    "half serial": ("user,item,date\n1,2,45293\n1,3,13/02/2024\n", {}, "row 2.*not a date"),
    "one column twice": (LOG, {"user_col": "item", "item_col": "item"}, "cannot both"),
    "named zone": ("user,item,date\n1,2,2024-02-03 10:00 IST\n", {}, "not a date"),
    "event type": ("user,item,event\n1,2,view\n1,2,zap\n", {}, "row 3.*'zap'.*--event-weight"),
    "misspelt type": ("user,item,event\n1,2,view\n", {"event_weights": {"veiw": 1}}, "'view'"),
    "extra cell": (LONG + "1,2,3,4\n", {}, "row 502: it has 4 cells"),
    "extra cells": ("user,x,item\n1,a,2\n1,a,b,c,2\n", {}, "row 3: it has 5 cells"),
    "open quote": ('user,item\n1,2\n1,"a\n2,b\n', {}, "row 3: a cell opens a double quote"),
    "long cell": (f"{LOG}3,{'x' * 100_001}\n", {}, "row 4.*limit of 100,000"),
    "longer cell": (f"{LOG}3,{'x' * 2_000_000}\n", {}, "row 4.*limit of 100,000"),
    "many columns": ("user,item" + ",x" * 5000, {}, "limit is 5,000"),
    "no ratings": (LOG, {"min_rating": 4}, "--min-rating.*no rating column"),
    "misspelt option": (LOG, {"min_ratng": 4}, "Did you mean 'min_rating'"),
    "misspelt value": (LOG, {"date_order": "dayfirst"}, "Did you mean 'day-first'"),
    "nan option": (LOG, {"event_weights": {"view": "nan"}}, "finite"),
    "encoding": (LOG, {"encoding": "rot13"}, "Unknown --encoding"),
    "where": (LOG, {"where": "contry = 'UK'"}, "'contry'.*columns are: 'user', 'item'"),
    "where on a doubtful date": (
        "user,item,sent\n1,2,01/02/2024\n",
        {"where": "sent > '2024-01-15'"},
        "--date-order",
    ),
    "where keeps none": (LOG, {"where": "user > 5"}, "no events.*2 left out by --where"),
    "items": (LOG, {"items": {"sku": ["a", "b", "c"], "n": [7, 8, 9]}}, "no item.*'a'.*'10'"),
    "override": (LOG, {"attribute_types": {"colour": "text"}}, "no attribute 'colour'"),
    "kind": (LOG, {"attribute_types": {"a": "numbr"}}, "Did you mean 'number'"),
    "integer ids": (LOG, {"kg": [(10, "r", 20)]}, "--links FILE.*--links same"),
    "no link": (LOG, {"kg": [("a", "r", "b")], "links": "same"}, "'10'.*'a'"),
    "wrong links": (LOG, {"kg": [("a", "r", "b")], "links": [(10, "z")]}, "'z'.*'a'"),
    "links alone": (LOG, {"links": "same"}, "needs --kg"),
    "strangers": (LOG, {"valid": [("x", "y")]}, "--valid"),
}


def refused(source, pattern, **options):
    with pytest.raises(rr.InputError, match=pattern) as caught:
        rr.read(source, **options)
    assert str(caught.value).isprintable()
    assert len(str(caught.value)) < 600


@pytest.mark.parametrize("case", REFUSALS)
def test_a_bad_log_is_refused(tmp_path, case):
    content, options, pattern = REFUSALS[case]
    (tmp_path / "log.csv").write_text(content)
    refused(tmp_path / "log.csv", pattern, **options)


@pytest.mark.parametrize(
    ("name", "content", "pattern"),
    [
        ("log.csv.gz", gzip.compress(LONG.encode())[:-12], "cut off"),
        ("log.csv.gz", b"user,item\n", "Not a gzipped file"),
        ("log.csv", LONG.encode() + b"1,caf\xe9,3\n", "not utf-8.*caf.*--encoding"),
        ("log.parquet", b"PAR1 and no more", "Cannot read"),
        ("log.xlsx", b"not a workbook", "Cannot read"),
        ("log.jsonl", b'{"user": 1, "item": 2}\n{"user": 1, "it', "row 2.*not valid JSON"),
        ("log.jsonl", b'{"user": 1, "item": 2, "weight": NaN}\n', "row 1.*finite"),
        ("log.zip", b"PK", "not a zip"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_damaged_file_is_refused(tmp_path, name, content, pattern):
    (tmp_path / name).write_bytes(content)
    refused(tmp_path / name, f"{name}.*{pattern}|{pattern}.*{name}")


@pytest.mark.parametrize(
    ("source", "pattern"),
    [
        ("no such file.csv", "no such file.csv: No such file"),
        (12, "from a int"),
        ([{}], "no user column"),
        ([], "no events"),
        ([{"user": 1, "item": 2}, "x"], "row 2"),
        ([{"user": {"a": 1}, "item": 2}], "no user column.*'user.a'"),
        ([{"user": 1, "item": 2}, {"user": 1, "item": {"a": 1}}], "row 2, column 'item'"),
        ([{"user": True, "item": 2}], "not an id"),
        ([{"user": "\ud800", "item": 2}], "not valid Unicode"),
        (pl.DataFrame({"user": [1.5], "item": [2]}), "not an exact id"),
        (pl.DataFrame({"user": [1], "item": [2], "time": [float("inf")]}), "too large"),
    ],
)
def test_a_bad_source_is_refused(source, pattern):
    refused(source, pattern)


def test_a_fault_in_a_part_names_that_part(tmp_path):
    (tmp_path / "a.csv").write_text("user,item,rating\n1,2,3\n\n")
    (tmp_path / "b.csv").write_text("user,item,rating\n1,2,3\n1,2,x\n")
    refused(tmp_path, r"b\.csv, row 3")
    (tmp_path / "b.csv").write_text("user,item\n1,2\n")
    refused(tmp_path, "not parts of one table")


@pytest.mark.skipif(sys.platform != "linux", reason="the cap is Linux's")
def test_a_log_too_large_for_a_memory_cap_is_refused_at_once(tmp_path):
    (tmp_path / "log.csv").write_text("user,item\n" + "1,2\n" * 6_000_000)
    script = """
import resource, sys, psutil, ripplerec as rr
rr.read([{"user": 1, "item": 2}])
cap = psutil.Process().memory_info().data + 2**28
resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))
try:
    rr.read(sys.argv[1])
except rr.InputError as error:
    print(error)
"""
    command = [sys.executable, "-c", script, tmp_path / "log.csv"]
    said = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "GiB of memory" in said
    assert "Read fewer rows" in said
