"""A forgotten user leaves nothing on the disk."""

import io
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import ripplerec as rr
from ripplerec.store import sqlite_log as log_module

PHONE = 4_477_009_001_234.0


def holders(folder, secret):
    """The files that hold a text or a number, in their bytes or inside a compressed table."""
    needle = secret.encode() if isinstance(secret, str) else np.float64(secret).tobytes()
    found = []
    for path in filter(Path.is_file, folder.rglob("*")):
        content = path.read_bytes()
        is_table = path.suffix == ".parquet"
        table = pl.read_parquet(io.BytesIO(content)).write_csv() if is_table else ""
        if needle in content or str(secret) in table:
            found.append(path.name)
    return found


MODELS = [rr.Blend(), rr.LightGCN(steps=5, dimensions=4), rr.LGCNHS(steps=5, dimensions=4, mix=0.5)]


@pytest.mark.parametrize("model", MODELS, ids=lambda model: model.name)
@pytest.mark.parametrize("route", ["live", "save", "fit and save"])
def test_attributes_leave_every_model_that_learned_them(tmp_path, sales, model, route):
    users = sales[["user"]].unique().sort("user").with_row_index("number")
    users = users.with_columns(
        email=pl.col("user") + "@example.org",
        number=pl.when(user="C001").then(PHONE).otherwise("number"),
    )
    data, folder = rr.read(sales, users=users), tmp_path / "m"
    rr.fit(data, model, onto=folder)
    assert holders(folder, "C001@") and holders(folder, PHONE)
    shop = rr.load(folder, live=route != "save")
    shop.forget("C001")
    (rr.fit(data, model) if route == "fit and save" else shop).save(folder)
    assert holders(folder, "C001") == holders(folder, PHONE) == []
    stranger = rr.load(folder).recommend(attributes={"email": "C002@example.org", "number": 7})
    assert np.isfinite(stranger["score"].to_numpy()).all()


def test_the_first_write_erases_what_0_1_0_left_behind(tmp_path):
    with tarfile.open(Path(__file__).parents[1] / "store/formats/1-trained.tar.xz") as tar:
        tar.extractall(tmp_path, filter="data")
    folder = tmp_path / "blend" / "model"
    assert holders(folder, "C003@example.org")
    rr.load(folder, live=True).retire("P001")
    assert holders(folder, "C003@example.org") == []


@pytest.mark.parametrize("finish", ["forget", "refit"])
def test_forget_says_so_while_a_reader_keeps_the_id_on_the_disk(folder, monkeypatch, finish):
    monkeypatch.setattr(log_module, "ERASE_SECONDS", 0)
    live = rr.load(folder, live=True)
    live.update([{"user": "private", "item": "P001"}])
    with closing(sqlite3.connect(folder / "log.sqlite", isolation_level=None)) as backup:
        backup.execute("BEGIN")
        backup.execute("SELECT * FROM entries").fetchall()
        with pytest.raises(rr.ModelFileError, match="not yet the disk"):
            live.forget("private")
        assert "private" not in rr.load(folder).data.users.ids
        assert live.update([{"user": "other", "item": "P001"}]).events == 1
    live.forget("private") if finish == "forget" else live.refit()
    assert holders(folder, "private") == []


def test_a_stale_program_cannot_save_a_forgotten_user_back(folder):
    stale = rr.load(folder)
    stale.update([{"user": "private", "item": "P001"}], users=[{"user": "private", "age": 9}])
    rr.load(folder, live=True).forget("private")
    stale.save(folder)
    assert holders(folder, "private") == []


@pytest.mark.parametrize("spelling", [7, 7.0, "7", "7.0", " 7"])
def test_any_spelling_of_an_id_is_forgotten(tmp_path, spelling):
    log = pl.DataFrame({"user": ["7", "7", "8", "9"], "item": [*"abab"]})
    model = rr.fit(log, "popular", onto=tmp_path / "m")
    assert model.forget(spelling) == 1
    model.save(tmp_path / "m")
    export = log.with_columns(user=pl.Series(["7", "7.0", "8", "9"]))
    assert rr.fit(export, "popular", onto=tmp_path / "m").info()["users"] == 2
    assert model.update([{"user": spelling, "item": "a"}]).forgotten == 1
