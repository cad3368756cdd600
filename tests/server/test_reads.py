import asyncio
from urllib.parse import quote

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

import ripplerec as rr
from ripplerec.server import batching, shortcut

ODD = "a/b %?#é\n&="


@pytest.fixture
def library(model):
    return rr.load(model)


def rows(table):
    return table.drop("user", "source", strict=False).to_dicts()


def listed(response):
    """An answer without its request ids, which differ every time."""
    answer = response.json()
    assert all(each.pop("request_id") for each in answer.get("lists", [answer]))
    return answer


@pytest.mark.parametrize("user", ["C003", "nobody"])
def test_a_users_list_is_the_librarys_by_the_route_and_by_the_shortcut(client, library, user):
    expected = {"items": rows(library.recommend(user, k=7))}
    assert listed(client.get(f"/users/{user}/recommendations?k=7&exclude=POST")) == expected
    for _ in range(40):  # enough for the model to prove quick
        assert listed(client.get(f"/users/{user}/recommendations?k=7")) == expected


def test_requests_that_share_a_call_each_get_their_own_list(client, library, monkeypatch):
    records, sizes = shortcut.user_records, []

    def counted(snapshot, recipients, *options):
        sizes.append(len(recipients.rows))
        return records(snapshot, recipients, *options)

    async def ask_together():
        transport = httpx.ASGITransport(client.app)
        async with httpx.AsyncClient(transport=transport, base_url="http://localhost") as many:
            urls = (f"/users/{user}/recommendations?k={k}" for user, k in asked)
            return await asyncio.gather(*map(many.get, urls))

    monkeypatch.setattr(shortcut, "user_records", counted)
    asked = [(user, k) for user in ["C001", "new", "C002", "C001", "C077"] * 8 for k in (3, 5)]
    for (user, k), answer in zip(asked, client.portal.call(ask_together), strict=True):
        assert listed(answer) == {"items": rows(library.recommend(user, k))}
    assert max(sizes) == batching.MAX_BATCH


@pytest.mark.parametrize(
    "options",
    [
        {"repeats": True},
        {"k": 500},
        {"explain": True, "novelty": 0.5, "variety": 0.4},
        {"where": "price < 15 AND brand = 'Acorn'", "columns": ["price", "brand"]},
        {"only": ["P001", "P002", "P100"], "exclude": ["P002"]},
        {"max_per": {"category": 1, "brand": 2}},
    ],
)
def test_filters_and_dials_work_as_in_python(client, library, options):
    expected = rows(library.recommend("C003", **options))
    assert expected != rows(library.recommend("C003"))
    assert listed(client.post("/recommendations", json={"user": "C003", **options})) == {
        "items": expected
    }
    caps = [f"{name}={cap}" for name, cap in options.get("max_per", {}).items()]
    in_url = client.get("/users/C003/recommendations", params=options | {"max_per": caps})
    assert listed(in_url) == {"items": expected}
    batch = client.post("/recommendations/batch", json={"users": ["C003"], **options})
    assert listed(batch) == {"lists": [{"user": "C003", "items": expected}]}


def test_a_history_names_its_unknown_items_and_logs_nothing(client, library, model):
    asked = {"history": ["P001", "gone", 7], "dislikes": ["P002"], "exclude": ["gone"]}
    assert listed(client.post("/recommendations", json=asked)) == {
        "items": rows(library.recommend(history="P001", dislikes="P002")),
        "unknown": ["gone", 7],
    }
    assert rr.logged_events(model).is_empty()


def test_an_empty_request_is_a_stranger_and_not_everyone(client):
    items = client.post("/recommendations", json={}).json()["items"]
    assert [item["fallback"] for item in items] == [True] * 10


def test_a_batch_keeps_its_order_and_leaves_out_pairs(client, library):
    first, *rest = library.recommend("C009", k=4)["item"]
    users, sent = ["C009", "new", "C001", "C009"], [{"user": "C009", "item": first}]
    asked = {"users": users, "k": 3, "exclude_pairs": sent}
    lists = client.post("/recommendations/batch", json=asked).json()["lists"]
    assert [entry["user"] for entry in lists] == users
    assert [item["item"] for item in lists[3]["items"]] == rest
    assert lists[2]["items"] == rows(library.recommend("C001", k=3))


@pytest.mark.parametrize("by", ["auto", "users", "basket", "attributes", "model"])
def test_similar_takes_an_id_with_any_characters(client, library, by):
    answer = client.get(f"/items/{quote(ODD, safe='')}/similar?k=4&by={by}")
    assert listed(answer) == {"items": rows(library.similar(ODD, 4, by=by))}


def test_scores_and_explanations_are_the_librarys(client, library):
    pairs = [("C003", "P020"), ("new", "P020"), ("C003", "gone")]
    asked = {"pairs": [{"user": user, "item": item} for user, item in pairs]}
    assert client.post("/scores", json=asked).json() == {"scores": library.score(pairs).to_dicts()}

    item = library.recommend("C003")["item"][0]
    found = client.post("/explanations", json={"user": "C003", "item": item}).json()
    expected = library.explain("C003", item)
    assert found["parts"] == expected.parts.to_dicts()
    assert found["paths"] == [list(path) for path in expected.paths] != []


def test_an_explanation_with_a_lists_options_has_its_score(client):
    asked = {"user": "C003", "history": ["P215"], "basket_weight": 0.8, "novelty": 0.5, "k": 3}
    for row in client.post("/recommendations", json=asked | {"explain": True}).json()["items"]:
        found = client.post("/explanations", json=asked | {"item": row["item"]}).json()
        assert (found["score"], found["reason"]) == (
            pytest.approx(row["score"], 1e-4),
            row["reason"],
        )


def test_search_wants_every_word_and_takes_none_for_a_pattern(client):
    def names(text):
        return [item["name"] for item in client.get("/items", params={"q": text}).json()["items"]]

    assert names("TEAPOT acorn") == ["Acorn teapot"]
    assert names("p001") == ["Acorn espresso beans"]
    assert names(".*") == names("postage") == []  # It is retired.
    everything = client.get("/items?k=1000").json()
    popularity = [item["users"] for item in everything["items"]]
    assert popularity == sorted(popularity, reverse=True)
    assert everything["total"] == 240
    assert client.get("/users?q=c01&k=2").json() == {
        "users": [{"user": "C010"}, {"user": "C011"}],
        "total": 10,
    }


def test_health_and_metrics_tell_the_generation_and_the_traffic(client, library):
    health = client.get("/health").json()
    assert 0 <= health.pop("age_seconds") < 3600
    assert health == {"status": "ok", "model": "hybrids", "generation": 1}

    for user in ("C001", "C002"):
        client.get(f"/users/{user}/recommendations")
    client.get("/users/C001/recommendations?k=0")
    text = client.get("/metrics").text
    samples = {
        (sample.name, *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }
    assert samples["ripplerec_requests_total", "recommend_for_user", "200"] == 2
    assert samples["ripplerec_requests_total", "recommend_for_user", "422"] == 1
    assert samples["ripplerec_request_seconds_count", "recommend_for_user"] == 3
    assert samples["ripplerec_model_events",] == library.info()["events"]
    assert "C001" not in text


def test_a_whole_id_may_end_in_point_zero(model, connect):
    log = [{"user": n % 5, "item": n % 7} for n in range(30)]
    rr.fit(log, "probs", onto=model, force=True)
    client = connect()
    assert client.get("/users/1.0/history").json()["total"] == 6
    assert listed(client.get("/items/2.0/similar")) == listed(client.get("/items/2/similar"))
