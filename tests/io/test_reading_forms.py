"""Every input, saved in each of the ways that people save it, reads like the clean file."""

import csv
import gzip
import io
import json
import lzma
from datetime import UTC, datetime, timedelta, timezone

import polars as pl
import pytest
import xlsxwriter

import ripplerec as rr
from ripplerec.data.options import ReadOptions
from ripplerec.io.reading import read_pairs

MOMENTS = [datetime(2024, 1, 31, 14, 5, tzinfo=UTC) + timedelta(hours=41 * n) for n in range(6)]
TABLES = {
    "events": [
        ["user", "item", "rating", "time"],
        *zip(
            ["1", "1", "2", "007", "7", "7"],
            ["A1", "чай", "A1", "B 2", "茶", "A1"],
            ["4.5", "3", "5", "1.5", "2", "4"],
            [f"{moment:%Y-%m-%d %H:%M:%S}" for moment in MOMENTS],
            strict=True,
        ),
    ],
    "items": [
        ["item", "name", "price", "genres"],
        ["A1", 'Mug, 12" tall; red', "4.5", "Home|Kitchen"],
        ["чай", "Чай", "12.25", "Food"],
        ["B 2", "Bowl", "", "Kitchen"],
        ["new", "Tray", "3", "Home"],
    ],
    "kg": [
        ["head", "relation", "tail"],
        ["e1", "made by", "Acme, Inc."],
        ["e2", "made by", "Acme, Inc."],
        ["e2", "from", "e3"],
    ],
    "links": [["item", "entity"], ["A1", "e1"], ["B 2", "e2"], ["茶", "e3"]],
    "pairs": [["user", "item"], ["7", "A1"], ["007", "茶"], ["7", "A1"], ["9", "B 2"]],
}


def text(rows, separator=",", end="\n", **dialect):
    out = io.StringIO()
    csv.writer(out, delimiter=separator, lineterminator=end, **dialect).writerows(rows)
    return out.getvalue()


def reheaded(rows, change):
    return [[change(name) for name in rows[0]], *rows[1:]]


def with_commas(rows):
    return [[c.replace(".", ",") if c[:1].isdigit() else c for c in row] for row in rows]


def json_lines(rows):
    records = (dict(zip(rows[0], row, strict=True)) for row in rows[1:])
    return "\n".join(map(json.dumps, records))


def workbook(rows):
    out = io.BytesIO()
    with xlsxwriter.Workbook(out) as book:
        book.add_worksheet("Notes").write(0, 0, "Exported on Monday")
        sheet = book.add_worksheet("Data")
        sheet.write(0, 0, "Sales report")
        for number, row in enumerate(rows, 2):
            typed = [float(c) if c[:1] in "123456789" and 0 < len(c) < 6 else c for c in row]
            sheet.write_row(number, 0, typed)
    return out.getvalue()


def parquet(rows):
    out = io.BytesIO()
    pl.DataFrame([list(row) for row in rows[1:]], rows[0], orient="row").write_parquet(out)
    return out.getvalue()


FORMS = {
    "semicolons.csv": lambda rows: text(rows, ";"),
    "tabs.tsv": lambda rows: text(rows, "\t"),
    "bars.txt": lambda rows: text(rows, "|"),
    "spaces.txt": lambda rows: text(rows, " ", quoting=csv.QUOTE_ALL),
    "colons.dat": lambda rows: "\n".join(map("::".join, rows)),
    "quoted.csv": lambda rows: text(rows, quoting=csv.QUOTE_ALL),
    "windows.csv": lambda rows: text(rows, end="\r\n"),
    "old mac.csv": lambda rows: text(rows, end="\r"),
    "mixed ends.csv": lambda rows: text(rows[:2], end="\r\n") + text(rows[2:], end="\r"),
    "mark.csv": lambda rows: "\ufeff" + text(rows),
    "sep line.csv": lambda rows: "sep=;\r\n" + text(rows, ";"),
    "trailing separator.csv": lambda rows: text([*row, ""] for row in rows),
    "trailing below the header.csv": lambda rows: text([rows[0], *([*r, ""] for r in rows[1:])]),
    "title.csv": lambda rows: "Sales report\nExported, by user 12\n\n" + text(rows),
    "quote in the title.csv": lambda rows: 'All 12" mugs\n' + text(rows),
    "padded title.csv": lambda rows: text([["Report", *[""] * (len(rows[0]) - 1)], *rows]),
    "empty rows.csv": lambda rows: text([[], *rows[:2], [], [""] * len(rows[0]), *rows[2:], []]),
    "joined exports.csv": lambda rows: text([*rows[:2], rows[0], *rows[2:]]),
    "no header.csv": lambda rows: text(rows[1:]),
    "capitals.CSV": lambda rows: text(reheaded(rows, lambda name: f" {name.upper()} ")),
    "reversed.csv": lambda rows: text(row[::-1] for row in rows),
    "extra column.csv": lambda rows: text([[*rows[0], "memo"], *([*r, ""] for r in rows[1:])]),
    "spaces around.csv": lambda rows: text([f" {cell} " for cell in row] for row in rows),
    "space after comma.csv": lambda rows: text(rows, quoting=csv.QUOTE_ALL).replace('","', '", "'),
    "decimal commas.csv": lambda rows: text(with_commas(rows), ";"),
    "packed.csv.gz": lambda rows: gzip.compress(text(rows).encode()),
    "packed.csv.xz": lambda rows: lzma.compress(text(rows).encode()),
    "lines.jsonl": json_lines,
    "book.xlsx": workbook,
    "table.parquet": parquet,
}


