"""Shelves, pages and rules over HTTP."""

import asyncio

import httpx
import pytest

import ripplerec as rr
from ripplerec.server.app import create_app
from ripplerec.server.tokens import Tokens

RULES = """\
[shelves]
for_you = { k = 5, where = "price < 40", pin = ["P200"] }
hot = { source = "trending", k = 3 }
due = { source = "again" }
alike = { source = "similar", k = 4, explain = true }

[pages]
home = ["for_you", "hot", "due"]
product = ["alike", "for_you"]

[experiments.personal]
shelf = "for_you"
variants = { control = { source = "popular" }, model = {} }
"""
WEIGHTS = [{}, {"basket_weight": 0}]


@pytest.fixture
def client(client):
    client.put("/shelves", json={"text": RULES}).raise_for_status()
    return client


def ids(answer):
    return [row["item"] for row in answer["items"]]


def rows(page):
    return [(s["name"], s["variant"], item) for s in page["shelves"] for item in ids(s)]


def test_a_page_is_pythons_and_each_shelf_has_its_own_request_id(client, model):
    asked = {"user": "C003", "item": "P020", "history": ["P021", "gone"], "columns": ["price"]}
    page = client.post("/pages/product", json=asked).json()
    wanted = rr.load(model).page("product", "C003", item="P020", history=["P021"])
    assert rows(page) == wanted["shelf", "variant", "item"].rows()
    alike, for_you = page["shelves"]
    assert page["unknown"] == ["gone"] and alike["request_id"] != for_you["request_id"]
    assert alike["items"][0]["reason"].startswith("Related to ")
    assert for_you["items"][0].items() >= {"item": "P200", "rule": "pin"}.items()
    assert for_you["items"][0]["price"] < 40 and for_you["experiment"] == "personal"


def test_requests_that_arrive_together_get_what_they_would_alone(client, model):
    people = [{"user": f"C{n:03}"} for n in range(1, 9)] + [
        {},
        {"session": "s1"},
        {"user": "new", "session": "s2"},
        {"user": "C001", "history": ["P021"]},
        {"user": "C002", "exclude": ["P200"], "item": "P020"},
    ]

    async def together():
        transport = httpx.ASGITransport(create_app(model), client=("127.0.0.1", 1))
        async with httpx.AsyncClient(transport=transport, base_url="http://localhost") as other:
            bodies = [*people, {"variants": {"personal": "none"}}]
            return await asyncio.gather(*(other.post("/pages/home", json=b) for b in bodies))

    *answers, refused = asyncio.run(together())
    shop = rr.load(model)
    for person, answer in zip(people, answers, strict=True):
        assert rows(answer.json()) == shop.page("home", **person)["shelf", "variant", "item"].rows()
    assert (refused.status_code, refused.json()["field"]) == (422, "variants")


def test_a_request_may_weigh_its_basket(client, model):
    asked = {"user": "C003", "history": ["P100"], "variants": {"personal": "model"}}
    options = {"history": ["P100"], "where": "price < 40", "pin": "P200"}
    found = [ids(client.post("/shelves/for_you", json=asked | w).json()) for w in WEIGHTS]
    wanted = [rr.load(model).recommend("C003", 5, **options, **w)["item"] for w in WEIGHTS]
    assert found == [*map(list, wanted)] and found[0] != found[1]


def test_a_visitor_with_no_id_and_a_chosen_variant_are_in_no_experiment(client):
    nobody = client.post("/shelves/for_you").json()
    assert (nobody["variant"], nobody["experiment"], len(nobody["items"])) == (None, None, 5)
    assert nobody["request_id"]
    chosen = client.post("/shelves/for_you", json={"variants": {"personal": "model"}}).json()
    assert (chosen["variant"], chosen["request_id"]) == ("model", None)


def test_rules_from_another_process_reach_the_next_request(client, model, tmp_path):
    (tmp_path / "rules.toml").write_text(RULES.replace("k = 3", "k = 7"))
    rr.load(model, live=True).configure(tmp_path / "rules.toml")
    assert len(client.post("/shelves/hot", json={}).json()["items"]) == 7
    stored = client.get("/shelves").json()
    assert stored["shelves"]["due"] == {"source": "again", "k": 10}
    assert stored["experiments"]["personal"]["shares"] == {"control": 0.5, "model": 0.5}


def test_posted_events_move_trending_at_once(client, model):
    client.post("/events", json=[{"session": n, "item": "P100", "type": "view"} for n in range(40)])
    assert ids(client.get("/trending?k=1").json()) == ["P100"]
    assert ids(client.post("/shelves/hot", json={}).json())[0] == "P100"
    due = rr.load(model).again(k=1).row(0, named=True)
    assert ids(client.get(f"/users/{due['user']}/again?k=1").json()) == [due["item"]]


def test_rules_in_a_url_and_in_a_body(client, model):
    rules = {"boost": {"price >= 20": 2}, "pin": ["P200"], "promote": {"brand = 'Ember'": 0.3}}
    wanted = rr.load(model).recommend("C003", explain=True, **rules)["item", "rule", "reason"]
    in_url = {"boost": "price >= 20=2", "pin": "P200", "promote": "brand = 'Ember'=0.3"}
    for answer in [
        client.get("/users/C003/recommendations", params=in_url | {"explain": True}),
        client.post("/recommendations", json=rules | {"user": "C003", "explain": True}),
    ]:
        found = [(row["item"], row["rule"], row["reason"]) for row in answer.json()["items"]]
        assert found == wanted.rows()


@pytest.mark.parametrize(
    ("method", "path", "body", "status", "field", "message"),
    [
        ("POST", "/shelves/for_me", {}, 404, "name", "Did you mean 'for_you'"),
        ("POST", "/pages/hot", {}, 404, "name", "no page 'hot'"),
        ("POST", "/pages/product", {}, 422, "item", "Give the item"),
        ("POST", "/pages/home", {"k": 3}, 422, "k", "not permitted"),
        ("POST", "/pages/home", {"columns": ["cost"]}, 422, "columns", "no attribute 'cost'"),
        ("PUT", "/shelves", {"text": "\n[shelves.a]\nk = 0"}, 422, "text", "line 3"),
        ("POST", "/recommendations", {"boost": {"cost > 1": 2}}, 422, "boost", "names 'cost'"),
        ("POST", "/recommendations", {"promote": {"1=1": 1, "2=2": 1}}, 422, "promote", "add up"),
    ],
)
def test_a_refusal_names_its_field(client, method, path, body, status, field, message):
    answer = client.request(method, path, json=body)
    assert (answer.status_code, answer.json()["field"]) == (status, field)
    assert message in answer.json()["error"]


def test_rules_may_be_put_as_a_windows_editor_saved_them(client):
    answer = client.put("/shelves", json={"text": "\ufeff" + RULES.replace("\n", "\r\n")})
    assert answer.json()["text"] == RULES


def test_a_read_token_gets_pages_but_cannot_change_them(client, connect):
    reader, headers = connect(Tokens("full", "reader")), {"Authorization": "Bearer reader"}
    assert reader.post("/pages/home", json={}, headers=headers).status_code == 200
    assert reader.put("/shelves", json={"text": ""}, headers=headers).status_code == 403
    assert reader.post("/pages/home", json={}).status_code == 401
