import json
import threading
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pytest

import ripplerec as rr

PAIR = {"user": "u", "item": "P001"}


def listed(client, user, **options):
    answer = client.get(f"/users/{quote(user, safe='')}/recommendations", params=options)
    return [item["item"] for item in answer.json()["items"]]


def send(client, *events):
    answer = client.post("/events", json=events)
    assert answer.status_code == 200, answer.text
    return answer.json()


def test_an_event_changes_the_very_next_list_of_every_server(connect):
    one, other = connect(), connect()
    for _ in range(40):  # long enough to cover both the threads and the event loop
        best = listed(other, "C003")[0]
        assert send(one, {"user": "C003", "item": best})["events"] == 1
        assert best not in listed(other, "C003") + listed(one, "C003")


@pytest.mark.parametrize("user", ["a/b", "x/recommendations", "50% ?#&\né", "17850"])
def test_a_new_user_may_have_any_id(client, model, user):
    send(client, {"user": user, "item": "P001"})
    assert listed(client, user) == rr.load(model).recommend(history="P001")["item"].to_list()
    history = client.get(f"/users/{quote(user, safe='')}/history").json()
    assert [item["item"] for item in history["items"]] == ["P001"]


def test_a_session_gets_lists_then_signs_in_and_is_forgotten(client, model):
    def of_session():
        items = client.get("/sessions/a%2F1/recommendations").json()["items"]
        assert items == client.post("/recommendations", json={"session": "a/1"}).json()["items"]
        return [item["item"] for item in items]

    stranger, history = of_session(), []
    for item in ("P001", "P020"):
        send(client, {"session": "a/1", "item": item})
        history.append(item)
        assert of_session() == rr.load(model).recommend(history=history)["item"].to_list()
    anonymous = of_session()
    send(client, {"session": "a/1", "user": "newcomer"})
    assert listed(client, "newcomer") == of_session() == anonymous != stranger
    assert client.delete("/users/newcomer").json() == {"known": True}
    assert of_session() == stranger and rr.logged_events(model).is_empty()


def test_a_view_is_not_a_purchase(client):
    kinds = {"P001": "view", "P002": "purchase", "P003": "dislike", "P004": "impression"}
    done = send(client, *({"user": "u", "item": i, "type": kind} for i, kind in kinds.items()))
    assert (done["events"], done["set_aside"]) == (3, 1)
    assert {*kinds} & {*listed(client, "u", k=1000)} == {"P001", "P004"}


def test_events_take_the_fields_of_files(client, model):
    send(client, {"user": 7, "item": "P001", "InvoiceDate": "2026-01-02T10:00:00Z", "Quantity": 3})
    send(client, {"user": 7, "item": "P002", "time": 1767348000, "quantity": 2, "basket": "b"})
    assert send(client, {"user": 7, "item": "P003", "quantity": 0})["set_aside"] == 1
    logged = rr.logged_events(model)
    assert logged["quantity"].to_list() == [3, 2]
    assert logged["time"].dt.to_string("%F %H").to_list() == ["2026-01-02 10"] * 2


def test_an_event_id_makes_retries_safe(connect, model):
    clients, event = [connect(), connect()] * 4, {"user": "u", "item": "P001", "event_id": "e1"}
    with ThreadPoolExecutor(8) as pool:
        done = list(pool.map(lambda client: send(client, event, event), clients))
    assert sum(part["events"] for part in done) == 1
    assert sum(part["duplicates"] for part in done) == 15
    for _ in range(2):
        send(clients[0], {"user": "u", "item": "P001"})
    assert len(rr.logged_events(model)) == 3


def test_one_bad_event_refuses_them_all(client, model):
    events = [{"user": "u", "item": "P001"}, {"user": "u", "item": "P002", "time": "teatime"}]
    answer = client.post("/events", json=events)
    assert (answer.status_code, answer.json()["field"]) == (422, "[1].time")
    assert rr.logged_events(model).is_empty()


