"""The two papers' experiments, with our figures beside theirs."""

import os
from pathlib import Path

from ripplerec.errors import InputError, require_extra, suggestion
from ripplerec.evaluation.reproduce import lgcnhs, lgcnhs_page, nrh, nrh_page
from ripplerec.evaluation.reproduce.plan import Plan
from ripplerec.kernels.threads import using_threads
from ripplerec.report.page import Page

PAPERS = ("lgcnhs", "nrh")


def reproduce(
    paper: str,
    data: str | os.PathLike[str] | None = None,
    *,
    full: bool = False,
    threads: int | None = None,
    device: str = "auto",
) -> Page:
    """Run a paper's experiments on the sets in the folder `data`, or else on downloaded ones.

    `full` runs every experiment on every set with five seeds. The result has `markdown()`, and
    `save(path)` for the HTML report.
    """
    if paper not in PAPERS:
        raise InputError(f"There is no paper {paper!r}. {suggestion(paper, PAPERS)}")
    if data is not None and not Path(data).is_dir():
        raise InputError(f"There is no folder {data}.")
    require_extra("reproduce", "pooch", "torch", purpose="Reproducing a paper")
    plan = Plan(None if data is None else Path(data), full, device)
    with using_threads(threads):
        if paper == "lgcnhs":
            return lgcnhs_page.page(lgcnhs.experiments(plan), plan)
        return nrh_page.page(nrh.experiments(plan), plan)
