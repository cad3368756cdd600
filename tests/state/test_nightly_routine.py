"""The deployment page's cron lines, run night after night beside a server."""

import re
import shlex
from datetime import timedelta
from pathlib import Path

import polars as pl
import pytest
from fastapi.testclient import TestClient

import ripplerec as rr
from ripplerec import cli
from ripplerec.data.simulated import simulated_shop
from ripplerec.server.app import create_app

PAGE = Path(__file__).parents[2] / "docs" / "deployment.md"
CRON = {
    command.split()[0]: command
    for command in re.findall(r"^0 \d \* .*/bin/ripplerec (.*)", PAGE.read_text(), re.MULTILINE)
}
COLUMNS = ["InvoiceNo", "StockCode", "Description", "Quantity", "InvoiceDate", "CustomerID"]


@pytest.fixture(params=["demo", "online-retail"])
def sales(request):
    if request.param == "demo":
        return simulated_shop().sales[COLUMNS]
    path = request.getfixturevalue("real_data") / "online-retail" / "sales.csv.gz"
    table = pl.read_csv(path, infer_schema=False)[COLUMNS].tail(60_000)
    return table.with_columns(pl.col("InvoiceDate").str.to_datetime(), pl.col("Quantity").cast(int))


def test_posted_sales_count_once_through_fits_refits_and_backups(sales, tmp_path):
    def cron(name, day=""):
        line = CRON[name].replace(r"$(date +\%F)", day)
        line = line.replace("/srv", str(tmp_path)).replace("/backups", str(tmp_path))
        assert cli.run(shlex.split(line)) == 0

    def export(until):
        rows = sales.filter(pl.col("InvoiceDate") < until)
        rows.write_csv(tmp_path / "sales.csv", datetime_format="%F %H:%M")
        return len(rr.read(tmp_path / "sales.csv").events)

    def held(info):
        return info["events"] + info["returns"]

    model, first = tmp_path / "shop.model", sales["InvoiceDate"].max() - timedelta(days=2)
    products = sales["StockCode", "Description"].unique("StockCode", maintain_order=True)
    products.write_csv(tmp_path / "products.csv")
    export(first)
    cron("fit")
    with TestClient(create_app(model), "http://localhost", client=("127.0.0.1", 1)) as server:
        for night, retrain in enumerate(["refit", "fit"], 1):
            start, end = (first + timedelta(days=days) for days in (night - 1, night))
            day = sales.filter(pl.col("InvoiceDate").is_between(start, end, "left")).drop_nulls()
            events = day.select(
                user="CustomerID",
                item="StockCode",
                basket="InvoiceNo",
                quantity="Quantity",
                time=pl.col("InvoiceDate").dt.to_string("%FT%T+01:00"),
            )
            before = held(server.get("/info").json())
            for batch in events.iter_slices(500):
                server.post("/events", json=batch.to_dicts()).raise_for_status()
            exported = export(end)
            cron(retrain)
            cron("copy", str(night))
            wanted = exported if retrain == "fit" else before + len(events)
            assert len(events) and held(server.get("/info").json()) == wanted
            assert held(rr.load(tmp_path / f"{night}.model").info()) == wanted
        assert cli.run(["rollback", str(model)]) == 0
        lists = server.get(f"/users/{events['user'][0]}/recommendations").json()
        assert len(lists["items"]) == 10
