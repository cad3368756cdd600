import pytest

import ripplerec as rr
from ripplerec import cli
from ripplerec.server import limits, service
from ripplerec.server.tokens import Tokens

EVENT = {"user": "u", "item": "P001"}
TOKENS = Tokens("full", "look")
JSON = {"Content-Type": "application/json"}


def verdict(answer):
    return answer.status_code, answer.json().get("field")


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def test_a_token_guards_every_route_but_health(connect):
    client = connect(TOKENS)
    paths = client.get("/openapi.json", headers=bearer("look")).json()["paths"]
    routes = [(method, path) for path, methods in paths.items() for method in methods]
    routes += [("get", path) for path in ("/", "/static/dom.js", "/openapi.json", "/nothing")]
    for method, path in routes:
        for headers in ({}, bearer("ful"), bearer(""), {"Authorization": "Basic !"}):
            status = client.request(method, path, headers=headers).status_code
            assert status == (200 if path == "/health" else 401), path


def test_the_second_token_only_reads(connect, model):
    client = connect(TOKENS)
    client.headers.update(bearer("look"))
    assert client.post("/recommendations", json={"history": ["P001"]}).status_code == 200
    for route in ("POST /events", "POST /items", "POST /users", "DELETE /users/C001"):
        assert verdict(client.request(*route.split(), json=[EVENT])) == (403, "Authorization")
    assert client.put("/retired/P001").status_code == 403
    assert client.delete("/retired/POST").status_code == 403
    assert rr.logged_events(model).is_empty()
    assert client.post("/events", json=[EVENT], headers=bearer("full")).json()["events"] == 1


def test_a_browser_is_asked_for_the_token(connect):
    client = connect(TOKENS)
    refused = client.get("/", headers={"Accept": "text/html"})
    assert refused.headers["WWW-Authenticate"].startswith("Basic")
    assert client.get("/", auth=("", "look")).status_code == 200


@pytest.mark.parametrize("header", ["Forwarded", "X-Forwarded-For", "X-Real-IP", "Via"])
def test_a_forwarded_request_needs_a_token(connect, header):
    forwarded = {header: "127.0.0.1"}
    assert verdict(connect().get("/items", headers=forwarded)) == (403, "Authorization")
    public = forwarded | bearer("look") | {"Host": "recs.example"}
    assert connect(TOKENS).get("/items", headers=public).status_code == 200


def test_another_machine_needs_a_token_whoever_runs_the_app(connect):
    assert verdict(connect(peer="192.0.2.1").get("/items")) == (403, "Authorization")


