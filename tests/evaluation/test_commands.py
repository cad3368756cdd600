import html
import io
import json
import sys

import polars as pl
import pytest

import ripplerec as rr
from ripplerec.cli import run

PLUGIN = """
from dataclasses import dataclass
import numpy as np
import ripplerec as rr

@dataclass(frozen=True, eq=False)
class Scores(rr.Scorer):
    values: np.ndarray

    def score(self, query, pairs):
        return self.values[pairs.indices]

class Rare(rr.Model):
    name = "rare"
    power: float = rr.setting(1.0, "How much rarity counts.", tune=(1.0, 2.0))

    def fit(self, data, run):
        return Scores((1 + data.item_degrees) ** -self.power)
"""


@pytest.fixture(autouse=True)
def in_the_shop(tables, tmp_path, monkeypatch):
    tables.write(tmp_path)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def command(capsys):
    def command(*parts, code=0):
        found = run([*parts[0].split(), *parts[1:]])
        output = capsys.readouterr()
        assert found == code, output.err
        return output

    return command


def test_a_pipe_gets_csv_and_each_model_its_settings(command, tmp_path):
    output = command(
        "evaluate sales.csv --users customers.csv --by-user region --json r.json --report r.html "
        "--set neighbors=50 --model probs --model",
        "hybrids mix=0.3 neighbors=20",
    )
    table = pl.read_csv(io.StringIO(output.out))
    assert set(table["model"]) == {"hybrids", "probs", "popular"}
    record = json.loads((tmp_path / "r.json").read_text())
    settings = {model["model"]: model["runs"][0]["settings"] for model in record["models"]}
    assert settings["probs"] == {"neighbors": 50}
    assert settings["hybrids"] == {"neighbors": 20, "mix": 0.3}
    assert record["verdict"] in output.err and "North" in output.err
    assert "region" in record["accuracy_by"]
    report = html.unescape((tmp_path / "r.html").read_text(encoding="utf-8"))
    assert "<dd>sales.csv, from 20" in report
    assert "ripplerec evaluate sales.csv --users customers.csv --by-user region" in report
    assert "--model 'hybrids mix=0.3 neighbors=20'</code>" in report


def test_a_terminal_gets_a_table_that_fits(command, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", "80")
    shown = command("evaluate sales.csv --model probs -k 5 --folds 2").out
    assert all(word in shown for word in ("Top 5", "Intra-sim.", "95% interval", "SD of runs"))


def test_one_split_serves_tune_fit_and_evaluate(command, tmp_path):
    command("split sales.csv --items products.csv --split user -o shared")
    command("tune shared --model hybrids --set neighbors=30 --trials 2 -o tuned.json")
    again = command("tune shared --model hybrids --set neighbors=30 --trials 1 -o tuned.json")
    assert "Trials so far: 3." in again.err
    command("fit shared/train.csv --settings tuned.json -o model")
    settings = json.loads((tmp_path / "tuned.json").read_text())["settings"]
    assert rr.load("model").model == rr.HybridS(**settings)
    command("recommend model -o lists.csv")
    command("evaluate shared --settings tuned.json --lists lists.csv -o table.parquet")
    assert set(pl.read_parquet("table.parquet")["model"]) == {"hybrids", "lists.csv", "popular"}
    assert "tuned on rows" in command("evaluate sales.csv --settings tuned.json", code=1).err


def test_a_given_test_file_is_read_like_the_log(command, tables):
    sales = tables.sales.rename({"CustomerID": "who"})
    sales[:6000].write_csv("before.csv")
    sales[6000:].write_csv("after.csv")
    output = command("evaluate before.csv --test after.csv --user-col who --model probs")
    assert pl.read_csv(io.StringIO(output.out))["model"].to_list() == ["probs", "popular"]


def test_a_model_from_another_package_is_tuned_and_compared(command, tmp_path, monkeypatch):
    (tmp_path / "rare_models.py").write_text(PLUGIN)
    monkeypatch.syspath_prepend(tmp_path)
    command("tune sales.csv --model rare_models:Rare --trials 2")
    assert "No model beats" in command("evaluate sales.csv --settings tuned.json").err
    assert "\nrare," in command("evaluate sales.csv --model rare_models:Rare --set power=2").out


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("evaluate sales.csv --model hybrids --set mxi=1", "Did you mean 'mix'"),
        ("evaluate sales.csv --report sales.csv", "must end in .html"),
        ("evaluate sales.csv --report nowhere/r.html", "there is no folder nowhere"),
        ("evaluate sales.csv --by-item brand", "no item attribute 'brand'"),
        ("evaluate sales.csv --split random --folds 2", "needs a split by time"),
        ("evaluate sales.csv --test sales.csv --test-share 0.1", "A given test takes no"),
        ("split sales.csv -o .", "already exists"),
        ("tune sales.csv --model popular", "no setting left"),
        ("reproduce lgcn --data .", "Did you mean 'lgcnhs'"),
        ("reproduce nrh --data nowhere", "no folder nowhere"),
    ],
)
def test_bad_requests_get_one_line(command, line, message):
    output = command(line, code=1)
    assert message in output.err.splitlines()[-1]
    assert not output.out
