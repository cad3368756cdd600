"""Against a real PostgreSQL and a real SQLite file, which a connection of our own inspects."""

import pickle
import shlex
import sqlite3
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from urllib.parse import quote
from uuid import UUID

import polars as pl
import pytest
from adbc_driver_postgresql import dbapi
from hypothesis import given
from hypothesis import strategies as st

import ripplerec as rr
from ripplerec import cli, errors
from ripplerec.io.databases import read_query, sqlite
from ripplerec.io.urls import as_url, with_queries
from tests.servers import PASSWORD, free_port

EVENTS = "SELECT customer_id, sku, time FROM sales"
LISTS = pl.DataFrame({"user": [1, 2], "rank": [1, 1], "item": ["a", "=b()"], "score": [0.5, 2.0]})
HANG_UP = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE pid <> pg_backend_pid()"
HANG_UP += " AND backend_type = 'client backend'"


class Database:
    def __init__(self, url, connect):
        self.url, self.connect = url, connect

    def __call__(self, *statements):
        """The rows of the last statement."""
        with closing(self.connect()) as connection, closing(connection.cursor()) as cursor:
            for statement in statements:
                cursor.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def table(self, name):
        return f"{self.url}?table={quote(name)}"

    def with_sales(self, log):
        self(
            "CREATE TABLE sales (customer_id bigint, sku text, time bigint)",
            f"INSERT INTO sales VALUES {', '.join(map(str, log.rows()))}",
        )
        return self


@pytest.fixture
def pg(postgres_server, log):
    database = Database(postgres_server, lambda: dbapi.connect(postgres_server, autocommit=True))
    database("DROP SCHEMA public CASCADE", "CREATE SCHEMA public")
    return database.with_sales(log)


@pytest.fixture
def lite(tmp_path, log):
    path = tmp_path / "my shop#1.db"
    database = Database(f"sqlite:///{path}", lambda: sqlite3.connect(path, isolation_level=None))
    return database.with_sales(log)


@pytest.fixture(params=["pg", "lite"])
def db(request):
    return request.getfixturevalue(request.param)


def run(line, *more):
    return cli.run([*shlex.split(line), *more])


def fetched(database, query):
    return read_query(with_queries(database.url, None, None, query, None, None)[0])


