"""What a comparison was run on, and how."""

import numpy as np

from ripplerec.data.events import CLOCK_TIMES_START, Events
from ripplerec.errors import counted
from ripplerec.evaluation.checksums import checksums
from ripplerec.evaluation.labels import spelt
from ripplerec.evaluation.leaderboard import Leaderboard
from ripplerec.evaluation.verdict import protocol
from ripplerec.report.page import Provenance, Section
from ripplerec.report.tables import table_of


def provenance(result: Leaderboard) -> Provenance:
    last = result.splits[-1]
    period = _period(Events.stack([last.train.events, last.test]))
    data = [
        f"{result.source or 'A log given in Python'}{period}. Checksum {checksums(last)['data']}.",
        f"The models knew {counted(last.train.n_users, 'user')} and "
        f"{counted(last.train.n_items, 'item')}.",
    ]
    call = (
        f"rr.evaluate(..., {result.models}, k={result.k}, metric={result.metric!r}, "
        f"repeats={last.repeats}, seed={result.seeds[0]}, seeds={len(result.seeds)})"
    )
    return Provenance(data, call)


def method(result: Leaderboard) -> Section:
    described = []
    for name in result.models:
        model, run = result.outcomes[name][-1].model, result.outcomes[name][-1].run
        if model is None or run is None:
            described.append("Ready-made lists.")
            continue
        chosen = f" Chose {spelt(run.chosen)}." * bool(run.chosen)
        described.append(f"{spelt(model.model_dump(exclude_unset=True)) or 'Defaults'}.{chosen}")
    table = table_of({"Model": result.models, "Settings": described}, labels=2)
    seeds = f"Seed: {', '.join(map(str, result.seeds))}."
    return Section("How this was measured", [" ".join([*protocol(result), seeds]), table])


def _period(events: Events) -> str:
    """The first and last day of the events, if their times are a clock's."""
    times = events.column("time")
    if not len(times := times[np.isfinite(times)]) or times.max() < CLOCK_TIMES_START:
        return ""
    first, last = np.array([times.min(), times.max()]).astype("datetime64[s]").astype("M8[D]")
    return f", from {first} to {last}"
