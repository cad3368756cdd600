"""Opening a saved model. It is apart from fitting, so that a short command imports less."""

from ripplerec.data.types import FilePath
from ripplerec.recommender.recommender import Recommender
from ripplerec.state.loading import read_model
from ripplerec.state.manager import LiveSnapshotManager, SnapshotManager
from ripplerec.store.opening import open_store


def load(path: FilePath, *, live: bool = False) -> Recommender:
    """Open a saved model, with all that has been logged since it was fitted.

    Parameters
    ----------
    path
        The model's folder, or `postgresql://USER@HOST:PORT/DATABASE?model=NAME`.
    live
        Write each change to the model's log before the call returns, and let `refresh` take in
        those of other processes. Otherwise changes stay in memory until `save`.

    Returns
    -------
    Recommender
        The model, ready for requests.

    Raises
    ------
    ModelFileError
        If the model is missing, damaged or from a newer release.
    StoreError
        If its database is down or refuses. In an outage, a live model opens from this machine's
        cache if it can.

    Examples
    --------
    >>> rr.load("shop.model")
    Recommender(blend, 400 users, 241 items)
    """
    store = open_store(path)
    return Recommender(LiveSnapshotManager(store) if live else SnapshotManager(*read_model(store)))
