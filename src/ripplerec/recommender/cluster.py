"""Lists for everyone, made on a Ray cluster by the same code as on one machine."""

import logging
import os
import shutil
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from ripplerec.data.urls import as_url
from ripplerec.errors import InputError, ModelFileError, RipplerecError, require_extra
from ripplerec.progress import hidden
from ripplerec.recommender.keeper import Keeper
from ripplerec.recommender.lists import batch_size
from ripplerec.recommender.loading import read_model
from ripplerec.recommender.options import Ids, keys_of
from ripplerec.recommender.people import People, pairs_table
from ripplerec.recommender.recommender import Recommender
from ripplerec.store.folder import ModelFolder

TASKS_A_WORKER = 4  # at least, so that a slow or lost worker holds up little


class Job(NamedTuple):
    """What every worker is told."""

    model: Path
    generation: int | None
    position: int  # Later entries of the log are ignored, so that all parts agree.
    threads: int
    user_type: pl.DataType  # A stranger's id in one part must not give it another type.
    options: dict[str, Any]


class Lister:
    """An actor: it loads the model once, as it stood when the run began."""

    def __init__(self, job: Job) -> None:
        snapshot, origin = read_model(ModelFolder(job.model))
        if origin.generation != job.generation:
            raise ModelFileError(f"The model at {job.model} was replaced during the run.")
        self.job, self.recommender = job, Recommender(Keeper(snapshot))

    def __call__(self, batch: Any) -> Any:
        users, job = batch["user"].to_pylist(), self.job
        with hidden():
            lists = self.recommender.recommend(users, threads=job.threads, **job.options)
        return lists.cast({"user": job.user_type}).to_arrow()


def recommend_on_ray(
    model: str | os.PathLike[str],
    output: str | os.PathLike[str],
    address: str = "auto",
    *,
    users: Ids = None,
    k: int = 10,
    threads: int | None = None,
    **options: Any,
) -> int:
    """Write `recommend`'s rows to a new folder of Parquet parts, and return how many.

    Every node must see `model` and `output` at the same paths. Each worker has `threads` cores,
    one by default. The folder appears only once it is complete.
    """
    require_extra("ray", "ray")
    if url := as_url(output):
        raise InputError(f"Ray writes its parts to a folder, not to {url}.")
    model, output = Path(model).absolute(), Path(output).absolute()
    if output.exists():
        raise InputError(f"{output} exists already. The parts go in a new folder.")
    snapshot, origin = read_model(ModelFolder(model))
    # Files are read here, as the workers may not see them.
    if options.get("exclude_pairs") is not None:
        options["exclude_pairs"] = pairs_table(snapshot, options["exclude_pairs"])
    options |= {
        name: keys_of(v, "item") for name, v in options.items() if isinstance(v, os.PathLike)
    }
    if users is None and any(options.get(name) for name in ("history", "dislikes", "attributes")):
        raise InputError("A bare history is one list, which needs no cluster.")
    people = People.of(snapshot, users)
    ids = people.known.ids[people.rows]
    # Bad options fail here, in one line, and not on every worker.
    empty = Recommender(Keeper(snapshot)).recommend([], k, **options)
    state = origin.generation, origin.position
    job = Job(model, *state, threads or 1, ids.dtype, options | {"k": k})

    draft = output.with_name(f".{output.name}.{os.urandom(4).hex()}.part")
    draft.mkdir()
    try:
        if len(ids):
            _run(address, job, ids, draft)
        if not any(draft.iterdir()):
            empty.write_parquet(draft / "empty.parquet")
        rows = pl.scan_parquet(list(draft.iterdir()), glob=False).select(pl.len()).collect().item()
        draft.rename(output)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    return rows


def _run(address: str, job: Job, ids: pl.Series, folder: Path) -> None:
    import ray

    is_ours = not ray.is_initialized()
    try:
        if is_ours:
            ray.init(address, logging_level=logging.WARNING, log_to_driver=False)
        workers = max(1, int(ray.cluster_resources().get("CPU", 1)) // job.threads)
        size = min(batch_size(job.options["k"]), -(-len(ids) // (TASKS_A_WORKER * workers)))
        blocks = [
            ids[start : start + size].to_frame("user").to_arrow()
            for start in range(0, len(ids), size)
        ]
        lists = ray.data.from_arrow(blocks).map_batches(
            Lister,
            fn_constructor_args=[job],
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
