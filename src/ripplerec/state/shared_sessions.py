"""Corrects an export's rows of the sessions in which several users signed in."""

from dataclasses import replace
from itertools import compress

import numpy as np
import polars as pl

from ripplerec.data.anonymous import SESSION_PREFIX
from ripplerec.data.matching import Matcher
from ripplerec.data.sign_ins import SignIns, no_sign_ins
from ripplerec.state.dedup import ANONYMOUS, exported_side, logged_side, with_feedback_of
from ripplerec.state.forgetting import are_forgotten
from ripplerec.state.interactions import InteractionState
from ripplerec.store.changes import ID, Change


def without_misplaced(
    export: InteractionState, logged: Change, others: list[Change]
) -> InteractionState:
    """An export without the rows of shared sessions whose user only the log knows.

    They would all go to the session's first user. The logged events take their place.
    """
    if not (shared := _shared_sessions(logged.table, others)):
        return export
    change = logged.keep(logged.table["session"].is_in(shared).fill_null(False).to_list())
    log, data = with_feedback_of(change, export.data.options).table, export.compacted.data
    if log.is_empty():
        return export
    named = logged_side(export, log)
    unnamed = logged_side(export, log.with_columns(user=ANONYMOUS))
    rows = np.flatnonzero(np.isin(data.events.pairs, np.append(named.pairs, unnamed.pairs)))
    exported = exported_side(export, data.events.take(rows))
    Matcher(named, exported).match_all()
    unnamed.is_free, was_free = named.is_free, exported.is_free.copy()
    Matcher(unnamed, exported).match_all()
    if not len(twins := rows[was_free & ~exported.is_free]):
        return export
    events = data.events.take(np.delete(np.arange(len(data.events)), twins))
    return export.with_data(replace(data, events=events))


def _shared_sessions(log: pl.DataFrame, changes: list[Change]) -> list[str]:
    """Those with logged events in which several users signed in, counting forgotten ones."""
    tables = [change.table for change in changes if change.kind == "sign_ins"]
    if not tables or "session" not in log:
        return []
    sign_ins = SignIns(pl.concat([no_sign_ins().table, *tables]))
    sessions = log["session"].drop_nulls().unique()
    gone = {digest for change in changes if change.kind == "forget" for digest in change.table[ID]}
    shared = [session for users in sign_ins.later_users(sessions) for session in users]
    return [
        *shared,
        *compress(sessions, are_forgotten(SESSION_PREFIX + sessions, gone) if gone else ()),
    ]
