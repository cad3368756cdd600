import io
import json
import subprocess
import sys

import polars as pl
import pytest

import ripplerec as rr
from ripplerec.cli import COMMANDS, run
from ripplerec.data.simulated import simulated_shop


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Runs a command in a folder that holds the simulated shop and a model `m` of it."""

    def command(line, *more, code=0):
        assert run([*line.split(), *more]) == code
        return capsys.readouterr()

    monkeypatch.chdir(tmp_path)
    simulated_shop(80).write(tmp_path)
    command("fit sales.csv --items products.csv --model hybrids --set mix=0.5 --retire POST -o m")
    return command


def table(output):
    return pl.read_csv(io.StringIO(output.out))


def test_fit_says_what_it_read_and_set_aside(cli):
    output = cli("fit sales.csv --model probs -o other")
    returns = pl.read_csv("sales.csv").filter(pl.col("Quantity") < 0)["CustomerID"].count()
    assert output.out == ""
    assert "'CustomerID'" in output.err
    assert f"Kept {returns} returns" in output.err


def test_a_pipe_and_each_kind_of_file_get_the_rows_that_python_does(cli):
    wanted = rr.load("m").recommend(k=3).drop("score")
    assert table(cli("recommend m -k 3")).drop("score").equals(wanted)
    for name, read in {
        "a.csv": pl.read_csv,
        "a.parquet": pl.read_parquet,
        "a.jsonl": pl.read_ndjson,
    }.items():
        assert f"Wrote {len(wanted)} rows" in cli(f"recommend m -k 3 -o {name}").err
        assert read(name).drop("score").equals(wanted)


def test_the_weekly_email(cli, tmp_path):
    (tmp_path / "who.txt").write_text("C002\nC001\nstranger\n")
    line = "recommend m --users who.txt -k 4 --max-per brand=1 --with brand,price --explain"
    cli(line, "--where", "price < 30", "-o", "sent.csv")
    output = cli(line, "--where", "price < 30", "--exclude-pairs", "sent.csv")
    both = pl.concat([pl.read_csv("sent.csv"), table(output)])
    assert both.n_unique(["user", "item"]) == len(both) == 24
    assert table(output).n_unique(["user", "brand"]) == 12
    assert both["price"].max() < 30
    assert "'stranger'" in output.err


def test_unknown_history_items_are_named_and_the_rest_used(cli):
    output = cli("recommend m --history P001 --history nope")
    assert output.err == "Warning: Unknown items in the history were left out: 'nope'.\n"
    assert table(output).equals(table(cli("recommend m --history P001")))


def test_score_similar_audience_and_explain(cli, tmp_path):
    (tmp_path / "pairs.csv").write_text("user,item\nC002,P009\nx,P001\nC001,P002\n")
    assert table(cli("score m pairs.csv"))["fallback"].to_list() == [False, True, False]
    assert table(cli("similar m -k 2 --by basket"))["source"].n_unique() == 241
    best = table(cli("audience m P009 -k 2")).row(0, named=True)
    why = json.loads(cli(f"explain m --user {best['user']} --item P009 --json").out)
    assert sum(part["contribution"] for part in why["parts"]) == pytest.approx(best["score"], 1e-4)
    assert why["reason"] in cli(f"explain m --user {best['user']} --item P009").out


def test_upkeep_from_update_to_rollback(cli, tmp_path):
    def info():
        return json.loads(cli("info m --json").out)

    (tmp_path / "new.csv").write_text("CustomerID,StockCode\nN1,P001\nN1,P002\n")
    assert "Added 2 events" in cli("update m new.csv").err
    assert "Added 0 events" in cli("update m new.csv").err
    assert table(cli("export m"))["item"].to_list() == ["P001", "P002"]
    assert "events 2, users 1" in cli("info m").out
    for line in ("retire m P003", "restore m POST", "forget m C001", "refit m"):
        cli(line)
    assert (info()["retired"], info()["users"], info()["since_fit"]["events"]) == (["P003"], 80, 0)
    cli("rollback m")
    assert (info()["retired"], info()["users"], info()["since_fit"]["events"]) == (["P003"], 80, 2)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit sales.csv --model hybrid -o m", "Did you mean 'hybrids'"),
        ("fit sales.csv --model hybrids --set mixx=1 -o m", "Did you mean 'mix'"),
        ("fit sales.csv --model hybrids --set mix=much -o m", "mix='much'"),
        ("fit sales.csv --set mix -o m", "NAME=VALUE"),
        ("fit missing.csv -o m", "missing.csv"),
        ("fit sales.csv -o .", "not a ripplerec model"),
        ("recommend sales.csv", "no saved model"),
        ("recommend m -k 0 -o products.csv", "k must be"),
        ("recommend m --max-per brand=some", "whole number"),
        ("recommend m -o nowhere/a.csv", "nowhere"),
        ("similar m nope", "no item 'nope'"),
        ("recommend m --session a --session b", "--session once"),
        ("explain m --item P001", "--user, --session or --history"),
        ("update m", "--items or --users"),
    ],
)
def test_bad_input_gets_one_line_and_changes_nothing(cli, tmp_path, line, message):
    kept = [tmp_path / "products.csv", tmp_path / "m" / "manifest.json"]
    before = [path.read_bytes() for path in kept]
    output = cli(line, code=1)
    assert output.err.startswith("Error: ") and output.err.count("\n") == 1
    assert message in output.err
    assert [path.read_bytes() for path in kept] == before


def test_a_terminal_gets_a_table_with_names_as_plain_text(cli, monkeypatch):
    rr.load("m", live=True).update(items=[{"item": "P002", "name": "[red]x\x1b[2J[/oops]"}])
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "dumb")
    shown = cli("recommend m --user nobody --where item='P002'").out
    assert "[red]x�[2J[/oops]" in shown
    assert "," not in shown
    assert "first 200 rows" in cli("recommend m").err


def test_help_lists_every_command_and_setting(cli):
    listing = cli("--help").out
    assert all(name in listing for panel in COMMANDS.values() for name in panel)
    assert "lgcnhs" in cli("models").out
    assert "neighbors" in cli("models hybrids").out


def test_the_demo_runs_and_recommending_needs_neither_torch_nor_a_reader(cli):
    assert "simulated" in cli("demo -o shop").out
    script = (
        "import sys; from ripplerec.cli import run\n"
        "assert run(['recommend', 'shop/shop.model', '--user', 'C001']) == 0\n"
        "assert not {'torch', 'ripplerec.io.reading'} & set(sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert len(done.stdout.splitlines()) == 11
