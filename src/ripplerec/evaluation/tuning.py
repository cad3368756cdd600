"""Search the ranges that a model's settings declare, on validation rows only."""

import json
import os
from collections.abc import Callable
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, Any, get_args

import numpy as np

from ripplerec import progress
from ripplerec.data.dataset import Dataset
from ripplerec.errors import InputError, require_extra, warn
from ripplerec.evaluation.checksums import checksums
from ripplerec.evaluation.metrics import user_accuracy
from ripplerec.evaluation.outcome import classification
from ripplerec.evaluation.protocol import (
    as_split,
    require_measure,
    require_testable,
    told_the_task,
    validation_split,
)
from ripplerec.io.writing import replacing
from ripplerec.kernels.threads import using_threads
from ripplerec.metrics.accuracy import PER_USER
from ripplerec.models.model import Model
from ripplerec.models.registry import MODELS, as_model, make_model
from ripplerec.recommender.fitting import fit
from ripplerec.splitting.labelled import has_both_labels
from ripplerec.splitting.split import Split

if TYPE_CHECKING:
    import optuna

MAX_USERS = 10_000  # whose lists judge a trial
MAX_SECONDS = 30 * 86_400
MAX_FAILURES = 5  # before any trial has worked


@dataclass(frozen=True)
class Tuned:
    """The best settings found. `rr.fit` takes its `model`, and `rr.evaluate` takes it whole."""

    model: Model
    measure: str
    k: int
    score: float  # on the validation rows
    default_score: float | None  # before tuning; None if the model could not run like that
    trials: int
    seed: int
    checksums: dict[str, str]  # of the split whose training side was searched
    until: float | None  # the time of the latest row that the search saw

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the JSON file that `fit --settings` and `evaluate --settings` read."""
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


def tune(
    data: Dataset | Split,
    model: str | Model,
    *,
    seconds: float = 60,
    trials: int | None = None,
    k: int = 10,
    measure: str | None = None,
    repeats: bool = False,
    journal: str | os.PathLike[str] | None = None,
    seed: int = 0,
    threads: int | None = None,
    device: str = "auto",
) -> Tuned:
    """Search the settings that `model` leaves unset, starting from its defaults.

    The test that `evaluate` would use is set aside first. The search stops after `trials` more, or
    when another would not end within `seconds`. Trials kept in the file `journal` carry over to
    the next search of the same thing. `measure` defaults to NDCG, or to AUC on labelled rows.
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
    labelled = ["auc"] if has_both_labels(inner.test) else []
    measure = measure or [*labelled, "ndcg"][0]
    require_measure(measure, [*PER_USER, *labelled])
    given = model.model_dump(mode="json", exclude_unset=True)
    rows = np.sort(np.random.default_rng(seed).permutation(len(inner.users))[:MAX_USERS])

    def judge(settings: dict[str, Any]) -> float:
        recommender = fit(inner.train, type(model)(**given, **settings), seed=seed, device=device)
        if measure == "auc":
            return classification(recommender, inner)["auc"]
        lists = recommender.rank(inner.users[rows], k, repeats=inner.repeats).items
        return float(user_accuracy(lists, inner.truth.take(rows))[measure].mean())

    aim = [model_address(model), given, space, measure, k, inner.repeats, seed, checksums(inner)]
    with using_threads(threads):
        study = _study(json.dumps(aim), journal, seed)
        _search(study, space, judge, seconds, trials, f"Tuning {model.name}")
        done = [trial for trial in study.trials if trial.value is not None]
        best = study.best_trial
    known = [outer.train.now, outer.train.valid and outer.train.valid.column("time").max()]
    return Tuned(
        model=type(model)(**given, **best.params),
        measure=measure,
        k=k,
        score=best.values[0],
        default_score=next((trial.value for trial in done if not trial.params), None),
        trials=len(done),
        seed=seed,
        checksums=checksums(outer),
        until=max((float(t) for t in known if t and np.isfinite(t)), default=None),
    )


def read_tuned(path: str | os.PathLike[str]) -> Tuned | Model:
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
    judge: Callable[[dict[str, Any]], float],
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
                study.tell(trial, judge(settings))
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


def _study(name: str, journal: str | os.PathLike[str] | None, seed: int) -> "optuna.Study":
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
