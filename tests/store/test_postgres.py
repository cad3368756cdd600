"""What is particular to a model in PostgreSQL: the network, the cache, restores and the schema."""

import shutil
import subprocess
import sys
import threading
import traceback
import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import polars as pl
import pytest

import ripplerec as rr
from ripplerec.data.simulated import simulated_log
from ripplerec.store.opening import open_store
from ripplerec.store.postgres import connections, schema
from ripplerec.store.postgres import store as store_module
from tests import servers
from tests.servers import PASSWORD, Network
from tests.stores import new_database, sql

GONE = "gone@example.org"
LOG = simulated_log(60, 40, 600).with_columns(pl.col("user").cast(pl.String).replace("1", GONE))
EVENT = {"user": "new", "item": 3}


@pytest.fixture
def url(new_url):
    rr.fit(LOG, "probs", onto=(url := new_url()))
    return url


@pytest.fixture
def own_url(postgres_server, machine):
    """A model in a database of its own."""
    rr.fit(LOG, "probs", onto=(url := f"{new_database(postgres_server)}?model=shop"))
    return url


@pytest.fixture
def network(url):
    with Network(url) as network:
        yield network


def name_of(url):
    return url.partition("model=")[2]


def holds(folder, text):
    """Whether any file holds this text, plainly or in a table."""
    files = [path for path in folder.rglob("*") if path.is_file()]
    tables = [pl.read_parquet(path).write_ndjson() for path in files if path.suffix == ".parquet"]
    return any(text.encode() in path.read_bytes() for path in files) or text in "".join(tables)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("postgresql://127.0.0.1/shop", "model=NAME"),
        ("postgresql://127.0.0.1/shop?model=../a", "model=NAME"),
        ("mysql://127.0.0.1/shop?model=a", "cannot be at mysql"),
        (Path("postgresql://127.0.0.1/shop?model=a"), "Pass it as text"),
        ('"postgresql://127.0.0.1/shop?model=a"', "no quote"),
        (" postgresql://127.0.0.1/shop?model=a", "no quote"),
        ("jdbc:postgresql://127.0.0.1/shop", "no quote"),
        ("shop@127.0.0.1/shop?model=a", "model=NAME"),
        ("host=127.0.0.1 dbname=shop", "model=NAME"),
        ("", "is empty"),
    ],
)
def test_a_bad_url_is_refused_before_any_connection(text, complaint):
    with pytest.raises(rr.InputError, match=complaint):
        open_store(text)


def test_a_folder_may_be_named_like_a_setting(tmp_path):
    rr.fit(LOG, "popular", onto=(folder := tmp_path / "host=a" / "model=b"))
    assert rr.load(folder).model.name == "popular"


def test_a_mistyped_name_is_answered_with_those_that_exist(own_url):
    with pytest.raises(rr.ModelFileError, match=r"model=shops\. That database has: shop\."):
        rr.load(f"{own_url}s")


@pytest.mark.parametrize("live", [False, True])
def test_a_refused_login_is_no_outage_and_shows_no_password(url, live):
    with pytest.raises(rr.StoreError, match="password authentication failed") as caught:
        rr.load(url.replace(PASSWORD, wrong := "not" + "-this-one"), live=live)
    assert wrong not in "".join(traceback.format_exception(caught.value))


def test_the_password_and_tls_options_are_libpqs(url, tmp_path, monkeypatch):
    (file := tmp_path / "pgpass").write_text(f"*:*:*:shop:{PASSWORD}\n")
    file.chmod(0o600)
    monkeypatch.setenv("PGPASSFILE", str(file))
    bare = url.replace(f":{PASSWORD}", "")
    assert rr.load(bare).model.name == "probs"
    with pytest.raises(rr.StoreError, match="SSL was required"):
        rr.load(f"{bare}&sslmode=require")


