"""Which model is best here, and is it better than best-sellers?"""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from typing import Any, NamedTuple, TypeAlias

from ripplerec.data.dataset import Dataset
from ripplerec.errors import InputError, warn
from ripplerec.evaluation.labels import spelt
from ripplerec.evaluation.outcome import Outcome, of_lists, of_model
from ripplerec.evaluation.outside import read_lists
from ripplerec.evaluation.protocol import (
    HOLDOUTS,
    as_split,
    require_measure,
    require_testable,
    told_the_task,
)
from ripplerec.evaluation.results import BASELINE, Evaluation
from ripplerec.evaluation.tuning import Tuned, require_optuna, search_space, tune
from ripplerec.kernels.threads import using_threads
from ripplerec.metrics.accuracy import PER_USER
from ripplerec.models.model import Model, Run
from ripplerec.models.popular import Popular
from ripplerec.models.registry import as_model
from ripplerec.progress import track
from ripplerec.splitting.split import Split

Entrant: TypeAlias = str | Model | Tuned

DEFAULT_MODELS = ("blend", "hybrids")
MAX_SEEDS = 100


def evaluate(
    data: Dataset | Split | Sequence[Split],
    models: Entrant | Sequence[Entrant] | Mapping[str, Entrant] | None = None,
    *,
    lists: Sequence[Any] | Mapping[str, Any] = (),
    k: int = 10,
    measure: str = "ndcg",
    repeats: bool = False,
    seed: int = 0,
    seeds: int = 1,
    tune_seconds: float | None = None,
    details: bool = True,
    threads: int | None = None,
    device: str = "auto",
) -> Evaluation:
    """Fit each model on the training side, and judge its top k on the test. Popularity takes part.

    `data` is a dataset, which gets the default of `rr.split`; a split; or several folds. `lists`
    are files or tables of recommendations from other tools. `measure` names the best model.
    `seeds` repeats each fit, from `seed` up. `tune_seconds` gives each model that long to tune its
    unset settings. Without `details`, the report has no frontier and no sample users.
    """
    if tune_seconds is not None:
        require_optuna()
    splits = [as_split(source, repeats) for source in _listed(data) or [data]]
    require_measure(measure, PER_USER)
    if not 1 <= seeds <= MAX_SEEDS:
        raise InputError(f"seeds must be between 1 and {MAX_SEEDS}, not {seeds}.")
    for split in splits:
        require_testable(split, k)
    outcomes = _outside_outcomes(lists, splits, k)
    entrants = _entrants(models if models is not None or outcomes else DEFAULT_MODELS, splits)
    if clash := sorted(outcomes.keys() & entrants.keys()):
        raise InputError(f"Both a model and a file of lists are called {clash[0]!r}.")

    contest = Contest(splits, k, measure, range(seed, seed + seeds), tune_seconds, details, device)
    failures: dict[str, str] = {}
    contenders = len(entrants) + len(outcomes) - 1
    for name, model in entrants.items():
        try:
            with using_threads(threads):
                outcomes[name] = contest.outcomes(model)
        except InputError as error:
            # One model that cannot run here should not cost the others their results.
            if name == BASELINE or len(failures) + 1 == contenders:
                raise
            failures[name] = str(error)
            warn(f"Left out {name}: {error}")
    return Evaluation(splits, outcomes, k, measure, contest.seeds, failures)


class Contest(NamedTuple):
    """The terms that every model gets."""

    splits: list[Split]
    k: int
    measure: str
    seeds: range
    tune_seconds: float | None
    details: bool
    device: str

    def outcomes(self, model: Model) -> list[Outcome]:
        """One for each fold and seed. Only the last has the report's details."""
        found: list[Outcome] = []
        fits = len(self.splits) * len(self.seeds)
        # A lone fit shows its own progress, which is finer.
        counting = track(f"Fitting {model.name}", fits) if fits > 1 else nullcontext(lambda _: None)
        with counting as advance:
            for split in self.splits:
                ready = self._tuned(told_the_task(model, split), split)
                for seed in self.seeds:
                    details = self.details and len(found) + 1 == fits
                    found.append(of_model(ready, split, self.k, Run(seed, self.device), details))
                    advance(1)
        if told_the_task(model, split) is not model:
            setting = f"holdout={HOLDOUTS[split.method]}"
            found[0].notes = [
                f"It ran with {setting} to suit this split. Set that when you fit it."
            ]
        return found

    def _tuned(self, model: Model, split: Split) -> Model:
        if self.tune_seconds is None or not search_space(model):
            return model
        aim: dict[str, Any] = {"k": self.k, "measure": self.measure, "seed": self.seeds[0]}
        return tune(split, model, seconds=self.tune_seconds, device=self.device, **aim).model


def _entrants(
    models: Entrant | Sequence[Entrant] | Mapping[str, Entrant] | None, splits: list[Split]
) -> dict[str, Model]:
    """The models by the names that the results give them, with popularity first."""

    def resolved(entrant: Entrant) -> Model:
        if isinstance(entrant, Tuned):
            for split in splits:
                entrant.require_unseen(split)
            return entrant.model
        return as_model(entrant)

    if isinstance(models, Mapping):
        named = {str(name): resolved(entrant) for name, entrant in models.items()}
    else:
        named = _named([resolved(entrant) for entrant in _listed(models)])
    if not isinstance(named.get(BASELINE, Popular()), Popular):
        raise InputError(f"The name {BASELINE!r} is kept for the yardstick. Choose another.")
    return {BASELINE: Popular()} | named


def _named(models: list[Model]) -> dict[str, Model]:
    """Two models of one name are told apart by the settings that were given."""
    counts, named = Counter(model.name for model in models), {}
    for model in models:
        given = model.model_dump(exclude_unset=True) if counts[model.name] > 1 else {}
        named[f"{model.name} {spelt(given)}".strip()] = model
    return named


def _outside_outcomes(
    lists: Sequence[Any] | Mapping[str, Any], splits: list[Split], k: int
) -> dict[str, list[Outcome]]:
    if not isinstance(lists, Mapping):
        sources = _listed(lists)
        names = [
            os.fspath(source) if isinstance(source, str | os.PathLike) else f"lists {number}"
            for number, source in enumerate(sources, 1)
        ]
        lists = dict(zip(names, sources, strict=True))
    if lists and len(splits) > 1:
        raise InputError("Ready-made lists belong to one split, so they cannot be used with folds.")
    outcomes = {}
    for name, source in lists.items():
        items, notes = read_lists(source, splits[0], k)
        outcomes[name] = [outcome := of_lists(items, splits[0])]
        outcome.notes = notes
    return outcomes


def _listed(given: Any) -> list[Any]:
    """One thing may stand for a list of it."""
    return [*given] if isinstance(given, list | tuple) else [] if given is None else [given]
