import polars as pl
import pytest


@pytest.fixture
def log():
    rows = [(u, f"sku-{i}", 1_700_000_000 + 99 * u + i) for u in range(30) for i in range(12)]
    table = pl.DataFrame(rows, ["user", "item", "time"], orient="row")
    return table.filter((pl.col("user") * 7 + pl.col("time")) % 5 < 2)


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
