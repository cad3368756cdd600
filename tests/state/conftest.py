from datetime import datetime

import polars as pl
import pytest

import ripplerec as rr
from ripplerec.data.simulated import simulated_shop


@pytest.fixture(scope="session")
def sales():
    """Purchases until November 2025, under plain column names."""
    names = {"CustomerID": "user", "StockCode": "item", "InvoiceDate": "time"}
    table = simulated_shop(120).sales.filter(pl.col("Quantity") > 0).rename(names)
    return table.filter(pl.col("time") < datetime(2025, 11, 1))[[*names.values()]].drop_nulls()


@pytest.fixture
def folder(tmp_path, sales):
    rr.fit(sales, "probs", onto=tmp_path / "shop.model")
    return tmp_path / "shop.model"
