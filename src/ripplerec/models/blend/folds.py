"""The work on each holdout: its signals, its cases, and from those the ranker's examples."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from ripplerec.data.dataset import Dataset
from ripplerec.data.events import GUEST, Events
from ripplerec.data.sequences import Steps
from ripplerec.kernels.csr import Array
from ripplerec.models.blend.cases import TaskCases, list_cases, prefix_cases
from ripplerec.models.blend.effort import Effort
from ripplerec.models.blend.examples import (
    ValidationSet,
    label_examples,
    list_examples,
    list_validation,
)
from ripplerec.models.blend.pipeline import FeaturePipeline
from ripplerec.models.blend.plan import Plan
from ripplerec.models.blend.proposals import needed_proposals
from ripplerec.models.blend.training_set import TrainingSet
from ripplerec.splitting.holdouts import Holdout

# Where the coming period is the main task, next steps get this many likes for each list.
SIDE_LIKES, FEWEST_SIDE_PREFIXES = 0.25, 1500
# The order signals tell unlikely candidates apart better, so a next step is worth more of them.
NEXT_STEP_PRECISION = 1 / 3


class Fold(NamedTuple):
    """A holdout with its signals, and the cases that are still to be turned into examples."""

    known: Dataset
    hidden: Events
    pipeline: FeaturePipeline
    tasks: list[TaskCases]  # A labelled log has none.
    rng: np.random.Generator


class Examples(NamedTuple):
    training: list[list[TrainingSet]]  # in blocks, for each task
    validation: list[ValidationSet]  # of the main task


@dataclass(frozen=True, eq=False)
class ExampleBuilder:
    data: Dataset
    plan: Plan
    effort: Effort
    signals_of: Callable[[Dataset], FeaturePipeline]
    modes: list[bool]  # whether each kind of list may hold repeats. A labelled log has no lists.
    candidates: int
    validation_users: Array  # a mask over the users

    def all_examples(
        self,
        spread: Callable[..., Iterable[Examples]],
        advance: Callable[[int], None],
        rng: np.random.Generator,
    ) -> tuple[FeaturePipeline, Examples]:
        """The first holdout's signals, and the examples of all. `spread` maps over the holdouts."""
        cuts, streams = self.plan.holdouts, rng.spawn(len(self.plan.holdouts))
        first = self._fold(cuts[0], streams[0])
        proposals = self._proposals(first)
        advance(1)

        def build(number: int) -> Examples:
            fold = self._fold(cuts[number], streams[number]) if number else first
            pipeline = replace(fold.pipeline, proposals=proposals)
            examples = self._examples(fold._replace(pipeline=pipeline))
            advance(1)
            return examples

        training, validation = zip(*spread(build, range(len(cuts))), strict=True)
        by_task = [[*chain(*task)] for task in zip(*training, strict=True)]
        examples = Examples(by_task, [*chain(*validation)])
        return replace(first.pipeline, proposals=proposals), examples

    def _fold(self, cut: Holdout, rng: np.random.Generator) -> Fold:
        data, steps, users, tasks = self.data, self.plan.steps, self.validation_users, []
        known = data.with_events(data.events.take(cut.known))
        hidden = data.events.take(cut.hidden & (data.events.user != GUEST))
        for repeats in self.modes:
            parts = len(self.plan.holdouts) * len(self.modes)
            if cut.task != "next":
                n = self.effort.lists // parts
                tasks.append(list_cases(known, hidden, cut.task, repeats, n, users, rng))
            if steps is not None:
                n, now = self._n_prefixes(steps) // parts, known.now
                tasks.append(prefix_cases(data, steps, cut.steps, now, repeats, n, users, rng))
        return Fold(known, hidden, self.signals_of(known), tasks, rng)

    def _n_prefixes(self, steps: Steps) -> int:
        if self.plan.main_task == "next":
            return self.effort.prefixes
        return max(int(SIDE_LIKES * self.effort.lists / steps.mean_size), FEWEST_SIDE_PREFIXES)

    def _proposals(self, fold: Fold) -> tuple[int, ...]:
        least = self.effort.precision * (
            NEXT_STEP_PRECISION if self.plan.main_task == "next" else 1
        )
        if not least or self.data.n_items <= 2 * self.candidates:  # There is little to leave out.
            return ()
        tasks = [task.training for task in fold.tasks]
        return needed_proposals(fold.pipeline, tasks, self.candidates, least)

    def _examples(self, fold: Fold) -> Examples:
        known, hidden, pipeline, tasks, rng = fold
        if not self.modes:
            n_rows = self.effort.labels // len(self.plan.holdouts)
            rows, held = label_examples(pipeline, known, hidden, n_rows, self.validation_users, rng)
            return Examples([[rows]], [held])
        training = [
            [
                block
                for cases in (task.training, *task.extras)
                for block in list_examples(pipeline, cases, self.candidates, rng)
            ]
            for task in tasks
        ]
        main = [task for task in tasks if task.task == self.plan.main_task]
        validation = (list_validation(pipeline, task, self.candidates) for task in main)
        return Examples(training, [*chain(*validation)])
