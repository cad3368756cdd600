"""A model described in plain values, for `info` and the server's health check."""

from datetime import UTC, datetime
from typing import Any

from ripplerec.state.forgetting import count_users
from ripplerec.state.manager import SnapshotManager


def describe(manager: SnapshotManager) -> dict[str, Any]:
    snapshot, origin = manager.snapshot, manager.origin
    fit, interactions, data = snapshot.fit, snapshot.interactions, snapshot.data
    now = interactions.clock_time
    return {
        "model": fit.model.name,
        "settings": {name: getattr(fit.model, name) for name in type(fit.model).model_fields},
        "chosen": fit.run.chosen,
        "seed": fit.run.seed,
        "fitted_at": _iso_time(fit.started),
        "fit_seconds": round(fit.seconds, 2),
        "held_out_score": fit.run.held_out,
        "generation": origin and origin.generation,
        "users": interactions.n_users,
        "items": data.n_items,
        "events": interactions.n_events - interactions.n_returns,
        "returns": interactions.n_returns,
        "latest_event": None if now is None else _iso_time(now),
        "since_fit": {
            "events": interactions.n_events - fit.n_events,
            "users": data.n_users - fit.n_users,
            "items": data.n_items - fit.n_items,
        },
        "retired": list(interactions.retired),
        "left_out": {
            kind: len(items)
            for kind, items in snapshot.unlisted.current(interactions.last_times).items()
        },
        "forgotten_users": count_users(interactions.forgotten),
        "notes": list(fit.run.notes),
    }


def _iso_time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds")
