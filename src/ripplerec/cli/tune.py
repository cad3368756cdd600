"""`ripplerec tune`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

import ripplerec as rr
from ripplerec.cli.options import Count, Device, Repeats, Seed, Settings, Threads, parse_settings
from ripplerec.cli.output import tell
from ripplerec.cli.reading import reads_input
from ripplerec.cli.splitting import (
    EventsOrSplit,
    Method,
    Share,
    SplitSeed,
    Start,
    Test,
    open_splits,
    require_writable,
)


@reads_input
def tune(
    events: EventsOrSplit,
    reading: dict[str, Any],
    output: Annotated[
        Path,
        Option(
            "--output",
            "-o",
            metavar="FILE.json",
            help="The result, for `fit --settings`. The trials are kept beside it, to resume from.",
        ),
    ] = Path("tuned.json"),
    model: Annotated[
        str, Option(metavar="NAME", help="A name, or package.module:Class.")
    ] = "blend",
    set_: Settings = None,
    seconds: Annotated[float, Option(metavar="S", help="The time budget of this run.")] = 60,
    trials: Annotated[int | None, Option(metavar="N", help="The most trials of this run.")] = None,
    metric: Annotated[
        str | None,
        Option(
            "--metric",
            "--measure",
            metavar="NAME",
            help="What to raise. Default: ndcg, or auc with labels.",
        ),
    ] = None,
    k: Count = 10,
    repeats: Repeats = False,
    method: Method = "auto",
    test: Test = None,
    share: Share = None,
    start: Start = None,
    split_seed: SplitSeed = None,
    seed: Seed = 0,
    threads: Threads = None,
    device: Device = "auto",
) -> None:
    """Search a model's unset settings on validation rows. Run it again to search on."""
    from ripplerec.evaluation.labels import spelt
    from ripplerec.evaluation.tuning import require_optuna
    from ripplerec.models.registry import make_model

    require_optuna()
    chosen = make_model(model, **parse_settings(set_))
    require_writable(output, ".json")
    (split,) = open_splits(events, reading, method, test, share, start, split_seed)
    tell(f"Split {split.about}. The search never sees the test.")
    journal = output.with_name(f"{output.name}.trials")
    tuned = rr.tune(
        split,
        chosen,
        seconds=seconds,
        trials=trials,
        k=k,
        metric=metric,
        repeats=repeats,
        journal=journal,
        seed=seed,
        threads=threads,
        device=device,
    )
    tuned.save(output)
    before = "" if tuned.default_score is None else f", from {tuned.default_score:.4f} untuned"
    tell(
        f"Trials so far: {tuned.trials:,}. Validation {tuned.measure}: {tuned.score:.4f}{before}.",
        f"Best: {spelt(tuned.model.model_dump(exclude_unset=True)) or 'the defaults'}.",
        f"Wrote {output}. Pass it to `fit` or `evaluate` with --settings.",
    )
