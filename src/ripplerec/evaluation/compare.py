"""Which model is best here, and is it better than best-sellers?"""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from ripplerec import progress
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
from ripplerec.evaluation.tuning import Tuned, as_model, search_space, tune
from ripplerec.holdout.accuracy import PER_USER
from ripplerec.holdout.split import Split
from ripplerec.kernels.threads import using_threads
from ripplerec.models.model import Model, Run
from ripplerec.models.popular import Popular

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
    sources = data if isinstance(data, list | tuple) and data else [data]
    splits = [as_split(source, repeats) for source in sources]
    require_measure(measure, PER_USER)
    if not 1 <= seeds <= MAX_SEEDS:
        raise InputError(f"seeds must be between 1 and {MAX_SEEDS}, not {seeds}.")
    for split in splits:
        require_testable(split, k)
    outcomes = _outside_outcomes(lists, splits, k)
    entrants = _entrants(models if models is not None or outcomes else DEFAULT_MODELS, splits)
    if clash := sorted(outcomes.keys() & entrants.keys()):
        raise InputError(f"Both a model and a file of lists are called {clash[0]!r}.")

    def outcomes_of(model: Model) -> list[Outcome]:
        found = []
        for split in splits:
            chosen = told_the_task(model, split)
            told = chosen is not model
            if tune_seconds is not None and search_space(model):
                aim: dict[str, Any] = {"k": k, "measure": measure, "seed": seed, "device": device}
                chosen = tune(split, model, seconds=tune_seconds, **aim).model
            for number in range(seeds):
                shown = details and split is splits[-1] and number == seeds - 1
                found.append(of_model(chosen, split, k, Run(seed + number, device), shown))
                advance(1)
            if told:
                setting = f"holdout={HOLDOUTS[split.method]}"
                found[0].notes = [
                    f"Told the kind of split. For the same model, fit with {setting}."
                ]
        return found

    failures: dict[str, str] = {}
    contenders, fits = len(entrants) + len(outcomes) - 1, len(entrants) * len(splits) * seeds
    with using_threads(threads), progress.track("Comparing models", fits) as advance:
        for name, model in entrants.items():
            try:
                outcomes[name] = outcomes_of(model)
            except InputError as error:
                # One model that cannot run here should not cost the others their results.
                if name == BASELINE or len(failures) + 1 == contenders:
                    raise
                failures[name] = str(error)
                warn(f"Left out {name}: {error}")
    return Evaluation(splits, outcomes, k, measure, range(seed, seed + seeds), failures)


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
        listed = models if isinstance(models, list | tuple) else [] if models is None else [models]
        named = _named([resolved(entrant) for entrant in listed])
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
        sources = lists if isinstance(lists, list | tuple) else [lists]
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
