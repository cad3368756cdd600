import csv
import re
import subprocess
import sys

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ripplerec as rr
from ripplerec import cli
from ripplerec.data.options import ReadOptions
from ripplerec.io.formulas import escape_formulas, unescape_formulas
from ripplerec.io.reading import read_log
from ripplerec.io.writing import printable, write_tables

TABLE = pl.DataFrame({"item": ["=1", "-7"], "name": ["=SUM(A1)", " @x"], "score": [-1.5, 2.0]})
AWKWARD = st.sampled_from([*",;|\t\"'\r\n =+-@:.0", "::", "NA", "user", "sep=", "é", "茶"])
IDS = st.lists(AWKWARD | st.characters(codec="utf-8"), min_size=1, max_size=5).map("".join)
ROWS = st.tuples(
    IDS.map(str.strip).filter(bool),
    st.integers(0, 10**20).map(str) | st.from_regex(r"0[0-9]{1,3}", fullmatch=True),
    st.none() | st.floats(-1e6, 1e6, width=32),
    st.none() | st.integers(10**9, 17 * 10**8),
)


@pytest.mark.parametrize("suffix", ["csv", "tsv", "jsonl", "parquet"])
@given(rows=st.lists(ROWS, max_size=8), cut=st.integers(0, 8))
def test_any_log_survives_writing_and_reading(tmp_path_factory, suffix, rows, cut):
    rows = [*rows, ("a word", "1", 1.0, 10**9)]  # Among numbers alone, "NA" would be a gap.
    schema = {"user": pl.String, "item": pl.String, "rating": pl.Float32, "time": pl.Int64}
    table = pl.DataFrame(rows, schema, orient="row")
    path = tmp_path_factory.getbasetemp() / f"round trip.{suffix}"
    write_tables([table[:cut], table[cut:]], path)
    assert read_log(path, ReadOptions()).table.select(*schema).rows() == rows
    data = rr.read(path)
    assert data.users.ids.gather(data.events.user).to_list() == table["user"].to_list()
    assert data.items.ids.gather(data.events.item).to_list() == table["item"].to_list()


def test_formulas_stay_text_and_ordinary_ids_stay_exact(capsys):
    write_tables([TABLE[:1], TABLE[1:]], None)
    assert list(csv.reader(capsys.readouterr().out.splitlines())) == [
        ["item", "name", "score"],
        ["'=1", "'=SUM(A1)", "-1.5"],
        ["-7", "' @x", "2.0"],
    ]


RISKY = ['=HYPERLINK("http://x")', "-2+cmd|' /C calc'!A0", "@SUM(1)", "+A1&B1", "＝1", "'=1", "'-7"]
ORDINARY = ["-7", "-aB3", "-a_B-3", "+4915112345", "@ann", "'tis", "a=b"]


def cells(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file, delimiter="\t" if path.suffix == ".tsv" else ","))


@pytest.mark.parametrize("column", ["user", "item", "source", "session", "basket", "event_id"])
@pytest.mark.parametrize("name", ["out.csv", "out.tsv"])
def test_only_ids_that_could_run_are_escaped(tmp_path, name, column):
    rr.write(pl.DataFrame({column: RISKY + ORDINARY}), tmp_path / name)
    assert [row[0] for row in cells(tmp_path / name)] == [
        column,
        *(f"'{x}" for x in RISKY),
        *ORDINARY,
    ]


def test_headers_reasons_and_lists_are_escaped(tmp_path):
    table = pl.DataFrame({"=h": [["=a", "b"]], "^.*$": ["\n=1"], "reason": ["-aB3 is like it"]})
    rr.write(table.cast({"reason": pl.Categorical}), tmp_path / "out.csv")
    assert cells(tmp_path / "out.csv") == [
        ["'=h", "^.*$", "reason"],
        ["'=a|b", "'\n=1", "'-aB3 is like it"],
    ]


@given(st.lists(st.text("'=+-@ \t\n(a7", max_size=5), min_size=1))
def test_escaping_can_be_undone(texts):
    table = pl.DataFrame({"item": texts, "name": texts})
    escaped = escape_formulas(table)
    assert not any(x.lstrip().startswith(tuple("=+-@")) for x in escaped["name"])
    assert unescape_formulas(escaped).equals(table)


def test_every_command_writes_safe_ids_that_read_back(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ids = RISKY + ORDINARY
    rows = [(u, i) for m, u in enumerate(ids) for n, i in enumerate(ids) if (m + n) % 3]
    rr.write(pl.DataFrame(rows, ["user", "item"], orient="row"), "log.csv")
    rr.write(pl.DataFrame({"user": ["=new()"], "item": RISKY[:1]}), "new.csv")
    for line in [
        "fit log.csv --model hybrids -o shop",
        "update shop new.csv",
        "recommend shop --explain -o recommend.csv",
        "similar shop -o similar.csv",
        "audience shop @ann -o audience.csv",
        "score shop recommend.csv -o score.csv",
        "export shop -o export.csv",
        "split log.csv -o split",
    ]:
        assert cli.run(line.split()) == 0
    for path in tmp_path.rglob("*.csv"):
        texts = {cell for row in cells(path) for cell in row}
        assert not [x for x in texts if re.match(r"[=＝]|[+\-@].*[(|&]", x)], path
    assert set(rr.load("shop").data.users.ids) == {*ids, "=new()"}
    assert set(rr.read("recommend.csv").items.ids) == set(ids)
    assert set(rr.read_split("split").all_items.ids) == set(ids)


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
@pytest.mark.parametrize("failure", [rr.InputError, KeyboardInterrupt])
def test_a_failure_leaves_the_old_output(tmp_path, suffix, failure):
    def batches():
        yield TABLE
        raise failure("stop")

    path = tmp_path / f"out.{suffix}"
    path.write_text("old")
    with pytest.raises(failure, match="stop"):
        write_tables(batches(), path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.mark.skipif(sys.platform == "win32", reason="a limit on file size stands in for the disk")
def test_a_full_disk_leaves_the_old_output(tmp_path):
    paths = [tmp_path / f"out.{suffix}" for suffix in ("csv", "jsonl", "parquet")]
    for path in paths:
        path.write_text("old")
    script = """
import resource, sys, polars as pl, ripplerec as rr
from ripplerec.io.writing import write_tables
resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
for path in sys.argv[1:]:
    try:
        write_tables([pl.select(item=pl.int_range(50_000))] * 2, path)
    except rr.InputError as error:
        print(error)
"""
    done = subprocess.run([sys.executable, "-c", script, *paths], capture_output=True, text=True)
    assert ["File too large" in line for line in done.stdout.splitlines()] == [True] * 3
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"] * 3


@pytest.mark.parametrize(
    ("name", "pattern"), [("out.xls", r"\.parquet"), ("no/out.csv", "No such")]
)
def test_a_bad_path_is_refused(tmp_path, name, pattern):
    with pytest.raises(rr.InputError, match=pattern):
        write_tables([TABLE], tmp_path / name)


def test_control_characters_are_not_printable():
    assert printable("\x1b[31m茶\n\x9b\u202e!") == "\ufffd[31m茶 \ufffd\ufffd!"