def save(path, content):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def contents(files):
    data = rr.read(files["events"], items=files["items"], kg=files["kg"], links=files["links"])
    triples, table = data.triples, data.item_attributes
    return {
        "users": data.users.ids.to_list(),
        "items": data.items.ids.to_list(),
        "events": {k: v.tolist() for k, v in vars(data.events).items() if v is not None},
        "attributes": sorted(str(c.to_list()) for c in table if c.count()),
        "graph": [triples.entities.ids.to_list(), triples.head.tolist(), triples.tail.tolist()],
        "links": [triples.linked_item.tolist(), triples.linked_entity.tolist()],
        "pairs": read_pairs(files["pairs"], ReadOptions()).rows(),
    }


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clean")
    files = {name: save(folder / f"{name}.csv", text(rows)) for name, rows in TABLES.items()}
    return files, contents(files)


def test_the_clean_files_read_as_written(clean):
    found = clean[1]
    assert found["users"] == ["1", "2", "007", "7"]
    assert found["items"] == ["A1", "B 2", "new", "чай", "茶"]
    assert found["events"]["user"] == [0, 0, 1, 2, 3, 3]
    assert found["events"]["item"] == [0, 3, 0, 1, 4, 0]
    assert found["events"]["rating"] == [4.5, 3, 5, 1.5, 2, 4]
    assert found["events"]["time"] == [moment.timestamp() for moment in MOMENTS]
    assert "[4.5, None, 3.0, 12.25, None]" in found["attributes"]
    assert found["graph"] == [["Acme, Inc.", "e1", "e2", "e3"], [1, 2, 2], [0, 0, 3]]
    assert found["links"] == [[0, 1, 4], [1, 2, 3]]
    assert found["pairs"] == list(map(tuple, TABLES["pairs"][1:]))


@pytest.mark.parametrize("form", FORMS)
def test_a_form_reads_like_the_clean_files(clean, tmp_path, form):
    files = {n: save(tmp_path / f"{n} {form}", FORMS[form](rows)) for n, rows in TABLES.items()}
    assert contents(files) == clean[1]


@pytest.mark.parametrize("form", ["windows.csv", "table.parquet"])
def test_folders_of_parts_read_like_the_clean_files(clean, tmp_path, form):
    for name, rows in TABLES.items():
        (tmp_path / name).mkdir()
        save(tmp_path / name / "_SUCCESS", "")
        save(tmp_path / name / f"0 {form}", FORMS[form](rows[:3]))
        save(tmp_path / name / f"1 {form}", FORMS[form]([r[::-1] for r in (rows[0], *rows[3:])]))
    assert contents({name: tmp_path / name for name in TABLES}) == clean[1]


@pytest.mark.parametrize("encoding", ["utf-16", "gb18030"])
def test_an_encoding_is_asked_for_and_then_used(tmp_path, encoding):
    path = save(tmp_path / "log.csv", text(TABLES["events"]).encode(encoding))
    with pytest.raises(rr.InputError, match="--encoding"):
        rr.read(path)
    assert "茶" in rr.read(path, encoding=encoding).items.ids


SPELLINGS = {
    "iso": lambda t: t.isoformat(),
    "zulu": lambda t: f"{t:%Y-%m-%dT%H:%M:%S}Z",
    "fraction": lambda t: f"{t:%Y-%m-%d %H:%M:%S}.000",
    "offset": lambda t: t.astimezone(timezone(timedelta(hours=-5.5))).isoformat(),
    "offsets that differ": lambda t: str(t.astimezone(timezone(timedelta(hours=t.day % 9)))),
    "mail": lambda t: f"{t.astimezone(timezone(timedelta(hours=2))):%a, %d %b %Y %H:%M:%S %z}",
    "utc": lambda t: f"{t:%Y-%m-%d %H:%M:%S} UTC",
    "day first": lambda t: f"{t:%d/%m/%Y %H:%M}",
    "dots": lambda t: f"{t:%d.%m.%y %H:%M:%S}",
    "dashes": lambda t: f"{t:%d-%m-%y %H:%M}",
    "month first": lambda t: f"{t.month}/{t.day}/{t:%Y %I:%M %p}",
    "year first": lambda t: f"{t:%Y/%m/%d %H:%M}",
    "month name": lambda t: f"{t:%d-%b-%Y %H:%M}",
    "long month name": lambda t: f"{t:%B %d, %Y %H:%M}",
    "compact": lambda t: f"{t:%Y%m%d%H%M%S}",
    "serial": lambda t: f"{t.timestamp() / 86400 + 25569:.8f}",
    "serial with a comma": lambda t: f"{t.timestamp() / 86400 + 25569:.8f}".replace(".", ","),
    "iso and seconds": lambda t: t.isoformat() if t.day % 2 else f"{t.timestamp():.0f}",
    "seconds with spaces": lambda t: f"{t.timestamp():.0f} ",
    "seconds": lambda t: f"{t.timestamp():.0f}",
    "milliseconds": lambda t: f"{t.timestamp() * 1e3:.0f}",
    "nanoseconds": lambda t: f"{t.timestamp():.0f}000000000",
}


@pytest.mark.parametrize("copies", [1, 20], ids=["short", "long"])
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_spelling_of_times_gives_the_same_seconds(tmp_path, spelling, copies):
    rows = [
        ["user", "item", "time"],
        *(["u", "i", SPELLINGS[spelling](t)] for t in MOMENTS * copies),
    ]
    times = rr.read(save(tmp_path / "log.csv", text(rows))).events.time
    assert times.tolist() == [moment.timestamp() for moment in MOMENTS * copies]
