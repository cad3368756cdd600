"""`ripplerec estimate`: the click rate that another policy would have had."""

from typing import Annotated

from typer import Argument, Option

import ripplerec as rr
from ripplerec.cli.options import Output
from ripplerec.cli.output import emit, tell


def estimate(
    log: Annotated[
        str,
        Argument(
            metavar="LOG",
            help="A model that has explored, or a table of item, click, propensity [user, rank].",
        ),
    ],
    policy: Annotated[
        str,
        Argument(metavar="POLICY", help="A table of item [user, rank, probability] to show."),
    ],
    shelf: Annotated[
        str | None, Option(metavar="NAME", help="Use only this shelf of a model's log.")
    ] = None,
    output: Output = None,
) -> None:
    """Estimate another policy's click rate from a log with propensities."""
    found = rr.estimate(log, policy, shelf=shelf)
    emit([found.table], output)
    tell(*found.summary)
