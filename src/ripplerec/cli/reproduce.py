"""`ripplerec reproduce`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ripplerec.cli.options import Device, Threads
from ripplerec.cli.output import tell
from ripplerec.cli.splitting import require_writable


def reproduce(
    paper: Annotated[str, Argument(metavar="PAPER", help="lgcnhs or nrh.")],
    data: Annotated[
        Path | None,
        Option(metavar="DIR", help="A folder with one for each set. Default: download to a cache."),
    ] = None,
    report: Annotated[
        Path | None, Option(metavar="FILE.html", help="Also write a report, with charts.")
    ] = None,
    full: Annotated[
        bool, Option("--full", help="Every experiment on every set, with five seeds.")
    ] = False,
    threads: Threads = None,
    device: Device = "auto",
) -> None:
    """Rerun a paper's experiments, and print our figures beside its own as Markdown."""
    from ripplerec.evaluation import reproduce as papers

    require_writable(report, ".html", ".htm")
    page = papers.reproduce(paper, data, full=full, threads=threads, device=device)
    print(page.markdown())
    if report is not None:
        page.save(report)
        tell(f"Wrote {report}.")
