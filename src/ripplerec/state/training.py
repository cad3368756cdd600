"""From events to a new snapshot: the model's own fit, and what every model needs beside it."""

import time

from ripplerec.data.features import Features
from ripplerec.data.projection import projected
from ripplerec.data.types import FilePath
from ripplerec.models.cold_start.content import Content
from ripplerec.models.cold_start.new_items import PreviousCatalogue, arrival_times
from ripplerec.models.model import Model, Run
from ripplerec.splitting.labelled import is_label_task
from ripplerec.state.attribute_notes import attribute_notes
from ripplerec.state.embedding import with_text_vectors
from ripplerec.state.interactions import InteractionState
from ripplerec.state.safeguards import require_no_collapse
from ripplerec.state.snapshot import Fit, Snapshot
from ripplerec.state.unlisted import Unlisted


def train(
    interactions: InteractionState, model: Model, run: Run, old: Snapshot | None = None
) -> Snapshot:
    """`old` is the model being replaced, which tells what has come and gone in the catalogue."""
    data, started = interactions.data, time.time()
    data.require_likes()
    features, unlisted, previous = Features.of_items(data), Unlisted.of(data), None
    if old is not None:
        unlisted = unlisted.after(old.unlisted, old.data, data)
        previous = PreviousCatalogue(
            old.data, old.fit.n_items, old.content.arrivals if old.content else None
        )
    run.notes += attribute_notes(data, features) + unlisted.notes(data)

    scorer = model.fit(data, run)
    has_labels, content = is_label_task(data.events), None
    if features.width or data.triples is not None or projected(data):
        # A probability learned from labels covers items without likes too, so it is kept.
        is_warm = (data.item_degrees > 0) | has_labels
        content = Content.of(data, scorer, is_warm, arrival_times(data, previous))
    sizes = data.n_users, data.n_items, len(data.events)
    fit = Fit(model, run, scorer, *sizes, has_labels, started, time.time() - started)
    return Snapshot(fit, interactions, content, unlisted)


def retrain(old: Snapshot, device: str, force: bool, embed: FilePath | None = None) -> Snapshot:
    """Train on all that a snapshot holds, with its own settings and seed."""
    interactions, notes = with_text_vectors(old.interactions.for_training(), embed)
    new = train(interactions, old.fit.model, Run(old.fit.run.seed, device, notes=notes), old)
    if not force:
        require_no_collapse(old, new)
    return new
