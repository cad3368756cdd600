"""Several servers of one model in PostgreSQL."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from fastapi.testclient import TestClient

import ripplerec as rr
from ripplerec.server import service
from ripplerec.server.app import create_app
from ripplerec.server.replica import POSITION
from ripplerec.store.postgres import connections, store
from tests.servers import PASSWORD, Network
from tests.stores import sql

pytestmark = pytest.mark.filterwarnings("ignore:.*cache until it is back")

LISTS = "/users/C001/recommendations", "/users/C001/recommendations?variety=0.3"
EVENTS = [{"user": "new", "item": "P001", "event_id": "e"}]


@pytest.fixture
def url(pristine, new_url):
    rr.copy(pristine, url := new_url())
    return url


@pytest.fixture
def start(machine):
    with ExitStack() as stack:

        def start(url, name):
            machine(name)
            client = TestClient(create_app(url), "http://localhost", client=("127.0.0.1", 1))
            return stack.enter_context(client)

        yield start


def n_new_events(client, **headers):
    return client.get("/info", headers=headers).json()["since_fit"]["events"]


def test_replicas_take_in_each_others_writes_and_a_new_fit(url, start, shop, eventually):
    replicas = start(url, "a"), start(url, "b")
    assert replicas[0].post("/events", json=EVENTS).json()["events"] == 1
    assert replicas[1].post("/events", json=EVENTS).json()["duplicates"] == 1
    replicas[0].put("/retired/P002")
    eventually(lambda: "P002" in replicas[1].get("/info").json()["retired"])
    rr.fit(shop, "popular", onto=url)
    eventually(lambda: {r.get("/health").json()["model"] for r in replicas} == {"popular"})
    assert replicas[0].get(LISTS[0]).json()["items"] == replicas[1].get(LISTS[0]).json()["items"]


def test_writes_arrive_while_a_new_fit_is_loading(url, start, eventually, monkeypatch):
    client, loading, done = start(url, "a"), threading.Event(), threading.Event()
    manager = client.app.state.service.recommender.manager
    monkeypatch.setattr(manager, "_reload", lambda: (loading.set(), done.wait(60)))
    try:
        (writer := rr.load(url, live=True)).refit()
        assert loading.wait(60)
        writer.update(EVENTS)
        eventually(lambda: n_new_events(client) == 1, 20)
    finally:
        done.set()


def test_a_client_can_read_its_own_write_anywhere(url, start, monkeypatch):
    monkeypatch.setattr(service, "WATCH_SECONDS", 3600)
    writer, reader = start(url, "a"), start(url, "b")
    position = writer.post("/events", json=EVENTS).headers[POSITION]
    assert (n_new_events(writer), n_new_events(reader)) == (1, 0)
    assert n_new_events(reader, **{POSITION: position}) == 1
    assert n_new_events(reader, **{POSITION: str(2**62)}) == 1
    assert reader.get(LISTS[0], headers={POSITION: "soon"}).json()["field"] == POSITION


def test_a_folder_takes_the_same_header(client):
    assert n_new_events(client, **{POSITION: client.post("/events", json=EVENTS).headers[POSITION]})


@pytest.mark.parametrize("fault", ["refuse", "hang"])
def test_lists_go_on_while_the_database_is_down(url, start, eventually, fault, monkeypatch):
    monkeypatch.setattr(connections, "ANSWER_SECONDS", 1)
    with Network(url) as network, ThreadPoolExecutor(8) as pool:
        client = start(network.url, "a")
        before = [client.get(route).json()["items"] for route in LISTS]
        getattr(network, fault)()
        ahead = [
            pool.submit(client.get, LISTS[1], headers={POSITION: str(2**62)}) for _ in range(8)
        ]
        assert [client.get(route).json()["items"] for route in LISTS] == before
        eventually(lambda: client.get("/health").json()["database"] == "down")
        health, refused = client.get("/health"), client.post("/events", json=EVENTS)
        assert (health.status_code, health.json()["status"]) == (200, "degraded")
        assert (refused.status_code, refused.headers["Retry-After"]) == (503, "1")
        assert {answer.result().status_code for answer in ahead} == {503}
        assert "ripplerec_model_degraded 1" in client.get("/metrics").text
        assert "Cannot use" in (info := client.get("/info").text) and PASSWORD not in info
        assert [client.get(route).json()["items"] for route in LISTS] == before
        network.mend()
        eventually(lambda: client.get("/health").json()["status"] == "ok")
        eventually(lambda: client.post("/events", json=EVENTS).status_code == 200)
        assert n_new_events(client) == 1


def test_health_follows_the_roles_right_to_write(url, start, eventually, monkeypatch):
    monkeypatch.setattr(store, "RIGHTS_SECONDS", 0)
    role = f"role_{url.rpartition('=')[2]}"
    sql(url, f"CREATE ROLE {role} LOGIN PASSWORD '{PASSWORD}' IN ROLE pg_read_all_data")
    client = start(url.replace("//shop:", f"//{role}:"), "a")
    health = client.get("/health").raise_for_status().json()
    assert (health["status"], health["database"]) == ("degraded", "read-only")
    assert client.post("/events", json=EVENTS).status_code == 503
    assert len(client.get(LISTS[0]).json()["items"]) == 10

    sql(url, f"GRANT INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA ripplerec TO {role}")
    eventually(lambda: client.get("/health").json()["status"] == "ok")
    assert client.post("/events", json=EVENTS).status_code == 200
    sql(url, f"REVOKE INSERT ON ripplerec.served FROM {role}")
    eventually(lambda: client.get("/health").json()["status"] == "degraded")
    problem = client.get("/info").json()["problem"]
    assert "lacks INSERT on ripplerec.served" in problem and PASSWORD not in problem


def test_health_tells_of_a_database_that_is_read_only(url, start):
    client = start(f"{url}&options=-c%20default_transaction_read_only%3Don", "a")
    assert client.get("/health").json()["database"] == "read-only"
    assert "ripplerec_model_degraded 1" in client.get("/metrics").text
    assert "it is read-only" in client.get("/info").json()["problem"]


def test_workers_serve_a_url_and_log_no_password(url, running, eventually):
    with running("serve", url, "--workers", 2) as server, server.client() as client:
        position = client.post("/events", json=EVENTS).headers[POSITION]
        assert n_new_events(client, **{POSITION: position}) == 1
        assert "Serving postgresql://" in server.log and PASSWORD not in server.log


def test_workers_start_while_the_database_is_down(url, running):
    with Network(url) as network:
        rr.load(network.url, live=True)
        network.refuse()
        with running("serve", network.url, "--workers", 2) as server, server.client() as client:
            assert client.get("/health").json()["status"] == "degraded"
            assert len(client.get(LISTS[0]).json()["items"]) == 10
