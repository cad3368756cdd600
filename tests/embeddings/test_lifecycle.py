"""Text embeddings through fits, updates, and machines without the encoder."""

import shutil

import numpy as np
import polars as pl
import pytest
from fastapi.testclient import TestClient

import ripplerec as rr
from ripplerec.cli import run
from ripplerec.data.entities import without_entities
from ripplerec.data.texts import item_texts
from ripplerec.io import encoder
from ripplerec.server.app import create_app
from ripplerec.splitting.strategies import time_split
from tests.embeddings.conftest import KINDS
from tests.encoders import tiny_encoder, word_table

TABLE = word_table(KINDS)
COUCH = [{"item": "NEW", "title": "couch"}]


def vector(shop, item):
    return shop.data.text_embeddings.take(shop.data.items.index([item]))[0]


def means(shop, item, word):
    return vector(shop, item) == pytest.approx(TABLE[word] / np.linalg.norm(TABLE[word]), abs=1e-6)


def move_away(folder):
    encoder._installed.cache_clear()
    return shutil.move(folder, folder.with_name("elsewhere"))


@pytest.fixture
def path(tmp_path, sales, products, folder):
    rr.fit(rr.read(sales, items=products), "hybrids", embed=folder, onto=tmp_path / "model")
    return tmp_path / "model"


def test_an_item_s_text_is_its_name_and_text_columns(sales):
    items = {
        "item": ["P000", "P001"],
        "title": ["Salt &amp; pepper", None],
        "description": ["<p>Fine &amp; <b>dry</b></p><style>p {}</style>", None],
        "colour": ["red", "blue"],
    }
    data = rr.read(sales, items=items)
    assert item_texts(data).head(2).to_list() == ["Salt & pepper. Fine & dry", None]


def test_private_text_is_embedded_only_once_it_is_public(sales, products, folder, embedded):
    items = products.with_columns(buyer_notes=pl.lit("dump the stock"))
    reading = {"items": items, "attribute_types": {"buyer_notes": "text"}}
    shop = rr.fit(rr.read(sales, **reading), "probs", embed=folder)
    shop.update(items=[{"item": "new", "title": "couch", "buyer_notes": "dump it too"}])
    assert "couch" in embedded and not any("dump" in text for text in embedded)
    assert any("may be private: 'buyer_notes'" in note for note in shop.run.notes)
    rr.read(sales, **reading, public_attributes="buyer_notes", embed=folder)
    assert "sofa0. dump the stock" in embedded


def test_embed_must_name_a_model(sales, products):
    with pytest.raises(rr.InputError, match="a folder or a model's name"):
        rr.read(sales, items=products, embed=True)


def test_a_nightly_fit_keeps_the_encoder_and_embeds_only_changed_text(
    path, sales, products, embedded
):
    rr.load(path, live=True).update(items=COUCH)
    changed = products.with_columns(pl.col("title").replace("sofa0", "cup"))
    shop = rr.fit(rr.read(sales, items=changed), "hybrids", onto=path)
    assert embedded == ["couch", "cup"]
    assert (
        means(shop, "P000", "cup") and means(shop, "NEW", "couch") and means(shop, "P020", "lamp0")
    )
    assert any("kept the vectors of 120" in note for note in shop.run.notes)
    shop.refit()
    assert len(embedded) == 2 and means(shop, "NEW", "couch")


def test_another_encoder_embeds_everything_and_none_drops_it(path, sales, products, tmp_path):
    rr.load(path, live=True).update(items=COUCH)
    data, other = rr.read(sales, items=products), tiny_encoder(tmp_path / "other", KINDS, seed=1)
    shop = rr.fit(data, "hybrids", embed=other, onto=path)
    couch = word_table(KINDS, seed=1)["couch"]
    assert vector(shop, "NEW") == pytest.approx(couch / np.linalg.norm(couch), abs=1e-6)
    assert not rr.fit(data, "hybrids", embed="none", onto=path).data.embeddings
    assert not rr.fit(data, "hybrids", onto=path).data.embeddings


def test_a_replica_needs_no_encoder(path, folder):
    replica, writer = rr.load(path, live=True), rr.load(path, live=True)
    assert writer.update(items=COUCH).items == 1
    expected = writer.recommend("U0", k=50)
    move_away(folder)
    replica.refresh()
    assert means(replica, "NEW", "couch")
    assert replica.recommend("U0", k=50).equals(expected)
    assert rr.load(path).recommend("U0", k=50).equals(expected)


def test_an_event_s_new_item_is_embedded_by_its_name(sales, products, folder):
    shop = rr.fit(sales.join(products, "item"), "hybrids", embed=folder)
    done = shop.update([{"user": "U0", "item": "NEW", "title": "couch"}])
    assert (done.events, done.items) == (1, 0) and means(shop, "NEW", "couch")


