"""Search the ranges that a model's settings declare, on validation rows only."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, Any, get_args

import numpy as np

from ripplerec import progress
from ripplerec.data.dataset import Dataset
from ripplerec.data.events import DAY
from ripplerec.data.types import FilePath, TableSource
from ripplerec.errors import InputError, require_extra, warn
from ripplerec.evaluation.checksums import checksums
from ripplerec.evaluation.metrics import user_accuracy
from ripplerec.evaluation.outcome import classification
from ripplerec.evaluation.protocol import (
    as_split,
    require_metric,
    require_testable,
    told_the_task,
    validation_split,
)
from ripplerec.io.writing import replacing
from ripplerec.kernels.threads import using_threads
from ripplerec.metrics.accuracy import PER_USER
from ripplerec.models.model import Model, settings_table
from ripplerec.models.registry import MODELS, as_model, make_model
from ripplerec.recommender.fitting import fit
from ripplerec.splitting.labelled import is_label_task
from ripplerec.splitting.split import Split

if TYPE_CHECKING:
    import optuna

MAX_USERS = 10_000  # A trial is scored on the lists of this many.
MAX_SECONDS = 30 * DAY
MAX_FAILURES = 5  # before any trial has worked


@dataclass(frozen=True)
class Tuned:
    """The best settings that `tune` found. `fit` takes its `model`, and `evaluate` takes it whole.

    Attributes
    ----------
    model
        The model with those settings.
    measure, k
        The metric that was optimised, and the length of the lists.
    score
        That metric on the validation rows.
    default_score
        The same before tuning, or None if the model could not run with its defaults.
    trials
        How many trials finished.
    seed
        The seed of the search and of its fits.
    checksums, until
        The split that was searched, and the time of the latest row seen. With them, `evaluate`
        refuses a test that the search has seen.

    Examples
    --------
    >>> tuned = rr.tune("sales.csv", "ease", trials=2)
    >>> tuned.save("ease.json")
    >>> rr.fit("sales.csv", tuned.model)
    Recommender(ease, 400 users, 241 items)
    """

    model: Model
    measure: str
    k: int
    score: float
    default_score: float | None
    trials: int
    seed: int
    checksums: dict[str, str]
    until: float | None

    def save(self, path: FilePath) -> None:
        """Write the JSON file that the commands `fit` and `evaluate` take as `--settings`.

        Parameters
        ----------
        path
            The file to write.
        """
        settings = self.model.model_dump(mode="json", exclude_unset=True)
        content = {"model": model_address(self.model), "settings": settings}
        content |= {key: value for key, value in asdict(self).items() if key != "model"}
        with replacing(path) as file:
            file.write(json.dumps(content, indent=2).encode() + b"\n")

    def require_unseen(self, split: Split) -> None:
        """Stop if this split tests rows that the search saw, and warn if there is no telling."""
        theirs, times = checksums(split), split.test.column("time")
        is_later = self.until is not None and times.min() > self.until
        if is_later or theirs["train"] == self.checksums["train"]:
            return
        if theirs["data"] == self.checksums["data"]:
            raise InputError(
                f"The settings of {self.model.name} were tuned on rows that this split tests. "
                "Evaluate on the split that they were tuned on, or tune again on this one."
            )
        warn(
            f"The settings of {self.model.name} were tuned on another log. If that held any of "
            "these test rows, its figures here are too high."
        )

    def _repr_html_(self) -> str:
        from ripplerec import notebook

        before = "" if self.default_score is None else f", from {self.default_score:.4f}"
        return notebook.card(
            f"Tuned: {self.model.name}",
            f"validation {self.measure} {self.score:.4f}{before}, in {self.trials:,} trials",
            settings_table(self.model, {}),
        )


def tune(
    data: Dataset | Split | TableSource,
    model: str | Model | type[Model],
    *,
    seconds: float = 60,
    trials: int | None = None,
    k: int = 10,
    metric: str | None = None,
    repeats: bool = False,
    journal: FilePath | None = None,
    seed: int = 0,
    threads: int | None = None,
    device: str = "auto",
    measure: str | None = None,
) -> Tuned:
    """Search for the best values of the settings that a model leaves unset.

    The test that `evaluate` would use is set aside first, and the search never sees it. This needs
    the `tune` extra.

    Parameters
    ----------
    data
        A split. A dataset or a log gets the default of `split`.
    model
        A name, a class, or a model whose given settings stay fixed.
    seconds
        Stop when another trial would not end within this time.
    trials
        Stop after this many more trials. The first one uses the defaults.
    k
        The length of the lists.
    metric
        What to optimise, as in `evaluate`, or "auc". By default "ndcg", or "auc" with labels.
    repeats
        As in `evaluate`.
    journal
        A file that keeps the trials, so that the next search of the same thing goes on from them.
    seed, threads, device
        As in `fit`.
    measure
        Another name for `metric`.

    Returns
    -------
    Tuned
        The best model and its validation score.

    Examples
    --------
    >>> tuned = rr.tune(rr.read("sales.csv"), "ease", trials=3)
    >>> tuned.score >= tuned.default_score
    True
    """
    require_optuna()
    outer = as_split(data, repeats)
    model = told_the_task(as_model(model), outer)
    if not (space := search_space(model)):
        raise InputError(f"{model.name} has no setting left to tune.")
    if not 0 < seconds <= MAX_SECONDS or (trials is not None and trials < 1):
        raise InputError(
            f"Tuning needs at least one trial, and between 0 and {MAX_SECONDS:,} seconds."
        )
    inner = validation_split(outer)
    require_testable(inner, k, "validation rows")
    labelled = ["auc"] if is_label_task(inner.test) else []
    metric = measure or metric or [*labelled, "ndcg"][0]
    require_metric(metric, [*PER_USER, *labelled])
    given = model.model_dump(mode="json", exclude_unset=True)
    rows = np.sort(np.random.default_rng(seed).permutation(len(inner.users))[:MAX_USERS])

    def objective(settings: dict[str, Any]) -> float:
        recommender = fit(inner.train, type(model)(**given, **settings), seed=seed, device=device)
        if metric == "auc":
            return classification(recommender, inner)["auc"]
        lists = recommender.rank(inner.users[rows], k, repeats=inner.repeats).items
        return float(user_accuracy(lists, inner.truth.take(rows))[metric].mean())

    identity = [
        model_address(model),
        given,
        space,
        metric,
        k,
        inner.repeats,
        seed,
        checksums(inner),
    ]
    with using_threads(threads):
        study = _study(json.dumps(identity), journal, seed)
        _search(study, space, objective, seconds, trials, f"Tuning {model.name}")
        done = [trial for trial in study.trials if trial.value is not None]
        best = study.best_trial
    known = [outer.train.now, outer.train.valid and outer.train.valid.column("time").max()]
    return Tuned(
        model=type(model)(**given, **best.params),
        measure=metric,
        k=k,
        score=best.values[0],
        default_score=next((trial.value for trial in done if not trial.params), None),
        trials=len(done),
        seed=seed,
        checksums=checksums(outer),
        until=max((float(t) for t in known if t and np.isfinite(t)), default=None),
    )


def read_tuned(path: FilePath) -> Tuned | Model:
    """What `Tuned.save` wrote. A file with only a model and its settings gives just the model."""
    try:
        content = json.loads(Path(path).read_bytes())
        model = make_model(content["model"], **content["settings"])
        if "checksums" not in content:
            return model
        return Tuned(model, *(content[part.name] for part in fields(Tuned)[1:]))
    except (OSError, UnicodeError, json.JSONDecodeError, KeyError, TypeError) as error:
        raise InputError(f"Cannot read {path} as a result of `tune`: {error}.") from None


def model_address(model: Model) -> str:
    """What `--model` takes for it."""
    cls = type(model)
    ours = cls.__module__.startswith("ripplerec.") and model.name in MODELS
    return model.name if ours else f"{cls.__module__}:{cls.__qualname__}"


def require_optuna() -> None:
    require_extra("tune", "optuna", purpose="Tuning")


def search_space(model: Model) -> dict[str, dict[str, Any]]:
    """The span or the choices of each setting that declares any and was not given."""
    space = {}
    for name, field in type(model).model_fields.items():
        ranges = field.json_schema_extra
        if isinstance(ranges, dict) and ranges and name not in model.model_fields_set:
            space[name] = {
                **ranges,
                "whole": int in (field.annotation, *get_args(field.annotation)),
            }
    return space


def _search(
    study: "optuna.Study",
    space: dict[str, dict[str, Any]],
    objective: Callable[[dict[str, Any]], float],
    seconds: float,
    trials: int | None,
    task: str,
) -> None:
    from optuna.trial import TrialState

    def any_worked() -> bool:
        return bool(study.get_trials(deepcopy=False, states=[TrialState.COMPLETE]))

    ended = study.get_trials(states=[TrialState.COMPLETE, TrialState.FAIL])
    durations: list[float] = []
    failure = None
    with progress.track(task, int(1000 * seconds)) as advance:
        while len(durations) != trials and sum(durations) + np.median(durations or 0) < seconds:
            started, trial = monotonic(), study.ask()
            is_first = not ended and not durations
            settings = {} if is_first else {n: _suggest(trial, n, space[n]) for n in space}
            try:
                study.tell(trial, objective(settings))
            except InputError as error:  # Such as a loss that diverges. Other settings may do.
                study.tell(trial, state=TrialState.FAIL)
                failure = failure or error
            durations.append(monotonic() - started)
            advance(int(1000 * durations[-1]))
            if len(durations) >= MAX_FAILURES and not any_worked():
                break
    if failure is not None and not any_worked():
        raise failure


def _suggest(trial: "optuna.Trial", name: str, ranges: dict[str, Any]) -> Any:
    if "choices" in ranges:
        return trial.suggest_categorical(name, ranges["choices"])
    low, high, log = ranges["span"]
    suggest: Any = trial.suggest_int if ranges["whole"] else trial.suggest_float
    return suggest(name, low, high, log=log)


def _study(name: str, journal: FilePath | None, seed: int) -> "optuna.Study":
    """A journal may hold several studies. Each is named by all that its scores depend on."""
    import optuna

    from ripplerec.evaluation.journal import open_journal

    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)  # It would print the study's name.
    try:
        storage = None if journal is None else open_journal(journal)
        study = optuna.create_study(
            study_name=name, storage=storage, direction="maximize", load_if_exists=True
        )
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise InputError(f"Cannot keep the trials in {journal}: {error}.") from None
    finally:
        optuna.logging.set_verbosity(verbosity)
    # A resumed search that drew from the same seed would repeat its first trials.
    study.sampler = optuna.samplers.TPESampler(seed=(seed + len(study.trials)) % 2**32)
    return study