def test_arrays_go_in_chunks_and_are_mapped_from_a_private_cache(new_url, machine, monkeypatch):
    monkeypatch.setattr(store_module, "CHUNK_BYTES", 1000)
    lists = rr.fit(LOG, "probs", onto=(url := new_url())).recommend()
    query = "SELECT max(number), max(length(content)) FROM ripplerec.chunks WHERE model = %s"
    [(last, size)] = sql(url, query, name_of(url))
    assert last > 2 and size == 1000
    cache = machine("second")
    assert (model := rr.load(url)).recommend().equals(
        lists
    ) and not model.data.events.user.flags.owndata
    assert [path.stat().st_mode & 0o777 for path in cache.glob("*/models/*")] == [0o700]


def test_a_damaged_cache_is_fetched_again_and_a_damaged_database_is_refused(url, machine):
    cache, lists = machine("second"), rr.load(url).recommend()
    for path in [*cache.rglob("*.npy"), *cache.rglob("*.tail")]:
        path.write_bytes(path.read_bytes()[:-1] + b"?")
    assert rr.load(url).recommend().equals(lists)
    sql(url, "UPDATE ripplerec.chunks SET file = '../' || file WHERE model = %s", name_of(url))
    assert rr.load(url).recommend().equals(lists)  # A warm cache fetches nothing.
    cache = machine("third")
    with pytest.raises(rr.ModelFileError, match="damaged"):
        rr.load(url)
    assert not [*cache.rglob("*.npy")]


def test_two_databases_may_share_a_cache_and_a_name(postgres_server, url, monkeypatch):
    other = new_database(postgres_server)
    rr.fit(LOG, "popular", onto=f"{other}?model={name_of(url)}")
    with Network(url) as network:
        server, _, database = network.url.partition("?")[0].rpartition("/")
        bare, expected = (
            f"{server}/?model={name_of(url)}",
            {database: "probs", other[-9:]: "popular"},
        )
        with warnings.catch_warnings(action="ignore"):
            for _ in ("up", "down"):
                for database, model in expected.items():
                    monkeypatch.setenv("PGDATABASE", database)
                    assert rr.load(bare, live=True).model.name == model
                network.refuse()


def test_forget_clears_every_cache_even_one_that_was_away(url, machine):
    rr.load(url, live=True).update([{"user": GONE, "item": 5}], fresh=True)
    caches = [machine("away")]
    rr.load(url, live=True).refit()
    rr.load(url, live=True).update([{"user": GONE, "item": 6}], fresh=True)
    caches.append(machine("running"))
    running = rr.load(url, live=True)
    caches.append(machine("first"))
    forgetter = rr.load(url, live=True)
    assert all(holds(cache, GONE) for cache in caches)
    forgetter.forget(GONE)
    running.refresh()
    assert [holds(cache, GONE) for cache in caches] == [True, False, False]
    machine("away")
    rr.load(url)
    assert not holds(caches[0], GONE)
    query = "SELECT count(*) FROM ripplerec.entries WHERE model = %s AND about IS NOT NULL"
    assert sql(url, query, name_of(url)) == [(0,)]


@pytest.mark.parametrize("fault", ["refuse", "hang"])
def test_a_live_model_outlasts_an_outage(url, network, fault, monkeypatch):
    live = rr.load(f"{network.url}&connect_timeout=2", live=True)
    lists = live.recommend()
    with monkeypatch.context() as patch:
        patch.setattr(connections, "ANSWER_SECONDS", 0.2)
        getattr(network, fault)()
        with pytest.warns(rr.RipplerecWarning, match="cache until it is back"):
            live.refresh()
        with pytest.raises(rr.StoreError):
            live.update([EVENT])
    assert live.manager.outage and live.recommend().equals(lists)
    rr.fit(LOG, "popular", onto=url)
    network.mend()
    live.refresh()
    assert (live.manager.outage, live.model.name, live.update([EVENT]).events) == (
        None,
        "popular",
        1,
    )