@pytest.mark.parametrize("column", ["name", "title"])
def test_a_posted_name_leaves_the_log_s_names_in_use(sales, products, column):
    titles = products.with_columns(pl.col("title").str.replace(r"\d+", " no. $0"))
    shop = rr.fit(sales.join(titles, "item"), "probs")
    shop.update(items=[{"item": "NEW", column: "blue lamp"}])
    shop.refit()
    assert shop.similar("NEW", k=1)["name"][0].startswith("lamp")


def test_nothing_is_lost_without_the_encoder(path, folder, sales, products):
    away = move_away(folder)
    done = rr.load(path, live=True).update(items=[*COUCH, {"item": "P000", "title": "cup"}])
    assert done.items == 2 and "2 items is kept" in done.summary[-1]
    shop = rr.load(path)
    shop.refit()
    assert any("was not embedded" in note for note in shop.run.notes)
    assert means(shop, "P000", "sofa0") and not vector(shop, "NEW").any()
    shutil.move(away, folder)
    shop.refit()
    assert means(shop, "P000", "cup") and means(shop, "NEW", "couch")


def test_a_split_keeps_each_item_s_vector(sales, products, folder):
    log = sales.join(products, "item", maintain_order="left").with_row_index("time")
    log = log.with_columns(pl.col("item").replace("P000", "A"), time=pl.col("time") % 7)
    log = log.with_columns(time=pl.when(item="A").then(6).otherwise("time"))
    train = time_split(rr.read(log, embed=folder)).train
    assert "A" not in train.items.ids
    expected = np.array([TABLE[name] / np.linalg.norm(TABLE[name]) for name in train.names])
    assert train.text_embeddings.fitted == pytest.approx(expected, abs=1e-6)


def test_a_server_embeds_posted_items_if_it_can(path, folder):
    with TestClient(create_app(path), "http://localhost", client=("127.0.0.1", 1)) as client:
        assert client.post("/items", json=COUCH).json()["items"] == 1
        move_away(folder)
        answer = client.post("/items", json=[{"item": "LATER", "title": "cup"}]).json()
        assert answer["items"] == 1 and "waits for a fit" in answer["summary"][-1]
    shop = rr.load(path)
    assert means(shop, "NEW", "couch") and shop.data.names[shop.data.items.find("LATER")] == "cup"


def test_the_commands_take_embed(sales, products, folder, tmp_path, monkeypatch, embedded):
    monkeypatch.chdir(tmp_path)
    sales.write_csv("sales.csv")
    products.write_csv("items.csv")
    given = "sales.csv --items items.csv --embed encoder"
    fit = f"fit {given} --model probs -o model"
    for command, total in [
        (fit, 120),
        (fit, 120),
        (f"evaluate {given} --model probs --model ease", 240),
    ]:
        assert run(command.split()) == 0
        assert len(embedded) == total


def test_without_the_extra_only_embedding_stops(path, folder, monkeypatch, capsys):
    encoder._installed.cache_clear()
    monkeypatch.setattr("ripplerec.errors.find_spec", lambda name: name != "onnxruntime")
    assert run(["fit", "unread.csv", "--embed", str(folder), "-o", str(path)]) == 1
    assert "ripplerec[embed]" in capsys.readouterr().err
    assert "ripplerec[embed]" in rr.load(path).update(items=COUCH).summary[-1]


def test_embedding_needs_text(sales, folder):
    with pytest.raises(rr.InputError, match="no names and no public text"):
        rr.fit(sales, "popular", embed=folder)


@pytest.mark.parametrize(
    ("stored", "shown"),
    [
        ("Bath &amp; Body&reg; 5&#8243; L&#x27;Or&eacute;al", "Bath & Body® 5″ L'Oréal"),
        ("Twice &amp;amp; more&nbsp;", "Twice & more"),
        ("&lt;b&gt; &#60; &amp;lt;", "&lt;b&gt; &#60; &lt;"),
        ("R&D &amp; co", "R&D &amp; co"),
        ("<b>A &amp; B</b>", "<b>A &amp; B</b>"),
        ("&notreal; &amp;", "&notreal; &"),
    ],
)
def test_entities_are_decoded_but_never_into_markup(stored, shown):
    assert without_entities(pl.Series([stored, None])).to_list() == [shown, None]


def test_names_have_no_entities_by_any_route():
    log = [{"user": "u", "item": "a", "title": "A &amp; B"}]
    shop = rr.fit(rr.read(log), "popular")
    shop.update([{"user": "u", "item": "b", "title": "B &amp; C"}])
    shop.update(items=[{"item": "c", "title": "C &amp; D"}])
    assert shop.data.names.to_list() == ["A & B", "B & C", "C & D"]
    data = rr.read(log, items=[{"item": "a", "title": "D &amp; E"}])
    assert data.names.to_list() == data.item_attributes["title"].to_list() == ["D & E"]
