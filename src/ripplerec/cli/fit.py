"""`ripplerec fit`."""

import time
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import ripplerec as rr
from ripplerec.cli.options import Device, EventsPath, Force, Seed, Settings, Threads, parse_settings
from ripplerec.cli.output import tell
from ripplerec.cli.reading import reads_input
from ripplerec.errors import InputError


@reads_input
def fit(
    events: EventsPath,
    reading: dict[str, Any],
    output: Annotated[
        str, Option("--output", "-o", metavar="MODEL", help="The folder or the URL to save to.")
    ],
    model: Annotated[
        str | None, Option(metavar="NAME", help="One of `ripplerec models`. Default: blend.")
    ] = None,
    set_: Settings = None,
    settings: Annotated[
        Path | None, Option(metavar="FILE", help="The result of `ripplerec tune`.")
    ] = None,
    retire: Annotated[
        list[str] | None,
        Option(metavar="ID", help="An item that must never be listed. Repeatable."),
    ] = None,
    force: Force = False,
    seed: Seed = 0,
    threads: Threads = None,
    device: Device = "auto",
) -> None:
    """Fit a model on a log, and save it."""
    from ripplerec.io.embedding import require_extra_for
    from ripplerec.models.registry import DEFAULT, make_model
    from ripplerec.store.opening import open_store

    started = time.perf_counter()
    name, tuned = _tuned(settings, model) if settings else (model or DEFAULT, {})
    chosen = make_model(name, **tuned | parse_settings(set_))
    open_store(output).existing()  # Refuse a bad path before the work, not after it.
    embed = reading.pop("embed", None)  # The fit can reuse the vectors that the model has.
    require_extra_for(embed)
    data = rr.read(events, **reading)
    tell(*data.summary)
    recommender = rr.fit(
        data,
        chosen,
        embed=embed,
        seed=seed,
        threads=threads,
        device=device,
        retire=retire,
        onto=output,
        force=force,
    )
    tell(*recommender.run.notes)
    tell(f"Saved {chosen.name} to {output}, in {time.perf_counter() - started:.1f} s.")


def _tuned(path: Path, name: str | None) -> tuple[str, dict[str, Any]]:
    from ripplerec.evaluation.tuning import Tuned, model_address, read_tuned

    result = read_tuned(path)
    model = result.model if isinstance(result, Tuned) else result
    if name not in (None, model_address(model)):
        raise InputError(f"{path} holds settings for {model.name}, not for {name}.")
    return model_address(model), model.model_dump(exclude_unset=True)
