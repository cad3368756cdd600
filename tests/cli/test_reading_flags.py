import typer
from typer.testing import CliRunner

from ripplerec.cli.reading import reads_input
from ripplerec.data.options import ReadOptions


def test_a_command_gets_the_flags_that_were_given():
    app, calls = typer.Typer(), []

    @app.command()
    @reads_input
    def command(events: str, reading: dict, seed: int = 0):
        calls.append((events, reading.pop("items"), ReadOptions.of(**reading), seed))

    flags = "--items p.csv --min-rating 4 --event-weight view=0.1 --event-weight buy=2 --seed 3"
    CliRunner().invoke(app, ["log.csv", *flags.split()], catch_exceptions=False)
    options = ReadOptions(min_rating=4, event_weights={"view": 0.1, "buy": 2})
    assert calls == [("log.csv", "p.csv", options, 3)]