def test_a_replica_starts_in_an_outage_with_all_that_it_had_read(url, network, machine):
    machine("replica")
    before = rr.load(network.url, live=True)
    before.update([EVENT])
    before.retire(3)
    network.refuse()
    with pytest.warns(rr.RipplerecWarning, match="cache until it is back"):
        after = rr.load(network.url, live=True)
    assert after.recommend().equals(before.recommend()) and after.info() == before.info()
    with pytest.raises(rr.StoreError):  # A batch job must not take an old model for the latest.
        rr.load(network.url)
    machine("empty")
    with pytest.raises(rr.StoreError):
        rr.load(network.url, live=True)
    rr.load(url, live=True).restore(3)
    network.mend()
    after.refresh()
    assert (after.manager.outage, after.info()["retired"]) == (None, [])


def test_a_running_replica_fills_a_deleted_cache_again(network, machine):
    cache, before = machine("replica"), rr.load(network.url, live=True)
    shutil.rmtree(cache)
    before.update([EVENT])
    before.refresh()
    before.retire(3)
    network.refuse()
    with pytest.warns(rr.RipplerecWarning, match="cache until it is back"):
        assert rr.load(network.url, live=True).info() == before.info()


def test_a_connection_that_was_cut_while_idle_fails_nothing(url, network):
    live = rr.load(network.url, live=True)
    network.cut()
    assert live.update([EVENT]).events == 1


@pytest.mark.parametrize(
    ("lost", "stays_down", "stored"),
    [("answer", False, 1), ("request", False, 0), ("answer", True, 1)],
)
def test_a_lost_commit_is_acknowledged_only_if_it_is_found(url, network, lost, stays_down, stored):
    live, event = rr.load(network.url, live=True), EVENT | {"event_id": "e"}
    network.lose_commit(lost, network.refuse if stays_down else None)
    if stored and not stays_down:
        assert live.update([event], fresh=True).events == 1
    else:
        with pytest.raises(rr.StoreError, match="may have been stored"):
            live.update([event], fresh=True)
    assert (network.commits_lost, len(rr.logged_events(url))) == (1, stored)
    network.mend()
    assert live.update([event], fresh=True).events == 1 - stored
    assert live.info()["since_fit"]["events"] == 1


def test_a_silent_writer_loses_its_turn_and_a_busy_one_keeps_it(url, network, monkeypatch):
    monkeypatch.setattr(connections, "HOLD_SECONDS", 1)
    store = open_store(network.url)
    with pytest.raises(rr.StoreError), store.writing() as manifest:
        threading.Event().wait(1.3)
        written = store.write([], "popular", 0, None)
        network.hang()
        rr.fit(LOG, "heats", onto=url)
        network.mend()
        store.switch(manifest._replace(generations=[written]))
    assert written.number == 2 and rr.load(url).model.name == "heats"


def test_an_outage_is_never_taken_for_damage(url, network, machine, monkeypatch):
    """A spare generation that cannot be read is dropped, and a fit is not compared with it."""
    rr.fit(LOG, "heats", onto=url)
    machine("second")
    live = rr.load(network.url, live=True)
    download = store_module.PostgresStore._download
    monkeypatch.setattr(
        store_module.PostgresStore, "_download", lambda *a: (network.cut(), download(*a))
    )
    with pytest.raises(rr.StoreError):
        live.forget(GONE)
    monkeypatch.undo()
    machine("second")
    live.forget(GONE)
    rr.rollback(url)
    assert (model := rr.load(url)).model.name == "probs" and GONE not in model.data.users.ids


def test_replicas_follow_a_restored_database(own_url, tmp_path):
    def run(program, *arguments):
        command = [servers.postgres_programs() / program, "-d", own_url.partition("?")[0]]
        subprocess.run([*command, *arguments], check=True)

    live = rr.load(own_url, live=True)
    live.update([{"user": "kept", "item": 3}])
    run("pg_dump", "--format=custom", f"--file={tmp_path / 'dump'}")
    live.update([{"user": "lost", "item": 3}])
    run("pg_restore", "--clean", tmp_path / "dump")
    # The log's end is now past where it was, so that alone shows nothing.
    rr.load(own_url, live=True).update([{"user": "later", "item": 3}])
    live.refresh()
    assert live.data.users.ids[60:].to_list() == ["kept", "later"]
    assert not holds(tmp_path / "machines", '"lost"')


