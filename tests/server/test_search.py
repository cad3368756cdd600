import pytest

import ripplerec as rr


@pytest.mark.parametrize(
    "asked",
    [
        {},
        {"user": "C001", "where": "price < 30", "columns": "price"},
        {"history": "P152", "offset": 3},
        {"history": ["P152", "P157"], "user": "C002", "exclude": "P001"},
    ],
)
def test_the_route_gives_the_librarys_results_and_their_count(client, model, asked):
    shop, answer = rr.load(model), client.get("/search", params={"q": "acron", **asked}).json()
    assert answer["items"] == shop.search("acron", **asked).to_dicts() != []
    assert answer["request_id"]
    assert answer["total"] == len(shop.search("acron", k=1000, **asked | {"offset": 0}))


def test_a_posted_item_is_found_at_once(client):
    assert client.get("/search?q=quince").json()["total"] == 0
    client.post("/items", json=[{"item": "Q1", "name": "Quince jam"}])
    answer = client.get("/search?q=quince&history=gone").json()
    assert ([row["item"] for row in answer["items"]], answer["unknown"]) == (["Q1"], ["gone"])


@pytest.mark.parametrize("field", ["offset=-1", "pin=P001", "where=price <", "q=" + "a" * 1001])
def test_a_bad_field_is_named(client, field):
    answer = client.get(f"/search?{field}")
    assert (answer.status_code, answer.json()["field"]) == (422, field.partition("=")[0])


def test_users_are_found_whatever_the_accents(client):
    users = ["José María", "JOSÉ", "jose", "Łukasz", "O'Neill"]
    client.post("/events", json=[{"user": user, "item": "P001"} for user in users])

    def found(text):
        return [row["user"] for row in client.get("/users", params={"q": text}).json()["users"]]

    assert found("jose") == ["jose", "JOSÉ", "José María"]
    assert found("JOSÉ") == ["JOSÉ", "jose", "José María"]
    assert found("maria jose\u0301") == ["José María"]
    assert found("luk") + found("o’neill") == users[3:]
    client.delete("/users/JOSÉ")
    assert found("josé") == ["jose", "José María"]


@pytest.mark.parametrize("path", ["/items", "/users", "/users/C001/history"])
def test_every_row_can_be_reached_by_pages(client, path):
    key = "users" if path == "/users" else "items"
    whole = client.get(path, params={"k": 1000}).json()
    size = whole["total"] // 3 + 1
    pages = [client.get(path, params={"k": size, "offset": n * size}).json() for n in range(4)]
    assert [row for page in pages for row in page[key]] == whole[key] != []
    assert {page["total"] for page in pages} == {len(whole[key])}