def test_a_new_item_can_be_found_listed_retired_and_restored(client):
    item = {"item": "n/1", "name": "Zeta kettle", "category": "Tea", "price": 999}
    assert client.post("/items", json=[item]).json()["items"] == 1
    assert client.get("/items?q=zeta").json()["items"][0].items() >= item.items()
    assert listed(client, "C003", where="price > 900") == ["n/1"]
    client.put("/retired/n/1")
    assert listed(client, "C003", where="price > 900") == []
    client.delete("/retired/n%2F1")
    assert listed(client, "C003", where="price > 900") == ["n/1"]


def test_a_new_user_can_be_described(client, model):
    assert client.post("/users", json=[{"user": "new", "age": 33}]).json()["users"] == 1
    assert rr.load(model).data.user_attributes["age"][-1] == 33


def test_a_forgotten_user_is_gone_from_every_server_and_the_log(connect, model):
    one, other = connect(), connect()
    send(one, {"user": "C003", "item": "P001"})
    assert one.delete("/users/C003").json() == {"known": True}
    assert listed(other, "C003") == listed(other, "a stranger")
    assert other.get("/users/C003/history").status_code == 404
    assert other.get("/users?q=C003").json()["total"] == 0
    assert send(other, {"user": "C003", "item": "P002"})["forgotten"] == 1
    assert rr.logged_events(model).is_empty()


def test_logged_events_count_once_through_refits_and_replacements(client, model, shop):
    def events():
        return client.get("/info").json()["events"]

    before = events()
    send(client, {"user": "u", "item": "P001"})
    rr.load(model, live=True).refit()
    assert events() == before + 1
    rr.fit(shop, "probs", onto=model)
    assert events() == rr.load(model).info()["events"] == before + 1
    assert client.get("/health").json().items() >= {"model": "probs", "generation": 3}.items()


@pytest.mark.filterwarnings("ignore:Keeping the model in use")
def test_a_broken_model_leaves_the_old_one_serving(client, model, shop, eventually):
    before, manifest = listed(client, "C003"), json.loads((model / "manifest.json").read_text())
    manifest["generations"][0]["number"] = 9
    (model / "next.json").write_text(json.dumps(manifest))
    (model / "next.json").replace(model / "manifest.json")
    eventually(lambda: client.get("/health").json()["status"] == "stale")
    assert "damaged" in client.get("/info").json()["problem"]
    assert listed(client, "C003") == before
    assert send(client, {"user": "u", "item": "P001"})["events"] == 1

    rr.fit(shop, "probs", onto=model, force=True)
    eventually(lambda: client.get("/health").json()["status"] == "ok")
    assert client.get("/users/u/history").json()["total"] == 1


@pytest.mark.parametrize(
    ("method", "route", "body"),
    [("update", "/events", [PAIR]), ("score", "/scores", {"pairs": [PAIR]})],
)
def test_stuck_work_holds_up_nothing_else(client, monkeypatch, method, route, body):
    recommender = client.app.state.service.recommender
    stuck, freed = threading.Event(), threading.Event()
    real = getattr(recommender, method)

    def slow(*arguments, **options):
        stuck.set()
        assert freed.wait(30)
        return real(*arguments, **options)

    monkeypatch.setattr(recommender, method, slow)
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(client.post, route, json=body)
        assert stuck.wait(30)
        assert client.get("/health").status_code == 200
        assert len(listed(client, "C003")) == 10
        assert not waiting.done()
        freed.set()
        assert waiting.result().status_code == 200


def test_one_batch_may_mix_plain_names_with_the_logs_own(client, model):
    own = {"user": "a", "item": "P001", "InvoiceDate": "2026-01-02T10:00:00Z", "Quantity": 3}
    send(client, own, {"user": "b", "item": "P002", "time": 1767348000, "quantity": 2})
    logged = rr.logged_events(model)
    assert logged["quantity"].to_list() == [3, 2] and logged["time"].n_unique() == 1
