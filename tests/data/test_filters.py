from datetime import date

import polars as pl
import pytest

import ripplerec as rr
from ripplerec.data.filters import sql_filter

ITEMS = pl.DataFrame(
    {
        "item": ["7", "-1", "it's"],
        "Unit Price": [2.5, 10.0, None],
        "year": [1990, 2000, 2010],
        "added": [date(2024, 1, 1), date(2024, 2, 1), date(2024, 3, 1)],
    }
)


@pytest.mark.parametrize(
    ("condition", "rows"),
    [
        ('"unit price" < 10', [True, False, False]),
        ('NOT "Unit Price" < 10', [False, True, False]),
        ("`Unit Price` IS NULL OR YEAR = 1990", [True, False, True]),
        ("item IN (7, -1) AND year - 1 > 1995", [False, True, False]),
        ("item = 'it''s'", [False, False, True]),
        ("item > 0", [True, False, False]),
        ("upper(item) LIKE 'IT%'", [False, False, True]),
        ("year = '2000' OR year > '2005'", [False, True, True]),
        ("added BETWEEN '2024-01-15' AND '2024-02-15' AND year > 0", [False, True, False]),
    ],
)
def test_a_condition_picks_rows(condition, rows):
    assert ITEMS.select(sql_filter(condition, ITEMS.schema)).to_series().to_list() == rows


@pytest.mark.parametrize(
    ("condition", "pattern"),
    [
        ("prize < 10", "'prize'.*columns are: 'item', 'Unit Price'"),
        ("item = mug", "single quotes"),
        ("year", "must be a condition"),
        ("year >", "cannot be used"),
        ("added > 'soon'", "cannot be used"),
        ("year > 1; year < 2", "stray ';'"),
        ("repeat(item, 1000000000) = ''", "cannot call 'repeat'"),
        ("item LIKE item", "plain values"),
        ("year IN (year, 1)", "plain values"),
        ("year" + " BETWEEN 1 AND 2" * 40, "limit"),
        ("(" * 50 + "year > 1" + ")" * 50, "limit"),
        ("year > 1" + " " * 5000, "limit"),
    ],
    ids=lambda text: text[:30],
)
def test_a_bad_condition_is_refused(condition, pattern):
    with pytest.raises(rr.InputError, match=pattern):
        sql_filter(condition, ITEMS.schema)


def test_a_condition_cannot_read_a_file(tmp_path):
    ITEMS.write_csv(tmp_path / "other.csv")
    with pytest.raises(rr.InputError, match="not a column"):
        sql_filter(f"year IN (SELECT year FROM read_csv('{tmp_path}/other.csv'))", ITEMS.schema)
