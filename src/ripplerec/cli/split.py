"""`ripplerec split`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from ripplerec.cli.options import EventsPath
from ripplerec.cli.output import tell
from ripplerec.cli.reading import reads_input
from ripplerec.cli.splitting import Method, Share, SplitSeed, Start, Test, open_splits


@reads_input
def split(
    events: EventsPath,
    reading: dict[str, Any],
    output: Annotated[Path, Option("--output", "-o", metavar="FOLDER", help="A new folder.")],
    method: Method = "auto",
    test: Test = None,
    share: Share = None,
    start: Start = None,
    split_seed: SplitSeed = None,
) -> None:
    """Write a split as CSV files, for `tune`, `evaluate` and other tools to share."""
    from ripplerec.evaluation.splitfiles import require_free, write_split

    require_free(output)
    (made,) = open_splits(events, reading, method, test, share, start, split_seed)
    write_split(made, output)
    tell(
        f"Split {made.about}: {len(made.train.events):,} events to train on, and "
        f"{len(made.test):,} to test. Wrote {output}."
    )