def test_the_tables_are_migrated_whole_and_newer_ones_refused(own_url, monkeypatch):
    live, steps = rr.load(own_url, live=True), schema.MIGRATIONS
    step = "ALTER TABLE ripplerec.models ADD note text"
    with monkeypatch.context() as patch:
        patch.setattr(schema, "MIGRATIONS", [*steps, step, "SELECT 1 / 0"])
        with pytest.raises(rr.StoreError, match="division by zero"):
            rr.load(own_url)
        patch.setattr(schema, "MIGRATIONS", [*steps, step])
        assert rr.load(own_url).model.name == "probs"
    assert sql(own_url, "SELECT number, note FROM ripplerec.version, ripplerec.models") == [
        (len(steps) + 1, None)
    ]
    for action in (rr.load, rr.fit(LOG, "popular").save, lambda _: live.retire(3)):
        with pytest.raises(rr.ModelFileError, match="newer release"):
            action(own_url)


def test_first_saves_may_race_to_make_the_tables(postgres_server, machine, tmp_path):
    rr.fit(LOG, "popular", onto=tmp_path / "m")
    database = new_database(postgres_server)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(partial(rr.copy, tmp_path / "m"), [f"{database}?model={n}" for n in "abc"]))
    assert sql(database, "SELECT count(manifest) FROM ripplerec.models") == [(3,)]


def test_a_dropped_model_leaves_no_row_and_no_cache(url, tmp_path):
    (live := rr.load(url, live=True)).update([EVENT])
    sql(url, "DELETE FROM ripplerec.models WHERE name = %s", name_of(url))
    with pytest.warns(match="no saved model"), pytest.raises(rr.StoreError):
        live.retire(3)
    for table in ("chunks", "entries", "logs"):
        assert not sql(url, f"SELECT FROM ripplerec.{table} WHERE model = %s", name_of(url))
    assert not holds(tmp_path / "machines", GONE)


def test_a_role_that_may_only_read_can_load_and_copy(own_url, tmp_path):
    role = f"reader_{own_url.partition('?')[0][-9:]}"
    sql(own_url, f"CREATE ROLE {role} LOGIN PASSWORD '{PASSWORD}' IN ROLE pg_read_all_data")
    rr.copy(reader := own_url.replace("//shop:", f"//{role}:"), tmp_path / "copy")
    with pytest.raises(rr.StoreError, match="permission denied"):
        rr.load(reader, live=True).retire(3)


def test_a_fit_that_could_not_be_saved_stops_before_training(own_url, postgres_server, monkeypatch):
    monkeypatch.setattr(rr.ProbS, "fit", lambda *_: pytest.fail("It trained."))
    role = f"reader_{own_url.partition('?')[0][-9:]}"
    sql(own_url, f"CREATE ROLE {role} LOGIN PASSWORD '{PASSWORD}' IN ROLE pg_read_all_data")
    with pytest.raises(rr.StoreError, match="permission denied"):
        rr.load(own_url.replace("//shop:", f"//{role}:"), live=True).refit()
    for url in (own_url, f"{own_url}2", f"{new_database(postgres_server)}?model=shop"):
        with pytest.raises(rr.StoreError, match="permission denied"):
            rr.fit(LOG, "probs", onto=url.replace("//shop:", f"//{role}:"))
    with pytest.raises(rr.StoreError, match="read-only"):
        rr.fit(LOG, "probs", onto=f"{own_url}2&options=-c%20default_transaction_read_only%3Don")


def test_a_commit_is_durable_whatever_the_databases_default(own_url):
    database = own_url.partition("?")[0][-9:]
    sql(own_url, f"ALTER DATABASE {database} SET synchronous_commit = off")
    store = open_store(f"{own_url}&application_name=new")
    assert store._db.run("SHOW synchronous_commit") == [("on",)]


def test_a_folder_needs_no_driver(tmp_path):
    rr.fit(LOG, "popular", onto=tmp_path / "m")
    script = (
        "import sys, ripplerec as rr; rr.load(sys.argv[1]); assert 'psycopg' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path / "m"], check=True)
