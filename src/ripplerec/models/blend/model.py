"""Blend's settings, and its fit from start to end."""

import time
from collections.abc import Iterator
from typing import Literal

import numpy as np

from ripplerec.data.dataset import Dataset
from ripplerec.data.events import GUEST
from ripplerec.kernels.threads import each
from ripplerec.memory import require_memory
from ripplerec.models.blend.advisers import Adviser
from ripplerec.models.blend.config import FeatureConfig
from ripplerec.models.blend.examples import VALIDATION_SHARE, ExampleBuilder, ValidationSet
from ripplerec.models.blend.pipeline import FeaturePipeline
from ripplerec.models.blend.plan import Plan, TaskSetting, repeat_share
from ripplerec.models.blend.ranker import MLPRanker
from ripplerec.models.blend.report import Report
from ripplerec.models.blend.scorer import BlendScorer, fixed_mix
from ripplerec.models.blend.training import train
from ripplerec.models.blend.training_set import TrainingSet
from ripplerec.models.model import Model, Run, Span, setting
from ripplerec.progress import track
from ripplerec.splitting.holdouts import Holdout, Task
from ripplerec.splitting.labelled import is_label_task

# The most examples that the rankers train on, however large the log.
LISTS = 30_000
PREFIXES = 60_000
# Where the coming period is the main task, next steps get this many likes, or else lists.
SIDE_LIKES, SIDE_PREFIXES = 8000, 1500
LABELLED_ROWS = 400_000
FEW_PAIRS = 600_000  # Below this, training is quick and noisy, so more rankers are averaged.
# Training needs this many hidden likes among the candidates, or rows of the rarer label.
ENOUGH_LIKES, ENOUGH_LABELS = 1000, 300
LARGE = 2_000_000  # events
BYTES_PER_EVENT = 150