@pytest.mark.parametrize(
    ("headers", "field"),
    [
        ({"Origin": "http://other.example"}, "Origin"),
        ({"Origin": "http://localhost:3000"}, "Origin"),
        ({"Origin": "null"}, "Origin"),
        ({"Sec-Fetch-Site": "cross-site"}, "Origin"),
        ({"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "document"}, "Origin"),
        ({"Host": "other.example", "Origin": "http://other.example"}, "Host"),
        ({"Host": "127.0.0.1.other.example:8000"}, "Host"),
        ({"Host": "localhost.other.example"}, "Host"),
    ],
)
def test_another_origin_neither_reads_nor_writes(client, model, headers, field):
    for route in ("GET /items", "GET /health", "POST /events", "OPTIONS /events"):
        answer = client.request(*route.split(), json=[EVENT], headers=headers)
        assert verdict(answer) == (403, field)
        assert "Access-Control-Allow-Origin" not in answer.headers
    assert rr.logged_events(model).is_empty()


def test_the_servers_own_page_and_links_to_it_pass(client):
    for host in ("localhost:8000", "127.0.0.1", "[::1]:8000"):
        assert client.get("/items", headers={"Host": host, "Origin": f"http://{host}"}).is_success
    link = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
    assert client.get("/", headers=link).is_success


def test_errors_name_the_field(client):
    for route, body, expected in [
        ("GET /users/u/recommendations?k=ten", None, (422, "k")),
        ("GET /users/u/recommendations?novelty=nan", None, (422, "novelty")),
        ("GET /users/u/recommendations?noveltty=1", None, (422, "noveltty")),
        ("GET /users/u/recommendations?where=colour=1", None, (422, "where")),
        ("GET /users/u/recommendations?columns=colour", None, (422, "columns")),
        ("GET /users/u/recommendations?max_per=colour=1", None, (422, "max_per")),
        ("GET /items/gone/similar", None, (404, "item")),
        ("GET /static/..%2Fapp.py", None, (404, "url")),
        ("GET /events", None, (405, "method")),
        ("POST /explanations", {"item": "gone"}, (404, "item")),
        ("POST /recommendations", {"history": "sales.csv"}, (422, "history")),
        ("POST /recommendations", {"history": ["P001", None]}, (422, "history[1]")),
        ("POST /scores", {"pairs": [{"user": "u"}]}, (422, "pairs[0].item")),
        ("POST /events", "sales.csv", (422, "body")),
        ("POST /events", [EVENT, {"item": "P001"}], (422, "[1].user")),
        ("POST /events", [EVENT | {"user": " "}], (422, "[0].user")),
        ("POST /events", [EVENT | {"type": "stare"}], (422, "[0].type")),
        ("POST /events", [EVENT | {"rating": {}}], (422, "[0].rating")),
        ("POST /items", [{"item": "P001", "price": "dear"}], (422, "[0].price")),
    ]:
        assert verdict(client.request(*route.split(), json=body)) == expected, (route, body)


def test_a_body_must_be_json(client):
    for text, field in [
        (b"[{", "body"),
        (b'[{"user": "\\ud800", "item": "P001"}]', "[0].user"),
        (b'[{"user": "u", "item": "P001", "rating": NaN}]', "[0].rating"),
    ]:
        assert verdict(client.post("/events", content=text, headers=JSON)) == (422, field)
    assert verdict(client.post("/events", content=b"[" * 10**5, headers=JSON)) == (400, "body")
    as_form = client.post("/events", content=b"[]", headers={"Content-Type": "text/plain"})
    assert verdict(as_form) == (422, "body")


def test_a_filter_reaches_only_item_attributes(client, tmp_path):
    (secret := tmp_path / "secret.csv").write_text("item\nP001\n")
    for where in (f"item IN (SELECT item FROM read_csv('{secret}'))", "region = 'North'"):
        assert verdict(client.post("/recommendations", json={"where": where})) == (422, "where")


@pytest.mark.parametrize(
    ("route", "body", "most", "field"),
    [
        ("/recommendations", lambda n: {"k": n}, limits.MAX_K, "k"),
        ("/recommendations", lambda n: {"history": ["P001"] * n}, limits.MAX_IDS, "history"),
        ("/recommendations", lambda n: {"user": "u" * n}, limits.MAX_ID_LENGTH, "user"),
        ("/recommendations/batch", lambda n: {"users": [1] * n}, limits.MAX_USERS, "users"),
        ("/recommendations/batch", lambda n: {"users": [1] * n, "k": 1000}, 100, "users"),
        ("/scores", lambda n: {"pairs": [EVENT] * n}, limits.MAX_ROWS, "pairs"),
        ("/events", lambda n: [EVENT] * n, limits.MAX_ROWS, "body"),
        ("/events", lambda n: [EVENT | {f"f{i}": 1} for i in range(2, n)], 100, "body"),
    ],
)
def test_a_limit_admits_its_own_value_and_no_more(client, route, body, most, field):
    assert client.post(route, json=body(most)).status_code == 200
    assert verdict(client.post(route, json=body(most + 1))) == (422, field)


def test_a_large_body_or_url_is_refused(client):
    body = b"[" + b" " * limits.MAX_BODY_BYTES + b"]"
    assert verdict(client.post("/events", content=body, headers=JSON)) == (413, "body")
    assert verdict(client.post("/events", content=iter([body]), headers=JSON)) == (413, "body")
    assert verdict(client.get("/items?q=" + "a" * limits.MAX_URL_BYTES)) == (414, "url")


def test_a_full_queue_refuses_work_but_not_health(client, monkeypatch):
    monkeypatch.setattr(service, "MAX_WAITING", 0)
    answer = client.post("/events", json=[EVENT])
    assert (answer.status_code, answer.headers["Retry-After"]) == (503, "1")
    assert client.get("/users/C001/recommendations").status_code == 503
    assert client.get("/health").is_success


def test_an_event_is_not_acknowledged_without_its_log(client, model):
    (model / "log.sqlite").rename(model / "moved.sqlite")
    answer = client.post("/events", json=[EVENT])
    assert answer.status_code == 503
    assert str(model) not in answer.text


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (["--host", "0.0.0.0"], "needs a token"),
        (["--host", ""], "needs a token"),
        (["--token", "same", "--read-token", "same"], "must differ"),
        (["--token", "two words"], "no spaces"),
        ([], "no saved model"),
        (["--workers", "2"], "no saved model"),
    ],
)
def test_the_command_refuses_in_one_line(tmp_path, capsys, monkeypatch, flags, complaint):
    monkeypatch.delenv("RIPPLEREC_TOKEN", raising=False)
    # With no model there, nothing could start listening even if a check were missing.
    assert cli.run(["serve", str(tmp_path / "none"), *flags]) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert complaint in line
