"""Fitting a model, alone or onto a saved one."""

from ripplerec.data.dataset import Dataset
from ripplerec.data.types import FilePath, Ids, SparseMatrix, TableSource
from ripplerec.errors import InputError
from ripplerec.kernels.threads import using_threads
from ripplerec.models.model import Model, Run
from ripplerec.models.registry import DEFAULT, as_model
from ripplerec.recommender.recommender import Recommender
from ripplerec.recommender.rules_file import require_working_rules
from ripplerec.state.carry_over import carry_over
from ripplerec.state.embedding import with_text_vectors
from ripplerec.state.interactions import InteractionState
from ripplerec.state.manager import SnapshotManager
from ripplerec.state.safeguards import (
    require_no_collapse,
)
from ripplerec.state.training import train
from ripplerec.store.opening import open_store

MAX_SEED = 2**32 - 1


def fit(
    data: Dataset | TableSource | SparseMatrix,
    model: Model | type[Model] | str | None = None,
    *,
    embed: FilePath | None = None,
    seed: int = 0,
    threads: int | None = None,
    device: str = "auto",
    retire: Ids = None,
    onto: FilePath | None = None,
    force: bool = False,
) -> Recommender:
    """Train a model on an interaction log.

    Parameters
    ----------
    data
        A dataset from `read`, or any log that `read` takes.
    model
        A model's name, its class, or an instance with settings. By default, `Blend`.
    embed
        A sentence model that embeds the items' names and text columns: a folder, or a name on the
        Hugging Face Hub, such as "Xenova/all-MiniLM-L6-v2", which is downloaded. It needs the
        `embed` extra. By default, that of the model in `onto`; "none" drops it.
    seed
        The same data and seed give the same model, with any number of threads.
    threads
        The most threads to use. By default, one for each core.
    device
        Where the models that use torch train: "auto", "cpu" or "cuda".
    retire
        Items that must never be listed.
    onto
        A folder or a PostgreSQL URL to save the model in. If a model is there, its logged events,
        retired items and forgotten users carry over.
    force
        Replace the model in `onto` even by one that lacks a column, or is far smaller or far worse.

    Returns
    -------
    Recommender
        The fitted model. Its `run.notes` say what the fit found.

    Examples
    --------
    >>> data = rr.read("sales.csv", items="products.csv")
    >>> rr.fit(data, rr.HybridS(mix=0.3), retire="POST", onto="hybrids.model")
    Recommender(hybrids, 400 users, 241 items)
    """
    model = as_model(model or DEFAULT)
    if not 0 <= seed <= MAX_SEED:
        raise InputError(f"seed must be from 0 to {MAX_SEED}, not {seed}.")
    if not isinstance(data, Dataset):
        from ripplerec.io.reading import read

        data = read(data)

    with using_threads(threads):
        store = None if onto is None else open_store(onto)
        interactions, origin, old, changes = carry_over(InteractionState.of(data), store, force)
        interactions, notes = with_text_vectors(
            interactions, embed, old.interactions if old else None, changes
        )
        run = Run(seed, device, notes=notes + _unused_data_notes(model, interactions.data))
        snapshot = train(interactions, model, run, old)
        if old is not None and not force:
            require_no_collapse(old, snapshot)
            require_working_rules(snapshot)
        recommender = Recommender(SnapshotManager(snapshot, origin))
        recommender.retire(retire)
        if onto is not None:
            recommender.save(onto, force=force)
    return recommender


def _unused_data_notes(model: Model, data: Dataset) -> list[str]:
    notes, unused = [], []
    if data.item_attributes is not None and "items" not in model.side_data:
        unused.append("item attributes")
    if data.embeddings and "items" not in model.side_data:
        unused.append("embeddings")
    if data.triples is not None and "graph" not in model.side_data:
        unused.append("the graph")
    if unused:
        notes.append(
            f"{model.name} cannot use {' or '.join(unused)} in its own scores. They serve only "
            "filters, `similar`, and items that have no likes yet."
        )
    if data.user_attributes is not None and "users" not in model.side_data:
        notes.append(f"{model.name} cannot use user attributes.")
    return notes
