"""Going back to the generation before the last fit."""

import os

from ripplerec.errors import InputError
from ripplerec.state.dedup import events_and_others, missing_later_events
from ripplerec.state.editing import Editor, editing
from ripplerec.state.replay import replay
from ripplerec.state.snapshot import Snapshot
from ripplerec.store.manifest import Generation
from ripplerec.store.opening import open_store


def rollback(path: str | os.PathLike[str]) -> None:
    """Swap the current generation with the one before it. The log is kept whole.

    Parameters
    ----------
    path
        The model's folder or URL.

    Examples
    --------
    >>> data = rr.read("sales.csv")
    >>> first = rr.fit(data, "probs", onto="nightly.model")
    >>> second = rr.fit(data, "ease", onto="nightly.model")
    >>> rr.rollback("nightly.model")
    >>> rr.load("nightly.model").model.name
    'probs'
    """
    store = open_store(path)
    store.manifest()  # Refuses a path that holds no model.
    with editing(store) as editor:
        if len(editor.manifest.generations) < 2:
            raise InputError("This model has no earlier generation to go back to.")
        current, spare = editor.manifest.generations
        editor.switch([_ready_for_the_log(editor, spare), current])


def _ready_for_the_log(editor: Editor, spare: Generation) -> Generation:
    """Later events were only matched against the current generation. If the spare's export holds
    some of them, it takes in the others now, so that none is replayed twice."""
    snapshot: Snapshot = editor.store.read(spare)
    changes, position = editor.log.read(spare.position)
    events, others = events_and_others(changes)
    missing = missing_later_events(snapshot.interactions, editor.log, spare.position, events)
    if len(missing.keys) == len(events.keys):
        return spare
    snapshot = replay(snapshot, *others, missing)
    return editor.store.rewrite(spare._replace(position=position), snapshot.for_saving())
