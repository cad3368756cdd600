"""Compare models offline, with each other and with the popularity baseline."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from typing import Any, NamedTuple, TypeAlias

from ripplerec.data.dataset import Dataset
from ripplerec.data.types import TableSource
from ripplerec.errors import InputError, warn
from ripplerec.evaluation.labels import spelt
from ripplerec.evaluation.leaderboard import BASELINE
from ripplerec.evaluation.outcome import ModelResult, of_lists, of_model
from ripplerec.evaluation.outside import read_lists
from ripplerec.evaluation.protocol import (
    HOLDOUTS,
    as_split,
    require_metric,
    require_testable,
    told_the_task,
)
from ripplerec.evaluation.results import Evaluation
from ripplerec.evaluation.tuning import Tuned, require_optuna, search_space, tune
from ripplerec.invocation import masked
from ripplerec.kernels.threads import using_threads
from ripplerec.metrics.accuracy import PER_USER
from ripplerec.models.model import Model, Run
from ripplerec.models.popular import Popular
from ripplerec.models.registry import as_model
from ripplerec.progress import track
from ripplerec.splitting.split import Split

ModelSpec: TypeAlias = str | Model | type[Model] | Tuned
Models: TypeAlias = ModelSpec | Sequence[ModelSpec] | Mapping[str, ModelSpec]
Lists: TypeAlias = TableSource | Sequence[TableSource] | Mapping[str, TableSource]

DEFAULT_MODELS = ("blend", "hybrids")
MAX_SEEDS = 100


def evaluate(
    data: Dataset | Split | Sequence[Split] | TableSource,
    models: Models | None = None,
    *,
    lists: Lists = (),
    k: int = 10,
    metric: str = "ndcg",
    repeats: bool = False,
    seed: int = 0,
    seeds: int = 1,
    tune_seconds: float | None = None,
    details: bool = True,
    threads: int | None = None,
    device: str = "auto",
    measure: str | None = None,
) -> Evaluation:
    """Fit models on a split's training side, and compare their top k on its test side.

    The popularity baseline always takes part.

    Parameters
    ----------
    data
        A split, or several folds. A dataset or a log gets the default of `split`.
    models
        Names, models or results of `tune`. A dict gives them labels. By default, Blend and HybridS.
    lists
        Other tools' recommendations for the same split, as files or tables. A dict gives labels.
    k
        The length of the lists.
    metric
        What names the best model: "ndcg", "recall", "precision", "map", "mrr" or "hit_rate".
    repeats
        Let the items that a user already has be listed, and count as hits.
    seed
        The first fit's seed.
    seeds
        How many times each model is fitted, with seeds from `seed` up.
    tune_seconds
        Give each model this long to tune its unset settings first.
    details
        Also collect the novelty frontier and the sample users, which only the report shows.
    threads, device
        As in `fit`.
    measure
        Another name for `metric`.

    Returns
    -------
    Evaluation
        The metrics of each model, a verdict in words, and a report.

    Examples
    --------
    >>> result = rr.evaluate(rr.read("sales.csv"), [rr.HybridS(mix=0.4)], details=False)
    >>> result.models
    ['hybrids', 'popular']
    """
    metric = measure or metric
    if tune_seconds is not None:
        require_optuna()
    splits = [as_split(source, repeats) for source in _as_list(data) or [data]]
    require_metric(metric, PER_USER)
    if not 1 <= seeds <= MAX_SEEDS:
        raise InputError(f"seeds must be between 1 and {MAX_SEEDS}, not {seeds}.")
    for split in splits:
        require_testable(split, k)
    outcomes = _outside_outcomes(lists, splits, k)
    named = _models_by_name(models if models is not None or outcomes else DEFAULT_MODELS, splits)
    if clash := sorted(outcomes.keys() & named.keys()):
        raise InputError(f"Both a model and a file of lists are called {clash[0]!r}.")

    comparison = Comparison(
        splits, k, metric, range(seed, seed + seeds), tune_seconds, details, device
    )
    failures: dict[str, str] = {}
    n_compared = len(named) + len(outcomes) - 1
    for name, model in named.items():
        try:
            with using_threads(threads):
                outcomes[name] = comparison.outcomes(model)
        except InputError as error:
            # One model that cannot run here should not cost the others their results.
            if name == BASELINE or len(failures) + 1 == n_compared:
                raise
            failures[name] = str(error)
            warn(f"Left out {name}: {error}")
    return Evaluation(splits, outcomes, k, metric, comparison.seeds, failures, _name_of(data))


class Comparison(NamedTuple):
    """The conditions that are the same for every model."""

    splits: list[Split]
    k: int
    metric: str
    seeds: range
    tune_seconds: float | None
    details: bool
    device: str

    def outcomes(self, model: Model) -> list[ModelResult]:
        """One for each fold and seed. Only the last has the report's details."""
        found: list[ModelResult] = []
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
        return tune(
            split,
            model,
            seconds=self.tune_seconds,
            k=self.k,
            metric=self.metric,
            seed=self.seeds[0],
            device=self.device,
        ).model


def _models_by_name(models: Models | None, splits: list[Split]) -> dict[str, Model]:
    """The models by the names that the results give them, with popularity first."""

    def resolved(spec: ModelSpec) -> Model:
        if isinstance(spec, Tuned):
            for split in splits:
                spec.require_unseen(split)
            return spec.model
        return as_model(spec)

    if isinstance(models, Mapping):
        named = {str(name): resolved(spec) for name, spec in models.items()}
    else:
        named = _with_names([resolved(spec) for spec in _as_list(models)])
    if not isinstance(named.get(BASELINE, Popular()), Popular):
        raise InputError(f"The name {BASELINE!r} is kept for the baseline. Choose another.")
    return {BASELINE: Popular()} | named


def _with_names(models: list[Model]) -> dict[str, Model]:
    """Two models of one name are told apart by the settings that were given."""
    counts, named = Counter(model.name for model in models), {}
    for model in models:
        given = model.model_dump(exclude_unset=True) if counts[model.name] > 1 else {}
        named[f"{model.name} {spelt(given)}".strip()] = model
    return named


def _outside_outcomes(lists: Lists, splits: list[Split], k: int) -> dict[str, list[ModelResult]]:
    if not isinstance(lists, Mapping):
        sources = _as_list(lists)
        names = [_name_of(source) or f"lists {number}" for number, source in enumerate(sources, 1)]
        lists = dict(zip(names, sources, strict=True))
    if lists and len(splits) > 1:
        raise InputError("Ready-made lists belong to one split, so they cannot be used with folds.")
    outcomes = {}
    for name, source in lists.items():
        items, notes = read_lists(source, splits[0], k)
        outcomes[name] = [outcome := of_lists(items, splits[0])]
        outcome.notes = notes
    return outcomes


def _name_of(source: object) -> str:
    """A file's name or a URL, without its password. Data in memory has none."""
    return masked(os.fspath(source)) if isinstance(source, str | os.PathLike) else ""


def _as_list(given: Any) -> list[Any]:
    """A lone value counts as a list of one."""
    return [*given] if isinstance(given, list | tuple) else [] if given is None else [given]
