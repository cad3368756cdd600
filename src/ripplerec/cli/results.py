"""`ripplerec results`: what the served lists sold."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Option

import ripplerec as rr
from ripplerec.cli.options import ModelPath, Output
from ripplerec.cli.output import emit, show_table, tell


def results(
    model: ModelPath,
    report: Annotated[
        Path | None, Option(metavar="FILE", help="Also write an HTML report.")
    ] = None,
    window_days: Annotated[
        float,
        Option(metavar="N", help="How long a list gets credit for events with no request_id."),
    ] = 7,
    output: Output = None,
) -> None:
    """Show the lists, clicks, purchases and revenue of each shelf, and judge the experiments."""
    found = rr.results(model, window_days=window_days)
    if output is None and sys.stdout.isatty():
        from ripplerec.experiments.report import shelves_table

        if len(found.table):  # The whole table is too wide, and the sentences give the lifts.
            show_table(shelves_table(found.table).frame())
    else:
        emit([found.table], output)
    tell(*found.summary)
    if report is not None:
        found.report(report)
        tell(f"Wrote the report to {report}.")