def saved_bytes(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_a_shop_runs_from_its_database_and_no_password_shows(db, log, capsys):
    items = "SELECT DISTINCT sku, 'Nice ' || sku AS name, length(sku) AS price FROM sales"
    users = "SELECT DISTINCT customer_id, customer_id + 20 AS age FROM sales"
    sides = "--items-query", items, "--users", db.url, "--users-query", users
    assert run("fit --model hybrids -o shop --query", f"{EVENTS}; ", db.url, *sides) == 0
    model = rr.load("shop")
    expected = rr.fit(log, "hybrids").recommend().select("user", "rank", "item").rows()
    assert model.data.user_attributes["age"].to_list() == [*range(20, 50)]
    assert model.items.filter(item="sku-10").select("name", "price").rows() == [("Nice sku-10", 6)]

    assert run("recommend shop --explain -o", db.table("lists")) == 0
    assert db('SELECT "user", rank, item FROM lists ORDER BY 1, 2') == expected
    assert run("similar shop --with price -o", db.table("alike")) == 0
    assert db("SELECT * FROM alike") == model.similar(columns="price").rows()
    db("CREATE TABLE vip AS SELECT 3 AS customer_id", "CREATE TABLE stock AS SELECT 'sku-1' AS sku")
    few = "--users", db.table("vip"), "--only", db.table("stock")
    assert run("recommend shop --repeats -o few.csv", *few) == 0
    assert pl.read_csv("few.csv").select("user", "item").rows() == [(3, "sku-1")]
    assert run("score shop -o", db.table("scored"), db.table("sales")) == 0
    assert db("SELECT count(*) FROM scored") == [(len(log),)]

    db("INSERT INTO sales VALUES (77, 'sku-1', 1700009999)")
    for _ in range(2):
        assert run("update shop --query", f"{EVENTS} -- all of them", db.url) == 0
    assert run("update shop --query", f"{EVENTS} WHERE time < 0", db.url) == 0
    assert run("update shop --items-query", items.replace("Nice", "New"), "--items", db.url) == 0
    assert rr.load("shop").items["name"].str.starts_with("New").all()
    assert run("export shop -o", db.table("logged")) == 0
    assert db('SELECT "user", item FROM logged') == [("77", "sku-1")]

    source = "--split", "random", db.url, "--query", EVENTS
    assert run("evaluate --model probs --json result.json -o", db.table("result"), *source) == 0
    assert {row[0] for row in db("SELECT model FROM result")} == {"probs", "popular"}
    assert run("tune --model hybrids --trials 2", *source) == 0
    assert run("info shop") == 0
    assert PASSWORD not in "".join(capsys.readouterr())
    assert not any(PASSWORD.encode() in content for content in saved_bytes(".").values())
    assert PASSWORD.encode() not in pickle.dumps(rr.read(db.url, query=EVENTS).summary)


@pytest.mark.parametrize(
    "query",
    [
        "DELETE FROM sales",
        "DROP TABLE sales",
        "DELETE FROM sales RETURNING *",
        "WITH gone AS (DELETE FROM sales RETURNING *) SELECT * FROM gone",
        f"{EVENTS}; DELETE FROM sales",
        "COMMIT; DELETE FROM sales",
        "SELECT * INTO other FROM sales",
    ],
)
def test_reading_cannot_change_the_database(db, log, query):
    with pytest.raises(rr.InputError, match="Cannot read"):
        rr.read(db.url, query=query)
    assert db("SELECT * FROM sales") == log.rows()


def test_a_function_cannot_write_either(pg):
    pg("CREATE SEQUENCE ids")
    with pytest.raises(rr.InputError, match="read-only transaction"):
        rr.read(pg.url, query="SELECT nextval('ids') AS user, sku FROM sales")


def test_the_types_of_postgresql_come_as_people_see_them(pg):
    pg("CREATE TYPE kind AS ENUM ('view')")
    key = str(UUID(int=2**100 + 7))
    cases = {
        f"'{key}'::uuid": key,
        f"ARRAY['{key}'::uuid]": [key],
        "'view'::kind": "view",
        "1.250::numeric": 1.25,
        "9007199254740993::numeric": 9007199254740993,
        "123456789012345678901234::numeric": "123456789012345678901234",
        "12.5::money": 12.5,
        "'1 day'::interval": "1 day",
        "'{\"a\": 1}'::jsonb": '{"a": 1}',
        "NULL::numeric": None,
    }
    columns = ", ".join(f'{value} AS "c ""{n}"' for n, value in enumerate(cases))
    assert fetched(pg, f"SELECT {columns}").rows() == [tuple(cases.values())]
    moment = "SELECT 1 AS user, 2 AS item, '2024-01-01 0{}:00+02'::timestamptz AS time"
    data = rr.read(pg.url, query=f"{moment.format(2)} UNION ALL {moment.format(3)}")
    assert data.events.time.tolist() == [1704067200, 1704070800]


@pytest.mark.parametrize("batch", [1, 2, 10])
def test_a_mixed_column_of_sqlite_loses_no_digit(lite, monkeypatch, batch):
    monkeypatch.setattr(sqlite, "BATCH_ROWS", batch)
    table = fetched(lite, "VALUES (NULL, NULL), (1, 17850), (1700000001.5, 'A7'), ('', x'0aff')")
    assert [x and float(x) for x in table[:, 0]] == [None, 1, 1700000001.5, ""]
    assert table[:, 1].to_list() == [None, "17850", "A7", "0aff"]


def test_an_sqlite_file_needs_no_url(lite, log):
    assert len(rr.read(Path("my shop#1.db"), query=EVENTS).events) == len(log)


def test_mistakes_are_named(db):
    for keywords, cause in [
        ({}, "--query SQL"),
        ({"query": "SELECT * FROM nowhere"}, "nowhere"),
        ({"query": "SELECT sku, sku FROM sales"}, "two columns named 'sku'"),
        ({"query": f"{EVENTS} WHERE time < 0"}, "no events"),
        ({"query": EVENTS, "items": "items.csv", "items_query": EVENTS}, "needs a database"),
    ]:
        with pytest.raises(rr.InputError, match=cause):
            rr.read(db.url, **keywords)
    with pytest.raises(rr.InputError, match=r"\?table=NAME"):
        rr.write(LISTS, db.url)


def test_reading_makes_no_sqlite_file():
    with pytest.raises(rr.InputError, match="there is no"):
        rr.read("sqlite:///typo.db", query=EVENTS)
    assert not Path("typo.db").exists()


def test_names_are_only_names(db, log):
    name = 'My "lists"; DROP TABLE sales; --'
    table = LISTS.with_columns(pl.lit(True).alias('a "b"); --'), pl.lit(["x", "y"]).alias("select"))
    for _ in range(2):
        rr.write([table[:1], table[1:]], db.table(name))
    rows = db('SELECT item, "a ""b""); --", "select" FROM "My ""lists""; DROP TABLE sales; --"')
    assert rows == [("a", True, "x|y"), ("=b()", True, "x|y")]
    assert db("SELECT count(*) FROM sales") == [(len(log),)]


def test_a_table_keeps_its_indexes_and_views(db):
    rr.write(LISTS, db.table("lists"))
    db("CREATE UNIQUE INDEX one ON lists (item)", "CREATE VIEW shown AS SELECT item FROM lists")
    rr.write(LISTS[:1], db.table("lists"))
    assert db("SELECT * FROM shown") == [("a",)]
    with pytest.raises(rr.InputError, match=r"(?i)unique"):
        rr.write([LISTS, LISTS], db.table("lists"))
    assert db("SELECT * FROM shown") == [("a",)]


def test_other_columns_rebuild_lists_and_nothing_else(db, log):
    rr.write(LISTS, db.table("lists"))
    for table in (texts := LISTS.with_columns(user=pl.lit("007")), texts.with_columns(more=1)):
        with pytest.warns(rr.RipplerecWarning, match="made anew"):
            rr.write(table, db.table("lists"))
        assert db("SELECT * FROM lists") == table.rows()
    with pytest.raises(rr.InputError, match="holds something else"):
        rr.write(LISTS, db.table("sales"))
    assert db("SELECT * FROM sales") == log.rows()


@pytest.mark.parametrize("failure", [rr.InputError, KeyboardInterrupt])
def test_readers_see_the_old_table_and_a_failure_leaves_it(db, failure):
    def batches():
        yield LISTS[:1]
        assert db("SELECT * FROM lists") == LISTS.rows()
        raise failure("stop")

    rr.write(LISTS, db.table("lists"))
    with pytest.raises(failure, match="stop"):
        rr.write(batches(), db.table("lists"))
    assert db("SELECT * FROM lists") == LISTS.rows()


def test_writers_at_once_leave_one_copy(db):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: rr.write(LISTS, db.table("lists")), range(12)))
    assert db("SELECT * FROM lists") == LISTS.rows()