class Blend(Model):
    """Many cheap signals, joined by a small network that learns from held-out events.

    Examples
    --------
    >>> data = rr.read("sales.csv", items="products.csv")
    >>> rr.fit(data, rr.Blend(epochs=2))
    Recommender(blend, 400 users, 241 items)
    """

    name = "blend"
    side_data = ("items", "users", "graph")

    holdout: TaskSetting = setting(
        "auto",
        "What to learn to predict: the coming period and a visit's next step (time), only each "
        "user's next step (next), or random gaps (random). auto takes the first that applies.",
    )
    candidates: int = setting(
        150, "About how many items the networks rank for each user.",
        ge=10, le=2000, tune=Span(50, 400, log=True),
    )  # fmt: skip
    neighbors: int = setting(
        200, "Strongest neighbours kept for each item.",
        ge=1, le=5000, tune=Span(50, 1000, log=True),
    )  # fmt: skip
    hidden: int = setting(
        64, "Units in a network's first layer. The second has half as many.",
        ge=2, le=512, tune=Span(16, 128, log=True),
    )  # fmt: skip
    networks: int | None = setting(
        None, "How many networks are averaged. Unset: 2 on a large log, and 4 on a small one.",
        ge=1, le=16,
    )  # fmt: skip
    epochs: int = setting(6, "Passes over the held-out events.", ge=1, le=100, tune=Span(2, 16))
    adviser: Literal["lgcnhs", "nrh"] | None = setting(
        None, "A paper's model whose score is one more signal. It is fitted once for each holdout."
    )

    def fit(self, data: Dataset, run: Run) -> BlendScorer:
        require_memory(
            BYTES_PER_EVENT * len(data.events),
            f"Blend on {len(data.events):,} events",
            "Use the model hybrids, or fewer events.",
        )
        rng = np.random.default_rng(run.seed)
        plan = Plan.of(data, self.holdout, rng)
        config = FeatureConfig.of(data, plan, self.neighbors, run.seed)
        pipeline, examples, report = self._prepare(data, config, plan, run, rng)
        sample = examples.sample_features()
        usual = np.median(sample, axis=1) if sample.size else np.zeros(len(sample), np.float32)

        n_liked = int(examples.liked.sum())
        enough = ENOUGH_LABELS if report.labelled else ENOUGH_LIKES
        if min(n_liked, len(examples.liked) - n_liked) >= enough:
            networks = self._learn(examples, report, run, rng)
        else:
            networks = (fixed_mix(pipeline),)
            if report.labelled:
                networks = (networks[0].around(usual, (n_liked + 1) / (len(examples.liked) + 2)),)
            run.notes.append(
                "There is too little data to learn from, so Blend uses a fixed mix of its signals."
            )
        scorer = BlendScorer(pipeline, networks, usual, self.candidates)

        run.held_out = report.evaluate(scorer.logits)
        run.notes += report.notes(scorer, sample)
        if config.repeats:
            run.notes.append(
                f"{repeat_share(data, plan):.0%} of next purchases are repeats. "
                "Pass --repeats to rank them together with new items."
            )
        return scorer if report.labelled else scorer.with_popularity_prior()

    def _prepare(
        self, data: Dataset, config: FeatureConfig, plan: Plan, run: Run, rng: np.random.Generator
    ) -> tuple[FeaturePipeline, TrainingSet, Report]:
        """The whole log's signals, and the training and validation examples of its holdouts."""
        labelled, cuts = is_label_task(data.events), plan.holdouts
        validation_users = rng.random(data.n_users) < VALIDATION_SHARE
        # Whether each kind of list may hold repeats. A labelled log has no lists.
        modes = [] if labelled else [False, True] if config.repeats else [False]
        examples: list[TrainingSet] = []
        validation_sets: list[ValidationSet] = []

        def gather(cut: Holdout | None) -> tuple[Dataset, FeaturePipeline]:
            known = data.with_events(data.events.take(cut.known)) if cut else data
            advice = [Adviser.of(self.adviser, known, run)] if self.adviser else []
            found = config.pipeline(known, advice)
            advance(1)
            return known, found

        def build_examples(cut: Holdout, known: Dataset, pipeline: FeaturePipeline) -> None:
            hidden = data.events.take(cut.hidden & (data.events.user != GUEST))
            builder = ExampleBuilder(
                known, hidden, pipeline, validation_users, self.candidates, rng
            )
            for task, (parts, validation_set) in _examples(builder, data, plan, cut, modes):
                examples.extend(parts)
                if task == plan.main_task or labelled:
                    validation_sets.append(validation_set)
            advance(1)

        with track("Computing signals", 2 * len(cuts) + 1) as advance:
            # Side by side is quicker, but a large log has room for only one holdout at a time,
            # and an adviser trains with torch's one global seed.
            spread = each if len(data.events) < LARGE and not self.adviser else map
            gathered = iter(spread(gather, [*cuts, None]))
            for cut in cuts:
                build_examples(cut, *next(gathered))
            [(_, pipeline)] = gathered  # Running it out frees the holdouts' signals.
        return (
            pipeline,
            TrainingSet.drain(examples),
            Report(validation_sets, labelled, plan.task if labelled else plan.main_task),
        )

    def _learn(
        self, examples: TrainingSet, report: Report, run: Run, rng: np.random.Generator
    ) -> tuple[MLPRanker, ...]:
        """Train rankers that differ only in their seed. The run's curve follows the first."""
        count = self.networks or (4 if len(examples.liked) < FEW_PAIRS else 2)
        start = time.perf_counter()
        streams = rng.spawn(count)

        def learn(number: int) -> MLPRanker:
            epochs = train(examples, report.labelled, self.hidden, self.epochs, streams[number])
            for step, loss, network in epochs:
                advance(1)
                if number == 0 and (score := report.evaluate(network)) is not None:
                    took = time.perf_counter() - start
                    run.curve.append({"step": step, "seconds": took, "loss": loss, "score": score})
            return network

        with track("Learning to blend", count * self.epochs) as advance:
            return tuple(each(learn, range(count)))


def _examples(
    builder: ExampleBuilder, data: Dataset, plan: Plan, cut: Holdout, modes: list[bool]
) -> Iterator[tuple[Task, tuple[list[TrainingSet], ValidationSet]]]:
    """One holdout's share of the examples, for each task that it can teach."""
    n_cuts = len(plan.holdouts)
    if not modes:
        yield cut.task, builder.on_labels(LABELLED_ROWS // n_cuts)
    for repeats in modes:
        if cut.task != "next":
            yield cut.task, builder.on_lists(LISTS // n_cuts // len(modes), repeats)
        if plan.steps is not None:
            fewer = max(int(SIDE_LIKES / plan.steps.mean_size), SIDE_PREFIXES)
            n_lists = (PREFIXES if plan.main_task == "next" else fewer) // n_cuts // len(modes)
            yield "next", builder.on_prefixes(data, plan.steps, cut.steps, n_lists, repeats)
