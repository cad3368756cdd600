from datetime import date

import numpy as np
import polars as pl
import pytest

import ripplerec as rr
from ripplerec.data.filters import check_numbers, sql_filter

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
        ("1990 < year <= 2000", [False, True, False]),
        ("NOT 2005 > year + 0 > 1995 AND year > 0", [True, False, True]),
        ("year = 1990 OR ('2024-01-15' < added < '2024-02-15')", [True, True, False]),
        ("-2 < item < 5", [False, True, False]),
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
        ("1 < year < 2 < 3", "only as a range"),
        ("1990 = year = 2000", "only as a range"),
        ("1 < year BETWEEN 0 AND 2", "only as a range"),
        ("year >", "ends too soon. Put a value after >"),
        ("year => 3", "is written >="),
        ("year > 5 AND < 15", "Put a column between"),
        ("year > 5 year < 15", "or AND or OR, between"),
        ("(year > 5", "bracket with no partner"),
        ("year > 5,5", "Write numbers as"),
        ("year BETWEEN 5", "half of a range"),
        ("item = 'mug", "never closed"),
        ("item IN ('O'Neill', 'Men's')", "A quote inside text is doubled"),
        ("item = ‘mug’", "curly quote"),
        ("year IS 5", "cannot be used: it should be a column"),
        ("added > 'soon'", "cannot be used: a value does not suit its column"),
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


@pytest.mark.parametrize("mark", ["|", ", ", "/"])
def test_equality_looks_among_a_cells_several_values(mark):
    rng, words = np.random.default_rng(0), ["Sci-Fi", "Sci", "C++", "Kid's", "a.b", "axb", "38"]
    cells = [{*rng.choice(words, rng.integers(1, 4))} for _ in range(60)]
    table = pl.DataFrame({"tags": [*(mark.join(cell) for cell in cells), None]})

    def passing(condition):
        found = table.select(sql_filter(condition, table.schema, {"tags": mark.strip()}))
        *known, missing = found.to_series()
        assert not missing
        return known

    for word in words:
        text, has = "'" + word.replace("'", "''") + "'", [word in cell for cell in cells]
        assert passing(f"tags = {text}") == passing(f"{text} = tags") == has
        assert passing(f"upper(tags) = {text.upper()}") == has
        assert passing(f"tags <> {text}") == passing(f"NOT tags = {text}") == [not x for x in has]
        either = [bool(cell & {word, "38"}) for cell in cells]
        assert passing(f"tags IN ({text}, 38)") == either
        assert passing(f"tags NOT IN ({text}, 38) AND 1 < 2") == [not x for x in either]
        assert passing(f"tags LIKE {text}") == [cell == {word} for cell in cells]


@pytest.mark.parametrize("condition", ["size > 3", "3 < size", "size = 3", "size BETWEEN 1 AND 3"])
def test_comparing_text_with_a_number_is_refused(condition):
    log = pl.DataFrame({"user": [1, 2], "item": ["a", "b"]})
    rec = rr.fit(rr.read(log, items=log.select("item", size=pl.Series(["S", "XL"]))), "probs")
    with pytest.raises(rr.InputError, match="'size' with a number, but it holds text such as 'S'"):
        rec.recommend(1, where=condition)


def test_a_few_words_among_numbers_are_counted():
    with pytest.warns(rr.RipplerecWarning, match="do not pass: 1"):
        check_numbers("item > 0", ITEMS)