def test_a_schema_comes_before_the_dot(pg):
    rr.write(LISTS, pg.table("public.a.b"))
    assert pg('SELECT * FROM public."a.b"') == LISTS.rows()


def test_a_connection_lost_while_writing_leaves_the_old_table(pg):
    def batches():
        yield LISTS[:1]
        pg(HANG_UP)
        yield LISTS[:1]

    rr.write(LISTS, pg.table("lists"))
    with pytest.raises(rr.InputError, match="Cannot write"):
        rr.write(batches(), pg.table("lists"))
    # And in the last step, once the old rows are deleted.
    pg(
        "CREATE FUNCTION hang_up() RETURNS trigger LANGUAGE plpgsql AS "
        "'BEGIN PERFORM pg_terminate_backend(pg_backend_pid()); RETURN NEW; END'",
        "CREATE TRIGGER late BEFORE INSERT ON lists FOR EACH ROW EXECUTE FUNCTION hang_up()",
    )
    with pytest.raises(rr.InputError, match="Cannot write"):
        rr.write(LISTS[:1], pg.table("lists"))
    assert pg("SELECT * FROM lists") == LISTS.rows()


@pytest.mark.parametrize("command", ["fit --force --model popular -o shop", "update shop"])
def test_a_connection_lost_while_reading_leaves_the_old_model(pg, log, command, capsys):
    rr.fit(log, "popular", onto="shop")
    before = rr.load("shop").info()
    # Enough rows come first that some batches have arrived.
    query = """SELECT n AS user, repeat('x', 100) AS item FROM generate_series(1, 400000) AS n
        WHERE CASE WHEN n = 390000 THEN pg_terminate_backend(pg_backend_pid()) ELSE true END"""
    assert run(command, pg.url, "--query", query) == 1
    assert "terminating connection" in capsys.readouterr().err
    after = rr.load("shop").info()
    assert (after["events"], after["generation"]) == (before["events"], before["generation"])


