"""A user's history over HTTP."""


def test_it_says_which_items_were_only_browsed(client):
    events = [("P001", "view"), ("P002", "view"), ("P002", "purchase"), ("P003", "cart")]
    client.post("/events", json=[{"user": "u", "item": i, "type": kind} for i, kind in events])
    history = client.get("/users/u/history").json()
    marks = zip(history["items"], history["browsed"], strict=True)
    assert {row["item"] for row, browsed in marks if browsed} == {"P001", "P003"}
