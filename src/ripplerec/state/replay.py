"""Applying the log's changes to a snapshot, with no retraining."""

from dataclasses import replace

import numpy as np
import polars as pl

from ripplerec.state.snapshot import Snapshot
from ripplerec.store.changes import ID, Change


def replay(before: Snapshot, *changes: Change) -> Snapshot:
    interactions = before.interactions.applied(*changes)
    if interactions is before.interactions:
        return before
    fit, content, unlisted, data = before.fit, before.content, before.unlisted, interactions.data
    described = [change.table[ID] for change in changes if change.kind == "items"]
    if described and len(unlisted.dropped):
        unlisted = unlisted.with_described_items(data.items.index(pl.concat(described)))
    known = before.data.n_items  # An event may bring a new item, and its name.
    if data.n_items > known and data.names is not None and data.names[known:].count():
        described.append(data.items.ids[known:].cast(pl.String))
    if described and content is not None:
        content = content.with_described_items(
            data, np.unique(data.items.index(pl.concat(described)))
        )
    after = Snapshot(fit, interactions, content, unlisted)
    if interactions.forgotten == before.interactions.forgotten:
        return after
    n_erased = max(before.interactions.n_events - interactions.n_events, 0)
    return without_forgotten_users(
        replace(after, fit=replace(fit, n_events=max(fit.n_events - n_erased, 0)))
    )


def without_forgotten_users(snapshot: Snapshot) -> Snapshot:
    """Without what the scorer holds of forgotten users."""
    fit, data = snapshot.fit, snapshot.data
    gone = np.flatnonzero(data.users.ids[: fit.n_users].is_null().to_numpy())
    if not len(gone):
        return snapshot
    scorer = fit.scorer.forgetting(gone.astype(np.int32), data.user_attributes)
    return replace(snapshot, fit=replace(fit, scorer=scorer))