@pytest.mark.parametrize("password", ["Qx7@Zk9", "Qx7/Zk9", "Qx7 #?%Zk9", "Qx7:&=+Zk9"])
def test_an_awkward_password_works_and_never_shows(pg, log, password):
    pg("DROP ROLE IF EXISTS guest", f"CREATE ROLE guest SUPERUSER LOGIN PASSWORD '{password}'")
    server = pg.url.rpartition("@")[2]
    for written in (password, quote(password, safe="")):
        assert len(rr.read(f"postgres://guest:{written}@{server}?table=sales").events) == len(log)
    for url, cause in [
        (f"postgresql://guest:{password}x@{server}", "authentication failed"),
        (f"postgresql://{server}?user=guest&password={quote(password)}x", "authentication failed"),
        (f"postgresql://guest:{password}@127.0.0.1:{free_port()}/shop", "refused"),
        (f"postgresql://guest:{password}@{server}?nonsense=1", "nonsense"),
        (f"postgresql://guest:{password}@127.0.0.1:port/shop", "must look like"),
        (f"mysql://guest:{password}@{server}", "not supported"),
    ]:
        with pytest.raises(rr.InputError, match=cause) as caught:
            rr.read(url, query=EVENTS)
        shown = "".join(traceback.format_exception(caught.value))
        assert "Qx7" not in shown and "Zk9" not in shown


@given(st.text("@:/#%&= \\'\"é", max_size=6))
def test_a_url_shows_no_password(middle):
    url = as_url(f"postgresql+psycopg://me:Qx7{middle}Zk9@127.0.0.1:1/shop?table=a@b")
    assert (url.name, url.table) == ("postgresql://me@127.0.0.1:1/shop", "a@b")
    assert "Qx7" not in f"{url} {url!r} {Path(url)}"


def test_a_url_without_a_models_name_makes_no_folder(log, capsys):
    log.write_csv("log.csv")
    assert run(f"fit log.csv -o postgresql://me:{PASSWORD}@127.0.0.1:1/shop") == 1
    assert "?model=NAME" in capsys.readouterr().err
    assert [path.name for path in Path().iterdir()] == ["log.csv"]


def test_a_missing_driver_gives_the_command(monkeypatch):
    monkeypatch.setattr(errors, "find_spec", lambda module: None)
    with pytest.raises(rr.RipplerecError, match=r"-m pip install 'ripplerec\[postgresql\]'"):
        rr.read(f"postgresql://127.0.0.1:{free_port()}/shop", query=EVENTS)
