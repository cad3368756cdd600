"""Lists for everyone, made on a Ray cluster by the same code as on one machine."""

import logging
import os
import shutil
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from ripplerec.data.types import FilePath, Ids, Pairs
from ripplerec.errors import InputError, RipplerecError, require_extra
from ripplerec.io.urls import as_url
from ripplerec.keywords import passed_on, suggests_keywords
from ripplerec.progress import hidden
from ripplerec.recommender.batches import batch_size
from ripplerec.recommender.ids import keys_of
from ripplerec.recommender.loading import load
from ripplerec.recommender.recipients import Recipients, pairs_table
from ripplerec.recommender.recommender import Recommender
from ripplerec.state.manager import SnapshotManager

TASKS_PER_WORKER = 4  # at least, so that a slow or lost worker holds up little


class Job(NamedTuple):
    """What every worker is told, beside the model."""

    threads: int
    user_type: pl.DataType  # A stranger's id in one part must not give it another type.
    options: dict[str, Any]


class Worker:
    """A Ray actor. The driver sends it the model, so all workers list from the same moment."""

    def __init__(self, job: Job, recommender: Callable[[], Recommender]) -> None:
        self.job, self.recommender = job, recommender()

    def __call__(self, batch: Any) -> Any:
        users, job = batch["user"].to_pylist(), self.job
        with hidden():
            lists = self.recommender.recommend(users, threads=job.threads, **job.options)
        return lists.cast({"user": job.user_type}).to_arrow()


@suggests_keywords
def recommend_on_ray(
    model: FilePath,
    output: FilePath,
    address: str = "auto",
    *,
    users: Ids = None,
    k: int = 10,
    history: Ids = None,
    dislikes: Ids = None,
    attributes: Mapping[str, Any] | None = None,
    basket_weight: float = 1.0,
    repeats: bool = False,
    where: str | None = None,
    only: Ids = None,
    exclude: Ids = None,
    novelty: float = 0.0,
    variety: float = 0.0,
    max_per: Mapping[str, int] | None = None,
    boost: Mapping[str, float] | None = None,
    pin: Ids = None,
    promote: Mapping[str, float] | None = None,
    explore: float = 0.0,
    seed: int | None = None,
    columns: str | Iterable[str] = (),
    exclude_pairs: Pairs | None = None,
    explain: bool = False,
    threads: int | None = None,
) -> int:
    """Make the lists of `recommend` on a Ray cluster, and write them as Parquet parts.

    Parameters
    ----------
    model
        A saved model's folder or URL.
    output
        A new folder, which all nodes must see at the same path. It appears only once complete.
    address
        A running cluster's address. No cluster is started.
    users, k, history, dislikes, attributes, basket_weight, exclude_pairs, explain
        As in `Recommender.recommend`.
    repeats, where, only, exclude, novelty, variety, max_per, boost, pin, promote, columns
        As in `Recommender.recommend`.
    explore, seed
        As in `Recommender.recommend`, but with no shows or clicks to learn from.
    threads
        The cores of each worker. By default, one.

    Returns
    -------
    int
        The number of rows written.

    Examples
    --------
    With no users there is nothing to send to the cluster, so this only checks the options.
    Leave out `users` to list for everyone.

    >>> rr.recommend_on_ray("shop.model", "lists", users=[], k=5, where="price < 30")
    0
    """
    options = passed_on(locals(), "model", "output", "address", "users", "threads")
    require_extra("ray", "ray")
    if url := as_url(output):
        raise InputError(f"Ray writes its parts to a folder, not to {url}.")
    output = Path(output).absolute()
    if output.exists():
        raise InputError(f"{output} exists already. The parts go in a new folder.")
    snapshot = load(model).manager.snapshot
    recommender = Recommender(SnapshotManager(snapshot))  # tied to no store
    # Files are read here, as the workers may not see them.
    if exclude_pairs is not None:
        options["exclude_pairs"] = pairs_table(snapshot, exclude_pairs)
    options |= {
        name: keys_of(v, "item") for name, v in options.items() if isinstance(v, os.PathLike)
    }
    if users is None and (history or dislikes or attributes):
        raise InputError("A bare history is one list, which needs no cluster.")
    recipients = Recipients.of(snapshot, users)
    ids = recipients.known.ids[recipients.rows]
    # Bad options fail here, in one line, and not on every worker.
    empty = recommender.recommend([], **options)
    job = Job(threads or 1, ids.dtype, options)

    draft = output.with_name(f".{output.name}.{os.urandom(4).hex()}.part")
    draft.mkdir()
    try:
        if len(ids):
            _run(address, recommender, job, ids, draft)
        if not any(draft.iterdir()):
            empty.write_parquet(draft / "empty.parquet")
        rows = pl.scan_parquet(list(draft.iterdir()), glob=False).select(pl.len()).collect().item()
        draft.rename(output)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    return rows


def _running_cluster(address: str | None) -> str:
    """Any address for which `ray.init` connects, and starts nothing.

    A cluster that it starts has an API server, even with no dashboard. That server opens ports and
    asks cloud metadata services where it is, which is the user's to choose.
    """
    if not address or address == "auto":
        address = os.environ.get("RAY_ADDRESS") or "auto"
    if address == "local":
        raise InputError(
            "ripplerec does not start a Ray cluster. Give a running one's address, or leave out "
            "--ray, since a plain run uses every core of this machine."
        )
    return address


def _run(address: str, recommender: Recommender, job: Job, ids: pl.Series, folder: Path) -> None:
    import ray

    is_ours = not ray.is_initialized()
    try:
        if is_ours:
            ray.init(_running_cluster(address), logging_level=logging.WARNING, log_to_driver=False)
        stored = ray.put(recommender)  # Each node gets one copy, whose arrays its workers share.
        workers = max(1, int(ray.cluster_resources().get("CPU", 1)) // job.threads)
        size = min(batch_size(job.options["k"]), -(-len(ids) // (TASKS_PER_WORKER * workers)))
        blocks = [
            ids[start : start + size].to_frame("user").to_arrow()
            for start in range(0, len(ids), size)
        ]
        lists = ray.data.from_arrow(blocks).map_batches(
            Worker,
            fn_constructor_args=[job, partial(ray.get, stored)],
            batch_size=size,
            batch_format="pyarrow",
            compute=ray.data.ActorPoolStrategy(min_size=1, max_size=workers),
            num_cpus=job.threads,
        )
        # The actors may hold every core, so the tasks that write must not wait for one.
        lists.write_parquet(str(folder), ray_remote_args={"num_cpus": 0})
    except (ConnectionError, ray.exceptions.RayError) as error:
        cause = str(error).strip().splitlines()[-1]
        raise RipplerecError(f"The run on Ray at {address} failed: {cause}") from error
    finally:
        if is_ours:
            ray.shutdown()
